package graph

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"eddy/engine/graph/onnx"
	"eddy/engine/tensor"
)

// Lower translates g to ONNX operators. Inputs and outputs are float32 for every compute type.
//
// Every dimension and table that depends on the symbol values becomes an additional input, which a FeedBuilder fills.
// One session therefore serves all sizes, without shape arithmetic that would fall back from a GPU to the CPU.
func (g *Graph) Lower(target Target) *Program {
	outputs := g.optimize(target)
	program := &Program{
		graph:            g,
		target:           target,
		tensors:          map[string]tensorInfo{},
		layoutTransposes: map[string]bool{},
	}
	e := &emitter{
		Program:      program,
		computeType:  target.Precision.computeType(),
		emittedNames: map[any]string{},
		consumers:    buildConsumerIndex(outputs),
		fusedOutputs: map[Value]string{},
		isOffloaded:  map[string]bool{},
	}
	for _, v := range outputs {
		name := e.emitCast(e.emitValue(v), onnx.Float32)
		e.model.Outputs = append(e.model.Outputs, newValueInfo(name, onnx.Float32, v.shape))
	}
	// Of the nodes that are ready, ONNX Runtime runs the one listed last. Reversing them preserves the emission order,
	// in which nothing is computed before it is needed.
	slices.Reverse(e.model.Nodes)
	e.Weights = e.Weights.sortByName()
	return e.Program
}

// An emitter is a Program under construction.
type emitter struct {
	*Program
	computeType  onnx.DataType
	emittedNames map[any]string
	nameCount    int

	consumers    consumerIndex
	fusedOutputs map[Value]string // the norms that the kernel of their input has computed

	isOffloaded      map[string]bool // by weight name
	offloadableBytes float64         // of the matrices in isOffloaded
}

func (e *emitter) newName(prefix string) string {
	e.nameCount++
	return fmt.Sprint(prefix, "_", e.nameCount)
}

// emitOnce calls emit the first time that key is requested, and returns the name that emit returned.
func (e *emitter) emitOnce(key any, emit func() string) string {
	if _, ok := e.emittedNames[key]; !ok {
		e.emittedNames[key] = emit()
	}
	return e.emittedNames[key]
}

// emitValue lowers v once and returns its name, or "" if v is absent.
func (e *emitter) emitValue(v Value) string {
	if v.isAbsent() {
		return ""
	}
	return e.emitOnce(v, func() string {
		if w, ok := v.foldToWeight(); ok {
			return e.recordTensor(w.lower(e, v), e.resolveType(v), v.shape)
		}
		name := e.recordTensor(v.op.lower(e, v), e.resolveType(v), v.shape)
		if len(v.inputs) > 0 { // ONNX Runtime fuses and reuses memory only where it knows that shapes agree
			e.emitOnce(name, func() string {
				e.model.ValueInfos = append(e.model.ValueInfos, newValueInfo(name, e.resolveType(v), v.shape))
				return name
			})
		}
		return name
	})
}

func (e *emitter) emitValues(values ...Value) []string { return mapSlice(values, e.emitValue) }

func (e *emitter) emitOp(operator string, attributes onnx.Attributes, inputs ...string) string {
	name := e.newName(strings.TrimPrefix(operator, onnx.MicrosoftPrefix))
	e.addNode(operator, attributes, inputs, []string{name})
	return name
}

func (e *emitter) addNode(operator string, attributes onnx.Attributes, inputs, outputs []string) {
	for inputs[len(inputs)-1] == "" {
		inputs = inputs[:len(inputs)-1]
	}
	node := onnx.Node{Operator: operator, Inputs: inputs, Outputs: outputs, Attributes: attributes}
	e.model.Nodes = append(e.model.Nodes, node)
}

func (e *emitter) emitCast(x string, to onnx.DataType) string {
	return e.emitOp("Cast", onnx.Attributes{"to": int(to)}, x)
}

func (e *emitter) emitTranspose(x string, axes ...int) string {
	return e.emitOp("Transpose", onnx.Attributes{"perm": axes}, x)
}

