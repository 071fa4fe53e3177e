package discovery

import (
	"cmp"
	"strings"
)

// The families of text encoders.
const (
	CLIP    = "CLIP"
	T5      = "T5"
	Qwen3   = "Qwen3"
	Qwen3VL = "Qwen3VL"

	// These have nearly the same tensor shapes, but are not interchangeable with those above.
	LongCLIP = "Long-CLIP"
	OpenCLIP = "OpenCLIP"
	UMT5     = "UMT5"
)

// encoderNames are the names of the standard text encoders, by family and hidden size.
var encoderNames = map[string]map[int]string{
	CLIP:    {768: "CLIP-L", 1024: "CLIP-H", 1280: "CLIP-G"},
	T5:      {4096: "T5-XXL"},
	Qwen3:   {2560: "Qwen3-4B", 4096: "Qwen3-8B"},
	Qwen3VL: {2560: "Qwen3-VL-4B", 4096: "Qwen3-VL-8B"},
}

// FormatEncoderName returns the name of the text encoder with this family and hiddenSize, such as "CLIP-L".
func FormatEncoderName(family string, hiddenSize int) string {
	return cmp.Or(encoderNames[family][hiddenSize], family)
}

// IsSupportedEncoder reports whether some supported model uses the family of the named text encoder.
func IsSupportedEncoder(name string) bool {
	family, _, _ := strings.Cut(name, "-")
	return encoderNames[family] != nil
}

// detectEncoder returns an empty family if t is not a text encoder.
func (t TensorShapes) detectEncoder() (family string, hiddenSize int) {
	const clipPositionCount = 77
	switch {
	case t.HasAny("embeddings.token_embedding.weight"):
		positionShape := t.findShape("text_model.embeddings.position_embedding.weight")
		if len(positionShape) > 0 && positionShape[0] > clipPositionCount {
			return LongCLIP, 0
		}
		return CLIP, t.FindInChannels("embeddings.token_embedding.weight")
	case t.HasAny("token_embedding.weight"):
		return OpenCLIP, 0
	case t.HasAny("encoder.block.1.layer.0.SelfAttention.relative_attention_bias."):
		return UMT5, 0
	case t.HasAny("encoder.block.0.layer.0.SelfAttention."):
		return T5, t.FindInChannels("encoder.block.0.layer.0.SelfAttention.q.weight")
	case t.HasAny("feedforward_layernorm.", ".experts."): // Gemma and Qwen3 MoE also have the keys of Qwen3
		return "", 0
	case t.HasAny("language_model.layers.0.self_attn.q_norm.weight"),
		t["model.layers.0.self_attn.q_norm.weight"] != nil && t.HasAny("visual."):
		return Qwen3VL, t.FindInChannels("model.layers.0.self_attn.q_proj.weight")
	case t["model.layers.0.self_attn.q_norm.weight"] != nil:
		return Qwen3, t.FindInChannels("model.layers.0.self_attn.q_proj.weight")
	}
	return "", 0
}
