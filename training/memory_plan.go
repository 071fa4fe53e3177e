package training

import (
	"fmt"

	"eddy/engine/graph"
	"eddy/engine/memoryplan"
	"eddy/engine/request"
	"eddy/training/optim"
)

// maxMemoryFraction is the fraction of the memory budget that a run may plan to use only to be faster.
const maxMemoryFraction = 0.7

// planMemory builds the training graph. If memory is insufficient, it enables gradient checkpointing, then quantizes
// the frozen weights, and then lowers the resolution, unless isResolutionFixed.
func (p *Plan) planMemory(isResolutionFixed bool) (err error) {
	originalModel := p.trainableModel
	info := p.ModelInfo()
	if err := p.buildTrainingGraph(false); err != nil {
		return err
	}
	if info.CanFitInMemory(max(p.EstimatedMemoryBytes/maxMemoryFraction, p.estimateInferenceMemory(p.Resolution))) {
		return nil
	}
	for _, precision := range p.listWeightPrecisions() {
		p.trainableModel, err = originalModel.WithWeightPrecision(precision)
		if err != nil {
			return err
		}
		if err := p.buildTrainingGraph(true); err != nil {
			return err
		}
		p.EstimatedMemoryBytes = max(p.EstimatedMemoryBytes, p.estimateInferenceMemory(p.Resolution))
		if info.CanFitInMemory(p.EstimatedMemoryBytes) {
			if precision != request.AutoWeightPrecision {
				p.Warnings = append(p.Warnings, p.ModelInfo().FormatPrecisionWarning())
			}
			return nil
		}
	}
	resolution, found := p.findLargestFittingResolution()
	if found && !isResolutionFixed && resolution >= p.Resolution/2 {
		const format = "The images are trained at %d pixels, since %d would not fit into memory."
		p.addWarning(format, resolution, p.Resolution)
		p.trainableModel = originalModel
		p.Resolution = resolution
		return p.planMemory(true)
	}
	hint := p.suggestMemoryFix()
	if found {
		hint = fmt.Sprintf("a size of %d would fit, or else %s", resolution, hint)
	}
	return fmt.Errorf("this run %s; %s", info.FormatMemoryError(p.EstimatedMemoryBytes), hint)
}

func (p *Plan) suggestMemoryFix() string {
	switch {
	case p.Method == MethodFull:
		return "train a LoRA"
	case p.BatchSize > 1:
		return "lower the batch size and use gradient accumulation instead"
	}
	return "choose a smaller model, or another device"
}

// listWeightPrecisions returns the precisions to try, in order. Only a LoRA's frozen weights can be quantized.
func (p *Plan) listWeightPrecisions() []string {
	if p.Method != MethodLoRA {
		return []string{request.AutoWeightPrecision}
	}
	return p.ModelInfo().ListPrecisionFallbacks(request.AutoWeightPrecision)
}

// findLargestFittingResolution searches the multiples of 64 below both p.Resolution and 2048.
func (p *Plan) findLargestFittingResolution() (int, bool) {
	const increment = 64
	upperBound := min(p.Resolution, 2048) - 1
	var candidates []int
	for resolution := upperBound / increment * increment; resolution > 0; resolution -= increment {
		if resolution%p.ModelInfo().SizeMultiple == 0 {
			candidates = append(candidates, resolution)
		}
	}
	return memoryplan.FindLargestFittingSize(p.ModelInfo(), candidates, func(resolution int) float64 {
		return max(p.estimateTrainingMemory(resolution), p.estimateInferenceMemory(resolution))
	})
}

// estimateInferenceMemory covers the model's other networks. A text encoder may need more than the training graph.
func (p *Plan) estimateInferenceMemory(resolution int) float64 {
	return p.trainableModel.EstimateMemory(newSquareSize(resolution))
}

func (p *Plan) estimateTrainingMemory(resolution int) float64 {
	graphMemory := p.trainingGraph.EstimateMemory(p.computeSymbolValues(resolution))
	return graphMemory + optim.EstimateMemory(p.trainingGraph, p.getOptimizerOptions())
}

func (p *Plan) computeSymbolValues(resolution int) graph.SymbolValues {
	return p.trainableModel.ComputeSymbolValues(p.BatchSize, newSquareSize(resolution))
}

func newSquareSize(sideLength int) request.Size {
	return request.Size{Width: sideLength, Height: sideLength}
}

func (p *Plan) buildTrainingGraph(gradientCheckpointing bool) (err error) {
	backward := &optim.TrainingGraph{}
	variant := fmt.Sprint("training ", p.Method, p.Rank, gradientCheckpointing)
	backward.Network, err = p.trainableModel.BuildNetwork(variant, func(predicted graph.Value) []graph.Value {
		predicted = backward.InjectParameters(predicted, p.injectTrainableParameters, p.trainableModel.Device())
		return backward.BuildBackwardGraph(predicted, gradientCheckpointing)
	})
	if err != nil {
		return err
	}
	backward.Network = backward.WithReservedMemory(func(graph.SymbolValues) float64 {
		return optim.EstimateMemory(backward, p.getOptimizerOptions())
	})
	p.trainingGraph = backward
	p.gradientCheckpointing = gradientCheckpointing
	p.EstimatedMemoryBytes = p.estimateTrainingMemory(p.Resolution)
	return nil
}
