package flux2

import "eddy/models/mmdit"

// DefaultTransformerConfig returns the architecture and the config defaults of diffusers' Flux2Transformer2DModel.
func DefaultTransformerConfig() mmdit.Config {
	return mmdit.Config{
		Architecture: mmdit.Architecture{
			PatchLayout:       mmdit.PixelTokens,
			RoPEAxisCount:     4,
			ReferenceIDStride: 10,
			Layers: mmdit.LayerNames{
				TimeEmbedding:      "time_guidance_embed",
				FeedForwardInput:   "linear_in",
				FeedForwardOutput:  "linear_out",
				SingleStreamOutput: "attn.to_out",
			},
			UsesSwiGLU:              true,
			OmitsBiases:             true,
			SharesModulation:        true,
			FusesSingleStreamInputs: true,
		},
		InChannels:        128,
		NumLayers:         8,
		NumSingleLayers:   48,
		NumAttentionHeads: 48,
		AttentionHeadDim:  128,
		MLPRatio:          3,
		JointAttentionDim: 15360,
		GuidanceEmbeds:    true,
		QKNorm:            mmdit.QKNormRMS,
		AxesDimsRoPE:      []int{32, 32, 32, 32},
		RoPETheta:         2000,
		Eps:               1e-6,
	}
}
