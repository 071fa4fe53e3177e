// Package weightstest writes quantized weight files for tests.
package weightstest

import (
	"encoding/binary"
	"encoding/json"
	"slices"
)

// A RawTensor is a tensor whose data is already encoded.
type RawTensor struct {
	Name  string
	DType string // for EncodeGGUF, a key of GGUFTypeNumbers
	Shape []int
	Data  []byte
}

// EncodeSafetensors returns the content of a safetensors file, without validating tensors.
func EncodeSafetensors(tensors ...RawTensor) []byte {
	header := map[string]any{}
	var data []byte
	for _, raw := range tensors {
		offsets := []int{len(data), len(data) + len(raw.Data)}
		header[raw.Name] = map[string]any{"dtype": raw.DType, "shape": raw.Shape, "data_offsets": offsets}
		data = append(data, raw.Data...)
	}
	headerJSON, _ := json.Marshal(header)
	return append(EncodeFields(string(headerJSON)), data...)
}

// GGUFTypeNumbers has ggml's number for some tensor types.
var GGUFTypeNumbers = map[string]uint32{
	"F32": 0, "F16": 1, "Q4_0": 2, "Q4_1": 3, "Q5_0": 6, "Q5_1": 7, "Q8_0": 8,
	"Q2_K": 10, "Q3_K": 11, "Q4_K": 12, "Q5_K": 13, "Q6_K": 14, "IQ4_XS": 23,
}

// EncodeGGUF returns the content of a GGUF file with string metadata, without validating tensors.
func EncodeGGUF(metadata map[string]string, tensors ...RawTensor) []byte {
	const stringType uint32 = 8
	header := EncodeGGUFPreamble(len(tensors), len(metadata))
	for key, value := range metadata {
		header = append(header, EncodeFields(key, stringType, value)...)
	}
	var data []byte
	for _, raw := range tensors {
		data = padToAlignment(data)
		header = append(header, EncodeFields(raw.Name, uint32(len(raw.Shape)))...)
		for _, length := range slices.Backward(raw.Shape) {
			header = append(header, EncodeFields(length)...)
		}
		header = append(header, EncodeFields(GGUFTypeNumbers[raw.DType], len(data))...)
		data = append(data, raw.Data...)
	}
	return append(padToAlignment(header), data...)
}

// EncodeGGUFPreamble returns the bytes of a GGUF file that precede its metadata.
func EncodeGGUFPreamble(tensorCount, metadataCount int) []byte {
	const version uint32 = 3
	return EncodeFields([]byte("GGUF"), version, tensorCount, metadataCount)
}

func padToAlignment(data []byte) []byte {
	const alignment = 32
	return append(data, make([]byte, -len(data)&(alignment-1))...)
}

// EncodeFields concatenates fields in little-endian order. An int takes 8 bytes, and a string follows its length.
func EncodeFields(fields ...any) (data []byte) {
	for _, field := range fields {
		switch value := field.(type) {
		case int:
			data = binary.LittleEndian.AppendUint64(data, uint64(value))
		case string:
			data = append(binary.LittleEndian.AppendUint64(data, uint64(len(value))), value...)
		default:
			data, _ = binary.Append(data, binary.LittleEndian, value)
		}
	}
	return data
}
