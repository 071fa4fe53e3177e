package filehash

import (
	"context"
	"encoding/hex"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/zeebo/xxh3"

	"eddy/engine/fsutil"
	"eddy/engine/storage"
)

const (
	// minCachedFileSize is the size below which hashing a file is as fast as loading its cached hash.
	minCachedFileSize = 64 << 20
	// digestSize is the number of bytes in an XXH3-128 hash.
	digestSize = 16
)

// ComputeDigest returns the XXH3-128 hash of the file name. The digest of a large file is cached by the file's path,
// size and modification time.
func ComputeDigest(directory fsutil.Directory, name string) (string, error) {
	file, info, err := directory.OpenRegularFile(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if info.Size() < minCachedFileSize {
		return hashFile(file, info.Size())
	}
	cachePath := resolveDigestCachePath(directory, name, info)
	if digest, isCached := loadCachedHash(cachePath, digestSize); isCached {
		return digest, nil
	}
	digest, err := hashFile(file, info.Size())
	if err != nil {
		return "", err
	}
	return digest, storeCachedHash(cachePath, digest)
}

// HasCachedDigest reports whether ComputeDigest would return without reading the file that info describes.
func HasCachedDigest(directory fsutil.Directory, name string, info fs.FileInfo) bool {
	_, isCached := loadCachedHash(resolveDigestCachePath(directory, name, info), digestSize)
	return isCached
}

func hashFile(file io.ReaderAt, size int64) (string, error) {
	hasher := xxh3.New()
	err := CopyWithReadAhead(context.Background(), hasher, io.NewSectionReader(file, 0, size))
	return formatHash(hasher.Sum128()), err
}

func resolveDigestCachePath(directory fsutil.Directory, name string, info fs.FileInfo) string {
	return resolveHashCachePath(directory.JoinPath(name), info.Size(), info.ModTime().UnixNano())
}

func resolveHashCachePath(fingerprint ...any) string {
	return filepath.Join(storage.GetCacheDirectory(), "digests", ComputeCacheKey(fingerprint...))
}

// loadCachedHash treats a cache entry as missing unless it contains byteCount bytes in hexadecimal.
func loadCachedHash(path string, byteCount int) (hash string, isCached bool) {
	text, _ := os.ReadFile(path)
	if decoded, err := hex.DecodeString(string(text)); err != nil || len(decoded) != byteCount {
		return "", false
	}
	return string(text), true
}

func storeCachedHash(path, hash string) error {
	return fsutil.WriteFileAtomic(path, fsutil.NewBytesWriteFunc([]byte(hash)))
}
