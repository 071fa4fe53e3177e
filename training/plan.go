package training

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"eddy/engine"
	"eddy/engine/fsutil"
	"eddy/engine/graph"
	"eddy/engine/request"
	"eddy/engine/weights"
	"eddy/models"
	"eddy/models/trainable"
	"eddy/training/dataset"
	"eddy/training/optim"
)

// A Plan is a validated run that is ready to start. It allocates no device memory.
type Plan struct {
	Config               // with every default filled in
	Dataset              dataset.Dataset
	EstimatedMemoryBytes float64 // bytes
	Warnings             []string

	deps                  Dependencies
	trainableModel        trainable.Model
	trainingGraph         *optim.TrainingGraph
	validationGraph       *optim.TrainingGraph // forward only, or trainingGraph itself
	samplePairs           []samplePair         // one per sample prompt, if the dataset has references
	gradientCheckpointing bool
	isLegacy              bool // the plan resumes a run of legacyFormatVersion
}

// NewPlan fills in the defaults of config for trainingSet, and rejects a run that is invalid or does not fit in memory.
func NewPlan(
	ctx context.Context, config Config, trainingSet dataset.Dataset, deps Dependencies, onStatus func(string),
) (*Plan, error) {
	p := &Plan{Config: config, Dataset: trainingSet, deps: deps}
	return p, p.initialize(ctx, onStatus)
}

func (p *Plan) initialize(ctx context.Context, onStatus func(string)) error {
	p.Method = cmp.Or(p.Method, MethodLoRA)
	p.DatasetDirectory = fsutil.NewOSDirectory(p.DatasetDirectory).Name
	if err := p.validateOptions(); err != nil {
		return err
	}
	isResolutionFixed := p.Resolution != 0 || p.Method == MethodScratch
	if err := p.loadTrainableModel(ctx, onStatus); err != nil {
		return err
	}
	if err := p.addReferences(ctx, onStatus); err != nil {
		return err
	}
	p.fillDefaults()
	if err := p.applyModelLimitations(); err != nil {
		return err
	}
	if multiple := p.ModelInfo().SizeMultiple; p.Resolution%multiple != 0 {
		const format = "this model needs a size that is a multiple of %d, not %d"
		return newOptionError("size", format, multiple, p.Resolution)
	}
	p.Warnings = append(p.Warnings, p.Dataset.DescribeRepeats()...)
	if err := p.importSampleReferences(); err != nil {
		return err
	}
	if err := p.validatePrompts(); err != nil {
		return err
	}
	if err := p.planMemory(isResolutionFixed); err != nil {
		return err
	}
	return p.buildValidationGraph()
}

func (p *Plan) addWarning(format string, args ...any) {
	p.Warnings = append(p.Warnings, fmt.Sprintf(format, args...))
}

// resolveModelReference normalizes p.Model, and returns the reference to load.
func (p *Plan) resolveModelReference() (string, error) {
	if p.Method == MethodScratch {
		p.Model = ""
		p.fillScratchDefaults()
		return p.ensureUntrainedModel()
	}
	// The run may be resumed from another working directory.
	p.Model = p.deps.MakeAbsoluteReference(cmp.Or(p.Model, models.BuiltInModelName))
	return p.Model, nil
}

func (p *Plan) loadTrainableModel(ctx context.Context, onStatus func(string)) error {
	reference, err := p.resolveModelReference()
	if err != nil {
		return err
	}
	model, err := p.deps.LoadModel(ctx, reference, onStatus)
	if err != nil {
		return err
	}
	p.trainableModel, err = trainable.New(model)
	if err != nil {
		return err
	}
	hasQuantizedFile := weights.HasQuantizedTensors(p.trainableModel.DenoiserWeights())
	if hasQuantizedFile || model.Info().Defaults.PredictionType != request.DefaultRequest.PredictionType {
		// WithWeightPrecision keeps such weights quantized, and applies the prediction type of the model config.
		p.trainableModel, err = p.trainableModel.WithWeightPrecision(request.AutoWeightPrecision)
		if err != nil {
			return err
		}
	}
	if p.Method == MethodFull {
		return p.trainableModel.ValidateFullFineTuning()
	}
	return nil
}

