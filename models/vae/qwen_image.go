package vae

import (
	"math"
	"slices"

	"eddy/engine/graph"
	"eddy/engine/tensor"
	"eddy/models/nn"
)

// QwenImageConfig is the config of diffusers' AutoencoderKLQwenImage, which has the architecture of Wan 2.1's video
// VAE. For a single frame each causal 3D kernel reduces to its last time slice, and no temporal resampling runs.
// This type declares those 2D weights, and names each norm's gamma "weight".
type QwenImageConfig struct {
	BaseDim      int       `json:"base_dim"`
	ZDim         int       `json:"z_dim"`
	DimMult      []int     `json:"dim_mult"`
	NumResBlocks int       `json:"num_res_blocks"`
	LatentsMean  []float64 `json:"latents_mean"`
	LatentsStd   []float64 `json:"latents_std"`
}

// DefaultQwenImageConfig returns the published config, which also supplies the keys that a config file omits.
func DefaultQwenImageConfig() QwenImageConfig {
	return QwenImageConfig{
		BaseDim:      96,
		ZDim:         16,
		DimMult:      []int{1, 2, 4, 4},
		NumResBlocks: 2,
		LatentsMean: []float64{
			-0.7571, -0.7089, -0.9113, 0.1075, -0.1745, 0.9653, -0.1517, 1.5508,
			0.4134, -0.0715, 0.5517, -0.3632, -0.1922, -0.9497, 0.2503, -0.2921,
		},
		LatentsStd: []float64{
			2.8184, 1.4541, 2.3275, 2.6558, 1.2196, 1.7708, 2.6052, 2.0743,
			3.2687, 2.1526, 2.8652, 1.5579, 1.6382, 1.1253, 2.8251, 1.9160,
		},
	}
}

// LatentSpace has a scaling factor of 1, since Encode and Decode normalize each channel separately.
func (c QwenImageConfig) LatentSpace() LatentConfig {
	return LatentConfig{LatentChannels: c.ZDim, ScalingFactor: 1}
}

// SpatialCompressionRatio returns the side length of a latent pixel in image pixels.
func (c QwenImageConfig) SpatialCompressionRatio() int {
	return computeCompressionRatio(len(c.DimMult))
}

// ReceptiveFieldRadius returns the distance, in latent pixels, within which a tile's edge affects the output.
func (QwenImageConfig) ReceptiveFieldRadius() int { return 4 }

// Encode maps pixels in [−1, 1] to the normalized mean of the latent distribution.
func (c QwenImageConfig) Encode(pixels nn.Value) nn.Value { return c.EncodeMoments(pixels)[0] }

// EncodeMoments returns the mean and the log variance of the normalized latents.
func (c QwenImageConfig) EncodeMoments(pixels nn.Value) []nn.Value {
	const encoder = nn.Layer("encoder")
	c.validate()
	hiddenStates := encoder.Child("conv_in").Conv(pixels, c.BaseDim, 3)
	for level, multiplier := range c.DimMult {
		firstIndex := level * (c.NumResBlocks + 1)
		for i := range c.NumResBlocks {
			block := encoder.Child("down_blocks", firstIndex+i)
			hiddenStates = applyRMSResnet(block, hiddenStates, multiplier*c.BaseDim)
		}
		if level < len(c.DimMult)-1 {
			downsampler := encoder.Child("down_blocks", firstIndex+c.NumResBlocks, "resample.1")
			hiddenStates = downsampler.ApplyDownsampleConv(hiddenStates, 0)
		}
	}
	hiddenStates = applyRMSMidBlock(encoder.Child("mid_block"), hiddenStates)
	moments := applyNormAndConv(encoder.Child("norm_out"), encoder.Child("conv_out"), hiddenStates, 2*c.ZDim)
	halves := nn.Layer("quant_conv").Conv(moments, 2*c.ZDim, 1).SplitChannels(2)
	channelLogVariances := make([]float64, c.ZDim)
	for i, stdDev := range c.LatentsStd {
		channelLogVariances[i] = 2 * math.Log(stdDev)
	}
	mean := halves[0].Sub(newChannelTable(pixels, c.LatentsMean)).Div(newChannelTable(pixels, c.LatentsStd))
	logVariance := halves[1].Sub(newChannelTable(pixels, channelLogVariances))
	return []nn.Value{mean, logVariance}
}

