package device_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"eddy/engine/device"
	"eddy/engine/device/devicetest"
	"eddy/engine/graph"
	"eddy/engine/tensor"
)

const (
	deepMLPChannelCount = 192
	deepMLPLayerCount   = 32
)

// newDeepMLP outputs its result and the gradient of its input, so that each matrix has two readers.
func newDeepMLP(t *testing.T, d *device.Device) *device.Network {
	noise := tensor.NewTorchCPUGenerator(0)
	matrices := map[string]tensor.Tensor{}
	for i := range deepMLPLayerCount {
		matrices[fmt.Sprint(i)] = noise.SampleNormal(deepMLPChannelCount, deepMLPChannelCount).Scale(0.01)
	}
	define := func(g *graph.Graph) []graph.Value {
		x := g.DeclareInput("x", graph.BatchDim, graph.SymbolicDim("tokens"), graph.StaticDim(deepMLPChannelCount))
		y := x
		for i := range deepMLPLayerCount {
			y = y.Add(applyLinear(y, g.DeclareWeight(fmt.Sprint(i), deepMLPChannelCount, deepMLPChannelCount)))
		}
		return []graph.Value{y, graph.ComputeGradients(y, y, x)[0]}
	}
	network := devicetest.Must(d.NewNetwork(newFileSource(t, matrices), graph.Float16, define))
	t.Cleanup(network.Close)
	return network
}

func newMLPInputs(tokenCount int) graph.Inputs {
	return graph.Inputs{"x": tensor.NewTorchCPUGenerator(1).SampleNormal(1, tokenCount, deepMLPChannelCount)}
}

var mlpSizes = graph.SymbolValues{"batch": 1, "tokens": 20}

func TestOffloadedRunEqualsResidentRun(t *testing.T) {
	devicetest.RunOnEachDevice(t, func(t *testing.T, d *device.Device) {
		if !d.IsGPU {
			return
		}
		for _, bits := range []int{16, 8, 4} {
			gpu := *d
			gpu.OffloadingBudget = 1e9
			network := newDeepMLP(t, &gpu).WithWeightBits(bits).WithOffloading()
			expected := devicetest.Must(network.Run(t.Context(), newMLPInputs(20)))

			logged := devicetest.CaptureLog(t)
			gpu.MemoryBudget = 0.7 * network.EstimateMemory(mlpSizes)
			actual := devicetest.Must(network.Run(t.Context(), newMLPInputs(20)))
			if !strings.Contains(logged.String(), "offloads") || strings.Contains(logged.String(), "Retrying") {
				t.Errorf("%d bits: log = %q, expected offloading without a retry", bits, logged)
			}
			for i := range expected {
				if !slices.Equal(actual[i].Data, expected[i].Data) {
					t.Errorf("%d bits: output %d differs from the resident run's by %.1e",
						bits, i, tensor.ComputeRelativeError(actual[i], expected[i]))
				}
			}
		}
	})
}

func TestOffloadingIsMinimalAndWithinBothBudgets(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	gpu := device.NewSimulatedGPU(0)
	gpu.Target = devicetest.CUDATarget
	resident := newDeepMLP(t, gpu)
	residentBytes := resident.EstimateMemory(mlpSizes)
	reserveQuarter := func(graph.SymbolValues) float64 { return residentBytes / 4 }
	offloading := resident.WithOffloading()
	reserving := offloading.WithReservedMemory(reserveQuarter)
	// The budgets and the expected range are fractions of residentBytes.
	for name, testCase := range map[string]struct {
		network                             *device.Network
		vram, ram, minExpected, maxExpected float64
	}{
		"enough VRAM":     {network: offloading, vram: 1, ram: 1, minExpected: 1, maxExpected: 1},
		"half the VRAM":   {network: offloading, vram: 0.5, ram: 1, minExpected: 0.42, maxExpected: 0.5},
		"reserved memory": {network: reserving, vram: 1, ram: 1, minExpected: 0.67, maxExpected: 0.75},
		"too little RAM":  {network: offloading, vram: 0.5, ram: 0.25, minExpected: 0.7, maxExpected: 0.95},
		"integrated GPU":  {network: offloading, vram: 0.5, ram: 0, minExpected: 1, maxExpected: 1},
		"not enabled":     {network: resident, vram: 0.5, ram: 1, minExpected: 1, maxExpected: 1},
	} {
		gpu.MemoryBudget = testCase.vram * residentBytes
		gpu.OffloadingBudget = testCase.ram * residentBytes
		actual := testCase.network.EstimateMemory(mlpSizes) / residentBytes
		if actual < testCase.minExpected || actual > testCase.maxExpected {
			t.Errorf("%s: memory = %.2f of the resident estimate, expected %v to %v",
				name, actual, testCase.minExpected, testCase.maxExpected)
		}
	}
}

func TestAlternatingSizesDoNotReloadAnOffloadedNetwork(t *testing.T) {
	devicetest.RunOnEachDevice(t, func(t *testing.T, d *device.Device) {
		if !d.IsGPU {
			return
		}
		gpu := *d
		gpu.OffloadingBudget = 1e9
		network := newDeepMLP(t, &gpu).WithWeightBits(16).WithOffloading()
		gpu.MemoryBudget = 0.7 * network.EstimateMemory(mlpSizes)
		gpu.MemoryBudget = network.EstimateMemory(mlpSizes) // so that one more token needs one more step
		logged := devicetest.CaptureLog(t)
		for _, tokenCount := range []int{20, 21, 20, 21, 20} {
			devicetest.Must(network.Run(t.Context(), newMLPInputs(tokenCount)))
		}
		if loadCount := strings.Count(logged.String(), "offloads"); loadCount != 2 {
			t.Errorf("load count = %d, expected 2:\n%s", loadCount, logged)
		}
	})
}
