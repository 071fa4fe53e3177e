// Package dataset reads a directory of images and captions in the layouts of common training tools.
package dataset

import (
	"fmt"
	"image"
	"io"
	"strings"

	"eddy/engine/filehash"
	"eddy/engine/imageproc"
	"eddy/engine/tensor"
	"eddy/engine/thumbnail"
)

// An Image is a training image.
type Image struct {
	Path        string `json:"path"` // absolute
	Caption     string `json:"caption"`
	Width       int    `json:"width"` // after applying the EXIF orientation
	Height      int    `json:"height"`
	Class       string `json:"class"`             // its subdirectory's name without the repeat count; "" in the root
	Repeats     int    `json:"repeats"`           // kohya's repeat count, or 1
	IsGrayscale bool   `json:"grey"`              // by its pixel values, in any color model
	Digest      string `json:"digest"`            // of the file's content
	Warning     string `json:"warning,omitempty"` // a problem that does not exclude it

	References []Image `json:"references,omitempty"` // the inputs of the edit whose result it is

	captionSource  string // path of the caption file or metadata file that provided Caption
	isCaptionFinal bool   // captionSource takes precedence over the remaining sources, which an empty one does not
	sharesBaseName bool   // as a.jpg and a.png do, so a.txt would caption both
	rowName        string // its file_name, if captionSource is a metadata file
}

// LoadTensor returns the image resized and center-cropped to size, as [1, height, width, channels] in [−1, 1].
// channels is 1 or 3.
func (i Image) LoadTensor(size image.Point, channels int) (tensor.Tensor, error) {
	if min(size.X, size.Y) < 1 || channels != 1 && channels != 3 {
		return tensor.Tensor{}, fmt.Errorf("an image cannot be %d×%d with %d channels", size.X, size.Y, channels)
	}
	cropped, err := i.decodeVerified(func(source imageproc.Source) (*image.RGBA, error) {
		return imageproc.ResizeAndCrop(source, size)
	})
	if err != nil {
		return tensor.Tensor{}, err
	}
	return imageproc.ToTensor(cropped, channels), nil
}

// LoadThumbnail returns the uncropped image with no side longer than maxSide.
func (i Image) LoadThumbnail(cacheDirectory string, maxSide int) (image.Image, error) {
	maxSide = max(maxSide, 1)
	cacheKey := filehash.ComputeCacheKey(cacheVersion, i.Digest, maxSide)
	return thumbnail.LoadOrCreate(cacheDirectory, cacheKey, func() (*image.RGBA, error) {
		return i.decodeVerified(func(source imageproc.Source) (*image.RGBA, error) {
			return imageproc.ResizeToFit(source, maxSide)
		})
	})
}

// decodeVerified checks the digest after decode, so that it also detects a change during decoding.
func (i Image) decodeVerified(decode func(imageproc.Source) (*image.RGBA, error)) (*image.RGBA, error) {
	directory, name := splitPath(i.Path)
	file, info, err := directory.OpenRegularFile(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	decoded, decodeErr := decode(io.NewSectionReader(file, 0, info.Size()))
	digest, err := filehash.ComputeDigest(directory, name)
	switch {
	case err != nil:
		return nil, err
	case digest != i.Digest:
		return nil, fmt.Errorf("%s has changed since its directory was scanned; restore it, or start again", i.Path)
	case decodeErr != nil:
		return nil, fmt.Errorf("cannot use %s: %w", i.Path, decodeErr)
	}
	return decoded, nil
}

func (i *Image) addWarning(format string, args ...any) {
	i.Warning = strings.TrimPrefix(i.Warning+"; "+fmt.Sprintf(format, args...), "; ")
}
