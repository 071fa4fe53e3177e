package models

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"eddy/engine/device"
	"eddy/engine/device/devicetest"
	"eddy/engine/graph"
)

func TestOffloadedAndResidentRunsGiveTheSameImage(t *testing.T) {
	devicetest.RunOnEachDevice(t, func(t *testing.T, dev *device.Device) {
		if !dev.IsGPU || dev.Target.Precision == graph.Float32 {
			return
		}
		for _, settings := range [][]string{{"weights", "8"}, {"weights", "16", "fast", "true"}} {
			gpu := *dev
			gpu.OffloadingBudget = 1e9
			model := loadMMDiTFromFS(t, os.DirFS(fluxDirectories["starter"]), &gpu)
			req := applySettings(model.Info().Defaults, append(settings, "prompt", "a fox", "steps", "3")...)
			prepared := must(model.WithOverrides(req))
			expected := generateTestImage(t, prepared, req)

			logged := devicetest.CaptureLog(t)
			gpu.MemoryBudget = 1 // ModelInfo retains the original budget, so the request is still accepted
			actual := generateTestImage(t, prepared, req)
			if !strings.Contains(logged.String(), "offloads 100%") || strings.Contains(logged.String(), "Retrying") {
				t.Errorf("%v: log = %q, expected offloading without a retry", settings, logged)
			}
			if !bytes.Equal(actual.Pix, expected.Pix) {
				t.Errorf("%v: the images differ, with %.1f dB", settings, devicetest.ComputePSNR(actual, expected))
			}
		}
	})
}
