package gallery

import (
	"fmt"
	"image"
	"io"

	"eddy/engine/filehash"
	"eddy/engine/fsutil"
	"eddy/engine/imageproc"
	"eddy/engine/thumbnail"
)

// ComputeCacheKey identifies the pixels of the file. It omits Size, which SetFavorite changes.
func (f FileFingerprint) ComputeCacheKey() string {
	return filehash.ComputeCacheKey(f.Path, f.ModTimeNanos)
}

// LoadThumbnail is LoadResizedImage through the thumbnail cache.
func (f FileFingerprint) LoadThumbnail(cacheDirectory string, maxSideLength int) (image.Image, error) {
	key := filehash.ComputeCacheKey(f.ComputeCacheKey(), maxSideLength)
	create := func() (*image.RGBA, error) { return LoadResizedImage(f.Path, maxSideLength) }
	return thumbnail.LoadOrCreate(cacheDirectory, key, create)
}

// LoadResizedImage decodes the image at path, downscaled so that no side exceeds maxSideLength.
func LoadResizedImage(path string, maxSideLength int) (*image.RGBA, error) {
	file, stat, err := fsutil.OpenRegularFile(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	resized, err := imageproc.ResizeToFit(io.NewSectionReader(file, 0, stat.Size()), maxSideLength)
	if err != nil {
		return nil, fmt.Errorf("cannot use %s: %w", path, err)
	}
	return resized, nil
}
