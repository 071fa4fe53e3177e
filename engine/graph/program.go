package graph

import (
	"fmt"
	"maps"
	"slices"

	"eddy/engine/graph/onnx"
	"eddy/engine/tensor"
)

// A Program is a lowered graph: an ONNX model, the layout of its weights file, and the feeders of its inputs.
type Program struct {
	graph   *Graph
	target  Target
	model   onnx.Model
	Weights WeightsFile
	feeders []feeder

	// OffloadedBytes is the size of those of Weights that stay in host memory.
	OffloadedBytes float64

	tensors          map[string]tensorInfo // by name
	layoutTransposes map[string]bool       // by output name
}

// MarshalONNX returns the model, whose weights must have been located by SetExternalDataFile or EmbedWeights.
func (p *Program) MarshalONNX() []byte { return p.model.Marshal() }

// ListInputOutputNames lists the model's inputs and outputs, in the order of a FeedBuilder's results.
func (p *Program) ListInputOutputNames() (inputs, outputs []string) {
	getName := func(v onnx.ValueInfo) string { return v.Name }
	return mapSlice(p.model.Inputs, getName), mapSlice(p.model.Outputs, getName)
}

// Optimizations returns those of the target that p was lowered for, as far as they apply to p.
func (p *Program) Optimizations() Optimizations {
	if p.OffloadedBytes > 0 {
		return p.target.Optimizations &^ GraphCapture // a CUDA graph cannot copy from pageable memory
	}
	return p.target.Optimizations
}

// HasRecomputation reports whether the program computes some values twice by design, such as a weight's copy.
func (p *Program) HasRecomputation() bool {
	return p.graph.hasRecomputation || p.target.copiesWeights()
}

// A Feed is one input of the ONNX model. It holds Floats or Ints.
type Feed struct {
	Shape  []int
	Floats []float32
	Ints   []int64

	InputName string // of the graph input whose data this is, or "" for a table or a function of an input
	HostOnly  bool   // kernels read it from host memory, as they read a shape
}

type feeder struct {
	build       func(Inputs, SymbolValues) Feed
	isShapeOnly bool
}

// A FeedBuilder returns the model's inputs for one run, and the shapes of its outputs, as tensors without data.
type FeedBuilder func(Inputs) ([]Feed, []tensor.Tensor, error)

// NewFeedBuilder returns a FeedBuilder that caches its tables until the symbol values change. It is not safe for
// concurrent use.
func (p *Program) NewFeedBuilder() FeedBuilder {
	var lastSymbols SymbolValues
	var lastFeeds []Feed
	return func(inputs Inputs) ([]Feed, []tensor.Tensor, error) {
		symbols, err := p.graph.InferSymbolValues(inputs)
		if err != nil {
			return nil, nil, err
		}
		hasSameShapes := lastFeeds != nil && maps.Equal(symbols, lastSymbols)
		feeds := make([]Feed, len(p.feeders))
		for i, source := range p.feeders {
			if source.isShapeOnly && hasSameShapes {
				feeds[i] = lastFeeds[i]
			} else {
				feeds[i] = source.build(inputs, symbols)
			}
		}
		lastSymbols = symbols
		lastFeeds = feeds
		outputs := mapSlice(p.graph.outputs, func(v Value) tensor.Tensor {
			return tensor.Tensor{Shape: v.shape.resolve(symbols)}
		})
		return feeds, outputs, nil
	}
}

// InferSymbolValues reads the symbols' values from the shapes of inputs.
func (g *Graph) InferSymbolValues(inputs Inputs) (SymbolValues, error) {
	symbols := SymbolValues{}
	for _, v := range g.inputs {
		name := v.op.(hostValue).name
		actualShape := inputs[name].Shape
		for axis, d := range v.shape[:min(len(actualShape), len(v.shape))] {
			if !d.isStatic() && symbols[d.factors[0].name] == 0 {
				symbols[d.factors[0].name] = actualShape[axis] / d.coefficient
			}
		}
		if !slices.Equal(actualShape, v.shape.resolve(symbols)) || tensor.CountElements(actualShape) == 0 {
			return nil, fmt.Errorf("the network's input %q must be %v, not %v", name, v.shape, actualShape)
		}
	}
	return symbols, nil
}
