package weights

import (
	"fmt"
	"io"
	"maps"
	"math/bits"
	"slices"
	"strings"

	"eddy/engine/tensor"
)

// resolveComfyFormats gives a decoder to each weight that ComfyUI marks as int8, nvfp4 or mxfp8, and removes its scales
// from Shapes. The marker is required, since shapes reveal neither a rotation nor the order of nibbles and scales.
func (f *File) resolveComfyFormats(reader io.ReaderAt) error {
	markers := newComfyMarkers(f, reader)
	for _, name := range slices.Sorted(maps.Keys(f.entries)) {
		layerName, isWeight := strings.CutSuffix(name, ".weight")
		weight := f.entries[name]
		if !isWeight || dtypeDecoders[weight.DType].elementSize > 1 || weight.loadDecoder != nil {
			continue
		}
		marker, err := markers.readMarker(layerName)
		if err != nil {
			return f.newChangedError()
		}
		layer := comfyLayer{file: f, name: layerName, marker: marker, weight: weight}
		weight.loadDecoder, err = layer.resolveFormat()
		if err != nil {
			return err
		}
		f.entries[name] = weight
	}
	return nil
}

// A comfyLayer is a layer whose weight has at most one byte per element.
type comfyLayer struct {
	file   *File
	name   string
	marker comfyMarker
	weight tensorEntry
}

// resolveFormat returns nil for a float8 layer, and for one without a marker.
func (l comfyLayer) resolveFormat() (decoderLoader, error) {
	switch format := l.marker.Format; {
	case format == "int8_tensorwise":
		return l.resolveInt8()
	case l.marker.ConvRot:
		return nil, l.file.newQuantizationError(fmt.Sprintf("ComfyUI's %.40q with ConvRot", format))
	case format == "nvfp4":
		return l.resolveNVFP4()
	case format == "mxfp8":
		return l.resolveMXFP8()
	case format != "" && !isDecodable(l.weight.DType):
		return nil, l.file.newQuantizationError(fmt.Sprintf("ComfyUI's %.40q in %.20q", format, l.weight.DType))
	}
	return nil, nil
}

func (l comfyLayer) resolveInt8() (decoderLoader, error) {
	if !l.weight.isByteMatrix("I8") {
		return nil, l.newMismatchError("weight")
	}
	rowCount := l.weight.Shape[0]
	columnCount := l.weight.Shape[1]
	scale := l.takeParameter("weight_scale")
	if !isDecodable(scale.DType) || !scale.isTensorOrRowScale(l.weight) {
		return nil, l.newMismatchError("weight_scale")
	}
	groupSize := 1
	if l.marker.ConvRot {
		groupSize = l.marker.ConvRotGroupSize
	}
	if !isPowerOfFour(groupSize) || columnCount%groupSize != 0 {
		return nil, l.newMismatchError("convrot_groupsize")
	}
	return func(reader io.ReaderAt) (blockDecoder, error) {
		scales, err := l.file.readValues(reader, scale)
		return l.newRowDecoder(columnCount, func(values []float32, codes []byte, row int) {
			decodeInt8Row(values, codes, scales[row*len(scales)/rowCount], groupSize)
		}), err
	}, nil
}

func isPowerOfFour(n int) bool {
	return n > 0 && bits.OnesCount(uint(n)) == 1 && bits.TrailingZeros(uint(n))%2 == 0
}

