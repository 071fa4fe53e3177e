package models

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"eddy/engine/device/devicetest"
	"eddy/engine/tensor"
	"eddy/models/checkpoint"
	"eddy/models/diffusers"
	"eddy/models/discovery/discoverytest"
	"eddy/models/hub/hubtest"
	"eddy/models/stablediffusion"
	"eddy/models/unet"
)

func assertUnsupportedError(t *testing.T, err error, expected string) {
	t.Helper()
	message := fmt.Sprint(err)
	if !strings.Contains(message, expected) || strings.Contains(message, "again") {
		t.Errorf("error = %v, expected it to name %q and not to advise a second download", err, expected)
	}
}

func TestUnsupportedDenoisersAreNamed(t *testing.T) {
	discoverytest.SetTempHome(t)
	for familyName, names := range map[string]string{
		"Chroma":       "distilled_guidance_layer.in_proj.weight transformer_blocks.0.attn.to_q.weight",
		"Qwen-Image":   "txt_norm.weight transformer_blocks.0.img_mod.1.weight",
		"Wan":          "head.modulation blocks.0.cross_attn.q.weight",
		"HunyuanVideo": "double_blocks.0.img_attn.norm.key_norm.scale txt_in.individual_token_refiner.blocks.0.a",
		"PixArt":       "blocks.0.cross_attn.q_linear.weight blocks.0.mlp.fc1.weight",
		"HiDream":      "caption_projection.0.linear.weight",
		"Kolors":       "input_blocks.0.0.weight label_emb.0.0.weight encoder_hid_proj.weight",
		"Stable Video": "input_blocks.0.0.weight input_blocks.1.1.time_stack.0.attn1.to_q.weight",
	} {
		for _, prefix := range []string{"", checkpoint.DenoiserPrefix} {
			shapes := discoverytest.Shapes{}
			for name := range strings.FieldsSeq(names) {
				shapes[prefix+name] = []int{2, 2}
			}
			_, err := loadOnCPU(discoverytest.WriteSafetensors(t, t.TempDir(), "m.safetensors", shapes))
			assertUnsupportedError(t, err, "is a model ("+familyName)
		}
	}
}

func TestLoRAOfUnsupportedFamilyIsNamed(t *testing.T) {
	for familyName, layers := range map[string]string{
		"Wan": "blocks_0_self_attn_q blocks_0_cross_attn_k blocks_0_ffn_0",
		"Qwen-Image": "transformer_blocks_0_attn_add_k_proj transformer_blocks_0_img_mlp_net_2 " +
			"transformer_blocks_0_txt_mlp_net_2",
	} {
		shapes := discoverytest.Shapes{}
		for layer := range strings.FieldsSeq(layers) {
			shapes["lora_unet_"+layer+".lora_down.weight"] = []int{2, 1536}
		}
		path := discoverytest.WriteSafetensors(t, t.TempDir(), "a.safetensors", shapes)
		item := must(newTestLoader().Locator().IdentifyItem(path))
		if item.Family != familyName {
			t.Errorf("family = %q, expected %q", item.Family, familyName)
		}
	}
}

func TestPublishedUNetBlockCounts(t *testing.T) {
	counts := []int{unet.DefaultConditionalConfig().CountBlocks(), stablediffusion.NewSDXLUNetConfig().CountBlocks()}
	if expected := []int{22 + 16, 17 + 70}; !slices.Equal(counts, expected) {
		t.Errorf("counts = %v, expected %v", counts, expected)
	}
}

func TestPrunedUNetIsRejectedBeforeComponentsAreOffered(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	_, err := loadEditedCheckpoint(t, "tiny-sd1", func(tensors tensorMap) {
		maps.DeleteFunc(tensors, func(name string, _ tensor.Tensor) bool {
			return strings.Contains(name, "output_blocks.1.") || !strings.HasPrefix(name, checkpoint.DenoiserPrefix)
		})
	})
	assertUnsupportedError(t, err, "layer-pruned")
}

func TestPrunedDiffusersDirectoryIsNamed(t *testing.T) {
	for _, config := range []string{
		`{"transformer_layers_per_block": [[1], [2, 2]], "reverse_transformer_layers_per_block": [[2, 1, 1], 1]}`,
		`{"mid_block_type": "UNetMidBlock2D"}`,
	} {
		directory := t.TempDir()
		discoverytest.WriteFile(t, directory, diffusers.IndexFileName, `{"_class_name": "StableDiffusionXLPipeline"}`)
		discoverytest.WriteFile(t, directory, "unet/config.json", config)
		_, err := loadOnCPU(directory)
		assertUnsupportedError(t, err, "SSD-1B")
	}
}

func TestQuantizedEncoderDirectoryIsListedAndNamed(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	_, modelPath := writeStandaloneTransformer(t, "tiny-flux1")
	directory := filepath.Join(filepath.Dir(modelPath), "t5-nf4")
	discoverytest.WriteFile(t, directory, "config.json", `{"architectures": ["T5EncoderModel"], "d_model": 4096}`)
	nf4Shapes := discoverytest.Shapes{"q.weight.quant_state.bitsandbytes__nf4": {1}}
	discoverytest.WriteSafetensors(t, directory, "model.safetensors", nf4Shapes)
	item := newTestLoader().NewInstalledItem(newTestLoader().Locator().IdentifyItem(directory))
	if !strings.Contains(item.ErrorMessage, "bitsandbytes' nf4") {
		t.Errorf("ErrorMessage = %q, expected it to name the quantization", item.ErrorMessage)
	}
	_, err := loadOnCPU(modelPath)
	assertUnsupportedError(t, err, "bitsandbytes' nf4")
}

func TestQuantizedFileInHubCacheIsListed(t *testing.T) {
	discoverytest.SetTempHome(t)
	hubtest.New(t, map[string]hubtest.Files{"o/r": {
		"t5.safetensors": discoverytest.EncodeSafetensors(discoverytest.Shapes{"layer.qweight": {1}}),
	}})
	must(newTestLoader().Locator().PullFromHub(t.Context(), "o/r", nil))
	items, _ := newTestLoader().ListInstalled(t.Context())
	if len(items) != 1 || !strings.Contains(items[0].ErrorMessage, "GPTQ") {
		t.Errorf("items = %+v, expected one that names the quantization", items)
	}
}
