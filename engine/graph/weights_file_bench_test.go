package graph

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"eddy/engine/appconfig/configtest"
	"eddy/engine/fsutil"
	"eddy/engine/graph/onnx"
	"eddy/engine/tensor"
	"eddy/engine/weights"
)

// benchmarkBlock has the matrix shapes of one of SDXL's widest transformer blocks, and a convolution of that width.
var benchmarkBlock = [][]int{
	{1280, 1280}, {1280, 1280}, {1280, 1280}, {1280, 1280}, {1280, 1280}, {1280, 2048}, {1280, 2048}, {1280, 1280},
	{10240, 1280}, {1280, 5120}, {1280, 1280, 3, 3},
}

const benchmarkBlockCount = 10 // 1 GB in float16

// BenchmarkFirstLoad times the stages of converting a float16 checkpoint for a GPU. Use -cpu to see how they scale.
func BenchmarkFirstLoad(b *testing.B) {
	directory := b.TempDir()
	source := writeBenchmarkCheckpoint(b, filepath.Join(directory, "model.safetensors"))
	outputPath := filepath.Join(directory, "converted")
	file := planTransposedFile(b, source)
	writeContent := func(w io.Writer) error { return file.WriteWeights(b.Context(), w, source) }
	runStage := func(name string, stage func(b *testing.B) error) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(file.ByteCount())
			for b.Loop() {
				if err := stage(b); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	runStage("digest", func(b *testing.B) error {
		configtest.SetHome(b, b.TempDir()) // an empty cache of digests
		_, err := source.Digest()
		return err
	})
	runStage("convert", func(*testing.B) error { return writeContent(io.Discard) })
	runStage("convert-and-store", func(*testing.B) error { return fsutil.WriteFileAtomic(outputPath, writeContent) })
}

func writeBenchmarkCheckpoint(b *testing.B, path string) weights.Source {
	values := make([]float32, 1<<20)
	for i := range values {
		values[i] = 0.02 * float32(rand.NormFloat64())
	}
	pattern := onnx.Float16.Encode(values)
	header := map[string]any{}
	dataSize := 0
	for i := range benchmarkBlockCount * len(benchmarkBlock) {
		shape := benchmarkBlock[i%len(benchmarkBlock)]
		offsets := []int{dataSize, dataSize + 2*tensor.CountElements(shape)}
		header[fmt.Sprintf("%03d", i)] = map[string]any{"dtype": "F16", "shape": shape, "data_offsets": offsets}
		dataSize = offsets[1]
	}
	return writeCheckpoint(b, path, func(w io.Writer) error {
		text, err := json.Marshal(header)
		if err == nil {
			_, err = w.Write(append(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text...))
		}
		for ; dataSize > 0 && err == nil; dataSize -= len(pattern) {
			_, err = w.Write(pattern[:min(dataSize, len(pattern))])
		}
		return err
	})
}

// planTransposedFile returns a float16 file of each matrix transposed, and each convolution with its channels last.
func planTransposedFile(tb testing.TB, source weights.Source) WeightsFile {
	axesByRank := map[int][]int{2: {1, 0}, 4: {0, 2, 3, 1}}
	g, err := Build(func(g *Graph) (outputs []Value) {
		for name, shape := range source.Shapes() {
			transposed := g.DeclareWeight(name, shape...).Transpose(axesByRank[len(shape)]...)
			outputs = append(outputs, g.DeclareInputLike("input "+name, transposed).Add(transposed))
		}
		return outputs
	})
	if err != nil {
		tb.Fatal(err)
	}
	return g.Lower(Target{Precision: Float16}).Weights
}
