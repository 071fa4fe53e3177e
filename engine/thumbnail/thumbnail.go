// Package thumbnail is a disk cache of downscaled images, with LRU eviction.
package thumbnail

import (
	"bytes"
	"image"
	"image/jpeg"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"eddy/engine/filehash"
	"eddy/engine/fsutil"
)

const (
	maxCacheBytes    = 400e6 // about 20,000 thumbnails
	evictionInterval = 500   // in created thumbnails
	jpegQuality      = 88
)

var createdCount atomic.Int64

// LoadOrCreate returns the thumbnail cached under key. On a cache miss it stores and returns the result of create.
func LoadOrCreate(cacheDirectory, key string, create func() (*image.RGBA, error)) (image.Image, error) {
	path := filepath.Join(cacheDirectory, "thumbnails", key+".jpg")
	content, _ := filehash.ReadVerified(path)
	if cached, err := jpeg.Decode(bytes.NewReader(content)); err == nil {
		now := time.Now()
		_ = os.Chtimes(path, now, now) // affects only the eviction order
		return cached, nil
	}
	created, err := create()
	if err != nil {
		return nil, err
	}
	storeThumbnail(path, created)
	return created, nil
}

// storeThumbnail ignores a write error, which only causes another cache miss.
func storeThumbnail(path string, thumbnail *image.RGBA) {
	encode := func(w io.Writer) error { return jpeg.Encode(w, thumbnail, &jpeg.Options{Quality: jpegQuality}) }
	_ = fsutil.WriteFileAtomic(path, filehash.WithChecksum(encode))
	if createdCount.Add(1)%evictionInterval == 1 {
		evictThumbnails(filepath.Dir(path))
	}
}

// evictThumbnails deletes the least recently used files of directory until the rest fit in maxCacheBytes.
func evictThumbnails(directory string) {
	var totalBytes int64
	for _, file := range fsutil.ListByModTime(directory) {
		totalBytes += file.Size()
		if totalBytes > maxCacheBytes {
			os.Remove(filepath.Join(directory, file.Name()))
		}
	}
}
