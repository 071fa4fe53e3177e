package dataset

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"eddy/engine/fsutil"
	"eddy/engine/imageproc"
)

// maxFileCount applies to entries of every type, so that a scan of an entire drive ends soon.
const maxFileCount = 1_000_000

var (
	// Entries that operating systems and network drives create, besides names that start with a dot.
	systemFileNames = []string{
		"thumbs.db", "desktop.ini", "__macosx", "@eadir", "$recycle.bin", "system volume information",
	}

	// The names that kohya's and DreamBooth's guides give to the directory of regularization images.
	regularizationDirectoryPattern = regexp.MustCompile(
		`(?i)^((reg|regulari[sz]ation)([_ -]?(images?|imgs?|data|dir))?|class[_ -](images|data))$`)
)

// A scanner collects the files under root into a Dataset.
type scanner struct {
	Dataset
	root               string
	cacheDirectory     string
	isLegacy           bool // see ScanDirectoryLegacy
	remainingFileCount int
	visitedDirectories map[string]bool // with symlinks resolved
	directoryLinks     []directoryInfo
	metadataPaths      []string
	ignoredCounts      map[string]int   // by file type
	captionErrors      []error          // ambiguous caption sources; any one fails the scan
	malformedRows      map[string]error // the first of each metadata file, by its path
}

// A directoryInfo is a directory with the defaults that its name sets for its images.
type directoryInfo struct {
	path, class, caption string
	repeats              int
}

func newScanner(root, cacheDirectory string) *scanner {
	return &scanner{
		Dataset:            newEmptyDataset(),
		root:               root,
		cacheDirectory:     cacheDirectory,
		remainingFileCount: maxFileCount,
		visitedDirectories: map[string]bool{},
		ignoredCounts:      map[string]int{},
		malformedRows:      map[string]error{},
	}
}

// parseDirectoryName describes the directory at path. It inherits the repeat count and caption of parent unless its
// name has a repeat prefix.
func (s *scanner) parseDirectoryName(parent directoryInfo, path string) directoryInfo {
	name := normalizeText(filepath.Base(path))
	repeats, class, ok := parseRepeatPrefix(name)
	if ok && (s.isLegacy || !isCameraDirectory(path) && !isDate(repeats, class)) {
		return directoryInfo{path: path, class: class, caption: class, repeats: repeats}
	}
	return directoryInfo{path: path, class: name, caption: parent.caption, repeats: parent.repeats}
}

// walkTree follows symlinks last, so that an image is listed under its real path if that is inside the root.
func (s *scanner) walkTree(ctx context.Context) error {
	root := s.parseDirectoryName(directoryInfo{repeats: 1}, s.root)
	root.class = ""
	err := s.visitDirectory(ctx, root)
	for i := 0; err == nil && i < len(s.directoryLinks); i++ { // visitDirectory may append links
		link := s.directoryLinks[i]
		if s.isLinkToAncestor(link.path) {
			s.skipEntry(link.path, "it is a link to a parent directory")
			continue
		}
		err = s.visitDirectory(ctx, link)
	}
	return err
}

func (s *scanner) isLinkToAncestor(linkPath string) bool {
	target := resolveSymlinks(linkPath)
	return slices.ContainsFunc([]string{s.root, filepath.Dir(linkPath)}, func(directory string) bool {
		relativePath, err := filepath.Rel(target, resolveSymlinks(directory))
		return err == nil && filepath.IsLocal(relativePath)
	})
}

func (s *scanner) visitDirectory(ctx context.Context, directory directoryInfo) error {
	target := resolveSymlinks(directory.path)
	if s.visitedDirectories[target] {
		s.skipEntry(directory.path, "it is a link to a directory that is already scanned")
		return nil
	}
	s.visitedDirectories[target] = true
	entries, err := os.ReadDir(directory.path)
	if err != nil {
		s.skipEntry(directory.path, "it cannot be read: %v", fsutil.UnwrapPathError(err))
	}
	s.remainingFileCount -= len(entries)
	if s.remainingFileCount < 0 {
		return fmt.Errorf("%s contains more than %s files; choose a subdirectory", s.root, humanize.Comma(maxFileCount))
	}
	fileNames, subdirectories := s.partitionEntries(directory, entries)
	s.collectFiles(directory, fileNames)
	for _, subdirectory := range subdirectories {
		if err := s.visitDirectory(ctx, subdirectory); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// partitionEntries opens no entry, since that would block indefinitely on a named pipe.
func (s *scanner) partitionEntries(
	directory directoryInfo, entries []fs.DirEntry,
) (fileNames []string, subdirectories []directoryInfo) {
	for _, entry := range entries {
		name := entry.Name()
		if strings.HasPrefix(name, ".") || slices.Contains(systemFileNames, strings.ToLower(name)) {
			continue
		}
		path := filepath.Join(directory.path, name)
		fileType, err := resolveFileType(entry, path)
		switch {
		case err != nil:
			s.skipEntry(path, "it is a broken link: %v", fsutil.UnwrapPathError(err))
		case fileType.IsRegular():
			fileNames = append(fileNames, name)
		case !fileType.IsDir():
			s.skipEntry(path, "it is not a regular file")
		case s.isRunOrCacheDirectory(path):
			s.ignoredCounts["Eddy's own directory"]++
		case !s.isLegacy && regularizationDirectoryPattern.MatchString(name):
			s.skipEntry(path, "it contains regularization images, which Eddy does not use; rename it to train on them")
		case entry.IsDir():
			subdirectories = append(subdirectories, s.parseDirectoryName(directory, path))
		default:
			s.directoryLinks = append(s.directoryLinks, s.parseDirectoryName(directory, path))
		}
	}
	return fileNames, subdirectories
}

func (s *scanner) isRunOrCacheDirectory(path string) bool {
	isRunDirectory := fsutil.NewOSDirectory(path).HasEntry("run.json")
	return isRunDirectory || path == fsutil.NewOSDirectory(s.cacheDirectory).Name
}

// resolveFileType returns the type of entry, or of its target if it is a symlink.
func resolveFileType(entry fs.DirEntry, path string) (fs.FileMode, error) {
	if entry.IsDir() || entry.Type().IsRegular() {
		return entry.Type(), nil
	}
	info, err := os.Stat(path)
	if err != nil {
		return 0, err
	}
	return info.Mode().Type(), nil
}

func (s *scanner) collectFiles(directory directoryInfo, fileNames []string) {
	firstImageIndex := len(s.Images)
	for _, name := range fileNames {
		path := filepath.Join(directory.path, name)
		switch {
		case hasImageExtension(name):
			image := Image{Path: path, Caption: directory.caption, Class: directory.class, Repeats: directory.repeats}
			s.Images = append(s.Images, image)
		case imageproc.HasKnownExtension(name):
			s.skipEntry(path, "%v", imageproc.CheckExtension(name))
		case isMetadataFile(name):
			s.metadataPaths = append(s.metadataPaths, path)
		default:
			extension := strings.ToLower(filepath.Ext(name))
			s.ignoredCounts[cmp.Or(extension, "no extension")]++
		}
	}
	s.readCaptionFiles(s.Images[firstImageIndex:], fileNames)
}

func (s *scanner) skipEntry(path, reasonFormat string, args ...any) {
	s.Skipped = append(s.Skipped, SkippedEntry{Path: path, Reason: fmt.Sprintf(reasonFormat, args...)})
}

func (s *scanner) formatRelativePath(path string) string {
	relativePath, _ := filepath.Rel(s.root, path)
	return filepath.ToSlash(relativePath)
}
