package imageproc

import (
	"image"
	"image/draw"

	"github.com/disintegration/imaging"
)

// ResizeAndCrop returns the center of an image at exactly size: upright, in sRGB and composited on white.
func ResizeAndCrop(source Source, size image.Point) (resized *image.RGBA, err error) {
	err = withDecodedImage(source, func(stored image.Image, header imageHeader) {
		storedSize := header.orientation.orientSize(size)
		resized = resizeAndNormalize(cropCenter(stored, storedSize), storedSize, header)
	})
	return resized, err
}

// StretchAndCrop resizes an image to resizedSize, whatever its aspect ratio, and returns the center of the result at
// cropSize: upright, in sRGB and composited on white.
func StretchAndCrop(source Source, resizedSize, cropSize image.Point) (cropped *image.RGBA, err error) {
	err = withDecodedImage(source, func(stored image.Image, header imageHeader) {
		resized := resizeAndNormalize(stored, header.orientation.orientSize(resizedSize), header)
		cropped = image.NewRGBA(image.Rectangle{Max: cropSize})
		topLeft := resized.Rect.Min.Add(resizedSize.Sub(cropSize).Div(2))
		draw.Draw(cropped, cropped.Rect, resized, topLeft, draw.Src)
	})
	return cropped, err
}

// ResizeToFit returns an uncropped image with no side longer than maxSide: upright, in sRGB and composited on white.
func ResizeToFit(source Source, maxSide int) (resized *image.RGBA, err error) {
	err = withDecodedImage(source, func(stored image.Image, header imageHeader) {
		size := stored.Bounds().Size()
		maxSize := image.Pt(min(maxSide, size.X), min(maxSide, size.Y))
		resized = resizeAndNormalize(stored, fitAspectRatio(size, maxSize), header)
	})
	return resized, err
}

// UpscaleToWidth resizes an opaque image to width, preserving its aspect ratio.
func UpscaleToWidth(source *image.RGBA, width int) *image.RGBA {
	if source.Rect.Dx() == width {
		return source
	}
	return (*image.RGBA)(imaging.Resize(source, width, 0, imaging.CatmullRom))
}

// ResizeExact resizes an opaque image to size.
func ResizeExact(source *image.RGBA, size image.Point) *image.RGBA {
	return (*image.RGBA)(imaging.Resize(source, size.X, size.Y, imaging.Lanczos))
}

// resizeAndNormalize resizes first, so that a large image is never copied. Resizing weights each color by its alpha,
// which excludes the color of transparent pixels.
func resizeAndNormalize(stored image.Image, size image.Point, header imageHeader) *image.RGBA {
	resized := header.readProfile().resizeAndConvert(stored, size)
	upright := header.orientation.makeUpright(resized)
	if upright.Opaque() {
		return (*image.RGBA)(upright)
	}
	composited := image.NewRGBA(upright.Bounds())
	draw.Draw(composited, composited.Rect, image.White, image.Point{}, draw.Src)
	draw.Draw(composited, composited.Rect, upright, image.Point{}, draw.Over)
	return composited
}

// cropCenter returns a view of the largest centered region of stored that has aspectRatio.
func cropCenter(stored image.Image, aspectRatio image.Point) image.Image {
	type subImager interface {
		SubImage(image.Rectangle) image.Image
	}
	bounds := stored.Bounds()
	size := fitAspectRatio(aspectRatio, bounds.Size())
	topLeft := bounds.Min.Add(bounds.Size().Sub(size).Div(2))
	return stored.(subImager).SubImage(image.Rectangle{Min: topLeft, Max: topLeft.Add(size)})
}

// fitAspectRatio returns the largest size with aspectRatio that fits in maxSize.
func fitAspectRatio(aspectRatio, maxSize image.Point) image.Point {
	if aspectRatio.X*maxSize.Y > aspectRatio.Y*maxSize.X {
		return image.Pt(maxSize.X, max(1, (aspectRatio.Y*maxSize.X+aspectRatio.X/2)/aspectRatio.X))
	}
	return image.Pt(max(1, (aspectRatio.X*maxSize.Y+aspectRatio.Y/2)/aspectRatio.Y), maxSize.Y)
}
