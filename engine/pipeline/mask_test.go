package pipeline_test

import (
	"context"
	"image"
	"image/draw"
	"slices"
	"testing"

	"eddy/engine"
	"eddy/engine/appconfig/configtest"
	"eddy/engine/enginetest"
	"eddy/engine/imageproc"
	"eddy/engine/pipeline"
	"eddy/engine/request"
	"eddy/engine/tensor"
)

// A latentDecoder has a VAE scale factor of 8, and decodes only the regenerated latent pixels to white.
type latentDecoder struct{ latentModel }

func (m latentDecoder) WithOverrides(request.Request) (engine.Model, error) { return m, nil }

func (latentDecoder) DecodeLatents(_ context.Context, latent tensor.Tensor) (tensor.Tensor, error) {
	width := 8 * latent.Shape[2]
	pixels := tensor.Full(-1, 1, 8*latent.Shape[1], width, 3)
	for index := range pixels.Data {
		x := index / 3 % width
		y := index / 3 / width
		if latent.Data[3*(y/8*latent.Shape[2]+x/8)] != 0 {
			pixels.Data[index] = 1
		}
	}
	return pixels, nil
}

func TestThinStrokesAreRegenerated(t *testing.T) {
	configtest.SetHome(t, t.TempDir())
	model := latentDecoder{Model: &enginetest.Model{}}
	blob := image.Rect(11, 3, 45, 35)
	for name, testCase := range map[string]struct {
		stroke image.Rectangle
		size   string
	}{
		"between sampled rows": {image.Rect(4, 50, 60, 54), "64x64"},
		"on a sampled row":     {image.Rect(4, 48, 60, 49), "64x64"},
		"attached to the blob": {image.Rect(27, 35, 29, 62), "64x64"},
		"below a model pixel":  {image.Rect(4, 53, 60, 54), "16x16"},
	} {
		mask := newRectangleMask(64, 64, blob).(*image.Gray)
		draw.Draw(mask, testCase.stroke, image.White, image.Point{}, draw.Src)
		req, _ := model.Info().NewRequest(map[string]string{
			"prompt": "fox", "size": testCase.size,
			"image": storeImage(t, newRectangleMask(64, 64, image.Rectangle{})), "mask": storeImage(t, mask),
		})
		result, err := pipeline.GenerateImage(t.Context(), model, req, pipeline.Callbacks{})
		if err != nil {
			t.Fatal(name, err)
		}
		for index, value := range mask.Pix {
			if actual := result.Pix[4*index]; (actual != 0) != (value != 0) {
				t.Fatalf("%s: pixel (%d, %d) = %d where the mask is %d", name, index%64, index/64, actual, value)
			}
		}
		if actual := result.RGBAAt(28, 53).R; image.Pt(28, 53).In(testCase.stroke) && actual < 250 {
			t.Errorf("%s: the stroke is %d, expected an opaque 255", name, actual)
		}
	}
}

func TestSolidMaskKeepsTheSamplingOfDiffusers(t *testing.T) {
	mask := (*image.Alpha)(newRectangleMask(128, 128, image.Rect(27, 21, 99, 90)).(*image.Gray))
	sampled := imageproc.SampleMask(mask, mask.Rect.Size(), 8)
	grid, hasThinFeatures := imageproc.PreserveThinFeatures(mask, sampled)
	expected := newRectangleMask(16, 16, image.Rect(4, 3, 13, 12)).(*image.Gray)
	if hasThinFeatures || !slices.Equal(grid.Pix, expected.Pix) {
		t.Errorf("grid = %v, expected %v", grid.Pix, expected.Pix)
	}
}

func TestWarningsReportMaskedFraction(t *testing.T) {
	configtest.SetHome(t, t.TempDir())
	model := &enginetest.Model{}
	mask := storeImage(t, newRectangleMask(32, 16, image.Rect(0, 0, 8, 8)))
	req, _ := model.Info().NewRequest(map[string]string{"image": storeImage(t, newNoiseImage(32, 16)), "mask": mask})
	const expected = "The mask covers 12.5% of the image."
	if warnings := pipeline.CollectWarnings(model, req); !slices.Contains(warnings, expected) {
		t.Errorf("warnings = %q, expected %q", warnings, expected)
	}
}
