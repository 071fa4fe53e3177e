package models

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"eddy/engine/appconfig"
	"eddy/engine/device"
	"eddy/engine/device/devicetest"
	"eddy/engine/fsutil"
	"eddy/engine/graph"
	"eddy/engine/pipeline"
	"eddy/engine/tensor"
	"eddy/engine/weights"
	"eddy/models/checkpoint"
	"eddy/models/components"
	"eddy/models/diffusers"
	"eddy/models/modelconfig"
	"eddy/models/overrides"
	"eddy/models/runner"
	"eddy/models/scheduler"
	"eddy/models/stablediffusion"
	"eddy/models/textencoder"
)

// These tests compare the features specific to SDXL with the vectors from reference/sdxl_vectors.py.

// readEditedSDXL returns the tiny model's files with edits applied. Each edit is a path, a substring and its
// replacement.
func readEditedSDXL(edits ...[3]string) fstest.MapFS {
	directory := devicetest.LoadMapFS("testdata/tiny-sdxl")
	for _, edit := range edits {
		directory[edit[0]].Data = bytes.ReplaceAll(directory[edit[0]].Data, []byte(edit[1]), []byte(edit[2]))
	}
	return directory
}

func loadEditedSDXL(t *testing.T, dev *device.Device, edits ...[3]string) *stablediffusion.Model {
	loader := NewLoader(readEditedSDXL(edits...), appconfig.LoadConfig())
	return loadTestModel[*stablediffusion.Model](t, loader, BuiltInModelName, dev)
}

func TestSDXLEncodesEmptyPromptAsZerosUnlessConfiguredOtherwise(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	vectors := devicetest.OpenVectors("tiny-sdxl")
	model := loadTinySD(t, "tiny-sdxl", device.NewCPU())
	edit := [3]string{diffusers.IndexFileName, `empty_prompt": true`, `empty_prompt": false`}
	other := loadEditedSDXL(t, device.NewCPU(), edit)
	assertNear(t, "zeros", sampleSDLatents(t, model, "negative", ""), vectors.ReadTensor("latent.zeros"))
	assertNear(t, "zeros for a blank", sampleSDLatents(t, model, "negative", " \n"), vectors.ReadTensor("latent.zeros"))
	encodedEmpty := sampleSDLatents(t, other, "negative", "")
	assertNear(t, "the encoded empty prompt", encodedEmpty, vectors.ReadTensor("latent.empty"))
	assertFar(t, "zero embeddings", vectors.ReadTensor("latent.zeros"), vectors.ReadTensor("latent.empty"))
}

func TestSDXLDefaultSamplerClipSkipAndSizeConditioningMatchDiffusers(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	addTestSearchPath(t, "tiny-sdxl-overrides")
	vectors := devicetest.OpenVectors("tiny-sdxl")
	model := loadTinySD(t, "tiny-sdxl", device.NewCPU())
	actual := sampleSDLatents(t, model, "sampler", model.ModelInfo.Defaults.Sampler)
	assertNear(t, "the default sampler", actual, vectors.ReadTensor("latent.euler"))
	assertNear(t, "clip skip 2", sampleSDLatents(t, model, "clip-skip", "2"), vectors.ReadTensor("latent"))
	withLoRA := sampleSDLatents(t, model, "lora", "kohya-diffusers:0.8")
	assertNear(t, "a kohya LoRA with diffusers keys", withLoRA, vectors.ReadTensor("latent.lora"))
	assertFar(t, "swapped height and width", sampleSDLatents(t, model), vectors.ReadTensor("latent.swapped_size"))
}

func TestSDXLVAEMatchesReferenceDespiteFloat16Overflow(t *testing.T) {
	vectors := devicetest.OpenVectors("tiny-sdxl")
	devicetest.RunOnEachDeviceAndFloat16(t, func(t *testing.T, dev *device.Device) {
		dev = devicetest.WithExactFloat32(dev) // this decoder overflows even a scaled residual stream
		model := loadTinySD(t, "tiny-sdxl", dev)
		for _, name := range []string{"encoder", "decoder"} {
			if vectors.ReadTensor(name + ".float16_error").IsFinite() {
				t.Errorf("the %s does not overflow in PyTorch", name)
			}
			vectors.AssertMatchesReference(t, name, runner.AsNetwork(listSDNetworks(model)[name]), graph.Float32)
		}
		// Without force_upcast, the overflow must be detected at run time. Only the encoder shows that on a CPU,
		// which keeps the large activations of the decoder in float32.
		edit := [3]string{"vae/" + diffusers.ConfigFileName, `upcast": true`, `upcast": false`}
		withoutForceUpcast := loadEditedSDXL(t, dev, edit)
		vectors.AssertMatchesReference(t, "encoder", runner.AsNetwork(withoutForceUpcast.Encoder), graph.Float32)
	})
}

