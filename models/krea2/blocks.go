package krea2

import (
	"eddy/engine/graph"
	"eddy/models/nn"
)

// modulationCount is the number of vectors that modulate a block: a scale, a shift and a gate for each branch.
const modulationCount = 6

// A blockStack holds the values that consecutive blocks share.
type blockStack struct {
	headCount, keyValueHeadCount int
	intermediateSize             int
	epsilon                      float64

	// These are zero in the text fusion.
	rope           nn.RoPETables
	timeModulation nn.Value // [batch, 1, modulationCount·channels]
}

// A branch is one of the two residual branches of a block.
type branch struct {
	norm, outputProjection nn.Layer
	apply                  func(normalized nn.Value) nn.Value // returns the input of outputProjection
}

func (s blockStack) listBranches(block nn.Layer) []branch {
	attention := block.Child("attn")
	feedForward := block.Child("ff")
	return []branch{
		{
			norm:             block.Child("norm1"),
			outputProjection: attention.Child("to_out.0"),
			apply:            func(x nn.Value) nn.Value { return s.applyGatedAttention(attention, x) },
		},
		{
			norm:             block.Child("norm2"),
			outputProjection: feedForward.Child("down"),
			apply:            func(x nn.Value) nn.Value { return s.applySwiGLU(feedForward, x) },
		},
	}
}

// applyTextBlocks applies the first blockCount blocks of parent, which have no modulation.
func (s blockStack) applyTextBlocks(parent nn.Layer, blockCount int, hiddenStates nn.Value) nn.Value {
	for i := range blockCount {
		for _, b := range s.listBranches(parent.Child(i)) {
			activations := b.apply(applyNorm(b.norm, hiddenStates, s.epsilon))
			projected := b.outputProjection.ApplyLinearNoBias(activations, hiddenStates.ChannelCount())
			hiddenStates = hiddenStates.Add(projected)
		}
	}
	return hiddenStates
}

// applyModulatedBlock adds both gated branches to hiddenStates, a float32 residual stream.
func (s blockStack) applyModulatedBlock(block nn.Layer, hiddenStates nn.Value) nn.Value {
	modulations := addModulationTable(block, s.timeModulation, modulationCount)
	for i, b := range s.listBranches(block) {
		scale := modulations[3*i]
		shift := modulations[3*i+1]
		gate := modulations[3*i+2]
		activations := b.apply(modulateStates(applyNorm(b.norm, hiddenStates, s.epsilon), scale, shift))
		weight := b.outputProjection.Weight(activations, hiddenStates.ChannelCount(), activations.ChannelCount())
		hiddenStates = hiddenStates.Add(gate.Mul(activations.LinearWithFloat32Output(weight, nn.Value{})))
	}
	return hiddenStates
}

// addModulationTable splits modulation into rowCount vectors, and adds a row of the layer's learned table to each.
func addModulationTable(layer nn.Layer, modulation nn.Value, rowCount int) []nn.Value {
	key := string(layer.Child(modulationTable))
	table := modulation.Graph().DeclareWeight(key, rowCount, modulation.ChannelCount()/rowCount)
	return modulation.Add(table.Reshape(modulation.Dim(-1))).SplitChannels(rowCount)
}

func modulateStates(normalized, scale, shift nn.Value) nn.Value {
	return normalized.Mul(scale.AddScalar(1)).CastToComputeType().Add(shift)
}

// applyNorm applies an RMS norm whose scale is 1 + weight.
func applyNorm(norm nn.Layer, x nn.Value, epsilon float64) nn.Value {
	return x.RMSNorm(norm.Weight(x, x.ChannelCount()).AddScalar(1), epsilon)
}

// applyGatedAttention multiplies the output of grouped-query attention by a sigmoid gate (Qiu et al. 2025).
func (s blockStack) applyGatedAttention(attention nn.Layer, x nn.Value) nn.Value {
	channelCount := x.ChannelCount()
	graph.Require(s.headCount > 0 && channelCount%s.headCount == 0,
		"%d channels cannot be split into %d attention heads", channelCount, s.headCount)
	headDim := channelCount / s.headCount
	query := attention.Child("to_q").ApplyLinearNoBias(x, channelCount)
	query = s.applyNormAndRoPE(attention.Child("norm_q"), query, s.headCount)
	key := attention.Child("to_k").ApplyLinearNoBias(x, s.keyValueHeadCount*headDim)
	key = s.applyNormAndRoPE(attention.Child("norm_k"), key, s.keyValueHeadCount)
	value := attention.Child("to_v").ApplyLinearNoBias(x, s.keyValueHeadCount*headDim)
	key = nn.RepeatKeyValueHeads(key, s.keyValueHeadCount, s.headCount)
	value = nn.RepeatKeyValueHeads(value, s.keyValueHeadCount, s.headCount)
	gate := attention.Child("to_gate").ApplyLinearNoBias(x, channelCount).Sigmoid()
	return nn.ApplyAttention(query, key, value, nn.Value{}, s.headCount).Mul(gate)
}

func (s blockStack) applyNormAndRoPE(norm nn.Layer, x nn.Value, headCount int) nn.Value {
	graph.Require(headCount > 0, "the number of key and value heads must be above 0")
	heads := x.Reshape(x.Dim(0), x.Dim(1), graph.StaticDim(headCount), graph.StaticDim(x.ChannelCount()/headCount))
	normalized := applyNorm(norm, heads, s.epsilon).Reshape(x.Shape()...)
	if s.rope == (nn.RoPETables{}) {
		return normalized
	}
	return s.rope.Rotate(normalized)
}

func (s blockStack) applySwiGLU(feedForward nn.Layer, x nn.Value) nn.Value {
	gate := feedForward.Child("gate").ApplyLinearNoBias(x, s.intermediateSize).SiLU()
	return gate.Mul(feedForward.Child("up").ApplyLinearNoBias(x, s.intermediateSize))
}
