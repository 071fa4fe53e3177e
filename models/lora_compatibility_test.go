package models

import (
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"eddy/engine"
	"eddy/engine/appconfig"
	"eddy/engine/device"
	"eddy/engine/device/devicetest"
	"eddy/engine/tensor"
)

// writeExtendedLoRA writes a tiny model's kohya LoRA together with extraTensors, and returns the path.
func writeExtendedLoRA(t *testing.T, modelName string, extraTensors tensorMap) string {
	tensors := readTensorFile("testdata/" + modelName + "-overrides/kohya.safetensors")
	maps.Copy(tensors, extraTensors)
	return writeTensorFile(filepath.Join(t.TempDir(), "extended.safetensors"), tensors)
}

func createLoRALayers(layers ...string) tensorMap {
	tensors := tensorMap{}
	for _, layer := range layers {
		tensors[layer+".lora_down.weight"] = tensor.Full(1, 2, 16)
		tensors[layer+".lora_up.weight"] = tensor.Full(1, 16, 2)
	}
	return tensors
}

func loadTinyModel(t *testing.T, modelName string) engine.Model {
	return loadTestModel[engine.Model](t, newTestLoader(), "testdata/"+modelName, device.NewCPU())
}

func TestLoRALayersOfAbsentModulesAreSkippedAndCounted(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	for modelName, layers := range map[string][]string{
		"tiny-sd2":  {"lora_te_text_model_encoder_layers_23_mlp_fc1", "lora_te_text_projection"},
		"tiny-sdxl": {"lora_te1_text_projection", "text_encoder.vision_model.encoder.layers.0.mlp.fc1"},
		"tiny-sd3": {
			"text_encoder_3.encoder.block.0.layer.1.layer_norm",
			"lora_unet_joint_blocks_0_x_block_attn2_qkv",
		},
		"tiny-flux1": {
			"lora_unet_double_blocks_18_img_attn_proj",
			"transformer.single_transformer_blocks.37.attn.to_q",
		},
	} {
		model := loadTinyModel(t, modelName)
		path := writeExtendedLoRA(t, modelName, createLoRALayers(layers...))
		overridden, err := model.WithOverrides(applySettings(model.Info().Defaults, "lora", path))
		if err != nil {
			t.Fatalf("%s: %v", modelName, err)
		}
		warnings := fmt.Sprint(overridden.Info().Warnings)
		if !strings.Contains(warnings, "Skipped 2 layers of the LoRA extended") {
			t.Errorf("%s: warnings = %s, expected a count of 2 skipped layers", modelName, warnings)
		}
	}
}

func TestDevLoRAAppliesToModelWithoutGuidanceEmbedder(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	model := loadTinyModel(t, "tiny-flux2")
	path := writeExtendedLoRA(t, "tiny-flux2", createLoRALayers("lora_unet_guidance_in_out_layer"))
	expected := devicetest.OpenVectors("tiny-flux2").ReadTensor("latent.lora")
	assertNear(t, "the latent", sampleFlowLatents(t, model, "lora", path+":0.8"), expected)
}

func TestLoRALayersOfAnotherFamilyAreNotSkipped(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	for _, testCase := range []struct{ modelName, layer string }{
		{"tiny-sd1", "lora_te3_encoder_block_0_layer_0_SelfAttention_q"},
		{"tiny-sdxl", "lora_unet_guidance_in_in_layer"},
		{"tiny-flux1", "lora_unet_down_blocks_0_attentions_0_proj_in"},
		{"tiny-flux2", "lora_unet_double_blocks_18_img_attn_proj"}, // on its own, a layer of FLUX.1
	} {
		model := loadTinyModel(t, testCase.modelName)
		path := writeTensorFile(filepath.Join(t.TempDir(), "other.safetensors"), createLoRALayers(testCase.layer))
		_, err := model.WithOverrides(applySettings(model.Info().Defaults, "lora", path))
		if !strings.Contains(fmt.Sprint(err), "has no layer") {
			t.Errorf("%s on %s: error = %v, expected a rejection", testCase.layer, testCase.modelName, err)
		}
	}
}

func TestXLabsSingleBlocksEqualTheirDiffusersLayers(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	noise := tensor.NewTorchCPUGenerator(1)
	down := noise.SampleNormal(2, 16)
	up := noise.SampleNormal(48, 2)
	outputDown := noise.SampleNormal(2, 80)
	outputUp := noise.SampleNormal(16, 2)
	const processor = "single_blocks.0.processor."
	const block = "single_transformer_blocks.0."
	xlabs := tensorMap{
		processor + "qkv_lora.down.weight": down, processor + "qkv_lora.up.weight": up,
		processor + "proj_lora.down.weight": outputDown, processor + "proj_lora.up.weight": outputUp,
	}
	diffusersTensors := tensorMap{
		block + "proj_out.lora_A.weight": outputDown,
		block + "proj_out.lora_B.weight": outputUp,
	}
	for index, layer := range []string{"attn.to_q", "attn.to_k", "attn.to_v"} {
		diffusersTensors[block+layer+".lora_A.weight"] = down
		diffusersTensors[block+layer+".lora_B.weight"] = up.Slice(0, 16*index, 16*(index+1))
	}
	model := loadTinyModel(t, "tiny-flux1")
	sampleLatent := func(tensors tensorMap) tensor.Tensor {
		path := writeTensorFile(filepath.Join(t.TempDir(), "a.safetensors"), tensors)
		return sampleFlowLatents(t, model, "lora", path+":0.2")
	}
	expected := sampleLatent(diffusersTensors)
	assertNear(t, "the latent", sampleLatent(xlabs), expected)
	assertFar(t, "the latent without a LoRA", devicetest.OpenVectors("tiny-flux1").ReadTensor("latent"), expected)
}

func TestBundledEmbeddingsTakePrecedenceOverInstalledOnes(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	vectors := readTensorFile("testdata/tiny-sd1-overrides/plush.safetensors")["emb_params"]
	installedPath := filepath.Join(appconfig.LoadConfig().ModelsDirectory, "embeddings", "plush.safetensors")
	writeTensorFile(installedPath, tensorMap{"emb_params": vectors.Scale(-1)})
	path := writeExtendedLoRA(t, "tiny-sd1", tensorMap{
		"bundle_emb.Plush.string_to_param.*": vectors, "bundle_emb.toy.v2.emb_params": vectors,
	})
	model := loadTinyModel(t, "tiny-sd1")
	expected := devicetest.OpenVectors("tiny-sd1").ReadTensor("latent.embedding")
	for _, prompt := range []string{"a plush fox", "a embedding:toy.v2 fox"} {
		assertNear(t, prompt, sampleSDLatents(t, model, "lora", path+":0", "prompt", prompt), expected)
	}
}

func TestBundledEmbeddingsThatTheFamilyCannotUseAreReported(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	model := loadTinyModel(t, "tiny-flux1")
	path := writeExtendedLoRA(t, "tiny-flux1", tensorMap{"bundle_emb.toy.t5": tensor.New(1, 24)})
	warnings := fmt.Sprint(must(model.WithOverrides(newFlowRequest(model, "lora", path))).Info().Warnings)
	if !strings.Contains(warnings, `Skipped the bundled embeddings "toy"`) {
		t.Errorf("warnings = %s, expected them to name the embedding", warnings)
	}
}
