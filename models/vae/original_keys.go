package vae

import "eddy/models/nn"

var originalAttentionLayers = nn.KeyMap{
	"group_norm": "norm", "to_q": "q", "to_k": "k", "to_v": "v", "to_out.0": "proj_out",
}

// MapOriginalKeys maps diffusers' layer names to those of single-file checkpoints, which number the decoder's levels
// in reverse.
func (c KLConfig) MapOriginalKeys() nn.KeyMap {
	keys := nn.KeyMap{}
	addResnet := func(layer, original nn.Layer) {
		keys[layer] = original
		keys[layer.Child("conv_shortcut")] = original.Child("nin_shortcut")
	}
	levelCount := min(len(c.BlockOutChannels), maxLevelCount)
	for network, direction := range map[nn.Layer]string{"encoder": "down", "decoder": "up"} {
		keys[network.Child("conv_norm_out")] = network.Child("norm_out")
		addResnet(network.Child("mid_block.resnets.0"), network.Child("mid.block_1"))
		addResnet(network.Child("mid_block.resnets.1"), network.Child("mid.block_2"))
		for layer, original := range originalAttentionLayers {
			keys[network.Child("mid_block.attentions.0", layer)] = network.Child("mid.attn_1", original)
		}
		for blockIndex := range levelCount {
			originalIndex := blockIndex
			if direction == "up" {
				originalIndex = levelCount - 1 - blockIndex
			}
			block := network.Child(direction+"_blocks", blockIndex)
			original := network.Child(direction, originalIndex)
			keys[block.Child(direction+"samplers.0")] = original.Child(direction + "sample")
			for i := range min(c.LayersPerBlock, maxLayersPerBlock) + 1 {
				addResnet(block.Child("resnets", i), original.Child("block", i))
			}
		}
	}
	return keys
}

// MapOriginalKeys maps diffusers' layer names to those of Black Forest Labs' checkpoint.
func (c KLFlux2Config) MapOriginalKeys() nn.KeyMap {
	keys := c.KLConfig.MapOriginalKeys()
	keys["quant_conv"] = "encoder.quant_conv"
	keys["post_quant_conv"] = "decoder.post_quant_conv"
	return keys
}

var wanResnetLayers = nn.KeyMap{
	"norm1": "residual.0", "conv1": "residual.2", "norm2": "residual.3", "conv2": "residual.6",
	"conv_shortcut": "shortcut",
}

// MapOriginalKeys maps diffusers' layer names to those of Wan's checkpoint, which numbers the ResNet blocks and the
// resamplers of all levels consecutively.
func (c QwenImageConfig) MapOriginalKeys() nn.KeyMap {
	keys := nn.KeyMap{"quant_conv": "conv1", "post_quant_conv": "conv2"}
	addBlock := func(block, original nn.Layer) {
		keys[block] = original
		for layer, originalLayer := range wanResnetLayers {
			keys[block.Child(layer)] = original.Child(originalLayer)
		}
	}
	const (
		encoder nn.Layer = "encoder"
		decoder nn.Layer = "decoder"
	)
	for _, network := range []nn.Layer{encoder, decoder} {
		keys[network.Child("conv_in")] = network.Child("conv1")
		keys[network.Child("norm_out")] = network.Child("head.0")
		keys[network.Child("conv_out")] = network.Child("head.2")
		for i, block := range []string{"resnets.0", "attentions.0", "resnets.1"} {
			addBlock(network.Child("mid_block", block), network.Child("middle", i))
		}
	}
	blockCount := min(c.NumResBlocks, maxLayersPerBlock) + 1 // in a level of the encoder, with its downsampler
	for level := range min(len(c.DimMult), maxLevelCount) {
		upBlock := decoder.Child("up_blocks", level)
		firstUpIndex := level * (blockCount + 1)
		for i := range blockCount {
			downIndex := level*blockCount + i
			addBlock(encoder.Child("down_blocks", downIndex), encoder.Child("downsamples", downIndex))
			addBlock(upBlock.Child("resnets", i), decoder.Child("upsamples", firstUpIndex+i))
		}
		keys[upBlock.Child("upsamplers.0")] = decoder.Child("upsamples", firstUpIndex+blockCount)
	}
	return keys
}
