package models

import (
	"strings"
	"testing"

	"eddy/engine/device/devicetest"
	"eddy/engine/pipeline"
)

func TestVAEOverrideEqualToDefaultIsReported(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	for _, testCase := range []struct {
		model, vae        string
		isWarningExpected bool
	}{
		{"tiny-sd1", "tiny-sd1/vae", true},
		{"tiny-sd1-single.safetensors", "tiny-sd1/vae/diffusion_pytorch_model.fp16.safetensors", true},
		{"tiny-flux1", "tiny-flux1/vae", true},
		{"tiny-sd1", "tiny-sd2/vae", false},
	} {
		model := must(loadOnCPU("testdata/" + testCase.model))
		defer model.Close()
		req := applySettings(model.Info().Defaults, "vae", "testdata/"+testCase.vae)
		warnings := strings.Join(pipeline.CollectWarnings(must(pipeline.PrepareModel(model, req)), req), "\n")
		if strings.Contains(warnings, "the model's default VAE") != testCase.isWarningExpected {
			t.Errorf("%+v: warnings = %q", testCase, warnings)
		}
	}
}
