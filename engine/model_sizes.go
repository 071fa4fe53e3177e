package engine

import (
	"image"
	"math"

	"eddy/engine/imageproc"
	"eddy/engine/request"
)

// RoundSize returns the nearest size that the model accepts.
func (m ModelInfo) RoundSize(size request.Size) request.Size {
	return size.RoundToMultiple(m.SizeMultiple)
}

// ComputeSizeForAspectRatio returns a size with about this aspect ratio and the default pixel count.
func (m ModelInfo) ComputeSizeForAspectRatio(aspectRatio request.Size) request.Size {
	defaultSize := m.Defaults.Size
	unit := math.Sqrt(defaultSize.Area() / aspectRatio.Area())
	scaleSide := func(n int) int { return max(request.MinSideLength, int(math.Round(unit*float64(n)))) }
	multiple := m.SizeMultiple
	if min(defaultSize.Width, defaultSize.Height) >= 512 && 64%multiple == 0 { // large models are trained on such sides
		multiple = 64
	}
	size := request.Size{Width: scaleSide(aspectRatio.Width), Height: scaleSide(aspectRatio.Height)}
	return size.RoundToMultiple(multiple)
}

// ComputeDefaultSize returns the generation size for these images, either of which may be empty. The init image has
// precedence, since it is cropped to that size.
func (m ModelInfo) ComputeDefaultSize(initImage string, referenceImages request.ImageList) (request.Size, error) {
	if initImage != "" {
		return m.ComputeSizeForInitImage(initImage)
	}
	return m.computeSizeForReferenceImages(referenceImages)
}

// ComputeSizeForInitImage reads a stored init image and applies FitSizeToImage. On failure it returns the default size.
func (m ModelInfo) ComputeSizeForInitImage(imageName string) (request.Size, error) {
	imageSize, err := ReadInitImageSize(imageName)
	if err != nil {
		return m.Defaults.Size, err
	}
	return m.FitSizeToImage(imageSize), nil
}

// ReadInitImageSize returns the size in pixels of a stored init image.
func ReadInitImageSize(imageName string) (image.Point, error) {
	return request.ReadStoredImage("image", imageName, imageproc.ReadImageSize)
}

// FitSizeToImage returns the generation size for an init image of imageSize. That is imageSize if it has 0.25 to 4
// times the default pixel count, and otherwise the default pixel count at the image's aspect ratio.
// A model that works at only one size always gets that size.
func (m ModelInfo) FitSizeToImage(imageSize image.Point) request.Size {
	if m.hasSingleSize() {
		return m.Defaults.Size
	}
	size := request.NewSize(imageSize)
	if factor := math.Sqrt(m.Defaults.Size.Area() / max(size.Area(), 1)); factor < 0.5 || factor > 2 {
		size = size.ScaleBy(factor)
	}
	clampSide := func(side int) int { return min(max(side, request.MinSideLength), request.MaxSideLength) }
	return m.RoundSize(request.Size{Width: clampSide(size.Width), Height: clampSide(size.Height)})
}

// SplitPasses returns one request per sampler run: req, and then the hires pass if there is one.
func (m ModelInfo) SplitPasses(req request.Request) []request.Request {
	if req.HiresScale == 1 {
		return []request.Request{req}
	}
	hiresPass := req
	hiresPass.Size = m.RoundSize(req.Size.ScaleBy(req.HiresScale))
	hiresPass.DenoisingStrength = req.HiresDenoisingStrength
	return []request.Request{req, hiresPass}
}

// ComputeMaxPassSize returns the size of the last pass of req, which needs the most memory.
func (m ModelInfo) ComputeMaxPassSize(req request.Request) request.Size {
	passes := m.SplitPasses(req)
	return passes[len(passes)-1].Size
}
