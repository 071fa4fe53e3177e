package models

import (
	"cmp"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"eddy/engine"
	"eddy/engine/device"
	"eddy/engine/device/devicetest"
	"eddy/engine/fsutil"
	"eddy/engine/graph"
	"eddy/engine/imageproc"
	"eddy/engine/modelcache"
	"eddy/engine/pipeline"
	"eddy/engine/request"
	"eddy/engine/tensor"
	"eddy/models/autoencoder"
	"eddy/models/diffusers"
	"eddy/models/discovery"
	"eddy/models/locator"
	"eddy/models/runner"
	"eddy/models/stablediffusion"
)

// These tests compare with the vectors from reference/sd_vectors.py and sdxl_vectors.py.

var tinySDNames = []string{"tiny-sd1", "tiny-sd2", "tiny-sdxl"}

func loadTinySD(t *testing.T, name string, dev *device.Device) *stablediffusion.Model {
	return loadTestModel[*stablediffusion.Model](t, newTestLoader(), filepath.Join("testdata", name), dev)
}

// newSDRequest returns the request of the reference scripts. settings alternates keys and values.
func newSDRequest(model engine.Model, settings ...string) request.Request {
	req := newReferenceRequest(model, "dpmpp-2m", 2.5)
	req.Size = request.Size{Width: 56, Height: 40}
	return applySettings(req, settings...)
}

func sampleSDLatents(t *testing.T, model engine.Model, settings ...string) tensor.Tensor {
	return sampleLatents(t, model, newSDRequest(model, settings...))
}

func listSDNetworks(model *stablediffusion.Model) map[string]runner.Runner {
	networks := map[string]runner.Runner{"unet": model.UNet, "encoder": model.Encoder, "decoder": model.Decoder}
	for i, encoder := range model.TextEncoders {
		networks[[]string{"clip", "clip2"}[i]] = encoder.Runner
	}
	return networks
}

// overflowsFloat16 reports whether network is built to overflow float16, which a separate test covers.
func overflowsFloat16(modelName, network string) bool {
	return modelName == "tiny-sdxl" && strings.HasSuffix(network, "coder")
}

func TestStableDiffusionNetworksMatchPyTorch(t *testing.T) {
	devicetest.RunOnEachDeviceAndFloat16(t, func(t *testing.T, dev *device.Device) {
		for _, modelName := range tinySDNames {
			for name, network := range listSDNetworks(loadTinySD(t, modelName, dev)) {
				if !overflowsFloat16(modelName, name) {
					t.Run(modelName, func(t *testing.T) {
						vectors := devicetest.OpenVectors(modelName)
						vectors.AssertMatchesReference(t, name, runner.AsNetwork(network), dev.Target.Precision)
					})
				}
			}
		}
	})
}

var longPrompt = strings.Repeat("a fox, ", 17) + "an (owl:1.5) on a red fence"

// sdSettingsByKey gives the settings of each latent in the vectors. MODEL-overrides must be a search path.
var sdSettingsByKey = map[string][]string{
	"latent":           {},
	"latent.long":      {"prompt", longPrompt},
	"latent.skip":      {"clip-skip", "2"},
	"latent.lora":      {"lora", "kohya:0.8"},
	"latent.loras":     {"lora", "kohya:0.5", "prompt", "a purple octopus <lora:text:1.2>on yellow"},
	"latent.embedding": {"prompt", "a plush fox"},
}

// sortLoRACasesLast puts the cases with a LoRA last, so that the base U-Net is loaded once for all the others.
func sortLoRACasesLast(cases map[string][]string) []string {
	return slices.SortedFunc(maps.Keys(cases), func(a, b string) int {
		return cmp.Or(slices.Index(cases[a], "lora")-slices.Index(cases[b], "lora"), cmp.Compare(a, b))
	})
}

func addTestSearchPath(t *testing.T, directory string) {
	directory = must(newTestLoader().Locator().AddSearchPath(filepath.Join("testdata", directory)))
	t.Cleanup(func() { must(0, newTestLoader().Locator().RemoveSearchPath(directory)) })
}

