package graph

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"

	"eddy/engine/filehash"
	"eddy/engine/graph/onnx"
	"eddy/engine/parallel"
	"eddy/engine/tensor"
	"eddy/engine/weights"
)

// A WeightsFile lists the tensors of a file that holds weights in the layout and type that a device needs.
type WeightsFile []weightTransform

type weightTransform struct {
	onnx.Constant
	weight        weight
	constantIndex int // in the model's constants
}

func (t weightTransform) endOffset() int64 {
	return t.Offset + onnx.AlignByteCount(t.ByteCount())
}

// appendTransform appends transform at the next aligned offset.
func (f WeightsFile) appendTransform(transform weightTransform) WeightsFile {
	transform.Offset = f.ByteCount()
	return append(f, transform)
}

// ByteCount is the size of the file.
func (f WeightsFile) ByteCount() int64 {
	if len(f) == 0 {
		return 0
	}
	return f[len(f)-1].endOffset()
}

// ComputeLayoutHash hashes the name, type, shape and offset of each tensor, which determine how the file is derived
// from its source.
func (f WeightsFile) ComputeLayoutHash() string {
	return filehash.ComputeCacheKey(mapSlice(f, func(entry weightTransform) string {
		return fmt.Sprintf("%q %d %d %d", entry.Name, entry.Type, entry.Shape, entry.Offset)
	}))
}

// FilterWeights returns a file of the weights whose source tensors isSelected accepts.
func (f WeightsFile) FilterWeights(isSelected func(sourceName string) bool) (filtered WeightsFile) {
	for _, entry := range f {
		if isSelected(entry.weight.sourceName) {
			filtered = filtered.appendTransform(entry)
		}
	}
	return filtered
}

// The limits on the memory of the tensors that are being converted. Each conversion also uses all cores by itself.
const (
	conversionMemoryPerCore  = 32 << 20
	maxConversionBytes       = 512 << 20
	minConcurrentConversions = 3 // however large the tensors are, so that converting overlaps writing
)

// WriteWeights converts the tensors concurrently and writes them to w.
func (f WeightsFile) WriteWeights(ctx context.Context, w io.Writer, source weights.Source) error {
	memoryLimit := min(conversionMemoryPerCore*int64(runtime.GOMAXPROCS(0)), maxConversionBytes)
	chunks := mapSlice(f, func(entry weightTransform) parallel.Chunk {
		return parallel.Chunk{
			MemoryBytes: min(entry.estimateMemory(source), memoryLimit/minConcurrentConversions),
			Produce:     func() ([]byte, error) { return entry.convert(source) },
		}
	})
	return parallel.WriteInOrder(ctx, w, chunks, memoryLimit)
}

// estimateMemory sums the bytes of the stored and the transformed tensor in float32, and of the encoded result.
func (t weightTransform) estimateMemory(source weights.Source) int64 {
	valueCount := tensor.CountElements(source.Shapes()[t.weight.sourceName]) + tensor.CountElements(t.Shape)
	return int64(valueCount*onnx.Float32.ElementSize()) + t.ByteCount()
}

// convert returns the tensor's bytes, padded up to the next tensor's offset.
func (t weightTransform) convert(source weights.Source) ([]byte, error) {
	transformed, err := t.weight.load(source)
	if err != nil {
		return nil, err
	}
	encoded := t.Type.Encode(transformed.Data)
	padding := make([]byte, int(t.endOffset()-t.Offset)-len(encoded))
	return append(slices.Clip(encoded), padding...), nil
}

// sortByName makes the layout independent of the order in which a graph reads the weights, so that training and
// generation share one file.
func (f WeightsFile) sortByName() WeightsFile {
	slices.SortFunc(f, func(a, b weightTransform) int { return strings.Compare(a.Name, b.Name) })
	return f.FilterWeights(func(string) bool { return true }) // reassigns the offsets
}

// SetExternalDataFile makes the model read the weights of f from the file named name.
func (p *Program) SetExternalDataFile(f WeightsFile, name string) {
	for _, entry := range f {
		entry.FileName = name
		p.model.Constants[entry.constantIndex] = entry.Constant
	}
}
