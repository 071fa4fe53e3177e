package device_test

import (
	"math"
	"testing"

	"eddy/engine/device"
	"eddy/engine/device/devicetest"
	"eddy/engine/fsutil/fsutiltest"
	"eddy/engine/graph"
	"eddy/engine/tensor"
	"eddy/engine/weights"
	"eddy/engine/weights/weightstest"
)

// Block quantization of Gaussian weights to b bits has a relative error of about 1.5·2⁻ᵇ. A wrong order of the codes
// or the scales would far exceed that.
func TestQuantizationErrorMatchesBitWidth(t *testing.T) {
	devicetest.RunOnEachDevice(t, func(t *testing.T, d *device.Device) {
		noise := tensor.NewTorchCPUGenerator(0)
		weight := noise.SampleNormal(160, 192).Scale(0.07)
		clear(weight.Data[:192]) // a block of zeros has no scale
		for _, tokenCount := range []int{1, 50} {
			inputs := graph.Inputs{"x": noise.SampleNormal(2, tokenCount, 192)}
			expected := devicetest.Must(newLinearWithGradient(t, device.NewCPU(), weight).Run(t.Context(), inputs))
			for _, bits := range []int{8, 4} {
				quantized := newLinearWithGradient(t, d, weight).WithWeightBits(bits)
				for i, actual := range devicetest.Must(quantized.Run(t.Context(), inputs)) {
					scaledError := tensor.ComputeRelativeError(actual, expected[i]) * math.Exp2(float64(bits))
					if scaledError < 1 || scaledError > 2 {
						t.Errorf("%d bits, %d tokens, output %d: relative error %.2f·2⁻ᵇ",
							bits, tokenCount, i, scaledError)
					}
				}
			}
		}
	})
}

// Requantizing in other blocks would add a relative error of about 0.006.
func TestQ80WeightsAreReproducedInEightBits(t *testing.T) {
	devicetest.RunOnEachDevice(t, func(t *testing.T, d *device.Device) {
		noise := tensor.NewTorchCPUGenerator(0)
		weight := noise.SampleNormal(160, 192).Scale(0.07)
		content := weightstest.EncodeGGUF(nil, weightstest.QuantizeToQ80("w", weight)...)
		directory := fsutiltest.NewMemoryDirectory(map[string][]byte{"w.gguf": content})
		source := devicetest.Must(weights.OpenFile(directory, "w.gguf"))
		quantized := loadLinearWithGradient(t, d, source).WithWeightBits(8)
		inputs := graph.Inputs{"x": noise.SampleNormal(2, 50, 192)}
		expected := devicetest.Must(loadLinearWithGradient(t, device.NewCPU(), source).Run(t.Context(), inputs))
		for i, actual := range devicetest.Must(quantized.Run(t.Context(), inputs)) {
			assertClose(t, actual, nil, expected[i])
		}
	})
}

func TestQuantizationReducesMemory(t *testing.T) {
	network := newLinearWithGradient(t, device.NewCPU(), tensor.New(256, 256))
	for bits, expected := range map[int]float64{16: 16, 8: 8.25, 4: 4.5} {
		target := graph.Target{Precision: graph.Float16Weights, WeightBits: bits % 16}
		actual := 8 * float64(network.Graph.Lower(target).Weights.ByteCount()) / 256 / 256
		if actual != expected {
			t.Errorf("%d-bit weights use %v bits per element, expected %v", bits, actual, expected)
		}
	}
	sizes := graph.SymbolValues{"batch": 1, "tokens": 1}
	if network.WithWeightBits(4).EstimateMemory(sizes) >= network.WithWeightBits(8).EstimateMemory(sizes) {
		t.Error("the memory estimate for 4 bits is not below that for 8 bits")
	}
}

func TestGPUWithoutFloat16RetainsFloat32Weights(t *testing.T) {
	gpu := device.NewCPU()
	gpu.IsGPU = true
	gpu.Target = graph.Target{Precision: graph.Float32}
	network := newLinearWithGradient(t, gpu, tensor.New(256, 256))
	sizes := graph.SymbolValues{"batch": 1, "tokens": 1}
	expected := network.EstimateMemory(sizes)
	if actual := network.WithWeightBits(16).EstimateMemory(sizes); actual != expected {
		t.Errorf("memory with 16-bit weights = %v bytes, expected %v", actual, expected)
	}
}
