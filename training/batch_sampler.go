package training

import (
	"math/rand/v2"
	"slices"
	"strings"

	"eddy/training/dataset"
)

// A batchSpec holds the random choices of one batch, so that it can be loaded on any goroutine, and more than once.
type batchSpec struct {
	images      []dataset.Image
	prompts     []string
	levelOffset float64
	noiseSeed   uint64
}

// sampleMicroBatches returns the micro-batches of step.
func (l *dataLoader) sampleMicroBatches(step int) []batchSpec {
	rng := NewStepRNG(l.Seed, step)
	specs := make([]batchSpec, l.GradientAccumulationSteps)
	for i := range specs {
		imageIndices := l.selectBatchIndices(step*l.GradientAccumulationSteps + i)
		levelOffset := rng.Float64()
		specs[i] = l.sampleBatch(imageIndices, *l.CaptionDropout, levelOffset, rng)
	}
	return specs
}

// sampleBatch drops the caption of each image with the probability captionDropout.
func (l *dataLoader) sampleBatch(imageIndices []int, captionDropout, levelOffset float64, rng *rand.Rand) batchSpec {
	spec := batchSpec{levelOffset: levelOffset}
	for _, index := range imageIndices {
		img := l.Dataset.Images[index]
		prompt := l.buildPrompt(img)
		if rng.Float64() < captionDropout {
			prompt = ""
		}
		spec.images = append(spec.images, img)
		spec.prompts = append(spec.prompts, prompt)
	}
	spec.noiseSeed = rng.Uint64()
	return spec
}

// selectBatchIndices returns the image indices of a batch. batchIndex counts from the start of the run.
func (l *dataLoader) selectBatchIndices(batchIndex int) []int {
	if l.epochBatches == nil {
		l.startEpoch(0)
	}
	if epoch := batchIndex / len(l.epochBatches); epoch != l.epoch {
		l.startEpoch(epoch)
	}
	return l.epochBatches[batchIndex%len(l.epochBatches)]
}

func (l *dataLoader) startEpoch(epoch int) {
	l.epoch = epoch
	l.epochBatches = l.shuffleIntoBatches(newRNG(l.Seed, shuffleStream, epoch))
}

// formatBucketKey is equal for two images that can share a batch. It lists the sizes of img and its references.
func (l *dataLoader) formatBucketKey(img dataset.Image) string {
	sizes := []string{l.selectAspectBucket(img).String()}
	for _, reference := range img.References {
		sizes = append(sizes, l.selectAspectBucket(reference).String())
	}
	return strings.Join(sizes, " ")
}

// shuffleIntoBatches returns one epoch, in which each image occurs Repeats times. A batch has one aspect ratio bucket.
func (l *dataLoader) shuffleIntoBatches(rng *rand.Rand) (batches [][]int) {
	var imageIndices []int
	for i, img := range l.Dataset.Images {
		imageIndices = append(imageIndices, slices.Repeat([]int{i}, img.Repeats)...)
	}
	shuffleSlice(imageIndices, rng)
	lastBatchByBucket := map[string]int{}
	for _, imageIndex := range imageIndices {
		bucket := l.formatBucketKey(l.Dataset.Images[imageIndex])
		batchIndex, ok := lastBatchByBucket[bucket]
		if !ok || len(batches[batchIndex]) == l.BatchSize {
			batchIndex = len(batches)
			lastBatchByBucket[bucket] = batchIndex
			batches = append(batches, nil)
		}
		batches[batchIndex] = append(batches[batchIndex], imageIndex)
	}
	shuffleSlice(batches, rng)
	return batches
}
