package device

import (
	"math"

	"eddy/engine/graph"
	"eddy/engine/tensor"
)

// The functions in this file are small versions of the blocks that networks consist of.

func defineGramMatrix(_ *probeLayers, x graph.Value) graph.Value {
	return x.MatMul(x.Transpose(0, 2, 1))
}

func defineProjection(layers *probeLayers, x graph.Value) graph.Value {
	return layers.applyLinear(x, 128)
}

// defineConvolutions has stored kernels, and then a computed kernel with a stored bias, as a fine-tune may have.
func defineConvolutions(layers *probeLayers, x graph.Value) graph.Value {
	channelCount := max(x.ChannelCount(), 12)
	x = layers.applyConv(x, channelCount, 1)
	x = layers.applyConv(x, channelCount, 2)
	computedKernel := layers.addWeight(x, channelCount, channelCount, 3, 3).MulScalar(2)
	return x.Conv(computedKernel, layers.addWeight(x, channelCount), 1, 1)
}

// defineGroupNorm gives each channel its own mean, and values whose squares add up to more than float16 holds.
func defineGroupNorm(layers *probeLayers, x graph.Value) graph.Value {
	x = x.Add(layers.addWeight(x, x.ChannelCount()).AddScalar(3)).MulScalar(10)
	return layers.applyGroupNorm(x).Add(layers.applyGroupNorm(x).SiLU())
}

// defineResnet has a norm after each kind of sum: a bias, a time embedding, and a residual.
func defineResnet(layers *probeLayers, x graph.Value) graph.Value {
	one := graph.StaticDim(1)
	timeEmbedding := layers.applyLinear(x.Slice(1, one, one).Slice(2, one, one), x.ChannelCount())
	x = layers.applyConv(x, x.ChannelCount(), 1).MarkWideRange()
	hidden := layers.applyConv(layers.applyGroupNorm(x).SiLU(), x.ChannelCount(), 1).Add(timeEmbedding)
	x = x.Add(layers.applyConv(layers.applyGroupNorm(hidden).SiLU(), x.ChannelCount(), 1))
	return graph.Concat(-1, x, layers.applyGroupNorm(x))
}

// defineBackwardPass returns the input gradient of a convolution followed by attention.
func defineBackwardPass(layers *probeLayers, x graph.Value) graph.Value {
	hidden := layers.applyConv(x, probeHeadSize, 1)
	tokens := hidden.Reshape(x.Dim(0), x.Dim(1).Mul(x.Dim(2)), hidden.Dim(3))
	y := graph.Attention(tokens, tokens.Tanh(), tokens, graph.Value{}, 1, 1.0/probeHeadSize)
	return graph.ComputeGradients(y, tokens, x)[0]
}

// defineTrainingStep has the operators that graph capture restricts: fused attention, which has a workspace, and the
// many unequal slices of a parameter bucket, which become a Split that reads their sizes from pinned memory.
func defineTrainingStep(layers *probeLayers, x graph.Value) graph.Value {
	x = defineResnet(layers, x)
	x = defineAttention(layers, x.Reshape(x.Dim(0), x.Dim(1).Mul(x.Dim(2)), x.Dim(3)))
	var parts []graph.Value
	for start := 0; start < x.ChannelCount(); {
		length := min(1+len(parts)%3, x.ChannelCount()-start)
		parts = append(parts, x.Slice(-1, graph.StaticDim(start), graph.StaticDim(length)).Tanh())
		start += length
	}
	return graph.Concat(-1, parts...)
}

func defineResidualMLP(layers *probeLayers, x graph.Value) graph.Value {
	x = x.Add(layers.applyLinear(x, x.ChannelCount()))
	return x.Add(layers.applyLinear(layers.applyLayerNorm(x), x.ChannelCount()))
}

func defineGEGLU(layers *probeLayers, x graph.Value) graph.Value {
	halves := layers.applyLinear(x, 2560).SplitChannels(2)
	return layers.applyLinear(halves[0].Mul(halves[1].GELU()), x.ChannelCount())
}

