package models

import (
	"context"
	"os"
	"testing"

	"eddy/engine/device"
	"eddy/engine/device/devicetest"
	"eddy/engine/fsutil"
	"eddy/engine/pipeline"
	"eddy/engine/tensor"
	"eddy/engine/weights"
)

// The expected values come from reference/full_size.py.
func TestStableDiffusionStepAtFullSizeMatchesDiffusers(t *testing.T) {
	if os.Getenv("EDDY_TEST_LONG") == "" {
		t.Skip("run make test-long")
	}
	directory := fsutil.NewOSDirectory(devicetest.ResolveRepoPath("build/full-size"))
	for name, size := range map[string]string{"sd1": "512", "sd2": "512", "sdxl": "256"} {
		t.Run(name, func(t *testing.T) {
			devicetest.IsolateEnvironment(t)
			model := must(loadOnCPU(directory.JoinPath(name + ".safetensors")))
			defer model.Close()
			req := must(model.Info().NewRequest(map[string]string{
				"prompt":   "a fox",
				"guidance": "2.5",
				"sampler":  "ddim",
				"steps":    "2",
				"seed":     "7",
				"size":     size,
			}))
			expected := must(must(weights.OpenFile(directory, name+"-step.safetensors")).Read("denoised"))
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			var actual tensor.Tensor
			onStep := func(state pipeline.StepState) {
				actual = state.Denoised
				cancel()
			}
			_, _ = pipeline.SampleLatents(ctx, model, req, pipeline.Callbacks{OnStep: onStep})
			assertNear(t, "the first guided estimate", actual, expected)
		})
	}
}

// The expected values come from reference/full_width.py.
func TestMMDiTStepAtFullSizeMatchesDiffusers(t *testing.T) {
	if os.Getenv("EDDY_TEST_LONG") == "" {
		t.Skip("run make test-long")
	}
	directory := fsutil.NewOSDirectory(devicetest.ResolveRepoPath("build/full-size"))
	for _, name := range []string{"sd3", "flux1", "flux2", "zimage", "krea2"} {
		t.Run(name, func(t *testing.T) {
			devicetest.IsolateEnvironment(t)
			model := loadMMDiT(t, directory.JoinPath(name), device.NewCPU())
			actual := sampleFlowLatents(t, model, "steps", "1", "size", "256")
			expected := must(must(weights.OpenFile(directory, name+"-step.safetensors")).Read("denoised"))
			assertNear(t, "the guided estimate", actual, expected)
		})
	}
}
