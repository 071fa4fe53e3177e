package imageproc

import (
	"bytes"
	"image"
	"image/draw"
	"testing"

	"eddy/engine/tensor"
)

func TestPasteResizedEqualsPastingAFullyResizedImage(t *testing.T) {
	noise := tensor.NewTorchCPUGenerator(1)
	source := FromTensor(noise.SampleNormal(1, 24, 40, 3))
	for _, size := range []image.Point{{300, 170}, {40, 24}, {129, 24}, {40, 7}} {
		expected := FromTensor(noise.SampleNormal(1, size.Y, size.X, 3))
		actual := &image.RGBA{Pix: bytes.Clone(expected.Pix), Stride: expected.Stride, Rect: expected.Rect}
		opacity := image.NewAlpha(expected.Rect)
		for index := range opacity.Pix {
			opacity.Pix[index] = uint8(7 * index)
		}
		stretched := ResizeExact(source, size)
		draw.DrawMask(expected, expected.Rect, stretched, image.Point{}, opacity, image.Point{}, draw.Over)
		PasteResized(actual, source, opacity)
		if !bytes.Equal(actual.Pix, expected.Pix) {
			t.Errorf("the pixels differ at the size %v", size)
		}
	}
}
