package graph

import (
	"bytes"
	"fmt"
	"math"
	"strconv"

	"eddy/engine/graph/onnx"
	"eddy/engine/tensor"
	"eddy/engine/weights"
)

// A blockQuantization stores a matrix, [out, in], in bitCount bits per element. Each block of a row has its own scale,
// and an element is (code − zeroPoint)·scale. The compute type is unaffected.
type blockQuantization struct {
	bitCount int
	// matchesQ80 selects the block size and the scales of GGUF's Q8_0, which it so reproduces exactly. The 4-bit blocks
	// always match Q4_0.
	matchesQ80 bool
}

func (t Target) blockQuantization() blockQuantization {
	return blockQuantization{bitCount: t.WeightBits, matchesQ80: t.Requantizes && t.WeightBits == 8}
}

func (q blockQuantization) blockSize() int {
	if q.matchesQ80 {
		return 32
	}
	return 8 * q.bitCount
}

func (q blockQuantization) zeroPoint() int { return 1 << (q.bitCount - 1) }

func (q blockQuantization) formatParameters() string {
	if q.matchesQ80 {
		return "Q8_0"
	}
	return strconv.Itoa(q.bitCount)
}

// quantizesWeight reports whether the matrix w is block-quantized.
func (t Target) quantizesWeight(w Value) bool {
	// The narrow input and output layers of a network would lose much accuracy and save little memory.
	const maxUnquantizedSize = 128
	folded, isStored := w.foldToWeight()
	if t.WeightBits <= 0 || !isStored || weights.IsFactorName(folded.sourceName) {
		return false
	}
	return w.Dim(0).Int() > maxUnquantizedSize && w.ChannelCount() > maxUnquantizedSize &&
		w.ChannelCount()%t.blockQuantization().blockSize() == 0
}

func (q blockQuantization) quantizeMatrix(w Value) (codes, scales Value) {
	blockCount := StaticDim(w.ChannelCount() / q.blockSize())
	bytesPerBlock := StaticDim(q.blockSize() * q.bitCount / 8)
	codes = w.applyOp(blockCodes{blockQuantization: q}, Shape{w.Dim(0), blockCount, bytesPerBlock})
	scales = w.applyOp(blockScales{blockQuantization: q}, Shape{w.Dim(0), blockCount})
	return codes, scales
}

// A quantizedMatMul is x·wᵀ, with w block-quantized.
type quantizedMatMul struct{ blockQuantization }

func (q quantizedMatMul) lower(e *emitter, v Value) string {
	x := v.inputs[0]
	w := v.inputs[1]
	codes, scales := q.quantizeMatrix(w)
	attributes := onnx.Attributes{
		"K":          w.ChannelCount(),
		"N":          w.Dim(0).Int(),
		"bits":       q.bitCount,
		"block_size": q.blockSize(),
	}
	return e.emitOp(onnx.MicrosoftPrefix+"MatMulNBits", attributes, e.emitValues(x, codes, scales)...)
}

// A dequantizeOp reconstructs its input, a stored matrix, from the block-quantized form.
type dequantizeOp struct{ blockQuantization }

func (q dequantizeOp) lower(e *emitter, v Value) string {
	w := v.inputs[0]
	rowCount := w.Dim(0).Int()
	allRows := indexTable{cacheKey: "all", generate: func(_ SymbolValues, appendIndex func(int)) {
		for row := range rowCount {
			appendIndex(row)
		}
	}}
	indices := e.emitValue(v.graph.addNode(allRows, v.shape[:1]))
	codes, scales := q.quantizeMatrix(w)
	flatCodes := e.emitOp("Reshape", nil, e.emitValue(codes), e.emitDims(w.Dim(0), codes.shape[1:].countElements()))

	// The zero points are explicit because execution providers differ in their default.
	zeroPointShape := []int{rowCount, (scales.ChannelCount()*q.bitCount + 7) / 8}
	zeroPointByte := byte(q.zeroPoint() | q.zeroPoint()<<(8-q.bitCount))
	zeroPointData := bytes.Repeat([]byte{zeroPointByte}, tensor.CountElements(zeroPointShape))
	zeroPoints := e.emitConstant(onnx.Uint8, zeroPointShape, zeroPointData)

	attributes := onnx.Attributes{"bits": q.bitCount, "block_size": q.blockSize()}
	return e.emitOp(onnx.MicrosoftPrefix+"GatherBlockQuantized", attributes,
		flatCodes, indices, e.emitValue(scales), zeroPoints)
}

// computeScale maps the element of block with the largest magnitude to −zeroPoint, the only level without a positive
// counterpart, which Q8_0 leaves unused. It never clips another element by more than half a step.
func (q blockQuantization) computeScale(block []float32) float32 {
	var minimum, maximum float32
	for _, value := range block {
		if value < minimum {
			minimum = value
		} else if value > maximum {
			maximum = value
		}
	}
	if q.matchesQ80 {
		return max(maximum, -minimum) / math.MaxInt8
	}
	largerExtreme := minimum
	smallerExtreme := maximum
	if maximum > -minimum {
		largerExtreme = maximum
		smallerExtreme = minimum
	}
	zeroPoint := float32(q.zeroPoint())
	if math.Abs(float64(smallerExtreme/(zeroPoint-0.5))) > math.Abs(float64(largerExtreme/zeroPoint)) {
		return smallerExtreme / (zeroPoint - 0.5)
	}
	return -largerExtreme / zeroPoint
}

// blockScales computes the scale of each block of a stored matrix.
type blockScales struct {
	blockQuantization
	storedOnly
}

func (q blockScales) formatKey() string { return fmt.Sprintf("block_scales(%s)", q.formatParameters()) }

func (q blockScales) fold(w tensor.Tensor, shape []int) tensor.Tensor {
	scales := tensor.New(shape...)
	for i := range scales.Data {
		scales.Data[i] = q.computeScale(w.Data[i*q.blockSize():][:q.blockSize()])
	}
	return scales
}

// blockCodes computes the codes of a stored matrix, packed into bytes from the lowest bits up.
type blockCodes struct {
	blockQuantization
	storedOnly
}

func (q blockCodes) formatKey() string { return fmt.Sprintf("block_codes(%s)", q.formatParameters()) }

func (q blockCodes) fold(w tensor.Tensor, shape []int) tensor.Tensor {
	codes := tensor.New(shape...)
	codesPerByte := 8 / q.bitCount
	maxCode := 1<<q.bitCount - 1
	offset := float32(q.zeroPoint()) + 0.5
	for start := 0; start < len(w.Data); start += q.blockSize() {
		block := w.Data[start:][:q.blockSize()]
		blockBytes := codes.Data[start/codesPerByte:][:shape[2]]
		var inverseScale float32
		if scale := q.computeScale(block); scale != 0 {
			inverseScale = 1 / scale
		}
		for i := range blockBytes {
			packedByte := 0
			for j, value := range block[i*codesPerByte:][:codesPerByte] {
				packedByte |= min(int(value*inverseScale+offset), maxCode) << (j * q.bitCount)
			}
			blockBytes[i] = float32(packedByte)
		}
	}
	return codes
}
