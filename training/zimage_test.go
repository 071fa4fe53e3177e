package training

import (
	"path/filepath"
	"testing"
)

func TestZImageAccumulatesItsBatchBecauseCaptionsDifferInLength(t *testing.T) {
	directory := createDataset(t)
	writeFile(filepath.Join(directory, "red", "0.txt"), []byte("a red square that fills the entire image"))
	options := []string{"steps", "2", "batch", "3", "accumulate", "2", "checkpoints", "1"}
	plan := must(planRun(t, directory, "tiny-zimage", options...))
	if plan.BatchSize != 1 || plan.GradientAccumulationSteps != 6 {
		t.Fatalf("batch size = %d, accumulation steps = %d, expected 1 and 6",
			plan.BatchSize, plan.GradientAccumulationSteps)
	}
	must(0, startRun(t, plan).Train(t.Context(), Callbacks{}))
}

func TestZImageFullFineTuneKeepsItsContextEncoder(t *testing.T) {
	options := []string{"method", MethodFull, "steps", "1", "batch", "1", "checkpoints", "1"}
	trainer := startRun(t, must(planRun(t, createDataset(t), "tiny-zimage", options...)))
	must(0, trainer.Train(t.Context(), Callbacks{}))
	fineTune := must(trainer.deps.LoadModel(t.Context(), trainer.getCheckpointPath(1), ignoreStatus))
	defer fineTune.Close()
	expected := trainer.ModelInfo().ParameterCount
	if actual := fineTune.Info().ParameterCount; actual != expected {
		t.Errorf("parameter count = %d, expected %d", actual, expected)
	}
}
