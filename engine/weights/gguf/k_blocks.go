package gguf

// This file decodes the K types. A block has 256 values in sub-blocks of 16 or 32, whose scales and minimums are
// quantized too. A code's low and high bits are in separate arrays, in which consecutive bytes belong to consecutive
// values.

// A bitField selects the same bits from each of 16 bytes.
type bitField struct {
	data  *[16]byte
	shift byte
	mask  byte
}

// selectBitField locates the 16 fields of bitCount bits from index on. In data, each run of runLength bytes holds
// runLength fields in its lowest bits, then as many in the next bits, and so on.
func selectBitField(data []byte, index, bitCount, runLength uint) bitField {
	bitOffset := index / runLength * bitCount
	return bitField{
		data:  (*[16]byte)(data[bitOffset/8*runLength+index%runLength:]),
		shift: byte(bitOffset % 8),
		mask:  1<<bitCount - 1,
	}
}

// decodeFields computes scale·code + offset for the 16 codes in low.
func decodeFields(values []float32, low bitField, scale, offset float32) {
	output := (*[16]float32)(values)
	for i, bits := range low.data {
		output[i] = scale*float32(bits>>(low.shift&7)&low.mask) + offset
	}
}

// decodeSplitFields computes scale·(code − zeroPoint) + offset for 16 codes whose bits are split into low and high.
func decodeSplitFields(values []float32, low, high bitField, zeroPoint int32, scale, offset float32) {
	output := (*[16]float32)(values)
	for i, bits := range low.data {
		code := bits>>(low.shift&7)&low.mask | (high.data[i]>>(high.shift&7)&high.mask)*(low.mask+1)
		output[i] = scale*float32(int32(code)-zeroPoint) + offset
	}
}

// decodeQ2K reads 16 bytes of scales and minimums, 64 of codes, and the block's scale and minimum.
func decodeQ2K(values []float32, block []byte) {
	blockScale := decodeFloat16(block[80:])
	blockMinimum := decodeFloat16(block[82:])
	for start := uint(0); start < 256; start += 16 {
		packed := block[start/16]
		codes := selectBitField(block[16:], start, 2, 32)
		decodeFields(values[start:], codes, blockScale*float32(packed&15), -blockMinimum*float32(packed>>4))
	}
}

// decodeQ3K reads 32 bytes of high bits, 64 of low bits, 12 of 6-bit scales, and the block's scale.
func decodeQ3K(values []float32, block []byte) {
	blockScale := decodeFloat16(block[108:])
	for i := range uint(16) {
		scaleLowBits := block[96+i%8] >> (i / 8 * 4) & 15
		scaleHighBits := block[104+i%4] >> (i / 4 * 2) & 3
		scale := blockScale * float32(int(scaleLowBits|scaleHighBits<<4)-32)
		low := selectBitField(block[32:], 16*i, 2, 32)
		high := selectBitField(block, 16*i, 1, 32)
		decodeSplitFields(values[16*i:], low, high, 4, scale, 0)
	}
}

// decodeQ4K reads the 16 bytes of decodeSubBlockScales, and 128 of codes.
func decodeQ4K(values []float32, block []byte) {
	scales, offsets := decodeSubBlockScales(block)
	for start := uint(0); start < 256; start += 16 {
		decodeFields(values[start:], selectBitField(block[16:], start, 4, 32), scales[start/32], offsets[start/32])
	}
}

// decodeQ5K reads the 16 bytes of decodeSubBlockScales, 32 of high bits, and 128 of low bits.
func decodeQ5K(values []float32, block []byte) {
	scales, offsets := decodeSubBlockScales(block)
	for start := uint(0); start < 256; start += 16 {
		low := selectBitField(block[48:], start, 4, 32)
		high := selectBitField(block[16:], start, 1, 32)
		decodeSplitFields(values[start:], low, high, 0, scales[start/32], offsets[start/32])
	}
}

// decodeSubBlockScales reads the block's scale and minimum, and 12 bytes with a 6-bit scale and minimum for each of 8
// sub-blocks. Those of the last 4 have their 2 high bits above those of the first 4.
func decodeSubBlockScales(block []byte) (scales, offsets [8]float32) {
	blockScale := decodeFloat16(block)
	blockMinimum := decodeFloat16(block[2:])
	for i := range 4 {
		scaleBits := block[4+i]
		minimumBits := block[8+i]
		lowBits := block[12+i]
		scales[i] = blockScale * float32(scaleBits&63)
		offsets[i] = -blockMinimum * float32(minimumBits&63)
		scales[4+i] = blockScale * float32(lowBits&15|scaleBits>>6<<4)
		offsets[4+i] = -blockMinimum * float32(lowBits>>4|minimumBits>>6<<4)
	}
	return scales, offsets
}

// decodeQ6K reads 128 bytes of low bits, 64 of high bits, 16 of signed scales, and the block's scale.
func decodeQ6K(values []float32, block []byte) {
	blockScale := decodeFloat16(block[208:])
	for start := uint(0); start < 256; start += 16 {
		low := selectBitField(block, start, 4, 64)
		high := selectBitField(block[128:], start, 2, 32)
		decodeSplitFields(values[start:], low, high, 32, blockScale*float32(int8(block[192+start/16])), 0)
	}
}