func TestStableDiffusionDirectoryAndCheckpointMatchDiffusers(t *testing.T) {
	devicetest.RunOnEachDevice(t, func(t *testing.T, dev *device.Device) {
		if dev.Target.Precision != graph.Float32 {
			return // the per-network test covers float16
		}
		for _, modelName := range tinySDNames {
			t.Run(modelName, func(t *testing.T) {
				addTestSearchPath(t, modelName+"-overrides")
				vectors := devicetest.OpenVectors(modelName)
				directory := loadTinySD(t, modelName, dev)
				singleFile := loadTinySD(t, modelName+"-single.safetensors", dev)
				for _, name := range sortLoRACasesLast(sdSettingsByKey) {
					settings := sdSettingsByKey[name]
					if modelName == "tiny-sdxl" && name == "latent.skip" {
						settings = []string{"clip-skip", "3"}
					}
					assertNear(t, name, sampleSDLatents(t, directory, settings...), vectors.ReadTensor(name))
				}
				for _, name := range []string{"latent.loras", "latent"} {
					actual := sampleSDLatents(t, singleFile, sdSettingsByKey[name]...)
					assertNear(t, name+" from the checkpoint", actual, vectors.ReadTensor(name))
				}
				pixels := decodeAndClamp(t, singleFile, vectors.ReadTensor("latent"))
				assertNear(t, "the image", pixels, vectors.ReadTensor("pixels"))
			})
		}
	})
}

func TestStableDiffusionVectorsDetectWrongSettingsAndUniformAttention(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	for _, modelName := range tinySDNames {
		vectors := devicetest.OpenVectors(modelName)
		model := loadTinySD(t, modelName, device.NewCPU())
		wrongSettings := map[string][]string{
			"latent":           {"prompt", "a purple octopus on pink"},
			"latent.long":      {"prompt", strings.Replace(longPrompt, "1.5", "1", 1)},
			"latent.skip":      {},
			"latent.lora":      {},
			"latent.embedding": sdSettingsByKey["latent.embedding"],
			"latent.loras":     {"lora", "testdata/" + modelName + "-overrides/kohya.safetensors:0.5"},
		}
		for _, name := range sortLoRACasesLast(wrongSettings) {
			actual := sampleSDLatents(t, model, wrongSettings[name]...)
			relativeError := tensor.ComputeRelativeError(actual, vectors.ReadTensor(name))
			if relativeError < devicetest.MismatchThreshold {
				t.Errorf("%s: %s with %q has a relative error of only %.1e",
					modelName, name, wrongSettings[name], relativeError)
			}
		}
		zeroQueryFS := devicetest.ZeroQueryWeights(devicetest.LoadMapFS("testdata/" + modelName))
		uniformAttention := must(loadFSOnCPU(zeroQueryFS))
		defer uniformAttention.Close()
		for name, network := range listSDNetworks(uniformAttention.(*stablediffusion.Model)) {
			relativeError := vectors.MeasureRelativeError(t, name, runner.AsNetwork(network))
			if relativeError < devicetest.MismatchThreshold && !overflowsFloat16(modelName, name) {
				t.Errorf("%s %s: uniform attention has a relative error of only %.1e", modelName, name, relativeError)
			}
		}
	}
}

func TestLoRAKeyFormatsAgreeAndZeroStrengthRestoresBase(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	addTestSearchPath(t, "tiny-sd1-overrides")
	vectors := devicetest.OpenVectors("tiny-sd1")
	cache := modelcache.ModelCache{Loader: loadForModelCache} // its first-step cache must distinguish the LoRAs
	defer cache.Close()
	model := must(cache.ActivateModel(t.Context(), "testdata/tiny-sd1"))
	base := sampleSDLatents(t, model)
	for _, lora := range []string{
		"peft:0.8",
		"diffusers:0.8",
		"AI-Toolkit.safetensors:0.8",
		"kohya:0.3, peft:0.5",
		"kohya:7:0.8",
	} {
		assertNear(t, lora, sampleSDLatents(t, model, "lora", lora), vectors.ReadTensor("latent.lora"))
	}
	if sampleSDLatents(t, model, "lora", "kohya:0, text:0").ComputeDigest() != base.ComputeDigest() {
		t.Error("LoRAs at strength 0 change the latents")
	}
	if sampleSDLatents(t, model).ComputeDigest() != base.ComputeDigest() {
		t.Error("the latents differ from the base after removing the LoRAs")
	}
}

