package pipeline

import (
	"context"
	"errors"
	"fmt"
	"image"
	"time"

	"eddy/engine"
	"eddy/engine/device"
	"eddy/engine/imageproc"
	"eddy/engine/request"
	"eddy/engine/sampling"
	"eddy/engine/tensor"
)

// SampleLatents runs the first pass of req, and returns its latents without decoding them.
func SampleLatents(
	ctx context.Context, m engine.Model, req request.Request, callbacks Callbacks,
) (tensor.Tensor, error) {
	m, err := PrepareModel(m, req)
	if err != nil {
		return tensor.Tensor{}, err
	}
	job, err := newGenerationJob(ctx, m, req)
	if err != nil {
		return tensor.Tensor{}, err
	}
	return job.runSampler(ctx, req, 1, callbacks)
}

// runSampler returns the latents of imageCount images with consecutive seeds. With an init image, imageCount is 1.
func (job generationJob) runSampler(
	ctx context.Context, req request.Request, imageCount int, callbacks Callbacks,
) (tensor.Tensor, error) {
	m := job.model
	initial := job.initLatents
	plan := m.PlanSampling(req)
	cachesFeatures := req.CanCacheFeatures() // by the requested step count, as in WithOverrides
	tracker := &progressTracker{
		Callbacks:   callbacks,
		model:       m,
		levels:      computeLevels(plan, req),
		imageCount:  imageCount,
		nextPreview: time.Now().Add(firstPreviewDelay),
	}
	if initial.pixels != nil {
		tracker.skipSteps(sampling.CountSkippedSteps(tracker.levels, req.DenoisingStrength), initial.imageLatents.Mean)
	}
	req.Steps = tracker.countSteps()
	if req.Steps == 0 {
		return initial.imageLatents.Mean, ctx.Err()
	}
	tracker.totalEvaluations = req.CountModelEvaluations()
	if req.NoiseSource == request.PhiloxNoise { // A1111 does not use the seed's RNG to sample image latents
		initial.imageLatents.StdDev = tensor.Tensor{}
		initial.maskedImageLatents.StdDev = tensor.Tensor{}
	}
	noise := initial.newNoise(m.Info(), req, imageCount)
	state := initial.prepareLatents(req, plan, tracker.levels[0], noise)
	if cachesFeatures {
		scope := newCacheScope(m.Info(), req, imageCount)
		defer scope.Close()
		m = featureCachedModel{Model: m, scope: scope, lastLevel: tracker.levels[req.Steps-1]}
	}
	if m.Info().InpaintingCheckpoint {
		m = inpaintingModel{Model: m, inpaintingChannels: state.inpaintingChannels}
		initial.mask = tensor.Tensor{} // the checkpoint itself preserves the unmasked region
	}
	denoise, err := newGuidedDenoiser(ctx, m, req, job.references, tracker)
	if err != nil {
		return tensor.Tensor{}, err
	}
	if req.CanExtrapolate() {
		denoise = denoise.WithExtrapolation(extrapolationTolerance, tracker.levels[req.Steps-1])
	}
	if plan.ClipSampleRange > 0 {
		denoise = denoise.WithSampleClipping(plan.ClipSampleRange)
	}
	if initial.mask.Data != nil {
		denoise = denoise.WithInpaintMask(initial.mask, state.imageLatents, state.noise)
	}
	denoise = denoise.WithCallback(func(_, denoised tensor.Tensor, level sampling.NoiseLevel) error {
		return tracker.recordEvaluation(ctx, denoised, level)
	})

	latents, err := selectSolver(plan, req)(ctx, denoise, state.x, tracker.levels, noise)
	if errors.Is(err, device.ErrNotFinite) {
		err = fmt.Errorf("at step %d, %w", tracker.countCompletedSteps()+1, err)
	}
	if err == nil && initial.mask.Data != nil { // some schedules end short of the data
		latents = sampling.SelectByMask(initial.mask, latents, state.imageLatents)
	}
	return latents, err
}

func computeLevels(plan engine.SamplingPlan, req request.Request) []sampling.NoiseLevel {
	if schedule := req.LookupSchedule().ComputeLevels; schedule != nil {
		return schedule(plan.PathRange, req.Steps)
	}
	return plan.DefaultLevels
}

func selectSolver(plan engine.SamplingPlan, req request.Request) sampling.Solver {
	if plan.LargeVariance {
		return sampling.SolveLargeVarianceDDPM
	}
	return req.LookupSampler().NewSolver(req.DiffusionCoefficient)
}

// newGuidedDenoiser evaluates the CFG pair as one batch, or only the half with a nonzero weight.
// The negative prompt is the unconditional input ∅. Both halves are conditioned on references.
func newGuidedDenoiser(
	ctx context.Context, m engine.Model, req request.Request, references engine.References, tracker *progressTracker,
) (sampling.Denoiser, error) {
	encodeConditioning := func(prompt string) (engine.Conditioning, error) {
		conditioning, err := m.EncodeConditioning(ctx, engine.ConditioningInput{Prompt: prompt})
		conditioning.References = references
		return conditioning, err
	}
	conditional, err := encodeConditioning(request.StripLoRATags(req.Prompt))
	if err != nil {
		return nil, err
	}
	// OnStep gets the guidance delta even at w = 1, except for a distilled model, whose run time it would double.
	reportsDelta := tracker.OnStep != nil && !m.Info().IsGuidanceDistilled()
	if m.Info().Unconditional || req.GuidanceScale == 1 && !reportsDelta {
		return m.NewDenoiser(conditional), nil
	}
	unconditional, err := encodeConditioning(req.NegativePrompt)
	if err != nil {
		return nil, err
	}
	method, _ := request.LookupOption(request.GuidanceMethods, req.GuidanceMethod)
	if req.GuidanceScale <= 1 { // nothing oversaturates, and w = 0 must still ignore the prompt
		method.NewGuidanceFunc = sampling.NewCFG
	}
	denoisePair := m.NewDenoiser(unconditional, conditional).WithCallback(tracker.recordCFGPair)
	guided := sampling.NewGuidedDenoiser(denoisePair, method.NewGuidanceFunc(req.GuidanceScale))
	if req.GuidanceScale == 0 && tracker.OnStep == nil {
		guided = m.NewDenoiser(unconditional)
	}
	return req.GuidanceInterval.SelectDenoiser(guided, m.NewDenoiser(conditional)), nil
}

// RenderPreview decodes latents to an approximate image of the full size.
func RenderPreview(ctx context.Context, m engine.Model, latents tensor.Tensor) (*image.RGBA, error) {
	pixels, err := m.DecodePreview(ctx, latents)
	if err != nil {
		return nil, err
	}
	return imageproc.UpscaleToWidth(imageproc.FromTensor(pixels), latents.Shape[2]*m.Info().VAEScaleFactor), nil
}

// extrapolationTolerance is the estimated relative error below which fast mode skips an evaluation.
// It was tuned on trained models; see docs/performance.md.
const extrapolationTolerance = 0.1
