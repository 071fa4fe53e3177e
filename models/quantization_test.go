package models

import (
	"image"
	"os"
	"slices"
	"strings"
	"testing"

	"eddy/engine/device"
	"eddy/engine/device/devicetest"
	"eddy/engine/fsutil"
	"eddy/engine/request"
	"eddy/engine/tensor"
	"eddy/models/runner"
	"eddy/models/textencoder"
)

var variedPrompts = []string{
	"an owl", "a red castle", "a pizza on blue", "a teal dragon",
	"a snowman on green", "a guitar", "a pink whale", "a crown",
}

// assertQuantizationPSNR compares imageCount images of the built-in model at 8 and 4 bits with unquantized ones.
func assertQuantizationPSNR(t *testing.T, dev *device.Device, imageCount int) {
	model := loadMMDiTFromFS(t, os.DirFS(fluxDirectories["starter"]), dev)
	generateImages := func(precision string) (results []image.Image) {
		for i := range imageCount {
			req := model.Info().Defaults
			req.Prompt = variedPrompts[i%len(variedPrompts)]
			req.Seed = uint64(i)
			req.WeightPrecision = precision
			results = append(results, generateTestImage(t, model, req))
		}
		return results
	}
	exact := generateImages(request.AutoWeightPrecision)
	for precision, bounds := range map[string][2]float64{"8": {40, 70}, "4": {20, 40}} {
		var psnrs []float64
		for i, quantizedImage := range generateImages(precision) {
			psnrs = append(psnrs, devicetest.ComputePSNR(quantizedImage, exact[i]))
		}
		slices.Sort(psnrs)
		t.Logf("%s bits: median PSNR %.1f dB, minimum %.1f dB", precision, psnrs[imageCount/2], psnrs[0])
		if median := psnrs[imageCount/2]; median < bounds[0] || median > bounds[1] {
			t.Errorf("%s bits: median PSNR = %.1f dB, expected a value in %v", precision, median, bounds)
		}
	}
}

func TestQuantizationKeepsBuiltInModelPSNRInRange(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	assertQuantizationPSNR(t, device.NewCPU(), 3)
}

func TestQuantizationErrorAtFullSize(t *testing.T) {
	if os.Getenv("EDDY_TEST_LONG") == "" {
		t.Skip("run make test-long")
	}
	devicetest.IsolateEnvironment(t)
	assertQuantizationPSNR(t, device.NewCPU(), 32)

	directory := fsutil.NewOSDirectory(devicetest.ResolveRepoPath("build/models/flan-t5-base"))
	t5 := loadPretrainedT5(directory, 64, device.NewCPU())
	defer t5.Close()
	encodePrompts := func(t5 textencoder.Encoder) tensor.Tensor {
		var results []tensor.Tensor
		for i := range variedPrompts {
			prompt := "A photograph of " + strings.Join(variedPrompts[i:], ", beside ")
			results = append(results, must(t5.EncodePrompt(t.Context(), prompt))[0])
		}
		return tensor.ConcatBatch(results...)
	}
	exact := encodePrompts(t5)
	for bits, tolerance := range map[int]float64{16: 0.005, 8: 0.05, 4: 0.5} {
		quantized := t5
		quantized.Runner = runner.AsNetwork(t5.Runner).WithWeightBits(bits)
		relativeError := tensor.ComputeRelativeError(encodePrompts(quantized), exact)
		t.Logf("T5 in %d bits has a relative error of %.2g", bits, relativeError)
		if relativeError > tolerance {
			t.Errorf("expected at most %v", tolerance)
		}
	}
}

// This model is too narrow for block quantization, so only the rounding of the LoRAs to 16 bits differs.
func TestUnmergedLoRAOnQuantizedWeightsMatchesMergedLoRA(t *testing.T) {
	devicetest.RunOnEachDevice(t, func(t *testing.T, dev *device.Device) {
		model := loadTinySD(t, "tiny-sd1", dev)
		loras := "testdata/tiny-sd1-overrides/kohya.safetensors:0.7, testdata/tiny-sd1-overrides/text.safetensors"
		merged := sampleSDLatents(t, model, "lora", loras)
		withoutLoRA := sampleSDLatents(t, model, "weights", "8")
		unmerged := sampleSDLatents(t, model, "lora", loras, "weights", "8")
		unmergedError := tensor.ComputeRelativeError(unmerged, merged)
		baselineError := tensor.ComputeRelativeError(withoutLoRA, merged)
		if unmergedError > 0.02*baselineError {
			t.Errorf("relative error = %.1e, and %.1e without the LoRAs", unmergedError, baselineError)
		}
	})
}
