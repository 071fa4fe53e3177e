package graph

import (
	"fmt"
	"slices"

	"eddy/engine/tensor"
)

// residualScale is the factor by which float16 stores a wide-range stream. The stream of SDXL's VAE peaks near
// 500,000, and the float16 maximum is 65,504. A power of two adds no rounding.
const residualScale = 1.0 / 64

type wideRange struct{}

// MarkWideRange marks v as the start of a residual stream that may exceed the range of float16.
// In float16 the stream is stored scaled down, which the norms that read it undo.
func (v Value) MarkWideRange() Value { return v.applyOp(wideRange{}, v.shape) }

func (wideRange) lower(e *emitter, v Value) string { return e.emitValue(v.inputs[0]) }

// A streamScaler rewrites a graph so that each value of a wide-range stream holds residualScale times its value,
// in float16.
type streamScaler struct {
	inStream     map[Value]bool
	scaledValues map[Value]Value // by original value
}

// scaleResidualStreams leaves the float32 streams as they are, unless downcastsFloat32 is set.
func scaleResidualStreams(outputs []Value, downcastsFloat32 bool) []Value {
	startsStream := func(v Value) bool {
		return hasOperation[wideRange](v) && (downcastsFloat32 || !v.isFloat32)
	}
	order, _ := sortTopologically(outputs...)
	if !slices.ContainsFunc(order, startsStream) {
		return outputs
	}
	scaler := streamScaler{inStream: map[Value]bool{}, scaledValues: map[Value]Value{}}
	for _, v := range order {
		readsStream := slices.ContainsFunc(v.inputs, func(input Value) bool { return scaler.inStream[input] })
		scaler.inStream[v] = startsStream(v) || readsStream && v.commutesWithScaling()
	}
	return applyRule(outputs, scaler.rewriteUnscaled)
}

// commutesWithScaling reports whether scaling the data inputs and any bias of v scales v alike.
func (v Value) commutesWithScaling() bool {
	switch v.op.(type) {
	case linear, conv, reshape, upsample, slice, concat:
		return true
	}
	return v.hasOperator("Add")
}

// rewriteUnscaled is the rule for a consumer that needs the true value of v.
func (s streamScaler) rewriteUnscaled(pass *rewritePass, v Value) Value {
	if s.inStream[v] {
		return s.rewriteScaled(pass, v).withFloat32(v.isFloat32).MulScalar(1 / residualScale)
	}
	norm := scaleEpsilon(v.op)
	if norm == nil || !s.inStream[v.inputs[0]] {
		return Value{}
	}
	parameters := mapSlice(v.inputs[1:], func(parameter Value) Value {
		return pass.rewrite(parameter).CastToComputeType()
	})
	return s.rewriteScaled(pass, v.inputs[0]).applyOp(norm, v.shape, parameters...).withFloat32(v.isFloat32)
}

// scaleEpsilon returns the norm that gives the result of op for a scaled input, or nil if op is no such norm.
func scaleEpsilon(op operation) operation {
	const varianceScale = residualScale * residualScale
	switch norm := op.(type) {
	case groupNorm:
		return groupNorm{groupCount: norm.groupCount, epsilon: norm.epsilon * varianceScale}
	case layerNorm:
		return layerNorm{epsilon: norm.epsilon * varianceScale}
	case rmsNorm:
		return rmsNorm{epsilon: norm.epsilon * varianceScale}
	}
	return nil
}

// rewriteScaled returns residualScale·v. It folds the factor into weights where possible, so that v is never computed.
func (s streamScaler) rewriteScaled(pass *rewritePass, v Value) Value {
	if v.isAbsent() {
		return v
	}
	if _, ok := s.scaledValues[v]; !ok {
		s.scaledValues[v] = s.buildScaled(pass, v)
	}
	return s.scaledValues[v]
}

func (s streamScaler) buildScaled(pass *rewritePass, v Value) Value {
	scale := func(input Value) Value { return s.rewriteScaled(pass, input) }
	switch {
	case v.isStored():
		return v.applyOp(storedScaling{factor: residualScale}, v.shape)
	case hasOperation[wideRange](v):
		return scale(v.inputs[0])
	case v.isWeightedLayer() && s.inStream[v.inputs[0]]:
		return v.withInputs([]Value{scale(v.inputs[0]), pass.rewrite(v.inputs[1]), scale(v.inputs[2])})
	case v.isWeightedLayer():
		return v.withInputs([]Value{pass.rewrite(v.inputs[0]), scale(v.inputs[1]), scale(v.inputs[2])})
	case v.commutesWithScaling():
		return v.withInputs(mapSlice(v.inputs, scale))
	case v.isUpcast():
		return pass.rewrite(v.inputs[0]).MulScalar(residualScale)
	case v.hasOperator("Mul"):
		if branch, gate := v.orderBySize(); branch.isUpcast() {
			return pass.rewrite(branch.inputs[0]).Mul(pass.rewrite(gate).MulScalar(residualScale).CastToComputeType())
		}
	}
	return pass.rewrite(v).MulScalar(residualScale).CastToComputeType()
}

// A storedScaling multiplies a stored tensor by factor.
type storedScaling struct {
	factor float64
	storedOnly
}

func (s storedScaling) formatKey() string { return fmt.Sprintf("scale(%g)", s.factor) }

func (s storedScaling) fold(t tensor.Tensor, _ []int) tensor.Tensor { return t.Scale(s.factor) }
