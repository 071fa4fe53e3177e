package weights

import (
	"fmt"
	"io"

	"eddy/engine/tensor"
)

// A rangeReader is a Source that can read a range of a tensor's elements without reading the others.
type rangeReader interface {
	readRange(values []float32, name string, start int) error
}

// readRange fills values with the elements of the tensor name that begin at the row-major index start.
func readRange(source Source, values []float32, name string, start int) error {
	if reader, ok := source.(rangeReader); ok {
		return reader.readRange(values, name, start)
	}
	return copyRangeFromFullTensor(source, values, name, start)
}

func copyRangeFromFullTensor(source Source, values []float32, name string, start int) error {
	fullTensor, err := source.Read(name)
	if err != nil {
		return err
	}
	copy(values, fullTensor.Data[start:])
	return nil
}

// Read implements Source.
func (f *File) Read(name string) (tensor.Tensor, error) {
	shape, ok := f.shapes[name]
	if !ok {
		return tensor.Tensor{}, newMissingTensorError(f, name)
	}
	result := tensor.New(shape...)
	return result, f.readRange(result.Data, name, 0)
}

func (f *File) readRange(values []float32, name string, start int) error {
	entry := f.entries[name]
	if !entry.isReadable() {
		return fmt.Errorf("%s stores %.100q as %.20q; %s", f.Name(), name, entry.DType, supportedFormatHint)
	}
	reader, _, err := f.directory.OpenRegularFile(f.name)
	if err != nil {
		return err
	}
	defer reader.Close()
	if err := f.readScaledRange(reader, values, name, start); err != nil {
		return f.newChangedError()
	}
	return f.checkUnchanged()
}

func (f *File) readScaledRange(reader io.ReaderAt, values []float32, name string, start int) error {
	if err := f.readEntryRange(reader, f.entries[name], values, start); err != nil {
		return err
	}
	for _, scale := range f.scales[name] {
		factors, err := f.readValues(reader, scale.entry)
		if err != nil {
			return err
		}
		applyScales(values, start, factors, scale.elementsPerScale)
	}
	return nil
}

// applyScales multiplies values[i] by scales[(start+i)/elementsPerScale], and repeats scales where it ends.
func applyScales(values []float32, start int, scales []float32, elementsPerScale int) {
	for len(values) > 0 {
		scale := scales[start/elementsPerScale%len(scales)]
		elementCount := min(len(values), elementsPerScale-start%elementsPerScale)
		for i := range values[:elementCount] {
			values[i] *= scale
		}
		values = values[elementCount:]
		start += elementCount
	}
}

// readEntryRange fills values with the elements of entry, which must be readable, from the index start on.
func (f *File) readEntryRange(reader io.ReaderAt, entry tensorEntry, values []float32, start int) (err error) {
	if entry.strides != nil {
		return entry.readStrided(reader, values, start)
	}
	decoder := dtypeDecoders[entry.DType].toBlockDecoder()
	if entry.loadDecoder != nil {
		decoder, err = entry.loadDecoder(reader)
		if err != nil {
			return err
		}
	}
	return decoder.readRange(reader, f.dataStart+entry.DataOffsets[0], values, start)
}

func (f *File) readValues(reader io.ReaderAt, entry tensorEntry) ([]float32, error) {
	values := make([]float32, tensor.CountElements(entry.Shape))
	return values, f.readEntryRange(reader, entry, values, 0)
}

func (f *File) readBytes(reader io.ReaderAt, entry tensorEntry) ([]byte, error) {
	data := make([]byte, entry.byteCount())
	_, err := io.ReadFull(io.NewSectionReader(reader, f.dataStart+entry.DataOffsets[0], entry.byteCount()), data)
	return data, err
}
