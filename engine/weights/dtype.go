package weights

import (
	"encoding/binary"
	"math"
	"sync"
	"unsafe"

	"github.com/x448/float16"

	"eddy/engine/tensor"
)

// A dtypeDecoder converts the little-endian elements of one dtype to float32.
type dtypeDecoder struct {
	elementSize int // in bytes
	decode      func(values []float32, data []byte)
}

// dtypeDecoders has the supported dtypes, by their safetensors names.
var dtypeDecoders = map[string]dtypeDecoder{
	"F32":     {elementSize: 4, decode: decodeFloat32},
	"F64":     {elementSize: 8, decode: decodeFloat64},
	"I64":     {elementSize: 8, decode: decodeInt64}, // a LoRA's alpha may be an integer
	"F16":     {elementSize: 2, decode: decodeFloat16},
	"BF16":    {elementSize: 2, decode: decodeBFloat16},
	"F8_E4M3": newFloat8Decoder(e4m3Values),
	"F8_E5M2": newFloat8Decoder(buildFloat8Table(convertE5M2)),
}

func isDecodable(dtype string) bool { return dtypeDecoders[dtype].decode != nil }

func decodeFloat32(values []float32, data []byte) { copy(tensor.AsBytes(values), data) }

func decodeFloat64(values []float32, data []byte) {
	for i := range values {
		values[i] = float32(math.Float64frombits(binary.LittleEndian.Uint64(data[8*i:])))
	}
}

func decodeInt64(values []float32, data []byte) {
	for i := range values {
		values[i] = float32(int64(binary.LittleEndian.Uint64(data[8*i:])))
	}
}

func decodeFloat16(values []float32, data []byte) {
	table := loadFloat16Table()
	for i, bits := range viewAsUint16(data)[:len(values)] {
		values[i] = table[bits]
	}
}

func decodeBFloat16(values []float32, data []byte) {
	for i, bits := range viewAsUint16(data)[:len(values)] {
		values[i] = math.Float32frombits(uint32(bits) << 16)
	}
}

// viewAsUint16 reinterprets little-endian bytes, which is twice as fast as decoding each pair.
func viewAsUint16(data []byte) []uint16 {
	return unsafe.Slice((*uint16)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/2)
}

func convertFloat16(bits uint16) float32 { return float16.Frombits(bits).Float32() }

// loadFloat16Table returns the float32 value of every float16 bit pattern.
var loadFloat16Table = sync.OnceValue(func() *[1 << 16]float32 {
	var table [1 << 16]float32
	for bits := range table {
		table[bits] = convertFloat16(uint16(bits))
	}
	return &table
})

// convertE4M3 moves the bits into a float16, whose exponent bias is greater by 8, and multiplies by 2⁸.
// E4M3 has no infinities (Micikevicius et al. 2022).
func convertE4M3(bits uint16) float32 {
	sign := bits & 0x80
	magnitude := bits & 0x7f
	if magnitude == 0x7f {
		return float32(math.NaN())
	}
	return 256 * convertFloat16(sign<<8|magnitude<<7)
}

// convertE5M2 uses the fact that E5M2 is the high byte of a float16.
func convertE5M2(bits uint16) float32 { return convertFloat16(bits << 8) }

var e4m3Values = buildFloat8Table(convertE4M3)

// buildFloat8Table returns the result of convert for every bit pattern.
func buildFloat8Table(convert func(bits uint16) float32) *[256]float32 {
	var table [256]float32
	for bits := range table {
		table[bits] = convert(uint16(bits))
	}
	return &table
}

func newFloat8Decoder(table *[256]float32) dtypeDecoder {
	decode := func(values []float32, data []byte) {
		for i, bits := range data[:len(values)] {
			values[i] = table[bits]
		}
	}
	return dtypeDecoder{elementSize: 1, decode: decode}
}
