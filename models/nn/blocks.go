package nn

import (
	"cmp"

	"eddy/engine/graph"
)

// BlockConfig configures the ResNet and attention blocks of U-Nets and VAEs (Ho et al. 2020). Each block's input and
// output are [batch, height, width, channels].
type BlockConfig struct {
	NormGroupCount int
	Epsilon        float64
	Activation     string
	// TimeEmbedding is [batch, 1, 1, channels], after the activation. It is the zero Value in a VAE.
	TimeEmbedding Value
	// UseScaleShiftNorm makes TimeEmbedding scale and shift the second norm's output (Dhariwal and Nichol 2021),
	// instead of being added to its input.
	UseScaleShiftNorm bool
}

// ApplyGroupNorm applies GroupNorm with the configured NormGroupCount and Epsilon.
func (b BlockConfig) ApplyGroupNorm(layer Layer, x Value) Value {
	return layer.GroupNorm(x, b.NormGroupCount, b.Epsilon)
}

// ApplyResnet applies diffusers' ResnetBlock2D: two convolutions, with TimeEmbedding injected between them.
func (b BlockConfig) ApplyResnet(layer Layer, input Value, outChannels int) Value {
	hiddenStates := b.ApplyGroupNorm(layer.Child("norm1"), input)
	hiddenStates = layer.Child("conv1").Conv(ApplyActivation(b.Activation, hiddenStates), outChannels, 3)
	hiddenStates = b.applyTimeConditionedNorm(layer, hiddenStates)
	hiddenStates = layer.Child("conv2").Conv(ApplyActivation(b.Activation, hiddenStates), outChannels, 3)
	if input.ChannelCount() != outChannels {
		input = layer.Child("conv_shortcut").Conv(input, outChannels, 1)
	}
	return input.Add(hiddenStates)
}

func (b BlockConfig) applyTimeConditionedNorm(layer Layer, hiddenStates Value) Value {
	norm := layer.Child("norm2")
	if b.TimeEmbedding == (Value{}) {
		return b.ApplyGroupNorm(norm, hiddenStates)
	}
	timeProjection := layer.Child("time_emb_proj")
	if !b.UseScaleShiftNorm {
		timeEmbedding := timeProjection.Linear(b.TimeEmbedding, hiddenStates.ChannelCount())
		return b.ApplyGroupNorm(norm, hiddenStates.Add(timeEmbedding))
	}
	halves := timeProjection.Linear(b.TimeEmbedding, 2*hiddenStates.ChannelCount()).SplitChannels(2)
	scale := halves[0]
	shift := halves[1]
	return b.ApplyGroupNorm(norm, hiddenStates).Mul(scale.AddScalar(1)).Add(shift)
}

// ApplySelfAttention applies spatial self-attention with a residual connection. A headDim of 0 selects a single head,
// and a NormGroupCount of 0 omits the norm.
func (b BlockConfig) ApplySelfAttention(layer Layer, input Value, headDim int) Value {
	channelCount := input.ChannelCount()
	headDim = cmp.Or(headDim, channelCount)
	headCount := channelCount / headDim
	graph.Require(headCount > 0, "a head of %d does not fit into %d channels", headDim, channelCount)
	hiddenStates := input
	if b.NormGroupCount != 0 {
		hiddenStates = b.ApplyGroupNorm(layer.Child("group_norm"), input)
	}
	hiddenStates = FlattenSpatial(hiddenStates)
	innerDim := headCount * headDim
	query := layer.Child("to_q").Linear(hiddenStates, innerDim)
	key := layer.Child("to_k").Linear(hiddenStates, innerDim)
	value := layer.Child("to_v").Linear(hiddenStates, innerDim)
	hiddenStates = ApplyAttention(query, key, value, Value{}, headCount)
	hiddenStates = layer.Child("to_out.0").Linear(hiddenStates, channelCount)
	return input.Add(UnflattenSpatial(hiddenStates, input))
}

// FlattenSpatial reshapes [batch, height, width, channels] to [batch, height·width, channels].
func FlattenSpatial(x Value) Value { return x.Reshape(x.Dim(0), x.Dim(1).Mul(x.Dim(2)), x.Dim(3)) }

// UnflattenSpatial reshapes tokens to the height and width of featureMap.
func UnflattenSpatial(tokens, featureMap Value) Value {
	return tokens.Reshape(tokens.Dim(0), featureMap.Dim(1), featureMap.Dim(2), tokens.Dim(2))
}

// ApplyUpsampleConv upsamples x by 2 (nearest neighbor), crops it to height and width, which may be odd, and applies
// a 3×3 convolution.
func (l Layer) ApplyUpsampleConv(x Value, height, width graph.Dim) Value {
	upsampled := x.Upsample(2).Slice(1, graph.StaticDim(0), height).Slice(2, graph.StaticDim(0), width)
	return l.Conv(upsampled, x.ChannelCount(), 3)
}

// UnshufflePixels moves each 2×2 patch of x into the channel axis, ordered by channel, row and column.
func UnshufflePixels(x Value) Value {
	batchSize := x.Dim(0)
	height := x.Dim(1).CeilDiv(2)
	width := x.Dim(2).CeilDiv(2)
	patchSize := graph.StaticDim(2)
	return x.Reshape(batchSize.Mul(height), patchSize, width, patchSize, x.Dim(3)).
		Transpose(0, 2, 4, 1, 3).
		Reshape(batchSize, height, width, graph.StaticDim(4*x.ChannelCount()))
}

// ShufflePixels is the inverse of UnshufflePixels.
func ShufflePixels(x Value) Value {
	batchSize := x.Dim(0)
	height := x.Dim(1)
	width := x.Dim(2)
	channelCount := graph.StaticDim(x.ChannelCount() / 4)
	patchSize := graph.StaticDim(2)
	return x.Reshape(batchSize.Mul(height), width, channelCount, patchSize, patchSize).
		Transpose(0, 3, 1, 4, 2).
		Reshape(batchSize, height.Mul(patchSize), width.Mul(patchSize), channelCount)
}

// UnpatchifyChannelsLast reshapes 2×2 patches, whose values are ordered by row, column and channel, to the shape of
// latents.
func UnpatchifyChannelsLast(patches, latents Value) Value {
	patchSize := graph.StaticDim(2)
	patchRowCount := latents.Dim(0).Mul(latents.Dim(1).CeilDiv(2))
	return patches.Reshape(patchRowCount, latents.Dim(2).CeilDiv(2), patchSize, patchSize.Mul(latents.Dim(3))).
		Transpose(0, 2, 1, 3).
		Reshape(latents.Shape()...)
}
