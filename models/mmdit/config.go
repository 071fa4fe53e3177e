package mmdit

import "math"

// Config holds the keys of diffusers' transformer configs.
type Config struct {
	Architecture        Architecture `json:"-"`
	InChannels          int          `json:"in_channels"`
	OutChannels         int          `json:"out_channels"` // 0 means InChannels
	NumLayers           int          `json:"num_layers"`
	NumSingleLayers     int          `json:"num_single_layers"`
	NumAttentionHeads   int          `json:"num_attention_heads"`
	AttentionHeadDim    int          `json:"attention_head_dim"`
	MLPRatio            float64      `json:"mlp_ratio"`
	JointAttentionDim   int          `json:"joint_attention_dim"`
	PooledProjectionDim int          `json:"pooled_projection_dim"`
	GuidanceEmbeds      bool         `json:"guidance_embeds"` // the guidance scale is an input
	QKNorm              string       `json:"qk_norm"`
	Eps                 float64      `json:"eps"`

	AxesDimsRoPE        []int   `json:"axes_dims_rope"`
	RoPETheta           float64 `json:"rope_theta"`
	PosEmbedMaxSize     int     `json:"pos_embed_max_size"`    // side length of the position table
	DualAttentionLayers []int   `json:"dual_attention_layers"` // blocks with extra image self-attention
}

// QKNormRMS is the only supported value of qk_norm besides "".
const QKNormRMS = "rms_norm"

// PatchSize returns the side length of a patch in latent pixels.
func (c Config) PatchSize() int {
	if c.Architecture.PatchLayout == PixelTokens {
		return 1
	}
	return 2
}

// LatentChannels returns the channel count of the latents.
func (c Config) LatentChannels() int {
	if c.Architecture.PatchLayout == FlattenedPatches {
		return c.InChannels / 4
	}
	return c.InChannels
}

// HasImageInput reports whether the network has input channels besides the noisy latents.
func (c Config) HasImageInput() bool { return c.OutChannels != 0 && c.InChannels > c.OutChannels }

func (c Config) innerDim() int { return c.NumAttentionHeads * c.AttentionHeadDim }

func (c Config) mlpHiddenDim() int { return int(min(c.MLPRatio*float64(c.innerDim()), math.MaxInt32)) }

// mlpProjectionDim returns the output size of an MLP's first layer, which SwiGLU doubles.
func (c Config) mlpProjectionDim() int {
	if c.Architecture.UsesSwiGLU {
		return 2 * c.mlpHiddenDim()
	}
	return c.mlpHiddenDim()
}

// isContextPreOnly reports whether the double-stream block at blockIndex has no text output.
func (c Config) isContextPreOnly(blockIndex int) bool {
	return c.Architecture.HasJointBlocks && blockIndex == c.NumLayers-1
}
