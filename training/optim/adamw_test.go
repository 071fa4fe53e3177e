package optim_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"testing"

	"eddy/engine/device"
	"eddy/engine/device/devicetest"
	"eddy/engine/graph"
	"eddy/engine/tensor"
	"eddy/engine/weights"
	"eddy/training/optim"
	"eddy/training/optim/optimtest"
)

func must[T any](value T, err error) T { return devicetest.Must(value, err) }

// linearModelShapes include an odd size, and one that exceeds a CPU's bucket capacity.
var linearModelShapes = map[string][]int{"down": {3, 400}, "bias": {3}, "wide": {400, 400}}

// newLinearModel returns the backward graph of down·wide·x + bias, and its initial weights.
func newLinearModel(t *testing.T, d *device.Device) (*optim.TrainingGraph, optim.Tensors) {
	backward := &optim.TrainingGraph{}
	backward.Network = must(d.NewNetwork(weights.EmptySource, graph.Float32, func(g *graph.Graph) []graph.Value {
		declareWeight := func(name string) graph.Value { return g.DeclareWeight(name, linearModelShapes[name]...) }
		hidden := g.DeclareInput("x", graph.BatchDim, graph.StaticDim(400)).Linear(declareWeight("wide"), graph.Value{})
		predicted := hidden.Linear(declareWeight("down"), declareWeight("bias"))
		predicted = backward.InjectParameters(predicted, graph.Value.WithTrainableWeights, d)
		return backward.BuildBackwardGraph(predicted, false)
	}))
	t.Cleanup(backward.Close)
	noise := tensor.NewTorchCPUGenerator(1)
	initial := optim.Tensors{}
	for _, parameter := range backward.Parameters {
		initial[parameter.Name] = noise.SampleNormal(parameter.Shape...).Scale(0.05)
	}
	return backward, initial
}

func sampleLinearBatch(noise tensor.TorchCPUGenerator, sampleCount int, scale float64) graph.Inputs {
	return graph.Inputs{
		"x":      noise.SampleNormal(sampleCount, 400).Scale(scale),
		"target": noise.SampleNormal(sampleCount, 3).Scale(scale),
	}
}

func newTestOptimizer(t *testing.T, g *optim.TrainingGraph, initial optim.Tensors, options optim.Options) *optim.AdamW {
	optimizer := must(optim.NewAdamW(g, initial, options))
	t.Cleanup(optimizer.Close)
	return optimizer
}

// referenceAdamW follows torch.optim.AdamW after clip_grad_norm_. It holds the state by its prefix in the state file.
type referenceAdamW map[string]tensor.Tensor

func (r referenceAdamW) applyStep(step, learningRate float64, gradient tensor.Tensor) (clipped bool) {
	norm := math.Sqrt(tensor.Dot(gradient, gradient))
	for i, element := range gradient.Data {
		g := float64(element) / max(1, norm)
		expAvg := 0.9*float64(r["mean/"].Data[i]) + 0.1*g
		expAvgSq := 0.99*float64(r["square/"].Data[i]) + 0.01*g*g
		direction := expAvg / (1 - math.Pow(0.9, step)) / (math.Sqrt(expAvgSq/(1-math.Pow(0.99, step))) + 1e-8)
		weight := float64(r["weights/"].Data[i])*(1-0.01*learningRate) - learningRate*direction
		r["mean/"].Data[i] = float32(expAvg)
		r["square/"].Data[i] = float32(expAvgSq)
		r["weights/"].Data[i] = float32(weight)
		r["average/"].Data[i] += float32(9 / (10 + step) * (weight - float64(r["average/"].Data[i])))
	}
	return norm > 1
}

func TestAdamWMatchesItsDefinition(t *testing.T) {
	devicetest.RunOnEachDevice(t, func(t *testing.T, d *device.Device) {
		const learningRate = 1e-3
		backward, initial := newLinearModel(t, d)
		optimizer := newTestOptimizer(t, backward, initial, optim.Options{EMA: true})
		elementCount := len(optimtest.FlattenTensors(initial).Data)
		reference := referenceAdamW{
			"weights/": optimtest.FlattenTensors(initial), "average/": optimtest.FlattenTensors(initial),
			"mean/": tensor.New(elementCount), "square/": tensor.New(elementCount),
		}
		noise := tensor.NewTorchCPUGenerator(2)
		var clipped []bool
		for i, inputScale := range []float64{1, 0.05, 1, 0.05} {
			optimtest.RunBackwardPasses(t, optimizer, backward, sampleLinearBatch(noise, 4, inputScale))
			gradients := optimtest.DownloadGradients(t, optimizer, backward)
			gradient := optimtest.FlattenTensors(gradients).Scale(optimizer.Loss.ComputeGradientScale())
			clipped = append(clipped, reference.applyStep(float64(i+1), learningRate, gradient))
			must(0, optimizer.UpdateWeights(t.Context(), learningRate))
			if i == 1 {
				optimizer.OffloadState()
			}
		}
		if !slices.Equal(clipped, []bool{true, false, true, false}) {
			t.Errorf("clipped steps = %v, expected the first and third", clipped)
		}
		for prefix, store := range optimizer.ListStores() {
			actual := optimtest.FlattenTensors(must(optimizer.DownloadStore(store)))
			if relativeError := tensor.ComputeRelativeError(actual, reference[prefix]); relativeError > 1e-5 {
				t.Errorf("relative error of %s = %.1e, expected at most 1e-5", prefix, relativeError)
			}
		}
	})
}

