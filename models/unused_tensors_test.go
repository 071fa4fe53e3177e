package models

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"eddy/engine"
	"eddy/engine/device"
	"eddy/engine/device/devicetest"
	"eddy/engine/fsutil"
	"eddy/engine/graph"
	"eddy/engine/tensor"
	"eddy/engine/weights"
	"eddy/models/autoencoder"
	"eddy/models/checkpoint"
	"eddy/models/diffusers"
	"eddy/models/runner"
	"eddy/models/stablediffusion"
	"eddy/models/vae"
)

// loadEditedCheckpoint opens a copy of a tiny single-file checkpoint whose tensors edit has changed.
func loadEditedCheckpoint(t *testing.T, modelName string, edit func(tensorMap)) (engine.Model, error) {
	directory := t.TempDir()
	must(0, os.CopyFS(filepath.Join(directory, modelName), os.DirFS("testdata/"+modelName)))
	modelConfig := must(os.ReadFile("testdata/" + modelName + "-single.eddy.json"))
	must(0, fsutil.WriteFileAtomic(filepath.Join(directory, "edited.eddy.json"), fsutil.NewBytesWriteFunc(modelConfig)))
	tensors := readTensorFile("testdata/" + modelName + "-single.safetensors")
	edit(tensors)
	path := writeTensorFile(filepath.Join(directory, "edited.safetensors"), tensors)
	model, err := loadOnCPU(path)
	if err == nil {
		t.Cleanup(model.Close)
	}
	return model, err
}

func newTensorAdder(names ...string) func(tensorMap) {
	return func(tensors tensorMap) {
		for _, name := range names {
			tensors[name] = tensor.Full(1, 2, 2)
		}
	}
}

func replaceInNames(tensors tensorMap, old, replacement string) {
	for name, values := range maps.Clone(tensors) {
		delete(tensors, name)
		tensors[strings.Replace(name, old, replacement, 1)] = values
	}
}

func TestUnusedTensorsAndWrapperPrefixesDoNotChangeLatents(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	model := must(loadEditedCheckpoint(t, "tiny-sd1", func(tensors tensorMap) {
		replaceInNames(tensors, checkpoint.DenoiserPrefix, "module."+checkpoint.DenoiserPrefix+"_orig_mod.")
		maps.Copy(tensors, readTensorFile("testdata/tiny-sd1-overrides/kohya.safetensors"))
		newTensorAdder(
			"control_model.input_hint_block.0.weight", "double_blocks.0.img_attn.norm.key_norm.scale",
			stablediffusion.CLIPPrefix+"visual_projection.weight",
			checkpoint.VAEPrefix+"discriminator.main.0.weight",
			checkpoint.DenoiserPrefix+"logvar",
			stablediffusion.CLIPLPrefix+"text_model.encoder.layers.0.mlp.fc1.weight",
			stablediffusion.CLIPGPrefix+"ln_final.weight",
		)(tensors)
	}))
	assertNear(t, "the latent", sampleSDLatents(t, model), devicetest.OpenVectors("tiny-sd1").ReadTensor("latent"))
}

func TestUnusedTensorsWithUnprefixedTransformerDoNotChangeLatents(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	model := must(loadEditedCheckpoint(t, "tiny-flux1", func(tensors tensorMap) {
		replaceInNames(tensors, checkpoint.DenoiserPrefix, "_orig_mod.")
		newTensorAdder("model_ema.decay", "lora_unet_img_in.lora_down.weight", "img_in.lora_A.weight")(tensors)
	}))
	assertNear(t, "the latent", sampleFlowLatents(t, model), devicetest.OpenVectors("tiny-flux1").ReadTensor("latent"))
}

func TestOtherArchitecturesAreRejectedByName(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	removeMiddleAttention := func(tensors tensorMap) {
		maps.DeleteFunc(tensors, func(name string, _ tensor.Tensor) bool {
			return strings.Contains(name, "middle_block.1.")
		})
	}
	for _, testCase := range []struct {
		modelName string
		edit      func(tensorMap)
		expected  string
	}{
		{
			"tiny-sd1",
			newTensorAdder(checkpoint.DenoiserPrefix + "time_embed.cond_proj.weight"),
			"time_embed.cond_proj.weight",
		},
		{"tiny-sd1", newTensorAdder(checkpoint.DenoiserPrefix + "_orig_mod.out.2.weight"), "_orig_mod.out.2.weight"},
		{
			"tiny-sd1",
			newTensorAdder(stablediffusion.CLIPPrefix + "text_model.encoder.layers.9.mlp.fc1.weight"),
			"layers.9.mlp",
		},
		{"tiny-sd1", newTensorAdder(checkpoint.VAEPrefix + "decoder.time_mix.weight"), "decoder.time_mix.weight"},
		{"tiny-sdxl", removeMiddleAttention, "SSD-1B"},
		{"tiny-flux1", newTensorAdder(checkpoint.DenoiserPrefix + "register_tokens"), "register_tokens"},
		{"tiny-flux1", newTensorAdder(checkpoint.DenoiserPrefix + "distilled_guidance_layer.in_proj.weight"), "Chroma"},
	} {
		_, err := loadEditedCheckpoint(t, testCase.modelName, testCase.edit)
		message := fmt.Sprint(err)
		if !strings.Contains(message, testCase.expected) || strings.Contains(message, "download") {
			t.Errorf("%s: error = %v, expected it to name %q", testCase.modelName, err, testCase.expected)
		}
	}
}

// The tiny decoder has width 8. The config gives wider levels, as it does for the small decoder.
func TestFlux2DecoderWidthsAreReadFromItsTensors(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	directory := fsutil.NewOSDirectory("testdata/tiny-flux2/vae")
	config := must(autoencoder.ReadConfig(directory)).(vae.KLFlux2Config)
	source := must(weights.Open(directory, diffusers.WeightsBaseName))
	config.BlockOutChannels = []int{16, 32, 32}
	config = config.InferDecoderWidths(source.Shapes())
	decoder := must(device.NewCPU().NewNetwork(source, graph.Float16, func(g *graph.Graph) []graph.Value {
		channels := graph.StaticDim(config.LatentSpace().LatentChannels)
		latents := g.DeclareInput("x", runner.BatchDim, runner.RowsDim, runner.ColumnsDim, channels)
		return []graph.Value{config.Decode(latents)}
	}))
	defer decoder.Close()
	vectors := devicetest.OpenVectors("tiny-flux2")
	pixels := must(runner.RunSingleOutput(t.Context(), decoder, graph.Inputs{"x": vectors.ReadTensor("latent")}))
	assertNear(t, "the image", pixels.Clamp(1), vectors.ReadTensor("image"))
}
