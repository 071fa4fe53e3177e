package imageproc

import (
	"errors"
	"fmt"
	"image"
	"image/color"
	"strings"

	"github.com/disintegration/imaging"
)

// A MaskMode selects the pixels of a mask file that are regenerated.
type MaskMode string

// The mask modes.
const (
	MaskAuto        MaskMode = "auto"
	MaskWhite       MaskMode = "white"       // white or a bright color
	MaskBlack       MaskMode = "black"       // black or a dark color
	MaskForeground  MaskMode = "foreground"  // any color but the most frequent one on the border
	MaskOpaque      MaskMode = "opaque"      // strokes on a transparent layer
	MaskTransparent MaskMode = "transparent" // an erased region
	MaskDifference  MaskMode = "difference"  // whatever differs from the init image
)

// MaskModes lists every mode.
var MaskModes = []MaskMode{MaskAuto, MaskWhite, MaskBlack, MaskForeground, MaskOpaque, MaskTransparent, MaskDifference}

// An AmbiguousMaskError reports a mask file for which MaskAuto cannot select a mode.
type AmbiguousMaskError struct {
	Cause      string
	Candidates []MaskMode
}

func (e *AmbiguousMaskError) Error() string {
	var options []string
	for _, mode := range e.Candidates {
		options = append(options, "--mask-mode "+string(mode))
	}
	return fmt.Sprintf("%s; select the region to regenerate with %s", e.Cause, strings.Join(options, " or "))
}

// InterpretMask decodes a mask file, upright, with 255 for the pixels to regenerate and 0 for the rest.
// initImage may be nil.
func InterpretMask(source Source, mode MaskMode, initImage Source) (*image.Alpha, error) {
	var pixels *image.NRGBA
	err := withDecodedImage(source, func(stored image.Image, header imageHeader) {
		pixels = header.orientation.makeUpright(imaging.Clone(stored))
	})
	if err != nil {
		return nil, err
	}
	file := newMaskFile(pixels)
	needsInitImage := mode == MaskDifference || mode == MaskAuto && !file.isBlackAndWhite()
	if needsInitImage && initImage != nil {
		file.difference, err = compareWithInitImage(source, initImage, pixels.Rect.Size())
		if err != nil {
			return nil, err
		}
	}
	if mode == MaskAuto {
		mode, err = file.detectMode()
		if err != nil {
			return nil, err
		}
	}
	return file.selectPixels(mode)
}

func (f *maskFile) selectPixels(mode MaskMode) (*image.Alpha, error) {
	switch mode {
	case MaskWhite:
		return f.selectOpaquePixels(isBright), nil
	case MaskBlack:
		return f.selectOpaquePixels(func(c color.NRGBA) bool { return !isBright(c) }), nil
	case MaskForeground:
		return f.selectForeground(), nil
	case MaskOpaque:
		return selectMaskPixels(f.pixels, f.isOpaque), nil
	case MaskTransparent:
		return selectMaskPixels(f.pixels, func(c color.NRGBA) bool { return !f.isOpaque(c) }), nil
	case MaskDifference:
		return f.selectDifference()
	}
	return nil, fmt.Errorf("the mask mode is %q, expected one of %v", mode, MaskModes)
}

func (f *maskFile) selectOpaquePixels(predicate func(color.NRGBA) bool) *image.Alpha {
	return selectMaskPixels(f.pixels, func(c color.NRGBA) bool { return f.isOpaque(c) && predicate(c) })
}

// selectForeground lowers its threshold for pale strokes.
func (f *maskFile) selectForeground() *image.Alpha {
	background, _ := f.findBackground()
	var maxDistance uint8
	for c := range f.iterateOpaquePixels {
		maxDistance = max(maxDistance, measureColorDistance(c, background))
	}
	threshold := min(maxDistance/2, 2*colorTolerance)
	return f.selectOpaquePixels(func(c color.NRGBA) bool { return measureColorDistance(c, background) > threshold })
}

func (f *maskFile) selectDifference() (*image.Alpha, error) {
	if f.difference == nil {
		return nil, errors.New("the mask mode difference needs an init image; provide one with --image")
	}
	threshold := uint8(colorTolerance)
	if f.isLosslessCopy() {
		threshold = roundingTolerance
	}
	return selectMaskPixels(imaging.Clone(f.difference), func(c color.NRGBA) bool { return c.R > threshold }), nil
}

// compareWithInitImage returns the color distance of each pixel between both files, in sRGB and at size.
func compareWithInitImage(mask, initImage Source, size image.Point) (*image.Gray, error) {
	maskPixels, err := ResizeAndCrop(mask, size)
	if err != nil {
		return nil, err
	}
	initPixels, err := ResizeAndCrop(initImage, size)
	if err != nil {
		return nil, err
	}
	difference := image.NewGray(maskPixels.Rect)
	for index := range difference.Pix {
		maskColor := getPixel((*image.NRGBA)(maskPixels), index)
		difference.Pix[index] = measureColorDistance(maskColor, getPixel((*image.NRGBA)(initPixels), index))
	}
	return difference, nil
}
