package discovery

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"eddy/engine/fsutil"
	"eddy/models/hub"
)

// A walker collects the candidate paths under a set of directories.
type walker struct {
	candidates      []candidatePath
	scanErrors      []error         // for the directories that could not be searched
	isVisited       map[string]bool // by resolved path, so that symlink cycles terminate
	directoryBudget int             // how many more directories may be visited under the current root
	pendingConfigs  []string        // the extra paths files that were found and not yet read
}

// maxSearchDirectoryCount exceeds any model collection, and prevents a scan of an entire disk at each keystroke.
const maxSearchDirectoryCount = 20_000

func newWalker() *walker { return &walker{isVisited: map[string]bool{}} }

// scanSearchPaths walks Eddy's models directory, the user's search paths and the hub cache.
// The first and the last need not exist.
func (s Scanner) scanSearchPaths() *walker {
	w := newWalker()
	directories := s.getDirectories()
	if directories == (Directories{}) {
		return w
	}
	_ = w.walkRoot(fsutil.NewOSDirectory(directories.Models).Name, maxSearchDirectoryCount)
	searchPaths, err := s.ListSearchPaths()
	w.recordError(err)
	for _, directory := range searchPaths {
		err := w.walkRoot(fsutil.ResolveUserPath(directory), maxSearchDirectoryCount)
		w.recordError(err)
	}
	_ = w.walkRoot(directories.HubCache, maxSearchDirectoryCount)
	return w
}

func (w *walker) recordError(err error) {
	if err != nil {
		w.scanErrors = append(w.scanErrors, err)
	}
}

// walkRoot walks path, then the directories in the extra paths files under it, with a limit of maxDirectoryCount each.
func (w *walker) walkRoot(path string, maxDirectoryCount int) error {
	err := w.walkTree(path, maxDirectoryCount)
	w.pendingConfigs = append(w.pendingConfigs, w.listParentConfigs(path)...)
	for len(w.pendingConfigs) > 0 {
		configPath := w.pendingConfigs[0]
		w.pendingConfigs = w.pendingConfigs[1:]
		w.walkExtraPaths(configPath, maxDirectoryCount)
	}
	return err
}

// walkTree visits at most maxDirectoryCount directories under path.
func (w *walker) walkTree(path string, maxDirectoryCount int) error {
	w.directoryBudget = maxDirectoryCount
	resolvedPath, err := filepath.EvalSymlinks(path)
	if err == nil {
		err = w.visitDirectory(path, resolvedPath)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("the directory %s does not exist; check its name, and that its drive is connected", path)
	case err != nil:
		return fmt.Errorf("cannot read the directory %s: %w", path, fsutil.UnwrapPathError(err))
	case w.directoryBudget < 0:
		return fmt.Errorf("%s has more than %d subdirectories; add those that contain models", path, maxDirectoryCount)
	}
	return nil
}

func (w *walker) visitDirectory(path, resolvedPath string) error {
	w.directoryBudget--
	if w.isVisited[resolvedPath] || w.directoryBudget < 0 {
		return nil
	}
	w.isVisited[resolvedPath] = true
	if snapshot, ok := hub.FindSnapshotInDirectory(path); ok {
		return w.visitDirectory(snapshot, snapshot)
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return err
	}
	listing := directoryListing(entries)
	isItem := listing.isItem()
	if isItem {
		w.candidates = append(w.candidates, newCandidatePath(path, true))
	}
	for _, entry := range entries {
		switch name := entry.Name(); {
		case name[0] == '.', isItem && isStandardWeightsName(name): // hidden, or part of the directory's item
		case slices.Contains(extraPathsFileNames, name):
			if _, isDownload := hub.ResolveRepoName(path); !isDownload {
				w.pendingConfigs = append(w.pendingConfigs, filepath.Join(path, name))
			}
		case !entry.IsDir() && HasWeightsExtension(name):
			isONNX := getWeightsExtension(name) == onnxExtension
			if !isONNX || listing.hasEntry(trimWeightsExtension(name)+onnxConfigSuffix) {
				w.candidates = append(w.candidates, newCandidatePath(filepath.Join(path, name), false))
			}
		case !entry.Type().IsRegular() && listing.shouldVisit(name):
			w.visitSubdirectory(path, resolvedPath, entry)
		}
	}
	return nil
}

// visitSubdirectory follows symlinks, and skips an unreadable directory, such as lost+found.
func (w *walker) visitSubdirectory(parent, resolvedParent string, entry fs.DirEntry) {
	path := filepath.Join(parent, entry.Name())
	resolvedPath := filepath.Join(resolvedParent, entry.Name())
	if !entry.IsDir() {
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			return
		}
		resolvedPath, _ = filepath.EvalSymlinks(path)
	}
	_ = w.visitDirectory(path, resolvedPath)
}

// A directoryListing holds the entries of a directory, sorted by name.
type directoryListing []fs.DirEntry

func (l directoryListing) hasEntry(name string) bool {
	compareName := func(entry fs.DirEntry, name string) int { return strings.Compare(entry.Name(), name) }
	_, ok := slices.BinarySearchFunc(l, name, compareName)
	return ok
}

// isItem reports whether the directory itself is a pipeline, a LoRA, an embedding or a component.
func (l directoryListing) isItem() bool {
	isWeightsFile := func(entry fs.DirEntry) bool { return isStandardWeightsName(entry.Name()) }
	return l.hasEntry(modelIndexFileName) || slices.ContainsFunc(genericFileNames, l.hasEntry) ||
		l.hasEntry(configFileName) && slices.ContainsFunc(l, isWeightsFile)
}

// isStandardWeightsName reports whether diffusers, transformers or PEFT save a directory's weights under name.
func isStandardWeightsName(name string) bool {
	baseName, _, _ := strings.Cut(strings.Replace(name, "-0", ".", 1), ".") // shards are numbered from -00001
	return slices.Contains([]string{"diffusion_pytorch_model", "model", "pytorch_model"}, baseName) ||
		slices.Contains(genericFileNames, baseName+".safetensors")
}

var (
	ignoredDirectoryNames = []string{
		"venv", "node_modules", "__pycache__", "site-packages", "python_embeded", "custom_nodes", "$RECYCLE.BIN",
	}
	// appDirectoryNames are ignored only beside "models". Elsewhere, "output" may contain a trainer's LoRAs.
	appDirectoryNames = []string{
		"output", "outputs", "input", "temp", "tmp", "log", "cache",
		"extensions", "extensions-builtin", "repositories", "comfy", "web",
	}
)

// shouldVisit reports whether the subdirectory with this name may contain items.
func (l directoryListing) shouldVisit(name string) bool {
	switch {
	case l.hasEntry(modelIndexFileName), l.hasEntry("pyvenv.cfg"), slices.Contains(ignoredDirectoryNames, name):
		return false
	case l.hasEntry("models") && slices.Contains(appDirectoryNames, name):
		return false
	}
	return !strings.HasPrefix(name, "datasets--") && !strings.HasPrefix(name, "spaces--")
}
