package discovery

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"eddy/engine/fsutil"
)

const (
	searchPathsFileName = "folders.json"
	searchPathsVersion  = 1
)

type searchPathsFile struct {
	Version     int      `json:"version"`
	Directories []string `json:"folders"`
}

// ListSearchPaths returns the directories that the user has added, including those that are currently inaccessible.
func (s Scanner) ListSearchPaths() ([]string, error) {
	configDirectory := fsutil.NewOSDirectory(s.getDirectories().Config)
	var file searchPathsFile
	err := configDirectory.ReadJSON(searchPathsFileName, &file)
	if corrupt, ok := errors.AsType[fsutil.CorruptJSONError](err); ok {
		err = fmt.Errorf("%s is corrupt: %w", corrupt.Path, corrupt.Cause)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case file.Version > searchPathsVersion:
		return nil, fmt.Errorf("%s was written by a newer Eddy; update Eddy, "+
			"or delete that file and add your directories again", configDirectory.JoinPath(searchPathsFileName))
	case err != nil:
		return nil, fmt.Errorf("cannot read the list of model search paths; fix it, "+
			"or delete it and add your directories again (%w)", err)
	}
	return file.Directories, nil
}

// AddSearchPath adds directory to the search paths, and returns its absolute path.
func (s Scanner) AddSearchPath(directory string) (string, error) {
	directory = fsutil.ResolveUserPath(directory)
	if info, err := os.Stat(directory); err == nil && !info.IsDir() {
		return directory, fmt.Errorf("%s is a file; add the directory that contains it", directory)
	}
	if err := newWalker().walkRoot(directory, maxSearchDirectoryCount); err != nil {
		return directory, err
	}
	return directory, s.updateSearchPaths(func(paths []string) ([]string, error) {
		if slices.Contains(paths, directory) {
			return paths, nil
		}
		return append(paths, directory), nil
	})
}

// ErrNotSearchPath is wrapped by the error of RemoveSearchPath for a directory that was never added.
var ErrNotSearchPath = errors.New("is not a model search path")

// RemoveSearchPath removes directory from the search paths, without modifying its content.
func (s Scanner) RemoveSearchPath(directory string) error {
	directory = fsutil.ResolveUserPath(directory)
	return s.updateSearchPaths(func(paths []string) ([]string, error) {
		remaining := slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
			return fsutil.ResolveUserPath(path) == directory || isSameFile(path, directory)
		})
		if len(remaining) == len(paths) {
			return nil, fmt.Errorf("%s %w; `eddy models` lists them", directory, ErrNotSearchPath)
		}
		return remaining, nil
	})
}

// updateSearchPaths holds a file lock, since the GUI and the CLI share the file. An unreadable file is retained.
func (s Scanner) updateSearchPaths(update func([]string) ([]string, error)) error {
	configDirectory := s.getDirectories().Config
	return fsutil.RunWithFileLock(configDirectory, func() error {
		paths, err := s.ListSearchPaths()
		if err != nil {
			return err
		}
		paths, err = update(paths)
		if err != nil {
			return err
		}
		write := fsutil.NewJSONWriteFunc(searchPathsFile{Version: searchPathsVersion, Directories: paths})
		return fsutil.WriteFileAtomic(filepath.Join(configDirectory, searchPathsFileName), write)
	})
}
