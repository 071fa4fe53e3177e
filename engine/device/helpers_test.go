package device_test

import (
	"context"
	"fmt"
	"path/filepath"
	"testing"

	"eddy/engine/appconfig"
	"eddy/engine/device"
	"eddy/engine/device/devicetest"
	"eddy/engine/fsutil"
	"eddy/engine/graph"
	"eddy/engine/tensor"
	"eddy/engine/weights"
)

// constantSource holds one weight, "w": a 4×4 matrix filled with value.
type constantSource struct {
	value  float64
	onRead func()
}

func (constantSource) Name() string              { return "the test" }
func (constantSource) Fingerprint() string       { return "" }
func (constantSource) IsQuantized(string) bool   { return false }
func (constantSource) Shapes() map[string][]int  { return map[string][]int{"w": {4, 4}} }
func (s constantSource) Digest() (string, error) { return fmt.Sprint(s.value), nil }

func (s constantSource) Read(string) (tensor.Tensor, error) {
	if s.onRead != nil {
		s.onRead()
	}
	return tensor.Full(s.value, 4, 4), nil
}

// newFileSource writes tensors to a temporary safetensors file, and opens it.
func newFileSource(t *testing.T, tensors map[string]tensor.Tensor) weights.Source {
	path := filepath.Join(t.TempDir(), "w")
	devicetest.Must(0, fsutil.WriteFileAtomic(path, weights.EncodeSafetensors(tensors, nil)))
	return devicetest.Must(weights.OpenPath(path))
}

// A runFunc runs a network that has one input and one output.
type runFunc func(context.Context, tensor.Tensor) (tensor.Tensor, error)

// newRunFunc builds define(x, w) for an input x of shape [1, n, 4] and the weight w of source.
func newRunFunc(
	t *testing.T, d *device.Device, source constantSource, define func(x, w graph.Value) graph.Value,
) runFunc {
	network := devicetest.Must(d.NewNetwork(source, graph.Float16, func(g *graph.Graph) []graph.Value {
		x := g.DeclareInput("x", graph.StaticDim(1), graph.SymbolicDim("n"), graph.StaticDim(4))
		return []graph.Value{define(x, g.DeclareWeight("w", 4, 4))}
	}))
	t.Cleanup(network.Close)
	return func(ctx context.Context, x tensor.Tensor) (tensor.Tensor, error) {
		results, err := network.Run(ctx, graph.Inputs{"x": x})
		if err != nil {
			return x, err
		}
		return results[0], nil
	}
}

func applyLinear(x, w graph.Value) graph.Value { return x.Linear(w, graph.Value{}) }

// newLinearWithGradient returns a network whose outputs are y = x·Wᵀ and y·W. If W has at least 1024 input channels,
// two slices of y precede them.
func newLinearWithGradient(t *testing.T, d *device.Device, weight tensor.Tensor) *device.Network {
	return loadLinearWithGradient(t, d, newFileSource(t, map[string]tensor.Tensor{"w": weight}))
}

// loadLinearWithGradient is newLinearWithGradient for the weight "w" of source.
func loadLinearWithGradient(t *testing.T, d *device.Device, source weights.Source) *device.Network {
	shape := source.Shapes()["w"]
	inChannels := shape[1]
	network := devicetest.Must(d.NewNetwork(source, graph.Float16, func(g *graph.Graph) []graph.Value {
		g.SetShapeHints(graph.SymbolValues{"batch": 1, "tokens": 4096})
		x := g.DeclareInput("x", graph.BatchDim, graph.SymbolicDim("tokens"), graph.StaticDim(inChannels))
		y := applyLinear(x, g.DeclareWeight("w", shape...))
		var outputs []graph.Value
		if inChannels >= 1024 {
			outputs = []graph.Value{
				y.Slice(-1, graph.StaticDim(1), graph.StaticDim(2)),
				y.Slice(-1, graph.StaticDim(3), graph.StaticDim(2)),
			}
		}
		return append(outputs, y, graph.ComputeGradients(y, y, x)[0])
	}))
	t.Cleanup(network.Close)
	return network
}

// assertClose checks that err is nil, and that actual equals expected within float16 rounding.
func assertClose(t *testing.T, actual tensor.Tensor, err error, expected tensor.Tensor) {
	t.Helper()
	if err != nil || tensor.ComputeRelativeError(actual, expected) > 2e-3 {
		t.Errorf("output = %v, error = %v; expected %v", actual, err, expected)
	}
}

func listCachedWeights() []string {
	return devicetest.Must(filepath.Glob(filepath.Join(appconfig.LoadConfig().CacheDirectory, "weights", "*")))
}
