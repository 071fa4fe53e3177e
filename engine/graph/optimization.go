package graph

// Optimizations is a set of lowerings that are faster on a GPU than the unoptimized ones. Each computes the same
// function, up to rounding.
type Optimizations uint

const (
	// ChannelsLastConv runs convolutions in the NHWC layout.
	ChannelsLastConv Optimizations = 1 << iota
	// TF32 rounds the factors of float32 matrix products and convolutions to 10 mantissa bits, for tensor cores.
	TF32
	// BFloat16Arithmetic allows the precision BFloat16.
	BFloat16Arithmetic
	// FusedBiasAdd adds a layer's bias and a residual in one kernel.
	FusedBiasAdd
	// FusedSkipLayerNorm adds them in the kernel of the LayerNorm that follows.
	FusedSkipLayerNorm
	// FusedSkipGroupNorm adds them in the kernel of the GroupNorm that follows.
	FusedSkipGroupNorm
	// FusedGEGLU computes the bias, split, GELU and product of a GEGLU in one kernel.
	FusedGEGLU
	// FoldedModulation applies the scale and shift of adaptive layer norm as the norm's own parameters.
	FoldedModulation
	// Float16ResidualStream stores a wide-range float32 stream in float16, scaled down, in a graph without gradients.
	Float16ResidualStream
	// SplitLinear gives each slice of a linear layer's output, and each part of its input, a product of its own.
	SplitLinear
	// WinogradConv computes wide 3×3 convolutions as matrix products, with a quarter of the multiplications.
	WinogradConv
	// DirectGradients computes the gradients of attention and convolution by formulas with fewer passes over memory.
	DirectGradients
	// GraphCapture replays repeated runs as a CUDA graph.
	GraphCapture
)

// Has reports whether o includes all of required.
func (o Optimizations) Has(required Optimizations) bool { return o&required == required }

// WithoutOptimizations returns t with the unoptimized lowering: without its fused kernels and other optimizations.
func (t Target) WithoutOptimizations() Target {
	t.Optimizations = 0
	t.UnfusedAttention = true
	t.GroupNormSizeMultiple = 0
	return t.LimitPrecision(t.Precision)
}

// LimitPrecision returns t with the fastest precision that it supports up to limit. A limit of Float32 excludes TF32.
// Quantized weights exclude bfloat16, in which their scales and the dequantized values would lose too many bits.
func (t Target) LimitPrecision(limit Precision) Target {
	t.Precision = min(t.Precision, limit)
	if t.Precision == BFloat16 && (!t.Optimizations.Has(BFloat16Arithmetic) || t.WeightBits > 0) {
		t.Precision = Float16Weights
	}
	if limit == Float32 {
		t.Optimizations &^= TF32
	}
	return t
}

// optimize returns the outputs of g after the rewrites that target enables.
func (g *Graph) optimize(target Target) []Value {
	outputs := g.outputs
	if target.Optimizations.Has(FoldedModulation) {
		outputs = applyRule(outputs, foldModulation)
	}
	if target.Precision == Float16 {
		downcastsFloat32 := target.Optimizations.Has(Float16ResidualStream) && !g.hasGradients
		outputs = scaleResidualStreams(outputs, downcastsFloat32)
	}
	if target.Optimizations&fusedBiasKernels != 0 {
		outputs = applyRule(outputs, separateBias)
	}
	if target.Optimizations.Has(FusedGEGLU) {
		outputs = applyRule(outputs, fuseGEGLU)
	}
	// A backward pass reads each matrix in full, so splitting would store it twice.
	if target.Optimizations.Has(SplitLinear) && !g.hasGradients {
		outputs = applyRule(outputs, splitLinear)
	}
	return outputs
}

// SupportsBFloat16 reports whether CUDA has a bfloat16 kernel for every operation of g.
func (g *Graph) SupportsBFloat16() bool {
	order, _ := sortTopologically(g.outputs...)
	for _, v := range order {
		switch v.op.(type) {
		case conv, groupNorm, pad, positiveMask:
			if !v.isFloat32 {
				return false
			}
		}
	}
	return true
}
