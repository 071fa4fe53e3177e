package graph

import (
	"slices"

	"eddy/engine/graph/onnx"
)

const (
	geluOperator     = onnx.MicrosoftPrefix + "Gelu"
	tanhGELUOperator = onnx.MicrosoftPrefix + "FastGelu"
	swishOperator    = onnx.MicrosoftPrefix + "QuickGelu"
)

// An elementwise operation is the ONNX operator of its name.
type elementwise struct {
	operator   string
	attributes onnx.Attributes
}

func (op elementwise) lower(e *emitter, v Value) string {
	if x := v.inputs[0]; v.isSiLU() && e.target.hasGroupNormKernel(x) {
		return x.op.(groupNorm).emitFused(e, x, v)
	}
	isPerSampleVector := len(v.shape) == 2
	// CUDA computes the sigmoid of a negative float16 as 1 − sigmoid(−x), which cancels most digits. An error in a
	// time embedding reaches every token, and such a vector costs nothing in float32.
	if op.operator == swishOperator && e.resolveType(v) != onnx.Float32 && isPerSampleVector {
		return e.emitValue(v.computeInFloat32())
	}
	if op.operator == "Add" {
		if name := e.lowerFusedSum(v); name != "" {
			return name
		}
	}
	return e.emitOp(op.operator, op.attributes, e.emitValues(v.inputs...)...)
}

// Add is v + w. Axes of length 1, and missing leading axes, are broadcast.
func (v Value) Add(w Value) Value { return v.applyBinary("Add", w) }

// Mul is v·w, with broadcasting.
func (v Value) Mul(w Value) Value { return v.applyBinary("Mul", w) }

// Div is v/w, with broadcasting.
func (v Value) Div(w Value) Value { return v.applyBinary("Div", w) }

func (v Value) applyBinary(operator string, w Value) Value {
	return v.applyOp(elementwise{operator: operator}, broadcastShapes(v.shape, w.shape), w)
}

// Sub is v − w, with broadcasting.
func (v Value) Sub(w Value) Value { return v.applyBinary("Sub", w) }

// addOptional is Add for a w that may be absent.
func (v Value) addOptional(w Value) Value {
	if w.isAbsent() {
		return v
	}
	return v.Add(w)
}

// AddScalar is v + c.
func (v Value) AddScalar(c float64) Value {
	if c == 0 {
		return v
	}
	return v.Add(v.graph.addNode(scalar(c), nil))
}

// MulScalar is c·v.
func (v Value) MulScalar(c float64) Value {
	if c == 1 {
		return v
	}
	return v.Mul(v.graph.addNode(scalar(c), nil))
}

func (v Value) applyUnary(operator string) Value {
	return v.applyOp(elementwise{operator: operator}, v.shape)
}

// ReLU is max(v, 0).
func (v Value) ReLU() Value { return v.applyUnary("Relu") }

// Sqrt is the square root.
func (v Value) Sqrt() Value { return v.applyUnary("Sqrt") }

// Tanh is the hyperbolic tangent.
func (v Value) Tanh() Value { return v.applyUnary("Tanh") }

// Sigmoid is 1/(1 + exp(−v)).
func (v Value) Sigmoid() Value { return v.applyUnary("Sigmoid") }

// GELU is v·Φ(v) (Hendrycks and Gimpel 2016).
func (v Value) GELU() Value { return v.applyUnary(geluOperator) }

// TanhGELU is GELU's approximation by tanh.
func (v Value) TanhGELU() Value { return v.applyUnary(tanhGELUOperator) }

// QuickGELU is GELU's approximation v·sigmoid(1.702·v).
func (v Value) QuickGELU() Value { return v.Swish(1.702) }

// SiLU is v·sigmoid(v).
func (v Value) SiLU() Value { return v.Swish(1) }

// Swish is v·sigmoid(beta·v).
func (v Value) Swish(beta float64) Value {
	return v.applyOp(elementwise{operator: swishOperator, attributes: onnx.Attributes{"alpha": beta}}, v.shape)
}

// A positiveMask is 1 where its input is above 0, and otherwise 0.
type positiveMask struct{}

func (positiveMask) lower(e *emitter, v Value) string {
	isPositive := e.emitOp("Greater", nil, e.emitValue(v.inputs[0]), e.emitFilledConstant(e.computeType, 0))
	return e.emitCast(isPositive, e.computeType)
}

type scalar float32

func (c scalar) lower(e *emitter, _ Value) string {
	return e.emitFilledConstant(e.computeType, float32(c))
}

// lowerAsFloat32 keeps a constant that float16 would flush to zero, such as the epsilon of a scaled norm.
func (c scalar) lowerAsFloat32(e *emitter, _ Value) string {
	return e.emitFilledConstant(onnx.Float32, float32(c))
}

func broadcastShapes(a, b Shape) Shape {
	if len(a) < len(b) {
		a, b = b, a
	}
	shape := slices.Clone(a)
	for i, d := range b {
		axis := len(a) - len(b) + i
		if shape[axis].Equal(StaticDim(1)) {
			shape[axis] = d
		}
		isCompatible := d.Equal(StaticDim(1)) || d.Equal(shape[axis])
		Require(isCompatible, "the shapes %v and %v cannot be broadcast", a, b)
	}
	return shape
}
