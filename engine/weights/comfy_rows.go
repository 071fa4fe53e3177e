package weights

import "math"

// This file dequantizes one row of a matrix in each of ComfyUI's formats.

// decodeInt8Row also undoes ConvRot, which multiplies each group of groupSize values by a regular Hadamard matrix. That
// matrix is its own inverse: the Kronecker power of a 4×4 matrix of ones with −1 on the antidiagonal, over √groupSize.
// A groupSize of 1 means no rotation.
func decodeInt8Row(values []float32, codes []byte, scale float32, groupSize int) {
	scale /= float32(math.Sqrt(float64(groupSize)))
	for i, code := range codes[:len(values)] {
		values[i] = scale * float32(int8(code))
	}
	for stride := 1; stride < groupSize; stride *= 4 {
		applyHadamardFactor(values, stride)
	}
}

// applyHadamardFactor multiplies each 4 values that are stride apart by the 4×4 matrix.
func applyHadamardFactor(values []float32, stride int) {
	for start := 0; start < len(values); start += 4 * stride {
		for i := start; i < start+stride; i++ {
			firstSum := values[i] + values[i+stride]
			firstDifference := values[i] - values[i+stride]
			secondSum := values[i+2*stride] + values[i+3*stride]
			secondDifference := values[i+2*stride] - values[i+3*stride]
			values[i] = firstSum + secondDifference
			values[i+stride] = firstSum - secondDifference
			values[i+2*stride] = secondSum + firstDifference
			values[i+3*stride] = secondSum - firstDifference
		}
	}
}

// The number of consecutive values that share a scale.
const (
	nvfp4BlockLength = 16
	mxfp8BlockLength = 32
)

var e2m1Values = [16]float32{0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6}

// decodeNVFP4Row reads E2M1 codes, the high nibble first, with an E4M3 scale for each block.
func decodeNVFP4Row(values []float32, codes []byte, scales tiledScaleRow, tensorScale float32) {
	for block := range len(values) / nvfp4BlockLength {
		scale := tensorScale * e4m3Values[scales.getScale(block)]
		output := (*[nvfp4BlockLength]float32)(values[block*nvfp4BlockLength:])
		for i, pair := range (*[nvfp4BlockLength / 2]byte)(codes[block*nvfp4BlockLength/2:]) {
			output[2*i] = scale * e2m1Values[pair>>4]
			output[2*i+1] = scale * e2m1Values[pair&15]
		}
	}
}

// decodeMXFP8Row reads E4M3 codes, with a scale for each block that is the exponent field of a float32.
func decodeMXFP8Row(values []float32, codes []byte, scales tiledScaleRow) {
	for block := range len(values) / mxfp8BlockLength {
		scale := math.Float32frombits(uint32(scales.getScale(block)) << 23)
		output := (*[mxfp8BlockLength]float32)(values[block*mxfp8BlockLength:])
		for i, code := range (*[mxfp8BlockLength]byte)(codes[block*mxfp8BlockLength:]) {
			output[i] = scale * e4m3Values[code]
		}
	}
}

// The shape of a tile of tiledScales.
const (
	tileRowCount    = 128
	tileColumnCount = 4
)

// tiledScales is a matrix of block scales in cuBLAS's layout. The tiles are in row-major order, and each stores its
// rows in the order 0, 32, 64, 96, 1, 33 and so on.
type tiledScales struct {
	data        []byte
	columnCount int // including the padding to complete tiles
}

// A tiledScaleRow is the data of a tiledScales, from the first scale of one row on.
type tiledScaleRow []byte

func (s tiledScales) selectRow(row int) tiledScaleRow {
	rowInTile := row % tileRowCount
	storedRow := rowInTile%32*4 + rowInTile/32
	return s.data[(row-rowInTile)*s.columnCount+storedRow*tileColumnCount:]
}

func (r tiledScaleRow) getScale(column int) byte {
	return r[column/tileColumnCount*tileRowCount*tileColumnCount+column%tileColumnCount]
}
