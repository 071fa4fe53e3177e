package zimage

import (
	"eddy/engine/graph"
	"eddy/engine/tensor"
	"eddy/models/nn"
)

// sequenceMultiple is the multiple to which the token counts of the text and of the image are padded.
const sequenceMultiple = 32

// padSequence appends copies of the learned embedding padTokenKey to tokens, [batch, tokens, channels]. Attention does
// not mask them. The padding may be empty, which no graph value can be, so 32 tokens are appended and then cropped.
func padSequence(tokens nn.Value, padTokenKey string) nn.Value {
	g := tokens.Graph()
	maxPadCount := graph.StaticDim(sequenceMultiple)
	onesShape := graph.Shape{tokens.Dim(0), maxPadCount, graph.StaticDim(1)}
	ones := g.NewHostTable(onesShape, func(table tensor.Tensor, _ graph.SymbolValues) {
		copy(table.Data, tensor.Full(1, table.Shape...).Data)
	})
	padding := ones.Mul(g.DeclareWeight(padTokenKey, 1, tokens.ChannelCount()))
	paddedCount := tokens.Dim(1).CeilDiv(sequenceMultiple).Mul(maxPadCount)
	return graph.Concat(1, tokens, padding).Slice(1, graph.StaticDim(0), paddedCount)
}

func (c Config) buildRoPE() nn.RoPE {
	const axisCount = 3
	graph.Require(len(c.AxesDims) == axisCount, "axes_dims %v must have %d axes", c.AxesDims, axisCount)
	return nn.RoPE{HeadDim: c.headDim(), AxisDims: c.AxesDims, Theta: c.RoPETheta}
}

// appendTextPositions numbers tokenCount text tokens, including their padding, from 1 along the first axis.
func appendTextPositions(positionIDs []nn.PositionID, tokenCount int) []nn.PositionID {
	for i := range tokenCount {
		positionIDs = append(positionIDs, nn.PositionID{i + 1})
	}
	return positionIDs
}

// A sequenceLayout describes the joint sequence: the patches, the padding of the image, and the padded text.
type sequenceLayout struct {
	rowCount, columnCount graph.Dim // of the grid of patches
	imageTokenCount       graph.Dim // the patches and their padding
	contextTokenCount     graph.Dim
}

// listImagePositions puts the patches after the text on the first axis, and their padding at the origin.
func (l sequenceLayout) listImagePositions(symbols graph.SymbolValues) []nn.PositionID {
	imageID := symbols.ResolveDim(l.contextTokenCount) + 1
	rowCount := symbols.ResolveDim(l.rowCount)
	patches := nn.AppendPatchPositionIDs(nil, imageID, rowCount, symbols.ResolveDim(l.columnCount))
	padding := make([]nn.PositionID, symbols.ResolveDim(l.imageTokenCount)-len(patches))
	return append(patches, padding...)
}

func (l sequenceLayout) listJointPositions(symbols graph.SymbolValues) []nn.PositionID {
	return appendTextPositions(l.listImagePositions(symbols), symbols.ResolveDim(l.contextTokenCount))
}

func (l sequenceLayout) selectPatches(sequence nn.Value) nn.Value {
	return sequence.Slice(1, graph.StaticDim(0), l.rowCount.Mul(l.columnCount))
}
