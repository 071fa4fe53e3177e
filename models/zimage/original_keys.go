package zimage

import (
	"eddy/engine/weights"
	"eddy/models/discovery"
	"eddy/models/nn"
)

// This file reads single-file checkpoints, whose keys some LoRAs also use.

// maxBlockCount bounds the work done for a malformed config. It is far above the depth of any real model.
const maxBlockCount = 1000

// MapWeightKeys implements flowpipeline.TransformerConfig.
func (c Config) MapWeightKeys(source weights.Source) weights.Source {
	return weights.NewView(c.BuildKeyMapping().MapSource(source), func(stored weights.TensorView) []weights.TensorView {
		isPadToken := stored.Name == imagePadToken || stored.Name == textPadToken
		switch {
		case stored.Name == "norm_final.weight": // the network has no such weight
			return nil
		case isPadToken && len(stored.Shape) == 1: // GGUF omits leading axes of size 1
			stored.Shape = []int{1, stored.Shape[0]}
		}
		return []weights.TensorView{stored}
	})
}

// BuildKeyMapping implements flowpipeline.TransformerConfig.
func (c Config) BuildKeyMapping() weights.KeyMapping {
	mapping := weights.KeyMapping{}
	addRenamedLayer := func(original, target nn.Layer) {
		mapping[string(original)] = []weights.StackedLayer{{Name: string(target)}}
	}
	addRenamedLayer("x_embedder", patchEmbedder)
	addRenamedLayer("final_layer.linear", finalLayer.Child("linear"))
	addRenamedLayer("final_layer.adaLN_modulation.1", finalLayer.Child("adaLN_modulation.1"))
	for _, block := range c.listBlocks() {
		attention := block.Child("attention")
		addRenamedLayer(attention.Child("out"), attention.Child("to_out.0"))
		addRenamedLayer(attention.Child("q_norm"), attention.Child("norm_q"))
		addRenamedLayer(attention.Child("k_norm"), attention.Child("norm_k"))
		mapping[string(attention.Child("qkv"))] = []weights.StackedLayer{
			{Name: string(attention.Child("to_q")), RowCount: c.Dim},
			{Name: string(attention.Child("to_k")), RowCount: c.Dim},
			{Name: string(attention.Child("to_v"))},
		}
	}
	return mapping
}

func (c Config) listBlocks() (blocks []nn.Layer) {
	for i := range min(c.NRefinerLayers, maxBlockCount) {
		blocks = append(blocks, noiseRefiner.Child(i), contextRefiner.Child(i))
	}
	for i := range min(c.NLayers, maxBlockCount) {
		blocks = append(blocks, jointLayers.Child(i))
	}
	return blocks
}

// InferConfig derives the config of a single-file checkpoint from its shapes. Other values are those of defaults.
func InferConfig(defaults Config, source weights.Source) Config {
	shapes := discovery.TensorShapes(source.Shapes())
	config := defaults
	config.NLayers = countBlocks(shapes, jointLayers)
	config.NRefinerLayers = countBlocks(shapes, noiseRefiner)
	config.Dim = shapes.FindInChannels("layers.0.feed_forward.w1.weight")
	config.NHeads = config.Dim / defaults.headDim()
	config.CapFeatDim = shapes.FindInChannels("cap_embedder.1.weight")
	config.InChannels = max(
		shapes.FindInChannels("x_embedder.weight"),
		shapes.FindInChannels(string(patchEmbedder.Child("weight"))),
	) / (patchSize * patchSize)
	return config
}

func countBlocks(shapes discovery.TensorShapes, parent nn.Layer) (blockCount int) {
	for shapes[string(parent.Child(blockCount, "ffn_norm1.weight"))] != nil {
		blockCount++
	}
	return blockCount
}
