package dataset

import (
	"bytes"
	"context"
	"encoding/gob"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"

	"eddy/engine/filehash"
	"eddy/engine/fsutil"
	"eddy/engine/imageproc"
)

// cacheVersion is part of every cache key. Increment it when decoding or a field name of scanResult changes.
const cacheVersion = 4

// A scanResult is the result of decoding a file. It is valid while Size and ModTime match the file.
type scanResult struct {
	Size, ModTime int64
	imageproc.ImageInfo
	Digest, DecodeError string
}

// inspectImages sets each image's size, grayscale flag and digest, and skips those that cannot be decoded.
func (s *scanner) inspectImages(ctx context.Context, onProgress func(done, total int)) error {
	cachePath := filepath.Join(s.cacheDirectory, "scans", filehash.ComputeCacheKey(cacheVersion, s.root))
	cached := loadScanCache(cachePath)
	results, readErrors := inspectFiles(ctx, s.Images, cached, onProgress)
	if ctx.Err() != nil { // the next scan resumes from the partial results
		maps.Copy(cached, results)
		saveScanCache(cachePath, cached)
		return ctx.Err()
	}
	if !maps.Equal(results, cached) {
		saveScanCache(cachePath, results)
	}
	usableImages := s.Images[:0]
	for _, image := range s.Images {
		switch result := results[image.Path]; {
		case readErrors[image.Path] != nil:
			s.skipEntry(image.Path, "it cannot be read: %v", readErrors[image.Path])
		case result.DecodeError != "":
			s.skipEntry(image.Path, "%s", result.DecodeError)
		default:
			image.Width = result.Width
			image.Height = result.Height
			image.IsGrayscale = result.IsGrayscale
			image.Digest = result.Digest
			usableImages = append(usableImages, image)
		}
	}
	s.Images = usableImages
	return nil
}

// inspectFiles returns I/O errors separately, since they may be transient and must not be cached.
// All maps are keyed by path.
func inspectFiles(
	ctx context.Context, images []Image, cached map[string]scanResult, onProgress func(done, total int),
) (results map[string]scanResult, readErrors map[string]error) {
	results = make(map[string]scanResult, len(images))
	readErrors = map[string]error{}
	var workers errgroup.Group
	var mutex sync.Mutex
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for _, image := range images {
		if ctx.Err() != nil {
			break
		}
		workers.Go(func() error {
			result, err := inspectFile(image.Path, cached[image.Path])
			mutex.Lock()
			defer mutex.Unlock()
			if err != nil {
				readErrors[image.Path] = fsutil.UnwrapPathError(err)
			} else {
				results[image.Path] = result
			}
			if onProgress != nil {
				onProgress(len(results)+len(readErrors), len(images))
			}
			return nil
		})
	}
	_ = workers.Wait()
	return results, readErrors
}

func inspectFile(path string, cached scanResult) (scanResult, error) {
	info, err := os.Stat(path)
	if err != nil {
		return scanResult{}, err
	}
	result := scanResult{Size: info.Size(), ModTime: info.ModTime().UnixNano()}
	if cached.Digest != "" && cached.Size == result.Size && cached.ModTime == result.ModTime {
		return cached, nil
	}
	directory, name := splitPath(path)
	result.Digest, err = filehash.ComputeDigest(directory, name) // reads every byte, so I/O errors surface here
	if err != nil {
		return result, err
	}
	file, _, err := directory.OpenRegularFile(name)
	if err != nil {
		return result, err
	}
	defer file.Close()
	result.ImageInfo, err = imageproc.InspectImage(io.NewSectionReader(file, 0, result.Size))
	if err != nil {
		result.DecodeError = err.Error()
	}
	return result, nil
}

// loadScanCache returns an empty map if the file at path is missing or corrupt.
func loadScanCache(path string) (results map[string]scanResult) {
	content, err := filehash.ReadVerified(path)
	if err == nil {
		err = gob.NewDecoder(bytes.NewReader(content)).Decode(&results)
	}
	if err != nil || results == nil {
		return map[string]scanResult{}
	}
	return results
}

// saveScanCache ignores errors: without a cache the next scan is only slower.
func saveScanCache(path string, results map[string]scanResult) {
	encodeResults := func(writer io.Writer) error { return gob.NewEncoder(writer).Encode(results) }
	_ = fsutil.WriteFileAtomic(path, filehash.WithChecksum(encodeResults))
}
