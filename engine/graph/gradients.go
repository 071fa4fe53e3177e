package graph

import (
	"math"
	"slices"
)

// computeInputGradients is the table of gradient rules. Given dy = ∂loss/∂v, it returns ∂loss/∂input for the leading
// inputs of v. Gradients that nothing reads are never lowered.
func computeInputGradients(v, dy Value) []Value {
	x := v.inputs[0]
	averageChannels := func(v Value) Value { return v.reduceMean(-1) }
	switch op := v.op.(type) {
	case elementwise:
		return op.backward(v, dy)
	case matMul:
		return op.backward(x, v.inputs[1], dy)
	case linear:
		dx := dy.applyOp(linearInputGradient{}, x.shape, v.inputs[1])
		dw := dy.flattenToMatrix().applyMatMul(matMul{transposeA: true}, x.flattenToMatrix())
		return []Value{dx, dw, dy.sumToShapeOf(v.inputs[2])}
	case conv:
		dx := dy.applyOp(convInputGradient{conv: op}, x.shape, v.inputs[1])
		dw := dy.applyOp(convKernelGradient{conv: op}, v.inputs[1].shape, x)
		return []Value{dx, dw, dy.sumToShapeOf(v.inputs[2])}
	case attention:
		return op.backward(v, dy)
	case softmax:
		return []Value{dy.Sub(dy.Mul(v).reduceSum(-1)).Mul(v)}
	case rotaryEmbedding:
		return []Value{dy.ApplyRoPE(v.inputs[1], v.inputs[2].MulScalar(-1))}
	case layerNorm:
		return normRule{shape: x.shape, epsilon: op.epsilon, isCentered: true, mean: averageChannels}.backward(v, dy)
	case rmsNorm:
		return normRule{shape: x.shape, epsilon: op.epsilon, mean: averageChannels}.backward(v, dy)
	case groupNorm:
		shape := Shape{x.Dim(0), x.Dim(1).Mul(x.Dim(2)), x.Dim(3)}
		return normRule{shape: shape, epsilon: op.epsilon, isCentered: true, mean: op.computeGroupMean}.backward(v, dy)
	case castOp:
		return []Value{dy.withFloat32(x.isFloat32)}
	case wideRange:
		return []Value{dy}
	case rescaling:
		return []Value{dy.applyOp(op, dy.shape)}
	case reshape:
		return []Value{dy.reshapeUnchecked(x.shape...)}
	case transpose:
		return []Value{dy.Transpose(op.invertPermutation()...)}
	case concat:
		return dy.splitLike(op.axis, v.inputs)
	case slice:
		return []Value{dy.applyOp(pad(op), x.shape)}
	case upsample:
		return []Value{op.backward(x, dy)}
	case gather:
		return []Value{op.backward(v, dy)}
	}
	Require(false, "%T has no gradient", v.op)
	return nil
}

func (op elementwise) backward(v, dy Value) []Value {
	x := v.inputs[0]
	switch op.operator {
	case "Add":
		return []Value{dy.sumToShapeOf(x), dy.sumToShapeOf(v.inputs[1])}
	case "Mul":
		return []Value{dy.Mul(v.inputs[1]).sumToShapeOf(x), dy.Mul(x).sumToShapeOf(v.inputs[1])}
	case "Relu":
		return []Value{dy.Mul(x.applyOp(positiveMask{}, x.shape))}
	case "Tanh":
		return []Value{dy.Sub(dy.Mul(v).Mul(v))}
	case "Sigmoid":
		return []Value{dy.Mul(v.Sub(v.Mul(v)))}
	case geluOperator: // the derivative is Φ(x) + x·φ(x)
		density := x.Mul(x).MulScalar(-0.5).applyUnary("Exp").MulScalar(1 / math.Sqrt(2*math.Pi))
		cumulative := x.MulScalar(1 / math.Sqrt2).applyUnary("Erf").MulScalar(0.5).AddScalar(0.5)
		return []Value{dy.Mul(cumulative.Add(x.Mul(density)))}
	case tanhGELUOperator: // the function is x·sigmoid(a·x + b·x³)
		a := 2 * math.Sqrt(2/math.Pi)
		quadraticTerm := x.CastToFloat32().Mul(x).MulScalar(0.044715 * a)
		z := quadraticTerm.AddScalar(a).Mul(x)
		scaledSlope := quadraticTerm.MulScalar(3).AddScalar(a).Mul(x)
		return []Value{dy.Mul(differentiateSigmoidGate(z, scaledSlope).CastToComputeType())}
	case swishOperator:
		z := x.MulScalar(op.attributes["alpha"].(float64))
		return []Value{dy.Mul(differentiateSigmoidGate(z, z))}
	}
	Require(false, "%s has no gradient", op.operator)
	return nil
}

