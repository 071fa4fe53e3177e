package gguf

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Some of the types of a metadata value.
const (
	uint32Type  = 4
	float32Type = 6
	stringType  = 8
	arrayType   = 9
)

// scalarSizes has the bytes of each numeric and boolean type.
var scalarSizes = map[uint32]int{0: 1, 1: 1, 2: 2, 3: 2, 4: 4, 5: 4, 6: 4, 7: 1, 10: 8, 11: 8, 12: 8}

// originalShapePrefix, followed by a tensor's name, is the key under which ComfyUI-GGUF stores the row-major shape of
// a tensor that it reshaped into complete blocks.
const originalShapePrefix = "comfy.gguf.orig_shape."

// readMetadata returns the values of type uint32 and float32 and the short strings, and fills p.originalShapes.
func (p *parser) readMetadata() map[string]string {
	metadata := map[string]string{}
	entryCount := p.readCount("metadata count", maxEntryCount)
	for i := 0; i < entryCount && p.err == nil; i++ {
		key := p.readName()
		switch valueType := p.readUint32(); valueType {
		case uint32Type:
			metadata[key] = strconv.FormatUint(p.readInteger(4), 10)
		case float32Type:
			metadata[key] = strconv.FormatFloat(float64(math.Float32frombits(p.readUint32())), 'f', -1, 32)
		case stringType:
			metadata[key] = p.readShortString()
		case arrayType:
			p.readArray(key)
		default:
			p.skipBytes(uint64(p.getScalarSize(valueType)))
		}
	}
	return metadata
}

// readShortString skips a string that exceeds maxStringLength, and returns "" for it.
func (p *parser) readShortString() string {
	length := p.readInteger(8)
	if length > maxStringLength {
		p.skipBytes(length)
		return ""
	}
	return string(p.readBytes(int(length)))
}

// readArray skips an array, unless key is that of an original shape.
func (p *parser) readArray(key string) {
	elementType := p.readUint32()
	length := p.readCount("metadata array length", maxHeaderSize)
	if tensorName, isShape := strings.CutPrefix(key, originalShapePrefix); isShape {
		rank := p.checkLimit("tensor rank", uint64(length), maxRank)
		p.originalShapes[tensorName] = p.readIntegers(rank, p.getScalarSize(elementType))
		return
	}
	if elementType != stringType {
		p.skipBytes(uint64(length * p.getScalarSize(elementType)))
		return
	}
	for i := 0; i < length && p.err == nil; i++ {
		p.skipBytes(p.readInteger(8))
	}
}

func (p *parser) getScalarSize(valueType uint32) int {
	size, ok := scalarSizes[valueType]
	if !ok {
		p.recordError(fmt.Errorf("its metadata has the unsupported value type %d", valueType))
	}
	return size
}
