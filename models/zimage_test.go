package models

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"eddy/engine/device"
	"eddy/engine/device/devicetest"
	"eddy/engine/fsutil"
	"eddy/engine/graph"
	"eddy/engine/modelcache"
	"eddy/engine/pipeline"
	"eddy/engine/tensor"
	"eddy/engine/weights"
	"eddy/models/scheduler"
	"eddy/models/trainable"
)

// These tests compare with the vectors from reference/zimage_vectors.py.

const (
	zImageName      = "tiny-zimage"
	zImageDirectory = "testdata/tiny-zimage"
)

func TestZImageTransformerMatchesPyTorch(t *testing.T) {
	vectors := devicetest.OpenVectors(zImageName)
	devicetest.RunOnEachDeviceAndFloat16(t, func(t *testing.T, dev *device.Device) {
		model := loadMMDiT(t, zImageDirectory, dev)
		for _, caseName := range []string{"padded", "aligned"} {
			assertTransformerMatches(t, model, vectors, caseName, dev.Target.Precision)
		}
	})
}

func TestZImageDirectoryAndCheckpointMatchDiffusers(t *testing.T) {
	vectors := devicetest.OpenVectors(zImageName)
	devicetest.RunOnEachDevice(t, func(t *testing.T, dev *device.Device) {
		if dev.Target.Precision != graph.Float32 {
			return // TestZImageTransformerMatchesPyTorch covers float16
		}
		for _, path := range []string{zImageDirectory, zImageDirectory + "-single.safetensors"} {
			model := loadMMDiT(t, path, dev)
			latents := sampleFlowLatents(t, model)
			assertNear(t, "the latent from "+path, latents, vectors.ReadTensor("latent"))
			assertNear(t, "the image", decodeAndClamp(t, model, latents), vectors.ReadTensor("image"))
			withLoRA := sampleFlowLatents(t, model, "lora", formatLoRASetting(zImageName, "diffusers", "0.8"))
			assertNear(t, "the latent with a LoRA", withLoRA, vectors.ReadTensor("latent.lora"))
		}
	})
}

func TestZImageVectorsDetectWrongPromptMissingLoRAAndUniformAttention(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	vectors := devicetest.OpenVectors(zImageName)
	reference := vectors.ReadTensor("latent")
	model := loadMMDiT(t, zImageDirectory, device.NewCPU())
	assertFar(t, "a wrong prompt", sampleFlowLatents(t, model, "prompt", "a purple octopus on pink"), reference)
	assertFar(t, "diffusers' guidance scale as w", sampleFlowLatents(t, model, "guidance", "1.5"), reference)
	assertFar(t, "a missing LoRA", sampleFlowLatents(t, model), vectors.ReadTensor("latent.lora"))
	zeroQueryFS := devicetest.ZeroQueryWeights(devicetest.LoadMapFS(zImageDirectory))
	assertFar(t, "uniform attention", sampleFlowLatents(t, loadMMDiTFromFS(t, zeroQueryFS, device.NewCPU())), reference)
}

// The LoRAs change the context encoder, so a prompt encoding that was cached without them must not be reused.
func TestZImageAcceptsEveryLoRAKeyFormat(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	vectors := devicetest.OpenVectors(zImageName)
	cache := modelcache.ModelCache{Loader: loadForModelCache}
	defer cache.Close()
	model := must(cache.ActivateModel(t.Context(), zImageDirectory))
	assertNear(t, "without a LoRA", sampleFlowLatents(t, model), vectors.ReadTensor("latent"))
	for _, keyFormat := range []string{"ai-toolkit", "diffsynth", "lycoris", "kohya"} {
		actual := sampleFlowLatents(t, model, "lora", formatLoRASetting(zImageName, keyFormat, "0.8"))
		assertNear(t, keyFormat, actual, vectors.ReadTensor("latent.lora"))
	}
	otherLoRA := formatLoRASetting("tiny-flux1", "kohya", "1")
	err := pipeline.ValidateRequest(model, newFlowRequest(model, "lora", otherLoRA))
	if !errorContains(err, "is a LoRA for") {
		t.Errorf("another family's LoRA: error = %v", err)
	}
}

func TestLoRAWithFusedAndSplitCopiesOfALayerIsAppliedOnce(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	readLoRA := func(keyFormat string) tensorMap {
		path := zImageDirectory + "-overrides/" + keyFormat + ".safetensors"
		return must(weights.ReadAll(must(weights.OpenPath(path))))
	}
	tensors := readLoRA("ai-toolkit")
	splitTensorCount := len(tensors)
	for key, value := range readLoRA("kohya") {
		if strings.Contains(key, "attention_qkv.") || strings.Contains(key, "attention_out.") {
			tensors[key] = value
		}
	}
	if len(tensors) == splitTensorCount {
		t.Fatal("the kohya LoRA has no fused layer")
	}
	path := writeTensorFile(filepath.Join(t.TempDir(), "both.safetensors"), tensors)
	actual := sampleFlowLatents(t, loadMMDiT(t, zImageDirectory, device.NewCPU()), "lora", "<lora:"+path+":0.8>")
	assertNear(t, "the latents", actual, devicetest.OpenVectors(zImageName).ReadTensor("latent.lora"))
}