// differentiateSigmoidGate returns the derivative of x·sigmoid(z), given z and scaledSlope = x·dz/dx.
func differentiateSigmoidGate(z, scaledSlope Value) Value {
	gate := z.Sigmoid()
	return gate.Sub(gate.Mul(gate)).Mul(scaledSlope).Add(gate)
}

func (op matMul) backward(a, b, dy Value) []Value {
	Require(!op.transposeA, "a matrix product with a transposed left operand has no gradient")
	da := dy.applyMatMul(matMul{transposeB: !op.transposeB}, b)
	db := a.applyMatMul(matMul{transposeA: true}, dy)
	if op.transposeB {
		db = dy.applyMatMul(matMul{transposeA: true}, a)
	}
	return []Value{da.sumToShapeOf(a), db.sumToShapeOf(b)}
}

func (op upsample) backward(x, dy Value) Value {
	factor := StaticDim(op.factor)
	rowSums := dy.reshapeUnchecked(x.Dim(0).Mul(x.Dim(1)), factor, dy.Dim(2).Mul(x.Dim(3))).reduceSum(1)
	blockSums := rowSums.reshapeUnchecked(x.shape[:3].countElements(), factor, x.Dim(3)).reduceSum(1)
	return blockSums.reshapeUnchecked(x.shape...)
}

// A normRule is the gradient rule of x̂·scale + bias, where x̂ = (x − μ)/σ.
type normRule struct {
	shape      Shape // of the argument of mean
	epsilon    float64
	isCentered bool              // false if μ is 0
	mean       func(Value) Value // averages the elements that are normalized together
}

func (r normRule) backward(v, dy Value) []Value {
	x := v.inputs[0].reshapeUnchecked(r.shape...).CastToFloat32()
	scale := v.inputs[1]
	bias := v.inputs[len(v.inputs)-1]
	dy = dy.reshapeUnchecked(r.shape...).CastToFloat32()
	gradient := dy
	if !scale.isAbsent() {
		gradient = dy.Mul(scale)
	}
	if r.isCentered {
		x = x.Sub(r.mean(x))
		gradient = gradient.Sub(r.mean(gradient))
	}
	inverseStd := r.mean(x.Mul(x)).AddScalar(r.epsilon).Sqrt().applyUnary("Reciprocal")
	normalized := x.Mul(inverseStd)
	projection := normalized.Mul(r.mean(gradient.Mul(normalized)))
	dx := gradient.Sub(projection).Mul(inverseStd).withFloat32(v.isFloat32).reshapeUnchecked(v.shape...)
	scaleGradient := dy.Mul(normalized).sumToShapeOf(scale).CastToComputeType()
	biasGradient := dy.sumToShapeOf(bias).CastToComputeType()
	return []Value{dx, scaleGradient, biasGradient}[:len(v.inputs)] // RMSNorm has no bias
}

// sumToShapeOf sums v over the axes along which w was broadcast to the shape of v.
func (v Value) sumToShapeOf(w Value) Value {
	if w.isAbsent() {
		return w
	}
	one := StaticDim(1)
	targetShape := slices.Concat(slices.Repeat(Shape{one}, len(v.shape)-len(w.shape)), w.shape)
	for start := range targetShape {
		end := start
		for end < len(targetShape) && targetShape[end].Equal(one) {
			end++
		}
		repeatCount := v.shape[start:end].countElements()
		if repeatCount.Equal(one) {
			continue
		}
		grouped := v.Reshape(v.shape[:start].countElements(), repeatCount, v.shape[end:].countElements())
		v = grouped.reduceSum(1).Reshape(slices.Concat(targetShape[:end], v.shape[end:])...)
	}
	return v.reshapeUnchecked(w.shape...)
}

func (t transpose) invertPermutation() []int {
	inverse := make([]int, len(t.axes))
	for i, axis := range t.axes {
		inverse[axis] = i
	}
	return inverse
}
