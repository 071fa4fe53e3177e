package device

import (
	"context"
	"fmt"
	"math"
	"slices"

	"eddy/engine/graph"
	"eddy/engine/tensor"
)

// A probeCase is a few layers with random stored weights, applied to a random input.
type probeCase struct {
	shape          []int // of the input
	define         func(layers *probeLayers, x graph.Value) graph.Value
	warmupRunCount int // before the run that is compared, each with another input
}

// buildGraph returns the graph and its weights. Axis 1 of the input is symbolic, as the sizes of a network are.
func (c probeCase) buildGraph() (*graph.Graph, *probeLayers, error) {
	layers := &probeLayers{noise: tensor.NewTorchCPUGenerator(1), tensors: map[string]tensor.Tensor{}}
	g, err := graph.Build(func(g *graph.Graph) []graph.Value {
		shape := graph.StaticShape(c.shape...)
		shape[1] = graph.SymbolicDim(probeAxis)
		g.SetShapeHints(graph.SymbolValues{probeAxis: c.computeTimedShape()[1]})
		return []graph.Value{c.define(layers, g.DeclareInput(probeInput, shape...))}
	})
	return g, layers, err
}

const (
	probeInput = "x"
	probeAxis  = "length"
	// timedPositionCount is the number of pixels or tokens in a sample, when a probe is timed.
	timedPositionCount = 4096
)

func (c probeCase) computeTimedShape() []int {
	shape := slices.Clone(c.shape)
	shape[1] = timedPositionCount / tensor.CountElements(shape[2:len(shape)-1])
	return shape
}

// openProbeSession lowers testCase for target, and creates its session on d.
func (d *Device) openProbeSession(ctx context.Context, testCase probeCase, target graph.Target) (*session, error) {
	g, layers, err := testCase.buildGraph()
	if err != nil {
		return nil, err
	}
	program := g.Lower(target)
	if err := program.EmbedWeights(ctx, layers); err != nil {
		return nil, err
	}
	return d.createProgramSession(ctx, program)
}

// measureRelativeError compares testCase, lowered for target on d, with its unoptimized float32 lowering on the CPU.
func (d *Device) measureRelativeError(ctx context.Context, testCase probeCase, target graph.Target) (float64, error) {
	actual, err := d.computeProbeOutput(ctx, testCase, target)
	if err != nil {
		return 0, err
	}
	expected, err := NewCPU().computeProbeOutput(ctx, testCase, graph.Target{})
	if err != nil {
		return 0, err
	}
	return tensor.ComputeRelativeError(actual, expected), nil
}

func (d *Device) computeProbeOutput(
	ctx context.Context, testCase probeCase, target graph.Target,
) (tensor.Tensor, error) {
	probeSession, err := d.openProbeSession(ctx, testCase, target)
	if err != nil {
		return tensor.Tensor{}, err
	}
	defer probeSession.close()
	noise := tensor.NewTorchCPUGenerator(0)
	var outputs []tensor.Tensor
	for range testCase.warmupRunCount + 1 {
		inputs := graph.Inputs{probeInput: noise.SampleNormal(testCase.shape...)}
		outputs, err = probeSession.run(ctx, Bindings{}, inputs)
		if err != nil {
			return tensor.Tensor{}, runtimeError{cause: err}
		}
	}
	return outputs[0], nil
}

// probeLayers declares layers with random weights, and is the weights.Source that holds them.
type probeLayers struct {
	noise   tensor.TorchCPUGenerator
	tensors map[string]tensor.Tensor
}

// addWeight declares a tensor in the graph of x, scaled so that a layer keeps the variance of its input.
func (l *probeLayers) addWeight(x graph.Value, shape ...int) graph.Value {
	name := fmt.Sprint("weight", len(l.tensors))
	fanIn := tensor.CountElements(shape[1:])
	l.tensors[name] = l.noise.SampleNormal(shape...).Scale(1 / math.Sqrt(float64(fanIn)))
	return x.Graph().DeclareWeight(name, shape...)
}

func (l *probeLayers) applyLinear(x graph.Value, outChannels int) graph.Value {
	return x.Linear(l.addWeight(x, outChannels, x.ChannelCount()), l.addWeight(x, outChannels))
}

func (l *probeLayers) applyConv(x graph.Value, outChannels, stride int) graph.Value {
	return x.Conv(l.addWeight(x, outChannels, x.ChannelCount(), 3, 3), l.addWeight(x, outChannels), stride, 1)
}

func (l *probeLayers) applyLayerNorm(x graph.Value) graph.Value {
	return x.LayerNorm(l.addWeight(x, x.ChannelCount()), l.addWeight(x, x.ChannelCount()), 1e-5)
}

func (l *probeLayers) applyGroupNorm(x graph.Value) graph.Value {
	return x.GroupNorm(l.addWeight(x, x.ChannelCount()), l.addWeight(x, x.ChannelCount()), probeGroupCount, 1e-5)
}

const probeGroupCount = 8

func (*probeLayers) Name() string                              { return "the probe" }
func (*probeLayers) Fingerprint() string                       { return "" }
func (*probeLayers) IsQuantized(string) bool                   { return false }
func (*probeLayers) Digest() (string, error)                   { return "", nil }
func (l *probeLayers) Read(name string) (tensor.Tensor, error) { return l.tensors[name], nil }

func (l *probeLayers) Shapes() map[string][]int {
	shapes := map[string][]int{}
	for name, weight := range l.tensors {
		shapes[name] = weight.Shape
	}
	return shapes
}