// defineTransformerBlock has the modulation, the joint projections and the gated float32 stream of FLUX.2.
func defineTransformerBlock(layers *probeLayers, x graph.Value) graph.Value {
	channelCount := x.ChannelCount()
	firstToken := x.Slice(1, graph.StaticDim(0), graph.StaticDim(1))
	modulation := layers.applyLinear(firstToken, 3*channelCount).SplitChannels(3)
	stream := x.CastToFloat32().MarkWideRange()
	normalized := stream.LayerNorm(graph.Value{}, graph.Value{}, 1e-6).CastToComputeType()
	modulated := normalized.Mul(modulation[0].AddScalar(1)).Add(modulation[1])
	parts := layers.applyLinear(modulated, 3*channelCount).SplitChannels(3)
	joined := graph.Concat(-1, parts[0].Tanh(), parts[1].SiLU().Mul(parts[2]))
	outputWeight := layers.addWeight(x, channelCount, 2*channelCount)
	branch := joined.LinearWithFloat32Output(outputWeight, layers.addWeight(x, channelCount))
	return stream.Add(modulation[2].Mul(branch))
}

// defineModulatedNorms follows a transformer block with an RMS norm that is multiplied by a per-sample vector.
func defineModulatedNorms(layers *probeLayers, x graph.Value) graph.Value {
	scale := layers.applyLinear(x.Slice(1, graph.StaticDim(0), graph.StaticDim(1)), x.ChannelCount())
	stream := defineTransformerBlock(layers, x).CastToComputeType()
	return stream.RMSNorm(layers.addWeight(x, x.ChannelCount()), 1e-5).Mul(scale)
}

const probeHeadSize = 64

func defineAttention(layers *probeLayers, x graph.Value) graph.Value {
	return applyProbeAttention(layers, x, graph.Value{})
}

func defineBiasedAttention(layers *probeLayers, x graph.Value) graph.Value {
	bias := newSinusoidTable(x, math.Cos, graph.StaticDim(1), graph.StaticDim(1), x.Dim(1), x.Dim(1))
	return applyProbeAttention(layers, x, bias)
}

// defineLongAttention averages values with a common mean over all tokens, so that rounding in the sum dominates
// the error.
func defineLongAttention(_ *probeLayers, x graph.Value) graph.Value {
	queries := x.Slice(1, graph.StaticDim(0), graph.StaticDim(probeHeadSize))
	return graph.Attention(queries, x, x.AddScalar(1), graph.Value{}, 1, 1.0/probeHeadSize)
}

func applyProbeAttention(layers *probeLayers, x, bias graph.Value) graph.Value {
	project := func() graph.Value {
		return x.Linear(layers.addWeight(x, x.ChannelCount(), x.ChannelCount()), graph.Value{})
	}
	headCount := x.ChannelCount() / probeHeadSize
	return graph.Attention(project(), project(), project(), bias, headCount, 1/math.Sqrt(probeHeadSize))
}

// defineLanguageModelBlock has the operations of T5 and Qwen.
func defineLanguageModelBlock(layers *probeLayers, x graph.Value) graph.Value {
	pairCount := graph.StaticDim(probeHeadSize / 2)
	hidden := x.RMSNorm(layers.addWeight(x, x.ChannelCount()), 1e-6)
	cosines := newSinusoidTable(x, math.Cos, x.Dim(1), pairCount)
	sines := newSinusoidTable(x, math.Sin, x.Dim(1), pairCount)
	hidden = hidden.ApplyRoPE(cosines, sines)
	hidden = defineBiasedAttention(layers, hidden).Add(defineAttention(layers, hidden))
	return layers.applyLinear(hidden.TanhGELU().Add(hidden.SiLU()), x.ChannelCount())
}

func newSinusoidTable(x graph.Value, sinusoid func(float64) float64, shape ...graph.Dim) graph.Value {
	return x.Graph().NewHostTable(shape, func(table tensor.Tensor, _ graph.SymbolValues) {
		for index := range table.Data {
			table.Data[index] = float32(sinusoid(float64(index)))
		}
	})
}
