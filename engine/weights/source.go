// Package weights reads a network's tensors lazily, one at a time, from safetensors, GGUF and PyTorch files.
package weights

import (
	"fmt"

	"eddy/engine/fsutil"
	"eddy/engine/tensor"
)

// A Source is a set of named tensors.
type Source interface {
	// Name identifies the source in error messages.
	Name() string
	// Shapes maps each tensor name to its shape. The caller must not modify the result.
	Shapes() map[string][]int
	// Read returns a tensor, converted to float32.
	Read(name string) (tensor.Tensor, error)
	// IsQuantized reports whether a tensor is stored as integers or with a scale for each block. It is false for
	// float8 with at most a scale for each row, which is converted like the other floating-point types.
	IsQuantized(name string) bool
	// Digest returns a hash of the content.
	Digest() (string, error)
	// Fingerprint identifies the source without reading its content. It is fixed when the files are opened, and does
	// not reflect later changes to them.
	Fingerprint() string
}

// Open opens the weights that diffusers or transformers saved in directory under baseName, as a single file or
// sharded, in the default or the fp16 variant. It prefers safetensors to PyTorch files.
func Open(directory fsutil.Directory, baseName string) (Source, error) {
	pytorchBaseName := baseName
	if baseName == "model" { // transformers names its two formats differently
		pytorchBaseName = "pytorch_model"
	}
	formats := []struct{ baseName, extension string }{
		{baseName: baseName, extension: ".safetensors"},
		{baseName: pytorchBaseName, extension: ".bin"},
	}
	for _, format := range formats {
		for _, variant := range []string{"", ".fp16"} {
			fileName := format.baseName + variant + format.extension
			if directory.HasEntry(fileName) {
				return OpenFile(directory, fileName)
			}
			indexName := format.baseName + format.extension + ".index" + variant + ".json"
			if directory.HasEntry(indexName) {
				return openShards(directory, indexName)
			}
		}
	}
	return OpenFile(directory, baseName+".safetensors") // fails with an error that names the missing file
}

// EmptySource has no tensors. It is for a network whose weights are all graph inputs.
var EmptySource Source = shardedSource{name: "a network without stored weights"}

// ReadAll reads every tensor of source.
func ReadAll(source Source) (map[string]tensor.Tensor, error) {
	tensors := map[string]tensor.Tensor{}
	for name := range source.Shapes() {
		value, err := source.Read(name)
		if err != nil {
			return nil, err
		}
		tensors[name] = value
	}
	return tensors, nil
}

// HasQuantizedTensors reports whether some tensor of source is quantized.
func HasQuantizedTensors(source Source) bool {
	for name := range source.Shapes() {
		if source.IsQuantized(name) {
			return true
		}
	}
	return false
}

func newMissingTensorError(source Source, name string) error {
	return fmt.Errorf("%s has no tensor %q", source.Name(), name)
}
