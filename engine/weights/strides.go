package weights

import (
	"io"
	"slices"
)

// measureView returns the element count of a strided view, and the number of storage elements from its first to
// its last. It computes in floating point, which cannot wrap around.
func measureView(shape, strides []int) (elementCount, span float64) {
	elementCount = 1
	span = 1
	for axis, length := range shape {
		if length == 0 {
			return 0, 0
		}
		elementCount *= float64(length)
		span += float64(length-1) * float64(strides[axis])
	}
	return elementCount, span
}

func isContiguous(shape, strides []int) bool {
	expectedStride := 1
	for axis, length := range slices.Backward(shape) {
		if length > 1 && strides[axis] != expectedStride {
			return false
		}
		expectedStride *= length
	}
	return true
}

// readStrided fills values with the elements of e that start at the row-major index start.
// PyTorch stores a transposed or channels-last tensor in its memory order.
func (e tensorEntry) readStrided(file io.ReaderAt, values []float32, start int) error {
	_, span := measureView(e.Shape, e.strides)
	stored := make([]float32, int(span))
	if err := dtypeDecoders[e.DType].toBlockDecoder().readBlocks(file, e.DataOffsets[0], stored, 0); err != nil {
		return err
	}
	for index := range values {
		storedIndex := 0
		remainder := start + index
		for axis, length := range slices.Backward(e.Shape) {
			storedIndex += remainder % length * e.strides[axis]
			remainder /= length
		}
		values[index] = stored[storedIndex]
	}
	return nil
}
