package training

import (
	"math"
	"os"
	"slices"
	"testing"

	"eddy/engine/appconfig"
	"eddy/engine/device"
	"eddy/engine/device/devicetest"
	"eddy/engine/fsutil"
)

func TestVersion1RunResumesWithVersion1DatasetRules(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	directory := t.TempDir()
	must(0, os.CopyFS(directory, os.DirFS("testdata/run-v1/run")))
	var expectedLosses []float64
	must(0, fsutil.NewOSDirectory("testdata/run-v1").ReadJSON("losses.json", &expectedLosses))

	// A new run on the same dataset first fills the scan cache and the encoding cache by the current rules.
	config := must(ReadRunInfo(directory)).InitialConfig()
	cacheDirectory := appconfig.LoadConfig().CacheDirectory
	trainingSet := must(ScanDataset(t.Context(), config.DatasetDirectory, cacheDirectory, ignoreStatus))
	plan := must(NewPlan(t.Context(), config, trainingSet, newTestDependencies(device.NewCPU()), ignoreStatus))
	newRun := startRun(t, plan)
	must(0, newRun.Train(t.Context(), Callbacks{}))
	hasOnlyRepeatsWarning := slices.Equal(newRun.Warnings, trainingSet.DescribeRepeats()) && len(newRun.Warnings) == 1
	if len(trainingSet.Images) != 4 || !hasOnlyRepeatsWarning {
		t.Errorf("the new run has %d images and the warnings %q", len(trainingSet.Images), newRun.Warnings)
	}

	run := must(resumeRun(t, directory))
	expectedWarnings := append([]string{legacyRunWarning}, run.Dataset.DescribeRepeats()...)
	if run.Step != 6 || !slices.Equal(run.Warnings, expectedWarnings) {
		t.Fatalf("step = %d, warnings = %q; expected 6 and %q", run.Step, run.Warnings, expectedWarnings)
	}
	must(0, run.Train(t.Context(), Callbacks{}))
	for step, expected := range expectedLosses {
		if actual := float64(run.History.Losses[step]); math.Abs(actual/expected-1) > 1e-4 {
			t.Errorf("loss of step %d = %v, expected %v", step+1, actual, expected)
		}
	}
}
