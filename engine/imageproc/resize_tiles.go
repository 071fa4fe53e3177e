package imageproc

import (
	"image"
	"image/draw"
	"iter"
	"runtime"

	"github.com/disintegration/imaging"
)

// resizeInTiles yields the result of imaging.Resize as full-height tiles, so that it is never entirely in memory.
// The bounds of each tile are its position in that result.
func resizeInTiles(source image.Image, size image.Point, filter imaging.ResampleFilter) iter.Seq[*image.NRGBA] {
	const tileWidth, maxGarbageBytes = 128, 32 << 20
	return func(yield func(*image.NRGBA) bool) {
		horizontalPass := imaging.Resize(source, size.X, source.Bounds().Dy(), filter)
		garbageBytes := 0
		for left := 0; left < size.X; left += tileWidth {
			columns := horizontalPass.SubImage(image.Rect(left, 0, left+tileWidth, horizontalPass.Rect.Dy()))
			tile := imaging.Resize(columns, columns.Bounds().Dx(), size.Y, filter)
			tile.Rect = tile.Rect.Add(image.Pt(left, 0))
			if !yield(tile) {
				return
			}
			// Beside a large image, the collector would wait until the used tiles are as large as that image.
			garbageBytes += len(tile.Pix)
			if garbageBytes > maxGarbageBytes {
				runtime.GC()
				garbageBytes = 0
			}
		}
	}
}

// resizeGray returns the red channel of source at size, with convert applied to each value.
func resizeGray(source image.Image, size image.Point, convert func(uint8) uint8) *image.Alpha {
	resized := image.NewAlpha(image.Rectangle{Max: size})
	for tile := range resizeInTiles(source, size, imaging.Linear) {
		for y := range size.Y {
			row := resized.Pix[resized.PixOffset(tile.Rect.Min.X, y):][:tile.Rect.Dx()]
			for x := range row {
				row[x] = convert(tile.Pix[y*tile.Stride+4*x])
			}
		}
	}
	return resized
}

// PasteResized draws an opaque source, stretched to the size of destination, through opacity.
func PasteResized(destination, source *image.RGBA, opacity *image.Alpha) {
	for tile := range resizeInTiles(source, destination.Rect.Size(), imaging.Lanczos) {
		corner := tile.Rect.Min
		draw.DrawMask(destination, tile.Rect, (*image.RGBA)(tile), corner, opacity, corner, draw.Over)
	}
}
