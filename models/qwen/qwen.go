// Package qwen is the decoder of Qwen3 (Yang et al. 2025), as a text encoder.
package qwen

import (
	"cmp"
	"math"
	"slices"

	"eddy/engine/graph"
	"eddy/engine/tensor"
	"eddy/models/nn"
)

// Config is transformers' Qwen3Config.
type Config struct {
	VocabSize         int     `json:"vocab_size"`
	HiddenSize        int     `json:"hidden_size"`
	IntermediateSize  int     `json:"intermediate_size"`
	NumHiddenLayers   int     `json:"num_hidden_layers"`
	NumAttentionHeads int     `json:"num_attention_heads"`
	NumKeyValueHeads  int     `json:"num_key_value_heads"`
	HeadDim           int     `json:"head_dim"`
	HiddenAct         string  `json:"hidden_act"`
	RMSNormEps        float64 `json:"rms_norm_eps"`
	AttentionBias     bool    `json:"attention_bias"`
	UseSlidingWindow  bool    `json:"use_sliding_window"`

	RoPEParameters RoPEConfig `json:"rope_parameters"`
	RoPEScaling    RoPEConfig `json:"rope_scaling"` // transformers 4 uses this key and rope_theta instead
	RoPETheta      float64    `json:"rope_theta"`
}

// RoPEConfig configures the rotary position embedding.
type RoPEConfig struct {
	RoPEType  string  `json:"rope_type"`
	RoPETheta float64 `json:"rope_theta"`
}

// DefaultConfig holds the defaults of the keys that a config file may omit.
var DefaultConfig = Config{
	VocabSize: 151936, HiddenSize: 4096, IntermediateSize: 22016, NumHiddenLayers: 32,
	NumAttentionHeads: 32, NumKeyValueHeads: 32, HeadDim: 128,
	HiddenAct: "silu", RMSNormEps: 1e-6, RoPETheta: 1e4,
}

// Config4B is the config of Qwen3-4B, the text encoder of FLUX.2 klein 4B.
var Config4B = Config{
	VocabSize: 151936, HiddenSize: 2560, IntermediateSize: 9728, NumHiddenLayers: 36,
	NumAttentionHeads: 32, NumKeyValueHeads: 8, HeadDim: 128,
	HiddenAct: "silu", RMSNormEps: 1e-6, RoPEParameters: RoPEConfig{RoPETheta: 1e6},
}

// Forward encodes one prompt's inputIDs, [1, tokens], and concatenates the hidden states of outputLayers along the
// channel axis. Layers count from 1, and those after the highest are not evaluated. Trailing padTokenID tokens are
// masked. A trained model's activations are too close to the float16 maximum to compute in float16.
func (c Config) Forward(inputIDs nn.Value, padTokenID int, outputLayers ...int) nn.Value {
	const model = nn.Layer("model")
	c.validate(inputIDs, outputLayers)
	positions := positionInputs{
		cos:           c.newRoPETable(inputIDs, math.Cos),
		sin:           c.newRoPETable(inputIDs, math.Sin),
		attentionMask: buildAttentionMask(inputIDs, padTokenID),
	}
	hiddenStates := []nn.Value{model.Child("embed_tokens").ApplyEmbedding(inputIDs, c.VocabSize, c.HiddenSize)}
	for i := range slices.Max(outputLayers) {
		hiddenStates = append(hiddenStates, c.applyDecoderLayer(model.Child("layers", i), hiddenStates[i], positions))
	}
	if len(hiddenStates) > c.NumHiddenLayers { // transformers returns the last layer's output after the final norm
		hiddenStates[c.NumHiddenLayers] = model.Child("norm").RMSNorm(hiddenStates[c.NumHiddenLayers], c.RMSNormEps)
	}
	outputs := make([]nn.Value, len(outputLayers))
	for i, layerNumber := range outputLayers {
		outputs[i] = hiddenStates[layerNumber]
	}
	return graph.Concat(-1, outputs...)
}

func (c Config) validate(inputIDs nn.Value, outputLayers []int) {
	graph.Require(inputIDs.Dim(0).Equal(graph.StaticDim(1)), "Qwen3 encodes one prompt at a time")
	graph.Require(slices.Min(outputLayers) >= 0 && slices.Max(outputLayers) <= c.NumHiddenLayers,
		"the layers %v are not among Qwen3's %d", outputLayers, c.NumHiddenLayers)
	graph.Require(c.NumKeyValueHeads > 0 && c.NumAttentionHeads%c.NumKeyValueHeads == 0,
		"num_attention_heads %d is not a multiple of num_key_value_heads %d", c.NumAttentionHeads, c.NumKeyValueHeads)
	graph.Require(c.HeadDim > 0 && c.HeadDim%2 == 0, "head_dim %d must be positive and even", c.HeadDim)
	ropeType := cmp.Or(c.RoPEParameters.RoPEType, c.RoPEScaling.RoPEType, "default")
	graph.Require(!c.AttentionBias && !c.UseSlidingWindow && ropeType == "default",
		"Eddy runs Qwen3 without attention biases, sliding windows or RoPE scaling")
}

