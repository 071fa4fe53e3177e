package nn

// TransformerInputs describes the inputs of a flow transformer besides the latents and the noise level.
type TransformerInputs struct {
	TextDim     int  // the channel count of the text encoders' hidden states
	PooledDim   int  // the channel count of the pooled text embedding, or 0 if there is none
	HasGuidance bool // the distilled guidance scale is an input
	// ContextDim is the channel count of the text after a context encoder, or 0 if the transformer has none.
	ContextDim int
	// HasVariableTokenCount is true if the text's length depends on the prompt, so that prompts cannot share a batch.
	HasVariableTokenCount bool
	// MaxPatchesPerSide is the side length of the position table, or 0 if there is none.
	MaxPatchesPerSide int
}
