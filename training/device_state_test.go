package training

import (
	"bytes"
	"errors"
	"runtime"
	"slices"
	"testing"

	"eddy/engine/device"
	"eddy/engine/device/devicetest"
	"eddy/engine/graph"
	"eddy/engine/tensor"
	"eddy/training/optim/optimtest"
)

// planLoRA plans a run of tiny-flux on d, with one checkpoint at its end.
func planLoRA(t *testing.T, d *device.Device, rank, stepCount int) *Plan {
	directory := createDataset(t)
	config := Config{
		DatasetDirectory: directory, Model: tinyModelPaths["tiny-flux"], Resolution: 16, BatchSize: 1,
		SamplePrompts: "none", Rank: rank, StepCount: stepCount, CheckpointCount: 1,
	}
	return must(planOnDevice(t, d, config))
}

func trainTwoSteps(t *testing.T, trainer *Trainer) {
	must(0, trainer.Train(t.Context(), Callbacks{ShouldYield: func() bool { return trainer.Step == 2 }}))
}

// Every download allocates its size on the heap, and an upload needs a host copy, so these two checks bound the
// transfers. The measured steps include the check for divergence at step 10.
func TestStepsOnGPUDoNotTransferParameters(t *testing.T) {
	devicetest.RunOnEachDevice(t, func(t *testing.T, d *device.Device) {
		if !d.IsGPU {
			t.Skip("the CPU has no transfers")
		}
		const firstStep = 9
		const lastStep = 11
		trainer := startRun(t, planLoRA(t, d, 128, 20))
		allocatedBytes := map[int]uint64{}
		recordStep := func(progress Progress) {
			var statistics runtime.MemStats
			runtime.ReadMemStats(&statistics)
			allocatedBytes[progress.Step] = statistics.TotalAlloc
			for prefix, store := range trainer.optimizer.ListStores() {
				if len(store.HostTensors) > 0 {
					const format = "step %d: the host holds %d tensors of %s, expected none"
					t.Errorf(format, trainer.Step, len(store.HostTensors), prefix)
				}
			}
		}
		isLastStep := func() bool { return trainer.Step == lastStep }
		must(0, trainer.Train(t.Context(), Callbacks{OnProgress: recordStep, ShouldYield: isLastStep}))
		allocated := allocatedBytes[lastStep] - allocatedBytes[firstStep]
		parameterBytes := uint64(4 * trainer.trainingGraph.CountParameters())
		t.Logf("two steps allocated %d bytes, and the parameters take %d", allocated, parameterBytes)
		if allocated > parameterBytes/4 {
			t.Error("expected two steps to allocate at most a quarter of the parameters' bytes")
		}
	})
}

func TestUnloadModelFreesDeviceTensorsAndKeepsTheState(t *testing.T) {
	devicetest.RunOnEachDevice(t, func(t *testing.T, d *device.Device) {
		uninterrupted := startRun(t, planLoRA(t, d, 2, 4))
		must(0, uninterrupted.Train(t.Context(), Callbacks{}))

		unloaded := startRun(t, planLoRA(t, d, 2, 4))
		trainTwoSteps(t, unloaded)
		optimizer := unloaded.optimizer
		tensors := slices.Concat(
			optimizer.Weights.DeviceTensors, optimizer.ExpAvg.DeviceTensors, optimizer.ExpAvgSq.DeviceTensors,
			optimizer.Gradients,
		)
		unloaded.UnloadModel()
		isAllocated := func(t *device.Tensor) bool { return t.Shape() != nil }
		if len(tensors) != 4*len(unloaded.trainingGraph.Buckets) || slices.ContainsFunc(tensors, isAllocated) {
			t.Errorf("UnloadModel did not free all of %d tensors", len(tensors))
		}
		must(0, unloaded.Train(t.Context(), Callbacks{}))

		actual := optimtest.FlattenTensors(downloadWeights(unloaded))
		expected := optimtest.FlattenTensors(downloadWeights(uninterrupted))
		if relativeError := tensor.ComputeRelativeError(actual, expected); relativeError > 1e-5 {
			t.Errorf("relative error of the weights = %.1e, expected at most 1e-5", relativeError)
		}
	})
}

// injectUpdateFailure makes AdamW fail on the last bucket, after it has updated the others.
func injectUpdateFailure(t *testing.T, trainer *Trainer) {
	moments := trainer.optimizer.ExpAvg.DeviceTensors
	if len(moments) < 2 {
		t.Fatalf("bucket count = %d, expected at least 2", len(moments))
	}
	moments[len(moments)-1].Close()
}

