package training

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"eddy/engine/filehash"
	"eddy/engine/fsutil"
	"eddy/engine/weights"
	"eddy/training/optim"
)

const (
	// cacheFormatVersion must be incremented when the same image or caption is encoded to different values.
	cacheFormatVersion = 3
	maxCacheIdleTime   = 30 * 24 * time.Hour
	// checksumKey is the header field of a cache entry that holds the result of computeChecksum.
	checksumKey = "eddy.checksum"
)

var errCacheMiss = errors.New("the latent or encoding is not in the cache")

// getCachePath returns a subdirectory of the training cache, which has one for each model's latents and prompt
// encodings, and one for each untrained model.
func (d Dependencies) getCachePath(name string) string {
	return filepath.Join(d.CacheDirectory, "training", name)
}

// touchAndPruneCache marks directory as used, and deletes the cache's subdirectories that exceed maxCacheIdleTime.
func (d Dependencies) touchAndPruneCache(directory string) {
	now := time.Now()
	_ = os.Chtimes(directory, now, now) // fails for a directory that has yet to be created
	for _, entry := range fsutil.ListByModTime(d.getCachePath("")) {
		if time.Since(entry.ModTime()) > maxCacheIdleTime {
			os.RemoveAll(d.getCachePath(entry.Name()))
		}
	}
}

// A tensorCache stores latents and prompt encodings on disk.
type tensorCache struct {
	directory  fsutil.Directory
	isReadOnly bool // a cache miss is an error, so that no encoder runs on the device
}

// loadOrComputeEntry returns the entry under key. If that is missing or corrupt, it stores the result of compute.
func (c tensorCache) loadOrComputeEntry(key string, compute func() (optim.Tensors, error)) (optim.Tensors, error) {
	if tensors, ok := c.readEntry(key); ok {
		return tensors, nil
	}
	if c.isReadOnly {
		return nil, errCacheMiss
	}
	tensors, err := compute()
	if err != nil {
		return nil, err
	}
	metadata := map[string]string{checksumKey: computeChecksum(tensors)}
	return tensors, fsutil.WriteFileAtomic(c.directory.JoinPath(key), weights.EncodeSafetensors(tensors, metadata))
}

func (c tensorCache) readEntry(key string) (_ optim.Tensors, ok bool) {
	file, err := weights.OpenFile(c.directory, key)
	if err != nil {
		return nil, false
	}
	tensors, err := weights.ReadAll(file)
	return tensors, err == nil && file.Metadata[checksumKey] == computeChecksum(tensors)
}

func computeChecksum(tensors optim.Tensors) string {
	digests := map[string][16]byte{}
	for name, values := range tensors {
		digests[name] = values.ComputeDigest()
	}
	return filehash.ComputeCacheKey(digests)
}
