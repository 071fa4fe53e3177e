package dataset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"eddy/engine/fsutil"
)

const maxReportedCaptionErrors = 5

// A SkippedEntry is a file, or a row of a metadata file, that is excluded from the dataset.
type SkippedEntry struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// A Dataset is the content of a directory, in the same order on every operating system.
type Dataset struct {
	Images  []Image        `json:"images"`
	Skipped []SkippedEntry `json:"skipped"`
}

// ScanDirectory reads directory recursively. If no image is usable, it returns an error and the skipped entries.
// Calls to onProgress, which may be nil, are serialized but may come from any goroutine.
func ScanDirectory(
	ctx context.Context, directory, cacheDirectory string, onProgress func(done, total int),
) (Dataset, error) {
	return newScanner(fsutil.ResolveUserPath(directory), cacheDirectory).scanDataset(ctx, directory, onProgress)
}

// ScanDirectoryLegacy is ScanDirectory with the rules of a run of format version 1: camera and date directories have
// repeat counts, masks are training images, an empty caption hides other sources, and no caption source is rejected.
func ScanDirectoryLegacy(
	ctx context.Context, directory, cacheDirectory string, onProgress func(done, total int),
) (Dataset, error) {
	legacyScanner := newScanner(fsutil.ResolveUserPath(directory), cacheDirectory)
	legacyScanner.isLegacy = true
	return legacyScanner.scanDataset(ctx, directory, onProgress)
}

func (s *scanner) scanDataset(ctx context.Context, userPath string, onProgress func(done, total int)) (Dataset, error) {
	if err := validateDirectory(userPath, s.root); err != nil {
		return s.Dataset, err
	}
	if err := s.walkTree(ctx); err != nil {
		return newEmptyDataset(), err
	}
	slices.SortFunc(s.Images, func(a, b Image) int { return comparePaths(a.Path, b.Path) })
	s.readMetadataFiles()
	if len(s.captionErrors) > 0 {
		reportedCount := min(len(s.captionErrors), maxReportedCaptionErrors)
		return newEmptyDataset(), errors.Join(s.captionErrors[:reportedCount]...)
	}
	if err := s.inspectImages(ctx, onProgress); err != nil {
		return newEmptyDataset(), err
	}
	if !s.isLegacy {
		s.skipMasks()
	}
	s.markDuplicates()
	slices.SortStableFunc(s.Skipped, func(a, b SkippedEntry) int { return comparePaths(a.Path, b.Path) })
	if len(s.Images) == 0 {
		return s.Dataset, fmt.Errorf("%s contains no image that Eddy can use: %s", s.root, s.describeUnusedFiles())
	}
	return s.Dataset, nil
}

// newEmptyDataset returns non-nil slices, which JSON encodes as [].
func newEmptyDataset() Dataset { return Dataset{Images: []Image{}, Skipped: []SkippedEntry{}} }

func validateDirectory(userPath, resolvedPath string) error {
	info, err := os.Stat(resolvedPath)
	switch {
	case strings.TrimSpace(userPath) == "":
		return errors.New("no directory is specified; choose the one that contains the images")
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("there is no directory %s; choose the one that contains the images", resolvedPath)
	case err != nil:
		return fmt.Errorf("cannot read %s: %w", resolvedPath, fsutil.UnwrapPathError(err))
	case !info.IsDir():
		const format = "%s is a file; choose the directory that contains the images, unpacked if they are in an archive"
		return fmt.Errorf(format, resolvedPath)
	}
	return nil
}

func (s *scanner) markDuplicates() {
	firstPathByDigest := map[string]string{}
	for i, image := range s.Images {
		if path, ok := firstPathByDigest[image.Digest]; ok {
			s.Images[i].addWarning("it is a duplicate of %s", s.formatRelativePath(path))
		} else {
			firstPathByDigest[image.Digest] = image.Path
		}
	}
}

// describeUnusedFiles summarizes the content of a directory without usable images.
func (s *scanner) describeUnusedFiles() string {
	const maxExamples = 3
	var clauses []string
	for _, skipped := range s.Skipped[:min(maxExamples, len(s.Skipped))] {
		path := s.formatRelativePath(skipped.Path)
		clauses = append(clauses, fmt.Sprintf("%s was skipped (%s)", path, skipped.Reason))
	}
	if omittedCount := len(s.Skipped) - maxExamples; omittedCount > 0 {
		clauses = append(clauses, fmt.Sprintf("so were %d more", omittedCount))
	}
	fileTypes := slices.Sorted(maps.Keys(s.ignoredCounts))
	slices.SortStableFunc(fileTypes, func(a, b string) int { return s.ignoredCounts[b] - s.ignoredCounts[a] })
	for _, fileType := range fileTypes[:min(maxExamples, len(fileTypes))] {
		clauses = append(clauses, fmt.Sprintf("it has %d × %s", s.ignoredCounts[fileType], fileType))
	}
	summary := cmp.Or(strings.Join(clauses, ", "), "it is empty")
	return summary + ". Choose a directory of JPEG, PNG, WebP, AVIF or HEIC files"
}
