package models

import (
	"path/filepath"
	"strings"
	"testing"

	"eddy/engine"
	"eddy/engine/device"
	"eddy/engine/device/devicetest"
	"eddy/engine/fsutil"
	"eddy/engine/graph"
	"eddy/engine/modelcache"
	"eddy/engine/pipeline"
	"eddy/engine/request"
	"eddy/engine/tensor"
	"eddy/engine/weights"
	"eddy/models/autoencoder"
	"eddy/models/diffusers"
	"eddy/models/flowpipeline"
	"eddy/models/modelconfig"
	"eddy/models/nn"
	"eddy/models/runner"
	"eddy/models/trainable"
	"eddy/models/vae"
)

// These tests compare with the vectors from reference/transformer_vectors.py.

var tinyTransformerNames = []string{"tiny-sd3", "tiny-sd35", "tiny-flux1", "tiny-flux2"}

func loadMMDiT(t *testing.T, path string, dev *device.Device) *flowpipeline.Model {
	return loadTestModel[*flowpipeline.Model](t, newTestLoader(), path, dev)
}

type transformerTest func(t *testing.T, name string, model *flowpipeline.Model, vectors devicetest.Vectors)

func runOnEachTransformer(t *testing.T, dev *device.Device, test transformerTest) {
	for _, name := range tinyTransformerNames {
		t.Run(name, func(t *testing.T) {
			test(t, name, loadMMDiT(t, filepath.Join("testdata", name), dev), devicetest.OpenVectors(name))
		})
	}
}

// newFlowRequest returns the request of the reference script. settings alternates keys and values.
func newFlowRequest(model engine.Model, settings ...string) request.Request {
	req := newReferenceRequest(model, "euler", 2.5)
	req.Steps = 3
	req.DistilledGuidanceScale = 2.25
	return applySettings(model.Info().ResetUnsupportedSettings(req), settings...)
}

func sampleFlowLatents(t *testing.T, model engine.Model, settings ...string) tensor.Tensor {
	return sampleLatents(t, model, newFlowRequest(model, settings...))
}

func formatLoRASetting(modelName, keyFormat, strength string) string {
	return "testdata/" + modelName + "-overrides/" + keyFormat + ".safetensors:" + strength
}

func TestMMDiTNetworksMatchPyTorch(t *testing.T) {
	devicetest.RunOnEachDeviceAndFloat16(t, func(t *testing.T, dev *device.Device) {
		runOnEachTransformer(t, dev, func(
			t *testing.T, name string, model *flowpipeline.Model, vectors devicetest.Vectors,
		) {
			vectors.AssertMatchesReference(t, "transformer", runner.AsNetwork(model.Transformer), dev.Target.Precision)
			// The VAEs of the other models differ only in two constants.
			if name == "tiny-flux1" || name == "tiny-flux2" || dev.Selector == "cpu" {
				vectors.AssertMatchesReference(t, "encoder", runner.AsNetwork(model.Encoder), dev.Target.Precision)
				vectors.AssertMatchesReference(t, "decoder", runner.AsNetwork(model.Decoder), dev.Target.Precision)
			}
			if dev.Target.Precision == graph.Float32 {
				input := engine.ConditioningInput{Prompt: newFlowRequest(model).Prompt}
				conditioning := must(model.EncodeConditioning(t.Context(), input))
				for input, actual := range conditioning.Tensors {
					assertNear(t, input, actual, vectors.ReadTensor("transformer.in."+input).SelectSample(1))
				}
			}
		})
	})
}

func TestMMDiTDirectoryAndCheckpointMatchDiffusers(t *testing.T) {
	devicetest.RunOnEachDevice(t, func(t *testing.T, dev *device.Device) {
		if dev.Target.Precision != graph.Float32 {
			return // the per-network test covers float16
		}
		runOnEachTransformer(t, dev, func(
			t *testing.T, name string, diffusersModel *flowpipeline.Model, vectors devicetest.Vectors,
		) {
			singleFile := loadMMDiT(t, "testdata/"+name+"-single.safetensors", dev)
			singleFile.MaxBatchSize = 1 // as a large model runs
			for format, model := range map[string]engine.Model{
				"the directory":  diffusersModel,
				"the checkpoint": singleFile,
			} {
				assertNear(t, "the latent from "+format, sampleFlowLatents(t, model), vectors.ReadTensor("latent"))
				withLoRA := sampleFlowLatents(t, model, "lora", formatLoRASetting(name, "diffusers", "0.8"))
				assertNear(t, "the latent with a LoRA", withLoRA, vectors.ReadTensor("latent.lora"))
			}
			pixels := decodeAndClamp(t, singleFile, vectors.ReadTensor("latent"))
			assertNear(t, "the image", pixels, vectors.ReadTensor("image"))
		})
	})
}

