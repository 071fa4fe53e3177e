package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"eddy/engine/fsutil"
	"eddy/engine/gallery"
)

// An outputPath is the value of --output: a directory, or a file in it.
type outputPath struct {
	directory  string
	filePath   string // "" if file names are generated
	isNumbered bool   // each image's number is appended to the base name of filePath
}

func (p *Program) parseOutputPath(path string, imageCount int) (outputPath, error) {
	fileInfo, err := os.Stat(path)
	extension := filepath.Ext(path)
	switch {
	case path == "":
		return outputPath{directory: p.getConfig().OutputDirectory}, nil
	case err == nil && fileInfo.IsDir():
		return outputPath{directory: path}, nil
	case strings.EqualFold(extension, ".png"):
		return outputPath{directory: filepath.Dir(path), filePath: path, isNumbered: imageCount > 1}, nil
	case extension == "" && path != "-":
		return outputPath{directory: path}, nil
	}
	return outputPath{}, newUsageErrorf(
		"cannot save to %s; end a file's name in .png, or a directory's in a slash", path)
}

// ensureWritable creates the directory, and detects an unusable path before any image is generated.
func (o outputPath) ensureWritable() error {
	if err := fsutil.EnsureWritableDirectory(o.directory); err != nil {
		return err
	}
	if o.filePath == "" {
		return nil
	}
	if _, err := os.Stat(o.filePath); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot save to %s: %w; choose another name", o.filePath, fsutil.UnwrapPathError(err))
	}
	return nil
}

// saveImage writes the image with imageIndex, and returns its path. It overwrites only a file that the user named.
func (o outputPath) saveImage(title string, encode fsutil.WriteFunc, imageIndex int) (string, error) {
	switch {
	case o.filePath == "":
		return gallery.AddImageFile(o.directory, title, encode)
	case o.isNumbered:
		extension := filepath.Ext(o.filePath)
		path := fmt.Sprintf("%s-%d%s", strings.TrimSuffix(o.filePath, extension), imageIndex+1, extension)
		return fsutil.WriteUniqueFile(path, encode)
	}
	return o.filePath, fsutil.WriteFileAtomic(o.filePath, encode)
}
