package gguf

import "fmt"

// A TensorType is the encoding of a tensor: consecutive blocks of BlockLength values in BlockSize bytes.
type TensorType struct {
	Name        string // that of safetensors, for a type that is not quantized
	BlockLength int
	BlockSize   int
	// DecodeBlock dequantizes one block. It is nil for a type that is not quantized.
	DecodeBlock func(values []float32, block []byte)
}

// tensorTypes has the supported types, by their number in ggml.
var tensorTypes = map[uint32]TensorType{
	0:  {Name: "F32", BlockLength: 1, BlockSize: 4},
	1:  {Name: "F16", BlockLength: 1, BlockSize: 2},
	2:  {Name: "Q4_0", BlockLength: 32, BlockSize: 18, DecodeBlock: decodeQ40},
	3:  {Name: "Q4_1", BlockLength: 32, BlockSize: 20, DecodeBlock: decodeQ41},
	6:  {Name: "Q5_0", BlockLength: 32, BlockSize: 22, DecodeBlock: decodeQ50},
	7:  {Name: "Q5_1", BlockLength: 32, BlockSize: 24, DecodeBlock: decodeQ51},
	8:  {Name: "Q8_0", BlockLength: 32, BlockSize: 34, DecodeBlock: decodeQ80},
	10: {Name: "Q2_K", BlockLength: 256, BlockSize: 84, DecodeBlock: decodeQ2K},
	11: {Name: "Q3_K", BlockLength: 256, BlockSize: 110, DecodeBlock: decodeQ3K},
	12: {Name: "Q4_K", BlockLength: 256, BlockSize: 144, DecodeBlock: decodeQ4K},
	13: {Name: "Q5_K", BlockLength: 256, BlockSize: 176, DecodeBlock: decodeQ5K},
	14: {Name: "Q6_K", BlockLength: 256, BlockSize: 210, DecodeBlock: decodeQ6K},
	24: {Name: "I8", BlockLength: 1, BlockSize: 1},
	25: {Name: "I16", BlockLength: 1, BlockSize: 2},
	26: {Name: "I32", BlockLength: 1, BlockSize: 4},
	27: {Name: "I64", BlockLength: 1, BlockSize: 8},
	28: {Name: "F64", BlockLength: 1, BlockSize: 8},
	30: {Name: "BF16", BlockLength: 1, BlockSize: 2},
}

var unsupportedTypeNames = map[uint32]string{
	9: "Q8_1", 15: "Q8_K", 16: "IQ2_XXS", 17: "IQ2_XS", 18: "IQ3_XXS", 19: "IQ1_S", 20: "IQ4_NL", 21: "IQ3_S",
	22: "IQ2_S", 23: "IQ4_XS", 29: "IQ1_M", 34: "TQ1_0", 35: "TQ2_0", 39: "MXFP4", 40: "NVFP4", 41: "Q1_0",
}

// An UnsupportedTypeError is the number of a tensor type that has no decoder.
type UnsupportedTypeError uint32

// Error returns the name of the type.
func (e UnsupportedTypeError) Error() string {
	if name, ok := unsupportedTypeNames[uint32(e)]; ok {
		return "GGUF's " + name
	}
	return fmt.Sprintf("GGUF's type %d", uint32(e))
}
