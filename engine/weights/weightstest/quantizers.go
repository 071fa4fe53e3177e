package weightstest

import (
	"math"
	"slices"
	"strings"

	"github.com/x448/float16"

	"eddy/engine/tensor"
)

// NewFloat32Tensor returns value without quantization.
func NewFloat32Tensor(name string, value tensor.Tensor) RawTensor {
	return RawTensor{Name: name, DType: "F32", Shape: value.Shape, Data: tensor.AsBytes(value.Data)}
}

// NewComfyMarker returns the tensor that holds markerJSON for a layer.
func NewComfyMarker(layerName, markerJSON string) RawTensor {
	shape := []int{len(markerJSON)}
	return RawTensor{Name: layerName + ".comfy_quant", DType: "U8", Shape: shape, Data: []byte(markerJSON)}
}

// QuantizeToQ80 returns matrix in GGUF's Q8_0.
func QuantizeToQ80(name string, matrix tensor.Tensor) []RawTensor {
	var data []byte
	for block := range slices.Chunk(matrix.Data, 32) {
		codes, scale := quantizeToInt8(block)
		data = append(data, EncodeFields(float16.Fromfloat32(scale).Bits(), codes)...)
	}
	return []RawTensor{{Name: name, DType: "Q8_0", Shape: matrix.Shape, Data: data}}
}

// QuantizeToInt8ConvRot returns the tensors of ComfyUI's int8 format for matrix, rotated in groups of 256.
func QuantizeToInt8ConvRot(name string, matrix tensor.Tensor) []RawTensor {
	var data []byte
	scales := tensor.New(matrix.Shape[0], 1)
	for row := range scales.Data {
		codes, scale := quantizeToInt8(rotateGroups(matrix.SelectSample(row).Data))
		data = append(data, codes...)
		scales.Data[row] = scale
	}
	return []RawTensor{
		{Name: name, DType: "I8", Shape: matrix.Shape, Data: data},
		NewFloat32Tensor(name+"_scale", scales),
		NewComfyMarker(strings.TrimSuffix(name, ".weight"), `{"format": "int8_tensorwise", "convrot": true}`),
	}
}

// rotateGroups applies each of the 4 Kronecker factors of the Hadamard matrix to one base-4 digit of the index.
func rotateGroups(values []float32) []float32 {
	for stride := 1; stride < 256; stride *= 4 {
		rotated := make([]float32, len(values))
		for i, value := range values {
			rotated[i] = (value + values[i^stride] + values[i^(2*stride)] - values[i^(3*stride)]) / 2
		}
		values = rotated
	}
	return values
}

func quantizeToInt8(values []float32) (codes []byte, scale float32) {
	scale = max(slices.Max(values), -slices.Min(values)) / math.MaxInt8
	for _, value := range values {
		codes = append(codes, byte(int8(math.Round(float64(value/scale)))))
	}
	return codes, scale
}
