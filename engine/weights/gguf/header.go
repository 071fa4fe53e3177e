// Package gguf parses the header of a GGUF file, the format of llama.cpp, and dequantizes its blocks.
package gguf

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"math/bits"
	"slices"
	"strconv"
)

// Signature starts a GGUF file.
const Signature = "GGUF"

// The limits on a header. Published files have a few thousand entries, and tokenizers of 20 MB.
const (
	maxHeaderSize   = 100_000_000
	maxEntryCount   = 1 << 16 // of metadata, and of tensors
	maxRank         = 8
	maxElementCount = 1 << 40
)

// A Header describes the content of a GGUF file.
type Header struct {
	Metadata  map[string]string // the values of type uint32 and float32, and the short strings
	Tensors   map[string]Tensor
	DataStart int64 // the byte offset that Tensor.Offset is relative to
}

// A Tensor locates a tensor's data.
type Tensor struct {
	Type      TensorType
	Shape     []int // row-major, as in PyTorch
	Offset    int64
	ByteCount int64
}

// ReadHeader parses the header of a file that starts with Signature. It does not check the tensors' byte ranges. The
// error is io.ErrUnexpectedEOF for a truncated header, and an UnsupportedTypeError for a type without a decoder.
func ReadHeader(file io.Reader) (Header, error) {
	p := &parser{reader: bufio.NewReader(file), originalShapes: map[string][]uint64{}}
	p.skipBytes(uint64(len(Signature)))
	if version := p.readUint32(); version != 2 && version != 3 {
		p.recordError(fmt.Errorf("its GGUF version is %d, expected 2 or 3 in little-endian byte order", version))
	}
	tensorCount := p.readCount("tensor count", maxEntryCount)
	header := Header{Metadata: p.readMetadata(), Tensors: map[string]Tensor{}}
	for i := 0; i < tensorCount && p.err == nil; i++ {
		name := p.readName()
		if _, exists := header.Tensors[name]; exists {
			p.recordError(fmt.Errorf("it has two tensors called %.100q", name))
		}
		header.Tensors[name] = p.readTensor(name)
	}
	if p.err != nil {
		return Header{}, p.err
	}
	alignment, err := parseAlignment(header.Metadata)
	if err != nil {
		return Header{}, err
	}
	header.DataStart = (int64(p.offset) + alignment - 1) / alignment * alignment
	return header, nil
}

func parseAlignment(metadata map[string]string) (int64, error) {
	const defaultAlignment = 32
	text, ok := metadata["general.alignment"]
	if !ok {
		return defaultAlignment, nil
	}
	alignment, err := strconv.ParseUint(text, 10, 32)
	if err != nil || bits.OnesCount64(alignment) != 1 {
		return 0, fmt.Errorf("its general.alignment is %.20q, expected a power of two", text)
	}
	return int64(alignment), nil
}

// readTensor reads the fields that follow a tensor's name.
func (p *parser) readTensor(name string) Tensor {
	rank := p.checkLimit("tensor rank", uint64(p.readUint32()), maxRank)
	dimensions := p.readIntegers(rank, 8)
	slices.Reverse(dimensions)
	typeNumber := p.readUint32()
	offset := p.readCount("tensor offset", math.MaxInt64/2)
	tensorType, isSupported := tensorTypes[typeNumber]
	if !isSupported {
		p.recordError(UnsupportedTypeError(typeNumber))
		return Tensor{}
	}
	shape, elementCount := p.convertShape(dimensions)
	if elementCount%tensorType.BlockLength != 0 {
		p.recordError(fmt.Errorf("the shape %v of %.100q is not complete blocks of %s", shape, name, tensorType.Name))
	}
	if originalDimensions, ok := p.originalShapes[name]; ok {
		originalShape, originalCount := p.convertShape(originalDimensions)
		if originalCount != elementCount {
			p.recordError(fmt.Errorf("the orig_shape %v of %.100q does not match %v", originalShape, name, shape))
		}
		shape = originalShape
	}
	byteCount := elementCount / tensorType.BlockLength * tensorType.BlockSize
	return Tensor{Type: tensorType, Shape: shape, Offset: int64(offset), ByteCount: int64(byteCount)}
}

func (p *parser) convertShape(dimensions []uint64) (shape []int, elementCount int) {
	shape = make([]int, len(dimensions))
	elementCount = 1
	for axis, dimension := range dimensions {
		maxDimension := min(math.MaxInt32, maxElementCount/max(1, elementCount))
		shape[axis] = p.checkLimit("tensor dimension", dimension, maxDimension)
		elementCount *= shape[axis]
	}
	return shape, elementCount
}
