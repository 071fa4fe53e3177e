package engine

import (
	"eddy/engine/filehash"
	"eddy/engine/request"
	"eddy/engine/tensor"
)

// A ConditioningInput holds all that Model.EncodeConditioning reads. A new input of the text encoder is a field here:
// no method of Model changes, and CacheKey covers it.
type ConditioningInput struct {
	Prompt string
}

// CacheKey hashes every field of the input. It is valid only in memory, since it depends on the field names.
func (i ConditioningInput) CacheKey() string { return filehash.ComputeCacheKey(i) }

// A Conditioning holds all that the denoiser is conditioned on.
type Conditioning struct {
	Input   ConditioningInput
	Tensors map[string]tensor.Tensor // the encoding of Input, by the name of the network's input
	// References are encoded separately from Input, so that a change of one does not encode the other again.
	References References
}

// CacheKey identifies the prompt and the reference images. It is valid only in memory.
func (c Conditioning) CacheKey() string {
	return filehash.ComputeCacheKey(c.Input, c.References.Images)
}

// References are the reference images of a request, encoded by the VAE.
type References struct {
	Images  request.ImageList
	Latents []tensor.Tensor // one [1, height, width, channels] per image
}
