package graph

import "eddy/engine/graph/onnx"

// A Target describes the device that a graph is lowered for.
type Target struct {
	Precision Precision
	// WeightBits is the bits per element of a large matrix, 8 or 4, or 0 for the storage type of Precision.
	WeightBits int
	// OffloadedFraction is the fraction of the matrices' bytes that stays in host memory, on a GPU.
	OffloadedFraction float64
	// Requantizes selects the 8-bit blocks of GGUF's Q8_0, for weights that were quantized before.
	Requantizes bool
	// UnfusedAttention lowers attention to basic operators, for a device whose fused kernel gives wrong results.
	UnfusedAttention bool
	// GroupNormSizeMultiple is the multiple that the fused kernel requires of the group size, or 0 if there is no such
	// kernel, as on the CPU.
	GroupNormSizeMultiple int
	// PadChannelsTo4 pads a convolution's input channels to a multiple of 4 with zeros, for a device that gives wrong
	// results for other channel counts.
	PadChannelsTo4 bool
	// UpcastConv and UpcastAttention run those kernels in float32, on a device where they accumulate in float16.
	UpcastConv, UpcastAttention bool
	// Optimizations are those that have passed the probe on a GPU.
	Optimizations Optimizations

	// Int8MatMul computes large matrix products on a CPU with dynamic int8 quantization, which is not exact.
	Int8MatMul bool
	// TilePixelCount is the number of pixels per tile on a CPU, or 0 for a device that does not tile layers.
	TilePixelCount int
	// MinTiledChannels is the minimum input channel count at which a tiled convolution is faster.
	MinTiledChannels int
	// MinWinogradPixels is the minimum pixel count per batch, at the shape hints, at which Winograd's method is faster
	// despite its fourfold weights. 0 disables the method.
	MinWinogradPixels int
}

// usesTiling reports whether layers are computed in tiles, which is the case on a CPU.
func (t Target) usesTiling() bool { return t.TilePixelCount > 0 }

// copiesWeights reports whether a layer works on a temporary copy of its matrix, which is stored in fewer bits than the
// compute type has, or in host memory.
func (t Target) copiesWeights() bool {
	return t.Precision == Float16Weights || t.WeightBits > 0 || t.offloadsWeights()
}

// A Precision selects the storage and compute types of a network.
type Precision int

// The precisions, from the safest to the fastest.
const (
	Float32        Precision = iota
	Float16Weights           // matrices are stored in float16, and each is upcast just before it is used
	BFloat16                 // for a network that overflows float16; it needs BFloat16Arithmetic
	Float16
)

func (p Precision) String() string {
	return [...]string{"float32", "float16 weights with float32 arithmetic", "bfloat16", "float16"}[p]
}

// computeType is the type of every value that is computed.
func (p Precision) computeType() onnx.DataType {
	switch p {
	case Float16:
		return onnx.Float16
	case BFloat16:
		return onnx.BFloat16
	default:
		return onnx.Float32
	}
}

// selectStorageType returns the type in which a weight of this shape is stored. Vectors are too small to justify an
// upcast.
func (p Precision) selectStorageType(shape Shape) onnx.DataType {
	if p == Float16Weights && len(shape) > 1 {
		return onnx.Float16
	}
	return p.computeType()
}
