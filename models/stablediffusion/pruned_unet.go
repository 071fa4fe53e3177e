package stablediffusion

import (
	"fmt"
	"regexp"

	"eddy/engine/fsutil"
	"eddy/models/checkpoint"
	"eddy/models/diffusers"
	"eddy/models/unet"
)

func newPrunedUNetError(modelName string) error {
	return fmt.Errorf("%s has a layer-pruned U-Net, as SSD-1B, Segmind Vega, KOALA and BK-SDM do, "+
		"which Eddy does not support; use a full-size model", modelName)
}

// unetBlockPattern matches the prefix of a ResNet or transformer block in the original tensor names.
var unetBlockPattern = regexp.MustCompile(
	`^(input_blocks|middle_block|output_blocks)\..*(in_layers|transformer_blocks\.\d+)`)

// hasPrunedUNet reports whether the U-Net has the width and the output layer of config, but fewer blocks.
func hasPrunedUNet(file checkpoint.Checkpoint, config unet.Config) bool {
	shapes := SelectUNet(file).Shapes()
	outputShape := shapes["out.2.weight"]
	if len(outputShape) < 2 || len(config.BlockOutChannels) == 0 || outputShape[1] != config.BlockOutChannels[0] {
		return false
	}
	blocks := map[string]bool{}
	for name := range shapes {
		if prefix := unetBlockPattern.FindString(name); prefix != "" {
			blocks[prefix] = true
		}
	}
	return len(blocks) < config.CountBlocks()
}

// hasPrunedUNetConfig reports whether a diffusers directory has the U-Net options that only pruned models use.
func hasPrunedUNetConfig(directory fsutil.Directory) bool {
	var config struct {
		MidBlockType       string `json:"mid_block_type"`
		ReverseLayerCounts []any  `json:"reverse_transformer_layers_per_block"`
	}
	_ = directory.Sub("unet").ReadJSON(diffusers.ConfigFileName, &config) // reading the full config reports the error
	return config.MidBlockType == "UNetMidBlock2D" || config.ReverseLayerCounts != nil
}
