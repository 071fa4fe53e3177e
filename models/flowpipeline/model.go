package flowpipeline

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"eddy/engine"
	"eddy/engine/device"
	"eddy/engine/graph"
	"eddy/engine/request"
	"eddy/engine/sampling"
	"eddy/engine/tensor"
	"eddy/engine/weights"
	"eddy/models/autoencoder"
	"eddy/models/featurecache"
	"eddy/models/locator"
	"eddy/models/lora"
	"eddy/models/mmdit"
	"eddy/models/overrides"
	"eddy/models/runner"
	"eddy/models/scheduler"
	"eddy/models/textencoder"
	"eddy/models/trainable"
)

// Model is the pipeline of a family whose denoiser is a flow transformer.
type Model struct {
	autoencoder.Autoencoder
	Traits
	TextEncoders      textencoder.Group
	Transformer       runner.Runner
	ContextEncoder    runner.Runner // nil unless TransformerConfig is a ContextEncoderConfig
	TransformerConfig TransformerConfig
	MaxBatchSize      int // the number of conditionings per run of the transformer
	ModelInfo         engine.ModelInfo

	schedulerConfig        scheduler.FlowMatchConfig
	distilledGuidanceScale float64 // of the request
	trainingLimitation     trainable.Limitation
	device                 *device.Device
	locator                locator.Locator
	references             referenceState
}

// Info implements engine.Model.
func (m *Model) Info() engine.ModelInfo { return m.ModelInfo }

// WithOverrides implements engine.Model.
func (m *Model) WithOverrides(req request.Request) (engine.Model, error) {
	if err := m.validateSize(req.Size); err != nil {
		return nil, err
	}
	derived := *m
	if err := derived.applyReferences(req.ReferenceImages); err != nil {
		return nil, err
	}
	derived.distilledGuidanceScale = req.DistilledGuidanceScale
	derived.TextEncoders.Encoders = slices.Clone(m.TextEncoders.Encoders)
	loraTargets := []overrides.LoRATarget{{Network: &derived.Transformer, NewTarget: m.newLoRATarget}}
	var encoderNetworks []*runner.Runner
	for i := range derived.TextEncoders.Encoders {
		network := &derived.TextEncoders.Encoders[i].Runner
		encoderNetworks = append(encoderNetworks, network)
		loraTargets = append(loraTargets, overrides.NewTextEncoderTarget(network, i+1))
	}
	if m.ContextEncoder != nil {
		encoderNetworks = append(encoderNetworks, &derived.ContextEncoder)
		loraTargets = append(loraTargets, overrides.LoRATarget{
			Network:        &derived.ContextEncoder,
			NewTarget:      m.newLoRATarget,
			EncodesPrompts: true,
		})
	}
	builder := overrides.NewBuilder(req, m.ModelInfo, m.locator)
	if len(m.TextEncoders.Encoders) < len(m.TextEncoderSpecs) {
		builder.AbsentTargets = []*lora.Target{lora.NewAbsentT5Target(len(m.TextEncoderSpecs))}
	}
	if err := builder.ApplyLoRAs(loraTargets...); err != nil {
		return nil, err
	}
	if err := builder.ReplaceVAE(&derived.Autoencoder, m.device); err != nil {
		return nil, err
	}
	builder.ReportUnusedEmbeddings()
	builder.ApplyQuantization(&derived.Transformer, encoderNetworks...)
	builder.EnableFeatureCache(&derived.Transformer, featurecache.TransformerTolerance)
	derived.ModelInfo = builder.BuildModelInfo()
	derived.extendOverridesKey()
	return &derived, nil
}

// validateSize rejects a size that exceeds the table of position embeddings.
func (m *Model) validateSize(size request.Size) error {
	maxSide := m.TransformerConfig.DescribeInputs().MaxPatchesPerSide * m.ModelInfo.SizeMultiple
	if !m.HasPositionTable || max(size.Width, size.Height) <= maxSide {
		return nil
	}
	err := fmt.Errorf("%s generates sides of at most %d; choose a size smaller than %s",
		m.ModelInfo.Name, maxSide, size)
	return request.NewSettingError("size", request.NewValidationError(err))
}

func (m *Model) newLoRATarget(source weights.Source) *lora.Target {
	target := lora.NewDenoiserTarget(source).WithKeyMapping(m.TransformerConfig.BuildKeyMapping())
	return target.WithOptionalModules(m.OptionalLoRAPattern)
}

func (m *Model) countPatches(size request.Size) int {
	return size.Width / m.ModelInfo.SizeMultiple * (size.Height / m.ModelInfo.SizeMultiple)
}

// PlanSampling implements engine.Model.
func (m *Model) PlanSampling(req request.Request) engine.SamplingPlan {
	return m.BuildSamplingPlan(m.schedulerConfig, m.countPatches(req.Size), req.Steps)
}

// FindTruncatedText implements engine.Model.
func (m *Model) FindTruncatedText(prompt string) string {
	return m.TextEncoders.LastEncoder().FindTruncatedText(prompt)
}

// CountTokens implements engine.Model.
func (m *Model) CountTokens(prompt string) (count, capacity int) {
	return m.TextEncoders.LastEncoder().CountTokens(prompt)
}

// EstimateMemory returns the bytes that the largest component needs, since the others can be unloaded.
func (m *Model) EstimateMemory(size request.Size) float64 {
	symbols := graph.SymbolValues{
		"batch":   m.MaxBatchSize,
		"rows":    size.Height / m.ModelInfo.SizeMultiple,
		"columns": size.Width / m.ModelInfo.SizeMultiple,
		"tokens":  m.TextEncoders.TokenCount(),

		mmdit.ReferenceTokensSymbol: m.references.tokenCount,
	}
	promptBytes := max(m.TextEncoders.EstimateMemory(), m.estimateContextMemory())
	vaeBytes := max(m.EstimateTiledMemory(size), m.references.encodingBytes)
	return max(promptBytes, m.Transformer.EstimateMemory(symbols), vaeBytes)
}

