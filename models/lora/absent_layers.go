package lora

import (
	"maps"
	"regexp"
	"slices"

	"eddy/engine/weights"
)

// These patterns match the flat names of modules that some models of a family lack or never evaluate.
var (
	// GuidanceEmbedderPattern matches the module that only guidance-distilled models have.
	GuidanceEmbedderPattern = regexp.MustCompile(`^(guidance_in|time_(text|guidance)_embed_guidance_embedder)_`)

	textEncoderHeadPattern = regexp.MustCompile(
		`^(text_model_)?(text_projection|logit_scale|lm_head)$|^(vision_model|visual)_`)
	t5ModulePattern = regexp.MustCompile(`^(shared$|encoder_(block_|final_layer_norm$|embed_tokens$))`)

	blockIndexPattern = regexp.MustCompile(`(blocks|block|layers)_\d+`)
)

// WithOptionalModules marks the modules that pattern matches as optional, and returns t.
func (t *Target) WithOptionalModules(pattern *regexp.Regexp) *Target {
	t.optionalModulePattern = pattern
	return t
}

// NewAbsentT5Target returns the target for a T5 encoder that the model runs without. number is as for
// NewTextEncoderTarget.
func NewAbsentT5Target(number int) *Target {
	return NewTextEncoderTarget(weights.EmptySource, number).WithOptionalModules(t5ModulePattern)
}

// DropAbsentLayers returns l without its layers for modules that the targets lack, and the sorted names of those.
// Such a module is an optional one, or a block beyond the depth of a network. Families share block names, so
// a denoiser's blocks count only if isSameFamily. Other unknown layers stay in the LoRA, where Apply rejects them.
func (l LoRA) DropAbsentLayers(isSameFamily bool, targets ...*Target) (remaining LoRA, dropped []string) {
	remaining = l
	remaining.layers = maps.Clone(l.layers)
	for _, name := range slices.Sorted(maps.Keys(l.layers)) {
		hasLayer := func(t *Target) bool { return t.findLayers(name) != nil }
		lacksModule := func(t *Target) bool {
			return t.isOptionalLayer(name) || (t.IsTextEncoder || isSameFamily) && t.hasLayerInOtherBlock(name)
		}
		if !slices.ContainsFunc(targets, hasLayer) && slices.ContainsFunc(targets, lacksModule) {
			delete(remaining.layers, name)
			dropped = append(dropped, name)
		}
	}
	return remaining, dropped
}

func (t *Target) isOptionalLayer(layer string) bool {
	pattern := t.optionalModulePattern
	return pattern != nil && slices.ContainsFunc(t.listLocalNames(layer), pattern.MatchString)
}

// hasLayerInOtherBlock reports whether the target has a layer whose name differs from layer in block indices alone.
func (t *Target) hasLayerInOtherBlock(layer string) bool {
	if t.unindexedLayers == nil {
		t.unindexedLayers = map[string]bool{}
		for name := range t.layersByFlatName {
			t.unindexedLayers[stripBlockIndices(name)] = true
		}
	}
	return slices.ContainsFunc(t.listLocalNames(layer), func(name string) bool {
		return t.unindexedLayers[stripBlockIndices(name)]
	})
}

func stripBlockIndices(name string) string { return blockIndexPattern.ReplaceAllString(name, "$1") }
