package weights

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"eddy/engine/filehash"
	"eddy/engine/tensor"
)

// A TensorView describes a contiguous range of a stored tensor's elements as a tensor of its own.
type TensorView struct {
	Name             string
	Shape            []int
	HasSwappedHalves bool // the second half of the range is stored before the first
}

// A viewSource is a Source whose tensors are slices of the tensors of another Source.
type viewSource struct {
	Source
	tensorSlices tensorSliceMap
	shapes       map[string][]int
}

// A tensorSlice locates a TensorView in the underlying Source.
type tensorSlice struct {
	storedName       string
	offset           int // in elements
	hasSwappedHalves bool
}

// A tensorSliceMap maps the name of each TensorView to its location.
type tensorSliceMap map[string]tensorSlice

// These formats give the text that version 1 of the model digest hashes. The digest gates `train --resume` and names
// sweep files, so they must not follow renames of the Go types.
const (
	tensorSliceMapFormatV1   = "map[string]weights.place{%s}"
	tensorSliceEntryFormatV1 = "%q:weights.place{stored:%q, offset:%d, swapped:%t}"
)

// GoString returns the text that filehash.ComputeCacheKey hashes.
func (m tensorSliceMap) GoString() string {
	var entries []string
	for _, name := range slices.Sorted(maps.Keys(m)) {
		slice := m[name]
		entry := fmt.Sprintf(tensorSliceEntryFormatV1, name, slice.storedName, slice.offset, slice.hasSwappedHalves)
		entries = append(entries, entry)
	}
	return fmt.Sprintf(tensorSliceMapFormatV1, strings.Join(entries, ", "))
}

// NewView replaces each tensor of source with the consecutive views that split returns for it, which may be none.
// Their total element count must not exceed that of the stored tensor.
func NewView(source Source, split func(stored TensorView) []TensorView) Source {
	result := viewSource{Source: source, tensorSlices: tensorSliceMap{}, shapes: map[string][]int{}}
	storedShapes := source.Shapes()
	for _, storedName := range slices.Sorted(maps.Keys(storedShapes)) {
		offset := 0
		for _, view := range split(TensorView{Name: storedName, Shape: storedShapes[storedName]}) {
			result.tensorSlices[view.Name] = tensorSlice{
				storedName:       storedName,
				offset:           offset,
				hasSwappedHalves: view.HasSwappedHalves,
			}
			result.shapes[view.Name] = view.Shape
			offset += tensor.CountElements(view.Shape)
		}
	}
	return result
}

// RenameTensors exposes each tensor of source as rename(name), and omits those for which rename returns "".
func RenameTensors(source Source, rename func(name string) string) Source {
	return NewView(source, func(stored TensorView) []TensorView {
		stored.Name = rename(stored.Name)
		if stored.Name == "" {
			return nil
		}
		return []TensorView{stored}
	})
}

func (v viewSource) Shapes() map[string][]int { return v.shapes }

func (v viewSource) Read(name string) (tensor.Tensor, error) {
	slice, ok := v.tensorSlices[name]
	if !ok {
		return tensor.Tensor{}, newMissingTensorError(v, name)
	}
	result := tensor.New(v.shapes[name]...)
	err := readRange(v.Source, result.Data, slice.storedName, slice.offset)
	if slice.hasSwappedHalves {
		swapHalves(result.Data)
	}
	return result, err
}

func (v viewSource) readRange(values []float32, name string, start int) error {
	slice := v.tensorSlices[name]
	if slice.hasSwappedHalves {
		return copyRangeFromFullTensor(v, values, name, start)
	}
	return readRange(v.Source, values, slice.storedName, slice.offset+start)
}

func (v viewSource) IsQuantized(name string) bool {
	return v.Source.IsQuantized(v.tensorSlices[name].storedName)
}

func (v viewSource) Digest() (string, error) {
	digest, err := v.Source.Digest()
	return filehash.ComputeCacheKey(digest, v.tensorSlices), err
}

func swapHalves(values []float32) {
	halfLength := len(values) / 2
	for i := range halfLength {
		values[i], values[halfLength+i] = values[halfLength+i], values[i]
	}
}
