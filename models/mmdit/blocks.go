package mmdit

import (
	"slices"

	"eddy/engine/graph"
	"eddy/models/nn"
)

// forwardPass holds the values that all blocks of one forward pass share.
type forwardPass struct {
	Config
	timeEmbedding   nn.Value
	rope            nn.RoPETables
	modulationCache map[nn.Layer][]nn.Value // for layers that blocks share
}

// streamLayers names the layers of the text or image stream in a double-stream block.
type streamLayers struct {
	query, key, value, queryNorm, keyNorm, output nn.Layer
	feedForward, modulation, sharedModulation     nn.Layer
}

var (
	imageLayers = streamLayers{
		query: "to_q", key: "to_k", value: "to_v",
		queryNorm: "norm_q", keyNorm: "norm_k", output: "to_out.0",
		feedForward: "ff", modulation: "norm1", sharedModulation: "double_stream_modulation_img",
	}
	textLayers = streamLayers{
		query: "add_q_proj", key: "add_k_proj", value: "add_v_proj",
		queryNorm: "norm_added_q", keyNorm: "norm_added_k", output: "to_add_out",
		feedForward: "ff_context", modulation: "norm1_context", sharedModulation: "double_stream_modulation_txt",
	}
)

const singleStreamModulation = "single_stream_modulation"

// The residual branches of a double-stream block, in the order of their modulation parameters.
const (
	attentionBranch = iota
	feedForwardBranch
	dualAttentionBranch
)

// applyDoubleStreamBlock returns the updated encoderHiddenStates (text) and hiddenStates (image). The two streams have
// separate weights and interact only in the joint attention.
func (p forwardPass) applyDoubleStreamBlock(
	blockIndex int, encoderHiddenStates, hiddenStates nn.Value,
) (nn.Value, nn.Value) {
	block := root.Child("transformer_blocks", blockIndex)
	attention := block.Child("attn")
	hasDualAttention := slices.Contains(p.DualAttentionLayers, blockIndex)

	var textModulations []modulation
	var textInput nn.Value
	if p.isContextPreOnly(blockIndex) {
		textInput = p.applyFinalNorm(block.Child(textLayers.modulation), encoderHiddenStates)
	} else {
		textModulations = p.computeStreamModulations(block, textLayers, 2)
		textInput = textModulations[attentionBranch].modulate(p.applyLayerNorm(encoderHiddenStates))
	}
	imageBranchCount := 2
	if hasDualAttention {
		imageBranchCount++
	}
	imageModulations := p.computeStreamModulations(block, imageLayers, imageBranchCount)
	normalizedImage := p.applyLayerNorm(hiddenStates)

	textQKV := p.projectQKV(attention, textLayers, textInput)
	imageQKV := p.projectQKV(attention, imageLayers, imageModulations[attentionBranch].modulate(normalizedImage))
	jointOutput := p.applyAttention(qkv{
		query: graph.Concat(1, textQKV.query, imageQKV.query),
		key:   graph.Concat(1, textQKV.key, imageQKV.key),
		value: graph.Concat(1, textQKV.value, imageQKV.value),
	})

	imageOutput := jointOutput.Slice(1, encoderHiddenStates.Dim(1), hiddenStates.Dim(1))
	hiddenStates = p.addGatedProjection(
		attention.Child(imageLayers.output), hiddenStates, imageOutput, imageModulations[attentionBranch].gate)
	if hasDualAttention {
		dualAttention := block.Child("attn2")
		dualModulation := imageModulations[dualAttentionBranch]
		dualQKV := p.projectQKV(dualAttention, imageLayers, dualModulation.modulate(normalizedImage))
		hiddenStates = p.addGatedProjection(
			dualAttention.Child(imageLayers.output), hiddenStates, p.applyAttention(dualQKV), dualModulation.gate)
	}
	if !p.isContextPreOnly(blockIndex) {
		textOutput := jointOutput.Slice(1, graph.StaticDim(0), encoderHiddenStates.Dim(1))
		encoderHiddenStates = p.addGatedProjection(
			attention.Child(textLayers.output), encoderHiddenStates, textOutput, textModulations[attentionBranch].gate)
		encoderHiddenStates = p.applyFeedForward(
			block.Child(textLayers.feedForward), encoderHiddenStates, textModulations[feedForwardBranch])
	}
	hiddenStates = p.applyFeedForward(
		block.Child(imageLayers.feedForward), hiddenStates, imageModulations[feedForwardBranch])
	return encoderHiddenStates, hiddenStates
}

// applyFeedForward applies the MLP branch, including its norm and residual connection.
func (p forwardPass) applyFeedForward(layer nn.Layer, hiddenStates nn.Value, mod modulation) nn.Value {
	normalized := mod.modulate(p.applyLayerNorm(hiddenStates))
	projected := p.applyLinear(layer.Child(p.Architecture.Layers.FeedForwardInput), normalized, p.mlpProjectionDim())
	outputLayer := layer.Child(p.Architecture.Layers.FeedForwardOutput)
	return p.addGatedProjection(outputLayer, hiddenStates, p.applyMLPActivation(projected, 0), mod.gate)
}

