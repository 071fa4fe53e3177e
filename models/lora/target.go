package lora

import (
	"regexp"
	"slices"
	"strings"

	"eddy/engine/weights"
)

// A Target is a network that LoRAs can be applied to.
type Target struct {
	IsTextEncoder bool
	WeightDeltas  map[string][]weights.WeightDelta // by tensor key, from the LoRAs applied so far

	shapes           map[string][]int
	prefixes         []string                          // that trainers put before the flat layer names
	layersByFlatName map[string][]weights.StackedLayer // the name of a fused layer maps to several layers

	optionalModulePattern *regexp.Regexp  // matches flat layer names; may be nil
	unindexedLayers       map[string]bool // the keys of layersByFlatName without block indices, computed on first use
}

var denoiserPrefixes = []string{
	"", "lora_unet_", "lora_transformer_", "lycoris_", "unet_", "transformer_",
	"diffusion_model_", "model_diffusion_model_",
}

// NewDenoiserTarget returns the target for the denoiser in source. Each of keyMappers converts a layer name to an alias
// that LoRAs may use, such as its name in the original checkpoint.
func NewDenoiserTarget(source weights.Source, keyMappers ...func(string) string) *Target {
	return newTarget(source, denoiserPrefixes, keyMappers...)
}

// WithKeyMapping also accepts the original checkpoint's layer names in mapping, and returns t.
func (t *Target) WithKeyMapping(mapping weights.KeyMapping) *Target {
	isMissing := func(layer weights.StackedLayer) bool { return t.shapes[layer.Name+".weight"] == nil }
	for originalName, layers := range mapping {
		if len(layers) > 0 && !slices.ContainsFunc(layers, isMissing) {
			t.layersByFlatName[flattenName(originalName)] = layers
		}
	}
	return t
}

// textEncoderPrefixes lists the prefixes by encoder number. kohya numbers T5 as 3 even where it is the second encoder.
// This is unambiguous, because T5's layer names differ from CLIP's.
var textEncoderPrefixes = map[int][]string{
	1: {
		"", "lora_te_", "lora_te1_", "text_encoder_", "te_",
		"text_encoders_clip_l_transformer_", "text_encoders_clip_h_transformer_",
		"text_encoders_qwen3_4b_transformer_", "text_encoders_qwen3_8b_transformer_",
	},
	2: {
		"lora_te2_", "lora_te3_", "text_encoder_2_",
		"text_encoders_clip_g_transformer_", "text_encoders_t5xxl_transformer_",
	},
	3: {"lora_te3_", "text_encoder_3_", "text_encoders_t5xxl_transformer_"},
}

// NewTextEncoderTarget returns the target for the text encoder in source. number is 1, 2 or 3, as in diffusers.
func NewTextEncoderTarget(source weights.Source, number int) *Target {
	target := newTarget(source, textEncoderPrefixes[number], func(name string) string { return "text_model." + name })
	target.IsTextEncoder = true
	return target.WithOptionalModules(textEncoderHeadPattern)
}

func newTarget(source weights.Source, prefixes []string, keyMappers ...func(string) string) *Target {
	target := &Target{
		WeightDeltas:     map[string][]weights.WeightDelta{},
		shapes:           source.Shapes(),
		prefixes:         prefixes,
		layersByFlatName: map[string][]weights.StackedLayer{},
	}
	for key, shape := range target.shapes {
		layerName, isWeight := strings.CutSuffix(key, ".weight")
		if !isWeight || len(shape) == 0 {
			continue
		}
		layers := []weights.StackedLayer{{Name: layerName}}
		target.layersByFlatName[flattenName(layerName)] = layers
		for _, mapKey := range keyMappers {
			target.layersByFlatName[flattenName(mapKey(layerName))] = layers
		}
	}
	return target
}

// flattenName converts layerName to kohya's format. The conversion is not invertible, so all names are compared flat.
func flattenName(layerName string) string { return strings.ReplaceAll(layerName, ".", "_") }

// legacyNameReplacer strips PEFT's prefix, and converts the names of early diffusers versions, which stored a LoRA in
// each attention processor and used the U-Net's names for CLIP too.
var legacyNameReplacer = strings.NewReplacer(
	"self_attn.to_q", "self_attn.q_proj",
	"self_attn.to_k", "self_attn.k_proj",
	"self_attn.to_v", "self_attn.v_proj",
	"self_attn.to_out", "self_attn.out_proj",
	".processor.to_out", ".to_out.0",
	".processor.", ".",
	"base_model.model.", "",
)

// findLayers returns the target's layers that a LoRA's layerName addresses, or nil.
func (t *Target) findLayers(layerName string) []weights.StackedLayer {
	for _, name := range t.listLocalNames(layerName) {
		if layers := t.layersByFlatName[name]; layers != nil {
			return layers
		}
	}
	return nil
}

// removeDuplicateAliases removes each name that addresses a layer by an alias, if another addresses it by its diffusers
// name. Some trainers store a layer in both spellings, such as a fused qkv beside to_q, to_k and to_v.
func (t *Target) removeDuplicateAliases(layerNames []string) []string {
	isAddressedDirectly := map[string]bool{} // by the name of the target's layer
	aliasedLayers := map[string][]weights.StackedLayer{}
	for _, layerName := range layerNames {
		layers := t.findLayers(layerName)
		if len(layers) == 1 && slices.Contains(t.listLocalNames(layerName), flattenName(layers[0].Name)) {
			isAddressedDirectly[layers[0].Name] = true
		} else {
			aliasedLayers[layerName] = layers
		}
	}
	needsAlias := func(layer weights.StackedLayer) bool { return !isAddressedDirectly[layer.Name] }
	return slices.DeleteFunc(layerNames, func(layerName string) bool {
		layers := aliasedLayers[layerName]
		return layers != nil && !slices.ContainsFunc(layers, needsAlias)
	})
}

// listLocalNames returns the flat form of layerName without each of the target's prefixes that it starts with.
func (t *Target) listLocalNames(layerName string) (names []string) {
	flatName := flattenName(legacyNameReplacer.Replace(layerName))
	for _, prefix := range t.prefixes {
		if name, found := strings.CutPrefix(flatName, prefix); found {
			names = append(names, name)
		}
	}
	return names
}
