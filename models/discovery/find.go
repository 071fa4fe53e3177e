package discovery

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"eddy/engine/weights"
	"eddy/models/hub"
)

// ErrNotFound is wrapped by the error of FindPath if no item of any kind has the name. Its text continues a sentence.
var ErrNotFound = errors.New("on this computer")

// A KindError is returned by FindPath if the name belongs to an item of another kind.
type KindError struct {
	Item         Item
	ExpectedKind Kind
}

func (e KindError) Error() string {
	return fmt.Sprintf("%s is %s, not %s", e.Item.Name, e.Item.DescribeKind(), e.ExpectedKind.FormatWithArticle())
}

const maxNameLength = 1000

// FindPath returns the path of the only item that has this kind and name. The name is case-insensitive, and may
// include subdirectories and an extension. A LoRA's alias matches if no LoRA or unreadable file has that name.
func (s Scanner) FindPath(kind Kind, name string) (string, error) {
	name = strings.ReplaceAll(strings.TrimSpace(name), `\`, "/")
	if reference, ok := hub.ParseReference(name); ok {
		name = reference.String()
	}
	if err := validateName(kind, name); err != nil {
		return "", err
	}
	w := s.scanSearchPaths()
	named := s.identifyCandidates(w.listCandidatesByName(name))
	unreadable := filterByKind(named, unknownKind)
	matches := selectBestMatches(filterByKind(named, kind), name)
	if kind == LoRA && len(matches) == 0 && len(unreadable) == 0 {
		matches = s.findByAlias(w, name)
	}
	switch {
	case len(matches) == 1:
		return matches[0].Path, nil
	case len(matches) > 1:
		return "", fmt.Errorf("%d %ss are called %q; choose one of %s",
			len(matches), kind.DisplayName(), name, formatEntryNames(matches))
	case len(named) == 0:
		return "", s.newNotFoundError(w, kind, name)
	case len(unreadable) > 0:
		return "", unreadable[0].Err
	}
	return "", KindError{Item: named[0].Item, ExpectedKind: kind}
}

func validateName(kind Kind, name string) error {
	if name == "" || len(name) > maxNameLength {
		return fmt.Errorf("the name of %s has 1 to %d characters; `eddy models` lists them",
			kind.FormatWithArticle(), maxNameLength)
	}
	if path.IsAbs(name) || filepath.VolumeName(name) != "" || slices.Contains(strings.Split(name, "/"), "..") {
		return fmt.Errorf("%q leads outside the model search paths; "+
			"give the %s's name alone, after `eddy models add DIRECTORY`", name, kind.DisplayName())
	}
	return nil
}

// findByAlias lists the LoRAs whose header has this alias.
func (s Scanner) findByAlias(w *walker, alias string) []Entry {
	loras := assignUniqueNames(filterByKind(s.identifyCandidates(w.candidates), LoRA))
	return slices.DeleteFunc(loras, func(entry Entry) bool { return foldName(entry.Alias) != foldName(alias) })
}

// HasDirectory reports whether name is a path suffix of a directory that contains items, outside the hub cache.
func (s Scanner) HasDirectory(name string) bool {
	name = foldName(name)
	return slices.ContainsFunc(s.scanSearchPaths().candidates, func(candidate candidatePath) bool {
		return !candidate.isInHubCache && hasPathSuffix(foldName(path.Dir(candidate.lookupPath)), name)
	})
}

// listCandidatesByName also matches the files in a repository by the repository's name, and a directory by the
// standard name of its weights file.
func (w *walker) listCandidatesByName(name string) (matches []candidatePath) {
	name = foldName(path.Clean(name))
	directory, fileName := path.Split(trimWeightsExtension(name) + ".safetensors")
	containsNamedFile := func(candidate candidatePath) bool {
		return candidate.isDirectory && isStandardWeightsName(fileName) &&
			(directory == "" || candidate.matchesName(path.Clean(directory))) &&
			pathExists(filepath.Join(candidate.path, fileName))
	}
	isRepoName := strings.Count(name, "/") == 1
	isInNamedRepo := func(candidate candidatePath) bool {
		return candidate.isInHubCache && isRepoName && strings.HasPrefix(foldName(candidate.name), name+"/")
	}
	for _, candidate := range w.candidates {
		if candidate.matchesName(name) || containsNamedFile(candidate) || isInNamedRepo(candidate) {
			matches = append(matches, candidate)
		}
	}
	return matches
}

// selectBestMatches filters entries by each preference in order, skipping those that no entry satisfies.
func selectBestMatches(entries []Entry, name string) []Entry {
	entries = assignUniqueNames(entries)
	foldedName := foldName(name)
	preferences := []func(Entry) bool{
		func(entry Entry) bool { return !weights.IsPyTorchPath(entry.Path) },
		func(entry Entry) bool { return entry.candidate.matchesName(foldedName) },
		func(entry Entry) bool {
			return entry.candidate.isInHubCache && foldName(entry.candidate.name) == foldedName
		},
		func(entry Entry) bool { return hasPathSuffix(entry.candidate.lookupPath, name) }, // case-sensitive
	}
	for _, isPreferred := range preferences {
		if slices.ContainsFunc(entries, isPreferred) {
			entries = slices.DeleteFunc(entries, func(entry Entry) bool { return !isPreferred(entry) })
		}
	}
	return entries
}
