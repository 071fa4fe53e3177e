package weights

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"eddy/engine/weights/weightstest"
)

// BenchmarkDecode reads a 4096×4096 matrix in each format. The throughput counts the bytes of the file.
func BenchmarkDecode(b *testing.B) {
	const size = 4096
	newMatrix := func(name, dtype string, columnCount, byteCount int) weightstest.RawTensor {
		data := bytes.Repeat([]byte{0x3c}, byteCount)
		return weightstest.RawTensor{Name: "a." + name, DType: dtype, Shape: []int{size, columnCount}, Data: data}
	}
	contents := map[string][]byte{
		"ConvRot": weightstest.EncodeSafetensors(
			weightstest.NewComfyMarker("a", `{"format": "int8_tensorwise", "convrot": true}`),
			newMatrix("weight", "I8", size, size*size), newMatrix("weight_scale", "F32", 1, 4*size)),
		"nvfp4": weightstest.EncodeSafetensors(
			weightstest.NewComfyMarker("a", `{"format": "nvfp4"}`), newZeroParameter("weight_scale_2", "F32"),
			newMatrix("weight", "U8", size/2, size*size/2), newMatrix("weight_scale", "U8", size/16, size*size/16)),
		"mxfp8": weightstest.EncodeSafetensors(
			weightstest.NewComfyMarker("a", `{"format": "mxfp8"}`),
			newMatrix("weight", "F8_E4M3", size, size*size), newMatrix("weight_scale", "U8", size/32, size*size/32)),
	}
	bytesPer256Values := map[string]int{"F16": 512, "Q8_0": 272, "Q4_0": 144, "Q5_1": 192, "Q4_K": 144, "Q6_K": 210}
	for dtype, byteCount := range bytesPer256Values {
		contents[dtype] = weightstest.EncodeGGUF(nil, newMatrix("weight", dtype, size, size*size/256*byteCount))
	}
	for format, content := range contents {
		b.Run(format, func(b *testing.B) { benchmarkRead(b, content, size*size) })
	}
}

func benchmarkRead(b *testing.B, content []byte, elementCount int) {
	path := filepath.Join(b.TempDir(), "file")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		b.Fatal(err)
	}
	file, err := OpenPath(path)
	if err != nil {
		b.Fatal(err)
	}
	values := make([]float32, elementCount)
	b.SetBytes(int64(len(content)))
	for b.Loop() {
		if err := file.readRange(values, "a.weight", 0); err != nil {
			b.Fatal(err)
		}
	}
}
