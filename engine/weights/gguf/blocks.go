package gguf

import (
	"encoding/binary"

	"github.com/x448/float16"
)

// This file decodes the types whose blocks have 32 values. Each block starts with its scale.

func decodeFloat16(data []byte) float32 {
	return float16.Frombits(binary.LittleEndian.Uint16(data)).Float32()
}

func decodeQ80(values []float32, block []byte) {
	scale := decodeFloat16(block)
	output := (*[32]float32)(values)
	for i, code := range (*[32]byte)(block[2:]) {
		output[i] = scale * float32(int8(code))
	}
}

func decodeQ40(values []float32, block []byte) {
	scale := decodeFloat16(block)
	decodeNibbles(values, block[2:], 0, scale, -8*scale)
}

func decodeQ41(values []float32, block []byte) {
	decodeNibbles(values, block[4:], 0, decodeFloat16(block), decodeFloat16(block[2:]))
}

func decodeQ50(values []float32, block []byte) {
	scale := decodeFloat16(block)
	decodeNibbles(values, block[6:], binary.LittleEndian.Uint32(block[2:]), scale, -16*scale)
}

func decodeQ51(values []float32, block []byte) {
	fifthBits := binary.LittleEndian.Uint32(block[4:])
	decodeNibbles(values, block[8:], fifthBits, decodeFloat16(block), decodeFloat16(block[2:]))
}

// decodeNibbles computes scale·code + offset for 32 codes. The low nibbles of 16 bytes hold the first 16 codes and the
// high nibbles the others, and bit i of fifthBits is bit 4 of code i.
func decodeNibbles(values []float32, nibbles []byte, fifthBits uint32, scale, offset float32) {
	output := (*[32]float32)(values)
	for i, pair := range (*[16]byte)(nibbles) {
		output[i] = scale*float32(pair&15|byte(fifthBits&1)<<4) + offset
		output[16+i] = scale*float32(pair>>4|byte(fifthBits>>12)&16) + offset
		fifthBits >>= 1
	}
}