func TestPartiallyUpdatedStateIsNeverSaved(t *testing.T) {
	trainer := startRun(t, planLoRA(t, device.NewCPU(), 128, 4))
	trainTwoSteps(t, trainer)
	savedState := readStateFile(trainer)
	injectUpdateFailure(t, trainer)
	if trainer.Train(t.Context(), Callbacks{}) == nil {
		t.Fatal("expected the update to fail")
	}
	trainer.UnloadModel()
	saveErr := trainer.SaveCheckpoint(Callbacks{})
	trainErr := trainer.Train(t.Context(), Callbacks{})
	if saveErr == nil || trainErr == nil || !bytes.Equal(readStateFile(trainer), savedState) {
		t.Error("expected SaveCheckpoint and Train to fail, and the state file to be unchanged")
	}
}

func TestOutOfMemoryDuringUpdateContinuesFromSavedState(t *testing.T) {
	uninterrupted := startRun(t, planLoRA(t, device.NewCPU(), 128, 4))
	must(0, uninterrupted.Train(t.Context(), Callbacks{}))

	trainer := startRun(t, planLoRA(t, device.NewCPU(), 128, 4))
	trainTwoSteps(t, trainer)
	injectUpdateFailure(t, trainer)
	updateErr := trainer.Train(t.Context(), Callbacks{})
	trainer.optimizer.StateError = errors.Join(updateErr, device.ErrRunFailed)
	must(0, trainer.Train(t.Context(), Callbacks{}))

	actual := tensor.Tensor{Shape: []int{len(trainer.History.Losses)}, Data: trainer.History.Losses}
	expected := tensor.Tensor{Shape: []int{4}, Data: uninterrupted.History.Losses}
	if !trainer.gradientCheckpointing || tensor.ComputeRelativeError(actual, expected) > 1e-5 {
		const format = "losses = %v, gradientCheckpointing = %t; expected %v and true"
		t.Errorf(format, actual.Data, trainer.gradientCheckpointing, expected.Data)
	}
}

func TestValidationRunsForwardOnlyAndMatchesTheTrainingGraph(t *testing.T) {
	devicetest.RunOnEachDevice(t, func(t *testing.T, d *device.Device) {
		trainer := startRun(t, planLoRA(t, d, 2, 4))
		trainTwoSteps(t, trainer)
		symbols := trainer.computeSymbolValues(trainer.Resolution)
		validationFLOPs := trainer.validationGraph.Graph.EstimateFLOPs(symbols)
		ratio := validationFLOPs / trainer.trainingGraph.Graph.EstimateFLOPs(symbols)
		if ratio > 0.5 {
			t.Errorf("validation takes %.2f of a step's FLOPs, expected at most 0.5", ratio)
		}
		must(0, trainer.runValidation(t.Context()))
		trainer.validationGraph.Close()
		trainer.validationGraph = trainer.trainingGraph
		must(0, trainer.runValidation(t.Context()))

		results := trainer.History.ValidationResults
		tolerance := optimtest.GetFloat32Tolerance(d)
		if d.Target.Precision == graph.Float16 {
			tolerance = 1e-3
		}
		if tensor.ComputeRelativeError(tensor.Full(results[1].Loss, 1), tensor.Full(results[2].Loss, 1)) > tolerance {
			t.Errorf("validation losses = %v, expected the last two within %.0e", results, tolerance)
		}
	})
}

// newSimulatedGPU returns a device that supports memory planning, and cannot run a network.
func newSimulatedGPU(memoryBudget float64) *device.Device {
	gpu := device.NewCPU()
	gpu.IsGPU = true
	gpu.Target = graph.Target{Precision: graph.Float16}
	gpu.MemoryBudget = memoryBudget
	return gpu
}

func TestGPUMemoryPlanCountsOptimizerState(t *testing.T) {
	p := planLoRA(t, newSimulatedGPU(0), 64, 4)
	stateBytes := p.EstimatedMemoryBytes - p.trainingGraph.EstimateMemory(p.computeSymbolValues(p.Resolution))
	if minimum := 16 * float64(p.trainingGraph.CountParameters()); stateBytes < minimum {
		t.Errorf("planned %.0f bytes for the optimizer, expected at least %.0f", stateBytes, minimum)
	}
}

func TestGPUWithoutMemoryForTwoSessionsValidatesWithTheTrainingGraph(t *testing.T) {
	p := planLoRA(t, newSimulatedGPU(1e9), 2, 4)
	if p.validationGraph == p.trainingGraph {
		t.Error("expected a forward-only graph when both sessions fit")
	}
	p.EstimatedMemoryBytes = maxMemoryFraction * 1e9
	must(0, p.buildValidationGraph())
	if p.validationGraph != p.trainingGraph {
		t.Error("expected the training graph to validate when only it fits")
	}
}
