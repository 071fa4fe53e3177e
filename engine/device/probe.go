package device

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"eddy/engine/graph"
)

// Relative errors that rounding explains.
const (
	maxSumError      = 1e-3 // of sums that are rounded to float16 only at their end
	maxLayerError    = 1e-2 // of a few layers in float16 or TF32
	maxBFloat16Error = 3e-2
)

// A ProbeResult is the outcome of comparing one lowering on a GPU with the unoptimized one on the CPU.
type ProbeResult struct {
	Name          string
	RelativeError float64
	Failure       error // nil if the lowering is enabled
}

// verifyFloat32MatMul returns an error if the GPU does not start, or computes a small float32 product wrongly.
func (d *Device) verifyFloat32MatMul(ctx context.Context) error {
	matMulCase := probeCase{shape: []int{1, 16, 16}, define: defineGramMatrix}
	relativeError, err := d.measureRelativeError(ctx, matMulCase, graph.Target{})
	if err == nil && relativeError > maxSumError {
		return errors.New("it computes a small matrix product incorrectly")
	}
	return err
}

// probeTarget starts unoptimized, and enables each lowering that matches the CPU. A GPU that starts may
// still compute wrongly: WebGPU's fused attention is several percent off on some drivers, for example.
func (d *Device) probeTarget(ctx context.Context) (graph.Target, []ProbeResult) {
	precision, precisionResult := d.probePrecision(ctx)
	target := newUnprobedTarget(precision)
	results := []ProbeResult{precisionResult}
	for _, probe := range d.listProbes() {
		candidate := probe.enable(target)
		result := d.runProbe(ctx, probe, candidate)
		if result.Failure == nil {
			target = candidate
		}
		results = append(results, result)
	}
	return target, results
}

// newUnprobedTarget has no lowering that needs a probe.
func newUnprobedTarget(precision graph.Precision) graph.Target {
	target := graph.Target{Precision: precision, PadChannelsTo4: true, UpcastConv: true, UpcastAttention: true}
	return target.WithoutOptimizations()
}

// probePrecision selects float16 arithmetic only if matrix products accumulate in float32. The second case is large
// enough for a kernel that uses matrix units.
func (d *Device) probePrecision(ctx context.Context) (graph.Precision, ProbeResult) {
	result := ProbeResult{Name: "float16 arithmetic"}
	longSums := []probeCase{
		{shape: []int{1, 32, 2048}, define: defineGramMatrix},
		{shape: []int{1, 64, 2048}, define: defineProjection},
	}
	for _, longSum := range longSums {
		relativeError, err := d.measureRelativeError(ctx, longSum, graph.Target{Precision: graph.Float16})
		result.RelativeError = max(result.RelativeError, relativeError)
		if err != nil {
			result.Failure = err
			return graph.Float32, result
		}
		if relativeError > maxSumError {
			result.Failure = newToleranceError(maxSumError)
			return graph.Float16Weights, result
		}
	}
	return graph.Float16, result
}

func (d *Device) runProbe(ctx context.Context, probe loweringProbe, candidate graph.Target) ProbeResult {
	result := ProbeResult{Name: probe.name}
	for _, precision := range probe.listPrecisions(candidate.Precision) {
		candidate.Precision = precision
		tolerance := cmp.Or(probe.tolerance, maxLayerError)
		if precision == graph.BFloat16 {
			tolerance = maxBFloat16Error
		}
		for _, testCase := range probe.cases {
			relativeError, err := d.measureRelativeError(ctx, testCase, candidate)
			result.RelativeError = max(result.RelativeError, relativeError)
			if err == nil && !(relativeError <= tolerance) {
				err = newToleranceError(tolerance)
			}
			if err != nil {
				result.Failure = err
				return result
			}
		}
	}
	return result
}

func newToleranceError(tolerance float64) error {
	return fmt.Errorf("the relative error exceeds %g", tolerance)
}
