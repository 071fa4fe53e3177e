package device_test

import (
	"strings"
	"testing"

	"eddy/engine/device"
	"eddy/engine/device/devicetest"
	"eddy/engine/graph"
	"eddy/engine/pipeline"
	"eddy/engine/request"
	"eddy/engine/tensor"
	"eddy/models"
)

func TestEachOptimizationEqualsUnoptimizedLoweringInFloat32(t *testing.T) {
	devicetest.RunOnEachDevice(t, func(t *testing.T, d *device.Device) {
		if d.Target.Precision != graph.Float32 {
			return // the subtest in float32 follows
		}
		optimizations := d.ProviderOptimizations()
		if !d.IsGPU {
			optimizations = devicetest.CPUOptimizations | graph.WinogradConv
		}
		results := d.MeasureLoweringErrors(t.Context(), optimizations)
		if len(results) < 5 {
			t.Errorf("only %d optimizations were measured", len(results))
		}
		for name, result := range results {
			t.Logf("%s: relative error %.1e", name, result.RelativeError)
			if result.Failure != nil || !(result.RelativeError <= devicetest.Float32Tolerance) {
				t.Errorf("%s differs from the unoptimized lowering: %v", name, result.Failure)
			}
		}
	})
}

func TestUpcastKernelsRoundOnlyTheirInputsAndOutputs(t *testing.T) {
	devicetest.RunOnEachDeviceAndFloat16(t, func(t *testing.T, d *device.Device) {
		if d.Target.Precision != graph.Float16 {
			return // only float16 is upcast
		}
		results := d.MeasureUpcastErrors(t.Context())
		if len(results) != 4 {
			t.Errorf("%d cases were measured, expected 4", len(results))
		}
		for name, result := range results {
			if result.Failure != nil {
				t.Errorf("%s: relative error %.1e: %v", name, result.RelativeError, result.Failure)
			}
		}
	})
}

// generatePixels runs two guided steps of a tiny model in float32.
func generatePixels(t *testing.T, d *device.Device, modelName string) tensor.Tensor {
	path := devicetest.ResolveRepoPath("models/testdata/" + modelName)
	model := devicetest.Must(models.Loader{}.LoadModelOffline(path, devicetest.WithPrecision(graph.Float32, d)))
	defer model.Close()
	req := model.Info().Defaults
	req.Prompt = "a fox"
	req.Steps = 2
	req.GuidanceScale = 3
	req.Size = request.Size{Width: 32, Height: 32}
	latent, err := pipeline.SampleLatents(t.Context(), model, req, pipeline.Callbacks{})
	if err != nil {
		t.Fatal(err)
	}
	return devicetest.Must(model.DecodeLatents(t.Context(), latent))
}

func assertImageMatchesCPU(t *testing.T, d *device.Device, modelName string) {
	t.Helper()
	actual := generatePixels(t, d, modelName)
	expected := generatePixels(t, device.NewCPU(), modelName)
	relativeError := tensor.ComputeRelativeError(actual, expected)
	if !(relativeError <= devicetest.Float32Tolerance) {
		t.Errorf("the image of %s differs from the CPU's by %.1e", modelName, relativeError)
	}
}

const retryMessage = "Retrying with the unoptimized lowering"

func TestFailingProbesDisableOnlyTheirLowerings(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	gpu, results := device.ProbeAsGPU(t.Context())
	if gpu.Target.GroupNormSizeMultiple != 0 || gpu.Target.Optimizations.Has(graph.FusedGEGLU) {
		t.Errorf("the target %+v uses kernels that the CPU lacks; results: %v", gpu.Target, results)
	}
	if !gpu.Target.Optimizations.Has(devicetest.CPUOptimizations) || gpu.Target.UnfusedAttention {
		t.Errorf("the target %+v omits lowerings that work; results: %v", gpu.Target, results)
	}
	logged := devicetest.CaptureLog(t)
	assertImageMatchesCPU(t, gpu, "tiny-sd1")
	if strings.Contains(logged.String(), retryMessage) {
		t.Errorf("a probed target needed a retry: %s", logged)
	}
}

