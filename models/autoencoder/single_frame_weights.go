package autoencoder

import (
	"maps"
	"slices"
	"strings"

	"eddy/engine/filehash"
	"eddy/engine/tensor"
	"eddy/engine/weights"
	"eddy/models/nn"
)

// A 3D kernel is [out, in, time, height, width].
const (
	timeAxis     = 2
	kernel3DRank = 5
)

// convertVideoWeights maps source to diffusers' keys, and reduces it to the weights that process a single frame.
func convertVideoWeights(source weights.Source, keyMap nn.KeyMap) weights.Source {
	renamed := weights.NewView(source, func(view weights.TensorView) []weights.TensorView {
		view.Name = keyMap.MapKey(view.Name)
		if strings.Contains(view.Name, ".time_conv.") {
			return nil
		}
		if norm, isNorm := strings.CutSuffix(view.Name, ".gamma"); isNorm {
			view.Name = norm + ".weight"
			view.Shape = []int{tensor.CountElements(view.Shape)}
		}
		return []weights.TensorView{view}
	})
	shapes := maps.Clone(renamed.Shapes())
	for name, shape := range shapes {
		if is3DKernel(shape) {
			shapes[name] = slices.Concat(shape[:timeAxis], shape[timeAxis+1:])
		}
	}
	return singleFrameSource{Source: renamed, shapes: shapes}
}

func is3DKernel(shape []int) bool { return len(shape) == kernel3DRank && shape[timeAxis] > 0 }

// A singleFrameSource exposes the last time slice of each causal 3D kernel. The other slices multiply zero padding.
type singleFrameSource struct {
	weights.Source
	shapes map[string][]int
}

func (s singleFrameSource) Shapes() map[string][]int { return s.shapes }

func (s singleFrameSource) Read(name string) (tensor.Tensor, error) {
	stored, err := s.Source.Read(name)
	if err != nil || !is3DKernel(stored.Shape) {
		return stored, err
	}
	sliceCount := stored.Shape[timeAxis]
	return tensor.Tensor{Shape: s.shapes[name], Data: stored.Slice(timeAxis, sliceCount-1, sliceCount).Data}, nil
}

func (s singleFrameSource) Digest() (string, error) {
	digest, err := s.Source.Digest()
	return filehash.ComputeCacheKey(digest, "single frame"), err
}
