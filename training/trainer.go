package training

import (
	"context"
	"errors"
	"runtime"
	"time"

	"github.com/gofrs/flock"

	"eddy/engine/device"
	"eddy/training/optim"
)

const (
	autosaveInterval        = 5 * time.Minute
	divergenceCheckInterval = 10 // steps
)

// A Trainer executes a Plan in a run directory. It is not safe for concurrent use.
type Trainer struct {
	*Plan
	RunInfo

	lock               *flock.Flock
	loader             *dataLoader
	optimizer          *optim.AdamW
	savedStep          int // the step of the state file, or −1 if there is none
	lastSaveTime       time.Time
	averageStepSeconds float64 // an exponential moving average
}

// Train runs steps until the run is done or callbacks.ShouldYield returns true. If ctx is canceled, it saves a
// checkpoint and returns ctx's error.
func (t *Trainer) Train(ctx context.Context, callbacks Callbacks) error {
	defer callbacks.reportStatus("")
	isCacheComplete, err := t.loader.cacheLatentsAndEmbeddings(ctx, callbacks)
	if !isCacheComplete {
		return err
	}
	callbacks.reportStatus("")
	t.evictInferenceNetworks()
	err = t.runTrainingLoop(ctx, callbacks)
	if errors.Is(err, device.ErrRunFailed) && !t.gradientCheckpointing {
		err = t.retryWithGradientCheckpointing(ctx, callbacks)
	}
	switch {
	case ctx.Err() != nil:
		if err := t.SaveCheckpoint(callbacks); err != nil {
			return err
		}
		return ctx.Err()
	case errors.Is(err, device.ErrNotFinite):
		return t.newDivergenceError("the network produced NaN or infinite values")
	case err == nil && t.Step == t.StepCount:
		return t.writeResult()
	}
	return err
}

// retryWithGradientCheckpointing continues on a device that has probably run out of memory. If the failure corrupted
// the optimizer state, the run reverts to the saved state.
func (t *Trainer) retryWithGradientCheckpointing(ctx context.Context, callbacks Callbacks) error {
	t.UnloadModel()
	if err := t.buildTrainingGraph(true); err != nil {
		return err
	}
	if err := t.buildValidationGraph(); err != nil {
		return err
	}
	if t.optimizer.StateError != nil {
		if err := t.loadState(); err != nil {
			return err
		}
	}
	return t.runTrainingLoop(ctx, callbacks)
}

func (t *Trainer) runTrainingLoop(ctx context.Context, callbacks Callbacks) error {
	// On a CPU, a kernel's arena is freed and allocated again for each bucket shape. glibc keeps a heap per thread, so
	// that memory is reused only if the steps stay on one thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	batches := startPrefetcher(ctx, t.loader, t.Step)
	defer batches.stop()
	for t.optimizer.StateError == nil {
		if err := t.runPeriodicTasks(ctx, callbacks); err != nil {
			return err
		}
		if t.Step >= t.StepCount || callbacks.isYieldRequested() {
			return nil
		}
		if err := t.runTrainingStep(ctx, batches, callbacks); err != nil {
			return err
		}
	}
	return t.optimizer.StateError
}

func (t *Trainer) runTrainingStep(ctx context.Context, batches *prefetcher, callbacks Callbacks) error {
	startTime := time.Now()
	if err := t.optimizer.BeginStep(ctx); err != nil {
		return err
	}
	for range t.GradientAccumulationSteps {
		batch, err := batches.receiveBatch(ctx)
		if err != nil {
			return err
		}
		if err := t.optimizer.AccumulateGradients(ctx, t.trainingGraph, batch); err != nil {
			return err
		}
	}
	learningRate := optim.ComputeLearningRate(t.Step, t.StepCount, t.LearningRate)
	if err := t.optimizer.UpdateWeights(ctx, learningRate); err != nil {
		return err
	}
	t.Step = t.optimizer.Step
	t.History.Losses = append(t.History.Losses, float32(t.optimizer.Loss.ComputeMean()))
	t.reportProgress(callbacks, time.Since(startTime).Seconds())
	return nil
}

// runPeriodicTasks runs the validation, checkpoint, autosave or divergence check that is due at the current step.
func (t *Trainer) runPeriodicTasks(ctx context.Context, callbacks Callbacks) error {
	isCheckpointStep := t.isAtIntervalBoundary(t.CheckpointCount)
	isValidationStep := isCheckpointStep || t.isAtIntervalBoundary(t.countValidations())
	if isValidationStep && !t.hasCurrentValidationResult() {
		if err := t.runValidation(ctx); err != nil {
			return err
		}
	}
	switch {
	case isCheckpointStep && !t.hasCompleteCheckpoint():
		return t.saveCheckpointWithSamples(ctx, callbacks)
	case time.Since(t.lastSaveTime) > autosaveInterval:
		return t.saveState()
	case t.Step%divergenceCheckInterval == 0:
		return t.convertOptimizerError(t.optimizer.ValidateWeightsOnDevice(ctx))
	}
	return nil
}

// isAtIntervalBoundary reports whether the run is at step 0, or at the end of one of intervalCount equal intervals.
func (t *Trainer) isAtIntervalBoundary(intervalCount int) bool {
	return t.Step == 0 || t.Step*intervalCount/t.StepCount > (t.Step-1)*intervalCount/t.StepCount
}

// UnloadModel frees the device memory. Train loads the networks and uploads the optimizer state again.
func (t *Trainer) UnloadModel() {
	t.closeNetworks()
	t.optimizer.OffloadState()
}

// evictInferenceNetworks frees VRAM for the optimizer state on a small GPU, whose LRU eviction counts only networks.
func (t *Trainer) evictInferenceNetworks() {
	combinedMemory := t.EstimatedMemoryBytes + t.estimateInferenceMemory(t.Resolution)
	if t.trainingGraph.IsOnGPU() && !t.ModelInfo().CanFitInMemory(combinedMemory/maxMemoryFraction) {
		t.trainableModel.Close()
	}
}

func (t *Trainer) closeNetworks() {
	t.trainableModel.Close()
	t.validationGraph.Close()
}

// Close frees the device memory and unlocks the run directory. Steps that Train or SaveCheckpoint has not saved are
// lost.
func (t *Trainer) Close() {
	t.closeNetworks()
	if t.optimizer != nil { // nil if the run failed to start
		t.optimizer.Close()
	}
	_ = t.lock.Close() // the lock is also released when the process exits
}
