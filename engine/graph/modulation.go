package graph

// foldModulation removes elementwise passes over the tokens of a transformer, by applying their per-sample vectors
// elsewhere.
func foldModulation(pass *rewritePass, v Value) Value {
	switch {
	case v.hasOperator("Add"):
		return foldIntoLayerNorm(pass, v)
	case v.hasOperator("Mul") && hasOperation[rmsNorm](v.inputs[0]):
		return foldIntoRMSNorm(pass, v)
	case v.hasOperator("Mul"):
		return foldRescalingIntoGate(pass, v)
	}
	return Value{}
}

// foldIntoLayerNorm matches LayerNorm(x)·scale + shift, where the norm has no parameters of its own.
func foldIntoLayerNorm(pass *rewritePass, v Value) Value {
	product := v.inputs[0]
	shift := v.inputs[1]
	if !product.hasOperator("Mul") || len(v.shape) != 3 {
		return Value{}
	}
	norm := product.inputs[0]
	scale := product.inputs[1]
	if hasOperation[castOp](norm) {
		norm = norm.inputs[0]
	}
	perSampleShape := v.shape.withDim(1, StaticDim(1))
	isNonAffineNorm := hasOperation[layerNorm](norm) && norm.inputs[1].isAbsent() && norm.inputs[2].isAbsent()
	isPerSample := scale.shape.Equal(perSampleShape) && shift.shape.Equal(perSampleShape)
	if !isNonAffineNorm || !norm.shape.Equal(v.shape) || !isPerSample {
		return Value{}
	}
	inputs := mapSlice([]Value{norm.inputs[0], scale, shift}, pass.rewrite)
	if norm.isFloat32 && scale.hasOperator("Add") { // 1 + scale loses the low bits of scale in float16
		inputs[1] = scale.withInputs(mapSlice(inputs[1].inputs, Value.CastToFloat32))
	}
	return norm.withInputs(inputs).withFloat32(v.isFloat32)
}

// foldIntoRMSNorm matches RMSNorm(x)·scale, where scale is one vector per sample.
func foldIntoRMSNorm(pass *rewritePass, v Value) Value {
	norm := v.inputs[0]
	scale := v.inputs[1]
	if len(v.shape) != 3 || !norm.shape.Equal(v.shape) || !scale.shape.Equal(v.shape.withDim(1, StaticDim(1))) {
		return Value{}
	}
	foldedScale := pass.rewrite(scale).Mul(pass.rewrite(norm.inputs[1]))
	return norm.withInputs([]Value{pass.rewrite(norm.inputs[0]), foldedScale})
}

// foldRescalingIntoGate matches gate·rescaling(x) in float32, where the gate is smaller than x.
func foldRescalingIntoGate(pass *rewritePass, v Value) Value {
	rescaled, gate := v.orderBySize()
	if !v.isFloat32 || !hasOperation[rescaling](rescaled) || gate.shape.Equal(v.shape) {
		return Value{}
	}
	return pass.rewrite(rescaled.inputs[0]).Mul(pass.rewrite(gate).applyOp(rescaled.op, gate.shape))
}