// EncodeConditioning implements engine.Model.
func (m *Model) EncodeConditioning(ctx context.Context, input engine.ConditioningInput) (engine.Conditioning, error) {
	tensors, err := m.encodePrompt(ctx, input.Prompt)
	return engine.Conditioning{Input: input, Tensors: tensors}, err
}

// NewDenoiser implements engine.Model.
func (m *Model) NewDenoiser(conditionings ...engine.Conditioning) sampling.Denoiser {
	return m.NewCachingDenoiser(nil, conditionings...)
}

// NewCachingDenoiser is NewDenoiser with a feature cache that lives as long as scope. A nil scope disables the cache.
func (m *Model) NewCachingDenoiser(scope *engine.CacheScope, conditionings ...engine.Conditioning) sampling.Denoiser {
	predictionType := sampling.PredictionType(scheduler.ComputeReversedVelocity)
	var batches []graph.Inputs
	var predictors []featurecache.Predictor // one per batch
	conditioningBatches := slices.Collect(slices.Chunk(conditionings, m.MaxBatchSize))
	for _, batch := range conditioningBatches {
		batches = append(batches, runner.BatchConditionings(batch))
		predictors = append(predictors, featurecache.NewPredictor(m.Transformer, predictionType, scope))
	}
	return func(ctx context.Context, x tensor.Tensor, level sampling.NoiseLevel) (tensor.Tensor, error) {
		denoised := make([]tensor.Tensor, len(batches))
		for i, inputs := range batches {
			batchSize := inputs["text"].Shape[0]
			sigmas := tensor.Full(level.Beta, batchSize)
			isFirstEvaluation := inputs["x"].Data == nil
			m.setStepInputs(inputs, x.Repeat(0, batchSize), sigmas, m.distilledGuidanceScale)
			if isFirstEvaluation {
				m.setReferenceInputs(inputs, conditioningBatches[i])
			}
			prediction, err := predictors[i](ctx, inputs, level)
			if err != nil {
				return prediction, err
			}
			denoised[i] = predictionType.ConvertToDenoised(inputs["x"], prediction, level)
		}
		return tensor.ConcatBatch(denoised...), nil
	}
}

// setStepInputs adds the inputs of one evaluation to a batch of conditionings.
func (m *Model) setStepInputs(inputs graph.Inputs, x, sigmas tensor.Tensor, distilledGuidanceScale float64) {
	inputs["x"] = x
	inputs["sigma"] = sigmas
	if m.TransformerConfig.DescribeInputs().HasGuidance {
		inputs["guidance"] = tensor.Full(distilledGuidanceScale, sigmas.Shape...)
	}
}

// BuildTrainableModel distributes the noise levels by the scheduler's shift. A sampling plan would be unsuitable, since
// it may depend on the step count and concentrate at high noise.
func (m *Model) BuildTrainableModel() trainable.Model {
	pathRange := sampling.PathRange{
		Path:  sampling.EvaluateRectifiedFlow,
		Shift: m.schedulerConfig.ComputeShift(m.countPatches(m.ModelInfo.Defaults.Size)),
	}
	model := trainable.Model{
		SampleLevel:           pathRange.InterpolateLevel,
		PredictionType:        scheduler.ComputeReversedVelocity,
		BuildInputs:           m.buildTrainingInputs,
		IsLoRATarget:          m.isLoRATarget,
		Network:               runner.AsNetwork(m.Transformer),
		Forward:               DefineTransformer(m.TransformerConfig),
		EditingForward:        m.references.defineTransformer,
		DenoiserDirectory:     "transformer",
		PixelsPerPosition:     m.ModelInfo.SizeMultiple,
		TokenCount:            m.TextEncoders.TokenCount(),
		ReadLayout:            m.locator.ReadLayout,
		HasPositionTable:      m.HasPositionTable,
		HasVariableTokenCount: m.TransformerConfig.DescribeInputs().HasVariableTokenCount,
		Limitation:            m.trainingLimitation,
	}
	if m.ContextEncoder != nil {
		model.FrozenWeights = runner.AsNetwork(m.ContextEncoder).Source()
	}
	return model
}

// blockLayerPattern matches the layers in a transformer's main blocks.
var blockLayerPattern = regexp.MustCompile(`(blocks|layers)\.`)

func (m *Model) isLoRATarget(layer string) bool {
	return blockLayerPattern.MatchString(layer) || m.ModelInfo.IsSmall() && !strings.HasPrefix(layer, "pos_embed")
}

func (m *Model) buildTrainingInputs(
	x tensor.Tensor, levels []sampling.NoiseLevel, conditionings []engine.Conditioning,
) graph.Inputs {
	const distilledGuidanceScale = 1 // training images are samples of the unguided distribution
	sigmas := tensor.New(len(levels))
	for i, level := range levels {
		sigmas.Data[i] = float32(level.Beta)
	}
	inputs := runner.BatchConditionings(conditionings)
	m.setStepInputs(inputs, x, sigmas, distilledGuidanceScale)
	m.setReferenceInputs(inputs, conditionings)
	return inputs
}

// Close implements engine.Model.
func (m *Model) Close() { runner.CloseAll(m.listNetworks()) }

func (m *Model) listNetworks() []runner.Runner {
	networks := []runner.Runner{m.Transformer, m.Encoder, m.Decoder}
	for _, encoder := range m.TextEncoders.Encoders {
		networks = append(networks, encoder)
	}
	if m.ContextEncoder != nil {
		networks = append(networks, m.ContextEncoder)
	}
	return networks
}
