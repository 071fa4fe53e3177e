package device

import (
	"slices"

	"eddy/engine/graph"
)

// A loweringProbe checks one lowering, on layers that are arranged as networks have them.
type loweringProbe struct {
	name         string
	optimization graph.Optimizations // that it enables; if 0, configure enables it
	configure    func(*graph.Target)
	cases        []probeCase // the first is also timed
	tolerance    float64     // if 0, maxLayerError
}

// loweringProbes are in order: each runs with the earlier lowerings that passed.
var loweringProbes = []loweringProbe{
	{
		name:      "unpadded convolution",
		configure: func(t *graph.Target) { t.PadChannelsTo4 = false },
		cases:     []probeCase{{shape: []int{12, 6, 10, 6}, define: defineConvolutions}},
	}, {
		name:      "fused attention",
		configure: func(t *graph.Target) { t.UnfusedAttention = false },
		cases: []probeCase{
			{shape: []int{1, 80, 128}, define: defineAttention},
			{shape: []int{1, 77, 128}, define: defineBiasedAttention},
		},
	}, {
		name:      "float16 convolution",
		configure: func(t *graph.Target) { t.UpcastConv = false },
		cases:     []probeCase{{shape: []int{2, 6, 10, 128}, define: defineConvolutions}},
		tolerance: maxSumError,
	}, {
		name:      "float16 attention",
		configure: func(t *graph.Target) { t.UpcastAttention = false },
		cases:     []probeCase{{shape: []int{1, 4096, probeHeadSize}, define: defineLongAttention}},
		tolerance: maxSumError,
	}, {
		name:      "fused GroupNorm, even groups",
		configure: func(t *graph.Target) { t.GroupNormSizeMultiple = 2 },
		cases:     []probeCase{{shape: []int{2, 40, 56, 6 * probeGroupCount}, define: defineGroupNorm}},
	}, {
		name:      "fused GroupNorm, odd groups",
		configure: func(t *graph.Target) { t.GroupNormSizeMultiple = 1 },
		cases:     []probeCase{{shape: []int{2, 40, 56, 3 * probeGroupCount}, define: defineGroupNorm}},
	},
	newProbe("TF32", graph.TF32, defineConvolutions, 2, 6, 8, 128),
	newProbe("channels-last convolution", graph.ChannelsLastConv, defineConvolutions, 2, 6, 8, 128),
	newProbe("Winograd convolution", graph.WinogradConv, defineConvolutions, 2, 6, 10, 128),
	newProbe("fused bias and residual", graph.FusedBiasAdd, defineResidualMLP, 2, 9, 320),
	newProbe("fused residual and LayerNorm", graph.FusedSkipLayerNorm, defineResidualMLP, 2, 9, 320),
	newProbe("fused residual and GroupNorm", graph.FusedSkipGroupNorm, defineResnet, 2, 6, 8, 64),
	newProbe("fused GEGLU", graph.FusedGEGLU, defineGEGLU, 2, 9, 64),
	newProbe("folded modulation", graph.FoldedModulation, defineModulatedNorms, 2, 9, 256),
	newProbe("float16 residual stream", graph.Float16ResidualStream, defineTransformerBlock, 2, 9, 256),
	newProbe("split linear layers", graph.SplitLinear, defineTransformerBlock, 2, 9, 256),
	newProbe("direct gradients", graph.DirectGradients, defineBackwardPass, 1, 6, 8, 32),
	newProbe("bfloat16 arithmetic", graph.BFloat16Arithmetic, defineLanguageModelBlock, 1, 16, 128),
	{
		name:         "graph capture",
		optimization: graph.GraphCapture,
		cases: []probeCase{
			{shape: []int{2, 6, 8, 64}, define: defineTrainingStep, warmupRunCount: minCaptureDelay + 2},
		},
	},
}

func newProbe(
	name string, optimization graph.Optimizations, define func(*probeLayers, graph.Value) graph.Value, shape ...int,
) loweringProbe {
	return loweringProbe{name: name, optimization: optimization, cases: []probeCase{{shape: shape, define: define}}}
}

// listProbes omits the optimizations that the provider does not offer.
func (d *Device) listProbes() []loweringProbe {
	return slices.DeleteFunc(slices.Clone(loweringProbes), func(probe loweringProbe) bool {
		return !d.provider.optimizations.Has(probe.optimization)
	})
}

func (p loweringProbe) enable(target graph.Target) graph.Target {
	target.Optimizations |= p.optimization
	if p.configure != nil {
		p.configure(&target)
	}
	return target
}

// listPrecisions returns the precisions in which networks use the lowering. After an overflow in float16, a network's
// weights are cast in the graph.
func (p loweringProbe) listPrecisions(devicePrecision graph.Precision) []graph.Precision {
	switch {
	case p.optimization == graph.BFloat16Arithmetic:
		return []graph.Precision{graph.BFloat16}
	case devicePrecision != graph.Float16:
		return []graph.Precision{devicePrecision}
	case p.optimization == graph.TF32:
		return []graph.Precision{graph.Float16Weights}
	}
	return []graph.Precision{graph.Float16, graph.Float16Weights}
}
