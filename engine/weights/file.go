package weights

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"

	"eddy/engine/filehash"
	"eddy/engine/fsutil"
	"eddy/engine/weights/gguf"
)

// A File is one safetensors, GGUF or PyTorch file.
// It is reopened for each tensor and never memory-mapped, so the user may replace it at any time.
type File struct {
	Metadata map[string]string // the string values under __metadata__ in a safetensors header, or those of GGUF

	directory fsutil.Directory
	name      string
	info      fs.FileInfo // from the time that the header was read
	dataStart int64       // the byte offset that tensorEntry.DataOffsets are relative to
	entries   map[string]tensorEntry
	shapes    map[string][]int
	scales    map[string][]weightScale // by weight name
}

// A tensorEntry locates a tensor in a File. Its JSON form is an entry of a safetensors header.
type tensorEntry struct {
	DType       string   `json:"dtype"`
	Shape       []int    `json:"shape"`
	DataOffsets [2]int64 `json:"data_offsets"`

	strides     []int         // in elements; nil for a contiguous tensor
	loadDecoder decoderLoader // nil unless the tensor is quantized
}

func (e tensorEntry) isReadable() bool { return isDecodable(e.DType) || e.loadDecoder != nil }

func (e tensorEntry) byteCount() int64 { return e.DataOffsets[1] - e.DataOffsets[0] }

// OpenPath calls OpenFile for the file at path.
func OpenPath(path string) (*File, error) {
	return OpenFile(fsutil.NewOSDirectory(filepath.Dir(path)), filepath.Base(path))
}

// OpenFile reads and validates the header of a safetensors or GGUF file, or the pickle of a PyTorch file.
func OpenFile(directory fsutil.Directory, name string) (*File, error) {
	reader, info, err := directory.OpenRegularFile(name)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	file := &File{
		directory: directory,
		name:      name,
		info:      info,
		entries:   map[string]tensorEntry{},
		shapes:    map[string][]int{},
		scales:    map[string][]weightScale{},
	}
	if err := file.readEntries(reader); err != nil {
		return nil, err
	}
	file.stripWrapperSegments()
	for tensorName, entry := range file.entries {
		file.shapes[tensorName] = entry.Shape
	}
	if err := file.resolveQuantization(reader); err != nil {
		return nil, err
	}
	return file, nil
}

// readEntries detects the file format and fills f.entries.
func (f *File) readEntries(reader io.ReaderAt) error {
	const leadingByteCount = 64
	leadingBytes := make([]byte, leadingByteCount)
	if _, err := reader.ReadAt(leadingBytes, 0); err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("cannot read %s: %w", f.Name(), fsutil.UnwrapPathError(err))
	}
	headerSize := binary.LittleEndian.Uint64(leadingBytes)
	if headerSize <= maxHeaderSize && leadingBytes[lengthPrefixSize] == '{' {
		return f.readSafetensorsEntries(reader, int64(headerSize))
	}
	if bytes.HasPrefix(leadingBytes, []byte(gguf.Signature)) {
		return f.readGGUFEntries(reader)
	}
	if hasPyTorchSignature(leadingBytes) {
		return f.readPyTorchEntries(reader, leadingBytes)
	}
	if err := DetectWrongFileType(f.Name(), leadingBytes[:min(f.info.Size(), leadingByteCount)]); err != nil {
		return err
	}
	return fmt.Errorf("%s is not a safetensors file, a GGUF file or a PyTorch pickle; download it again", f.Name())
}

// Name implements Source.
func (f *File) Name() string { return f.directory.JoinPath(f.name) }

// Shapes implements Source.
func (f *File) Shapes() map[string][]int { return f.shapes }

// IsQuantized implements Source.
func (f *File) IsQuantized(name string) bool { return f.entries[name].loadDecoder != nil }

// Digest implements Source.
func (f *File) Digest() (string, error) {
	digest, err := filehash.ComputeDigest(f.directory, f.name)
	if err != nil {
		return "", err
	}
	return digest, f.checkUnchanged()
}

// Fingerprint implements Source.
func (f *File) Fingerprint() string {
	return filehash.ComputeCacheKey(f.Name(), f.info.Size(), f.info.ModTime().UnixNano())
}

// checkUnchanged prevents data from two versions of the file from being combined.
func (f *File) checkUnchanged() error {
	if !f.directory.IsUnchanged(f.name, f.info) {
		return f.newChangedError()
	}
	return nil
}

func (f *File) newChangedError() error {
	return fmt.Errorf("%s changed while Eddy was reading it; try again", f.Name())
}
