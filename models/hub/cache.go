package hub

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"eddy/engine/fsutil"
)

const repoDirectoryPrefix = "models--"

// FindCachedSnapshot returns the snapshot directory of the latest download of repoID, by Eddy or any other tool.
// The snapshot may be incomplete.
func (c Client) FindCachedSnapshot(repoID string) (snapshotDirectory string, ok bool) {
	if !IsRepoID(repoID) {
		return "", false
	}
	return c.newRepoCache(repoID).findLatestSnapshot()
}

// ResolveCacheDirectory returns the absolute path of the Hugging Face cache.
func (c Client) ResolveCacheDirectory() string { return fsutil.NewOSDirectory(c.cacheRoot).Name }

// FindSnapshotInDirectory is FindCachedSnapshot for a models--OWNER--REPO directory in any cache.
func FindSnapshotInDirectory(repoDirectory string) (snapshotDirectory string, ok bool) {
	cache := repoCache{root: filepath.Dir(repoDirectory), directoryName: filepath.Base(repoDirectory)}
	if !strings.HasPrefix(cache.directoryName, repoDirectoryPrefix) {
		return "", false
	}
	return cache.findLatestSnapshot()
}

// ResolveRepoName converts the path of a cached snapshot to OWNER/REPO, and that of a file in it to OWNER/REPO/FILE.
func ResolveRepoName(path string) (name string, ok bool) {
	_, pathAfterPrefix, _ := strings.Cut(filepath.ToSlash(path), "/"+repoDirectoryPrefix)
	segments := strings.Split(pathAfterPrefix, "/") // OWNER--REPO, "snapshots", the commit, and the file path
	repoID := strings.Replace(segments[0], "--", "/", 1)
	if len(segments) < 3 || segments[1] != "snapshots" || !IsRepoID(repoID) {
		return "", false
	}
	return strings.Join(slices.Concat([]string{repoID}, segments[3:]), "/"), true
}

// A repoCache is one repository's directory in the Hugging Face cache.
// Blobs are named by their hash, and the files of a snapshot are links to them.
type repoCache struct {
	root          string // of the Hugging Face cache
	directoryName string // models--OWNER--REPO
	disablesLinks bool
}

func (c Client) newRepoCache(repoID string) repoCache {
	directoryName := repoDirectoryPrefix + strings.ReplaceAll(repoID, "/", "--")
	return repoCache{root: c.ResolveCacheDirectory(), directoryName: directoryName, disablesLinks: c.disablesLinks}
}

func (c repoCache) repoDirectory() string { return filepath.Join(c.root, c.directoryName) }

func (c repoCache) mainRefPath() string { return filepath.Join(c.repoDirectory(), "refs", "main") }

func (c repoCache) blobPath(hash string) string {
	return filepath.Join(c.repoDirectory(), "blobs", hash)
}

func (c repoCache) snapshotDirectory(commit string) string {
	return filepath.Join(c.repoDirectory(), "snapshots", commit)
}

func (c repoCache) findLatestSnapshot() (directory string, ok bool) {
	commit := c.readMainRef()
	if !sha1Pattern.MatchString(commit) {
		return "", false
	}
	directory = c.snapshotDirectory(commit)
	if info, err := os.Stat(directory); err != nil || !info.IsDir() {
		return "", false
	}
	return directory, true
}

// readMainRef returns the commit in refs/main, or "" if that file is unreadable.
func (c repoCache) readMainRef() string {
	commit, _ := os.ReadFile(c.mainRefPath())
	return strings.TrimSpace(string(commit))
}

func (c repoCache) writeMainRef(commit string) error {
	if c.readMainRef() == commit { // a complete cache may be read-only
		return nil
	}
	return fsutil.WriteFileAtomic(c.mainRefPath(), fsutil.NewBytesWriteFunc([]byte(commit)))
}

// lockBlob blocks until it holds the exclusive lock on the blob hash. huggingface_hub uses the same lock file.
func (c repoCache) lockBlob(ctx context.Context, hash string) (io.Closer, error) {
	const pollInterval = 100 * time.Millisecond
	lockPath := filepath.Join(c.root, ".locks", c.directoryName, hash+".lock")
	if err := createParentDirectory(lockPath); err != nil {
		return nil, err
	}
	lock := flock.New(lockPath, flock.SetPermissions(0o666))
	if _, err := lock.TryLockContext(ctx, pollInterval); err != nil {
		return nil, fmt.Errorf("cannot lock a file in %s: %w; "+
			"check its permissions, or set HF_HUB_CACHE to a directory on another drive",
			c.root, fsutil.UnwrapPathError(err))
	}
	return lock, nil
}

// wrapFileSystemError adds the cache path and a hint to a bare file system error, and returns any other err unchanged.
func (c repoCache) wrapFileSystemError(err error) error {
	switch err.(type) { //nolint:errorlint // a wrapped error already has a hint
	case *os.PathError, *os.LinkError:
		return fmt.Errorf("cannot write in %s: %w; "+
			"check its free space and permissions, or set HF_HUB_CACHE to another directory",
			c.root, fsutil.UnwrapPathError(err))
	}
	return err
}

func createParentDirectory(path string) error { return os.MkdirAll(filepath.Dir(path), 0o777) }
