package graph

import (
	"fmt"
)

// An im2colConv computes a 3×3 convolution as matrix products, channels last, one tile at a time. It reads its weights
// without copying them, and fuses a preceding norm, activation or upsampling, whose results then stay in the cache.
type im2colConv struct {
	conv
	tiling // of the output

	inputShape        Shape // of the convolution's input, after any upsampling
	source            Value // the input, before the fused operations
	upsampleFactor    int   // from source to the input
	norm              Value // the GroupNorm of source, or absent
	activation        Value // the activation of norm, or absent
	sourceRowsPerTile Dim

	patchOutputSize     int // the side of the output of one patch: 1, or winogradTileSize
	usesInt8            bool
	isKernelLeftOperand bool
}

// usesIm2col reports whether a convolution is tiled. ONNX Runtime's own Conv is fast only with a stored kernel.
func (t Target) usesIm2col(kernel Value) bool {
	minChannelCount := t.MinTiledChannels
	if !kernel.isStored() {
		minChannelCount /= 4
	}
	return t.usesTiling() && kernel.Dim(1).Int() >= minChannelCount
}

// expandIm2col expresses the convolution v as a loop over tiles.
func (c conv) expandIm2col(v Value, target Target) Value {
	im2col := c.newTiledConv(v, target)
	kernel := v.inputs[1]
	bias := v.inputs[2]
	output := buildLoop(func(tables []Value) Value {
		pixelIndices := tables[0]
		patchIndices := tables[1]
		sampleIndices := tables[2]
		sourceTile := im2col.source.flattenToMatrix().gather(pixelIndices)
		x := im2col.applyNormAndActivation(sourceTile, sampleIndices).flattenToMatrix()
		return im2col.convolveTile(x, patchIndices, im2col.arrangeKernel(kernel)).addOptional(bias)
	}, im2col.newPixelTable(), im2col.newPatchTable(), im2col.newSampleTable(v.graph))
	return output.reshapeUnchecked(v.shape...)
}

// newTiledConv plans the convolution v, and fuses the operations that precede it.
func (c conv) newTiledConv(v Value, target Target) im2colConv {
	x := v.inputs[0]
	kernel := v.inputs[1]
	im2col := im2colConv{
		conv:            c,
		tiling:          newTiling(v.shape, target.TilePixelCount),
		inputShape:      x.shape,
		patchOutputSize: c.selectPatchOutputSize(v, kernel, target),
	}
	im2col.fuseInputOperations(x)
	im2col.usesInt8 = !im2col.norm.isAbsent() && im2col.patchOutputSize == 1 &&
		target.usesInt8MatMul(v.shape[1:3].countElements(), im2col.arrangeKernel(kernel))
	if im2col.usesInt8 { // each sample is quantized as a whole, so it is one tile
		im2col.tileCount = v.Dim(0)
		im2col.samplesPerTile = StaticDim(1)
		im2col.rowsPerTile = v.Dim(1)
	}
	im2col.isKernelLeftOperand = !im2col.usesInt8 && im2col.prefersKernelOnLeft(v, kernel)
	im2col.sourceRowsPerTile = newDerivedDim("source_rows"+im2col.formatCacheKey(), func(symbols SymbolValues) int {
		return min(symbols.ResolveDim(im2col.source.Dim(1)), im2col.countInputRows(symbols)/im2col.upsampleFactor+2)
	})
	return im2col
}

// newFullImageConv plans the convolution of one tile that consists of whole images of the output y. tileCount is the
// number of such tiles in y.
func (c conv) newFullImageConv(y Value, inputShape Shape, kernel Value, target Target) (_ im2colConv, tileCount Dim) {
	Require(kernel.ChannelCount() == 3, "only a 3×3 convolution has a gradient")
	samplesPerTile := newTiling(y.shape, target.TilePixelCount).samplesPerTile
	inputShape = inputShape.withDim(0, samplesPerTile)
	im2col := im2colConv{
		conv:              c,
		tiling:            newTiling(y.shape.withDim(0, samplesPerTile), 0),
		inputShape:        inputShape,
		source:            y.reshapeUnchecked(inputShape...), // only its shape and graph are used
		upsampleFactor:    1,
		sourceRowsPerTile: inputShape[1],
		patchOutputSize:   c.selectPatchOutputSize(y, kernel, target),
	}
	im2col.isKernelLeftOperand = im2col.prefersKernelOnLeft(y, kernel)
	return im2col, newQuotientDim(fmt.Sprint("groups", samplesPerTile), y.Dim(0), samplesPerTile)
}

