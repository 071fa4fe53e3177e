// Package hub downloads models from the Hugging Face Hub into the cache that huggingface_hub uses.
package hub

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

var (
	repoIDPattern = regexp.MustCompile(`^\w([\w.-]*\w)?/\w([\w.-]*\w)?$`)
	sha1Pattern   = regexp.MustCompile(`^[0-9a-f]{40}$`)
	sha256Pattern = regexp.MustCompile(`^[0-9a-f]{64}$`)
)

// IsRepoID reports whether text has the form owner/repo.
func IsRepoID(text string) bool {
	return repoIDPattern.MatchString(text) && !strings.Contains(text, "--") && !strings.Contains(text, "..")
}

// A Repo is a model repository on the hub, at one commit.
type Repo struct {
	Files []string // slash-separated paths, sorted

	client  *repoClient
	cache   repoCache
	commit  string
	entries map[string]treeEntry // by path
}

// A treeEntry is a file or directory in a response of the hub's tree API.
type treeEntry struct {
	Type string   `json:"type"`
	Path string   `json:"path"`
	OID  string   `json:"oid"`
	Size int64    `json:"size"`
	LFS  *lfsInfo `json:"lfs"` // nil unless the file is stored in Git LFS
}

type lfsInfo struct {
	OID string `json:"oid"`
}

// contentHash returns the SHA-256 of a Git LFS file, and the Git object ID of any other file.
func (e treeEntry) contentHash() string {
	if e.LFS != nil {
		return e.LFS.OID
	}
	return e.OID
}

// ListRepoFiles lists the files on the main branch of repoID. It omits any path that is invalid on this platform or
// would escape the snapshot directory.
func (c Client) ListRepoFiles(ctx context.Context, repoID string) (*Repo, error) {
	if !IsRepoID(repoID) {
		return nil, fmt.Errorf("%q is not the name of a model on the hub, which has the form owner/repo", repoID)
	}
	client, err := c.newRepoClient(repoID)
	if err != nil {
		return nil, err
	}
	repo := &Repo{client: client, cache: c.newRepoCache(repoID), entries: map[string]treeEntry{}}
	if err := repo.fetchCommit(ctx); err != nil {
		return nil, err
	}
	if err := repo.fetchTree(ctx); err != nil {
		return nil, err
	}
	repo.Files = slices.Sorted(maps.Keys(repo.entries))
	return repo, nil
}

// FileSize returns the size of file in bytes, or 0 if the repository has no such file.
func (r *Repo) FileSize(file string) int64 { return r.entries[file].Size }

func (r *Repo) fetchCommit(ctx context.Context) error {
	var info struct {
		SHA string `json:"sha"`
	}
	if _, err := r.client.fetchJSONPage(ctx, r.client.apiURL(), &info); err != nil {
		return err
	}
	if !sha1Pattern.MatchString(info.SHA) {
		return r.client.newInvalidResponseError()
	}
	r.commit = info.SHA
	return nil
}

const maxPageCount = 1000 // each page has up to 1000 entries

func (r *Repo) fetchTree(ctx context.Context) error {
	pageURL := r.client.apiURL() + "/tree/" + r.commit + "?recursive=true"
	for range maxPageCount {
		var entries []treeEntry
		nextPageURL, err := r.client.fetchJSONPage(ctx, pageURL, &entries)
		if err != nil {
			return err
		}
		if err := r.addEntries(entries); err != nil {
			return err
		}
		if nextPageURL == "" {
			return nil
		}
		pageURL = nextPageURL
	}
	return r.client.newInvalidResponseError()
}

// addEntries validates each entry, since its path and hash become part of file system paths.
func (r *Repo) addEntries(entries []treeEntry) error {
	for _, entry := range entries {
		hash := entry.contentHash()
		isValidHash := sha1Pattern.MatchString(hash) || sha256Pattern.MatchString(hash)
		switch {
		case entry.Type != "file" || !isLocalPath(entry.Path) || entry.Path == ".":
			continue
		case strings.HasPrefix(hash, "*"): // the hub masks hashes for users without access
			return r.client.newGatedRepoError()
		case entry.Size < 0 || !isValidHash:
			return r.client.newInvalidResponseError()
		}
		r.entries[entry.Path] = entry
	}
	return nil
}
