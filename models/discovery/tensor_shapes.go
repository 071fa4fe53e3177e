package discovery

import (
	"slices"
	"strings"
)

// TensorShapes maps the names of a file's tensors to their shapes.
type TensorShapes map[string][]int

// HasAny reports whether some tensor's name contains one of substrings.
func (t TensorShapes) HasAny(substrings ...string) bool {
	for name := range t {
		for _, substring := range substrings {
			if strings.Contains(name, substring) {
				return true
			}
		}
	}
	return false
}

// findShape returns the shape of a tensor whose name ends in suffix, or nil.
func (t TensorShapes) findShape(suffix string) []int {
	for name, shape := range t {
		if strings.HasSuffix(name, suffix) {
			return shape
		}
	}
	return nil
}

// FindInChannels returns dimension 1 of the matrix or kernel whose name ends in suffix, or 0.
func (t TensorShapes) FindInChannels(suffix string) int {
	if shape := t.findShape(suffix); len(shape) > 1 {
		return shape[1]
	}
	return 0
}

// detectKind tests in a fixed order, because a LoRA has the layer names of its base model, and a checkpoint contains
// a VAE and a text encoder.
func (s Scanner) detectKind(t TensorShapes, metadata map[string]string) detection {
	if detected, ok := s.detectLoRA(t, metadata); ok {
		return detected
	}
	if t.HasAny("input_hint_block.", "controlnet_") {
		return detection{Kind: ControlNet, Family: s.findFamilyByCrossAttentionDim(t.CrossAttentionDim())}
	}
	if family := s.detectCheckpointFamily(t); family != "" {
		return detection{Kind: Model, Family: family}
	}
	switch {
	case t.IsQwenImageVAE():
		return detection{Kind: VAE, Family: AutoencoderKLQwenImage}
	case t.HasAny("decoder.conv_in.weight") && t.HasAny("decoder.up.", "decoder.up_blocks."):
		return detection{Kind: VAE, Family: AutoencoderKL}
	case t.HasAny("decoder.layers.") && t.HasAny(".conv.4.weight"):
		return detection{Kind: VAE, Family: AutoencoderTiny}
	case t.HasAny("time_embedding.linear_1.", "transformer_blocks.0."):
		return detection{Kind: Denoiser, Family: s.findFamilyByCrossAttentionDim(t.CrossAttentionDim())}
	}
	if family, hiddenSize := t.detectEncoder(); family != "" {
		return detection{Kind: TextEncoder, Family: FormatEncoderName(family, hiddenSize)}
	}
	return s.detectEmbedding(t)
}

// detectCheckpointFamily returns the family of the largest denoiser, since a merge may keep tensors of another.
// Of two denoisers of equal size, that of the later family is selected.
func (s Scanner) detectCheckpointFamily(shapes TensorShapes) string {
	var markers []FamilyMarker
	for _, family := range slices.Backward(s.families) {
		if family.DetectCheckpoint == nil {
			continue
		}
		if marker, ok := family.DetectCheckpoint(shapes); ok {
			markers = append(markers, marker)
		}
	}
	if markers == nil {
		return shapes.matchSignature(unsupportedDenoisers)
	}
	return shapes.SelectLargestFamily(markers)
}

// CrossAttentionDim returns the width of the text embeddings that a U-Net attends to, or 0.
func (t TensorShapes) CrossAttentionDim() int { return t.FindInChannels("attn2.to_k.weight") }

// maxEmbeddingVectorCount is far above the 75 tokens of a prompt chunk, and far below a vocabulary size.
const maxEmbeddingVectorCount = 1000

func (s Scanner) detectEmbedding(t TensorShapes) detection {
	for _, family := range s.families {
		if _, ok := t[family.EmbeddingKey]; ok && family.EmbeddingKey != "" {
			return detection{Kind: Embedding, Family: family.Name}
		}
	}
	for name, shape := range t {
		isEmbeddingKey := name == "emb_params" || name == "clip_l" || len(t) == 1
		if isEmbeddingKey && (len(shape) == 1 || len(shape) == 2 && shape[0] <= maxEmbeddingVectorCount) {
			return detection{Kind: Embedding, Family: s.findFamilyByCrossAttentionDim(shape[len(shape)-1])}
		}
	}
	return detection{}
}
