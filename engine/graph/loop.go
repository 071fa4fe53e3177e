package graph

import (
	"slices"

	"eddy/engine/graph/onnx"
)

// A loop runs its body on each slice of its inputs along their first axis, and stacks the results.
type loop struct {
	placeholders []Value // one per input
	body         Value
}

// A placeholder represents the current slice of one input in a loop's body.
type placeholder struct{}

func (placeholder) lower(*emitter, Value) string { panic("a placeholder is read outside its loop") }

// buildLoop returns a loop over inputs. Loop-invariant values that the body reads are computed once, before the loop.
func buildLoop(buildBody func(placeholders []Value) Value, inputs ...Value) Value {
	placeholders := mapSlice(inputs, func(v Value) Value { return v.graph.addNode(placeholder{}, v.shape[1:]) })
	op := loop{placeholders: placeholders, body: buildBody(placeholders)}
	return inputs[0].graph.addNode(op, slices.Concat(inputs[0].shape[:1], op.body.shape), inputs...)
}

func (l loop) lower(e *emitter, v Value) string {
	if e.target.usesTiling() {
		return l.emitScan(e, v)
	}
	for i, current := range l.placeholders { // there is one tile, so the body is inlined
		if table, ok := v.inputs[i].op.(indexTable); ok { // a GPU cannot reshape integers
			e.emittedNames[current] = table.lower(e, current)
		} else {
			e.emittedNames[current] = e.emitValue(v.inputs[i].reshapeUnchecked(current.shape...))
		}
	}
	return e.emitValue(l.body.reshapeUnchecked(v.shape...))
}

// emitScan emits the body as the subgraph of an ONNX Scan.
func (l loop) emitScan(e *emitter, v Value) string {
	inputs := e.emitValues(v.inputs...)
	l.hoistInvariants(e, l.body, map[Value]bool{})
	outer := e.model.Graph
	e.model.Nodes = nil
	e.model.ValueInfos = nil

	var body onnx.Graph
	for i, current := range l.placeholders {
		dataType := e.computeType
		if hasOperation[indexTable](v.inputs[i]) {
			dataType = onnx.Int64
		}
		name := e.emitOnce(current, func() string { return e.newName("slice") })
		body.Inputs = append(body.Inputs, newValueInfo(name, dataType, current.shape))
	}
	body.Outputs = []onnx.ValueInfo{newValueInfo(e.emitValue(l.body), e.computeType, l.body.shape)}
	body.Nodes = e.model.Nodes
	body.ValueInfos = e.model.ValueInfos[:len(e.model.ValueInfos)-1] // the last is the output

	e.model.Nodes = outer.Nodes
	e.model.ValueInfos = outer.ValueInfos
	return e.emitOp("Scan", onnx.Attributes{"body": body, "num_scan_inputs": len(inputs)}, inputs...)
}

// hoistInvariants reports whether v depends on a placeholder. If so, it emits the inputs of v that do not.
func (l loop) hoistInvariants(e *emitter, v Value, isVariant map[Value]bool) bool {
	if cached, ok := isVariant[v]; ok || v.isAbsent() || e.emittedNames[v] != "" {
		return cached
	}
	isInputVariant := mapSlice(v.inputs, func(input Value) bool { return l.hoistInvariants(e, input, isVariant) })
	isVariant[v] = slices.Contains(l.placeholders, v) || slices.Contains(isInputVariant, true)
	for i, input := range v.inputs {
		if isVariant[v] && !isInputVariant[i] {
			e.emitValue(input)
		}
	}
	return isVariant[v]
}