func (l comfyLayer) resolveNVFP4() (decoderLoader, error) {
	if !l.weight.isByteMatrix("U8") || 2*l.weight.Shape[1]%nvfp4BlockLength != 0 {
		return nil, l.newMismatchError("weight")
	}
	columnCount := 2 * l.weight.Shape[1]
	blockScales, err := l.takeTiledScales(columnCount/nvfp4BlockLength, "F8_E4M3")
	if err != nil {
		return nil, err
	}
	tensorScale := l.takeParameter("weight_scale_2")
	if !isDecodable(tensorScale.DType) || tensor.CountElements(tensorScale.Shape) != 1 {
		return nil, l.newMismatchError("weight_scale_2")
	}
	l.file.shapes[l.name+".weight"] = []int{l.weight.Shape[0], columnCount}
	return func(reader io.ReaderAt) (blockDecoder, error) {
		factor, err := l.file.readValues(reader, tensorScale)
		if err != nil {
			return blockDecoder{}, err
		}
		scales, err := l.readTiledScales(reader, blockScales)
		return l.newRowDecoder(columnCount, func(values []float32, codes []byte, row int) {
			decodeNVFP4Row(values, codes, scales.selectRow(row), factor[0])
		}), err
	}, nil
}

func (l comfyLayer) resolveMXFP8() (decoderLoader, error) {
	if !l.weight.isByteMatrix("F8_E4M3") || l.weight.Shape[1]%mxfp8BlockLength != 0 {
		return nil, l.newMismatchError("weight")
	}
	columnCount := l.weight.Shape[1]
	blockScales, err := l.takeTiledScales(columnCount/mxfp8BlockLength, "F8_E8M0")
	if err != nil {
		return nil, err
	}
	return func(reader io.ReaderAt) (blockDecoder, error) {
		scales, err := l.readTiledScales(reader, blockScales)
		return l.newRowDecoder(columnCount, func(values []float32, codes []byte, row int) {
			decodeMXFP8Row(values, codes, scales.selectRow(row))
		}), err
	}, nil
}

// takeParameter removes a tensor of the layer from Shapes. It returns an entry without a dtype if there is none.
func (l comfyLayer) takeParameter(parameterName string) tensorEntry {
	name := l.name + "." + parameterName
	delete(l.file.shapes, name)
	return l.file.entries[name]
}

// takeTiledScales returns the layer's weight_scale, which must be complete tiles in dtype or as raw bytes.
func (l comfyLayer) takeTiledScales(scalesPerRow int, dtype string) (tensorEntry, error) {
	scale := l.takeParameter("weight_scale")
	expectedShape := []int{
		divideRoundingUp(l.weight.Shape[0], tileRowCount) * tileRowCount,
		divideRoundingUp(scalesPerRow, tileColumnCount) * tileColumnCount,
	}
	if !scale.isByteMatrix(dtype, "U8") || !slices.Equal(scale.Shape, expectedShape) {
		return scale, l.newMismatchError("weight_scale")
	}
	return scale, nil
}

func (l comfyLayer) readTiledScales(reader io.ReaderAt, entry tensorEntry) (tiledScales, error) {
	data, err := l.file.readBytes(reader, entry)
	return tiledScales{data: data, columnCount: entry.Shape[1]}, err
}

func (l comfyLayer) newRowDecoder(
	columnCount int, decodeRow func(values []float32, codes []byte, row int),
) blockDecoder {
	rowSize := l.weight.Shape[1]
	decode := func(values []float32, data []byte, firstRow int) {
		for i := range len(values) / columnCount {
			decodeRow(values[i*columnCount:][:columnCount], data[i*rowSize:][:rowSize], firstRow+i)
		}
	}
	return blockDecoder{blockLength: columnCount, blockSize: rowSize, decode: decode}
}

func (l comfyLayer) newMismatchError(parameterName string) error {
	return l.file.newQuantizationError(fmt.Sprintf("a variant of ComfyUI's %s (the %s of %.100q is missing or invalid)",
		l.marker.Format, parameterName, l.name))
}

// isByteMatrix reports whether e is a contiguous, non-empty matrix of one of dtypes, with one byte per element.
func (e tensorEntry) isByteMatrix(dtypes ...string) bool {
	return slices.Contains(dtypes, e.DType) && len(e.Shape) == 2 && e.strides == nil &&
		e.byteCount() > 0 && e.byteCount() == int64(tensor.CountElements(e.Shape))
}
