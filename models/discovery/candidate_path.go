package discovery

import (
	"path"
	"path/filepath"

	"eddy/models/hub"
)

// A candidatePath is a file or directory that may be an item. Finding it opens no file.
type candidatePath struct {
	path               string
	name               string // as in Item
	lookupPath         string // slash-separated path, or "/" and the name in the hub cache; each suffix is a valid name
	isDirectory        bool
	isInHubCache       bool
	extraPathsFilePath string // the extra paths file that lists its directory, or ""
}

func newCandidatePath(path string, isDirectory bool) candidatePath {
	candidate := candidatePath{path: path, isDirectory: isDirectory}
	if name, ok := hub.ResolveRepoName(path); ok {
		candidate.name = name
		candidate.lookupPath = "/" + name
		candidate.isInHubCache = true
		return candidate
	}
	candidate.name = trimWeightsExtension(filepath.Base(path))
	candidate.lookupPath = filepath.ToSlash(path)
	return candidate
}

// matchesName reports whether foldedName, a result of foldName, is a suffix of the lookup path.
func (c candidatePath) matchesName(foldedName string) bool {
	return hasPathSuffix(foldName(c.lookupPath), foldedName)
}

// baseName returns the name without directory, owner or extension.
func (c candidatePath) baseName() string { return trimWeightsExtension(path.Base(c.lookupPath)) }