// applySingleStreamBlock applies attention and the MLP in parallel to all tokens (Dehghani et al. 2023).
func (p forwardPass) applySingleStreamBlock(block nn.Layer, hiddenStates nn.Value) nn.Value {
	mod := p.computeModulations(p.Architecture.selectModulationLayer(block.Child("norm"), singleStreamModulation), 1)[0]
	normalized := mod.modulate(p.applyLayerNorm(hiddenStates))
	attention := block.Child("attn")
	var attentionOutput, mlpHiddenStates nn.Value
	if p.Architecture.FusesSingleStreamInputs {
		innerDim := p.innerDim()
		fused := p.applyLinear(attention.Child("to_qkv_mlp_proj"), normalized, 3*innerDim+p.mlpProjectionDim())
		attentionOutput = p.applyAttention(p.applyQKNorm(attention, imageLayers, qkv{
			query: sliceChannels(fused, 0, innerDim),
			key:   sliceChannels(fused, innerDim, innerDim),
			value: sliceChannels(fused, 2*innerDim, innerDim),
		}))
		mlpHiddenStates = p.applyMLPActivation(fused, 3*innerDim)
	} else {
		attentionOutput = p.applyAttention(p.projectQKV(attention, imageLayers, normalized))
		projected := p.applyLinear(block.Child("proj_mlp"), normalized, p.mlpProjectionDim())
		mlpHiddenStates = p.applyMLPActivation(projected, 0)
	}
	branchOutput := graph.Concat(-1, attentionOutput, mlpHiddenStates)
	outputLayer := block.Child(p.Architecture.Layers.SingleStreamOutput)
	return p.addGatedProjection(outputLayer, hiddenStates, branchOutput, mod.gate)
}

func sliceChannels(x nn.Value, start, count int) nn.Value {
	return x.Slice(-1, graph.StaticDim(start), graph.StaticDim(count))
}

// applyMLPActivation applies GELU or SwiGLU to the channels of x from startChannel on.
func (p forwardPass) applyMLPActivation(x nn.Value, startChannel int) nn.Value {
	hiddenDim := p.mlpHiddenDim()
	hiddenStates := sliceChannels(x, startChannel, hiddenDim)
	if p.Architecture.UsesSwiGLU {
		return hiddenStates.SiLU().Mul(sliceChannels(x, startChannel+hiddenDim, hiddenDim))
	}
	return hiddenStates.TanhGELU()
}

// addGatedProjection returns residual + gate · layer(branchOutput).
func (p forwardPass) addGatedProjection(layer nn.Layer, residual, branchOutput, gate nn.Value) nn.Value {
	projected := branchOutput.LinearWithFloat32Output(p.declareLinearWeights(layer, branchOutput, p.innerDim()))
	return residual.Add(gate.Mul(projected))
}

func (p forwardPass) applyLinear(layer nn.Layer, x nn.Value, outChannels int) nn.Value {
	return x.Linear(p.declareLinearWeights(layer, x, outChannels))
}

// declareLinearWeights returns the zero Value as the bias if the architecture has no biases.
func (p forwardPass) declareLinearWeights(layer nn.Layer, x nn.Value, outChannels int) (weight, bias nn.Value) {
	weight = layer.Weight(x, outChannels, x.ChannelCount())
	if !p.Architecture.OmitsBiases {
		bias = layer.Bias(x, outChannels)
	}
	return weight, bias
}

type qkv struct{ query, key, value nn.Value }

func (p forwardPass) projectQKV(attention nn.Layer, stream streamLayers, hiddenStates nn.Value) qkv {
	return p.applyQKNorm(attention, stream, qkv{
		query: p.applyLinear(attention.Child(stream.query), hiddenStates, p.innerDim()),
		key:   p.applyLinear(attention.Child(stream.key), hiddenStates, p.innerDim()),
		value: p.applyLinear(attention.Child(stream.value), hiddenStates, p.innerDim()),
	})
}

func (p forwardPass) applyQKNorm(attention nn.Layer, stream streamLayers, inputs qkv) qkv {
	if p.QKNorm == "" {
		return inputs
	}
	inputs.query = p.normalizeHeads(attention.Child(stream.queryNorm), inputs.query)
	inputs.key = p.normalizeHeads(attention.Child(stream.keyNorm), inputs.key)
	return inputs
}

func (p forwardPass) normalizeHeads(norm nn.Layer, x nn.Value) nn.Value {
	heads := x.Reshape(x.Dim(0), x.Dim(1), graph.StaticDim(p.NumAttentionHeads), graph.StaticDim(p.AttentionHeadDim))
	return norm.RMSNorm(heads, p.Eps).Reshape(x.Shape()...)
}

func (p forwardPass) applyAttention(inputs qkv) nn.Value {
	if p.Architecture.hasRoPE() {
		inputs.query = p.rope.Rotate(inputs.query)
		inputs.key = p.rope.Rotate(inputs.key)
	}
	return nn.ApplyAttention(inputs.query, inputs.key, inputs.value, nn.Value{}, p.NumAttentionHeads)
}
