package graph

import (
	"slices"
)

// ComputeGradients returns ∂loss/∂v for each v in wrt, given dy = ∂loss/∂y, by reverse-mode differentiation
// (Linnainmaa 1970). The gradient is absent for a v that y does not depend on.
func ComputeGradients(y, dy Value, wrt ...Value) []Value {
	return backpropagate(y, dy, wrt, func(v Value) Value { return v })
}

// ComputeCheckpointedGradients is ComputeGradients with gradient checkpointing (Chen et al. 2016). It retains only the
// inputs of the norms from the forward pass, and recomputes the other activations when they are needed.
func ComputeCheckpointedGradients(y, dy Value, wrt ...Value) []Value {
	y.graph.hasRecomputation = true
	order, consumerCounts := sortTopologically(y)
	checkpoints := map[Value]Value{}
	for _, v := range order {
		switch v.op.(type) {
		case layerNorm, groupNorm:
			checkpoints[v.inputs[0]] = v.inputs[0]
		case rmsNorm:
			if consumerCounts[v.inputs[0]] > 1 { // a residual stream, and not a head or the output of a branch
				checkpoints[v.inputs[0]] = v.inputs[0]
			}
		}
	}
	recompute := newSubstituter(checkpoints)
	return backpropagate(y, dy, wrt, func(v Value) Value {
		if recompute(v) == v {
			return v.withInputs(mapSlice(v.inputs, recompute))
		}
		return recompute(v)
	})
}

// backpropagate applies the gradient rules from y backward. Each rule reads the forward pass through getActivation.
func backpropagate(y, dy Value, wrt []Value, getActivation func(Value) Value) []Value {
	if y.graph.outputs == nil { // lowering also differentiates, and must not modify the graph
		y.graph.hasGradients = true
	}
	order, _ := sortTopologically(y)
	requiresGradient := map[Value]bool{}
	for _, v := range wrt {
		requiresGradient[v] = true
	}
	hasDifferentiatedInput := func(v Value) bool {
		return slices.ContainsFunc(v.inputs, func(input Value) bool { return requiresGradient[input] })
	}
	for _, v := range order {
		requiresGradient[v] = requiresGradient[v] || hasDifferentiatedInput(v)
	}
	partialGradients := map[Value][]Value{y: {dy}}
	for _, v := range slices.Backward(order) {
		if !hasDifferentiatedInput(v) {
			continue
		}
		for i, gradient := range computeInputGradients(getActivation(v), sumGradients(partialGradients[v])) {
			if input := v.inputs[i]; requiresGradient[input] {
				Require(!gradient.isAbsent(), "input %d of %T has no gradient", i, v.op)
				partialGradients[input] = append(partialGradients[input], gradient)
			}
		}
	}
	return mapSlice(wrt, func(v Value) Value { return sumGradients(partialGradients[v]) })
}

// sumGradients sums the partial gradients from the consumers of one value. Gradients of slices that partition the
// value are concatenated instead of being padded with zeros and added.
func sumGradients(gradients []Value) (sum Value) {
	if parts, axis := matchPartition(gradients); parts != nil {
		return Concat(axis, parts...).reshapeUnchecked(gradients[0].shape...)
	}
	for _, gradient := range gradients {
		sum = gradient.addOptional(sum)
	}
	return sum
}

// matchPartition returns the unpadded gradients in order, if all are pads whose inputs cover one axis without overlap.
// Otherwise parts is nil.
func matchPartition(gradients []Value) (parts []Value, axis int) {
	end := StaticDim(0)
	for range gradients {
		index := slices.IndexFunc(gradients, func(gradient Value) bool {
			op, ok := gradient.op.(pad)
			return ok && op.start.Equal(end) && (parts == nil || op.axis == axis)
		})
		if index < 0 {
			return nil, 0
		}
		axis = gradients[index].op.(pad).axis
		part := gradients[index].inputs[0]
		parts = append(parts, part)
		end = end.Add(part.Dim(axis))
	}
	if parts == nil || !end.Equal(gradients[0].Dim(axis)) {
		return nil, 0
	}
	return parts, axis
}
