package textencoder

import (
	"context"
	"fmt"
	"slices"

	"eddy/engine/graph"
	"eddy/engine/request"
	"eddy/engine/tensor"
	"eddy/models/clip"
	"eddy/models/prompt"
	"eddy/models/runner"
	"eddy/models/tokenizer"
)

// A CLIPPromptConfig describes a CLIP text encoder, and the outputs that Stable Diffusion reads from it.
// Its JSON enters the digest of a checkpoint, which covers only the fields of clip.Config.
type CLIPPromptConfig struct {
	clip.Config
	Tokenizer            *tokenizer.Tokenizer `json:"-"`
	UsesPenultimateLayer bool                 `json:"-"` // without the final layer norm
	HasPooledOutput      bool                 `json:"-"` // also outputs one projected embedding per chunk
}

// DefineGraph returns a graph that outputs layer clipSkip, counted from the last as in A1111, but no later layer than
// the model was trained on. Where "token_mask" is 0, "custom_embeddings" replaces the token's embedding.
func (c CLIPPromptConfig) DefineGraph(clipSkip int) func(*graph.Graph) []graph.Value {
	return func(g *graph.Graph) []graph.Value {
		graph.Require(c.MaxPositionEmbeddings > 2, "max_position_embeddings leaves no position for a prompt token")
		ids := g.DeclareInput("ids", runner.BatchDim, runner.TokensDim)
		x := c.EmbedTokens(ids)
		x = x.Mul(g.DeclareInput("token_mask", runner.BatchDim, runner.TokensDim, graph.StaticDim(1)))
		x = x.Add(g.DeclareInput("custom_embeddings", runner.BatchDim, runner.TokensDim, graph.StaticDim(c.HiddenSize)))
		if !c.UsesPenultimateLayer {
			truncated := c.Config
			truncated.NumHiddenLayers -= clipSkip - 1
			return []graph.Value{truncated.Forward(x)}
		}
		hiddenStates, lastHiddenState := c.ComputeHiddenStates(x, max(clipSkip, 2))
		if !c.HasPooledOutput {
			return []graph.Value{hiddenStates}
		}
		pooled := clip.PoolEOSToken(ids, lastHiddenState, c.Tokenizer.EOSTokenID())
		return []graph.Value{hiddenStates, c.ApplyTextProjection(pooled)}
	}
}

// A CLIPPromptEncoder encodes a prompt of any length, with prompt weighting and textual inversion embeddings.
type CLIPPromptEncoder struct {
	runner.Runner // has the inputs and outputs of CLIPPromptConfig.DefineGraph
	prompt.ChunkTokenizer
	Config CLIPPromptConfig
}

// NewEncoder returns the encoder that runs network.
func (c CLIPPromptConfig) NewEncoder(network runner.Runner) CLIPPromptEncoder {
	return CLIPPromptEncoder{
		Runner:    network,
		Tokenizer: c.Tokenizer, ChunkLength: c.MaxPositionEmbeddings,
		Config: c,
	}
}

// ApplyClipSkip makes e output layer clipSkip, counted from the last.
func (e *CLIPPromptEncoder) ApplyClipSkip(clipSkip int) error {
	if clipSkip <= 1 || clipSkip == 2 && e.Config.UsesPenultimateLayer {
		return nil
	}
	if clipSkip > e.Config.NumHiddenLayers {
		err := fmt.Errorf("clip skip must be from 1 to %d for this model, not %d", e.Config.NumHiddenLayers, clipSkip)
		return request.NewSettingError("clip-skip", request.NewValidationError(err))
	}
	network, err := runner.AsNetwork(e.Runner).WithGraph(fmt.Sprint("skip ", clipSkip), e.Config.DefineGraph(clipSkip))
	if err != nil {
		return err
	}
	e.Runner = network
	return nil
}

// encodeChunks encodes each chunk separately. It returns their concatenation "text", [1, tokens, hidden size], and the
// first chunk's "pooled" embedding if the encoder has one.
func (e CLIPPromptEncoder) encodeChunks(ctx context.Context, chunks []prompt.Chunk) (graph.Inputs, error) {
	outputs, err := e.Run(ctx, e.buildInputs(chunks))
	if err != nil {
		return nil, err
	}
	weighted := make([]tensor.Tensor, len(chunks))
	for i, chunk := range chunks {
		weighted[i] = chunk.ApplyTokenWeights(outputs[0].SelectSample(i))
	}
	encoded := graph.Inputs{"text": tensor.Concat(1, weighted...)}
	if e.Config.HasPooledOutput {
		encoded["pooled"] = outputs[1].SelectSample(0)
	}
	return encoded, nil
}

func (e CLIPPromptEncoder) buildInputs(chunks []prompt.Chunk) graph.Inputs {
	ids := tensor.New(len(chunks), e.ChunkLength)
	tokenMask := tensor.Full(1, len(chunks), e.ChunkLength, 1)
	customEmbeddings := tensor.New(len(chunks), e.ChunkLength, e.Config.HiddenSize)
	for i, chunk := range chunks {
		for j, token := range chunk {
			position := i*e.ChunkLength + j
			ids.Data[position] = float32(token.ID)
			if token.EmbeddingVector != nil {
				tokenMask.Data[position] = 0
				copy(customEmbeddings.Data[position*e.Config.HiddenSize:], token.EmbeddingVector)
			}
		}
	}
	return graph.Inputs{"ids": ids, "token_mask": tokenMask, "custom_embeddings": customEmbeddings}
}

// CLIPPromptEncoders are the text encoders of one model. Only the last may have a pooled output.
type CLIPPromptEncoders []CLIPPromptEncoder

// EncodePrompt concatenates the encoders' hidden states along the channel axis.
func (e CLIPPromptEncoders) EncodePrompt(ctx context.Context, text string) (encoded graph.Inputs, err error) {
	hiddenStates := make([]tensor.Tensor, len(e))
	for i, chunks := range e.TokenizePrompt(text) {
		if encoded, err = e[i].encodeChunks(ctx, chunks); err != nil {
			return nil, err
		}
		hiddenStates[i] = encoded["text"]
	}
	encoded["text"] = tensor.Concat(2, hiddenStates...)
	return encoded, nil
}

// TokenizePrompt returns each encoder's chunks, padded to the same count with empty chunks. The counts can differ,
// since the tokenizers differ on "!".
func (e CLIPPromptEncoders) TokenizePrompt(text string) [][]prompt.Chunk {
	chunks := make([][]prompt.Chunk, len(e))
	maxChunkCount := 0
	for i, encoder := range e {
		chunks[i], _ = encoder.TokenizePrompt(text)
		maxChunkCount = max(maxChunkCount, len(chunks[i]))
	}
	for i, encoder := range e {
		empty, _ := encoder.TokenizePrompt("")
		chunks[i] = append(chunks[i], slices.Repeat(empty, maxChunkCount-len(chunks[i]))...)
	}
	return chunks
}

// FindTruncatedText returns the longest suffix of text that an encoder truncates.
func (e CLIPPromptEncoders) FindTruncatedText(text string) (longest string) {
	for _, encoder := range e {
		if _, truncated := encoder.TokenizePrompt(text); len(truncated) > len(longest) {
			longest = truncated
		}
	}
	return longest
}
