package weights

import (
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"eddy/engine/weights/gguf"
)

// IsGGUFPath reports whether name has the extension of a GGUF file.
func IsGGUFPath(name string) bool { return strings.EqualFold(path.Ext(name), ".gguf") }

// readGGUFEntries fills f.entries and f.Metadata from the header of a GGUF file.
func (f *File) readGGUFEntries(reader io.ReaderAt) error {
	header, err := gguf.ReadHeader(io.NewSectionReader(reader, 0, f.info.Size()))
	if typeErr, ok := errors.AsType[gguf.UnsupportedTypeError](err); ok {
		return f.newQuantizationError(typeErr.Error())
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%s ends after %d bytes, within its GGUF header; download it again: %w",
			f.Name(), f.info.Size(), err)
	}
	if err != nil {
		return f.newCorruptError(err)
	}
	f.Metadata = header.Metadata
	f.dataStart = header.DataStart
	naming := selectLlamaCppNaming(header.Metadata)
	for storedName, stored := range header.Tensors {
		name := naming.mapTensorName(storedName)
		if _, exists := f.entries[name]; exists {
			return f.newCorruptError(fmt.Errorf("it has two tensors for %.100q", name))
		}
		f.entries[name] = tensorEntry{
			DType:       stored.Type.Name,
			Shape:       stored.Shape,
			DataOffsets: [2]int64{stored.Offset, stored.Offset + stored.ByteCount},
			loadDecoder: newGGUFDecoderLoader(stored.Type),
		}
	}
	return f.validateByteRanges()
}

// newGGUFDecoderLoader returns nil for a type that is not quantized.
func newGGUFDecoderLoader(tensorType gguf.TensorType) decoderLoader {
	if tensorType.DecodeBlock == nil {
		return nil
	}
	decode := func(values []float32, data []byte, _ int) {
		for i := range len(values) / tensorType.BlockLength {
			tensorType.DecodeBlock(values[i*tensorType.BlockLength:], data[i*tensorType.BlockSize:])
		}
	}
	return func(io.ReaderAt) (blockDecoder, error) {
		return blockDecoder{blockLength: tensorType.BlockLength, blockSize: tensorType.BlockSize, decode: decode}, nil
	}
}
