package weights

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"eddy/engine/tensor"
	"eddy/engine/weights/weightstest"
)

// The files in testdata are written by reference/quantization_vectors.py.
func openTestData(t *testing.T, name string) *File {
	t.Helper()
	file, err := OpenPath("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func readTensor(t *testing.T, source Source, name string) tensor.Tensor {
	t.Helper()
	value, err := source.Read(name)
	if err != nil {
		t.Fatal(err)
	}
	return value
}

// decodedFileNames maps each test file to the float32 file that the Python package converts it to.
var decodedFileNames = map[string]string{
	"types.gguf":        "types-decoded.safetensors",
	"comfy.safetensors": "comfy-decoded.safetensors",
	"t5encoder.gguf":    "t5encoder.safetensors",
	"qwen3.gguf":        "qwen3.safetensors",
}

func TestQuantizedFilesDecodeAsTheirPythonPackagesDo(t *testing.T) {
	for fileName, decodedFileName := range decodedFileNames {
		actual := openTestData(t, fileName)
		expected := openTestData(t, decodedFileName)
		if !reflect.DeepEqual(actual.Shapes(), expected.Shapes()) {
			t.Fatalf("%s has the shapes %v, expected %v", fileName, actual.Shapes(), expected.Shapes())
		}
		for name := range expected.Shapes() {
			relativeError := tensor.ComputeRelativeError(readTensor(t, actual, name), readTensor(t, expected, name))
			if !(relativeError < 1e-6) {
				t.Errorf("%s of %s has a relative error of %.2g", name, fileName, relativeError)
			}
		}
	}
}

func TestRangesOfQuantizedTensorsMatchTheFullTensor(t *testing.T) {
	for fileName := range decodedFileNames {
		file := openTestData(t, fileName)
		for name := range file.Shapes() {
			full := readTensor(t, file, name).Data
			for _, bounds := range [][2]int{{0, 2}, {1, len(full) - 1}, {len(full) / 2, len(full)}} {
				actual := make([]float32, bounds[1]-bounds[0])
				err := file.readRange(actual, name, bounds[0])
				if err != nil || !slices.Equal(actual, full[bounds[0]:bounds[1]]) {
					t.Errorf("the range %v of %s in %s differs, error = %v", bounds, name, fileName, err)
				}
			}
		}
	}
}

// The matrix spans several chunks and goroutines, and each row has another scale.
func TestLargeQuantizedMatrixDecodesToItsOriginal(t *testing.T) {
	original := tensor.NewTorchCPUGenerator(0).SampleNormal(700, 768)
	for format, content := range map[string][]byte{
		"Q8_0":    weightstest.EncodeGGUF(nil, weightstest.QuantizeToQ80("a.weight", original)...),
		"ConvRot": weightstest.EncodeSafetensors(weightstest.QuantizeToInt8ConvRot("a.weight", original)...),
	} {
		file, err := openContent(string(content))
		if err != nil {
			t.Fatal(err)
		}
		relativeError := tensor.ComputeRelativeError(readTensor(t, file, "a.weight"), original)
		if relativeError > 0.01 {
			t.Errorf("%s has a relative error of %.2g", format, relativeError)
		}
	}
}

func TestOnlyIntegerAndBlockFormatsCountAsQuantized(t *testing.T) {
	var floatLayers []string
	for _, fileName := range []string{"types.gguf", "comfy.safetensors"} {
		view := RenameTensors(openTestData(t, fileName), func(name string) string {
			return strings.TrimSuffix(name, ".weight")
		})
		layers := slices.Sorted(maps.Keys(view.Shapes()))
		floatLayers = append(floatLayers, slices.DeleteFunc(layers, view.IsQuantized)...)
	}
	expected := []string{"BF16", "F16", "F32", "float8_e4m3fn", "float8_e5m2"}
	if !slices.Equal(floatLayers, expected) {
		t.Errorf("layers that are not quantized = %v, expected %v", floatLayers, expected)
	}
}