func TestSDXLLoadsSingleFileVAE(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	model := loadTinySD(t, "tiny-sdxl", device.NewCPU())
	path := filepath.Join(t.TempDir(), "sdxl_vae.safetensors")
	tensors := must(weights.ReadAll(openTinyCheckpoint("tiny-sdxl").SelectPrefix(checkpoint.VAEPrefix)))
	for _, name := range []string{"decoder.conv_out.weight", "decoder.conv_out.bias"} {
		tensors[name] = tensors[name].Scale(-1)
	}
	writeTensorFile(path, tensors)
	vectors := devicetest.OpenVectors("tiny-sdxl")
	negated := must(model.WithOverrides(newSDRequest(model, "vae", path)))
	decoded := must(negated.DecodeLatents(t.Context(), vectors.ReadTensor("decoder.in.x")))
	assertNear(t, "the negated image", decoded, vectors.ReadTensor("decoder.out").Scale(-1))
	err := pipeline.ValidateRequest(model, newSDRequest(model, "vae", "testdata/tiny-sd1/vae"))
	if !errorContains(err, "choose a VAE for SDXL") {
		t.Errorf("SD 1 VAE directory: error = %v", err)
	}
	metadata := map[string]string{"modelspec.architecture": "stable-diffusion-v1/vae"}
	must(0, fsutil.WriteFileAtomic(path, weights.EncodeSafetensors(tensors, metadata)))
	err = pipeline.ValidateRequest(model, newSDRequest(model, "vae", path))
	if !errorContains(err, "made for the latents of") {
		t.Errorf("SD 1 VAE file: error = %v", err)
	}
}

func TestVAEFileNamedForAnotherFamilyIsRejected(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	model := loadTinySD(t, "tiny-sd1", device.NewCPU())
	source := must(weights.Open(fsutil.NewOSDirectory("testdata/tiny-sd1/vae"), diffusers.WeightsBaseName))
	tensors := must(weights.ReadAll(source))
	for name, isRejected := range map[string]bool{"sdxl_vae": true, "kl-f8-anime": false, "bright": false} {
		path := filepath.Join(t.TempDir(), name+".safetensors")
		writeTensorFile(path, tensors)
		err := pipeline.ValidateRequest(model, newSDRequest(model, "vae", path))
		if (err != nil) != isRejected || isRejected && !strings.Contains(err.Error(), "a VAE for SDXL") {
			t.Errorf("%s: error = %v, expected a rejection: %t", name, err, isRejected)
		}
	}
}

func TestStandaloneUNetLoadsAdjacentComponents(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	directory := fsutil.NewOSDirectory(t.TempDir())
	bundle := openTinyCheckpoint("tiny-sdxl")
	writeComponent := func(name string, source weights.Source) {
		writeTensorFile(directory.JoinPath(name+".safetensors"), must(weights.ReadAll(source)))
	}
	configs := readEditedSDXL()
	maps.DeleteFunc(configs, func(name string, _ *fstest.MapFile) bool { return filepath.Ext(name) == ".safetensors" })
	must(0, os.CopyFS(directory.JoinPath("configs"), configs))
	must(0, os.WriteFile(directory.JoinPath("m."+modelconfig.FileName), []byte(`{"configs": "configs"}`), 0o600))
	writeComponent("m", stablediffusion.SelectUNet(bundle))
	_, err := loadOnCPU(directory.JoinPath("m.safetensors"))
	if missing, _ := errors.AsType[components.MissingComponentsError](err); len(missing.Components) != 3 {
		t.Fatalf("error = %v", err)
	}
	writeComponent("a", bundle.SelectPrefix(checkpoint.VAEPrefix))
	writeComponent("b", stablediffusion.SelectTextEncoder(bundle, stablediffusion.SDXLName, 0))
	writeComponent("c", must(weights.OpenPath("testdata/tiny-sdxl/text_encoder_2/model.safetensors")))
	model := must(loadOnCPU(directory.JoinPath("m.safetensors")))
	vectors := devicetest.OpenVectors("tiny-sdxl")
	defer model.Close()
	assertNear(t, "the image", decodeAndClamp(t, model, sampleSDLatents(t, model)), vectors.ReadTensor("pixels"))
}

