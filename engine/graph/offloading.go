package graph

import "eddy/engine/graph/onnx"

// offloadsWeights reports whether some matrices stay in host memory, and are copied to the GPU at every run.
func (t Target) offloadsWeights() bool { return t.OffloadedFraction > 0 }

// isOffloadable reports whether the stored value v is the matrix of a linear layer. Convolutions are excluded, since
// ONNX Runtime converts the layout of a kernel once only if it is a constant on the device.
func (v Value) isOffloadable() bool {
	return hasOperation[blockCodes](v) || hasOperation[transpose](v) && len(v.shape) == 2
}

// emitUpload returns the name of the weight w on the device. It offloads a matrix whenever less than the target's
// OffloadedFraction of those so far is offloaded.
//
// ONNX Runtime leaves a constant in host memory, mapped from its file, if only MemcpyFromHost reads it. Each reader
// gets its own copy, so that the copy is freed after that layer.
func (e *emitter) emitUpload(w weight, v Value, storageType onnx.DataType) string {
	if _, isDecided := e.isOffloaded[w.name]; !isDecided && v.isOffloadable() {
		byteCount := v.shape.resolveElementCount(nil) * float64(storageType.ElementSize())
		e.offloadableBytes += byteCount
		e.isOffloaded[w.name] = e.OffloadedBytes < e.target.OffloadedFraction*e.offloadableBytes
		if e.isOffloaded[w.name] {
			e.OffloadedBytes += byteCount
		}
	}
	if !e.isOffloaded[w.name] {
		return w.name
	}
	return e.recordTensor(e.emitOp("MemcpyFromHost", nil, w.name), storageType, v.shape)
}