func TestMMDiTAcceptsEveryLoRAKeyFormat(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	runOnEachTransformer(t, device.NewCPU(), func(
		t *testing.T, name string, model *flowpipeline.Model, vectors devicetest.Vectors,
	) {
		for _, keyFormat := range []string{"kohya", "ai-toolkit"} {
			actual := sampleFlowLatents(t, model, "lora", formatLoRASetting(name, keyFormat, "0.8"))
			assertNear(t, keyFormat, actual, vectors.ReadTensor("latent.lora"))
		}
		if name != "tiny-flux2" { // no trainer adapts its Qwen
			loras := formatLoRASetting(name, "kohya", "0.8") + ", " + formatLoRASetting(name, "text", "1")
			actual := sampleFlowLatents(t, model, "lora", loras)
			assertNear(t, "with a text encoder LoRA", actual, vectors.ReadTensor("latent.loras"))
		}
		other := formatLoRASetting(selectOtherName(name, "tiny-flux1", "tiny-sd35"), "kohya", "1")
		err := pipeline.ValidateRequest(model, newFlowRequest(model, "lora", other))
		if !errorContains(err, "is a LoRA for") {
			t.Errorf("another family's LoRA: error = %v", err)
		}
	})
}

func TestMMDiTVectorsDetectWrongSettingsAndUniformAttention(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	runOnEachTransformer(t, device.NewCPU(), func(
		t *testing.T, name string, model *flowpipeline.Model, vectors devicetest.Vectors,
	) {
		zeroQueryFS := devicetest.ZeroQueryWeights(devicetest.LoadMapFS("testdata/" + name))
		uniformAttention := loadMMDiTFromFS(t, zeroQueryFS, device.NewCPU())
		reference := vectors.ReadTensor("latent")
		assertFar(t, "a wrong prompt", sampleFlowLatents(t, model, "prompt", "a purple octopus on pink"), reference)
		assertFar(t, "a missing LoRA", sampleFlowLatents(t, model), vectors.ReadTensor("latent.lora"))
		assertFar(t, "uniform attention", sampleFlowLatents(t, uniformAttention), reference)
		if name == "tiny-flux1" {
			assertFar(t, "wrong distilled guidance", sampleFlowLatents(t, model, "distilled", "2.5"), reference)
		} else if pipeline.ValidateRequest(model, newFlowRequest(model, "distilled", "2.5")) == nil {
			t.Error("distilled guidance was accepted, although it has no effect")
		}
		if name != "tiny-flux2" {
			withoutTextLoRA := vectors.ReadTensor("latent.lora")
			assertFar(t, "a missing text encoder LoRA", withoutTextLoRA, vectors.ReadTensor("latent.loras"))
		}
	})
}

func TestDistilledGuidanceIsNotCachedWithPromptEncoding(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	cache := modelcache.ModelCache{Loader: loadForModelCache}
	defer cache.Close()
	model := must(cache.ActivateModel(t.Context(), "testdata/tiny-flux1"))
	sampleFlowLatents(t, model, "distilled", "5")
	actual := sampleFlowLatents(t, model)
	assertNear(t, "the second latent", actual, devicetest.OpenVectors("tiny-flux1").ReadTensor("latent"))
}

// loadWithScaledMLPs returns the model's transformer with the MLP weights of its double blocks multiplied by factor.
func loadWithScaledMLPs(t *testing.T, model *flowpipeline.Model, factor float64, dev *device.Device) *device.Network {
	tensors := must(weights.ReadAll(runner.AsNetwork(model.Transformer).Source()))
	for name, weight := range tensors {
		if strings.Contains(name, ".ff") {
			tensors[name] = weight.Scale(factor)
		}
	}
	path := filepath.Join(t.TempDir(), "scaled.safetensors")
	writeTensorFile(path, tensors)
	define := flowpipeline.DefineTransformer(model.TransformerConfig)
	network := must(runner.LoadNetworkStrict(dev, must(weights.OpenPath(path)), define))
	t.Cleanup(network.Close)
	return network
}

