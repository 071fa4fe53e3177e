package imagestore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"eddy/engine/storage"
)

// Usage describes the persisted files.
type Usage struct {
	Directory string `json:"directory"`
	FileCount int    `json:"files"`
	ByteCount int64  `json:"bytes"`
}

func (u Usage) String() string {
	return fmt.Sprintf("%s in %s", humanize.Bytes(uint64(u.ByteCount)), english.Plural(u.FileCount, "file", ""))
}

// MeasureUsage counts the persisted files and their bytes.
func MeasureUsage() (Usage, error) {
	stored, err := listFiles()
	usage := Usage{Directory: storage.GetInitImageDirectory(), FileCount: len(stored)}
	for _, info := range stored {
		usage.ByteCount += info.Size()
	}
	return usage, err
}

// Clear deletes the persisted files. It leaves any other file in the directory.
func Clear() error {
	stored, err := listFiles()
	for _, info := range stored {
		err = errors.Join(err, os.Remove(resolvePath(info.Name())))
	}
	return err
}

// RestrictPermissions makes the directory and its files accessible to the owner alone.
// Version 1 copies, and files copied from another computer, have default permissions.
func RestrictPermissions() {
	restrictPath(storage.GetInitImageDirectory(), directoryPermissions)
	stored, _ := listFiles() // reading a file reports an inaccessible directory
	for _, info := range stored {
		if info.Mode().Perm() != filePermissions {
			restrictPath(resolvePath(info.Name()), filePermissions)
		}
	}
}

func listFiles() (stored []fs.FileInfo, err error) {
	entries, err := os.ReadDir(storage.GetInitImageDirectory())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && IsValidName(info.Name()) {
			stored = append(stored, info)
		}
	}
	return stored, err
}