func TestMissingKernelIsRetriedWithUnoptimizedLowering(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	gpu := device.NewCPU()
	gpu.IsGPU = true
	gpu.Target = devicetest.CUDATarget
	logged := devicetest.CaptureLog(t)
	assertImageMatchesCPU(t, gpu, "tiny-sd1")
	if !strings.Contains(logged.String(), retryMessage) {
		t.Errorf("log = %q, expected the retry", logged)
	}
}

// WebGPU's LayerNormalization loads, and then rejects a scale for each sample when it runs.
func TestKernelThatFailsDuringARunIsRetriedWithUnoptimizedLowering(t *testing.T) {
	devicetest.RunOnEachDevice(t, func(t *testing.T, d *device.Device) {
		if d.Selector != "webgpu" || d.Target.Precision != graph.Float32 {
			t.Skip("the failure is WebGPU's, and one precision shows it")
		}
		gpu := *d
		gpu.Target.Optimizations |= graph.FoldedModulation
		logged := devicetest.CaptureLog(t)
		assertImageMatchesCPU(t, &gpu, "tiny-flux")
		logText := logged.String()
		if !strings.Contains(logText, retryMessage) || !strings.Contains(logText, device.ErrRunFailed.Error()) {
			t.Errorf("log = %q, expected the failed run and the retry", logged)
		}
	})
}

func TestWinogradConvIsDroppedAtSizesBeyondOneDispatch(t *testing.T) {
	const channelCount = 512
	source := newFileSource(t, map[string]tensor.Tensor{"kernel": tensor.New(channelCount, channelCount, 3, 3)})
	estimateMemory := func(optimizations graph.Optimizations, side int) float64 {
		gpu := device.NewCPU()
		gpu.IsGPU = true
		gpu.Target = graph.Target{Optimizations: optimizations}
		gpu.MemoryBudget = 80e9
		network := devicetest.Must(gpu.NewNetwork(source, graph.Float32, func(g *graph.Graph) []graph.Value {
			g.SetShapeHints(graph.SymbolValues{"side": 64})
			sideDim := graph.SymbolicDim("side")
			x := g.DeclareInput("x", graph.StaticDim(1), sideDim, sideDim, graph.StaticDim(channelCount))
			kernel := g.DeclareWeight("kernel", channelCount, channelCount, 3, 3)
			return []graph.Value{x.Conv(kernel, graph.Value{}, 1, 1)}
		}))
		return network.EstimateMemory(graph.SymbolValues{"side": side})
	}
	for side, expected := range map[int]bool{252: true, 256: false} {
		usesWinograd := estimateMemory(graph.WinogradConv, side) != estimateMemory(0, side)
		if usesWinograd != expected {
			t.Errorf("side %d: Winograd intermediates counted = %v, expected %v", side, usesWinograd, expected)
		}
	}
}

// The CPU has no bfloat16 kernels, so the second attempt fails to load, and the third is in float32.
func TestOverflowIsRetriedInBFloat16UnlessTheNetworkConvolves(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	gpu := device.NewCPU()
	gpu.IsGPU = true
	gpu.Target = graph.Target{Precision: graph.Float16, Optimizations: graph.BFloat16Arithmetic}
	convolve := func(x, w graph.Value) graph.Value {
		one := graph.StaticDim(1)
		two := graph.StaticDim(2)
		image := applyLinear(x, w).Reshape(one, x.Dim(1), one, graph.StaticDim(4))
		return image.Conv(w.Reshape(one, graph.StaticDim(4), two, two), graph.Value{}, 1, 0)
	}
	for _, testCase := range []struct {
		define       func(x, w graph.Value) graph.Value
		expected     tensor.Tensor
		usesBFloat16 bool
	}{
		{define: applyLinear, expected: tensor.Full(4e5, 1, 1, 4), usesBFloat16: true},
		{define: convolve, expected: tensor.Full(16e10, 1, 1, 1, 1)},
	} {
		logged := devicetest.CaptureLog(t)
		run := newRunFunc(t, gpu, constantSource{value: 1e5}, testCase.define)
		actual, err := run(t.Context(), tensor.Full(1, 1, 1, 4))
		assertClose(t, actual, err, testCase.expected)
		if strings.Contains(logged.String(), "retrying in bfloat16") != testCase.usesBFloat16 {
			t.Errorf("log = %q, expected bfloat16 = %v", logged, testCase.usesBFloat16)
		}
	}
}