func TestAccumulatedGradientsEqualThoseOfOneBatch(t *testing.T) {
	devicetest.RunOnEachDevice(t, func(t *testing.T, d *device.Device) {
		backward, initial := newLinearModel(t, d)
		batch := sampleLinearBatch(tensor.NewTorchCPUGenerator(2), 7, 1)
		sliceBatch := func(from, to int) graph.Inputs {
			return graph.Inputs{"x": batch["x"].Slice(0, from, to), "target": batch["target"].Slice(0, from, to)}
		}
		single := newTestOptimizer(t, backward, initial, optim.Options{})
		optimtest.RunBackwardPasses(t, single, backward, batch)
		accumulating := newTestOptimizer(t, backward, initial, optim.Options{GradientAccumulation: true})
		optimtest.RunBackwardPasses(t, accumulating, backward, batch) // an interrupted step, which must be discarded
		optimtest.RunBackwardPasses(t, accumulating, backward, sliceBatch(0, 1), sliceBatch(1, 5), sliceBatch(5, 7))

		actual := optimtest.FlattenTensors(optimtest.DownloadGradients(t, accumulating, backward))
		expected := optimtest.FlattenTensors(optimtest.DownloadGradients(t, single, backward))
		gradientError := tensor.ComputeRelativeError(actual, expected)
		lossError := math.Abs(accumulating.Loss.ComputeMean()/single.Loss.ComputeMean() - 1)
		if tolerance := optimtest.GetFloat32Tolerance(d); gradientError > tolerance || lossError > tolerance {
			t.Errorf("errors: gradients %.1e, loss %.1e; expected at most %.0e", gradientError, lossError, tolerance)
		}
	})
}

// An updateCanceledContext is canceled as soon as the optimizer begins to change its state.
type updateCanceledContext struct {
	context.Context
	optimizer *optim.AdamW
}

func (c updateCanceledContext) Err() error {
	if len(c.optimizer.Weights.HostTensors) == 0 { // the update has invalidated the host copy
		return context.Canceled
	}
	return nil
}

func TestCancellationDoesNotInterruptAnUpdate(t *testing.T) {
	devicetest.RunOnEachDevice(t, func(t *testing.T, d *device.Device) {
		backward, initial := newLinearModel(t, d)
		optimizer := newTestOptimizer(t, backward, initial, optim.Options{EMA: true})
		optimtest.RunBackwardPasses(t, optimizer, backward, sampleLinearBatch(tensor.NewTorchCPUGenerator(2), 4, 1))
		ctx := updateCanceledContext{Context: t.Context(), optimizer: optimizer}
		err := optimizer.UpdateWeights(ctx, 1e-3)
		if err != nil || optimizer.Step != 1 || !errors.Is(ctx.Err(), context.Canceled) {
			t.Fatalf("error = %v at step %d, expected a complete step despite the cancellation", err, optimizer.Step)
		}
		for name, average := range must(optimizer.DownloadStore(optimizer.EMAWeights)) {
			if slices.Equal(average.Data, initial[name].Data) {
				t.Errorf("the EMA of %s was not updated", name)
			}
		}
	})
}

// The residual and the loss fit float16, and the gradient, a sum of 1024 products of 128 and 128, does not.
func TestGradientOverflowIsRetriedInFloat32(t *testing.T) {
	devicetest.RunOnEachDeviceAndFloat16(t, func(t *testing.T, d *device.Device) {
		backward := &optim.TrainingGraph{}
		backward.Network = must(d.NewNetwork(weights.EmptySource, graph.Float16, func(g *graph.Graph) []graph.Value {
			x := g.DeclareInput("x", graph.BatchDim, graph.StaticDim(4))
			predicted := x.Linear(g.DeclareWeight("weight", 4, 4), graph.Value{})
			predicted = backward.InjectParameters(predicted, graph.Value.WithTrainableWeights, d)
			return backward.BuildBackwardGraph(predicted, false)
		}))
		defer backward.Close()
		optimizer := newTestOptimizer(t, backward, optim.Tensors{"weight": tensor.New(4, 4)}, optim.Options{})
		const sampleCount = 1024
		batch := graph.Inputs{"x": tensor.Full(128, sampleCount, 4), "target": tensor.Full(-128, sampleCount, 4)}
		optimtest.RunBackwardPasses(t, optimizer, backward, batch)
		gradient := optimtest.DownloadGradients(t, optimizer, backward)["weight"]
		expected := tensor.Full(sampleCount*128*128, 4, 4)
		if tensor.ComputeRelativeError(gradient, expected) > 1e-5 {
			t.Errorf("gradient = %v, expected %v", gradient.Data, expected.Data)
		}
	})
}