func TestSDXLTokenizersPadToEqualChunkCounts(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	model := loadTinySD(t, "tiny-sdxl", device.NewCPU())
	config := stablediffusion.NewDefaultEncoderConfigs(model.ModelInfo.Family)[0].Config
	model.TextEncoders[0].Tokenizer = stablediffusion.LoadDefaultTokenizer(config)
	chunks := model.TextEncoders.TokenizePrompt("a fox" + strings.Repeat("!", 80))
	empty, _ := model.TextEncoders[0].TokenizePrompt("")
	if len(chunks[1]) != 2 || len(chunks[0]) != 2 || chunks[0][1][1].ID != empty[0][1].ID {
		t.Errorf("actual %v", chunks)
	}
}

func TestEmbeddingRequiresVectorsForEachTextEncoder(t *testing.T) {
	sd1Encoders := loadTinySD(t, "tiny-sd1", device.NewCPU()).TextEncoders
	sdxlEncoders := loadTinySD(t, "tiny-sdxl", device.NewCPU()).TextEncoders
	for _, testCase := range []struct {
		shapes   map[string][]int
		encoders textencoder.CLIPPromptEncoders
		expected []string
	}{
		{map[string][]int{"clip_l": {16}, "clip_g": {1, 24}}, sdxlEncoders, []string{"clip_l", "clip_g"}},
		{map[string][]int{"clip_l": {2, 16}, "clip_g": {2, 24}}, sd1Encoders, nil},
		{map[string][]int{"clip_l": {2, 16}, "clip_g": {3, 24}}, sdxlEncoders, nil},
		{map[string][]int{"clip_l": {2, 16}}, sdxlEncoders, nil},
		{map[string][]int{"emb_params": {2, 16}}, sdxlEncoders, nil},
	} {
		actual := overrides.SelectEmbeddingKeys(testCase.shapes, testCase.encoders)
		if !slices.Equal(actual, testCase.expected) {
			t.Errorf("%v for %d encoders: actual %q", testCase.shapes, len(testCase.encoders), actual)
		}
	}
}

func TestSDXLTurboIsDetectedByTimestepSpacingAndSampleSize(t *testing.T) {
	trailing := [3]string{"scheduler/" + scheduler.ConfigFileName, "leading", "trailing"}
	sampleSize := [3]string{"unet/" + diffusers.ConfigFileName, `"sample_size": 8`, `"sample_size": 64`}
	turbo := loadEditedSDXL(t, device.NewCPU(), trailing, sampleSize).ModelInfo.Defaults
	other := loadEditedSDXL(t, device.NewCPU(), trailing).ModelInfo.Defaults
	if turbo.Steps != 1 || turbo.GuidanceScale != 1 || other.Steps != 30 || other.GuidanceScale != 5 {
		t.Errorf("actual %+v and %+v", turbo, other)
	}
}

func TestUnsupportedSDXLVariantsAreRejectedByName(t *testing.T) {
	const config = "unet/" + diffusers.ConfigFileName
	for expected, edit := range map[string][3]string{
		"refiner":    {config, `"cross_attention_dim": 40`, `"cross_attention_dim": 1280`},
		"editing":    {config, `"in_channels": 4`, `"in_channels": 8`},
		"Playground": {"scheduler/" + scheduler.ConfigFileName, "EulerDiscrete", "EDMEuler"},
		"second text encoder": {
			"text_encoder_2/" + diffusers.ConfigFileName,
			`"projection_dim": 24`,
			`"projection_dim": 8`,
		},
	} {
		directory := readEditedSDXL(edit)
		if _, err := loadFSOnCPU(directory); !errorContains(err, expected) {
			t.Errorf("error = %v, expected %q", err, expected)
		}
	}
	for _, testCase := range []struct {
		width, channels     int
		markerKey, expected string
	}{
		{width: 384, channels: 4, markerKey: stablediffusion.TurboPrefix + "logit_scale", expected: "refiner"},
		{width: 320, channels: 8, markerKey: stablediffusion.CLIPGPrefix + "logit_scale", expected: "editing"},
		{width: 320, channels: 4, markerKey: "edm_mean", expected: "Playground"},
	} {
		path := filepath.Join(t.TempDir(), "m.safetensors")
		writeTensorFile(path, tensorMap{
			checkpoint.DenoiserPrefix + "input_blocks.0.0.weight": tensor.New(testCase.width, testCase.channels, 3, 3),
			checkpoint.DenoiserPrefix + "label_emb.0.0.bias":      tensor.New(1),
			testCase.markerKey: tensor.New(1),
		})
		if _, err := loadOnCPU(path); !errorContains(err, testCase.expected) {
			t.Errorf("error = %v, expected %q", err, testCase.expected)
		}
	}
}
