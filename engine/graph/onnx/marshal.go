package onnx

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// Marshal returns the content of the model's ONNX file.
func (m Model) Marshal() []byte {
	graph := m.marshal()
	for _, constant := range m.Constants {
		graph = graph.appendBytes(graphInitializer, constant.marshal())
	}
	return message{}.appendInts(modelVersion, irVersion).appendBytes(modelGraph, graph).
		appendBytes(modelOpset, message{}.appendStrings(opsetDomain, "").appendInts(opsetVersion, opset)).
		appendBytes(modelOpset, message{}.appendStrings(opsetDomain, microsoftDomain).appendInts(opsetVersion, 1))
}

func (g Graph) marshal() message {
	m := message{}.appendStrings(graphName, "eddy")
	for _, node := range g.Nodes {
		m = m.appendBytes(graphNode, node.marshal())
	}
	return m.appendValueInfos(graphInput, g.Inputs).
		appendValueInfos(graphOutput, g.Outputs).
		appendValueInfos(graphValue, g.ValueInfos)
}

func (n Node) marshal() message {
	operator, isContribOperator := strings.CutPrefix(n.Operator, MicrosoftPrefix)
	m := message{}.appendStrings(nodeInput, n.Inputs...).appendStrings(nodeOutput, n.Outputs...)
	m = m.appendStrings(nodeName, n.Outputs[0]).appendStrings(nodeOperator, operator)
	for _, name := range slices.Sorted(maps.Keys(n.Attributes)) {
		m = m.appendBytes(nodeAttribute, marshalAttribute(name, n.Attributes[name]))
	}
	if isContribOperator {
		m = m.appendStrings(nodeDomain, microsoftDomain)
	}
	return m
}

func marshalAttribute(name string, value any) message {
	const ( // AttributeProto.AttributeType
		floatType  = 1
		intType    = 2
		stringType = 3
		graphType  = 5
		intsType   = 7
	)
	m := message{}.appendStrings(attributeName, name)
	switch v := value.(type) {
	case float64:
		return m.appendInts(attributeType, floatType).appendFloat(attributeFloat, v)
	case bool:
		if v {
			return marshalAttribute(name, 1)
		}
		return marshalAttribute(name, 0)
	case int:
		return m.appendInts(attributeType, intType).appendInts(attributeInt, v)
	case string:
		return m.appendInts(attributeType, stringType).appendStrings(attributeText, v)
	case Graph:
		return m.appendInts(attributeType, graphType).appendBytes(attributeGraph, v.marshal())
	case []int:
		return m.appendInts(attributeType, intsType).appendInts(attributeInts, v...)
	}
	panic(fmt.Sprintf("onnx: attribute %s is a %T", name, value))
}

func (m message) appendValueInfos(field protowire.Number, values []ValueInfo) message {
	for _, v := range values {
		m = m.appendBytes(field, v.marshal())
	}
	return m
}

func (v ValueInfo) marshal() message {
	if v.Shape == nil {
		return marshalValueInfo(v.Name, v.Type, nil)
	}
	var shape message
	for _, dim := range v.Shape {
		if size, err := strconv.Atoi(dim); err == nil {
			shape = shape.appendBytes(shapeAxis, message{}.appendInts(axisSize, size))
		} else {
			shape = shape.appendBytes(shapeAxis, message{}.appendStrings(axisName, dim))
		}
	}
	return marshalValueInfo(v.Name, v.Type, message{}.appendBytes(typeShape, shape))
}

// marshalValueInfo encodes the ValueInfoProto of a tensor. shape is the encoded shape field, or nil.
func marshalValueInfo(name string, dataType DataType, shape message) message {
	tensor := append(message{}.appendInts(typeElement, int(dataType)), shape...)
	return message{}.appendStrings(valueName, name).appendBytes(valueType, message{}.appendBytes(typeTensor, tensor))
}

func (c Constant) marshal() message {
	m := message{}.appendInts(tensorShape, c.Shape...).appendInts(tensorType, int(c.Type))
	m = m.appendStrings(tensorName, c.Name)
	if c.Data != nil {
		return m.appendBytes(tensorBytes, c.Data)
	}
	return m.appendInts(tensorDataLocation, 1).appendEntry("location", c.FileName).appendEntry("offset", c.Offset)
}
