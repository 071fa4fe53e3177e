// Package nn provides the layers that the networks share.
package nn

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"eddy/engine/graph"
	"eddy/engine/tensor"
)

// Value is a symbolic tensor in a graph.
type Value = graph.Value

// A Layer is a module path in a checkpoint, such as "transformer_blocks.0.attn". Its methods declare and apply the
// weights under that path, and derive their shapes from the arguments.
type Layer string

// Child returns the submodule of l at path, whose elements are names or indices.
func (l Layer) Child(path ...any) Layer {
	for _, element := range path {
		l = Layer(strings.TrimPrefix(fmt.Sprintf("%s.%v", l, element), "."))
	}
	return l
}

// Weight declares the layer's weight in the graph of x.
func (l Layer) Weight(x Value, shape ...int) Value {
	return x.Graph().DeclareWeight(string(l.Child("weight")), shape...)
}

// Bias declares the layer's bias in the graph of x.
func (l Layer) Bias(x Value, outChannels int) Value {
	return x.Graph().DeclareWeight(string(l.Child("bias")), outChannels)
}

// Linear returns x·Wᵀ + b.
func (l Layer) Linear(x Value, outChannels int) Value {
	return x.Linear(l.Weight(x, outChannels, x.ChannelCount()), l.Bias(x, outChannels))
}

// ApplyLinearNoBias is Linear without a bias.
func (l Layer) ApplyLinearNoBias(x Value, outChannels int) Value {
	return x.Linear(l.Weight(x, outChannels, x.ChannelCount()), Value{})
}

// Conv applies a convolution of stride 1, padded to preserve the height and width.
func (l Layer) Conv(x Value, outChannels, kernelSize int) Value {
	weight := l.Weight(x, outChannels, x.ChannelCount(), kernelSize, kernelSize)
	return x.Conv(weight, l.Bias(x, outChannels), 1, kernelSize/2)
}

// ApplyDownsampleConv applies a 3×3 convolution of stride 2. padding is the zero padding at the top and left.
func (l Layer) ApplyDownsampleConv(x Value, padding int) Value {
	return x.Conv(l.Weight(x, x.ChannelCount(), x.ChannelCount(), 3, 3), l.Bias(x, x.ChannelCount()), 2, padding)
}

// ApplyConvNoBias applies a convolution without a bias, padded by kernelSize/2.
func (l Layer) ApplyConvNoBias(x Value, outChannels, kernelSize, stride int) Value {
	return x.Conv(l.Weight(x, outChannels, x.ChannelCount(), kernelSize, kernelSize), Value{}, stride, kernelSize/2)
}

// ApplyEmbedding looks up indices in the layer's weight, [rowCount, embeddingDim].
func (l Layer) ApplyEmbedding(indices Value, rowCount, embeddingDim int) Value {
	return indices.GatherRows(l.Weight(indices, rowCount, embeddingDim))
}

// LayerNorm applies layer normalization with a learned scale and bias.
func (l Layer) LayerNorm(x Value, epsilon float64) Value {
	return x.LayerNorm(l.Weight(x, x.ChannelCount()), l.Bias(x, x.ChannelCount()), epsilon)
}

// RMSNorm applies RMS normalization with a learned scale.
func (l Layer) RMSNorm(x Value, epsilon float64) Value {
	return x.RMSNorm(l.Weight(x, x.ChannelCount()), epsilon)
}

// GroupNorm applies group normalization with a learned scale and bias for each channel.
func (l Layer) GroupNorm(x Value, groupCount int, epsilon float64) Value {
	return x.GroupNorm(l.Weight(x, x.ChannelCount()), l.Bias(x, x.ChannelCount()), groupCount, epsilon)
}

// ApplyAttention applies scaled dot-product attention with the default scale, 1/√(head dimension).
func ApplyAttention(query, key, value, bias Value, headCount int) Value {
	scale := math.Sqrt(float64(headCount) / float64(query.ChannelCount()))
	return graph.Attention(query, key, value, bias, headCount, scale)
}

// RepeatKeyValueHeads repeats each head of x, [batch, tokens, channels], for its group of query heads (Ainslie et al.
// 2023).
func RepeatKeyValueHeads(x Value, keyValueHeadCount, queryHeadCount int) Value {
	graph.Require(keyValueHeadCount > 0 && queryHeadCount%keyValueHeadCount == 0,
		"%d attention heads are not a multiple of %d key and value heads", queryHeadCount, keyValueHeadCount)
	groupSize := queryHeadCount / keyValueHeadCount
	const maxGroupSize = 256 // bounds the allocation for a malformed config
	graph.Require(0 < groupSize && groupSize <= maxGroupSize,
		"a key and value head must serve 1 to %d attention heads, not %d", maxGroupSize, groupSize)
	if groupSize == 1 {
		return x
	}
	totalHeadCount := x.Dim(0).Mul(x.Dim(1)).Mul(graph.StaticDim(keyValueHeadCount))
	heads := x.Reshape(totalHeadCount, graph.StaticDim(x.ChannelCount()/keyValueHeadCount))
	repeated := graph.Concat(1, slices.Repeat([]Value{heads}, groupSize)...)
	return repeated.Reshape(x.Dim(0), x.Dim(1), graph.StaticDim(groupSize*x.ChannelCount()))
}

var activations = map[string]func(Value) Value{
	"relu":              Value.ReLU,
	"silu":              Value.SiLU,
	"swish":             Value.SiLU,
	"gelu":              Value.GELU,
	"gelu_new":          Value.TanhGELU,
	"gelu_pytorch_tanh": Value.TanhGELU,
	"quick_gelu":        Value.QuickGELU,
}

// ApplyActivation applies the activation function with the given config name.
func ApplyActivation(name string, x Value) Value {
	activation, ok := activations[name]
	graph.Require(ok, "the activation %q is unknown", name)
	return activation(x)
}

// OneHot encodes labels, a graph input of shape [batch], as [batch, classCount]. Multiplying the result by a table is
// a differentiable lookup.
func OneHot(labels Value, classCount int) Value {
	shape := graph.Shape{labels.Dim(0), graph.StaticDim(classCount)}
	return labels.ComputeOnHost(shape, func(oneHot, labels tensor.Tensor) {
		for i, label := range labels.Data {
			oneHot.SelectSample(i).Data[int(label)] = 1
		}
	})
}

// NewTokenPairTable returns a [tokenCount, tokenCount] table of computeValue for each query and key index.
func NewTokenPairTable(g *graph.Graph, tokenCount graph.Dim, computeValue func(query, key int) float32) Value {
	return g.NewHostTable(graph.Shape{tokenCount, tokenCount}, func(table tensor.Tensor, symbols graph.SymbolValues) {
		columnCount := symbols.ResolveDim(tokenCount)
		for i := range table.Data {
			table.Data[i] = computeValue(i/columnCount, i%columnCount)
		}
	})
}
