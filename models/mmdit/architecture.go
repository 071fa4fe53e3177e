package mmdit

import "eddy/models/nn"

// An Architecture holds the structural choices that a diffusers class fixes, and that its config file therefore omits.
type Architecture struct {
	PatchLayout PatchLayout
	// RoPEAxisCount is the required length of axes_dims_rope. With 0 the network has no rotary embedding.
	RoPEAxisCount int
	// ReferenceIDStride times the number of a reference image, counted from 1, is its position on the first axis.
	ReferenceIDStride int
	Layers            LayerNames

	UsesSwiGLU       bool // instead of GELU (Shazeer 2020)
	OmitsBiases      bool
	SharesModulation bool // all blocks of a stream use one modulation layer
	// FusesSingleStreamInputs makes query, key, value and the MLP's input one projection in a single-stream block.
	FusesSingleStreamInputs bool
	// HasJointBlocks selects diffusers' JointTransformerBlock: the last block has no text output, and original
	// checkpoints store the blocks under joint_blocks.
	HasJointBlocks bool
}

// A PatchLayout says how latent pixels become tokens.
type PatchLayout int

const (
	// ConvPatches embeds 2×2 patches with a convolution kernel, and adds a learned position table.
	ConvPatches PatchLayout = iota
	// FlattenedPatches embeds 2×2 patches with a linear layer, and in_channels counts the channels of a whole patch.
	FlattenedPatches
	// PixelTokens makes each latent pixel a token, for latents that the VAE has already patchified.
	PixelTokens
)

// LayerNames are the names of the layers that diffusers' classes name differently.
type LayerNames struct {
	TimeEmbedding      nn.Layer
	FeedForwardInput   nn.Layer
	FeedForwardOutput  nn.Layer
	SingleStreamOutput nn.Layer
}

// DefaultLayerNames are the names of diffusers' generic embedding and FeedForward modules.
var DefaultLayerNames = LayerNames{
	TimeEmbedding:      "time_text_embed",
	FeedForwardInput:   "net.0.proj",
	FeedForwardOutput:  "net.2",
	SingleStreamOutput: "proj_out",
}

func (a Architecture) hasRoPE() bool { return a.RoPEAxisCount > 0 }

// selectModulationLayer returns sharedLayer if blocks share their modulation, and otherwise blockLayer.
func (a Architecture) selectModulationLayer(blockLayer, sharedLayer nn.Layer) nn.Layer {
	if a.SharesModulation {
		return sharedLayer
	}
	return blockLayer
}
