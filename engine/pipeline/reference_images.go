package pipeline

import (
	"context"
	"image"

	"eddy/engine"
	"eddy/engine/imageproc"
	"eddy/engine/request"
)

// encodeReferenceImages returns the mean of each image's latent distribution.
func encodeReferenceImages(ctx context.Context, m engine.Model, images request.ImageList) (engine.References, error) {
	plans, err := m.Info().PlanReferenceImages(images)
	if err != nil {
		return engine.References{}, err
	}
	references := engine.References{Images: images}
	for _, plan := range plans {
		pixels, err := loadReferenceImage(plan)
		if err != nil {
			return engine.References{}, err
		}
		distribution, err := engine.EncodeDistribution(ctx, m, imageproc.ToTensor(pixels, 3))
		if err != nil {
			return engine.References{}, err
		}
		references.Latents = append(references.Latents, distribution.Mean)
	}
	return references, nil
}

func loadReferenceImage(plan engine.ReferencePlan) (*image.RGBA, error) {
	decode := func(stored imageproc.Source) (*image.RGBA, error) {
		return imageproc.StretchAndCrop(stored, plan.ResizedSize.Point(), plan.Size.Point())
	}
	return request.ReadStoredImage(request.ReferenceImageKey, plan.Name, decode)
}
