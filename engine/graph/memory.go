package graph

import (
	"fmt"
)

// EstimateMemory returns the approximate peak bytes of a run with these symbol values, excluding the weights.
// The result is a float because the excessive sizes that callers must reject would overflow an integer.
func (g *Graph) EstimateMemory(target Target, symbols SymbolValues) float64 {
	const overheadFactor = 1.5 // for the intermediate values within a layer, and for fragmentation
	order, consumerCounts := sortTopologically(g.outputs...)
	pools := bufferPools{}
	for _, v := range order {
		for _, buffer := range v.listBuffers(target) {
			pools.getPool(buffer).pendingCount++
		}
	}
	elementSize := float64(target.Precision.computeType().ElementSize())
	var allocatedBytes, peakBytes float64
	for _, v := range order {
		for _, buffer := range v.listBuffers(target) {
			allocatedBytes += pools.getPool(buffer).acquireBuffer() * buffer.countBytes(target, symbols)
		}
		peakBytes = max(peakBytes, allocatedBytes+v.countScratchElements(target, symbols)*elementSize)
		for _, input := range v.inputs {
			consumerCounts[input]--
			if input.isCopiedWeight(target) || consumerCounts[input] == 0 && input.isComputed() {
				allocatedBytes -= pools.getPool(input).releaseBuffer() * input.countBytes(target, symbols)
			}
		}
	}
	return overheadFactor * peakBytes
}

func (v Value) countBytes(target Target, symbols SymbolValues) float64 {
	if v.isFloat32 {
		target.Precision = Float32
	}
	return v.shape.resolveElementCount(symbols) * float64(target.Precision.computeType().ElementSize())
}

// listBuffers returns the values that need a buffer when v is computed: the weights that are copied for v, and v.
func (v Value) listBuffers(target Target) (buffers []Value) {
	if !v.isComputed() {
		return nil
	}
	for _, input := range v.inputs {
		if input.isCopiedWeight(target) {
			buffers = append(buffers, input)
		}
	}
	return append(buffers, v)
}

func (v Value) isCopiedWeight(target Target) bool {
	const minEmbeddingTableElements = 1e8 // only some rows of such a table are read and upcast
	return target.copiesWeights() && !v.isAbsent() && v.isStored() &&
		v.shape.resolveElementCount(nil) < minEmbeddingTableElements
}

// A bufferPool models the buffers of one shape and type. ONNX Runtime retains a released buffer for the next value of
// that shape, however late it is computed.
type bufferPool struct {
	pendingCount int // of the values that have yet to acquire a buffer
	freeCount    int
}

type bufferPools map[string]*bufferPool

func (p bufferPools) getPool(v Value) *bufferPool {
	key := fmt.Sprint(v.shape, v.isFloat32)
	if p[key] == nil {
		p[key] = &bufferPool{}
	}
	return p[key]
}

// acquireBuffer returns the number of buffers that are newly allocated, 0 or 1.
func (p *bufferPool) acquireBuffer() float64 {
	p.pendingCount--
	if p.freeCount == 0 {
		return 1
	}
	p.freeCount--
	return 0
}

// releaseBuffer returns the number of buffers that are deallocated after the last read of a value, 0 or 1.
func (p *bufferPool) releaseBuffer() float64 {
	if p.freeCount >= p.pendingCount {
		return 1
	}
	p.freeCount++
	return 0
}

// countScratchElements returns the number of temporary elements that exist while v is computed.
func (v Value) countScratchElements(target Target, symbols SymbolValues) float64 {
	if target.upcastsKernel(v) {
		target.Precision = Float16Weights
		return v.countUpcastScratch(symbols) + 2*v.countScratchElements(target, symbols)
	}
	switch op := v.op.(type) {
	case attention:
		if target.UnfusedAttention {
			return op.countScores(v, symbols) / float64(op.countChunks(v))
		}
	case attentionGradient:
		if !target.usesTiling() {
			scoreShape := Shape{v.Dim(0), v.inputs[1].Dim(1), v.inputs[2].Dim(1)}
			return 3 * scoreShape.resolveElementCount(symbols) / float64(op.chunkCount)
		}
	case conv:
		if target.usesWinogradConv(v) {
			return v.countWinogradScratch(symbols)
		}
		pixelCount := min(float64(target.TilePixelCount), v.shape[:3].resolveElementCount(symbols))
		return pixelCount * v.inputs[1].shape[1:].resolveElementCount(nil)
	}
	return 0
}
