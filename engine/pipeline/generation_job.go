package pipeline

import (
	"context"
	"image"

	"eddy/engine"
	"eddy/engine/imageproc"
	"eddy/engine/request"
)

// A generationJob holds the state that the images of a series share.
type generationJob struct {
	model       engine.Model
	initImage   initImage
	initLatents initLatents
	references  engine.References
	passCosts   []passCost // one per pass
}

func newGenerationJob(ctx context.Context, m engine.Model, req request.Request) (job generationJob, err error) {
	job.model = m
	for i, pass := range m.Info().SplitPasses(req) {
		job.passCosts = append(job.passCosts, estimatePassCost(m, pass, req.InitImage != "" || i > 0))
	}
	job.references, err = encodeReferenceImages(ctx, m, req.ReferenceImages)
	if err != nil {
		return job, err
	}
	job.initImage, err = loadInitImage(req)
	if err != nil {
		return job, err
	}
	job.initLatents, err = job.initImage.encodeLatents(ctx, m, req.Size)
	return job, err
}

// runPasses generates a batch of images. With a hires pass, imageCount is 1.
func (job generationJob) runPasses(
	ctx context.Context, req request.Request, imageCount int, callbacks Callbacks,
) (images []*image.RGBA, err error) {
	for i, pass := range job.model.Info().SplitPasses(req) {
		if i > 0 {
			job.initImage.pixels = images[0]
			job.initLatents, err = job.initImage.encodeLatents(ctx, job.model, pass.Size)
			if err != nil {
				return nil, err
			}
		}
		images, err = job.runPass(ctx, pass, imageCount, callbacks.withPassProgress(job.passCosts, i))
		if err != nil {
			return nil, err
		}
	}
	return images, nil
}

func (job generationJob) runPass(
	ctx context.Context, req request.Request, imageCount int, callbacks Callbacks,
) (images []*image.RGBA, err error) {
	latents, err := job.runSampler(ctx, req, imageCount, callbacks)
	if err != nil {
		return nil, err
	}
	if job.initLatents.pixels != nil && req.DenoisingStrength == 0 { // avoid the loss of a VAE round trip
		return []*image.RGBA{job.initImage.getUnchangedImage(job.initLatents)}, nil
	}
	pixels, err := job.model.DecodeLatents(ctx, latents)
	if err != nil {
		return nil, err
	}
	for i := range imageCount {
		generated := imageproc.FromTensor(pixels.SelectSample(i))
		images = append(images, job.initImage.compositeResult(job.initLatents, generated))
	}
	return images, nil
}
