package weights

import "strings"

// A llamaCppNaming maps llama.cpp's tensor names for one architecture to those of transformers.
type llamaCppNaming struct {
	modules                        map[string]string // outside the blocks
	blockModules                   map[string]string
	storedBlockPrefix, blockPrefix string // what precedes a block's index in llama.cpp, and in transformers
}

var t5Naming = llamaCppNaming{
	modules:           map[string]string{"token_embd": "shared", "enc.output_norm": "encoder.final_layer_norm"},
	storedBlockPrefix: "enc.blk.",
	blockPrefix:       "encoder.block.",
	blockModules: map[string]string{
		"attn_norm":  "layer.0.layer_norm",
		"attn_q":     "layer.0.SelfAttention.q",
		"attn_k":     "layer.0.SelfAttention.k",
		"attn_v":     "layer.0.SelfAttention.v",
		"attn_o":     "layer.0.SelfAttention.o",
		"attn_rel_b": "layer.0.SelfAttention.relative_attention_bias",
		"ffn_norm":   "layer.1.layer_norm",
		"ffn_gate":   "layer.1.DenseReluDense.wi_0",
		"ffn_up":     "layer.1.DenseReluDense.wi_1",
		"ffn_down":   "layer.1.DenseReluDense.wo",
	},
}

// newQwen3Naming returns the naming of a Qwen3 language model that transformers stores under prefix.
func newQwen3Naming(prefix string) llamaCppNaming {
	return llamaCppNaming{
		modules: map[string]string{
			"token_embd":  prefix + "embed_tokens",
			"output_norm": prefix + "norm",
			"output":      "lm_head",
		},
		storedBlockPrefix: "blk.",
		blockPrefix:       prefix + "layers.",
		blockModules: map[string]string{
			"attn_norm":   "input_layernorm",
			"attn_q":      "self_attn.q_proj",
			"attn_k":      "self_attn.k_proj",
			"attn_v":      "self_attn.v_proj",
			"attn_output": "self_attn.o_proj",
			"attn_q_norm": "self_attn.q_norm",
			"attn_k_norm": "self_attn.k_norm",
			"ffn_norm":    "post_attention_layernorm",
			"ffn_gate":    "mlp.gate_proj",
			"ffn_up":      "mlp.up_proj",
			"ffn_down":    "mlp.down_proj",
		},
	}
}

// selectLlamaCppNaming returns a naming that changes no name for any other architecture. llama.cpp also changes the
// values of some, such as the row order of Llama and the norms of Gemma.
func selectLlamaCppNaming(metadata map[string]string) llamaCppNaming {
	switch metadata["general.architecture"] {
	case "t5", "t5encoder":
		return t5Naming
	case "qwen3vl":
		return newQwen3Naming("model.language_model.")
	case "qwen3":
		// Later chat models have the same shapes as the text encoder, and differ in this value.
		if ropeTheta, ok := metadata["qwen3.rope.freq_base"]; !ok || ropeTheta == "1000000" {
			return newQwen3Naming("model.")
		}
	}
	return llamaCppNaming{}
}

// mapTensorName returns storedName itself if n does not list its module.
func (n llamaCppNaming) mapTensorName(storedName string) string {
	module, parameter, _ := strings.CutLast(storedName, ".")
	if name, ok := n.modules[module]; ok {
		return name + "." + parameter
	}
	blockPath, isInBlock := strings.CutPrefix(module, n.storedBlockPrefix)
	blockIndex, blockModule, _ := strings.Cut(blockPath, ".")
	if name, ok := n.blockModules[blockModule]; ok && isInBlock {
		return n.blockPrefix + blockIndex + "." + name + "." + parameter
	}
	return storedName
}
