package weights

import (
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"
)

// computeFloat8Value evaluates the definition of a float8 format with mantissaBitCount bits of mantissa.
func computeFloat8Value(bits, mantissaBitCount int) float64 {
	sign := float64(1 - bits>>7*2)
	magnitude := bits & 0x7f
	exponent := magnitude >> mantissaBitCount
	mantissa := bits % (1 << mantissaBitCount)
	if magnitude == 0x7f || (mantissaBitCount == 2 && exponent == 31) {
		if mantissa == 0 {
			return sign * math.Inf(1)
		}
		return math.NaN()
	}
	bias := 1<<(6-mantissaBitCount) - 1
	significand := min(exponent, 1)<<mantissaBitCount + mantissa // a subnormal has no implicit leading 1
	return sign * math.Ldexp(float64(significand), max(exponent, 1)-bias-mantissaBitCount)
}

func TestFloat8DecodersMatchTheFormatDefinitions(t *testing.T) {
	for dtype, mantissaBitCount := range map[string]int{"F8_E4M3": 3, "F8_E5M2": 2} {
		for bits := range 256 {
			var decoded [1]float32
			dtypeDecoders[dtype].decode(decoded[:], []byte{byte(bits)})
			actual := float64(decoded[0])
			expected := computeFloat8Value(bits, mantissaBitCount)
			areBothNaN := math.IsNaN(actual) && math.IsNaN(expected)
			if actual != expected && !areBothNaN {
				t.Errorf("%s %#x = %v, expected %v", dtype, bits, actual, expected)
			}
		}
	}
}

const oneToFourInE4M3 = "\x38\x40\x44\x48"

// newFloat8Tensor returns a tensor with the values 1, 2, 3 and 4.
func newFloat8Tensor(name string, shape ...int) rawTensor {
	return rawTensor{name: name, dtype: "F8_E4M3", shape: shape, data: oneToFourInE4M3}
}

// newScaleTensor returns a float32 tensor with the single value 10.
func newScaleTensor(name string, shape ...int) rawTensor {
	return rawTensor{name: name, dtype: "F32", shape: shape, data: "\x00\x00\x20\x41"}
}

func TestScalesAreAppliedAndOmittedFromShapes(t *testing.T) {
	source, err := openRawTensors(
		rawTensor{name: "net.scaled_fp8", dtype: "F8_E4M3", shape: []int{0}},
		newFloat8Tensor("plain.weight", 4),
		newFloat8Tensor("old.weight", 4),
		newFloat8Tensor("old.bias", 4),
		newScaleTensor("old.scale_weight"),
		newScaleTensor("old.scale_input"),
		newFloat8Tensor("fused.weight", 4, 1),
		newFloat8Tensor("fused.weight_scale", 4, 1),
		newScaleTensor("fused.input_scale"),
		rawTensor{name: "fused.comfy_quant", dtype: "U8", shape: []int{2}, data: "{}"},
		newFloat8Tensor("last.weight", 2, 2),
		newScaleTensor("last.weight_scale", 1),
	)
	if err != nil {
		t.Fatal(err)
	}
	tensors, err := ReadAll(sampleKeyMapping.MapSource(source))
	actual := map[string][]float32{}
	for name, value := range tensors {
		actual[name] = value.Data
	}
	expected := map[string][]float32{
		"plain.weight": {1, 2, 3, 4}, "old.weight": {10, 20, 30, 40}, "old.bias": {1, 2, 3, 4},
		"q.weight": {1}, "k.weight": {4}, "mlp.weight": {9, 16}, "out.weight": {30, 40, 10, 20},
	}
	if err != nil || !reflect.DeepEqual(actual, expected) {
		t.Errorf("values = %v, %v; expected %v", actual, err, expected)
	}
}

func TestUnsupportedQuantizationIsRejectedByName(t *testing.T) {
	newWeight := func(dtype string) rawTensor {
		return rawTensor{name: "a.weight", dtype: dtype, shape: []int{2, 2}, data: oneToFourInE4M3}
	}
	newParameter := func(name string) rawTensor { return newScaleTensor("a." + name) }
	exponentScale := rawTensor{name: "a.weight_scale", dtype: "U8", shape: []int{2, 1}, data: "ab"}
	blockScale := rawTensor{name: "a.weight_scale", dtype: "F16", shape: []int{1, 2}, data: "abcd"}
	for expected, tensors := range map[string][]rawTensor{
		"nf4": {newWeight("U8"), newParameter("weight.absmax"), newParameter("weight.quant_state.bitsandbytes__nf4")},

		"nvfp4":            {newWeight("U8"), newParameter("weight_scale"), newParameter("weight_scale_2")},
		"to int8":          {newWeight("I8"), newParameter("scale_weight")},
		"Nunchaku":         {newParameter("qweight"), newParameter("wscales")},
		"F8_E4M3FNUZ":      {newWeight("F8_E4M3FNUZ")},
		"mxfp8":            {newWeight("F8_E4M3"), exponentScale},
		"for each block":   {newWeight("F8_E4M3"), blockScale},
		`with a "scale"`:   {newWeight("F8_E4M3"), newParameter("scale")},
		"without a weight": {newParameter("weight_scale")},
	} {
		_, err := openRawTensors(tensors...)
		message := fmt.Sprint(err)
		if !strings.Contains(message, expected) || !strings.Contains(message, supportedFormatHint) {
			t.Errorf("error = %v, expected %q and the hint", err, expected)
		}
	}
}
