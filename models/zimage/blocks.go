package zimage

import (
	"math"

	"eddy/engine/graph"
	"eddy/models/nn"
)

// The branches of a trained model overflow float16. Each ends in an RMS norm, so it is computed at a fraction of its
// value, with the norm's epsilon scaled to match. The factor is part of the modulation, so it adds no operation.
// stable-diffusion.cpp scales trained weights' activations by the same fractions.
const (
	attentionScale   = 1.0 / 16
	feedForwardScale = 1.0 / 128
)

// A blockStack holds the values that consecutive blocks share.
type blockStack struct {
	Config
	rope          nn.RoPETables
	timeEmbedding nn.Value // the zero Value for blocks without modulation
}

// A branch is one of the two residual branches of a block.
type branch struct {
	inputNorm, outputNorm nn.Layer
	// apply computes outputScale times the branch from inputScale times its input.
	apply                   func(nn.Value) nn.Value
	inputScale, outputScale float64
}

// applyBlocks applies the blocks of parent from index start up to, but not including, end.
func (s blockStack) applyBlocks(parent nn.Layer, start, end int, hiddenStates nn.Value) nn.Value {
	for i := start; i < end; i++ {
		hiddenStates = s.applyBlock(parent.Child(i), hiddenStates)
	}
	return hiddenStates
}

func (s blockStack) applyBlock(block nn.Layer, hiddenStates nn.Value) nn.Value {
	branches := []branch{s.newAttentionBranch(block), s.newFeedForwardBranch(block)}
	if s.timeEmbedding == (nn.Value{}) {
		for _, b := range branches {
			normalized := b.inputNorm.RMSNorm(hiddenStates, s.NormEps)
			hiddenStates = hiddenStates.Add(s.applyBranch(b, normalized.MulScalar(b.inputScale)))
		}
		return hiddenStates
	}
	modulations := block.Child("adaLN_modulation.0").Linear(insertTokenAxis(s.timeEmbedding), 4*s.Dim).SplitChannels(4)
	for i, b := range branches {
		scale := modulations[2*i].AddScalar(1).MulScalar(b.inputScale)
		gate := modulations[2*i+1].Tanh()
		normalized := b.inputNorm.RMSNorm(hiddenStates, s.NormEps)
		hiddenStates = hiddenStates.Add(s.applyBranch(b, normalized.Mul(scale)).Mul(gate))
	}
	return hiddenStates
}

// applyBranch returns the normalized output of b, which does not depend on its scales.
func (s blockStack) applyBranch(b branch, scaledInput nn.Value) nn.Value {
	return b.outputNorm.RMSNorm(b.apply(scaledInput), s.NormEps*b.outputScale*b.outputScale)
}

func (s blockStack) newAttentionBranch(block nn.Layer) branch {
	attention := block.Child("attention")
	apply := func(x nn.Value) nn.Value {
		query := s.applyNormAndRoPE(attention.Child("norm_q"), attention.Child("to_q").ApplyLinearNoBias(x, s.Dim))
		key := s.applyNormAndRoPE(attention.Child("norm_k"), attention.Child("to_k").ApplyLinearNoBias(x, s.Dim))
		value := attention.Child("to_v").ApplyLinearNoBias(x, s.Dim)
		output := nn.ApplyAttention(query, key, value, nn.Value{}, s.NHeads)
		return attention.Child("to_out.0").ApplyLinearNoBias(output, s.Dim)
	}
	return branch{
		inputNorm:   block.Child("attention_norm1"),
		outputNorm:  block.Child("attention_norm2"),
		apply:       apply,
		inputScale:  attentionScale,
		outputScale: attentionScale,
	}
}

// applyNormAndRoPE normalizes and rotates each head of x, which is scaled by attentionScale.
func (s blockStack) applyNormAndRoPE(norm nn.Layer, x nn.Value) nn.Value {
	const epsilon = 1e-5 // diffusers does not use norm_eps here
	heads := x.Reshape(x.Dim(0), x.Dim(1), graph.StaticDim(s.NHeads), graph.StaticDim(s.headDim()))
	normalized := norm.RMSNorm(heads, epsilon*attentionScale*attentionScale)
	return s.rope.Rotate(normalized.Reshape(x.Shape()...))
}

// newFeedForwardBranch returns a SwiGLU. Both of its factors carry inputScale, since Swish(s·x, 1/s) = s·SiLU(x).
func (s blockStack) newFeedForwardBranch(block nn.Layer) branch {
	feedForward := block.Child("feed_forward")
	inputScale := math.Sqrt(feedForwardScale)
	apply := func(x nn.Value) nn.Value {
		gate := feedForward.Child("w1").ApplyLinearNoBias(x, s.mlpHiddenDim()).Swish(1 / inputScale)
		projected := feedForward.Child("w3").ApplyLinearNoBias(x, s.mlpHiddenDim())
		return feedForward.Child("w2").ApplyLinearNoBias(gate.Mul(projected), s.Dim)
	}
	return branch{
		inputNorm:   block.Child("ffn_norm1"),
		outputNorm:  block.Child("ffn_norm2"),
		apply:       apply,
		inputScale:  inputScale,
		outputScale: feedForwardScale,
	}
}
