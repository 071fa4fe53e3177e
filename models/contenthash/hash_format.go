// Package contenthash computes A1111's abbreviated hashes of models, LoRAs, VAEs and embeddings.
package contenthash

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"sync"

	"eddy/engine"
	"eddy/engine/filehash"
	"eddy/engine/fsutil"
	"eddy/engine/weights"
	"eddy/models/diffusers"
	"eddy/models/discovery"
)

// A Format is one of A1111's abbreviations of a SHA-256 hash.
type Format struct {
	digitCount  int
	skipsHeader bool // of a safetensors file, so that edits to its metadata keep the hash
}

// The formats, each with the generation parameters that use it.
var (
	FileFormat      = Format{digitCount: 10}                    // Model hash and VAE hash
	TensorFormat    = Format{digitCount: 12, skipsHeader: true} // Lora hashes
	EmbeddingFormat = Format{digitCount: 12}                    // TI hashes
)

// DetectFormat reports false for a hash that Eddy cannot compute, such as the 8 digits of early A1111 versions.
// Some programs write the hash of a LoRA's entire file, or of a model's tensors.
func DetectFormat(kind discovery.Kind, hash string) (Format, bool) {
	switch {
	case len(hash) == FileFormat.digitCount:
		return FileFormat, true
	case kind == discovery.Embedding:
		return EmbeddingFormat, len(hash) == EmbeddingFormat.digitCount
	}
	return TensorFormat, len(hash) == TensorFormat.digitCount
}

// NewHasher returns the Hasher for the current state of the file or directory at path.
func (f Format) NewHasher(path string, readLayout diffusers.LayoutReader) engine.Hasher {
	section, err := f.SelectSection(path)
	if err == nil && section.Info.IsDir() {
		return f.NewDirectoryHasher(fsutil.NewOSDirectory(path), readLayout)
	}
	return func(ctx context.Context) (string, error) {
		if err != nil {
			return "", err
		}
		hash, err := section.ComputeSHA256(ctx)
		return f.abbreviateHash(hash), err
	}
}

func (f Format) abbreviateHash(hash string) string { return hash[:min(len(hash), f.digitCount)] }

// weightsFileNames are those of a LoRA's or a VAE's weights within its directory, in order of precedence.
var weightsFileNames = []string{
	"adapter_model.safetensors", "pytorch_lora_weights.safetensors", diffusers.WeightsBaseName + ".safetensors",
}

// SelectSection returns the bytes that the hash covers. For a pipeline, or weights in shards, it is the directory.
func (f Format) SelectSection(path string) (section filehash.FileSection, err error) {
	directory := fsutil.NewOSDirectory(path)
	section.Path = directory.Name
	index := slices.IndexFunc(weightsFileNames, directory.HasEntry)
	if index >= 0 && !directory.HasEntry(diffusers.IndexFileName) {
		section.Path = directory.JoinPath(weightsFileNames[index])
	}
	section.Info, err = os.Stat(section.Path)
	if err != nil || !f.skipsHeader || !diffusers.SafetensorsPattern.MatchString(section.Path) {
		return section, err
	}
	section.Offset, err = readTensorOffset(section.Path)
	return section, err
}

// readTensorOffset returns the offset at which the header of a safetensors file ends.
func readTensorOffset(path string) (int64, error) {
	file, _, err := fsutil.OpenRegularFile(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	var headerSize int64
	err = binary.Read(file, binary.LittleEndian, &headerSize)
	return int64(binary.Size(headerSize)) + headerSize, err
}

// NewDirectoryHasher combines the digests of the weights files. A1111 defines no hash for a directory,
// and loading the weights has already computed those digests.
func (f Format) NewDirectoryHasher(directory fsutil.Directory, readLayout diffusers.LayoutReader) engine.Hasher {
	computeHash := sync.OnceValues(func() (string, error) {
		hasher := sha256.New()
		for _, name := range ListWeightsFiles(directory, readLayout) {
			digest, err := filehash.ComputeDigest(directory, name)
			if err != nil {
				return "", err
			}
			hasher.Write([]byte(digest))
		}
		return f.abbreviateHash(fmt.Sprintf("%x", hasher.Sum(nil))), nil
	})
	return func(context.Context) (string, error) { return computeHash() }
}

// ListWeightsFiles omits the variants that a pipeline does not read, so that downloading one keeps the hash.
func ListWeightsFiles(directory fsutil.Directory, readLayout diffusers.LayoutReader) (names []string) {
	if layout, err := readLayout(directory); err == nil {
		names, _ = layout.ListFiles(directory)
	}
	if !slices.ContainsFunc(names, IsWeightsFile) {
		topNames, _ := fs.Glob(directory, "*")
		nestedNames, _ := fs.Glob(directory, "*/*")
		names = slices.Concat(topNames, nestedNames)
	}
	return slices.Sorted(slices.Values(diffusers.FilterFiles(names, IsWeightsFile)))
}

// IsWeightsFile reports whether name is that of a safetensors, GGUF or PyTorch file, or of an Optimum ONNX export.
func IsWeightsFile(name string) bool {
	return diffusers.IsTensorFile(name) || diffusers.ONNXExportPattern.MatchString(path.Base(name))
}

// ReadDeclaredHash returns the hash of the tensors according to the file's header, or "".
// A1111 trusts that value, although merging or resizing a LoRA can leave it stale.
func ReadDeclaredHash(path string) string {
	file, err := weights.OpenPath(path)
	if err != nil {
		return ""
	}
	return file.Metadata["sshs_model_hash"]
}
