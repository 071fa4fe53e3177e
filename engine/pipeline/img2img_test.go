package pipeline_test

import (
	"bytes"
	"context"
	"errors"
	"image"
	"image/draw"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"eddy/engine"
	"eddy/engine/appconfig"
	"eddy/engine/appconfig/configtest"
	"eddy/engine/enginetest"
	"eddy/engine/imageproc"
	"eddy/engine/imagestore"
	"eddy/engine/pipeline"
	"eddy/engine/request"
	"eddy/engine/tensor"
)

func storeImage(t *testing.T, p image.Image) string {
	name, err := imagestore.AddImage(p)
	if err != nil {
		t.Fatal(err)
	}
	return name
}

func newNoiseImage(width, height int) *image.RGBA {
	return imageproc.FromTensor(tensor.NewTorchCPUGenerator(1).SampleNormal(1, height, width, 3))
}

func newRectangleMask(width, height int, region image.Rectangle) image.Image {
	mask := image.NewGray(image.Rect(0, 0, width, height))
	draw.Draw(mask, region, image.White, image.Point{}, draw.Src)
	return mask
}

func TestEverySamplerInpaintsAndPreservesUnmaskedPixels(t *testing.T) {
	configtest.SetHome(t, t.TempDir())
	photo := newNoiseImage(101, 67) // too large for the model, and of no multiple
	region := image.Rect(20, 10, 70, 50)
	const expectedValue = 140 // the model's output for one word
	for _, sampler := range request.Samplers {
		for _, fast := range []string{"off", "on"} {
			m := &enginetest.Model{}
			req, _ := m.Info().NewRequest(map[string]string{"prompt": "fox", "guidance": "1", "steps": "10",
				"strength": "0.5", "sampler": sampler.Name, "fast": fast, "image": storeImage(t, photo)})
			actual, err := pipeline.GenerateImage(t.Context(), m, req, pipeline.Callbacks{})
			evaluationCount := m.EvaluationCount.Load()
			if err != nil || actual.Rect.Size() != image.Pt(24, 16) ||
				actual.Pix[0] != expectedValue || fast == "off" && evaluationCount != 5 && evaluationCount != 9 {
				t.Fatalf("%s: %d calls, %v", sampler.Name, evaluationCount, err)
			}
			req.Mask = storeImage(t, newRectangleMask(101, 67, region))
			actual, err = pipeline.GenerateImage(t.Context(), m, req, pipeline.Callbacks{})
			if err != nil || actual.Rect != photo.Rect || req.ComputeOutputSize().Width != 101 {
				t.Fatal(sampler.Name, err)
			}
			for i := range 101 * 67 {
				x := i % 101
				y := i / 101
				point := image.Pt(x, y)
				if !point.In(region) && actual.At(x, y) != photo.At(x, y) ||
					point.In(region.Inset(16)) && actual.RGBAAt(x, y).R != expectedValue {
					t.Fatalf("%s: %v is %v", sampler.Name, point, actual.At(x, y))
				}
			}
		}
	}
}

// A latentModel has a VAE scale factor of 8, and decodes all latents to white.
type latentModel struct{ *enginetest.Model }

func (m latentModel) WithOverrides(request.Request) (engine.Model, error) { return m, nil }

func (m latentModel) Info() engine.ModelInfo {
	info := m.Model.Info()
	info.VAEScaleFactor = 8
	return info
}

func (latentModel) EncodeImage(_ context.Context, x tensor.Tensor) (tensor.Tensor, error) {
	return tensor.New(1, x.Shape[1]/8, x.Shape[2]/8, 3), nil
}

func (latentModel) DecodeLatents(_ context.Context, x tensor.Tensor) (tensor.Tensor, error) {
	return tensor.Full(1, 1, 8*x.Shape[1], 8*x.Shape[2], 3), nil
}

func TestInpaintingFeathersOverHalfALatentPixel(t *testing.T) {
	configtest.SetHome(t, t.TempDir())
	m := latentModel{Model: &enginetest.Model{}}
	black := newRectangleMask(32, 16, image.Rectangle{})
	mask := newRectangleMask(32, 16, image.Rect(12, 0, 32, 16))
	req, _ := m.Info().NewRequest(map[string]string{"image": storeImage(t, black), "mask": storeImage(t, mask)})
	actual, err := pipeline.GenerateImage(t.Context(), m, req, pipeline.Callbacks{})
	if err != nil {
		t.Fatal(err)
	}
	readRed := func(x int) uint8 { return actual.RGBAAt(x, 8).R }
	if readRed(11) != 0 || readRed(12) > 64 || readRed(16) < 240 || readRed(20) != 255 {
		t.Errorf("the row is %v", actual.Pix[:actual.Stride])
	}
}

