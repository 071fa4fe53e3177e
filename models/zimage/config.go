package zimage

import "eddy/models/nn"

// Config holds the keys of the config of diffusers' ZImageTransformer2DModel.
type Config struct {
	InChannels     int     `json:"in_channels"`
	Dim            int     `json:"dim"`
	NLayers        int     `json:"n_layers"`
	NRefinerLayers int     `json:"n_refiner_layers"` // of the noise refiner, and of the context refiner
	NHeads         int     `json:"n_heads"`
	NormEps        float64 `json:"norm_eps"`
	CapFeatDim     int     `json:"cap_feat_dim"` // the hidden size of the text encoder
	RoPETheta      float64 `json:"rope_theta"`
	TScale         float64 `json:"t_scale"`
	AxesDims       []int   `json:"axes_dims"`
}

// DefaultTransformerConfig returns diffusers' defaults, which are the config of Z-Image and of Z-Image Turbo.
func DefaultTransformerConfig() Config {
	return Config{
		InChannels:     16,
		Dim:            3840,
		NLayers:        30,
		NRefinerLayers: 2,
		NHeads:         30,
		NormEps:        1e-5,
		CapFeatDim:     2560,
		RoPETheta:      256,
		TScale:         1000,
		AxesDims:       []int{32, 48, 48},
	}
}

// DescribeInputs implements flowpipeline.TransformerConfig.
func (c Config) DescribeInputs() nn.TransformerInputs {
	return nn.TransformerInputs{TextDim: c.CapFeatDim, ContextDim: c.Dim, HasVariableTokenCount: true}
}

// PatchSize implements flowpipeline.TransformerConfig.
func (Config) PatchSize() int { return patchSize }

// LatentChannels implements flowpipeline.TransformerConfig.
func (c Config) LatentChannels() int { return c.InChannels }

// HasImageInput implements flowpipeline.TransformerConfig.
func (Config) HasImageInput() bool { return false }

func (c Config) headDim() int { return c.Dim / max(c.NHeads, 1) }

// mlpHiddenDim rounds as diffusers does, in floating point.
func (c Config) mlpHiddenDim() int { return int(float64(c.Dim) / 3 * 8) }
