package graph

import (
	"fmt"
	"iter"
)

// A tiling divides an image batch, [batch, height, width, channels], into equal tiles that are contiguous in memory:
// consecutive rows of one image, or several whole images. A CPU computes a layer of many passes one tile at a time, so
// that the intermediate values stay in its cache.
type tiling struct {
	shape                                  Shape
	targetPixelCount                       int // per tile
	tileCount, samplesPerTile, rowsPerTile Dim
}

// newTiling returns tiles of about targetPixelCount pixels, or one tile if targetPixelCount is 0.
func newTiling(shape Shape, targetPixelCount int) tiling {
	batchSize := shape[0]
	height := shape[1]
	if targetPixelCount == 0 {
		return tiling{shape: shape, tileCount: StaticDim(1), samplesPerTile: batchSize, rowsPerTile: height}
	}
	width := shape[2]
	nameSuffix := fmt.Sprint(shape[:3], targetPixelCount)
	rowsPerTile := newDerivedDim("rows"+nameSuffix, func(symbols SymbolValues) int {
		return findSmallestDivisor(symbols.ResolveDim(height), func(rowCount int) bool {
			suitsWinograd := rowCount%winogradTileSize == 0 || rowCount > 4*winogradTileSize
			return rowCount*symbols.ResolveDim(width) >= targetPixelCount && suitsWinograd
		})
	})
	samplesPerTile := newDerivedDim("samples"+nameSuffix, func(symbols SymbolValues) int {
		pixelsPerSample := symbols.ResolveDim(height) * symbols.ResolveDim(width)
		return findSmallestDivisor(symbols.ResolveDim(batchSize), func(sampleCount int) bool {
			return sampleCount*pixelsPerSample >= targetPixelCount
		})
	})
	tileCount := newDerivedDim("tiles"+nameSuffix, func(symbols SymbolValues) int {
		sampleGroupCount := symbols.ResolveDim(batchSize) / symbols.ResolveDim(samplesPerTile)
		return sampleGroupCount * symbols.ResolveDim(height) / symbols.ResolveDim(rowsPerTile)
	})
	return tiling{
		shape:            shape,
		targetPixelCount: targetPixelCount,
		tileCount:        tileCount,
		samplesPerTile:   samplesPerTile,
		rowsPerTile:      rowsPerTile,
	}
}

// findSmallestDivisor returns the smallest divisor of n that satisfies isAcceptable, or else n.
func findSmallestDivisor(n int, isAcceptable func(divisor int) bool) int {
	for divisor := 1; divisor < n; divisor++ {
		if n%divisor == 0 && isAcceptable(divisor) {
			return divisor
		}
	}
	return n
}

// iterateTiles yields the first sample and the first row of each tile, in order.
func (t tiling) iterateTiles(symbols SymbolValues) iter.Seq2[int, int] {
	return func(yield func(sample, row int) bool) {
		for sample := 0; sample < symbols.ResolveDim(t.shape[0]); sample += symbols.ResolveDim(t.samplesPerTile) {
			for row := 0; row < symbols.ResolveDim(t.shape[1]); row += symbols.ResolveDim(t.rowsPerTile) {
				if !yield(sample, row) {
					return
				}
			}
		}
	}
}

// newSampleTable lists the sample indices of each tile.
func (t tiling) newSampleTable(g *Graph) Value {
	generate := func(symbols SymbolValues, appendIndex func(int)) {
		for firstSample := range t.iterateTiles(symbols) {
			for i := range symbols.ResolveDim(t.samplesPerTile) {
				appendIndex(firstSample + i)
			}
		}
	}
	return g.addNode(indexTable{cacheKey: "samples", generate: generate}, Shape{t.tileCount, t.samplesPerTile})
}
