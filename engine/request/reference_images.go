package request

import (
	"fmt"
	"strings"

	"eddy/engine/imagestore"
)

const (
	// ReferenceImageKey is the key of the setting that lists the reference images.
	ReferenceImageKey = "reference-image"
	// MaxReferenceImageCount is the limit of that setting. A model may have a lower one.
	MaxReferenceImageCount = 10
)

// An ImageList is an ordered list of names in the image store. It is one string, so that a Request is comparable.
type ImageList string

const imageNameSeparator = ","

// NewImageList joins names.
func NewImageList(names ...string) ImageList {
	return ImageList(strings.Join(names, imageNameSeparator))
}

// ListNames is the inverse of NewImageList.
func (l ImageList) ListNames() []string {
	if l == "" {
		return nil
	}
	return strings.Split(string(l), imageNameSeparator)
}

// ImportImageList adds the image files at paths to the image store. A path may be a name in the store.
func ImportImageList(paths []string) (ImageList, error) {
	if err := validateReferenceImageCount(len(paths)); err != nil {
		return "", NewInvalidSettingError(ReferenceImageKey, "the list of reference images %w", err)
	}
	names := make([]string, len(paths))
	for i, path := range paths {
		name, err := imagestore.ImportImage(path)
		if err != nil {
			return "", err
		}
		names[i] = name
	}
	return NewImageList(names...), nil
}

func parseImageList(text string) (ImageList, error) {
	names := ImageList(text).ListNames()
	for _, name := range names {
		if !imagestore.IsValidName(name) {
			return "", fmt.Errorf("must hold names of files in the image store, not %.40q", name)
		}
	}
	return ImageList(text), validateReferenceImageCount(len(names))
}

func validateReferenceImageCount(count int) error {
	if count > MaxReferenceImageCount {
		return fmt.Errorf("has %d entries; shorten it to %d or fewer", count, MaxReferenceImageCount)
	}
	return nil
}