// positionInputs holds the position-dependent inputs that all attention layers share.
type positionInputs struct{ cos, sin, attentionMask nn.Value }

func (c Config) applyDecoderLayer(layer nn.Layer, hiddenStates nn.Value, positions positionInputs) nn.Value {
	normalized := layer.Child("input_layernorm").RMSNorm(hiddenStates, c.RMSNormEps)
	hiddenStates = hiddenStates.Add(c.applyAttention(layer.Child("self_attn"), normalized, positions))
	normalized = layer.Child("post_attention_layernorm").RMSNorm(hiddenStates, c.RMSNormEps)
	return hiddenStates.Add(c.applyMLP(layer.Child("mlp"), normalized))
}

func (c Config) applyMLP(layer nn.Layer, hiddenStates nn.Value) nn.Value {
	gate := layer.Child("gate_proj").ApplyLinearNoBias(hiddenStates, c.IntermediateSize)
	gate = nn.ApplyActivation(c.HiddenAct, gate)
	projected := layer.Child("up_proj").ApplyLinearNoBias(hiddenStates, c.IntermediateSize)
	return layer.Child("down_proj").ApplyLinearNoBias(gate.Mul(projected), c.HiddenSize)
}

func (c Config) applyAttention(layer nn.Layer, hiddenStates nn.Value, positions positionInputs) nn.Value {
	query := layer.Child("q_proj").ApplyLinearNoBias(hiddenStates, c.NumAttentionHeads*c.HeadDim)
	query = c.applyNormAndRoPE(layer.Child("q_norm"), query, positions)
	key := layer.Child("k_proj").ApplyLinearNoBias(hiddenStates, c.NumKeyValueHeads*c.HeadDim)
	key = c.applyNormAndRoPE(layer.Child("k_norm"), key, positions)
	value := layer.Child("v_proj").ApplyLinearNoBias(hiddenStates, c.NumKeyValueHeads*c.HeadDim)
	key = nn.RepeatKeyValueHeads(key, c.NumKeyValueHeads, c.NumAttentionHeads)
	value = nn.RepeatKeyValueHeads(value, c.NumKeyValueHeads, c.NumAttentionHeads)
	attentionOutput := nn.ApplyAttention(query, key, value, positions.attentionMask, c.NumAttentionHeads)
	return layer.Child("o_proj").ApplyLinearNoBias(attentionOutput, c.HiddenSize)
}

// applyNormAndRoPE normalizes and rotates each head of x. Qwen pairs channel i with i + HeadDim/2, so the halves are
// interleaved first. They stay interleaved: scores are invariant to a permutation that queries and keys share.
func (c Config) applyNormAndRoPE(norm nn.Layer, x nn.Value, positions positionInputs) nn.Value {
	totalHeadCount := x.Dim(1).Mul(graph.StaticDim(x.ChannelCount() / c.HeadDim))
	heads := x.Reshape(graph.StaticDim(1), totalHeadCount, graph.StaticDim(c.HeadDim))
	interleaved := norm.RMSNorm(heads, c.RMSNormEps).
		Reshape(totalHeadCount, graph.StaticDim(2), graph.StaticDim(c.HeadDim/2)).
		Transpose(0, 2, 1).
		Reshape(x.Shape()...)
	return interleaved.ApplyRoPE(positions.cos, positions.sin)
}

// newRoPETable returns trigFunc, the cosine or sine, of each token's rotation angles, as [tokens, HeadDim/2].
func (c Config) newRoPETable(inputIDs nn.Value, trigFunc func(float64) float64) nn.Value {
	halfDim := c.HeadDim / 2
	theta := cmp.Or(c.RoPEParameters.RoPETheta, c.RoPETheta)
	shape := graph.Shape{inputIDs.Dim(1), graph.StaticDim(halfDim)}
	return inputIDs.Graph().NewHostTable(shape, func(table tensor.Tensor, _ graph.SymbolValues) {
		for i := range table.Data {
			frequency := math.Pow(theta, -float64(i%halfDim)/float64(halfDim))
			table.Data[i] = float32(trigFunc(float64(i/halfDim) * frequency))
		}
	})
}

// buildAttentionMask returns the additive causal mask, which also masks trailing padTokenID tokens.
func buildAttentionMask(inputIDs nn.Value, padTokenID int) nn.Value {
	const maskedBias = -6e4 // finite in float16
	shape := graph.Shape{graph.StaticDim(1), graph.StaticDim(1), inputIDs.Dim(1), inputIDs.Dim(1)}
	return inputIDs.ComputeOnHost(shape, func(mask, ids tensor.Tensor) {
		tokenCount := len(ids.Data)
		lastTokenIndex := tokenCount - 1
		for lastTokenIndex > 0 && int(ids.Data[lastTokenIndex]) == padTokenID {
			lastTokenIndex--
		}
		for i := range mask.Data {
			query := i / tokenCount
			key := i % tokenCount
			if key > min(query, lastTokenIndex) {
				mask.Data[i] = maskedBias
			}
		}
	})
}
