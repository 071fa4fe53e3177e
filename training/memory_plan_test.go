package training

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"eddy/engine/device"
	"eddy/engine/fsutil"
	"eddy/engine/weights"
	"eddy/engine/weights/weightstest"
	"eddy/models/diffusers"
)

func TestResolutionThatDoesNotFitIsLoweredUnlessExplicit(t *testing.T) {
	directory := createDataset(t)
	planWithBudget := func(resolution int, memoryBudget float64) (*Plan, error) {
		d := device.NewCPU()
		d.MemoryBudget = memoryBudget
		config := Config{DatasetDirectory: directory, Model: builtInModelPath, Resolution: resolution, BatchSize: 64}
		return planOnDevice(t, d, config)
	}
	budget := must(planWithBudget(64, 0)).EstimatedMemoryBytes * 1.3
	plan := must(planWithBudget(0, budget))
	hasWarning := strings.Contains(strings.Join(plan.Warnings, " "), "trained at 64 pixels")
	if plan.Resolution != 64 || plan.EstimatedMemoryBytes > budget || !hasWarning {
		t.Errorf("resolution = %d, memory = %.0f, warnings = %q; expected 64, at most %.0f, and a warning",
			plan.Resolution, plan.EstimatedMemoryBytes, plan.Warnings, budget)
	}
	_, err := planWithBudget(128, budget)
	assertErrorContains(t, err, "a size of 64 would fit")
}

func TestRunIsRejectedIfTrainingGraphFitsButVAEDoesNot(t *testing.T) {
	config := Config{
		DatasetDirectory: createDataset(t), Model: tinyModelPaths["tiny-sd35"],
		Resolution: 64, BatchSize: 1, Rank: 1, SamplePrompts: "none",
	}
	d := device.NewCPU()
	d.MemoryBudget = 1.1 * must(planOnDevice(t, d, config)).EstimatedMemoryBytes
	_, err := planOnDevice(t, d, config)
	assertErrorContains(t, err, "of memory")
}

func TestGradientCheckpointingHalvesMemory(t *testing.T) {
	model := loadTinyModel(t, device.NewCPU(), "tiny-sd1")
	plan := &Plan{Method: MethodLoRA, Rank: 2, BatchSize: 4, Resolution: 256, trainableModel: model}
	must(0, plan.buildTrainingGraph(false))
	baseline := plan.EstimatedMemoryBytes
	must(0, plan.buildTrainingGraph(true))
	if plan.EstimatedMemoryBytes > baseline/2 {
		t.Errorf("EstimatedMemory = %.0f, expected at most half of %.0f", plan.EstimatedMemoryBytes, baseline)
	}
}

func TestLoRAIsTrainedOnQuantizedWeightsOfAQuantizedFile(t *testing.T) {
	modelDirectory := filepath.Join(t.TempDir(), "quantized")
	must(0, os.CopyFS(modelDirectory, os.DirFS(builtInModelPath)))
	datasetDirectory := createDataset(t)
	estimateMemory := func() float64 {
		config := Config{DatasetDirectory: datasetDirectory, Model: modelDirectory, Resolution: 16, BatchSize: 1}
		return must(planOnDevice(t, device.NewCPU(), config)).EstimatedMemoryBytes
	}
	floatMemory := estimateMemory()
	directory := fsutil.NewOSDirectory(filepath.Join(modelDirectory, "transformer"))
	var stored []weightstest.RawTensor
	for name, value := range must(weights.ReadAll(must(weights.Open(directory, diffusers.WeightsBaseName)))) {
		if len(value.Shape) == 2 && value.Shape[1]%256 == 0 {
			stored = append(stored, weightstest.QuantizeToInt8ConvRot(name, value)...)
		} else {
			stored = append(stored, weightstest.NewFloat32Tensor(name, value))
		}
	}
	writeFile(directory.JoinPath(diffusers.WeightsBaseName+".safetensors"), weightstest.EncodeSafetensors(stored...))
	if quantizedMemory := estimateMemory(); quantizedMemory >= floatMemory {
		t.Errorf("EstimatedMemory = %.0f, expected less than the %.0f of float weights", quantizedMemory, floatMemory)
	}
}
