package cli

import (
	"context"
	"io"
	"strings"
	"testing"

	"eddy/engine"
	"eddy/engine/appconfig"
	"eddy/engine/device/devicetest"
	"eddy/engine/request"
	"eddy/engine/tensor"
	"eddy/models"
)

// recordingModel counts prompt encodings and records the digest of each decoded latent.
type recordingModel struct {
	engine.Model
	encodingCount int
	latentDigests map[[16]byte]bool
}

func (m *recordingModel) WithOverrides(request.Request) (engine.Model, error) { return m, nil }

func (m *recordingModel) EncodeConditioning(
	ctx context.Context, input engine.ConditioningInput,
) (engine.Conditioning, error) {
	m.encodingCount++
	return m.Model.EncodeConditioning(ctx, input)
}

func (m *recordingModel) DecodeLatents(ctx context.Context, latent tensor.Tensor) (tensor.Tensor, error) {
	m.latentDigests[latent.ComputeDigest()] = true
	return m.Model.DecodeLatents(ctx, latent)
}

func TestBenchRunsEncodeThePromptAndUseDistinctSeeds(t *testing.T) {
	isolateTest(t)
	bench := benchCommand{Program: newTestProgram(io.Discard, io.Discard)}
	model, req, err := bench.loadModelAndRequest(t.Context(), &requestFlags{
		model:         modelFlags{reference: models.BuiltInModelName, deviceSelector: "cpu"},
		settingValues: map[string]string{"guidance": "1"},
	})
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	for runCount, expectedCount := range map[int]int{1: 1, 3: 4} {
		recorder := &recordingModel{Model: model, latentDigests: map[[16]byte]bool{}}
		report := devicetest.Must(bench.measureRuns(t.Context(), recorder, req, 1, runCount))
		if recorder.encodingCount != expectedCount || len(recorder.latentDigests) != expectedCount {
			t.Errorf("%d runs: %d prompt encodings and %d distinct latents, expected %d of each",
				runCount, recorder.encodingCount, len(recorder.latentDigests), expectedCount)
		}
		if report.StepSeconds <= 0 || report.DecodeSeconds <= 0 ||
			report.TotalSeconds <= max(report.StepSeconds, report.DecodeSeconds) {
			t.Errorf("%d runs: report = %+v, expected positive step and decode times below the total", runCount, report)
		}
	}
}

func TestBenchRejectsZeroRuns(t *testing.T) {
	isolateTest(t)
	status, _, stderr := runCommand(t, "bench", "--runs=0")
	if status == exitSuccess || !strings.Contains(stderr, "--runs must be") {
		t.Errorf("status = %d and stderr = %q, expected an error that names --runs", status, stderr)
	}
}

func TestBenchReportsTimingsAndSavesNoImage(t *testing.T) {
	isolateTest(t)
	report := mustRunJSON[benchReport](t, "bench", "--device=cpu", "--steps=3", "--size=128")
	if report.FirstStepSeconds <= 0 || report.StepSeconds <= 0 || report.MemoryBytes <= 0 ||
		report.TotalSeconds < report.StepSeconds+report.DecodeSeconds {
		t.Errorf("report = %+v, expected positive values and a total that covers a step and the decoding", report)
	}
	if isDirectory(appconfig.LoadConfig().OutputDirectory) {
		t.Error("the output directory exists, expected no saved image")
	}
}