func TestIncompatibleOverridesAreRejectedWithCause(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	addTestSearchPath(t, "tiny-sd2-overrides")
	writeZeroTensors := func(name string, shapes map[string][]int) string {
		path := filepath.Join(t.TempDir(), name+".safetensors")
		tensors := map[string]tensor.Tensor{}
		for name, shape := range shapes {
			tensors[name] = tensor.New(shape...)
		}
		writeTensorFile(path, tensors)
		return path
	}
	const layer = "lora_unet_mid_block_attentions_0_transformer_blocks_0_attn2_to_k"
	newLoRAShapes := func(layer string, inChannels int) map[string][]int {
		return map[string][]int{layer + ".lora_down.weight": {2, inChannels}, layer + ".lora_up.weight": {16, 2}}
	}
	partialShapes := newLoRAShapes(layer, 16)
	partialShapes["lora_te2_text_model_encoder_layers_0_mlp_fc1.lora_down.weight"] = []int{2, 16}
	partialShapes["lora_te2_text_model_encoder_layers_0_mlp_fc1.lora_up.weight"] = []int{24, 2}

	model := loadTinySD(t, "tiny-sd1", device.NewCPU())
	for _, testCase := range []struct{ key, value, expected string }{
		{"lora", writeZeroTensors("wide", newLoRAShapes(layer, 1024)), "is [16 1024], where the model has [16 16]"},
		{"lora", writeZeroTensors("partly", partialShapes), "has no layer"},
		{"lora", writeZeroTensors("oft", map[string][]int{layer + ".oft_blocks": {4, 4, 4}}), "is an OFT"},
		{
			"lora",
			writeZeroTensors("half", map[string][]int{layer + ".lora_down.weight": {2, 16}}),
			"do not fit together",
		},
		{"lora", "testdata/tiny-sd1/vae", "is a VAE"},
		{"lora", "kohyaa", "kohya"},
		{"prompt", "<lora:../tiny-sd1-overrides/kohya:1>", "not the path"},
		{
			"prompt", "<lora:" + must(filepath.Abs("testdata/tiny-sd1-overrides/kohya.safetensors")) + ">",
			"not the path",
		},
		{"negative", "<lora:kohya>", "move its tag"},
		{"negative", "embedding:absent", "absent"},
		{"vae", "kohya", "is a LoRA"},
		{"vae", "../assets/starter/model/vae", "other latents"},
		{"clip-skip", "4", "from 1 to 3"},
	} {
		err := pipeline.ValidateRequest(model, newSDRequest(model, testCase.key, testCase.value))
		settingErr, _ := errors.AsType[request.SettingError](err)
		if settingErr.SettingKey != testCase.key || !strings.Contains(err.Error(), testCase.expected) {
			t.Errorf("%s %s: error = %v, expected %q", testCase.key, testCase.value, err, testCase.expected)
		}
	}
}

func TestLoRAOrVAELoadedAsModelReturnsWrongKindError(t *testing.T) {
	for path, expected := range map[string]discovery.Kind{
		"tiny-sd1-overrides/kohya.safetensors": discovery.LoRA,
		"tiny-sd1-overrides/peft":              discovery.LoRA,
		"tiny-sd1/vae":                         discovery.VAE,
	} {
		_, err := loadOnCPU("testdata/" + path)
		wrongKindErr, _ := errors.AsType[locator.WrongKindError](err)
		if wrongKindErr.Item.Kind != expected || !strings.Contains(err.Error(), "(--"+string(expected)+")") {
			t.Errorf("%s: actual %v", path, err)
		}
	}
}