// The magnitude of the error shows which precision ran. The CPU rounds only the weights, inputs and outputs to float16,
// so it cannot overflow.
func TestMMDiTRecoversFromFloat16Overflow(t *testing.T) {
	devicetest.RunOnEachDevice(t, func(t *testing.T, dev *device.Device) {
		if dev.Target.Precision == graph.Float32 {
			t.Skip("the device does not use float16")
		}
		runOnEachTransformer(t, device.NewCPU(), func(
			t *testing.T, name string, model *flowpipeline.Model, vectors devicetest.Vectors,
		) {
			measureError := func(factor float64, dev *device.Device) float64 {
				runTransformer := func(dev *device.Device) tensor.Tensor {
					network := loadWithScaledMLPs(t, model, factor, dev)
					return must(runner.RunSingleOutput(t.Context(), network, vectors.ReadInputs("transformer")))
				}
				actual := runTransformer(devicetest.WithPrecision(graph.Float16, dev))
				return tensor.ComputeRelativeError(actual, runTransformer(device.NewCPU()))
			}
			factor := 256.0
			if name == "tiny-flux2" {
				factor = 32
			}
			exactDevice := devicetest.WithExactFloat32(dev)
			moderateError := measureError(factor, exactDevice)
			extremeError := measureError(4096, exactDevice)
			if dev.Target.Optimizations.Has(graph.BFloat16Arithmetic) {
				// bfloat16 has three mantissa bits fewer than float16.
				const maxBFloat16Error = 8 * devicetest.MismatchThreshold
				relativeError := measureError(4096, dev)
				if relativeError < devicetest.Float32Tolerance || relativeError > maxBFloat16Error {
					t.Errorf("the retry in bfloat16 has a relative error of %.1e", relativeError)
				}
			}
			if dev.Selector == "webgpu" { // lacks this optimization by default, but its float16 overflows
				exactDevice.Target.Optimizations |= graph.Float16ResidualStream
				relativeError := measureError(factor, exactDevice)
				if relativeError < devicetest.Float32Tolerance || relativeError > devicetest.MismatchThreshold {
					t.Errorf("the float16 stream has a relative error of %.1e", relativeError)
				}
			}
			t.Logf("relative error = %.1e with moderate overflow, %.1e with extreme overflow",
				moderateError, extremeError)
			if moderateError < devicetest.Float32Tolerance || moderateError > devicetest.MismatchThreshold ||
				extremeError > devicetest.Float32Tolerance {
				t.Error("expected float16 accuracy with moderate overflow, and float32 accuracy with extreme overflow")
			}
		})
	})
}

func readGenerationDefaults(model *flowpipeline.Model) flowpipeline.GenerationDefaults {
	return flowpipeline.GenerationDefaults{
		Steps:          model.ModelInfo.Defaults.Steps,
		GuidanceScale:  model.ModelInfo.Defaults.GuidanceScale,
		TextTokenCount: model.TextEncoders.SequenceLength,
	}
}

func TestMMDiTDefaultsMatchPublishedSettings(t *testing.T) {
	for _, testCase := range []struct {
		modelName, name, old, replacement string
		expected                          flowpipeline.GenerationDefaults
	}{
		{
			modelName: "tiny-sd3",
			name:      "sd3",
			expected:  flowpipeline.GenerationDefaults{Steps: 28, GuidanceScale: 7, TextTokenCount: 256},
		},
		{
			modelName: "tiny-sd35",
			name:      "sd3.5",
			expected:  flowpipeline.GenerationDefaults{Steps: 28, GuidanceScale: 4.5, TextTokenCount: 256},
		},
		{
			modelName: "tiny-sd35",
			name:      "sd3.5-Turbo",
			expected:  flowpipeline.GenerationDefaults{Steps: 4, GuidanceScale: 1, TextTokenCount: 256},
		},
		{
			modelName: "tiny-flux1",
			name:      "dev",
			expected:  flowpipeline.GenerationDefaults{Steps: 28, GuidanceScale: 1, TextTokenCount: 512},
		},
		{
			modelName: "tiny-flux2",
			name:      "klein",
			expected:  flowpipeline.GenerationDefaults{Steps: 50, GuidanceScale: 4, TextTokenCount: 512},
		},
		{
			modelName:   "tiny-flux2",
			name:        "klein",
			old:         `"is_distilled": false`,
			replacement: `"is_distilled": true`,
			expected:    flowpipeline.GenerationDefaults{Steps: 4, GuidanceScale: 1, TextTokenCount: 512},
		},
	} {
		directory := devicetest.LoadMapFS("testdata/" + testCase.modelName)
		delete(directory, modelconfig.FileName)
		replaceInMapFile(directory, diffusers.IndexFileName, testCase.old, testCase.replacement)
		root := fsutil.Directory{FS: directory}
		model := must(newTestLoader().loadDirectory(root, testCase.name, device.NewCPU())).(*flowpipeline.Model)
		if actual := readGenerationDefaults(model); actual != testCase.expected {
			t.Errorf("%s: defaults = %+v, expected %+v", testCase.name, actual, testCase.expected)
		}
	}
	schnell := devicetest.LoadMapFS(fluxDirectories["starter"])
	delete(schnell, modelconfig.FileName)
	actual := readGenerationDefaults(loadMMDiTFromFS(t, schnell, device.NewCPU()))
	expected := flowpipeline.GenerationDefaults{Steps: 4, GuidanceScale: 1, TextTokenCount: 256}
	if actual != expected {
		t.Errorf("FLUX.1 without distilled guidance: defaults = %+v, expected %+v", actual, expected)
	}
}

