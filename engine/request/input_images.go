package request

import (
	"errors"
	"fmt"
	"image"
	"io/fs"

	"eddy/engine/imageproc"
	"eddy/engine/imagestore"
	"eddy/engine/storage"
)

func parseStoredImageName(text string) (string, error) {
	if text != "" && !imagestore.IsValidName(text) {
		return "", fmt.Errorf("must be the name of a file in the image store, not %.40q", text)
	}
	return text, nil
}

// imageDescriptions name the files of the image settings in errors, by setting key.
var imageDescriptions = map[string]string{
	"image":           "the init image",
	"mask":            "the mask",
	ReferenceImageKey: "a reference image",
}

// ReadStoredImage reads the file in the image store that the setting with this key names.
func ReadStoredImage[T any](key, name string, read func(imageproc.Source) (T, error)) (result T, err error) {
	description := imageDescriptions[key]
	if _, err = parseStoredImageName(name); err == nil {
		result, err = imagestore.Read(name, description, read)
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%s is not in the image store %s; choose its file again, "+
			"or copy %s there from the computer that used it", description, storage.GetInitImageDirectory(), name)
	}
	if err != nil {
		return result, NewSettingError(key, NewValidationError(err))
	}
	return result, nil
}

// PersistInputImages writes the images that r names to disk, for a saved file that refers to them.
func (r Request) PersistInputImages() error {
	return imagestore.Persist(append(r.ReferenceImages.ListNames(), r.InitImage, r.Mask)...)
}

// ValidateInitImage checks the init image and the mask. It reads only headers, since it runs at each keystroke.
func (r Request) ValidateInitImage() error {
	if r.InitImage == "" {
		if r.Mask != "" {
			return NewInvalidSettingError("mask", "a mask needs an init image; give one, or leave the mask out")
		}
		return nil
	}
	imageSize, err := ReadStoredImage("image", r.InitImage, imageproc.ReadImageSize)
	if err != nil || r.Mask == "" {
		return err
	}
	maskSize, err := ReadStoredImage("mask", r.Mask, imageproc.ReadImageSize)
	switch {
	case err != nil:
		return err
	case max(imageSize.X, imageSize.Y) > MaxSideLength:
		const format = "the init image is %s, and one with a mask may have %d pixels a side; scale it down"
		return NewInvalidSettingError("mask", format, NewSize(imageSize), MaxSideLength)
	case !hasSameAspectRatio(imageSize, maskSize):
		const format = "the mask is %s and the init image %s; give a mask with the image's aspect ratio"
		return NewInvalidSettingError("mask", format, NewSize(maskSize), NewSize(imageSize))
	}
	return nil
}

// hasSameAspectRatio compares a and b by cross-multiplication, with a tolerance for the rounding of a side.
func hasSameAspectRatio(a, b image.Point) bool {
	aRatio := a.X * b.Y
	bRatio := a.Y * b.X
	return max(aRatio, bRatio)-min(aRatio, bRatio) <= max(a.X, a.Y, b.X, b.Y, aRatio/50)
}