func TestSmallMaskOnLargeImageIsOpaque(t *testing.T) {
	configtest.SetHome(t, t.TempDir())
	m := latentModel{Model: &enginetest.Model{}}
	black := newRectangleMask(256, 128, image.Rectangle{})
	smallMask := newRectangleMask(256, 128, image.Rect(56, 56, 88, 88))
	req, _ := m.Info().NewRequest(map[string]string{"image": storeImage(t, black), "mask": storeImage(t, smallMask),
		"size": "32x16"})
	actual, err := pipeline.GenerateImage(t.Context(), m, req, pipeline.Callbacks{})
	if err != nil {
		t.Fatal(err)
	}

	inside := actual.RGBAAt(72, 72).R
	outside := actual.RGBAAt(55, 72).R
	if inside != 255 || outside != 0 {
		t.Errorf("the spot is %d, and beside it %d", inside, outside)
	}
}

func TestZeroStrengthReturnsInitImageAndReportsEachStep(t *testing.T) {
	configtest.SetHome(t, t.TempDir())
	m := &enginetest.Model{}
	photo := newNoiseImage(24, 16)
	stepCount := 0
	req, _ := m.Info().NewRequest(map[string]string{"strength": "0", "image": storeImage(t, photo)})
	actual, err := pipeline.GenerateImage(t.Context(), m, req,
		pipeline.Callbacks{OnStep: func(pipeline.StepState) { stepCount++ }})
	if err != nil || !bytes.Equal(actual.Pix, photo.Pix) || stepCount != req.Steps {
		t.Errorf("%d steps, %v", stepCount, err)
	}
}

func TestHiresPassCountsInProgressAndMemory(t *testing.T) {
	m := &enginetest.Model{}
	req, _ := m.Info().NewRequest(map[string]string{"prompt": "fox", "steps": "10", "upscale": "2.5",
		"upscale-strength": "0.3"})
	var reports []pipeline.Progress
	actual, err := pipeline.GenerateImage(t.Context(), m, req,
		pipeline.Callbacks{OnProgress: func(p pipeline.Progress) { reports = append(reports, p) }})
	if err != nil || actual.Rect.Dx() != 40 || req.ComputeOutputSize().Width != 40 || m.EvaluationCount.Load() != 13 {
		t.Fatalf("%d calls, %v", m.EvaluationCount.Load(), err)
	}

	first := reports[0]
	last := reports[len(reports)-1]
	if first.TotalSteps != 13 || first.CompletedSteps != 1 ||
		last.TotalSteps != 13 || last.CompletedSteps <= 10 {
		t.Errorf("the progress is %v", reports)
	}
	req.Size = request.Size{Width: 64, Height: 64}
	req.HiresScale = 4
	if settingErr, _ := errors.AsType[request.SettingError](pipeline.ValidateRequest(m,
		req)); settingErr.SettingKey != "upscale" ||
		!strings.Contains(settingErr.Error(), "hires pass, 256x256 needs") {
		t.Errorf("actual %v", settingErr)
	}
}

func TestInvalidInitImageErrors(t *testing.T) {
	configtest.SetHome(t, t.TempDir())
	m := &enginetest.Model{}
	photo := storeImage(t, newNoiseImage(24, 16))
	for expected, values := range map[string]map[string]string{
		"needs an init image":   {"mask": photo},
		"aspect ratio":          {"image": photo, "mask": storeImage(t, newNoiseImage(16, 24))},
		"marks nothing":         {"image": photo, "mask": storeImage(t, newRectangleMask(48, 32, image.Rectangle{}))},
		"choose its file again": {"image": strings.Repeat("0", 32)},
		`not "../`:              {"image": "../starts/" + photo},
		`not "/`:                {"image": photo, "mask": "/" + photo},
		`not "https`:            {"image": "https://example.org/a.png"},
	} {
		req, err := m.Info().NewRequest(values)
		if err == nil {
			_, err = pipeline.GenerateImage(t.Context(), m, req, pipeline.Callbacks{})
		}
		if err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("actual %v, expected %q", err, expected)
		}
	}
	text := filepath.Join(t.TempDir(), "notes.png")
	_ = os.WriteFile(text, []byte("no image"), 0o666)
	before, _ := os.ReadDir(appconfig.LoadConfig().InitImageDirectory)
	_, err := imagestore.ImportImage(text)
	if after, _ := os.ReadDir(appconfig.LoadConfig().InitImageDirectory); err == nil ||
		!strings.Contains(err.Error(), "notes.png: it is not an image") || len(after) != len(before) {
		t.Errorf("actual %v", err)
	}
}
