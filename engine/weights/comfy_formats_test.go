package weights

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"eddy/engine/tensor"
	"eddy/engine/weights/weightstest"
)

// newZeroParameter returns a tensor of the layer "a".
func newZeroParameter(name, dtype string, shape ...int) weightstest.RawTensor {
	data := make([]byte, tensor.CountElements(shape)*max(1, dtypeDecoders[dtype].elementSize))
	return weightstest.RawTensor{Name: "a." + name, DType: dtype, Shape: shape, Data: data}
}

func TestUnsupportedComfyLayersAreRejectedByName(t *testing.T) {
	type layer = []weightstest.RawTensor
	int8Weight := newZeroParameter("weight", "I8", 2, 32)
	int8Layer := layer{int8Weight, newZeroParameter("weight_scale", "F32", 2, 1)}
	float8Weight := newZeroParameter("weight", "F8_E4M3", 128, 128)
	nvfp4Weight := newZeroParameter("weight", "U8", 128, 32)
	tiledScales := newZeroParameter("weight_scale", "F8_E4M3", 128, 4)
	tensorScale := newZeroParameter("weight_scale_2", "F32")
	const int8Marker = `{"format": "int8_tensorwise"}`
	const nvfp4Marker = `{"format": "nvfp4"}`
	formatRotatedMarker := func(groupSize string) string {
		return `{"format": "int8_tensorwise", "convrot": true, "convrot_groupsize": ` + groupSize + "}"
	}
	for _, testCase := range []struct {
		expected, marker string
		tensors          layer
	}{
		{expected: "ModelOpt", tensors: layer{nvfp4Weight, tiledScales, tensorScale}},
		{expected: "mxfp8 without", tensors: layer{float8Weight, newZeroParameter("weight_scale", "U8", 128, 4)}},
		{expected: "int8 without", tensors: int8Layer},
		{expected: "int8 without", marker: `{"format": "int8_tensorwise", "convrot": "yes"}`, tensors: int8Layer},
		{expected: `"convrot_w4a4"`, marker: `{"format": "convrot_w4a4"}`, tensors: int8Layer},
		{expected: "with ConvRot", marker: `{"format": "mxfp8", "convrot": true}`, tensors: layer{float8Weight}},
		{expected: "convrot_groupsize", marker: formatRotatedMarker("8"), tensors: int8Layer},
		{expected: "convrot_groupsize", marker: formatRotatedMarker("64"), tensors: int8Layer},
		{expected: "convrot_groupsize", marker: formatRotatedMarker("0"), tensors: int8Layer},
		{expected: "the weight_scale of", marker: int8Marker, tensors: layer{int8Weight}},
		{expected: "the weight of", marker: nvfp4Marker, tensors: int8Layer},
		{expected: "the weight_scale_2 of", marker: nvfp4Marker, tensors: layer{nvfp4Weight, tiledScales}},
		{
			expected: "the weight_scale of", // the scales are not padded to complete tiles
			marker:   `{"format": "mxfp8"}`,
			tensors: layer{
				newZeroParameter("weight", "F8_E4M3", 32, 32),
				newZeroParameter("weight_scale", "U8", 32, 1),
			},
		},
		{
			expected: "weight_zero_point",
			marker:   int8Marker,
			tensors:  slices.Concat(int8Layer, layer{newZeroParameter("weight_zero_point", "F32", 2, 1)}),
		},
		{
			expected: "pre_quant_scale",
			marker:   int8Marker,
			tensors:  slices.Concat(int8Layer, layer{newZeroParameter("pre_quant_scale", "F32", 2)}),
		},
	} {
		tensors := slices.Clone(testCase.tensors)
		if testCase.marker != "" {
			tensors = append(tensors, weightstest.NewComfyMarker("a", testCase.marker))
		}
		_, err := openContent(string(weightstest.EncodeSafetensors(tensors...)))
		if !errors.Is(err, ErrQuantization) || !strings.Contains(err.Error(), testCase.expected) {
			t.Errorf("marker %q: error = %v, expected %q", testCase.marker, err, testCase.expected)
		}
	}
}
