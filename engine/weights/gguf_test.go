package weights

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"eddy/engine/fsutil/fsutiltest"
	"eddy/engine/weights/weightstest"
)

func TestEveryTruncationOfGGUFIsRejected(t *testing.T) {
	content, err := os.ReadFile("testdata/qwen3.gguf")
	if err != nil {
		t.Fatal(err)
	}
	for size := len("GGUF"); size < len(content); size++ {
		_, err := openContent(string(content[:size]))
		expected := fmt.Sprint("file ends after ", size)
		if !errors.Is(err, io.ErrUnexpectedEOF) || !strings.Contains(err.Error(), expected) {
			t.Fatalf("%d bytes: error = %v", size, err)
		}
	}
}

func TestInvalidGGUFIsRejectedWithCauseAndBoundedAllocation(t *testing.T) {
	const (
		hugeCount         = 1 << 50
		int32Type  uint32 = 5
		stringType uint32 = 8
		arrayType  uint32 = 9
	)
	encodeHeader := func(tensorCount, metadataCount int, fields ...any) []byte {
		preamble := weightstest.EncodeGGUFPreamble(tensorCount, metadataCount)
		return append(preamble, weightstest.EncodeFields(fields...)...)
	}
	encodeTensor := func(dtype string, shape ...int) []byte {
		return weightstest.EncodeGGUF(nil, weightstest.RawTensor{Name: "a", DType: dtype, Shape: shape})
	}
	scalarFields := func(name string) []any { return []any{name, uint32(0), uint32(0), 0} }
	shapeFields := []any{"comfy.gguf.orig_shape.a", arrayType, int32Type, 1, int32(2)}
	for _, testCase := range []struct {
		expected string
		content  []byte
	}{
		{expected: "quantized to GGUF's IQ4_XS, which Eddy cannot read", content: encodeTensor("IQ4_XS", 256)},
		{expected: "quantized to GGUF's type 999", content: encodeHeader(1, 0, "a", uint32(0), uint32(999), 0)},
		{expected: "version is 1,", content: weightstest.EncodeFields([]byte("GGUF"), uint32(1), 0, 0)},
		{expected: "tensor count of 1125899906842624", content: encodeHeader(hugeCount, 0)},
		{expected: "metadata count of", content: encodeHeader(0, hugeCount)},
		{expected: "name length of", content: encodeHeader(0, 1, hugeCount)},
		{expected: "field size of", content: encodeHeader(0, 1, "key", stringType, hugeCount)},
		{expected: "within its GGUF header", content: encodeHeader(0, 1, "key", stringType, 90_000_000)},
		{expected: "within its GGUF header", content: encodeHeader(0, 1, "key", arrayType, stringType, 90_000_000)},
		{expected: "array length of", content: encodeHeader(0, 1, "key", arrayType, int32Type, hugeCount)},
		{expected: "value type 9", content: encodeHeader(0, 1, "key", arrayType, arrayType, 1)},
		{expected: "tensor rank of", content: encodeHeader(1, 0, "a", uint32(1<<31))},
		{expected: "tensor offset of", content: encodeHeader(1, 0, "a", uint32(0), uint32(0), -1)},
		{expected: "tensor dimension of", content: encodeTensor("F32", 1<<30, 1<<30, 1<<4)},
		{expected: "of 4000000096 bytes", content: encodeTensor("F32", 1000, 1000, 1000)},
		{expected: "not complete blocks of Q4_K", content: encodeTensor("Q4_K", 3, 32)},
		{expected: "orig_shape [2]", content: encodeHeader(1, 1, slices.Concat(shapeFields, scalarFields("a"))...)},
		{expected: "two tensors", content: encodeHeader(2, 0, slices.Concat(scalarFields("a"), scalarFields("a"))...)},
		{expected: "overlap", content: encodeHeader(2, 0, slices.Concat(scalarFields("a"), scalarFields("b"))...)},
		{expected: "general.alignment", content: weightstest.EncodeGGUF(map[string]string{"general.alignment": "0"})},
	} {
		fsutiltest.AssertBoundedAllocation(t, len(testCase.content), func() {
			if _, err := openContent(string(testCase.content)); !strings.Contains(fmt.Sprint(err), testCase.expected) {
				t.Errorf("error = %v, expected %q", err, testCase.expected)
			}
		})
	}
}

func TestLlamaCppNamesAreMappedOnlyForKnownArchitectures(t *testing.T) {
	const storedName = "blk.12.attn_q.weight"
	for _, testCase := range []struct{ architecture, ropeTheta, expected string }{
		{architecture: "qwen3", ropeTheta: "1000000", expected: "model.layers.12.self_attn.q_proj.weight"},
		{architecture: "qwen3vl", expected: "model.language_model.layers.12.self_attn.q_proj.weight"},
		{architecture: "qwen3", ropeTheta: "5000000", expected: storedName},
		{architecture: "llama", expected: storedName},
		{architecture: "t5encoder", expected: storedName},
	} {
		metadata := map[string]string{
			"general.architecture": testCase.architecture,
			"qwen3.rope.freq_base": testCase.ropeTheta,
		}
		if actual := selectLlamaCppNaming(metadata).mapTensorName(storedName); actual != testCase.expected {
			t.Errorf("%v: name = %s, expected %s", metadata, actual, testCase.expected)
		}
	}
}
