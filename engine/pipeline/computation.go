package pipeline

import (
	"cmp"
	"slices"

	"eddy/engine"
	"eddy/engine/filehash"
	"eddy/engine/request"
	"eddy/engine/sampling"
)

// BuildComputationKey is equal for two requests that run the same computation on the same weights, up to rounding.
// It does not cover the LoRAs and the VAE, which ModelInfo.ComputeDigest identifies by content.
// m is the model that PrepareModel returned for req. The key is not persisted.
func BuildComputationKey(m engine.Model, req request.Request) string {
	info := m.Info()
	var passKeys []string
	size := req.Size
	for index, pass := range info.SplitPasses(req) {
		hasInitImage := req.InitImage != "" || index > 0
		isResized := req.Mask == "" && (index == 0 || pass.Size != size)
		size = pass.Size
		if !hasInitImage || pass.DenoisingStrength > 0 {
			passKeys = append(passKeys, filehash.ComputeCacheKey(describePass(m, pass, hasInitImage)))
		} else if isResized {
			passKeys = append(passKeys, size.String())
		}
	}
	return filehash.ComputeCacheKey(req.InitImage, req.Mask, passKeys)
}

// A passDescription holds all that one call of runSampler depends on, with zero values for what it does not read.
type passDescription struct {
	size            request.Size
	levels          []sampling.NoiseLevel // without the steps that the strength skips
	startsFromNoise bool
	initialScale    float64 // of that noise
	clipRange       float64

	solver   solverDescription
	guidance guidanceDescription
	noise    noiseDescription
	network  networkDescription
}

type networkDescription struct {
	clipSkip            int
	prediction, weights string
	distilledGuidance   float64
	referenceImages     request.ImageList
	isAccelerated       bool
	cachesFeatures      bool
	cacheGuidanceScale  float64
	extrapolates        bool
}

func describePass(m engine.Model, req request.Request, hasInitImage bool) passDescription {
	info := m.Info()
	plan := m.PlanSampling(req)
	pass := passDescription{size: req.Size, levels: computeLevels(plan, req), clipRange: plan.ClipSampleRange}
	if hasInitImage {
		pass.levels = pass.levels[sampling.CountSkippedSteps(pass.levels, req.DenoisingStrength):]
	}
	pass.startsFromNoise = !hasInitImage || req.DenoisingStrength == 1 && (info.InpaintingCheckpoint || req.Mask != "")
	pass.initialScale = 1
	if pass.startsFromNoise && plan.ScaleInitialNoise {
		pass.initialScale = pass.levels[0].Beta
	}
	pass.solver = describeSolver(plan, req, pass.levels)
	pass.guidance = describeGuidance(info, req, pass.solver.listEvaluatedLevels(pass.levels))
	pass.noise = describeNoise(req, hasInitImage, pass.solver.addsNoise)
	pass.network = describeNetwork(info, req, len(pass.levels)-1)
	return pass
}

func describeNetwork(info engine.ModelInfo, req request.Request, stepCount int) networkDescription {
	evaluationCount := request.Request{Sampler: req.Sampler, Steps: stepCount}.CountModelEvaluations()
	network := networkDescription{
		clipSkip:          max(req.ClipSkip, info.MinClipSkip),
		prediction:        req.PredictionType,
		weights:           req.WeightPrecision,
		distilledGuidance: req.DistilledGuidanceScale,
		referenceImages:   req.ReferenceImages,
		isAccelerated:     req.Fast && info.Accelerated,
		extrapolates:      req.CanExtrapolate() && evaluationCount >= sampling.MinExtrapolationEvaluations,
	}
	if req.PredictionType == request.ModelDefault {
		network.prediction = cmp.Or(info.NativePredictionType, request.ModelDefault)
	}
	if network.isAccelerated && req.CanCacheFeatures() {
		network.cachesFeatures = true
		network.cacheGuidanceScale = req.GuidanceScale
	}
	return network
}

type guidanceDescription struct {
	prompt, negativePrompt string
	scale                  float64
	method                 string
	isGuided               []bool // for each evaluated level
}

// describeGuidance holds only one prompt where the other has a weight of 0 at every level.
func describeGuidance(
	info engine.ModelInfo, req request.Request, evaluatedLevels []sampling.NoiseLevel,
) guidanceDescription {
	prompt := request.StripLoRATags(req.Prompt)
	isGuided := make([]bool, len(evaluatedLevels))
	for index, level := range evaluatedLevels {
		isGuided[index] = req.GuidanceInterval.ContainsLevel(level)
	}
	switch {
	case info.Unconditional || req.GuidanceScale == 1 || prompt == req.NegativePrompt ||
		!slices.Contains(isGuided, true):
		return guidanceDescription{prompt: prompt}
	case req.GuidanceScale == 0 && !slices.Contains(isGuided, false):
		return guidanceDescription{prompt: req.NegativePrompt}
	}
	method := req.GuidanceMethod
	if req.GuidanceScale < 1 {
		method = request.NoGuidanceMethod
	}
	return guidanceDescription{
		prompt:         prompt,
		negativePrompt: req.NegativePrompt,
		scale:          req.GuidanceScale,
		method:         method,
		isGuided:       isGuided,
	}
}

type noiseDescription struct {
	source              string
	seed, variationSeed uint64
	variationStrength   float64
}

// describeNoise relies on a variation changing only the initial noise. With an init image, the seed may also sample
// that image's latents first.
func describeNoise(req request.Request, hasInitImage, solverAddsNoise bool) noiseDescription {
	switch {
	case req.VariationStrength == 0 || req.VariationSeed == req.Seed && !hasInitImage:
		return noiseDescription{source: req.NoiseSource, seed: req.Seed}
	case req.VariationStrength == 1 && !hasInitImage && !solverAddsNoise:
		return noiseDescription{source: req.NoiseSource, seed: req.VariationSeed}
	}
	return noiseDescription{
		source:            req.NoiseSource,
		seed:              req.Seed,
		variationSeed:     req.VariationSeed,
		variationStrength: req.VariationStrength,
	}
}
