// Package onnx writes the part of the ONNX file format that Eddy's graphs use, and rewrites external models.
package onnx

import "eddy/engine/tensor"

const (
	irVersion = 10
	opset     = 21 // from 22 on, WebGPU lacks some operators
)

// MicrosoftPrefix starts the name of an operator that ONNX Runtime adds to the standard.
const MicrosoftPrefix = microsoftDomain + "."

const microsoftDomain = "com.microsoft"

// A Graph lists each node after those that it reads.
type Graph struct {
	Nodes                       []Node
	Inputs, Outputs, ValueInfos []ValueInfo
}

// A Model is a graph, and the constants that it and any graphs inside it read.
type Model struct {
	Graph
	Constants []Constant
}

// A Node applies an operator. An input or output named "" is omitted.
type Node struct {
	Operator   string
	Inputs     []string
	Outputs    []string
	Attributes Attributes
}

// Attributes are an operator's parameters: each a bool, int, []int, float64, string or Graph.
type Attributes map[string]any

// A ValueInfo declares a type and shape. Each dimension is a number, or a symbolic name.
// A nil Shape matches any rank.
type ValueInfo struct {
	Name  string
	Type  DataType
	Shape []string
}

// A Constant is an initializer whose data is in Data, or else at Offset in the file FileName.
type Constant struct {
	Name     string
	Type     DataType
	Shape    []int
	Data     []byte
	FileName string
	Offset   int64
}

// ByteCount is the size of the data.
func (c Constant) ByteCount() int64 {
	return int64(tensor.CountElements(c.Shape) * c.Type.ElementSize())
}

// AlignByteCount rounds byteCount up to the alignment of tensors in a weights file, which suits the widest vector load.
func AlignByteCount(byteCount int64) int64 {
	const alignment = 64
	return (byteCount + alignment - 1) / alignment * alignment
}