func TestZImageImg2ImgAndInpaintingMatchDiffusers(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	model := loadMMDiT(t, zImageDirectory, device.NewCPU())
	for _, kind := range []string{"image", "mask"} {
		actual := sampleLatents(t, model, newImg2ImgRequest(model, "euler", kind, 0.6))
		assertNear(t, kind, actual, devicetest.OpenVectors(zImageName).ReadTensor("latent."+kind))
	}
}

// The SwiGLU product and the outputs of both branches exceed the float16 maximum in each case. The CPU cannot overflow,
// since it computes float16 operators in float32.
func TestZImageActivationsBeyondFloat16GiveTheRightPrediction(t *testing.T) {
	scaleBranches := func(factor float64) map[string]float64 {
		return map[string]float64{
			"to_v.weight": 256, "to_out.0.weight": factor,
			"w1.weight": 256, "w3.weight": factor,
		}
	}
	devicetest.RunOnEachDevice(t, func(t *testing.T, dev *device.Device) {
		if dev.Target.Precision != graph.Float16 {
			t.Skip("the device does not use float16")
		}
		for factor, expectsRetry := range map[float64]bool{256: false, 32768: true} {
			logged := devicetest.CaptureLog(t)
			model := loadWithScaledWeights(t, zImageDirectory, scaleBranches(factor), devicetest.WithExactFloat32(dev))
			exactModel := loadWithScaledWeights(t, zImageDirectory, scaleBranches(factor), device.NewCPU())
			inputs := devicetest.OpenVectors(zImageName).ReadInputs("padded")
			relativeError := tensor.ComputeRelativeError(
				runContextAndTransformer(t, model, inputs), runContextAndTransformer(t, exactModel, inputs))
			hasRetried := strings.Contains(logged.String(), "overflowed")
			t.Logf("factor %v: relative error %.1e, retried: %t", factor, relativeError, hasRetried)
			if !(relativeError < devicetest.MismatchThreshold) || hasRetried != expectsRetry {
				t.Errorf("factor %v: expected an accurate prediction, and retried: %t", factor, expectsRetry)
			}
		}
	})
}

func TestZImageVariantSelectsDefaultsAndTrainingLimitation(t *testing.T) {
	for _, testCase := range []struct {
		name, shift string
		isTurbo     bool
	}{
		{name: "Tongyi-MAI/Z-Image", shift: "6"},
		{name: "Tongyi-MAI/Z-Image-Turbo", shift: "3", isTurbo: true},
		{name: "ostris/Z-Image-De-Turbo", shift: "3"},
		{name: "renamed", shift: "6"},
		{name: "renamed", shift: "3", isTurbo: true},
	} {
		directory := devicetest.LoadMapFS(zImageDirectory)
		replaceInMapFile(directory, "scheduler/"+scheduler.ConfigFileName, `"shift": 6`, `"shift": `+testCase.shift)
		root := fsutil.Directory{FS: directory}
		model := must(newTestLoader().loadDirectory(root, testCase.name, device.NewCPU()))
		_, err := trainable.New(model)
		isRejected := errorContains(err, "train the base model, Tongyi-MAI/Z-Image")
		hasTurboDefaults := model.Info().Defaults.Steps == 8 && model.Info().Defaults.GuidanceScale == 1
		if isRejected != testCase.isTurbo || hasTurboDefaults != testCase.isTurbo {
			t.Errorf("%+v: defaults = %+v, training error = %v", testCase, model.Info().Defaults, err)
		}
	}
}

func TestZImageLoadsQwenWithoutItsLanguageModelPrefix(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	directory := t.TempDir()
	must(0, os.CopyFS(directory, os.DirFS(zImageDirectory)))
	path := filepath.Join(directory, "text_encoder", "model.safetensors")
	tensors := tensorMap{}
	for key, weight := range readTensorFile(path) {
		tensors[strings.TrimPrefix(key, "model.")] = weight
	}
	writeTensorFile(path, tensors)
	actual := sampleFlowLatents(t, loadMMDiT(t, directory, device.NewCPU()))
	assertNear(t, "the latent", actual, devicetest.OpenVectors(zImageName).ReadTensor("latent"))
}
