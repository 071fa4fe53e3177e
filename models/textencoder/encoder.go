// Package textencoder loads text encoders and encodes prompts with them.
package textencoder

import (
	"context"

	"eddy/engine/graph"
	"eddy/engine/tensor"
	"eddy/models/runner"
	"eddy/models/tokenizer"
)

// An Encoder is a tokenizer and a network that outputs a pooled embedding, hidden states, or both in that order.
type Encoder struct {
	runner.Runner
	SequenceLength      int
	tokenizer           *tokenizer.Tokenizer
	hiddenSize          int  // 0 if the network outputs no hidden states
	pooledSize          int  // 0 if the network outputs no pooled embedding
	dropsPadding        bool // the network is causal, and only the hidden states before the padding are returned
	droppedPrefixLength int  // with dropsPadding, the number of leading hidden states that are omitted too
}

// EncodePrompt returns the network's outputs for prompt, which is padded or truncated to SequenceLength tokens.
func (e Encoder) EncodePrompt(ctx context.Context, prompt string) ([]tensor.Tensor, error) {
	if e.dropsPadding {
		return e.encodeWithoutPadding(ctx, prompt)
	}
	ids, _ := e.tokenizer.Encode(prompt, e.SequenceLength)
	return e.Run(ctx, graph.Inputs{"ids": tensor.NewRowVector(ids)})
}

// encodeWithoutPadding returns the hidden states of the tokens of prompt and its chat template.
func (e Encoder) encodeWithoutPadding(ctx context.Context, prompt string) ([]tensor.Tensor, error) {
	const alignment = 32 // a GPU's fused attention kernels need a mask with aligned rows
	body, _ := e.tokenizer.EncodeBody(prompt, e.SequenceLength)
	tokenCount := len(e.tokenizer.AddSpecialTokens(body, 0))
	ids := e.tokenizer.AddSpecialTokens(body, (tokenCount+alignment-1)/alignment*alignment)
	hiddenStates, err := runner.RunSingleOutput(ctx, e, graph.Inputs{"ids": tensor.NewRowVector(ids)})
	if err != nil {
		return nil, err
	}
	return []tensor.Tensor{hiddenStates.Slice(1, e.droppedPrefixLength, tokenCount)}, nil
}

// FindTruncatedText returns the suffix of prompt that exceeds SequenceLength tokens.
func (e Encoder) FindTruncatedText(prompt string) string {
	_, truncated := e.tokenizer.Encode(prompt, e.SequenceLength)
	return truncated
}

// CountTokens returns the token count of prompt and the encoder's token capacity.
func (e Encoder) CountTokens(prompt string) (count, capacity int) {
	return e.tokenizer.CountTokens(prompt, e.SequenceLength)
}

// A Group holds the text encoders of one flow transformer: any CLIP encoders, and then T5 or Qwen, which is optional
// for Stable Diffusion 3.
type Group struct {
	Encoders                   []Encoder
	SequenceLength, HiddenSize int // of the hidden states of T5 or Qwen, or of the zeros that replace them
}

// EncodePrompt concatenates the outputs of the CLIP encoders along the channel axis. It zero-pads their hidden states
// to HiddenSize, and appends those of T5 or Qwen along the token axis.
func (g Group) EncodePrompt(ctx context.Context, prompt string) (graph.Inputs, error) {
	encoded := graph.Inputs{"text": tensor.New(1, g.SequenceLength, g.HiddenSize)}
	var pooledEmbeddings, clipHiddenStates []tensor.Tensor
	for _, encoder := range g.Encoders {
		outputs, err := encoder.EncodePrompt(ctx, prompt)
		if err != nil {
			return nil, err
		}
		if encoder.pooledSize == 0 {
			encoded["text"] = outputs[0]
			continue
		}
		pooledEmbeddings = append(pooledEmbeddings, outputs[0])
		clipHiddenStates = append(clipHiddenStates, outputs[1:]...)
	}
	if len(pooledEmbeddings) > 0 {
		encoded["pooled"] = tensor.Concat(1, pooledEmbeddings...)
	}
	if len(clipHiddenStates) > 0 {
		states := tensor.Concat(2, clipHiddenStates...)
		padding := tensor.New(1, states.Shape[1], g.HiddenSize-states.Shape[2])
		encoded["text"] = tensor.Concat(1, tensor.Concat(2, states, padding), encoded["text"])
	}
	return encoded, nil
}

// TokenCount returns the length of the token axis of the result of EncodePrompt.
func (g Group) TokenCount() int {
	if first := g.Encoders[0]; first.pooledSize != 0 && first.hiddenSize != 0 {
		return first.SequenceLength + g.SequenceLength
	}
	return g.SequenceLength
}

// ComputeOutputDims returns the channel counts that the encoders' pooled embeddings and hidden states require.
func (g Group) ComputeOutputDims() (pooledDim, textDim int) {
	clipDim := 0
	textDim = g.HiddenSize
	for _, encoder := range g.Encoders {
		pooledDim += encoder.pooledSize
		if encoder.pooledSize == 0 {
			textDim = encoder.hiddenSize
		} else {
			clipDim += encoder.hiddenSize
		}
	}
	return pooledDim, max(clipDim, textDim)
}

// LastEncoder returns the last encoder, which has the largest token capacity.
func (g Group) LastEncoder() Encoder { return g.Encoders[len(g.Encoders)-1] }

// EstimateMemory returns the bytes that the largest encoder needs.
func (g Group) EstimateMemory() (maxBytes float64) {
	for _, encoder := range g.Encoders {
		symbols := graph.SymbolValues{"batch": 1, "tokens": encoder.SequenceLength}
		maxBytes = max(maxBytes, encoder.EstimateMemory(symbols))
	}
	return maxBytes
}
