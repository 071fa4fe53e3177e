package discovery

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"eddy/engine/filehash"
	"eddy/engine/fsutil"
	"eddy/engine/weights"
)

// ListEntries returns the entries in all search paths, sorted by name, and an error for each directory that could not
// be searched. FindPath accepts each name.
func (s Scanner) ListEntries(ctx context.Context) (entries []Entry, scanErrors []error) {
	s.loadHeaderCache().pruneDeletedFiles()
	w := s.scanSearchPaths()
	entries = slices.DeleteFunc(s.identifyCandidatesContext(ctx, w.candidates), func(entry Entry) bool {
		// The hub cache also contains unrelated networks. A quantized file may be one that the user expects.
		return entry.candidate.isInHubCache && entry.Err != nil && !errors.Is(entry.Err, weights.ErrQuantization)
	})
	entries = assignUniqueNames(entries)
	slices.SortStableFunc(entries, func(a, b Entry) int { return cmp.Compare(foldName(a.Name), foldName(b.Name)) })
	return entries, w.scanErrors
}

// maxEmbeddingBytes lets a search for embeddings skip larger files without opening them.
const maxEmbeddingBytes = 4 << 20

// ListPathsByName maps the shortest unique name of each item of this kind to its path.
func (s Scanner) ListPathsByName(kind Kind) map[string]string {
	candidates := slices.DeleteFunc(s.scanSearchPaths().candidates, func(candidate candidatePath) bool {
		return kind == Embedding && !candidate.isDirectory && getFileSize(candidate.path) > maxEmbeddingBytes
	})
	entries := filterByKind(s.identifyCandidates(candidates), kind)
	pathsByName := map[string]string{}
	for _, entry := range assignUniqueNames(dropShadowedPickles(entries)) {
		pathsByName[entry.Name] = entry.Path
	}
	return pathsByName
}

// dropShadowedPickles removes each PyTorch file that shares its name with an entry of another format.
// Many models and embeddings are published in both formats, and the name then refers to the safetensors file.
func dropShadowedPickles(entries []Entry) []Entry {
	isShadowed := map[string]bool{}
	for _, entry := range entries {
		if !weights.IsPyTorchPath(entry.Path) {
			isShadowed[foldName(entry.candidate.baseName())] = true
		}
	}
	return slices.DeleteFunc(entries, func(entry Entry) bool {
		return weights.IsPyTorchPath(entry.Path) && isShadowed[foldName(entry.candidate.baseName())]
	})
}

func filterByKind(entries []Entry, kind Kind) []Entry {
	return slices.DeleteFunc(slices.Clone(entries), func(entry Entry) bool { return entry.Kind != kind })
}

// assignUniqueNames removes duplicates, and prefixes directories to each name that items of one kind share.
func assignUniqueNames(entries []Entry) []Entry {
	type groupKey struct {
		kind Kind
		name string
	}
	newGroupKey := func(entry Entry) groupKey {
		return groupKey{kind: entry.Kind, name: foldName(entry.candidate.baseName())}
	}
	groups := map[groupKey][]Entry{}
	unique := []Entry{}
	for _, entry := range entries {
		key := newGroupKey(entry)
		if !slices.ContainsFunc(groups[key], entry.isDuplicateOf) {
			groups[key] = append(groups[key], entry)
			unique = append(unique, entry)
		}
	}
	for i, entry := range unique {
		unique[i].Name = entry.findUniqueName(groups[newGroupKey(entry)])
	}
	return unique
}

// isDuplicateOf is true of one file under two paths, and of copies of an embedding, which a prompt cannot distinguish.
func (e Entry) isDuplicateOf(other Entry) bool {
	if e.SizeBytes != other.SizeBytes {
		return false
	}
	return isSameFile(e.Path, other.Path) ||
		e.Kind == Embedding && computeContentKey(e.Path) == computeContentKey(other.Path)
}

// computeContentKey returns the digest of the file at path, or path itself if the file is unreadable.
func computeContentKey(path string) string {
	digest, _ := filehash.ComputeDigest(fsutil.NewOSDirectory(filepath.Dir(path)), filepath.Base(path))
	return cmp.Or(digest, path)
}

// findUniqueName returns the shortest path suffix of e that matches no other entry of group.
func (e Entry) findUniqueName(group []Entry) string {
	if e.candidate.isInHubCache && e.Kind != Embedding { // an embedding's name is a word in a prompt
		return e.Name
	}
	if len(group) == 1 {
		return e.candidate.baseName()
	}
	for _, lookupPath := range []string{trimWeightsExtension(e.candidate.lookupPath), e.candidate.lookupPath} {
		segments := strings.Split(lookupPath, "/")
		for start := len(segments) - 1; start > 0; start-- {
			name := strings.Join(segments[start:], "/")
			isAmbiguous := slices.ContainsFunc(group, func(other Entry) bool {
				return other.Path != e.Path && other.candidate.matchesName(foldName(name))
			})
			if !isAmbiguous {
				return name
			}
		}
	}
	return e.Path
}
