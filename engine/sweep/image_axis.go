package sweep

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"eddy/engine/fsutil"
	"eddy/engine/request"
)

const (
	// noImagesValue is the axis value for a cell without reference images.
	noImagesValue = "none"
	// imagePathSeparator separates the files of one axis value.
	imagePathSeparator = "+"
)

// withImportedImages returns s with the files of its reference image axis in the image store.
func (s Sweep) withImportedImages() (Sweep, error) {
	var columnErr, rowErr error
	s.ColumnAxes, columnErr = importImageAxes(s.ColumnAxes)
	s.RowAxes, rowErr = importImageAxes(s.RowAxes)
	return s, errors.Join(columnErr, rowErr)
}

func importImageAxes(axes []Axis) ([]Axis, error) {
	imported := slices.Clone(axes)
	for i, axis := range axes {
		if axis.Kind != request.KindImageList {
			continue
		}
		var err error
		imported[i], err = axis.importImages()
		if err != nil {
			return nil, err
		}
	}
	return imported, nil
}

// importImages returns a with names in the image store as values, and the names of the files as labels.
func (a Axis) importImages() (Axis, error) {
	pathLists := make([][]string, len(a.Values))
	for i, value := range a.Values {
		pathLists[i] = splitImagePaths(value)
	}
	allPaths := slices.Concat(pathLists...)
	imported := Axis{Setting: a.Setting}
	for _, paths := range pathLists {
		images, err := request.ImportImageList(paths)
		if err != nil {
			return Axis{}, err
		}
		if !slices.Contains(imported.Values, string(images)) {
			imported.Values = append(imported.Values, string(images))
			imported.labels = append(imported.labels, formatImageLabel(paths, allPaths))
		}
	}
	return imported, nil
}

// labelImageError prefixes an error about the value of a reference image axis with the file names of that value.
func (l layout) labelImageError(err error, cellIndex int) error {
	settingErr, _ := errors.AsType[request.SettingError](err)
	for _, axis := range l {
		if axis.Kind == request.KindImageList && axis.Key == settingErr.SettingKey {
			return fmt.Errorf("for %s, %w", axis.getLabel(cellIndex), err)
		}
	}
	return err
}

// splitImagePaths does not split the path of an existing file, whose name may contain the separator.
func splitImagePaths(value string) (paths []string) {
	if value == "" || strings.EqualFold(value, noImagesValue) {
		return nil
	}
	for parts := strings.Split(value, imagePathSeparator); len(parts) > 0; {
		partCount := len(parts)
		for partCount > 1 && !pathExists(joinPathParts(parts[:partCount])) {
			partCount--
		}
		paths = append(paths, joinPathParts(parts[:partCount]))
		parts = parts[partCount:]
	}
	return paths
}

func joinPathParts(parts []string) string {
	return strings.TrimSpace(strings.Join(parts, imagePathSeparator))
}

func pathExists(path string) bool {
	_, err := os.Stat(fsutil.ResolveUserPath(path))
	return err == nil
}

func formatImageLabel(paths, allPaths []string) string {
	if len(paths) == 0 {
		return "no reference image"
	}
	suffixes := make([]string, len(paths))
	for i, path := range paths {
		suffixes[i] = findUniquePathSuffix(path, allPaths)
	}
	return strings.Join(suffixes, " "+imagePathSeparator+" ")
}