// Decode is the inverse of Encode.
func (c QwenImageConfig) Decode(latents nn.Value) nn.Value {
	const decoder = nn.Layer("decoder")
	c.validate()
	lastLevel := len(c.DimMult) - 1
	hiddenStates := latents.Mul(newChannelTable(latents, c.LatentsStd)).Add(newChannelTable(latents, c.LatentsMean))
	hiddenStates = nn.Layer("post_quant_conv").Conv(hiddenStates, c.ZDim, 1)
	hiddenStates = decoder.Child("conv_in").Conv(hiddenStates, c.DimMult[lastLevel]*c.BaseDim, 3)
	hiddenStates = applyRMSMidBlock(decoder.Child("mid_block"), hiddenStates)
	for level, multiplier := range slices.Backward(c.DimMult) {
		block := decoder.Child("up_blocks", lastLevel-level)
		outChannels := multiplier * c.BaseDim
		for i := range c.NumResBlocks + 1 {
			hiddenStates = applyRMSResnet(block.Child("resnets", i), hiddenStates, outChannels)
		}
		if level > 0 {
			hiddenStates = block.Child("upsamplers.0.resample.1").Conv(hiddenStates.Upsample(2), outChannels/2, 3)
		}
	}
	return applyNormAndConv(decoder.Child("norm_out"), decoder.Child("conv_out"), hiddenStates, 3)
}

func (c QwenImageConfig) validate() {
	graph.Require(0 < len(c.DimMult) && len(c.DimMult) <= maxLevelCount,
		"dim_mult must list 1 to %d levels", maxLevelCount)
	graph.Require(c.ZDim > 0 && len(c.LatentsMean) == c.ZDim && len(c.LatentsStd) == c.ZDim,
		"latents_mean and latents_std must each have z_dim (%d) values", c.ZDim)
	graph.Require(slices.Min(c.LatentsStd) > 0, "the values of latents_std must be above 0")
}

// newChannelTable returns values as a vector in the graph of x.
func newChannelTable(x nn.Value, values []float64) nn.Value {
	return x.Graph().NewHostTable(graph.StaticShape(len(values)), func(table tensor.Tensor, _ graph.SymbolValues) {
		for i, value := range values {
			table.Data[i] = float32(value)
		}
	})
}

// applyChannelNorm applies an RMS norm to each pixel. diffusers has no epsilon here, but clamps the norm to 1e-12.
func applyChannelNorm(norm nn.Layer, x nn.Value) nn.Value { return norm.RMSNorm(x, 1e-12) }

func applyNormAndConv(norm, conv nn.Layer, x nn.Value, outChannels int) nn.Value {
	return conv.Conv(applyChannelNorm(norm, x).SiLU(), outChannels, 3)
}

func applyRMSResnet(block nn.Layer, input nn.Value, outChannels int) nn.Value {
	hiddenStates := applyNormAndConv(block.Child("norm1"), block.Child("conv1"), input, outChannels)
	hiddenStates = applyNormAndConv(block.Child("norm2"), block.Child("conv2"), hiddenStates, outChannels)
	if input.ChannelCount() != outChannels {
		input = block.Child("conv_shortcut").Conv(input, outChannels, 1)
	}
	return input.Add(hiddenStates)
}

func applyRMSMidBlock(block nn.Layer, hiddenStates nn.Value) nn.Value {
	channelCount := hiddenStates.ChannelCount()
	hiddenStates = applyRMSResnet(block.Child("resnets.0"), hiddenStates, channelCount)
	attention := block.Child("attentions.0")
	normalized := applyChannelNorm(attention.Child("norm"), hiddenStates)
	qkv := nn.FlattenSpatial(attention.Child("to_qkv").Conv(normalized, 3*channelCount, 1)).SplitChannels(3)
	output := nn.UnflattenSpatial(nn.ApplyAttention(qkv[0], qkv[1], qkv[2], nn.Value{}, 1), hiddenStates)
	hiddenStates = hiddenStates.Add(attention.Child("proj").Conv(output, channelCount, 1))
	return applyRMSResnet(block.Child("resnets.1"), hiddenStates, channelCount)
}
