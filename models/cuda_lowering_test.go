package models

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"eddy/engine/device/devicetest"
	"eddy/engine/fsutil"
	"eddy/engine/graph"
	"eddy/models/ddpm"
	"eddy/models/diffusers"
	"eddy/models/flowpipeline"
	"eddy/models/flux1"
	"eddy/models/flux2"
	"eddy/models/krea2"
	"eddy/models/runner"
	"eddy/models/sd3"
	"eddy/models/stablediffusion"
	"eddy/models/unet"
	"eddy/models/vae"
	"eddy/models/zimage"
)

// A loweringCase is a full-size network, at the sizes of one step. It needs no weights.
type loweringCase struct {
	name   string
	define func(*graph.Graph) []graph.Value
	sizes  graph.SymbolValues
}

func listLoweringCases() []loweringCase {
	newUNetSizes := func(side int) graph.SymbolValues {
		return graph.SymbolValues{"batch": 1, "prompts": 2, "rows": side, "columns": side, "tokens": 77}
	}
	transformerSizes := graph.SymbolValues{"batch": 1, "rows": 64, "columns": 64, "tokens": 512}
	klein := flux2.DefaultTransformerConfig()
	klein.NumAttentionHeads = 24
	klein.NumLayers = 5
	klein.NumSingleLayers = 20
	klein.JointAttentionDim = 7680
	klein.GuidanceEmbeds = false
	ddpmDirectory := fsutil.NewOSDirectory("unet/testdata/tiny-ddpm/unet")
	ddpmConfig := must(diffusers.ReadConfig(ddpmDirectory, unet.DefaultConfig()))
	decoder := vae.DefaultKLConfig()
	defineDecoder := func(g *graph.Graph) []graph.Value {
		channels := graph.StaticDim(decoder.LatentChannels)
		latents := g.DeclareInput("x", runner.BatchDim, runner.RowsDim, runner.ColumnsDim, channels)
		return []graph.Value{decoder.Decode(latents)}
	}
	return []loweringCase{
		{
			name:   "SD 1.5",
			define: stablediffusion.DefineUNet(unet.DefaultConditionalConfig(), runner.PromptsDim),
			sizes:  newUNetSizes(64),
		},
		{
			name:   "SD 2",
			define: stablediffusion.DefineUNet(stablediffusion.NewSD2UNetConfig(), runner.PromptsDim),
			sizes:  newUNetSizes(64),
		},
		{
			name:   "SDXL",
			define: stablediffusion.DefineUNet(stablediffusion.NewSDXLUNetConfig(), runner.PromptsDim),
			sizes:  newUNetSizes(128),
		},
		{
			name:   "SD 3",
			define: flowpipeline.DefineTransformer(sd3.DefaultTransformerConfig()),
			sizes:  transformerSizes,
		},
		{
			name:   "FLUX.1",
			define: flowpipeline.DefineTransformer(flux1.DefaultTransformerConfig()),
			sizes:  transformerSizes,
		},
		{name: "FLUX.2 klein 4B", define: flowpipeline.DefineTransformer(klein), sizes: transformerSizes},
		{
			name:   "Z-Image",
			define: flowpipeline.DefineTransformer(zimage.DefaultTransformerConfig()),
			sizes:  transformerSizes,
		},
		{
			name:   "Krea 2",
			define: flowpipeline.DefineTransformer(krea2.DefaultTransformerConfig()),
			sizes:  transformerSizes,
		},
		{name: "DDPM (tiny)", define: ddpm.DefineUNet(ddpmConfig), sizes: newUNetSizes(32)},
		{name: "VAE decoder", define: defineDecoder, sizes: newUNetSizes(128)},
	}
}

func formatStatistics(statistics graph.Statistics) string {
	var counts []string
	kernelCount := 0
	for _, operator := range slices.Sorted(maps.Keys(statistics.OperatorCounts)) {
		counts = append(counts, fmt.Sprint(operator, " ", statistics.OperatorCounts[operator]))
		kernelCount += statistics.OperatorCounts[operator]
	}
	return fmt.Sprintf("%d operators, %.1f GB: %s", kernelCount, statistics.BytesMoved/1e9, strings.Join(counts, ", "))
}

// A change of these figures is a change of speed on CUDA. Measure it there, and then replace the file with the log.
func TestCUDAOperatorCountsAndBytesMovedArePinned(t *testing.T) {
	unoptimized := devicetest.CUDATarget
	unoptimized.Optimizations = 0
	var report strings.Builder
	for _, testCase := range listLoweringCases() {
		g := must(graph.Build(testCase.define))
		fmt.Fprintln(&report, testCase.name)
		unoptimizedStatistics := g.Lower(unoptimized).ComputeStatistics(testCase.sizes)
		optimizedStatistics := g.Lower(devicetest.CUDATarget).ComputeStatistics(testCase.sizes)
		fmt.Fprintln(&report, "  unoptimized:", formatStatistics(unoptimizedStatistics))
		fmt.Fprintln(&report, "  optimized:", formatStatistics(optimizedStatistics))
	}
	const path = "testdata/cuda-lowering.txt"
	if report.String() != string(must(os.ReadFile(path))) {
		t.Errorf("the lowered graphs differ from %s:\n%s", path, &report)
	}
}

func TestCUDATrainingGraphsLimitConcatInputsAndHaveNoMixedConv(t *testing.T) {
	const maxCapturedConcatInputs = 32
	for _, testCase := range listLoweringCases() {
		if testCase.name != "SD 1.5" && testCase.name != "FLUX.2 klein 4B" {
			continue
		}
		g := must(graph.Build(func(g *graph.Graph) []graph.Value {
			predicted, parameters := testCase.define(g)[0].WithLoRA(16, func(string) bool { return true })
			predicted, buckets := predicted.WithParameterBuckets(parameters, 1<<23)
			var inputs []graph.Value
			for _, parameter := range buckets[0].Parameters {
				inputs = append(inputs, parameter.Input)
			}
			return []graph.Value{buckets[0].ConcatValues(graph.ComputeGradients(predicted, predicted, inputs...))}
		}))
		for _, precision := range []graph.Precision{graph.Float16, graph.Float16Weights} {
			statistics := g.Lower(devicetest.CUDATarget.LimitPrecision(precision)).ComputeStatistics(testCase.sizes)
			if statistics.MaxInputCount != maxCapturedConcatInputs || statistics.MixedConvCount > 0 {
				t.Errorf("%s in %s: %+v", testCase.name, precision, statistics)
			}
		}
	}
}

func TestNoCUDAConvolutionHasAComputedWeightAndAConstantBias(t *testing.T) {
	for _, testCase := range listLoweringCases() {
		g := must(graph.Build(testCase.define))
		for _, optimizations := range []graph.Optimizations{
			graph.ChannelsLastConv,
			devicetest.CUDATarget.Optimizations,
		} {
			for _, precision := range []graph.Precision{graph.Float16, graph.Float16Weights, graph.Float32} {
				target := graph.Target{Precision: precision, GroupNormSizeMultiple: 2, Optimizations: optimizations}
				if count := g.Lower(target).ComputeStatistics(testCase.sizes).MixedConvCount; count > 0 {
					t.Errorf("%s has %d such convolutions for %+v", testCase.name, count, target)
				}
			}
		}
	}
	sd1 := listLoweringCases()[0]
	channelsFirst := must(graph.Build(sd1.define)).Lower(graph.Target{Precision: graph.Float16Weights})
	if channelsFirst.ComputeStatistics(sd1.sizes).MixedConvCount == 0 {
		t.Error("the count omits the convolutions with cast weights that NCHW keeps")
	}
}
