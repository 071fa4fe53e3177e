package hub

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
)

// DownloadFiles downloads, in order, the files that are not cached, and returns their snapshot directory.
// FindCachedSnapshot returns that directory only after all of them are complete.
// Unless onProgress is nil, it is called on this goroutine, at most 10 times per second and after each file.
func (r *Repo) DownloadFiles(ctx context.Context, files []string, onProgress func(Progress)) (string, error) {
	reporter := progressReporter{onProgress: onProgress}
	for _, file := range files {
		entry, ok := r.entries[file]
		if !ok {
			return "", fmt.Errorf("%s has no file called %s", r.client.repoID, file)
		}
		reporter.totalBytes += entry.Size
	}
	if err := r.checkFreeSpace(files); err != nil {
		return "", err
	}
	for _, file := range files {
		entry := r.entries[file]
		err := r.addToSnapshot(ctx, entry, reporter.reportFileProgress)
		if ctx.Err() != nil {
			return "", ctx.Err()
		}
		if err != nil {
			return "", r.cache.wrapFileSystemError(err)
		}
		reporter.reportCompletedFile(entry.Size)
	}
	r.linkUnchangedFiles(ctx)
	if err := r.cache.writeMainRef(r.commit); err != nil {
		return "", err
	}
	return r.cache.snapshotDirectory(r.commit), nil
}

// linkUnchangedFiles adds to a new commit's snapshot the cached files that it shares with earlier commits, so that
// they remain available after refs/main changes.
func (r *Repo) linkUnchangedFiles(ctx context.Context) {
	if previousCommit := r.cache.readMainRef(); previousCommit == "" || previousCommit == r.commit {
		return
	}
	for file, entry := range r.entries {
		if r.IsCached(file) {
			_ = r.addToSnapshot(ctx, entry, func(int64) {}) // the caller did not request this file
		}
	}
}

// addToSnapshot links entry into the snapshot, and first downloads its blob if that is not cached.
func (r *Repo) addToSnapshot(ctx context.Context, entry treeEntry, onProgress func(downloadedBytes int64)) error {
	path := r.snapshotPath(entry.Path)
	if entry.existsAt(path) {
		return nil
	}
	lock, err := r.cache.lockBlob(ctx, entry.contentHash())
	if err != nil {
		return err
	}
	defer lock.Close()
	if entry.existsAt(path) { // another process may have held the lock
		return nil
	}
	blobPath := r.cache.blobPath(entry.contentHash())
	isBlobCached := entry.existsAt(blobPath)
	if !isBlobCached {
		download := blobDownload{
			entry:      entry,
			client:     r.client,
			fileURL:    r.client.fileURL(r.commit, entry.Path),
			onProgress: onProgress,
		}
		if err := download.saveBlob(ctx, blobPath); err != nil {
			return err
		}
	}
	return r.cache.linkBlob(blobPath, path, isBlobCached)
}

// IsCached reports whether file is in the snapshot or its blob is in the cache.
func (r *Repo) IsCached(file string) bool {
	entry := r.entries[file]
	return entry.existsAt(r.snapshotPath(file)) || entry.existsAt(r.cache.blobPath(entry.contentHash()))
}

func (r *Repo) snapshotPath(file string) string {
	return filepath.Join(r.cache.snapshotDirectory(r.commit), file)
}

// existsAt reports whether path is a regular file of the entry's size.
func (e treeEntry) existsAt(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Size() == e.Size
}
