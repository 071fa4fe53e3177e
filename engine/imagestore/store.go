// Package imagestore holds the init images, masks and reference images that requests refer to by a content hash. So a
// saved image finds them after the originals move, reveals no path, and cannot refer to any other file.
//
// An imported file stays in memory until Persist writes it to storage.GetInitImageDirectory.
package imagestore

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"eddy/engine/fsutil"
	"eddy/engine/imageproc"
	"eddy/engine/storage"
)

const (
	directoryPermissions = 0o700
	filePermissions      = 0o600
)

var namePattern = regexp.MustCompile(`^[0-9a-f]{32}(-(image|mask)\.png|-image\.jpg|\.[a-z]{3,4})?$`)

// pendingFiles maps the path in the store to the content of each file that is imported but not persisted.
var pendingFiles sync.Map

// IsValidName reports whether name has the form of a name in the store.
func IsValidName(name string) bool { return namePattern.MatchString(name) }

// IsVersion1 reports whether name refers to a byte-identical copy of the user's file. The images that name one
// reproduce only with the mask rules and the color conversion of that format version.
func IsVersion1(name string) bool { return !strings.Contains(name, "-") }

// Contains reports whether name can be read.
func Contains(name string) bool {
	_, isPending := pendingFiles.Load(resolvePath(name))
	return IsValidName(name) && (isPending || fsutil.NewOSDirectory(storage.GetInitImageDirectory()).HasEntry(name))
}

// Read decodes the file called name, which must be valid. Errors refer to it by description.
func Read[T any](name, description string, decode func(imageproc.Source) (T, error)) (T, error) {
	if content, isPending := pendingFiles.Load(resolvePath(name)); isPending {
		return decodeSource(bytes.NewReader(content.([]byte)), description, decode)
	}
	return readFile(resolvePath(name), description, func(source imageproc.Source) (T, error) {
		if IsVersion1(name) {
			source = imageproc.WithVersion1Decoding(source)
		}
		return decode(source)
	})
}

// Persist writes those of names that are only in memory, readable by the owner alone.
func Persist(names ...string) error {
	for _, name := range names {
		path := resolvePath(name)
		content, isPending := pendingFiles.Load(path)
		if !isPending {
			continue
		}
		if err := writePrivateFile(path, content.([]byte)); err != nil {
			return fmt.Errorf("cannot store the init image, mask or reference image: %w", err)
		}
		pendingFiles.Delete(path)
	}
	return nil
}

// writePrivateFile restricts the directory first, which also protects the temporary file.
func writePrivateFile(path string, content []byte) error {
	directory := filepath.Dir(path)
	if err := os.MkdirAll(directory, directoryPermissions); err != nil {
		return err
	}
	restrictPath(directory, directoryPermissions)
	if err := fsutil.WriteFileAtomic(path, fsutil.NewBytesWriteFunc(content)); err != nil {
		return err
	}
	restrictPath(path, filePermissions)
	return nil
}

func restrictPath(path string, permissions fs.FileMode) {
	_ = os.Chmod(path, permissions) // some file systems have no permissions
}

func resolvePath(name string) string { return filepath.Join(storage.GetInitImageDirectory(), name) }

type decodeFunc[T any] = func(imageproc.Source) (T, error)

func readFile[T any](path, description string, decode decodeFunc[T]) (result T, err error) {
	file, stat, err := fsutil.OpenRegularFile(path)
	if err != nil {
		return result, err
	}
	defer file.Close()
	return decodeSource(io.NewSectionReader(file, 0, stat.Size()), description, decode)
}

func decodeSource[T any](source imageproc.Source, description string, decode decodeFunc[T]) (T, error) {
	result, err := decode(source)
	if err != nil {
		return result, fmt.Errorf("cannot use %s: %w", description, err)
	}
	return result, nil
}
