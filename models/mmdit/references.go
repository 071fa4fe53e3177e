package mmdit

import (
	"math"

	"eddy/engine/graph"
	"eddy/engine/tensor"
	"eddy/models/nn"
)

// ReferenceTokensSymbol names the symbolic dimension that counts the tokens of all reference images.
const ReferenceTokensSymbol = "reference_tokens"

const (
	referenceTokensInput = "references"
	ropeCosInput         = "rope_cos"
	ropeSinInput         = "rope_sin"
)

// DeclareReferences declares the inputs that BuildReferenceInputs returns.
func (c Config) DeclareReferences(latents, textEmbeddings nn.Value) *nn.References {
	g := latents.Graph()
	referenceTokenCount := graph.SymbolicDim(ReferenceTokensSymbol)
	tokenCount := textEmbeddings.Dim(1).Add(c.countPatches(latents).Add(referenceTokenCount))
	pairCount := graph.StaticDim(c.AttentionHeadDim / 2)
	channelCount := graph.StaticDim(c.InChannels)
	return &nn.References{
		Tokens: g.DeclareInput(referenceTokensInput, latents.Dim(0), referenceTokenCount, channelCount),
		RoPE: nn.RoPETables{
			Cos: g.DeclareInput(ropeCosInput, tokenCount, pairCount),
			Sin: g.DeclareInput(ropeSinInput, tokenCount, pairCount),
		},
	}
}

// BuildReferenceInputs returns the inputs for noisy latents of latentShape. Each of referenceLatents is the batch of
// one reference image, as [batch, height, width, channels].
func (c Config) BuildReferenceInputs(
	referenceLatents []tensor.Tensor, latentShape []int, textTokenCount int,
) graph.Inputs {
	patchSize := c.PatchSize()
	positionIDs := listPositionIDs(textTokenCount, latentShape[1]/patchSize, latentShape[2]/patchSize)
	tokens := make([]tensor.Tensor, len(referenceLatents))
	for i, latents := range referenceLatents {
		batchSize := latents.Shape[0]
		rowCount := latents.Shape[1] / patchSize
		columnCount := latents.Shape[2] / patchSize
		latents.Shape = []int{batchSize, rowCount, patchSize, columnCount, patchSize, c.LatentChannels()}
		tokens[i] = latents.Transpose(0, 1, 3, 5, 2, 4) // a patch is ordered by channel first, as in patchify
		tokens[i].Shape = []int{batchSize, rowCount * columnCount, c.InChannels}
		imageID := (i + 1) * c.Architecture.ReferenceIDStride
		positionIDs = nn.AppendPatchPositionIDs(positionIDs, imageID, rowCount, columnCount)
	}
	return graph.Inputs{
		referenceTokensInput: tensor.Concat(1, tokens...),
		ropeCosInput:         c.buildRoPE().ComputeTable(positionIDs, math.Cos),
		ropeSinInput:         c.buildRoPE().ComputeTable(positionIDs, math.Sin),
	}
}