// selectPatchOutputSize returns winogradTileSize if Winograd's method is faster for the output y, and otherwise 1.
func (c conv) selectPatchOutputSize(y, kernel Value, target Target) int {
	minPixelCount := float64(target.MinWinogradPixels)
	if !kernel.isStored() {
		minPixelCount *= 4 // the kernel is transformed at every run
	}
	if minPixelCount > 0 && target.usesIm2col(kernel) && c.stride == 1 && y.countHintedPixels() >= minPixelCount {
		return winogradTileSize
	}
	return 1
}

// prefersKernelOnLeft reports whether kernel should be the left operand. ONNX Runtime repacks the right operand, which
// for a large kernel and few patches takes as long as the product.
func (c im2colConv) prefersKernelOnLeft(y, kernel Value) bool {
	const maxPatchCount = 128
	return kernel.isStored() && y.countHintedPixels() <= float64(maxPatchCount*c.patchOutputSize*c.patchOutputSize)
}

// countHintedPixels returns the pixel count of the image batch v at the shape hints.
func (v Value) countHintedPixels() float64 {
	return v.shape[:3].resolveElementCount(v.graph.shapeHints)
}

// fuseInputOperations sets source from the convolution's input x, skipping an upsampling or a norm and its activation.
func (c *im2colConv) fuseInputOperations(x Value) {
	c.source = x
	c.upsampleFactor = 1
	uncropped := x
	for uncropped.isCrop() {
		uncropped = uncropped.inputs[0]
	}
	if op, ok := uncropped.op.(upsample); ok {
		c.source = uncropped.inputs[0]
		c.upsampleFactor = op.factor
		return
	}
	var activation Value
	if hasOperation[elementwise](x) && len(x.inputs) == 1 {
		activation = x
		x = x.inputs[0]
	}
	if hasOperation[groupNorm](x) {
		c.source = x.inputs[0]
		c.norm = x
		c.activation = activation
	}
}

// isCrop reports whether v is an image without its last rows or columns.
func (v Value) isCrop() bool {
	op, ok := v.op.(slice)
	return ok && op.start.Equal(StaticDim(0)) && (op.axis == 1 || op.axis == 2)
}

// applyNormAndActivation applies the fused operations to x, a tile of source, [samples, pixels, channels].
func (c im2colConv) applyNormAndActivation(x, sampleIndices Value) Value {
	if !c.norm.isAbsent() {
		scale, shift := c.norm.op.(groupNorm).computeScaleAndShift(c.norm, c.targetPixelCount)
		x = x.Mul(scale.gather(sampleIndices)).Add(shift.gather(sampleIndices))
	}
	if !c.activation.isAbsent() {
		x = x.applyOp(c.activation.op, x.shape)
	}
	return x
}

// arrangeKernel returns kernel in the layout that convolveTile takes.
func (c im2colConv) arrangeKernel(kernel Value) Value {
	outChannels := kernel.Dim(0)
	inChannels := kernel.Dim(1)
	switch {
	case c.patchOutputSize == 1 && c.isKernelLeftOperand:
		return kernel.Transpose(0, 2, 3, 1).Reshape(outChannels, inChannels.Mul(StaticDim(9)))
	case c.patchOutputSize == 1:
		return kernel.Transpose(2, 3, 1, 0).Reshape(inChannels.Mul(StaticDim(9)), outChannels)
	case c.isKernelLeftOperand:
		return winogradG.transform(kernel.Transpose(2, 3, 0, 1).Reshape(StaticDim(9), outChannels, inChannels))
	}
	return winogradG.transform(kernel.Transpose(2, 3, 1, 0).Reshape(StaticDim(9), inChannels, outChannels))
}

// convolveTile maps the pixels of one tile, [pixels, in], to [pixels, out].
func (c im2colConv) convolveTile(x, patchIndices, kernel Value) Value {
	if c.patchOutputSize > 1 {
		return c.convolveWinogradTile(x, patchIndices, kernel)
	}
	const maxPatchesPerPixel = 9
	patches := x.gatherOrZero(patchIndices, maxPatchesPerPixel)
	patches = patches.reshapeUnchecked(patchIndices.Dim(0), StaticDim(9*x.ChannelCount()))
	switch {
	case c.usesInt8:
		return patches.applyInt8MatMul(kernel)
	case c.isKernelLeftOperand:
		return kernel.applyMatMul(matMul{transposeB: true}, patches).Transpose(1, 0)
	}
	return patches.MatMul(kernel)
}

func (c im2colConv) convolveWinogradTile(x, patchIndices, kernel Value) Value {
	const maxPatchesPerPixel = 4
	patches := winogradB.transform(x.gatherOrZero(patchIndices, maxPatchesPerPixel))
	var output Value
	if c.isKernelLeftOperand {
		output = winogradA.transform(kernel.applyMatMul(matMul{transposeB: true}, patches)).Transpose(0, 2, 1)
	} else {
		output = winogradA.transform(patches.MatMul(kernel))
	}
	return output.flattenToMatrix().gather(c.newOutputOrderTable())
}
