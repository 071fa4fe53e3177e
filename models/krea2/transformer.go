package krea2

import (
	"strings"

	"eddy/engine/graph"
	"eddy/models/nn"
)

const patchSize = 2

// The top-level layers, and those of the text fusion.
const (
	patchEmbedder     nn.Layer = "img_in"
	timeEmbedder      nn.Layer = "time_embed"
	timeProjection    nn.Layer = "time_mod_proj"
	textFusion        nn.Layer = "text_fusion"
	layerwiseBlocks            = textFusion + ".layerwise_blocks"
	layerProjector             = textFusion + ".projector"
	refinerBlocks              = textFusion + ".refiner_blocks"
	textProjection    nn.Layer = "txt_in"
	transformerBlocks nn.Layer = "transformer_blocks"
	finalLayer        nn.Layer = "final_layer"
)

// modulationTable is the key of the learned modulation in a block and in the final layer.
const modulationTable = "scale_shift_table"

// IsContextWeight implements flowpipeline.ContextEncoderConfig.
func (Config) IsContextWeight(key string) bool {
	module, _, _ := strings.Cut(key, ".")
	return nn.Layer(module) == textFusion || nn.Layer(module) == textProjection
}

// EncodeContext fuses text, [batch, tokens, NumTextLayers·TextHiddenDim]. It attends across the layers of each token,
// merges the layers, attends across the tokens, and projects the result to the transformer's width.
func (c Config) EncodeContext(text nn.Value) nn.Value {
	blocks := blockStack{
		headCount:         c.TextNumAttentionHeads,
		keyValueHeadCount: c.TextNumKeyValueHeads,
		intermediateSize:  c.TextIntermediateSize,
		epsilon:           c.NormEps,
	}
	channels := graph.StaticDim(c.TextHiddenDim)
	layers := text.Reshape(text.Dim(0).Mul(text.Dim(1)), graph.StaticDim(c.NumTextLayers), channels)
	layers = blocks.applyTextBlocks(layerwiseBlocks, c.NumLayerwiseTextBlocks, layers)
	merged := layerProjector.ApplyLinearNoBias(layers.Transpose(0, 2, 1), 1).Reshape(text.Dim(0), text.Dim(1), channels)
	refined := blocks.applyTextBlocks(refinerBlocks, c.NumRefinerTextBlocks, merged)
	return c.applyMLP(textProjection, applyNorm(textProjection.Child("norm"), refined, c.NormEps))
}

// Forward implements flowpipeline.TransformerConfig. The text embeddings are the result of EncodeContext.
func (c Config) Forward(latents, sigma nn.Value, conditioning nn.Conditioning) nn.Value {
	graph.Require(c.NumLayers > 0, "num_layers must be above 0")
	context := conditioning.TextEmbeddings
	patchGrid := nn.UnshufflePixels(latents)
	image := patchEmbedder.Linear(nn.FlattenSpatial(patchGrid), c.hiddenSize())
	selectPatches := func(sequence nn.Value) nn.Value { return sequence.Slice(1, context.Dim(1), image.Dim(1)) }
	jointInput := graph.Concat(1, context, image).CastToFloat32().MarkWideRange()
	timeEmbedding := c.computeTimeEmbedding(sigma)
	blocks := blockStack{
		headCount:         c.NumAttentionHeads,
		keyValueHeadCount: c.NumKeyValueHeads,
		intermediateSize:  c.IntermediateSize,
		epsilon:           c.NormEps,
		rope:              c.newRoPETables(context.Dim(1), patchGrid),
		timeModulation:    timeProjection.Linear(timeEmbedding.TanhGELU(), modulationCount*c.hiddenSize()),
	}
	shallowFeature := blocks.applyModulatedBlock(transformerBlocks.Child(0), jointInput)
	deepFeature := shallowFeature
	for i := 1; i < c.NumLayers; i++ {
		deepFeature = blocks.applyModulatedBlock(transformerBlocks.Child(i), deepFeature)
	}
	if c.NumLayers > 1 { // first-block caching reuses the residual that the later blocks add
		latents.Graph().MarkCacheBoundary(graph.CacheBoundary{
			ShallowFeatures: []nn.Value{shallowFeature},
			ChangeIndicator: selectPatches(shallowFeature.Sub(jointInput)),
			ResidualBase:    shallowFeature,
			DeepFeature:     deepFeature,
		})
	}
	velocity := c.applyFinalLayer(selectPatches(deepFeature), timeEmbedding)
	return nn.ShufflePixels(nn.UnflattenSpatial(velocity, patchGrid))
}

// newRoPETables puts all text tokens at the origin, and each patch of patchGrid at (0, row, column).
func (c Config) newRoPETables(textTokenCount graph.Dim, patchGrid nn.Value) nn.RoPETables {
	const axisCount = 3
	graph.Require(len(c.AxesDimsRoPE) == axisCount, "axes_dims_rope %v must have %d axes", c.AxesDimsRoPE, axisCount)
	rowCount := patchGrid.Dim(1)
	columnCount := patchGrid.Dim(2)
	listPositions := func(symbols graph.SymbolValues) []nn.PositionID {
		textPositions := make([]nn.PositionID, symbols.ResolveDim(textTokenCount))
		return nn.AppendPatchPositionIDs(
			textPositions, 0, symbols.ResolveDim(rowCount), symbols.ResolveDim(columnCount))
	}
	rope := nn.RoPE{HeadDim: c.AttentionHeadDim, AxisDims: c.AxesDimsRoPE, Theta: c.RoPETheta}
	return rope.NewTables(patchGrid.Graph(), textTokenCount.Add(rowCount.Mul(columnCount)), listPositions)
}

// computeTimeEmbedding returns [batch, 1, channels].
func (c Config) computeTimeEmbedding(sigma nn.Value) nn.Value {
	sinusoids := nn.SinusoidalEmbedding{EmbeddingDim: c.TimestepEmbedDim, Scale: 1000}.Forward(sigma)
	embedding := c.applyMLP(timeEmbedder, sinusoids)
	return embedding.Reshape(embedding.Dim(0), graph.StaticDim(1), embedding.Dim(1))
}

func (c Config) applyMLP(layer nn.Layer, x nn.Value) nn.Value {
	hiddenStates := layer.Child("linear_1").Linear(x, c.hiddenSize()).TanhGELU()
	return layer.Child("linear_2").Linear(hiddenStates, c.hiddenSize())
}

func (c Config) applyFinalLayer(hiddenStates, timeEmbedding nn.Value) nn.Value {
	modulations := addModulationTable(finalLayer, graph.Concat(-1, timeEmbedding, timeEmbedding), 2)
	scale := modulations[0]
	shift := modulations[1]
	normalized := applyNorm(finalLayer.Child("norm"), hiddenStates, c.NormEps)
	return finalLayer.Child("linear").Linear(modulateStates(normalized, scale, shift), c.InChannels)
}
