package graph

import (
	"fmt"
)

// An attentionGradient takes dy, q, k and v, each [batch·heads, tokens, headSize], and computes the gradients of q, k
// and v, concatenated along the token axis. ONNX Runtime has no gradient operator for attention.
type attentionGradient struct {
	scale      float64
	chunkCount int // of sequential chunks along the first axis, on a GPU
}

func (a attention) backward(y, dy Value) []Value {
	Require(y.inputs[3].isAbsent(), "attention with a bias has no gradient")
	headCount := StaticDim(a.headCount)
	headSize := StaticDim(y.ChannelCount() / a.headCount)
	inputs := mapSlice([]Value{dy, y.inputs[0], y.inputs[1], y.inputs[2]}, func(x Value) Value {
		heads := x.Reshape(x.Dim(0), x.Dim(1), headCount, headSize).Transpose(0, 2, 1, 3)
		return heads.Reshape(x.Dim(0).Mul(headCount), x.Dim(1), headSize)
	})
	qkv := inputs[1:]
	op := attentionGradient{scale: a.scale, chunkCount: a.countChunks(y)}
	gradients := inputs[0].applyOp(op, Concat(1, qkv...).shape, qkv...)
	return mapSlice(gradients.splitLike(1, qkv), func(gradient Value) Value {
		tokenCount := gradient.Dim(1)
		heads := gradient.Reshape(y.Dim(0), headCount, tokenCount, headSize).Transpose(0, 2, 1, 3)
		return heads.Reshape(y.Dim(0), tokenCount, y.Dim(2))
	})
}

func (a attentionGradient) lower(e *emitter, result Value) string {
	if a.chunkCount > 1 && !e.target.usesTiling() {
		unchunked := attentionGradient{scale: a.scale, chunkCount: 1}
		return e.emitValue(computeInChunks(a.chunkCount, 0, result.inputs, func(chunks []Value) Value {
			return chunks[0].applyOp(unchunked, result.shape.withDim(0, chunks[0].Dim(0)), chunks[1:]...)
		}))
	}
	dy := result.inputs[0]
	q := result.inputs[1]
	k := result.inputs[2]
	v := result.inputs[3]
	if e.target.Optimizations.Has(DirectGradients) {
		return e.emitValue(a.computeDirect(dy, q, k, v).reshapeUnchecked(result.shape...))
	}
	return e.emitValue(a.computeTiled(dy, q, k, v, e.target).reshapeUnchecked(result.shape...))
}

// maxScoresPerTile keeps the attention scores of one tile within a CPU's cache.
const maxScoresPerTile = 1 << 19

// computeTiled expresses attention in basic operations for one tile of queries at a time, and differentiates those.
func (a attentionGradient) computeTiled(dy, q, k, v Value, target Target) Value {
	scoresPerTile := 0
	if target.usesTiling() {
		scoresPerTile = maxScoresPerTile
	}
	layout := newTiling(Shape{q.Dim(0), q.Dim(1), k.Dim(1)}, scoresPerTile)
	tiledShape := Shape{layout.tileCount, layout.samplesPerTile, layout.rowsPerTile, q.Dim(2)}
	gradients := buildLoop(func(tiles []Value) Value {
		dyTile := tiles[0]
		qTile := tiles[1]
		sampleIndices := tiles[2]
		kTile := k.gather(sampleIndices)
		vTile := v.gather(sampleIndices)
		y := a.computeProbabilities(qTile, kTile).MatMul(vTile)
		return Concat(1, ComputeGradients(y, dyTile, qTile, kTile, vTile)...)
	}, dy.reshapeUnchecked(tiledShape...), q.reshapeUnchecked(tiledShape...), layout.newSampleTable(q.graph))

	keyValueRowCount := k.Dim(1).Mul(StaticDim(2))
	dq := gradients.Slice(2, StaticDim(0), layout.rowsPerTile)
	dkvPerTile := gradients.Slice(2, layout.rowsPerTile, keyValueRowCount)
	tilesPerSample := newQuotientDim(fmt.Sprint("query_tiles", layout.rowsPerTile), q.Dim(1), layout.rowsPerTile)
	keyValueSize := k.shape[1:].countElements().Mul(StaticDim(2))
	// Every tile of a sample's queries reads the same keys and values, so their gradients are summed.
	dkv := dkvPerTile.reshapeUnchecked(k.Dim(0), tilesPerSample, keyValueSize).reduceSum(1)
	return Concat(1, dq.reshapeUnchecked(q.shape...), dkv.reshapeUnchecked(k.shape.withDim(1, keyValueRowCount)...))
}

func (a attentionGradient) computeProbabilities(q, k Value) Value {
	return q.MulScalar(a.scale).applyMatMul(matMul{transposeB: true}, k).applySoftmax()
}

// rowAlignment is the multiple of channels that tensor cores need in a row.
const rowAlignment = 8

// computeDirect is the formula for a GPU, where the time is dominated by passes over the score matrix.
//
// With P = softmax(S) and O = P·V, the gradient of S is P ⊙ (dy·Vᵀ − D), where D is the row sum of dy ⊙ O (Dao et al.
// 2022). The subtraction is folded into the product, by appending D to each row of dy and −1 to each row of V.
func (a attentionGradient) computeDirect(dy, q, k, v Value) Value {
	probabilities := a.computeProbabilities(q, k)
	rowSums := dy.Mul(probabilities.MatMul(v)).reduceSum(-1)
	dyExtended := dy.appendColumns(rowSums)
	vExtended := v.appendColumns(v.graph.addNode(scalar(-1.0/rowAlignment), nil))
	scoreGradient := probabilities.Mul(dyExtended.applyMatMul(matMul{transposeB: true}, vExtended))

	queryGradient := scoreGradient.MatMul(k).MulScalar(a.scale)
	keyGradient := scoreGradient.applyMatMul(matMul{transposeA: true}, q).MulScalar(a.scale)
	valueGradient := probabilities.applyMatMul(matMul{transposeA: true}, dy)
	return Concat(1, queryGradient, keyGradient, valueGradient)
}

// appendColumns appends rowAlignment copies of column, which is broadcast over the rows of v.
func (v Value) appendColumns(column Value) Value {
	return Concat(-1, v, column.applyOp(expand{}, v.shape.withLastDim(StaticDim(rowAlignment))))
}
