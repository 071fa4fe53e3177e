package flux1

import "eddy/models/mmdit"

// DefaultTransformerConfig returns the architecture and the config defaults of diffusers' FluxTransformer2DModel.
func DefaultTransformerConfig() mmdit.Config {
	return mmdit.Config{
		Architecture: mmdit.Architecture{
			PatchLayout:       mmdit.FlattenedPatches,
			RoPEAxisCount:     3,
			ReferenceIDStride: 1,
			Layers:            mmdit.DefaultLayerNames,
		},
		InChannels:          64,
		NumLayers:           19,
		NumSingleLayers:     38,
		NumAttentionHeads:   24,
		AttentionHeadDim:    128,
		MLPRatio:            4,
		JointAttentionDim:   4096,
		PooledProjectionDim: 768,
		QKNorm:              mmdit.QKNormRMS,
		AxesDimsRoPE:        []int{16, 56, 56},
		RoPETheta:           10_000,
		Eps:                 1e-6,
	}
}
