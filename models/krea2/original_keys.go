package krea2

import (
	"strings"

	"eddy/engine/weights"
	"eddy/models/discovery"
	"eddy/models/nn"
)

// This file reads single-file checkpoints, whose keys most LoRAs also use.

// maxBlockCount bounds the work done for a malformed config. It is far above the depth of any real model.
const maxBlockCount = 1000

// The original names of the layers outside the blocks, of the lists of blocks, and of the layers in a block.
var (
	originalLayers = nn.KeyMap{
		patchEmbedder:                    "first",
		timeEmbedder.Child("linear_1"):   "tmlp.0",
		timeEmbedder.Child("linear_2"):   "tmlp.2",
		timeProjection:                   "tproj.1",
		layerProjector:                   "txtfusion.projector",
		textProjection.Child("norm"):     "txtmlp.0",
		textProjection.Child("linear_1"): "txtmlp.1",
		textProjection.Child("linear_2"): "txtmlp.3",
		finalLayer.Child("norm"):         "last.norm",
		finalLayer.Child("linear"):       "last.linear",
	}
	originalBlockLists = nn.KeyMap{
		transformerBlocks: "blocks",
		layerwiseBlocks:   "txtfusion.layerwise_blocks",
		refinerBlocks:     "txtfusion.refiner_blocks",
	}
	originalBlockLayers = nn.KeyMap{
		"norm1":         "prenorm",
		"attn.to_q":     "attn.wq",
		"attn.to_k":     "attn.wk",
		"attn.to_v":     "attn.wv",
		"attn.to_gate":  "attn.gate",
		"attn.to_out.0": "attn.wo",
		"attn.norm_q":   "attn.qknorm.qnorm",
		"attn.norm_k":   "attn.qknorm.knorm",
		"norm2":         "postnorm",
		"ff.gate":       "mlp.gate",
		"ff.up":         "mlp.up",
		"ff.down":       "mlp.down",
	}
)

// MapWeightKeys implements flowpipeline.TransformerConfig.
func (c Config) MapWeightKeys(source weights.Source) weights.Source {
	tableKeys := originalBlockLists.Inverse()
	return weights.NewView(c.BuildKeyMapping().MapSource(source), func(view weights.TensorView) []weights.TensorView {
		block, isBlockTable := strings.CutSuffix(view.Name, ".mod.lin")
		switch {
		case view.Name == "last.down.weight", view.Name == "last.up.weight": // unused, in some exports
			return nil
		case view.Name == "last.modulation.lin":
			view.Name = string(finalLayer.Child(modulationTable))
		case isBlockTable && len(view.Shape) == 1 && view.Shape[0]%modulationCount == 0:
			view.Name = tableKeys.MapKey(block) + "." + modulationTable
			view.Shape = []int{modulationCount, view.Shape[0] / modulationCount}
		case view.Name == string(layerProjector.Child("weight")) && len(view.Shape) == 1:
			view.Shape = []int{1, view.Shape[0]} // GGUF omits leading axes of size 1
		}
		return []weights.TensorView{view}
	})
}

// BuildKeyMapping implements flowpipeline.TransformerConfig.
func (c Config) BuildKeyMapping() weights.KeyMapping {
	mapping := weights.KeyMapping{}
	for layer, original := range originalLayers {
		mapping[string(original)] = []weights.StackedLayer{{Name: string(layer)}}
	}
	blockCounts := map[nn.Layer]int{
		transformerBlocks: c.NumLayers,
		layerwiseBlocks:   c.NumLayerwiseTextBlocks,
		refinerBlocks:     c.NumRefinerTextBlocks,
	}
	for blockList, blockCount := range blockCounts {
		for i := range min(blockCount, maxBlockCount) {
			for layer, original := range originalBlockLayers {
				originalName := string(originalBlockLists[blockList].Child(i, original))
				mapping[originalName] = []weights.StackedLayer{{Name: string(blockList.Child(i, layer))}}
			}
		}
	}
	return mapping
}

// InferConfig derives the config of a single-file checkpoint from its shapes. Other values are those of defaults.
func InferConfig(defaults Config, source weights.Source) Config {
	config := defaults
	config.NumLayers = countBlocks(source.Shapes(), transformerBlocks)
	config.NumLayerwiseTextBlocks = countBlocks(source.Shapes(), layerwiseBlocks)
	config.NumRefinerTextBlocks = countBlocks(source.Shapes(), refinerBlocks)
	shapes := discovery.TensorShapes(config.MapWeightKeys(source).Shapes())
	config.InChannels = shapes.FindInChannels(string(patchEmbedder.Child("weight")))
	return config
}

// countBlocks accepts the original keys and those of diffusers.
func countBlocks(shapes discovery.TensorShapes, blockList nn.Layer) (blockCount int) {
	hasBlock := func(index int) bool {
		return shapes[string(blockList.Child(index, "ff.up.weight"))] != nil ||
			shapes[string(originalBlockLists[blockList].Child(index, "mlp.up.weight"))] != nil
	}
	for hasBlock(blockCount) {
		blockCount++
	}
	return blockCount
}