func TestVAEOverrideReplacesDefaultDecoder(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	model := loadTinySD(t, "tiny-sd1", device.NewCPU())
	other := loadTinySD(t, "tiny-sd2", device.NewCPU())
	latent := sampleSDLatents(t, model)
	for name, decoder := range map[string]engine.Model{
		"testdata/tiny-sd2/vae": other,
		"":                      model,
		"testdata/tiny-sd1/vae/diffusion_pytorch_model.fp16.safetensors": model,
	} {
		expected := imageproc.FromTensor(must(decoder.DecodeLatents(t.Context(), latent)))
		actual := generateTestImage(t, model, newSDRequest(model, "vae", name))
		if devicetest.ComputePSNR(actual, expected) < 60 {
			t.Errorf("the VAE %q did not decode the image", name)
		}
	}
}

func TestPredictionTypeCanBeOverridden(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	model := loadTinySD(t, "tiny-sd2", device.NewCPU())
	defaultLatents := sampleSDLatents(t, model)
	if sampleSDLatents(t, model, "prediction", "v").ComputeDigest() != defaultLatents.ComputeDigest() {
		t.Error("prediction v differs from the default")
	}
	if tensor.ComputeRelativeError(sampleSDLatents(t, model, "prediction", "noise"), defaultLatents) < 0.1 {
		t.Error("prediction noise has no effect")
	}
}

func loadPretrainedVAE(t *testing.T, dev *device.Device) autoencoder.Autoencoder {
	directory := fsutil.NewOSDirectory(devicetest.ResolveRepoPath("build/models/sd-vae-ft-mse"))
	if !directory.HasEntry(diffusers.WeightsBaseName + ".safetensors") {
		t.Fatal("stabilityai/sd-vae-ft-mse is missing; `make test-dependencies` downloads it")
	}
	coder := must(autoencoder.Load(directory, dev))
	t.Cleanup(func() { runner.CloseAll([]runner.Runner{coder.Encoder, coder.Decoder}) })
	return coder
}

func TestPretrainedVAEMatchesDiffusersAndPreviewsResembleImages(t *testing.T) {
	devicetest.RunOnEachDevice(t, func(t *testing.T, dev *device.Device) {
		// A software GPU is too slow to run both precisions.
		if !dev.Target.UnfusedAttention || dev.Target.Precision == graph.Float32 {
			coder := loadPretrainedVAE(t, dev)
			vectors := devicetest.OpenVectors("sd-vae-ft-mse")
			vectors.AssertMatchesReference(t, "encoder", runner.AsNetwork(coder.Encoder), dev.Target.Precision)
			vectors.AssertMatchesReference(t, "decoder", runner.AsNetwork(coder.Decoder), dev.Target.Precision)
		}
	})
	t.Run("preview", func(t *testing.T) { // reuses the converted weights that are now cached
		assertPreviewsResembleImages(t, loadPretrainedVAE(t, device.NewCPU()), devicetest.OpenVectors("sd-vae-ft-mse"))
	})
}

func assertPreviewsResembleImages(t *testing.T, coder autoencoder.Autoencoder, vectors devicetest.Vectors) {
	for i := range 2 {
		expected := imageproc.FromTensor(vectors.ReadTensor("decoder.out").SelectSample(i))
		measurePreviewPSNR := func(latent tensor.Tensor) float64 {
			preview := imageproc.FromTensor(must(coder.DecodePreview(t.Context(), latent)))
			return devicetest.ComputePSNR(imageproc.UpscaleToWidth(preview, expected.Rect.Dx()), expected)
		}
		matchingPSNR := measurePreviewPSNR(vectors.ReadTensor("decoder.in.x").SelectSample(i))
		otherPSNR := measurePreviewPSNR(vectors.ReadTensor("decoder.in.x").SelectSample(1 - i))
		if matchingPSNR < otherPSNR+3 {
			t.Errorf("the preview has %.1f dB, and that of another image %.1f", matchingPSNR, otherPSNR)
		}
	}
}
