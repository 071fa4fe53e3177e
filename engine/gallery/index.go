package gallery

import (
	"bytes"
	"context"
	"encoding/gob"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"eddy/engine/filehash"
	"eddy/engine/fsutil"
)

const (
	indexFormatVersion = 2 // increment it when the name or meaning of a field of Entry changes

	smallBatchSize   = 50 // this many files are quick to read, so they need no progress update and no cache write
	progressInterval = 300 * time.Millisecond
)

// An Index caches the metadata of the PNG files in Directory and its subdirectories. The files are authoritative.
type Index struct {
	Directory      string
	CacheDirectory string

	entries      map[FileFingerprint]*Entry // nil before the first UpdateEntries
	failedFiles  map[FileFingerprint]bool   // not persisted, so the next process reads them again
	unsavedCount int                        // of the entries that are not in the cache file
	hasNotified  bool
}

// A Listing holds entries, newest first. The metadata of UnindexedCount of them has not been read yet.
type Listing struct {
	Entries        []*Entry
	UnindexedCount int
}

// UpdateEntries scans the directory and calls notify if it has changed. It reads new files newest first.
// If there are many, it also calls notify before the first and then every progressInterval.
func (x *Index) UpdateEntries(ctx context.Context, notify func(Listing)) {
	if x.entries == nil {
		x.loadCache()
	}
	entries, unindexedCount := x.scanDirectory(ctx)
	isUnchanged := x.hasNotified && unindexedCount == 0 && len(entries) == len(x.entries)
	if ctx.Err() != nil || isUnchanged {
		return
	}
	slices.SortFunc(entries, compareNewestFirst)
	x.retainEntries(entries)
	var notifiedAt time.Time
	for i, entry := range entries {
		if x.entries[entry.FileFingerprint] != nil || ctx.Err() != nil {
			continue
		}
		if unindexedCount > smallBatchSize && time.Since(notifiedAt) > progressInterval {
			notify(Listing{Entries: slices.Clone(entries), UnindexedCount: unindexedCount})
			notifiedAt = time.Now()
		}
		entries[i] = x.indexEntry(entry)
		unindexedCount--
	}
	notify(Listing{Entries: entries, UnindexedCount: unindexedCount})
	x.hasNotified = true
	if x.unsavedCount > smallBatchSize {
		x.saveCache()
	}
}

// scanDirectory returns an entry for each PNG file, without opening any.
func (x *Index) scanDirectory(ctx context.Context) (entries []*Entry, unindexedCount int) {
	for _, fingerprint := range listPNGFiles(ctx, fsutil.NewOSDirectory(x.Directory)) {
		entry := x.entries[fingerprint]
		if entry == nil {
			entry = newUnindexedEntry(fingerprint)
			unindexedCount++
		}
		entries = append(entries, entry)
	}
	return entries, unindexedCount
}

// listPNGFiles skips hidden and inaccessible files and directories.
func listPNGFiles(ctx context.Context, directory fsutil.Directory) (fingerprints []FileFingerprint) {
	_ = fs.WalkDir(directory.FS, ".", func(path string, file fs.DirEntry, err error) error {
		isHidden := err == nil && path != "." && strings.HasPrefix(file.Name(), ".")
		if isHidden && file.IsDir() {
			return fs.SkipDir
		}
		if err != nil || isHidden || !file.Type().IsRegular() || !hasPNGExtension(path) {
			return ctx.Err()
		}
		if stat, err := file.Info(); err == nil {
			fingerprints = append(fingerprints, FileFingerprint{
				Path:         directory.JoinPath(path),
				Size:         stat.Size(),
				ModTimeNanos: stat.ModTime().UnixNano(),
			})
		}
		return ctx.Err()
	})
	return fingerprints
}

// indexEntry reads the metadata of entry. A corrupt file is still listed, so that the user can find and delete it.
func (x *Index) indexEntry(entry *Entry) *Entry {
	metadata, err := ReadMetadata(entry.Path)
	if err != nil {
		x.failedFiles[entry.FileFingerprint] = true
	}
	indexed := entry.withMetadata(metadata)
	x.entries[entry.FileFingerprint] = indexed
	x.unsavedCount++
	return indexed
}

// retainEntries removes each indexed entry that is not in entries.
func (x *Index) retainEntries(entries []*Entry) {
	retained := make(map[FileFingerprint]*Entry, len(entries))
	for _, entry := range entries {
		if x.entries[entry.FileFingerprint] != nil {
			retained[entry.FileFingerprint] = entry
		}
	}
	x.entries = retained
}

func (x *Index) resolveCachePath() string {
	key := filehash.ComputeCacheKey(indexFormatVersion, fsutil.NewOSDirectory(x.Directory).Name)
	return filepath.Join(x.CacheDirectory, "gallery", key)
}

// loadCache treats a missing or corrupt cache file as empty.
func (x *Index) loadCache() {
	x.entries = map[FileFingerprint]*Entry{}
	x.failedFiles = map[FileFingerprint]bool{}
	content, err := filehash.ReadVerified(x.resolveCachePath())
	if err != nil {
		return
	}
	var entries []*Entry
	if err := gob.NewDecoder(bytes.NewReader(content)).Decode(&entries); err != nil {
		return
	}
	for _, entry := range entries {
		x.entries[entry.FileFingerprint] = entry
	}
}

// saveCache ignores a write error, which only slows the next startup.
func (x *Index) saveCache() {
	var entries []*Entry
	for fingerprint, entry := range x.entries {
		if !x.failedFiles[fingerprint] {
			entries = append(entries, entry)
		}
	}
	x.unsavedCount = 0
	encodeEntries := func(w io.Writer) error { return gob.NewEncoder(w).Encode(entries) }
	_ = fsutil.WriteFileAtomic(x.resolveCachePath(), filehash.WithChecksum(encodeEntries))
}