func TestSizeExceedingPositionEmbeddingIsRejected(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	model := loadMMDiT(t, "testdata/tiny-sd35", device.NewCPU())
	err := pipeline.ValidateRequest(model, newFlowRequest(model, "size", "96x32"))
	if !errorContains(err, "at most 88") {
		t.Errorf("error = %v", err)
	}
	sampleFlowLatents(t, model, "size", "88x88", "steps", "1")
}

func TestMMDiTDecodesInTiles(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	runOnEachTransformer(t, device.NewCPU(), func(
		t *testing.T, _ string, model *flowpipeline.Model, _ devicetest.Vectors,
	) {
		latent := tensor.NewTorchCPUGenerator(0).SampleNormal(1, 12, 30, model.LatentChannels())
		tileCount := 0
		actual := must(model.RunTiled(latent, 0, func(tile tensor.Tensor) (tensor.Tensor, error) {
			if tile.Shape[2] > 24 {
				return tile, device.ErrRunFailed
			}
			tileCount++
			return model.DecodeLatents(t.Context(), tile)
		}))
		relativeError := tensor.ComputeRelativeError(actual, must(model.DecodeLatents(t.Context(), latent)))
		if relativeError > 0.2 || tileCount != 2 { // normalization statistics are per tile
			t.Errorf("%d tiles have a relative error of %.2f", tileCount, relativeError)
		}
	})
}

// The RGB projection is exact only for an affine decoder.
func TestPatchifiedLatentPreviewHasOneColorPerLatentPixel(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	coder := autoencoder.Autoencoder{
		VAEConfig:     vae.DefaultKLFlux2Config(),
		LatentPreview: &autoencoder.LatentRGBProjection{},
	}
	defineDecoder := func(g *graph.Graph) []graph.Value {
		channels := graph.StaticDim(coder.LatentChannels())
		input := g.DeclareInput("x", runner.BatchDim, runner.RowsDim, runner.ColumnsDim, channels)
		unpatchified := nn.ShufflePixels(input)
		rgb := unpatchified.Slice(3, graph.StaticDim(20), graph.StaticDim(3))
		return []graph.Value{rgb.MulScalar(0.2).AddScalar(0.1).Upsample(8)}
	}
	coder.Decoder = must(device.NewCPU().NewNetwork(weights.EmptySource, graph.Float32, defineDecoder))
	defer coder.Decoder.Close()
	latent := tensor.NewTorchCPUGenerator(1).SampleNormal(1, 3, 5, coder.LatentChannels())
	preview := must(coder.DecodePreview(t.Context(), latent))
	pixels := must(coder.DecodeLatents(t.Context(), latent))
	corners := tensor.Tensor{Shape: []int{6, 8, 10, 8, 3}, Data: pixels.Data}.Slice(1, 0, 1).Slice(3, 0, 1)
	assertNear(t, "the preview", preview, tensor.Tensor{Shape: []int{1, 6, 10, 3}, Data: corners.Data})
}

func TestSD3FullFineTuningIsRejected(t *testing.T) {
	err := must(trainable.New(loadMMDiT(t, "testdata/tiny-sd35", device.NewCPU()))).ValidateFullFineTuning()
	if !errorContains(err, "train a LoRA") {
		t.Errorf("error = %v", err)
	}
}

func selectOtherName(name, first, second string) string {
	if name == first {
		return second
	}
	return first
}
