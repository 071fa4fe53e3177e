package modelcache

import (
	"context"

	lru "github.com/hashicorp/golang-lru/v2"

	"eddy/engine"
	"eddy/engine/request"
	"eddy/engine/sampling"
	"eddy/engine/tensor"
)

// A cachedModel caches prompt encodings, image encodings, memory estimates and first-step estimates.
// The estimates of the first step depend on neither the CFG scale nor the sampler.
type cachedModel struct {
	engine.Model
	conditionings   *lru.Cache[conditioningKey, engine.Conditioning]
	firstSteps      *lru.Cache[stepKey, tensor.Tensor]
	memoryEstimates *lru.Cache[sizeKey, float64]
	imageEncodings  *lru.Cache[imageKey, engine.LatentDistribution]
}

// The results of WithOverrides share their caches, so each key has an OverridesKey or a TextEncoderKey.
type (
	conditioningKey struct{ modelKey, inputKey string }
	sizeKey         struct {
		modelKey string
		request.Size
	}
	imageKey struct {
		modelKey    string
		pixelDigest [16]byte
	}
	stepKey struct {
		conditioningKey
		level   sampling.NoiseLevel
		xDigest [16]byte
	}
)

const (
	cacheCapacity = 64 // entries per cache
	// imageCacheCapacity holds an init image and its masked image, in both passes, and the reference images.
	imageCacheCapacity = 4 + request.MaxReferenceImageCount
)

func newCachedModel(m engine.Model) engine.Model {
	conditionings, _ := lru.New[conditioningKey, engine.Conditioning](cacheCapacity)
	firstSteps, _ := lru.New[stepKey, tensor.Tensor](cacheCapacity)
	memoryEstimates, _ := lru.New[sizeKey, float64](cacheCapacity)
	imageEncodings, _ := lru.New[imageKey, engine.LatentDistribution](imageCacheCapacity)
	return &cachedModel{
		Model:           m,
		conditionings:   conditionings,
		firstSteps:      firstSteps,
		memoryEstimates: memoryEstimates,
		imageEncodings:  imageEncodings,
	}
}

// getOrCompute returns the cached value for key. On a miss it calls compute, and caches a successful result.
func getOrCompute[K comparable, V any](cache *lru.Cache[K, V], key K, compute func() (V, error)) (V, error) {
	if value, ok := cache.Get(key); ok {
		return value, nil
	}
	value, err := compute()
	if err == nil {
		cache.Add(key, value)
	}
	return value, err
}

func (m *cachedModel) WithOverrides(req request.Request) (engine.Model, error) {
	inner, err := m.Model.WithOverrides(req)
	if err != nil {
		return nil, err
	}
	derived := *m
	derived.Model = inner
	return &derived, nil
}

// EstimateMemory is cached because it is called at each keystroke and for each sweep cell.
func (m *cachedModel) EstimateMemory(size request.Size) float64 {
	key := sizeKey{modelKey: m.Info().OverridesKey, Size: size}
	bytes, _ := getOrCompute(m.memoryEstimates, key, func() (float64, error) {
		return m.Model.EstimateMemory(size), nil
	})
	return bytes
}

func (m *cachedModel) EncodeConditioning(
	ctx context.Context, input engine.ConditioningInput,
) (engine.Conditioning, error) {
	key := conditioningKey{modelKey: m.Info().TextEncoderKey, inputKey: input.CacheKey()}
	return getOrCompute(m.conditionings, key, func() (engine.Conditioning, error) {
		return m.Model.EncodeConditioning(ctx, input)
	})
}

func (m *cachedModel) EncodeDistribution(ctx context.Context, pixels tensor.Tensor) (engine.LatentDistribution, error) {
	key := imageKey{modelKey: m.Info().OverridesKey, pixelDigest: pixels.ComputeDigest()}
	return getOrCompute(m.imageEncodings, key, func() (engine.LatentDistribution, error) {
		return engine.EncodeDistribution(ctx, m.Model, pixels)
	})
}

func (m *cachedModel) NewDenoiser(conditionings ...engine.Conditioning) sampling.Denoiser {
	denoise := m.Model.NewDenoiser(conditionings...)
	started := false
	return func(ctx context.Context, x tensor.Tensor, level sampling.NoiseLevel) (tensor.Tensor, error) {
		if started {
			return denoise(ctx, x, level)
		}
		started = true
		return m.denoiseFirstStep(ctx, conditionings, x, level)
	}
}

func (m *cachedModel) NewCachingDenoiser(
	scope *engine.CacheScope, conditionings ...engine.Conditioning,
) sampling.Denoiser {
	return engine.NewCachingDenoiser(m.Model, scope, conditionings)
}

// denoiseFirstStep evaluates only the conditionings whose estimate for x is not cached.
func (m *cachedModel) denoiseFirstStep(
	ctx context.Context, conditionings []engine.Conditioning, x tensor.Tensor, level sampling.NoiseLevel,
) (tensor.Tensor, error) {
	digest := x.ComputeDigest()
	keys := make([]stepKey, len(conditionings))
	estimates := make([]tensor.Tensor, len(conditionings))
	var missing []engine.Conditioning
	var missingIndices []int
	for i, c := range conditionings {
		key := conditioningKey{modelKey: m.Info().OverridesKey, inputKey: c.CacheKey()}
		keys[i] = stepKey{conditioningKey: key, level: level, xDigest: digest}
		estimate, isCached := m.firstSteps.Get(keys[i])
		estimates[i] = estimate
		if !isCached {
			missing = append(missing, c)
			missingIndices = append(missingIndices, i)
		}
	}
	if len(missing) > 0 {
		computed, err := m.Model.NewDenoiser(missing...)(ctx, x, level)
		if err != nil {
			return computed, err
		}
		for batchIndex, i := range missingIndices {
			estimates[i] = computed.Slice(0, batchIndex*x.Shape[0], (batchIndex+1)*x.Shape[0])
			m.firstSteps.Add(keys[i], estimates[i])
		}
	}
	return tensor.ConcatBatch(estimates...), nil
}
