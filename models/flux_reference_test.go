package models

import (
	"fmt"
	"os"
	"testing"

	"github.com/disintegration/imaging"

	"eddy/engine"
	"eddy/engine/device"
	"eddy/engine/device/devicetest"
	"eddy/engine/fsutil"
	"eddy/engine/graph"
	"eddy/engine/request"
	"eddy/engine/tensor"
	"eddy/engine/weights"
	"eddy/models/diffusers"
	"eddy/models/flowpipeline"
	"eddy/models/runner"
	"eddy/models/textencoder"
)

// These tests compare with the vectors from reference/flux_vectors.py.

var fluxDirectories = map[string]string{"starter": "../assets/starter/model", "tiny-flux": "testdata/tiny-flux"}

func listFluxNetworks(model *flowpipeline.Model) map[string]*device.Network {
	return map[string]*device.Network{
		"clip":        runner.AsNetwork(model.TextEncoders.Encoders[0].Runner),
		"t5":          runner.AsNetwork(model.TextEncoders.Encoders[1].Runner),
		"transformer": runner.AsNetwork(model.Transformer),
		"encoder":     runner.AsNetwork(model.Encoder),
		"decoder":     runner.AsNetwork(model.Decoder),
	}
}

func TestFluxNetworksMatchPyTorch(t *testing.T) {
	devicetest.RunOnEachDeviceAndFloat16(t, func(t *testing.T, dev *device.Device) {
		for modelName, directory := range fluxDirectories {
			for name, network := range listFluxNetworks(loadMMDiTFromFS(t, os.DirFS(directory), dev)) {
				precision := dev.Target.Precision
				if name == "t5" {
					precision = graph.Float32
				}
				t.Run(modelName, func(t *testing.T) {
					devicetest.OpenVectors(modelName).AssertMatchesReference(t, name, network, precision)
				})
			}
		}
	})
}

func newReferenceRequest(model engine.Model, sampler string, guidanceScale float64) request.Request {
	req := model.Info().Defaults
	req.Prompt = "a purple octopus on yellow"
	req.NegativePrompt = "a fox"
	req.GuidanceScale = guidanceScale
	req.Steps = 6
	req.Sampler = sampler
	req.Seed = 7
	return req
}

func TestFluxFinalLatentsMatchDiffusers(t *testing.T) {
	devicetest.RunOnEachDevice(t, func(t *testing.T, dev *device.Device) {
		if dev.Target.Precision != graph.Float32 {
			return // the image PSNR test covers float16
		}
		for modelName, directory := range fluxDirectories {
			model := loadMMDiTFromFS(t, os.DirFS(directory), dev)
			for _, req := range []request.Request{
				newReferenceRequest(model, "euler", 2.5),
				newReferenceRequest(model, "heun", 2.5),
				newReferenceRequest(model, "heun", 1),
				newReferenceRequest(model, "heun", 0),
			} {
				name := fmt.Sprintf("latent.%s.%v", req.Sampler, req.GuidanceScale)
				actual := sampleLatents(t, model, req)
				assertNear(t, modelName+" "+name, actual, devicetest.OpenVectors(modelName).ReadTensor(name))
			}
		}
	})
}

func TestBuiltInModelImageMatchesDiffusers(t *testing.T) {
	devicetest.RunOnEachDevice(t, func(t *testing.T, dev *device.Device) {
		model := loadMMDiTFromFS(t, os.DirFS(fluxDirectories["starter"]), dev)
		req := model.Info().Defaults
		req.Prompt = "a fox"
		expected := 35.0
		if dev.Target.Precision == graph.Float32 {
			expected = 45
		}
		actual := devicetest.ComputePSNR(generateTestImage(t, model, req), must(imaging.Open("testdata/fox.png")))
		t.Logf("%.1f dB", actual)
		if !(actual >= expected) {
			t.Errorf("PSNR = %.1f dB, expected at least %v", actual, expected)
		}
	})
}

func loadPretrainedT5(directory fsutil.Directory, sequenceLength int, dev *device.Device) textencoder.Encoder {
	files := textencoder.ComponentFiles{
		Source:             must(weights.Open(directory, diffusers.TransformersBaseName)),
		ConfigDirectory:    directory,
		TokenizerDirectory: directory,
	}
	return must(textencoder.LoadT5(files, sequenceLength, dev))
}

func TestPretrainedT5MatchesTransformers(t *testing.T) {
	directory := fsutil.NewOSDirectory(devicetest.ResolveRepoPath("build/models/flan-t5-small"))
	if !directory.HasEntry("model.safetensors") {
		t.Fatal("google/flan-t5-small is missing; `make test-dependencies` downloads it")
	}
	devicetest.RunOnEachDevice(t, func(t *testing.T, dev *device.Device) {
		encoder := loadPretrainedT5(directory, 48, dev)
		defer encoder.Close()
		const prompt = "A café in Zürich at 7:30, painted in oils; 猫 asleep on the ﬂoor"
		actual := must(encoder.EncodePrompt(t.Context(), prompt))[0]
		assertNear(t, "the T5 output", actual, devicetest.OpenVectors("flan-t5-small").ReadTensor("t5.out"))
	})
}

// Default random weights can hide an incorrect network, so this checks the sensitivity of the vectors.
func TestFluxVectorsDetectWrongPromptAndUniformAttention(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	for modelName, directory := range fluxDirectories {
		vectors := devicetest.OpenVectors(modelName)
		model := loadMMDiTFromFS(t, os.DirFS(directory), device.NewCPU())
		req := newReferenceRequest(model, "euler", 2.5)
		req.Prompt = "a purple octopus on pink"
		actual := sampleLatents(t, model, req)
		relativeError := tensor.ComputeRelativeError(actual, vectors.ReadTensor("latent.euler.2.5"))
		if relativeError < devicetest.MismatchThreshold {
			t.Errorf("%s: a wrong prompt has a relative error of only %.1e", modelName, relativeError)
		}
		zeroQueryFS := devicetest.ZeroQueryWeights(devicetest.LoadMapFS(directory))
		uniformAttention := listFluxNetworks(loadMMDiTFromFS(t, zeroQueryFS, device.NewCPU()))
		for _, name := range []string{"clip", "t5", "transformer"} {
			relativeError := vectors.MeasureRelativeError(t, name, uniformAttention[name])
			if relativeError < devicetest.MismatchThreshold {
				t.Errorf("%s %s: uniform attention has a relative error of only %.1e", modelName, name, relativeError)
			}
		}
	}
}
