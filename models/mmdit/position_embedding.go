package mmdit

import (
	"eddy/engine/graph"
	"eddy/engine/tensor"
	"eddy/models/nn"
)

const positionTableKey = "pos_embed.pos_embed"

func (c Config) computePatchGrid(latents nn.Value) (rowCount, columnCount graph.Dim) {
	return latents.Dim(1).CeilDiv(c.PatchSize()), latents.Dim(2).CeilDiv(c.PatchSize())
}

func (c Config) countPatches(latents nn.Value) graph.Dim {
	rowCount, columnCount := c.computePatchGrid(latents)
	return rowCount.Mul(columnCount)
}

func (c Config) patchify(latents nn.Value) nn.Value {
	if c.PatchSize() == 1 {
		return nn.FlattenSpatial(latents)
	}
	return nn.FlattenSpatial(nn.UnshufflePixels(latents))
}

// unpatchify reshapes patches to the shape of latents. With ConvPatches, output patches are ordered by row, column and
// channel, although input patches are ordered by channel first.
func (c Config) unpatchify(patches, latents nn.Value) nn.Value {
	rowCount, columnCount := c.computePatchGrid(latents)
	switch c.Architecture.PatchLayout {
	case ConvPatches:
		return nn.UnpatchifyChannelsLast(patches, latents)
	case FlattenedPatches:
		patches = nn.ShufflePixels(patches.Reshape(latents.Dim(0), rowCount, columnCount, patches.Dim(2)))
	case PixelTokens:
	}
	return patches.Reshape(latents.Shape()...)
}

// cropPositionEmbedding returns the center crop of the position table, with one row for each patch of latents.
func (c Config) cropPositionEmbedding(latents nn.Value) nn.Value {
	rowCount, columnCount := c.computePatchGrid(latents)
	shape := graph.Shape{rowCount.Mul(columnCount)}
	indices := latents.Graph().NewHostTable(shape, func(indices tensor.Tensor, symbols graph.SymbolValues) {
		gridWidth := symbols.ResolveDim(columnCount)
		top := (c.PosEmbedMaxSize - symbols.ResolveDim(rowCount)) / 2
		left := (c.PosEmbedMaxSize - gridWidth) / 2
		for i := range indices.Data {
			indices.Data[i] = float32((top+i/gridWidth)*c.PosEmbedMaxSize + left + i%gridWidth)
		}
	})
	table := latents.Graph().DeclareWeight(positionTableKey, 1, c.PosEmbedMaxSize*c.PosEmbedMaxSize, c.innerDim())
	return indices.GatherRows(table.Reshape(table.Shape()[1:]...))
}

// listPositionIDs returns (0, 0, 0, index) for each text token, and then the IDs of the noisy patches.
func listPositionIDs(textTokenCount, rowCount, columnCount int) []nn.PositionID {
	positionIDs := make([]nn.PositionID, textTokenCount)
	for i := range positionIDs {
		positionIDs[i] = nn.PositionID{3: i}
	}
	return nn.AppendPatchPositionIDs(positionIDs, 0, rowCount, columnCount)
}

// newRoPETables returns the tables of the text tokens and the patches.
func (c Config) newRoPETables(latents nn.Value, textTokenCount graph.Dim) nn.RoPETables {
	graph.Require(len(c.AxesDimsRoPE) == c.Architecture.RoPEAxisCount,
		"axes_dims_rope %v must have %d axes", c.AxesDimsRoPE, c.Architecture.RoPEAxisCount)
	rowCount, columnCount := c.computePatchGrid(latents)
	listPositions := func(symbols graph.SymbolValues) []nn.PositionID {
		return listPositionIDs(
			symbols.ResolveDim(textTokenCount), symbols.ResolveDim(rowCount), symbols.ResolveDim(columnCount))
	}
	return c.buildRoPE().NewTables(latents.Graph(), textTokenCount.Add(c.countPatches(latents)), listPositions)
}

func (c Config) buildRoPE() nn.RoPE {
	return nn.RoPE{HeadDim: c.AttentionHeadDim, AxisDims: c.AxesDimsRoPE, Theta: c.RoPETheta}
}
