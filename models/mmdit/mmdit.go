// Package mmdit is the multimodal diffusion transformer (Esser et al. 2024). An Architecture selects a variant.
package mmdit

import (
	"eddy/engine/graph"
	"eddy/models/nn"
)

const root = nn.Layer("")

// Forward predicts noise − data for latents = (1 − sigma)·data + sigma·noise. latents is
// [batch, height, width, channels], and sigma is [batch].
func (c Config) Forward(latents, sigma nn.Value, conditioning nn.Conditioning) nn.Value {
	graph.Require(c.QKNorm == "" || c.QKNorm == QKNormRMS, "the qk_norm %.40q is not supported", c.QKNorm)
	references := conditioning.References
	pass := forwardPass{Config: c, modulationCache: map[nn.Layer][]nn.Value{}}
	// A trained model's residual streams overflow float16, so both are float32 or scaled down.
	patchEmbeddings := pass.embedPatches(latents, references).CastToFloat32().MarkWideRange()
	encoderHiddenStates := pass.applyLinear(root.Child("context_embedder"), conditioning.TextEmbeddings, c.innerDim()).
		CastToFloat32().MarkWideRange()
	pass.timeEmbedding = pass.computeTimeEmbedding(sigma, conditioning)
	if references != nil {
		pass.rope = references.RoPE
	} else if c.Architecture.hasRoPE() {
		pass.rope = c.newRoPETables(latents, encoderHiddenStates.Dim(1))
	}
	var cacheBoundary graph.CacheBoundary
	hiddenStates := patchEmbeddings
	for i := range c.NumLayers {
		encoderHiddenStates, hiddenStates = pass.applyDoubleStreamBlock(i, encoderHiddenStates, hiddenStates)
		if i == 0 {
			cacheBoundary = graph.CacheBoundary{
				ShallowFeatures: []nn.Value{encoderHiddenStates, hiddenStates},
				ChangeIndicator: references.DropTokens(hiddenStates.Sub(patchEmbeddings), c.countPatches(latents)),
				ResidualBase:    hiddenStates,
			}
		}
	}
	if c.NumSingleLayers > 0 {
		jointStates := graph.Concat(1, encoderHiddenStates, hiddenStates)
		for i := range c.NumSingleLayers {
			jointStates = pass.applySingleStreamBlock(root.Child("single_transformer_blocks", i), jointStates)
		}
		hiddenStates = jointStates.Slice(1, encoderHiddenStates.Dim(1), hiddenStates.Dim(1))
	}
	if c.NumLayers > 0 { // first-block caching reuses the residual that the later blocks add to the image stream
		cacheBoundary.DeepFeature = hiddenStates
		latents.Graph().MarkCacheBoundary(cacheBoundary)
	}
	hiddenStates = references.DropTokens(hiddenStates, c.countPatches(latents))
	hiddenStates = pass.applyFinalNorm(root.Child("norm_out"), hiddenStates)
	patches := pass.applyLinear(root.Child("proj_out"), hiddenStates, c.LatentChannels()*c.PatchSize()*c.PatchSize())
	return c.unpatchify(patches, latents)
}

// embedPatches projects each patch of latents, and of references, to a token.
func (p forwardPass) embedPatches(latents nn.Value, references *nn.References) nn.Value {
	patches := references.AppendTokens(p.patchify(latents))
	if p.Architecture.PatchLayout != ConvPatches {
		return p.applyLinear(root.Child("x_embedder"), patches, p.innerDim())
	}
	layer := root.Child("pos_embed.proj")
	kernel := layer.Weight(latents, p.innerDim(), latents.ChannelCount(), p.PatchSize(), p.PatchSize())
	weight := kernel.Reshape(graph.StaticDim(p.innerDim()), patches.Dim(2))
	embeddings := patches.Linear(weight, layer.Bias(latents, p.innerDim()))
	return embeddings.Add(p.cropPositionEmbedding(latents))
}

// computeTimeEmbedding returns the input of every modulation layer, [batch, 1, innerDim]: the activated sum of the
// timestep, pooled text and guidance embeddings.
func (p forwardPass) computeTimeEmbedding(sigma nn.Value, conditioning nn.Conditioning) nn.Value {
	layer := root.Child(p.Architecture.Layers.TimeEmbedding)
	applyEmbedder := func(name string, x nn.Value) nn.Value {
		return layer.Child(name).ApplyEmbeddingMLP(p.applyLinear, x, p.innerDim())
	}
	timeProjection := nn.SinusoidalEmbedding{EmbeddingDim: 256, Scale: 1000}
	embedding := applyEmbedder("timestep_embedder", timeProjection.Forward(sigma))
	if p.PooledProjectionDim != 0 {
		embedding = embedding.Add(applyEmbedder("text_embedder", conditioning.PooledEmbeddings))
	}
	if p.GuidanceEmbeds {
		projectedGuidance := timeProjection.Forward(conditioning.GuidanceScale)
		embedding = embedding.Add(applyEmbedder("guidance_embedder", projectedGuidance))
	}
	return embedding.SiLU().Reshape(embedding.Dim(0), graph.StaticDim(1), embedding.Dim(1))
}
