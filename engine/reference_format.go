package engine

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"eddy/engine/imageproc"
	"eddy/engine/request"
)

// A ReferenceFormat describes the reference images that an editing model takes. It is zero for any other model.
type ReferenceFormat struct {
	MaxCount int
	// UnsupportedReason optionally explains a MaxCount of 0. It is a clause whose subject is the model's name.
	UnsupportedReason string

	// An image is stretched to the one of TrainedSizes with the nearest aspect ratio.
	TrainedSizes []request.Size

	// Without TrainedSizes, an image is scaled down to MaxPixelCount, and center-cropped to the model's size multiple.
	MaxPixelCount  float64
	MinSideLength  int
	MaxAspectRatio int
}

// A ReferencePlan specifies the preprocessing of one reference image.
type ReferencePlan struct {
	Name        string // in the image store
	ResizedSize request.Size
	Size        request.Size // of the center crop of the resized image, which the VAE encodes
}

// ValidateReferenceCount rejects more reference images than the model takes.
func (m ModelInfo) ValidateReferenceCount(count int) error {
	if maxCount := m.ReferenceFormat.MaxCount; count > maxCount {
		const format = "there are %d reference images, and %s takes at most %d; use fewer"
		return request.NewInvalidSettingError(request.ReferenceImageKey, format, count, m.Name, maxCount)
	}
	return nil
}

// PlanReferenceImages validates images and plans their preprocessing. It reads only the headers of the stored files.
func (m ModelInfo) PlanReferenceImages(images request.ImageList) ([]ReferencePlan, error) {
	names := images.ListNames()
	if err := m.ValidateReferenceCount(len(names)); err != nil {
		return nil, err
	}
	plans := make([]ReferencePlan, len(names))
	for i, name := range names {
		imageSize, err := request.ReadStoredImage(request.ReferenceImageKey, name, imageproc.ReadImageSize)
		if err != nil {
			return nil, err
		}
		size := request.NewSize(imageSize)
		plans[i], err = m.PlanReferenceImage(size)
		if err != nil {
			const format = "reference image %d is %s, and %s %w"
			return nil, request.NewInvalidSettingError(request.ReferenceImageKey, format, i+1, size, m.Name, err)
		}
		plans[i].Name = name
	}
	return plans, nil
}

// PlanReferenceImage returns the sizes of the plan for an image of imageSize. Callers prefix its error with the
// model's name.
func (m ModelInfo) PlanReferenceImage(imageSize request.Size) (ReferencePlan, error) {
	if err := m.ReferenceFormat.validateSize(imageSize); err != nil {
		return ReferencePlan{}, err
	}
	resized := m.ReferenceFormat.computeResizedSize(imageSize)
	cropped := request.Size{
		Width:  resized.Width - resized.Width%m.SizeMultiple,
		Height: resized.Height - resized.Height%m.SizeMultiple,
	}
	return ReferencePlan{ResizedSize: resized, Size: cropped}, nil
}

// computeSizeForReferenceImages returns the size at which the model reads the first of images, so that the edited
// image is aligned with it. Without images, or for a model that takes none, it returns the default size.
func (m ModelInfo) computeSizeForReferenceImages(images request.ImageList) (request.Size, error) {
	if images == "" || m.ReferenceFormat.MaxCount == 0 {
		return m.Defaults.Size, nil
	}
	plans, err := m.PlanReferenceImages(request.NewImageList(images.ListNames()[0]))
	if err != nil {
		return m.Defaults.Size, err
	}
	return plans[0].Size, nil
}

func (f ReferenceFormat) validateSize(size request.Size) error {
	shortSide := min(size.Width, size.Height)
	longSide := max(size.Width, size.Height)
	if f.MaxCount == 0 {
		return errors.New(f.explainUnsupported())
	}
	if minSide := max(f.MinSideLength, 1); shortSide < minSide {
		return fmt.Errorf("needs at least %d pixels a side; scale it up", minSide)
	}
	if f.MaxAspectRatio > 0 && longSide > f.MaxAspectRatio*shortSide {
		return fmt.Errorf("takes aspect ratios up to %d:1; crop it", f.MaxAspectRatio)
	}
	return nil
}

func (f ReferenceFormat) computeResizedSize(size request.Size) request.Size {
	if f.TrainedSizes != nil {
		computeRatio := func(s request.Size) float64 { return float64(s.Width) / float64(s.Height) }
		measureDistance := func(s request.Size) float64 { return math.Abs(computeRatio(s) - computeRatio(size)) }
		return slices.MinFunc(f.TrainedSizes, func(a, b request.Size) int {
			return cmp.Compare(measureDistance(a), measureDistance(b))
		})
	}
	scale := min(1, math.Sqrt(f.MaxPixelCount/size.Area()))
	return request.Size{Width: int(float64(size.Width) * scale), Height: int(float64(size.Height) * scale)}
}

func (f ReferenceFormat) explainUnsupported() string {
	const defaultReason = "takes no reference images; choose an editing model, or use the image as an init image"
	return cmp.Or(f.UnsupportedReason, defaultReason)
}
