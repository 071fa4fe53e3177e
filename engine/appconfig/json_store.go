package appconfig

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"eddy/engine/fsutil"
)

const storeVersion = 1

// A JSONStore is the path of a JSON file, which several Eddy processes may update concurrently.
type JSONStore[T any] string

// A versionedContent is the top-level object of a JSONStore's file.
type versionedContent[T any] struct {
	Version int `json:"version"`
	Content T   `json:"content"`
}

// Load returns the file's content. It returns the zero value if the file is missing, and also an error if the file is
// unreadable, corrupt or of another version.
func (s JSONStore[T]) Load() (T, error) {
	var zero T
	var stored versionedContent[T]
	fileName := filepath.Base(string(s))
	err := fsutil.NewOSDirectory(filepath.Dir(string(s))).ReadJSON(fileName, &stored)
	if corrupt, ok := errors.AsType[fsutil.CorruptJSONError](err); ok {
		return zero, fmt.Errorf("%s is corrupt (%w); fix it, or delete it to reset it", corrupt.Path, corrupt.Cause)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return zero, nil
	case err != nil:
		return zero, err
	case stored.Version != storeVersion:
		return zero, fmt.Errorf("%s is not in a version that this Eddy reads; update Eddy", fileName)
	}
	return stored.Content, nil
}

// Update applies modify to the file's current content, under a file lock. If Load fails, the file is backed up and
// modify receives the zero value.
func (s JSONStore[T]) Update(modify func(*T)) error {
	return fsutil.RunWithFileLock(filepath.Dir(string(s)), func() error {
		content, loadErr := s.Load()
		if loadErr != nil {
			if err := fsutil.BackUpCorruptFile(string(s)); err != nil {
				return err
			}
		}
		modify(&content)
		return s.Save(content)
	})
}

// Save replaces the file's content without a lock. Use Update for a file that other Eddy processes modify.
func (s JSONStore[T]) Save(content T) error {
	stored := versionedContent[T]{Version: storeVersion, Content: content}
	return fsutil.WriteFileAtomic(string(s), fsutil.NewJSONWriteFunc(stored))
}

// PrependRecent returns a most-recently-used list that starts with newest and has at most maxLength items.
// It modifies the elements of items.
func PrependRecent(items []string, newest string, maxLength int) []string {
	others := slices.DeleteFunc(items, func(item string) bool { return item == newest })
	return append([]string{newest}, others[:min(len(others), maxLength-1)]...)
}
