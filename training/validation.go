package training

import (
	"context"
	"fmt"

	"eddy/engine/device"
	"eddy/engine/graph"
	"eddy/training/optim"
)

const (
	validationBatchCount = 4
	// maxValidationLossRatio is the factor over the initial validation loss at which a run has diverged.
	maxValidationLossRatio = 3
)

// countValidations returns the number of validations besides those at checkpoints. They add at most 10% to the time.
func (p *Plan) countValidations() int { return min(20, p.StepCount/(10*validationBatchCount)) }

// buildValidationGraph selects how to validate. Sessions do not share weights, so a forward-only graph either takes
// memory beside the training graph or evicts it. A large model reloads on a CPU in less time than the backward passes
// would take. On a GPU it does not, so there the training graph validates if both do not fit.
func (p *Plan) buildValidationGraph() (err error) {
	forward := &optim.TrainingGraph{}
	d := p.trainableModel.Device()
	variant := fmt.Sprint("validation ", p.Method, p.Rank)
	forward.Network, err = p.trainableModel.BuildNetwork(variant, func(predicted graph.Value) []graph.Value {
		_, squaredError := optim.BuildResidual(forward.InjectParameters(predicted, p.injectTrainableParameters, d))
		return []graph.Value{squaredError}
	})
	if err != nil {
		return err
	}
	p.validationGraph = forward
	combinedMemory := p.EstimatedMemoryBytes + forward.EstimateMemory(p.computeSymbolValues(p.Resolution))
	bothFit := !p.gradientCheckpointing && p.ModelInfo().CanFitInMemory(combinedMemory/maxMemoryFraction)
	switch {
	case bothFit && (d.IsGPU || p.ModelInfo().IsSmall()):
		forward.Network = forward.WithDedicatedSlot()
	case d.IsGPU:
		p.validationGraph = p.trainingGraph
	}
	return nil
}

func (t *Trainer) hasCurrentValidationResult() bool {
	results := t.History.ValidationResults
	return len(results) > 0 && results[len(results)-1].Step == t.Step
}

// runValidation appends the current validation loss to the history, unless it shows that the run has diverged.
func (t *Trainer) runValidation(ctx context.Context) error {
	loss, err := t.computeValidationLoss(ctx)
	if err != nil {
		return err
	}
	results := t.History.ValidationResults
	if len(results) > 0 && loss > maxValidationLossRatio*results[0].Loss {
		return t.newDivergenceError(fmt.Sprintf("the loss rose from %.3g to %.3g", results[0].Loss, loss))
	}
	t.History.ValidationResults = append(t.History.ValidationResults, ValidationResult{Step: t.Step, Loss: loss})
	return nil
}

// computeValidationLoss uses the same images, noise levels and noise each time, so that the loss depends only on the
// weights.
func (t *Trainer) computeValidationLoss(ctx context.Context) (float64, error) {
	var unusedGradients []*device.Tensor
	if t.validationGraph == t.trainingGraph {
		unusedGradients = t.optimizer.BackwardOutputs
	}
	rng := newRNG(t.Seed, validationStream, 0)
	batches := t.loader.shuffleIntoBatches(rng)
	var loss optim.LossAccumulator
	for i := range validationBatchCount {
		levelOffset := (float64(i) + 0.5) / validationBatchCount
		spec := t.loader.sampleBatch(batches[i%len(batches)], 0, levelOffset, rng)
		batch, err := t.loader.loadBatch(ctx, spec)
		if err != nil {
			return 0, err
		}
		outputs, err := t.validationGraph.RunWithWeights(ctx, batch, t.optimizer.SelectEvalWeights(), unusedGradients)
		if err != nil {
			return 0, err
		}
		loss.AddBatch(batch, outputs)
	}
	return loss.ComputeMean(), nil
}
