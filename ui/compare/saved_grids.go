package compare

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"eddy/engine/appconfig"
	"eddy/engine/fsutil"
	"eddy/engine/gallery"
	"eddy/engine/sweep"
)

// A gridContent identifies what an image grid shows.
type gridContent struct {
	axisKeys []string
	labels   []string            // of the columns, then the rows
	cells    map[sweep.Cell]bool // the finished ones
}

// A savedGrid is an image grid that this window has written to the gallery.
type savedGrid struct {
	gridContent
	path        string
	fileInfo    fs.FileInfo // as written
	isRequested bool        // the user pressed Grid for it, so none of its cells may be dropped
}

// savedGrids keeps one file for each comparison. Only the disk queue accesses it.
type savedGrids struct {
	config *appconfig.Provider
	grids  []*savedGrid
}

// saveGrid returns the path of a file that shows content. That is an existing file with equal content, or else the
// overwritten file of an earlier version of the comparison, or else a new file.
func (s *savedGrids) saveGrid(
	title string, content gridContent, writePNG fsutil.WriteFunc, isRequested bool,
) (string, error) {
	index := slices.IndexFunc(s.grids, func(saved *savedGrid) bool {
		return s.isInGallery(saved.path) && saved.hasContent(content)
	})
	if index >= 0 {
		saved := s.grids[index]
		saved.isRequested = saved.isRequested || isRequested
		return saved.path, nil
	}
	saved := &savedGrid{}
	index = slices.IndexFunc(s.grids, func(saved *savedGrid) bool {
		return s.isInGallery(saved.path) && saved.isReplaceableBy(content)
	})
	if index >= 0 {
		saved = s.grids[index]
	}
	if err := saved.writeFile(s.config.Get().OutputDirectory, title, writePNG); err != nil {
		return "", err
	}
	saved.gridContent = content
	saved.isRequested = saved.isRequested || isRequested
	if index < 0 {
		s.grids = slices.Insert(s.grids, 0, saved)
	}
	return saved.path, nil
}

// isInGallery is false for a path that was written before the preferences moved the gallery.
func (s *savedGrids) isInGallery(path string) bool {
	return filepath.Dir(path) == filepath.Clean(s.config.Get().OutputDirectory)
}

func (s *savedGrid) writeFile(outputDirectory, title string, writePNG fsutil.WriteFunc) (err error) {
	if s.path == "" {
		s.path, err = gallery.AddImageFile(outputDirectory, title+" compared", writePNG)
	} else {
		err = fsutil.WriteFileAtomic(s.path, writePNG)
	}
	if err != nil {
		return err
	}
	s.fileInfo, err = os.Stat(s.path)
	return err
}

func (s *savedGrid) hasContent(content gridContent) bool {
	return slices.Equal(s.labels, content.labels) && maps.Equal(s.cells, content.cells) && s.statFile() != nil
}

// isReplaceableBy reports whether content is a later version of the same comparison: it shares a cell, and keeps
// every axis. A file that has changed since it was written, such as a favorite, is never replaced.
func (s *savedGrid) isReplaceableBy(content gridContent) bool {
	sharedCount := 0
	for c := range s.cells {
		if content.cells[c] {
			sharedCount++
		}
	}
	dropsAxis := slices.ContainsFunc(s.axisKeys, func(key string) bool {
		return !slices.Contains(content.axisKeys, key)
	})
	dropsCell := sharedCount < len(s.cells)
	if sharedCount == 0 || dropsAxis || dropsCell && s.isRequested {
		return false
	}
	current := s.statFile()
	return current != nil && current.Size() == s.fileInfo.Size() && current.ModTime().Equal(s.fileInfo.ModTime())
}

// statFile returns nil if the file has been moved or deleted.
func (s *savedGrid) statFile() fs.FileInfo {
	info, err := os.Stat(s.path)
	if err != nil {
		return nil
	}
	return info
}
