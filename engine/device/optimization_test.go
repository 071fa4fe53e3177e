package device_test

import (
	"os"
	"testing"

	"eddy/engine/appconfig/configtest"
	"eddy/engine/device"
	"eddy/engine/device/devicetest"
	"eddy/engine/graph"
	"eddy/engine/tensor"
	"eddy/engine/weights"
)

// newSmallUNet returns a network that downsamples, applies attention and upsamples.
// It has one attention head because lavapipe takes minutes to compile the fused kernel for a head size of 32.
func newSmallUNet(t *testing.T, d *device.Device) *device.Network {
	noise := tensor.NewTorchCPUGenerator(0)
	source := newFileSource(t, map[string]tensor.Tensor{
		"kernel": noise.SampleNormal(96, 96, 3, 3).Scale(0.03),
		"matrix": noise.SampleNormal(96, 96).Scale(0.1),
		"gain":   noise.SampleNormal(96),
	})
	network := devicetest.Must(d.NewNetwork(source, graph.Float16, func(g *graph.Graph) []graph.Value {
		g.SetShapeHints(graph.SymbolValues{"batch": 2, "h": 16, "w": 16})
		x := g.DeclareInput("x", graph.BatchDim, graph.SymbolicDim("h"), graph.SymbolicDim("w"), graph.StaticDim(96))
		kernel := g.DeclareWeight("kernel", 96, 96, 3, 3)
		gain := g.DeclareWeight("gain", 96)
		hidden := x.GroupNorm(gain, gain, 8, 1e-5).SiLU().Conv(kernel, gain, 2, 1)
		tokens := hidden.Reshape(hidden.Dim(0), hidden.Dim(1).Mul(hidden.Dim(2)), hidden.Dim(3))
		tokens = applyLinear(tokens.LayerNorm(gain, gain, 1e-5), g.DeclareWeight("matrix", 96, 96))
		attended := graph.Attention(tokens, tokens, tokens, graph.Value{}, 1, 0.1).Reshape(hidden.Shape()...)
		return []graph.Value{attended.Upsample(2).Conv(kernel, gain, 1, 1)}
	}))
	t.Cleanup(network.Close)
	return network
}

func TestGPULoweringFusesLayersAndStaysChannelsLast(t *testing.T) {
	devicetest.RunOnEachDevice(t, func(t *testing.T, d *device.Device) {
		if d.Selector == "cpu" {
			t.Skip("the CPU has its own lowering")
		}
		gpu := *d
		gpu.Target.UnfusedAttention = false // only a faulty driver needs it
		network := newSmallUNet(t, &gpu)
		inputs := graph.Inputs{"x": tensor.NewTorchCPUGenerator(1).SampleNormal(2, 8, 8, 96)}
		counts := devicetest.Must(network.CountOperators(t.Context(), inputs, t.TempDir()))
		t.Log(counts)
		if len(counts["CPU"]) > 0 {
			t.Error("some operators ran on the CPU")
		}
		for operator, expected := range map[string]int{
			"GroupNorm": 1, "LayerNormalization": 1, "MultiHeadAttention": 1,
			"QuickGelu": 0, "Transpose": 0, "MemcpyToHost": 0, "MemcpyFromHost": 0,
		} {
			if actual := counts["GPU"][operator]; actual != expected {
				t.Errorf("%s ran %d times, expected %d", operator, actual, expected)
			}
		}
		buildFeeds := network.Graph.Lower(gpu.Target).NewFeedBuilder()
		feeds, _, _ := buildFeeds(inputs)
		extraElementCount := -len(inputs["x"].Data)
		for _, feed := range feeds {
			extraElementCount += len(feed.Floats) + len(feed.Ints)
		}
		if extraElementCount > 64 {
			t.Errorf("the feeds have %d elements besides x, expected at most 64", extraElementCount)
		}
	})
}

func TestWinogradConvIsDisabledWhenMemoryIsInsufficient(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	inputs := graph.Inputs{"x": tensor.NewTorchCPUGenerator(1).SampleNormal(1, 16, 16, 96)}
	runWithBudget := func(budgetBytes float64) (output tensor.Tensor, weightBytes int64) {
		configtest.SetHome(t, t.TempDir())
		cpu := device.NewCPU()
		cpu.MemoryBudget = budgetBytes
		output = devicetest.Must(newSmallUNet(t, cpu).Run(t.Context(), inputs))[0]
		return output, devicetest.Must(os.Stat(listCachedWeights()[0])).Size()
	}
	expected, winogradBytes := runWithBudget(1e9)
	actual, directBytes := runWithBudget(3e6)
	relativeError := tensor.ComputeRelativeError(actual, expected)
	if relativeError > devicetest.Float32Tolerance || 2*directBytes > winogradBytes {
		t.Errorf("weights = %d bytes with a large budget and %d with a small one; relative error %.1e",
			winogradBytes, directBytes, relativeError)
	}
}

func TestBatchSplitAcrossWorkersMatchesSingleSamples(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	network := newSmallUNet(t, device.NewCPU())
	x := tensor.NewTorchCPUGenerator(1).SampleNormal(67, 4, 4, 96)
	batchOutput := devicetest.Must(network.Run(t.Context(), graph.Inputs{"x": x}))[0]
	for i := range x.Shape[0] {
		expected := devicetest.Must(network.Run(t.Context(), graph.Inputs{"x": x.SelectSample(i)}))[0]
		relativeError := tensor.ComputeRelativeError(batchOutput.SelectSample(i), expected)
		if relativeError > devicetest.Float32Tolerance {
			t.Errorf("sample %d: relative error %.1e", i, relativeError)
		}
	}
}

func TestSlicedAttentionMatchesFullAttention(t *testing.T) {
	devicetest.RunOnEachDevice(t, func(t *testing.T, d *device.Device) {
		unfused := *d
		unfused.Target.UnfusedAttention = true
		unfused.Target.TilePixelCount = 0
		inputs := graph.Inputs{"x": tensor.NewTorchCPUGenerator(1).SampleNormal(2, 9, 3*48)}
		runAttention := func(hintedTokenCount int) (results []tensor.Tensor, estimatedBytes float64) {
			define := func(g *graph.Graph) []graph.Value {
				g.SetShapeHints(graph.SymbolValues{"batch": 1, "tokens": hintedTokenCount})
				x := g.DeclareInput("x", graph.BatchDim, graph.SymbolicDim("tokens"), graph.StaticDim(3*48))
				qkv := x.SplitChannels(3)
				y := graph.Attention(qkv[0], qkv[1], qkv[2], graph.Value{}, 6, 0.3)
				return []graph.Value{y, graph.ComputeGradients(y, y, x)[0]}
			}
			network := devicetest.Must(unfused.NewNetwork(weights.EmptySource, graph.Float32, define))
			defer network.Close()
			results = devicetest.Must(network.Run(t.Context(), inputs))
			return results, network.EstimateMemory(graph.SymbolValues{"batch": 1, "tokens": 5000})
		}
		expected, fullBytes := runAttention(9)
		actual, slicedBytes := runAttention(5000)
		outputError := tensor.ComputeRelativeError(actual[0], expected[0])
		gradientError := tensor.ComputeRelativeError(actual[1], expected[1])
		relativeError := max(outputError, gradientError)
		if relativeError > devicetest.Float32Tolerance || slicedBytes > fullBytes/2 {
			t.Errorf("relative error %.1e; memory = %.0f bytes sliced, %.0f in full",
				relativeError, slicedBytes, fullBytes)
		}
	})
}
