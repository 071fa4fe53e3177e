package weights_test

import (
	"bytes"
	"os"
	"testing"

	"eddy/engine/fsutil/fsutiltest"
	"eddy/engine/weights"
	"eddy/engine/weights/weightstest"
)

// assertReadsSafely opens content, and reads each tensor in full and as two ranges of rows.
func assertReadsSafely(t *testing.T, content []byte) {
	t.Helper()
	keyMapping := weights.KeyMapping{"a": {{Name: "q", RowCount: 1}, {Name: "k"}}}
	fsutiltest.AssertBoundedAllocation(t, len(content), func() {
		source, err := weights.OpenFile(fsutiltest.NewMemoryDirectory(map[string][]byte{"file": content}), "file")
		if err == nil {
			assertTensorsMatchShapes(t, source)
			assertTensorsMatchShapes(t, keyMapping.MapSource(source))
		}
	})
}

func FuzzGGUF(f *testing.F) {
	for dtype := range weightstest.GGUFTypeNumbers {
		raw := weightstest.RawTensor{Name: "a.weight", DType: dtype, Shape: []int{16, 16}, Data: make([]byte, 1024)}
		f.Add(weightstest.EncodeGGUF(map[string]string{"general.architecture": "flux"}, raw))
	}
	for _, name := range []string{"t5encoder", "qwen3", "types"} {
		content, err := os.ReadFile("testdata/" + name + ".gguf")
		if err != nil {
			f.Fatal(err)
		}
		f.Add(content)
	}
	f.Fuzz(assertReadsSafely)
}

// FuzzComfyFormats mutates the marker, dtypes and shapes of a layer whose byte ranges stay valid, so that most inputs
// reach the decoders.
func FuzzComfyFormats(f *testing.F) {
	const rotatedMarker = `{"format":"int8_tensorwise","params":{"convrot":true,"convrot_groupsize":16}}`
	f.Add(rotatedMarker, "I8", "F32", []byte{3, 32, 3, 1, 1, 0})
	f.Add(`{"format":"int8_tensorwise"}`, "I8", "F32", []byte{2, 5, 1, 1, 1, 5})
	f.Add(`{"format":"nvfp4"}`, "U8", "F8_E4M3", []byte{16, 40, 128, 8, 1, 80})
	f.Add(`{"format":"mxfp8"}`, "F8_E4M3", "U8", []byte{40, 160, 128, 8, 0, 0})
	f.Add(`{"format":"float8_e5m2"}`, "F8_E5M2", "F32", []byte{2, 2, 1, 1, 0, 2})
	f.Fuzz(func(t *testing.T, marker, weightDType, scaleDType string, lengthBytes []byte) {
		var lengths [6]int
		for i, length := range lengthBytes[:min(len(lengthBytes), len(lengths))] {
			lengths[i] = int(length)
		}
		tensors := []weightstest.RawTensor{
			weightstest.NewComfyMarker("a", marker),
			newFilledMatrix("a.weight", weightDType, lengths[0], lengths[1]),
			newFilledMatrix("a.weight_scale", scaleDType, lengths[2], lengths[3]),
		}
		if weightDType == "U8" {
			tensors = append(tensors, newFilledMatrix("a.weight_scale_2", "F32", 1, lengths[4]))
		}
		if lengths[5] > 0 {
			tensors = append(tensors, newFilledMatrix("a.pre_quant_scale", "F32", 1, lengths[5]))
		}
		assertReadsSafely(t, weightstest.EncodeSafetensors(tensors...))
	})
}

func newFilledMatrix(name, dtype string, rowCount, columnCount int) weightstest.RawTensor {
	element := []byte{0x3c}
	if dtype == "F32" {
		element = bytes.Repeat(element, 4)
	}
	data := bytes.Repeat(element, rowCount*columnCount)
	return weightstest.RawTensor{Name: name, DType: dtype, Shape: []int{rowCount, columnCount}, Data: data}
}
