package zimage

import (
	"strings"

	"eddy/engine/graph"
	"eddy/engine/tensor"
	"eddy/models/nn"
)

const patchSize = 2

// The top-level layers. diffusers suffixes two of them with the patch size in space and in time.
const (
	patchEmbedder   nn.Layer = "all_x_embedder.2-1"
	finalLayer      nn.Layer = "all_final_layer.2-1"
	timeEmbedder    nn.Layer = "t_embedder.mlp"
	captionEmbedder nn.Layer = "cap_embedder"
	noiseRefiner    nn.Layer = "noise_refiner"
	contextRefiner  nn.Layer = "context_refiner"
	jointLayers     nn.Layer = "layers"
)

// The keys of the learned embeddings that pad the image and the text.
const (
	imagePadToken = "x_pad_token"
	textPadToken  = "cap_pad_token"
)

// IsContextWeight implements flowpipeline.ContextEncoderConfig.
func (Config) IsContextWeight(key string) bool {
	module, _, _ := strings.Cut(key, ".")
	return module == textPadToken || nn.Layer(module) == captionEmbedder || nn.Layer(module) == contextRefiner
}

// EncodeContext embeds, pads and refines text, [batch, tokens, CapFeatDim].
func (c Config) EncodeContext(text nn.Value) nn.Value {
	normalized := captionEmbedder.Child(0).RMSNorm(text, c.NormEps)
	hiddenStates := padSequence(captionEmbedder.Child(1).Linear(normalized, c.Dim), textPadToken)
	tokenCount := hiddenStates.Dim(1)
	listPositions := func(symbols graph.SymbolValues) []nn.PositionID {
		return appendTextPositions(nil, symbols.ResolveDim(tokenCount))
	}
	blocks := blockStack{Config: c, rope: c.buildRoPE().NewTables(text.Graph(), tokenCount, listPositions)}
	return blocks.applyBlocks(contextRefiner, 0, c.NRefinerLayers, hiddenStates)
}

// Forward implements flowpipeline.TransformerConfig. The text embeddings are the result of EncodeContext.
func (c Config) Forward(latents, sigma nn.Value, conditioning nn.Conditioning) nn.Value {
	graph.Require(c.NLayers > 0, "n_layers must be above 0")
	g := latents.Graph()
	context := conditioning.TextEmbeddings
	timeEmbedding := c.computeTimeEmbedding(sigma)
	image := padSequence(patchEmbedder.Linear(patchify(latents), c.Dim), imagePadToken)
	layout := sequenceLayout{
		rowCount:          latents.Dim(1).CeilDiv(patchSize),
		columnCount:       latents.Dim(2).CeilDiv(patchSize),
		imageTokenCount:   image.Dim(1),
		contextTokenCount: context.Dim(1),
	}
	blocks := blockStack{
		Config:        c,
		timeEmbedding: timeEmbedding,
		rope:          c.buildRoPE().NewTables(g, image.Dim(1), layout.listImagePositions),
	}
	image = blocks.applyBlocks(noiseRefiner, 0, c.NRefinerLayers, image)

	jointInput := graph.Concat(1, image, context)
	blocks.rope = c.buildRoPE().NewTables(g, jointInput.Dim(1), layout.listJointPositions)
	shallowFeature := blocks.applyBlocks(jointLayers, 0, 1, jointInput)
	deepFeature := blocks.applyBlocks(jointLayers, 1, c.NLayers, shallowFeature)
	if c.NLayers > 1 { // first-block caching reuses the residual that the later blocks add
		g.MarkCacheBoundary(graph.CacheBoundary{
			ShallowFeatures: []nn.Value{shallowFeature},
			ChangeIndicator: layout.selectPatches(shallowFeature.Sub(jointInput)),
			ResidualBase:    shallowFeature,
			DeepFeature:     deepFeature,
		})
	}
	velocity := c.applyFinalLayer(layout.selectPatches(deepFeature), timeEmbedding)
	return nn.UnpatchifyChannelsLast(velocity, latents).MulScalar(-1) // the network predicts data − noise
}

// computeTimeEmbedding returns [batch, channels]. The network's time is 1 − sigma.
func (c Config) computeTimeEmbedding(sigma nn.Value) nn.Value {
	const (
		maxEmbeddingDim = 256
		hiddenDim       = 1024
	)
	time := sigma.ComputeOnHost(sigma.Shape(), func(time, sigma tensor.Tensor) {
		for i, value := range sigma.Data {
			time.Data[i] = 1 - value
		}
	})
	sinusoids := nn.SinusoidalEmbedding{EmbeddingDim: maxEmbeddingDim, Scale: c.TScale}.Forward(time)
	hiddenStates := timeEmbedder.Child(0).Linear(sinusoids, hiddenDim).SiLU()
	return timeEmbedder.Child(2).Linear(hiddenStates, min(c.Dim, maxEmbeddingDim))
}

func (c Config) applyFinalLayer(hiddenStates, timeEmbedding nn.Value) nn.Value {
	const epsilon = 1e-6
	scale := finalLayer.Child("adaLN_modulation.1").Linear(insertTokenAxis(timeEmbedding.SiLU()), c.Dim)
	modulated := hiddenStates.LayerNorm(nn.Value{}, nn.Value{}, epsilon).Mul(scale.AddScalar(1))
	return finalLayer.Child("linear").Linear(modulated, patchSize*patchSize*c.InChannels)
}

// insertTokenAxis reshapes [batch, channels] to [batch, 1, channels].
func insertTokenAxis(x nn.Value) nn.Value { return x.Reshape(x.Dim(0), graph.StaticDim(1), x.Dim(1)) }

// patchify returns [batch, patches, channels], with the values of a patch ordered by row, column and channel.
func patchify(latents nn.Value) nn.Value {
	batchSize := latents.Dim(0)
	rowCount := latents.Dim(1).CeilDiv(patchSize)
	columnCount := latents.Dim(2).CeilDiv(patchSize)
	side := graph.StaticDim(patchSize)
	patchRowSize := side.Mul(latents.Dim(3))
	return latents.Reshape(batchSize.Mul(rowCount), side, columnCount, patchRowSize).
		Transpose(0, 2, 1, 3).
		Reshape(batchSize, rowCount.Mul(columnCount), side.Mul(patchRowSize))
}
