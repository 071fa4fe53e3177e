package training

import (
	"os"
	"testing"

	"eddy/engine/device"
	"eddy/engine/device/devicetest"
	"eddy/engine/graph"
	"eddy/engine/pipeline"
)

// This uses the plan's estimate, with the targets of CUDA and WebGPU. `make memory` compares that estimate with
// measured peaks.
func TestSDXLFitsIn8GBOfVRAMAtFullSize(t *testing.T) {
	if os.Getenv("EDDY_TEST_LONG") == "" {
		t.Skip("run make test-long")
	}
	directory := createDataset(t)
	modelPath := devicetest.ResolveRepoPath("build/full-size/sdxl.safetensors")
	// The float32 activations of Float16Weights take twice the memory.
	for precision, resolution := range map[graph.Precision]int{graph.Float16: 1024, graph.Float16Weights: 768} {
		gpu := device.NewCPU()
		gpu.IsGPU = true
		gpu.Target = graph.Target{Precision: precision, GroupNormSizeMultiple: 2}
		gpu.MemoryBudget = 7e9
		model := must(newModelLoader(gpu)(t.Context(), modelPath, ignoreStatus))
		defaults := model.Info().Defaults
		prepared := must(pipeline.PrepareModel(model, defaults))
		t.Logf("%v: an image of %v takes %.2f GB, with weight precision %s",
			precision, defaults.Size, prepared.EstimateMemory(defaults.Size)/1e9, prepared.Info().WeightPrecision)

		gpu.MemoryBudget = 7.5e9
		plan, err := planOnDevice(t, gpu, Config{DatasetDirectory: directory, Model: modelPath, Resolution: resolution})
		if err != nil {
			t.Errorf("%v: %v", precision, err)
			continue
		}
		t.Logf("%v: a LoRA at %d px takes %.2f GB, with weight precision %s",
			precision, resolution, plan.EstimatedMemoryBytes/1e9, plan.ModelInfo().WeightPrecision)
	}
}