// emitChannelsFirst computes y from x with an NCHW operator. ONNX Runtime cancels the transposes and selects each
// device's layout.
func (e *emitter) emitChannelsFirst(x, y Value, apply func(x string) string) string {
	input := e.recordTensor(e.emitTranspose(e.emitValue(x), 0, 3, 1, 2), e.resolveType(x), x.shape)
	result := e.recordTensor(apply(input), e.resolveType(y), y.shape)
	output := e.emitTranspose(result, 0, 2, 3, 1)
	e.layoutTransposes[input] = true
	e.layoutTransposes[output] = true
	return output
}

func (e *emitter) emitConstant(dataType onnx.DataType, shape []int, data []byte) string {
	return e.emitOnce(fmt.Sprint(dataType, shape, string(data)), func() string {
		name := fmt.Sprint("constant_", len(e.model.Constants))
		constant := onnx.Constant{Name: name, Type: dataType, Shape: shape, Data: data}
		e.model.Constants = append(e.model.Constants, constant)
		return name
	})
}

func (e *emitter) emitFilledConstant(dataType onnx.DataType, value float32, shape ...int) string {
	return e.emitConstant(dataType, shape, dataType.Encode(tensor.Full(float64(value), shape...).Data))
}

// emitDims returns an int64 vector of dims: a constant if all are static, and otherwise a model input.
func (e *emitter) emitDims(dims ...Dim) string {
	resolveDims := func(symbols SymbolValues) []int64 {
		return mapSlice(dims, func(d Dim) int64 { return int64(symbols.ResolveDim(d)) })
	}
	if !slices.ContainsFunc(dims, func(d Dim) bool { return !d.isStatic() }) {
		data, _ := binary.Append(nil, binary.LittleEndian, resolveDims(nil))
		return e.emitConstant(onnx.Int64, []int{len(dims)}, data)
	}
	buildFeed := func(_ Inputs, symbols SymbolValues) Feed {
		return Feed{Shape: []int{len(dims)}, Ints: resolveDims(symbols), HostOnly: true}
	}
	return e.emitOnce(fmt.Sprint(dims), func() string {
		return e.emitInput("lengths", onnx.Int64, StaticShape(len(dims)), feeder{build: buildFeed, isShapeOnly: true})
	})
}

func (e *emitter) emitInput(prefix string, dataType onnx.DataType, shape Shape, source feeder) string {
	name := fmt.Sprint(prefix, "_", len(e.feeders))
	e.model.Inputs = append(e.model.Inputs, newValueInfo(name, dataType, shape))
	e.feeders = append(e.feeders, source)
	return e.recordTensor(name, dataType, shape)
}

// lower upcasts the weight separately for each value that refers to it. With a shared Cast, a backward pass would
// retain every float32 copy.
func (w weight) lower(e *emitter, v Value) string {
	storageType := w.registerConstant(e, v)
	name := e.emitUpload(w, v, storageType)
	if storageType == onnx.Float16 && e.computeType != storageType {
		return e.emitCast(name, e.computeType)
	}
	return name
}

// registerConstant adds the weight to the model's constants once, and returns its storage type.
func (w weight) registerConstant(e *emitter, v Value) onnx.DataType {
	storageType := e.target.Precision.selectStorageType(v.shape)
	switch v.op.(type) {
	case int8Weights:
		storageType = onnx.Int8
	case blockCodes:
		storageType = onnx.Uint8
	case storedFloat32:
		storageType = onnx.Float32
	}
	e.emitOnce(w.name, func() string {
		e.Weights = e.Weights.appendTransform(weightTransform{
			Name: w.name, Type: storageType, Shape: v.shape.resolve(nil),
			weight:        w,
			constantIndex: len(e.model.Constants),
		})
		e.model.Constants = append(e.model.Constants, e.Weights[len(e.Weights)-1].Constant)
		return e.recordTensor(w.name, storageType, v.shape)
	})
	return storageType
}

func newValueInfo(name string, dataType onnx.DataType, shape Shape) onnx.ValueInfo {
	return onnx.ValueInfo{Name: name, Type: dataType, Shape: mapSlice(shape, Dim.String)}
}
