package krea2

import "eddy/models/nn"

// Config holds the keys of the config of diffusers' Krea2Transformer2DModel.
type Config struct {
	InChannels        int     `json:"in_channels"` // of a patch
	NumLayers         int     `json:"num_layers"`
	AttentionHeadDim  int     `json:"attention_head_dim"`
	NumAttentionHeads int     `json:"num_attention_heads"`
	NumKeyValueHeads  int     `json:"num_key_value_heads"`
	IntermediateSize  int     `json:"intermediate_size"`
	TimestepEmbedDim  int     `json:"timestep_embed_dim"`
	AxesDimsRoPE      []int   `json:"axes_dims_rope"`
	RoPETheta         float64 `json:"rope_theta"`
	NormEps           float64 `json:"norm_eps"`

	TextHiddenDim          int `json:"text_hidden_dim"` // the hidden size of the text encoder
	NumTextLayers          int `json:"num_text_layers"` // the text encoder's layers whose outputs are fused
	TextNumAttentionHeads  int `json:"text_num_attention_heads"`
	TextNumKeyValueHeads   int `json:"text_num_key_value_heads"`
	TextIntermediateSize   int `json:"text_intermediate_size"`
	NumLayerwiseTextBlocks int `json:"num_layerwise_text_blocks"`
	NumRefinerTextBlocks   int `json:"num_refiner_text_blocks"`
}

// DefaultTransformerConfig returns diffusers' defaults, which are the config of Krea 2 Raw and of Krea 2 Turbo.
func DefaultTransformerConfig() Config {
	return Config{
		InChannels:        64,
		NumLayers:         28,
		AttentionHeadDim:  128,
		NumAttentionHeads: 48,
		NumKeyValueHeads:  12,
		IntermediateSize:  16384,
		TimestepEmbedDim:  256,
		AxesDimsRoPE:      []int{32, 48, 48},
		RoPETheta:         1000,
		NormEps:           1e-5,

		TextHiddenDim:          2560,
		NumTextLayers:          12,
		TextNumAttentionHeads:  20,
		TextNumKeyValueHeads:   20,
		TextIntermediateSize:   6912,
		NumLayerwiseTextBlocks: 2,
		NumRefinerTextBlocks:   2,
	}
}

// DescribeInputs implements flowpipeline.TransformerConfig.
func (c Config) DescribeInputs() nn.TransformerInputs {
	return nn.TransformerInputs{
		TextDim:               c.NumTextLayers * c.TextHiddenDim,
		ContextDim:            c.hiddenSize(),
		HasVariableTokenCount: true,
	}
}

// PatchSize implements flowpipeline.TransformerConfig.
func (Config) PatchSize() int { return patchSize }

// LatentChannels implements flowpipeline.TransformerConfig.
func (c Config) LatentChannels() int { return c.InChannels / (patchSize * patchSize) }

// HasImageInput implements flowpipeline.TransformerConfig.
func (Config) HasImageInput() bool { return false }

func (c Config) hiddenSize() int { return c.NumAttentionHeads * c.AttentionHeadDim }
