package weights

import (
	"encoding/binary"
	"strings"
	"testing"
	"testing/fstest"

	"eddy/engine/fsutil"
	"eddy/engine/tensor"
	"eddy/engine/weights/weightstest"
)

// joinSafetensors returns the content of a safetensors file, without validating header or data.
func joinSafetensors(header, data string) string {
	return string(binary.LittleEndian.AppendUint64(nil, uint64(len(header)))) + header + data
}

func newMemoryDirectory(contents map[string]string) fsutil.Directory {
	fsys := fstest.MapFS{}
	for name, content := range contents {
		fsys[name] = &fstest.MapFile{Data: []byte(content)}
	}
	return fsutil.Directory{FS: fsys, Name: "net"}
}

func openContent(content string) (*File, error) {
	return OpenFile(newMemoryDirectory(map[string]string{"file": content}), "file")
}

// In validContent, the tensors a, b and c each have the values 1.5 and −2.
var validContent = joinSafetensors(`{"__metadata__":{"format":"pt"},
	"a":{"dtype":"F32","shape":[2],"data_offsets":[0,8]},
	"b":{"dtype":"F16","shape":[1,2],"data_offsets":[8,12]},
	"c":{"dtype":"BF16","shape":[2],"data_offsets":[12,16]},
	"ids":{"dtype":"I8","shape":[1],"data_offsets":[16,17]}}`,
	"\x00\x00\xc0\x3f\x00\x00\x00\xc0"+"\x00\x3e\x00\xc0"+"\xc0\x3f\x00\xc0"+"\x01")

var sampleKeyMapping = KeyMapping{
	"fused": {{Name: "q", RowCount: 1}, {Name: "k", RowCount: 1}, {Name: "mlp", RowCount: 2}},
	"last":  {{Name: "out", HasSwappedHalves: true}},
	"norm":  {{Name: "norm_q"}},
}

// newArangeSource returns a file in which each element equals its row-major index.
func newArangeSource(t *testing.T, shapes map[string][]int) Source {
	t.Helper()
	tensors := map[string]tensor.Tensor{}
	for name, shape := range shapes {
		tensors[name] = tensor.New(shape...)
		for i := range tensors[name].Data {
			tensors[name].Data[i] = float32(i)
		}
	}
	var content strings.Builder
	if err := EncodeSafetensors(tensors, nil)(&content); err != nil {
		t.Fatal(err)
	}
	source, err := openContent(content.String())
	if err != nil {
		t.Fatal(err)
	}
	return source
}

// A rawTensor is a tensor whose data is already encoded in its dtype.
type rawTensor struct {
	name  string
	dtype string
	shape []int
	data  string
}

func openRawTensors(tensors ...rawTensor) (*File, error) {
	var converted []weightstest.RawTensor
	for _, raw := range tensors {
		converted = append(converted,
			weightstest.RawTensor{Name: raw.name, DType: raw.dtype, Shape: raw.shape, Data: []byte(raw.data)})
	}
	return openContent(string(weightstest.EncodeSafetensors(converted...)))
}
