package mmdit

import "eddy/models/nn"

// DescribeInputs returns the sizes of the inputs that Forward reads.
func (c Config) DescribeInputs() nn.TransformerInputs {
	return nn.TransformerInputs{
		TextDim:           c.JointAttentionDim,
		PooledDim:         c.PooledProjectionDim,
		HasGuidance:       c.GuidanceEmbeds,
		MaxPatchesPerSide: c.PosEmbedMaxSize,
	}
}