// The defaults by method, which docs/training.md explains. A large model has fewer checkpoints, since its samples are
// slow to generate.
var (
	largeModelDefaults = map[string]Config{
		MethodLoRA: {StepCount: 1000, BatchSize: 1, LearningRate: 1e-4, Rank: 16, CheckpointCount: 5},
		MethodFull: {StepCount: 1000, BatchSize: 1, LearningRate: 1e-5, CheckpointCount: 5},
	}
	smallModelDefaults = map[string]Config{
		MethodLoRA:    {StepCount: 1000, BatchSize: 4, LearningRate: 2e-3, Rank: 32, CheckpointCount: 10},
		MethodFull:    {StepCount: 1500, BatchSize: 4, LearningRate: 1e-4, CheckpointCount: 10},
		MethodScratch: {StepCount: 1500, BatchSize: 32, LearningRate: 2e-3, CheckpointCount: 10},
	}
)

func (p *Plan) fillDefaults() {
	info := p.ModelInfo()
	defaults := largeModelDefaults[p.Method]
	if info.IsSmall() {
		defaults = smallModelDefaults[p.Method]
	}
	p.CheckpointCount = cmp.Or(p.CheckpointCount, defaults.CheckpointCount)
	p.StepCount = cmp.Or(p.StepCount, defaults.StepCount)
	p.BatchSize = cmp.Or(p.BatchSize, defaults.BatchSize)
	p.LearningRate = cmp.Or(p.LearningRate, defaults.LearningRate)
	p.Rank = cmp.Or(p.Rank, defaults.Rank)
	p.Resolution = cmp.Or(p.Resolution, min(info.Defaults.Size.Width, info.Defaults.Size.Height))
	p.GradientAccumulationSteps = cmp.Or(p.GradientAccumulationSteps, 1)
	if p.CaptionDropout == nil {
		p.CaptionDropout = new(0.1)
	}
	if p.SamplePrompts == "" {
		p.SamplePrompts = strings.Join(p.selectDefaultSamplePrompts(), " | ")
	}
	if !p.isLegacy {
		p.SamplePrompts = dataset.ExpandTrigger(p.SamplePrompts, models.EscapePrompt(info.Family, p.Trigger))
	}
}

// applyModelLimitations warns of the model's limitation, and replaces a batch that it cannot run with gradient
// accumulation, which gives the same mean gradient.
func (p *Plan) applyModelLimitations() error {
	name := p.ModelInfo().Name
	if predicate := p.trainableModel.Limitation.Predicate; predicate != "" {
		p.addWarning("%s %s.", name, predicate)
	}
	if !p.trainableModel.HasVariableTokenCount || p.BatchSize == 1 {
		return nil
	}
	p.GradientAccumulationSteps *= p.BatchSize
	p.BatchSize = 1
	const format = "The captions of %s differ in length, so each step accumulates %d batches of one image."
	p.addWarning(format, name, p.GradientAccumulationSteps)
	return p.validateOptions()
}

// injectTrainableParameters is the optim.ParameterInjector of the plan's method.
func (p *Plan) injectTrainableParameters(predicted graph.Value) (graph.Value, []graph.Parameter) {
	if p.Method == MethodLoRA {
		// Without shape hints, the frozen weights are stored in the same form as for generation.
		return predicted.WithLoRA(p.Rank, p.trainableModel.IsLoRATarget)
	}
	predicted.Graph().SetShapeHints(p.computeSymbolValues(p.Resolution))
	return predicted.WithTrainableWeights()
}

func (p *Plan) getOptimizerOptions() optim.Options {
	return optim.Options{EMA: p.Method == MethodScratch, GradientAccumulation: p.GradientAccumulationSteps > 1}
}

// EstimateSeconds estimates the duration of the steps and validations. It runs a short benchmark on the device.
func (p *Plan) EstimateSeconds(ctx context.Context) (float64, error) {
	symbols := p.computeSymbolValues(p.Resolution)
	batchSeconds, err := p.trainingGraph.EstimateRunSeconds(ctx, symbols)
	validationCost := p.validationGraph.Graph.EstimateFLOPs(symbols) / p.trainingGraph.Graph.EstimateFLOPs(symbols)
	validationCount := 1 + max(p.countValidations(), p.CheckpointCount)
	trainingBatchCount := p.StepCount * p.GradientAccumulationSteps
	totalCost := float64(trainingBatchCount) + validationCost*float64(validationCount*validationBatchCount)
	return batchSeconds * totalCost, err
}

// ModelInfo describes the base model.
func (p *Plan) ModelInfo() engine.ModelInfo { return p.trainableModel.Info() }
