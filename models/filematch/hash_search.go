package filematch

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"eddy/engine/filehash"
	"eddy/engine/fsutil"
	"eddy/models"
	"eddy/models/contenthash"
	"eddy/models/diffusers"
	"eddy/models/discovery"
	"eddy/models/locator"
)

// quickHashBudgetBytes is the number of bytes that can be hashed in under a second.
const quickHashBudgetBytes = 150e6

// A hashSearch searches for the file that has a recorded hash.
type hashSearch struct {
	ctx          context.Context
	locator      locator.Locator
	usedPaths    usedPathStore
	reportStatus func(string)
	kind         discovery.Kind
	format       contenthash.Format
	hash         string
	isFromEddy   bool  // other programs hash no directories, and may have recorded the hash that a header declares
	byteBudget   int64 // for files without a cached hash

	isDifferent map[string]bool // by path
	hasSkipped  bool            // the budget did not suffice for some file
}

// findMatch returns the first of paths that has the hash, or "".
func (h *hashSearch) findMatch(paths []string) string {
	for _, path := range paths {
		if !h.isDifferent[path] && h.ctx.Err() == nil && h.compareFile(path) {
			return path
		}
	}
	return ""
}

// compareFile reports whether path has the hash. It is false for a file that cannot be compared.
func (h *hashSearch) compareFile(path string) bool {
	section, err := h.format.SelectSection(path)
	if err != nil || section.Info.IsDir() && !h.isFromEddy {
		return false
	}
	cachedHash, isCached := section.LoadCachedSHA256()
	if isCached && !h.matchesHash(cachedHash) {
		return h.recordMismatch(section, path)
	}
	if !isCached && !h.reserveBudget(section) {
		return h.matchesDeclaredHash(section) && !h.isFromEddy
	}
	computeHash := h.format.NewHasher(path, models.Families.ReadLayout)
	hash, err := computeHash(h.ctx)
	return err == nil && (h.matchesHash(hash) || h.recordMismatch(section, path))
}

// recordMismatch handles a file whose content has another hash, and reports whether it matches nevertheless.
func (h *hashSearch) recordMismatch(section filehash.FileSection, path string) (isMatch bool) {
	isMatch = !h.isFromEddy && h.matchesDeclaredHash(section)
	h.isDifferent[path] = !isMatch
	return isMatch
}

func (h *hashSearch) matchesHash(hash string) bool { return strings.HasPrefix(hash, h.hash) }

func (h *hashSearch) matchesDeclaredHash(section filehash.FileSection) bool {
	return section.Offset > 0 && h.matchesHash(contenthash.ReadDeclaredHash(section.Path))
}

// reserveBudget reports whether section may be read. Once the budget is exceeded, only cached hashes are compared.
func (h *hashSearch) reserveBudget(section filehash.FileSection) bool {
	byteCount := section.Info.Size()
	if section.Info.IsDir() {
		byteCount = measureUncachedBytes(fsutil.NewOSDirectory(section.Path))
	}
	if byteCount > h.byteBudget {
		h.byteBudget = 0
		h.hasSkipped = true
		return false
	}
	h.byteBudget -= byteCount
	h.reportStatus("Hashing " + discovery.DeriveItemName(section.Path))
	return true
}

func measureUncachedBytes(directory fsutil.Directory) (byteCount int64) {
	for _, name := range contenthash.ListWeightsFiles(directory, models.Families.ReadLayout) {
		if info, err := directory.Stat(name); err == nil && !filehash.HasCachedDigest(directory, name, info) {
			byteCount += info.Size()
		}
	}
	return byteCount
}

// listCandidates returns where a file that was called name may be now, with the most likely paths first:
// among the installed files, the used ones, and those in a directory that it was used in.
func (h *hashSearch) listCandidates(name string) []string {
	paths := h.usedPaths.listAllPaths(h.kind)
	for _, path := range h.locator.ListPathsByName(h.kind) {
		paths = append(paths, path)
	}
	for _, formerPath := range h.usedPaths.listFormerPaths(h.kind, name) {
		paths = append(paths, h.listItemsOfKind(filepath.Dir(formerPath))...)
	}
	slices.Sort(paths)
	paths = slices.Compact(paths)
	ranks := map[string]int64{}
	for _, path := range paths {
		ranks[path] = h.rankCandidate(path)
	}
	slices.SortStableFunc(paths, func(a, b string) int { return cmp.Compare(ranks[a], ranks[b]) })
	return paths
}

// rankCandidate is 0 for a probable match, and otherwise the size of the file.
func (h *hashSearch) rankCandidate(path string) int64 {
	section, err := h.format.SelectSection(path)
	if err != nil || h.matchesHash(section.GuessSHA256()) || h.matchesDeclaredHash(section) {
		return 0
	}
	return section.Info.Size()
}

func (h *hashSearch) listItemsOfKind(directory string) (paths []string) {
	entries, _ := os.ReadDir(directory)
	for _, entry := range entries {
		path := filepath.Join(directory, entry.Name())
		if entry.Type().IsRegular() && !contenthash.IsWeightsFile(path) && !diffusers.IsONNXFile(path) {
			continue
		}
		if item, err := h.locator.IdentifyItem(path); err == nil && item.Kind == h.kind {
			paths = append(paths, item.Path)
		}
	}
	return paths
}
