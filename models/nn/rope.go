package nn

import (
	"math"

	"eddy/engine/graph"
	"eddy/engine/tensor"
)

// maxHeadDim bounds the tables allocated for a malformed config. It is far above the value of any real model.
const maxHeadDim = 4096

// A RoPE is a rotary position embedding with several axes, each of which rotates its own channels of a head.
type RoPE struct {
	HeadDim  int
	AxisDims []int // the channel count of each axis
	Theta    float64
}

// A PositionID holds a token's coordinate on each axis of a RoPE. Coordinates beyond its axes are ignored.
type PositionID [4]int

// RoPETables hold the cosine and sine of each token's rotation angles, as [tokens, HeadDim/2].
type RoPETables struct{ Cos, Sin Value }

// Rotate applies the rotations to x, [batch, tokens, heads·HeadDim].
func (t RoPETables) Rotate(x Value) Value { return x.ApplyRoPE(t.Cos, t.Sin) }

// NewTables returns the tables of tokenCount tokens, whose positions listPositions derives from the symbol values.
func (r RoPE) NewTables(
	g *graph.Graph, tokenCount graph.Dim, listPositions func(graph.SymbolValues) []PositionID,
) RoPETables {
	r.validate()
	newTable := func(trigFunc func(float64) float64) Value {
		shape := graph.Shape{tokenCount, graph.StaticDim(r.HeadDim / 2)}
		return g.NewHostTable(shape, func(table tensor.Tensor, symbols graph.SymbolValues) {
			copy(table.Data, r.ComputeTable(listPositions(symbols), trigFunc).Data)
		})
	}
	return RoPETables{Cos: newTable(math.Cos), Sin: newTable(math.Sin)}
}

// ComputeTable returns trigFunc of each rotation angle, with one row per position ID.
func (r RoPE) ComputeTable(positionIDs []PositionID, trigFunc func(float64) float64) tensor.Tensor {
	frequenciesByAxis := r.computeFrequencies()
	table := tensor.New(len(positionIDs), r.HeadDim/2)
	values := table.Data[:0]
	for _, id := range positionIDs {
		for axis, frequencies := range frequenciesByAxis {
			for _, frequency := range frequencies {
				values = append(values, float32(trigFunc(float64(id[axis])*frequency)))
			}
		}
	}
	return table
}

// AppendPatchPositionIDs appends (imageID, row, column, 0) for each patch of an image.
func AppendPatchPositionIDs(positionIDs []PositionID, imageID, rowCount, columnCount int) []PositionID {
	for i := range rowCount * columnCount {
		positionIDs = append(positionIDs, PositionID{imageID, i / columnCount, i % columnCount})
	}
	return positionIDs
}

// computeFrequencies returns, for each axis, one frequency per channel pair.
func (r RoPE) computeFrequencies() (frequenciesByAxis [][]float64) {
	for _, axisDim := range r.AxisDims {
		frequencies := make([]float64, axisDim/2)
		for i := range frequencies {
			frequencies[i] = math.Pow(r.Theta, -2*float64(i)/float64(axisDim))
		}
		frequenciesByAxis = append(frequenciesByAxis, frequencies)
	}
	return frequenciesByAxis
}

func (r RoPE) validate() {
	remainingPairCount := r.HeadDim / 2
	isValid := len(r.AxisDims) <= len(PositionID{})
	for _, axisDim := range r.AxisDims {
		remainingPairCount -= axisDim / 2
		isValid = isValid && axisDim >= 0 && remainingPairCount >= 0
	}
	graph.Require(isValid && remainingPairCount == 0 && r.HeadDim <= maxHeadDim,
		"the rotary axes %v do not fill a head of %d", r.AxisDims, r.HeadDim)
	graph.Require(r.Theta > 0, "rope_theta must be above 0")
}
