package hub

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/dustin/go-humanize"

	"eddy/engine/fsutil"
)

// checkFreeSpace returns an error if the cache's drive has too little free space to download files.
func (r *Repo) checkFreeSpace(files []string) error {
	requiredBytes := r.countMissingBytes(files)
	if requiredBytes <= 0 {
		return nil
	}
	if err := os.MkdirAll(r.cache.root, 0o777); err != nil {
		return r.cache.wrapFileSystemError(err)
	}
	if freeBytes, err := queryFreeSpace(r.cache.root); err == nil && uint64(requiredBytes) > freeBytes {
		return fmt.Errorf("%s needs %s and the drive of %s has %s free; "+
			"free up disk space, or set HF_HUB_CACHE to a directory on another drive",
			r.client.repoID, humanize.Bytes(uint64(requiredBytes)), r.cache.root, humanize.Bytes(freeBytes))
	}
	return nil
}

// countMissingBytes returns the total size of files, minus that of the cached and partial files.
func (r *Repo) countMissingBytes(files []string) int64 {
	var missingBytes int64
	for _, file := range files {
		if r.IsCached(file) {
			continue
		}
		missingBytes += r.FileSize(file)
		partialPath := r.cache.blobPath(r.entries[file].contentHash()) + partialFileSuffix
		if partialInfo, err := os.Stat(partialPath); err == nil {
			missingBytes -= partialInfo.Size()
		}
	}
	return missingBytes
}

// MeasureCacheBytes returns the size of all cached revisions of repoID, including those that other tools downloaded.
func (c Client) MeasureCacheBytes(repoID string) (totalBytes int64, ok bool) {
	if !IsRepoID(repoID) {
		return 0, false
	}
	var countedFiles []fs.FileInfo // a hard-linked file has several paths
	directory := c.newRepoCache(repoID).repoDirectory()
	err := filepath.WalkDir(directory, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := os.Lstat(path) // on Windows, a DirEntry may lack the file ID that os.SameFile compares
		if err == nil && info.Mode().IsRegular() && !containsSameFile(countedFiles, info) {
			countedFiles = append(countedFiles, info)
			totalBytes += info.Size()
		}
		return nil
	})
	return totalBytes, err == nil
}

func containsSameFile(files []fs.FileInfo, target fs.FileInfo) bool {
	return slices.ContainsFunc(files, func(file fs.FileInfo) bool { return os.SameFile(target, file) })
}

// RemoveCachedRepo deletes all the files that MeasureCacheBytes counts.
func (c Client) RemoveCachedRepo(repoID string) error {
	if _, ok := c.MeasureCacheBytes(repoID); !ok {
		return fmt.Errorf("%s is not in the Hugging Face cache", repoID)
	}
	directory := c.newRepoCache(repoID).repoDirectory()
	if err := os.RemoveAll(directory); err != nil {
		return fmt.Errorf("cannot delete %s: %w; check its permissions", directory, fsutil.UnwrapPathError(err))
	}
	return nil
}
