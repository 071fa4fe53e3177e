package nn

import "eddy/engine/graph"

// A Conditioning holds a flow transformer's inputs besides the latents and the noise level. TransformerInputs gives
// their sizes.
type Conditioning struct {
	TextEmbeddings   Value       // [batch, tokens, channels]
	PooledEmbeddings Value       // [batch, PooledDim], if that is not 0
	GuidanceScale    Value       // [batch], if HasGuidance
	References       *References // nil without reference images
}

// References are the inputs for reference images. Their tokens follow the noisy tokens in the image stream, at the same
// noise level, and have no output.
type References struct {
	Tokens Value // [batch, reference tokens, channels of a patch]
	// RoPE covers all tokens. It is an input, since the symbolic dimensions do not determine the size of each image.
	RoPE RoPETables
}

// AppendTokens returns patches followed by the reference tokens. A nil r has none.
func (r *References) AppendTokens(patches Value) Value {
	if r == nil {
		return patches
	}
	return graph.Concat(1, patches, r.Tokens)
}

// DropTokens returns the first patchCount tokens of the image stream, which are the noisy ones.
func (r *References) DropTokens(imageStates Value, patchCount graph.Dim) Value {
	if r == nil {
		return imageStates
	}
	return imageStates.Slice(1, graph.StaticDim(0), patchCount)
}
