// Package overrides applies a request's LoRAs, embeddings, VAE and quantization to a model.
package overrides

import (
	"fmt"
	"slices"
	"strconv"

	"eddy/engine"
	"eddy/engine/filehash"
	"eddy/engine/request"
	"eddy/engine/weights"
	"eddy/models/featurecache"
	"eddy/models/locator"
	"eddy/models/lora"
	"eddy/models/runner"
	"eddy/models/textencoder"
)

// A Builder holds the state of one call of a model's WithOverrides.
type Builder struct {
	request.Request
	AbsentTargets []*lora.Target // the optional networks that the model runs without

	info     engine.ModelInfo
	locator  locator.Locator
	isStaged bool // the denoiser is a featurecache.StagedNetwork

	bundledEmbeddings  map[string]weights.Source // those of the applied LoRAs, by name
	embeddingSources   []weights.Source          // of the embeddings that the prompts use
	textEncoderSources []weights.Source          // of the text encoders that LoRAs changed
	imageSources       []weights.Source          // of the changed denoiser and the replacement VAE
}

// NewBuilder returns a builder that applies req to the model that info describes.
func NewBuilder(req request.Request, info engine.ModelInfo, fileLocator locator.Locator) *Builder {
	return &Builder{Request: req, info: info, locator: fileLocator}
}

// addWarning appends to a copy of the warnings, which the base model shares.
func (b *Builder) addWarning(format string, arguments ...any) {
	b.info.Warnings = append(slices.Clip(b.info.Warnings), fmt.Sprintf(format, arguments...))
}

// ApplyQuantization stores the networks' weights in the requested precision. In fast mode it also enables dynamic int8
// quantization in the denoiser.
func (b *Builder) ApplyQuantization(denoiser *runner.Runner, textEncoders ...*runner.Runner) {
	if b.info.ExternalONNX {
		return
	}
	b.applyWeightPrecision(denoiser, 4)
	for _, encoder := range textEncoders {
		b.applyWeightPrecision(encoder, selectMinEncoderBits(*encoder))
	}
	if b.Fast {
		quantized := runner.AsNetwork(*denoiser).WithInt8MatMul()
		b.info.Accelerated = quantized != runner.AsNetwork(*denoiser)
		*denoiser = quantized
	}
}

// applyWeightPrecision stores the weights in the requested bits, or in minBits if that is more. At the automatic
// precision, the weights of a quantized file take 8 bits, which add little to the file's own error.
func (b *Builder) applyWeightPrecision(network *runner.Runner, minBits int) {
	if bits, err := strconv.Atoi(b.WeightPrecision); err == nil {
		*network = runner.AsNetwork(*network).WithWeightBits(max(bits, minBits)).WithOffloading()
	} else if isFromQuantizedFile(*network) {
		*network = runner.AsNetwork(*network).WithWeightBits(8)
	}
}

func selectMinEncoderBits(encoder runner.Runner) int {
	if encoder.ParameterCount() > textencoder.LargeParameterCount || isFromQuantizedFile(encoder) {
		return 8
	}
	return 16
}

func isFromQuantizedFile(network runner.Runner) bool {
	return weights.HasQuantizedTensors(runner.AsNetwork(network).Source())
}

// EnableFeatureCache replaces the denoiser with its stages if the request caches features. Call it after all other
// changes to the denoiser.
func (b *Builder) EnableFeatureCache(denoiser *runner.Runner, tolerance float64) {
	b.isStaged = b.CanCacheFeatures() && !b.info.ExternalONNX && runner.AsNetwork(*denoiser).Graph.HasCacheBoundary()
	if b.isStaged {
		b.info.Accelerated = true
		*denoiser = featurecache.NewStagedNetwork(runner.AsNetwork(*denoiser), tolerance)
	}
}

// EnableDeepCache is EnableFeatureCache for a U-Net. Extrapolation already skips the steps at which a U-Net's features
// could be reused, so together they only add work. The feature cache of a batch relies on this, since extrapolation
// drops rows.
func (b *Builder) EnableDeepCache(denoiser *runner.Runner) {
	if !b.CanExtrapolate() {
		b.EnableFeatureCache(denoiser, featurecache.UNetTolerance)
	}
}

// BuildModelInfo describes the model with the overrides applied.
func (b *Builder) BuildModelInfo() engine.ModelInfo {
	textSources := slices.Concat(b.embeddingSources, b.textEncoderSources)
	allSources := slices.Concat(textSources, b.imageSources)
	info := b.info
	info.WeightPrecision = b.WeightPrecision
	info.TextEncoderKey = filehash.ComputeCacheKey(b.ClipSkip, b.WeightPrecision, listFingerprints(textSources))
	info.OverridesKey = filehash.ComputeCacheKey(info.TextEncoderKey, listFingerprints(b.imageSources),
		b.PredictionType, b.Fast, b.isStaged, b.DistilledGuidanceScale)
	info.ComputeDigest = func() (string, error) { return b.computeDigest(allSources) }
	return info
}

// computeDigest combines the base model's digest with those of sources.
func (b *Builder) computeDigest(sources []weights.Source) (string, error) {
	digest, err := b.info.ComputeDigest()
	if err != nil {
		return "", err
	}
	for _, source := range sources {
		sourceDigest, err := source.Digest()
		if err != nil {
			return "", err
		}
		digest = filehash.ComputeCacheKey(digest, sourceDigest)
	}
	return digest, nil
}

func listFingerprints(sources []weights.Source) (fingerprints []string) {
	for _, source := range sources {
		fingerprints = append(fingerprints, source.Fingerprint())
	}
	return fingerprints
}
