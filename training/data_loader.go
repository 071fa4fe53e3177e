package training

import (
	"context"
	"fmt"
	"image"

	"eddy/engine"
	"eddy/engine/filehash"
	"eddy/engine/fsutil"
	"eddy/engine/graph"
	"eddy/engine/tensor"
	"eddy/training/dataset"
	"eddy/training/optim"
)

// A dataLoader makes batches of a plan's images. Their latents and prompt encodings are cached on disk, so memory use
// does not grow with the dataset.
type dataLoader struct {
	*Plan
	cache tensorCache

	preparedCount int // the progress of cacheLatentsAndEmbeddings: first the images, and then the captions
	epoch         int
	epochBatches  [][]int // indices into Dataset.Images; nil before the first batch
}

func newDataLoader(plan *Plan, modelDigest string) *dataLoader {
	directory := fsutil.NewOSDirectory(plan.deps.getCachePath(modelDigest))
	plan.deps.touchAndPruneCache(directory.Name)
	return &dataLoader{Plan: plan, cache: tensorCache{directory: directory}}
}

func (p *Plan) selectAspectBucket(img dataset.Image) image.Point {
	if p.Method == MethodScratch { // the model generates at a fixed size
		return image.Pt(p.Resolution, p.Resolution)
	}
	return dataset.SelectAspectBucket(img.Width, img.Height, p.Resolution, p.ModelInfo().SizeMultiple)
}

// cacheLatentsAndEmbeddings encodes all the images and then all the captions, since the VAE and a large text encoder
// may evict each other. After an error or a yield, isComplete is false and the next call continues.
func (l *dataLoader) cacheLatentsAndEmbeddings(ctx context.Context, callbacks Callbacks) (isComplete bool, err error) {
	imageCount := len(l.Dataset.Images)
	for ; l.preparedCount < 2*imageCount; l.preparedCount++ {
		if callbacks.isYieldRequested() {
			return false, ctx.Err()
		}
		if l.preparedCount < imageCount {
			err = l.cacheLatents(ctx, l.preparedCount, callbacks)
		} else {
			err = l.cacheEmbedding(ctx, l.preparedCount-imageCount, callbacks)
		}
		if err != nil {
			return false, err
		}
		if err := ctx.Err(); err != nil {
			return false, err
		}
	}
	_, err = l.loadConditioning(ctx, "")
	return err == nil, err
}

func (l *dataLoader) cacheLatents(ctx context.Context, imageIndex int, callbacks Callbacks) error {
	target := l.Dataset.Images[imageIndex]
	for _, img := range append([]dataset.Image{target}, target.References...) {
		if !l.shouldCacheLatents(img) || l.cache.directory.HasEntry(l.computeLatentsKey(img)) {
			continue
		}
		callbacks.reportStatus(fmt.Sprintf("Encoding image %d of %d", imageIndex+1, len(l.Dataset.Images)))
		if _, err := l.loadLatents(ctx, img); err != nil {
			return err
		}
	}
	return nil
}

func (l *dataLoader) cacheEmbedding(ctx context.Context, imageIndex int, callbacks Callbacks) error {
	callbacks.reportStatus(fmt.Sprintf("Encoding caption %d of %d", imageIndex+1, len(l.Dataset.Images)))
	_, err := l.loadConditioning(ctx, l.buildPrompt(l.Dataset.Images[imageIndex]))
	return err
}

// shouldCacheLatents is false for a small image that needs no VAE, which decodes as quickly as a cache entry.
func (l *dataLoader) shouldCacheLatents(img dataset.Image) bool {
	return l.ModelInfo().VAEScaleFactor > 1 || img.Width*img.Height > 128*128
}

func (l *dataLoader) computeLatentsKey(img dataset.Image) string {
	return filehash.ComputeCacheKey(cacheFormatVersion, img.Digest, l.selectAspectBucket(img))
}

func (l *dataLoader) loadLatents(ctx context.Context, img dataset.Image) (tensor.Tensor, error) {
	if !l.shouldCacheLatents(img) {
		return l.encodeImage(ctx, img)
	}
	entry, err := l.cache.loadOrComputeEntry(l.computeLatentsKey(img), func() (optim.Tensors, error) {
		latents, err := l.encodeImage(ctx, img)
		return optim.Tensors{"x": latents}, err
	})
	return entry["x"], err
}

func (l *dataLoader) loadReferences(ctx context.Context, img dataset.Image) (references engine.References, err error) {
	for _, reference := range img.References {
		latents, err := l.loadLatents(ctx, reference)
		if err != nil {
			return references, err
		}
		references.Latents = append(references.Latents, latents)
	}
	return references, nil
}

func (l *dataLoader) encodeImage(ctx context.Context, img dataset.Image) (tensor.Tensor, error) {
	channelCount := 3
	if l.ModelInfo().VAEScaleFactor == 1 {
		channelCount = l.ModelInfo().LatentChannels
	}
	pixels, err := img.LoadTensor(l.selectAspectBucket(img), channelCount)
	if err != nil {
		return tensor.Tensor{}, err
	}
	return l.trainableModel.EncodeImage(ctx, pixels)
}

func (l *dataLoader) loadConditioning(ctx context.Context, prompt string) (engine.Conditioning, error) {
	input := engine.ConditioningInput{Prompt: prompt}
	encodePrompt := func() (optim.Tensors, error) {
		conditioning, err := l.trainableModel.EncodeConditioning(ctx, input)
		return conditioning.Tensors, err
	}
	if !l.usesCaptions() {
		tensors, err := encodePrompt()
		return engine.Conditioning{Input: input, Tensors: tensors}, err
	}
	key := filehash.ComputeCacheKey(cacheFormatVersion, prompt, l.ModelInfo().WeightPrecision)
	tensors, err := l.cache.loadOrComputeEntry(key, encodePrompt)
	return engine.Conditioning{Input: input, Tensors: tensors}, err
}

// loadBatch returns the host inputs of an optim.TrainingGraph.
func (l *dataLoader) loadBatch(ctx context.Context, spec batchSpec) (_ graph.Inputs, err error) {
	latents := make([]tensor.Tensor, len(spec.images))
	conditionings := make([]engine.Conditioning, len(spec.images))
	for i, img := range spec.images {
		latents[i], err = l.loadLatents(ctx, img)
		if err != nil {
			return nil, err
		}
		conditionings[i], err = l.loadConditioning(ctx, spec.prompts[i])
		if err != nil {
			return nil, err
		}
		conditionings[i].References, err = l.loadReferences(ctx, img)
		if err != nil {
			return nil, err
		}
	}
	objective := l.trainableModel.Objective
	batch := MakeNoisedBatch(objective, tensor.ConcatBatch(latents...), spec.levelOffset, spec.noiseSeed)
	inputs := l.trainableModel.BuildInputs(batch.NoisySamples, batch.NoiseLevels, conditionings)
	inputs["target"] = batch.Target
	return inputs, nil
}
