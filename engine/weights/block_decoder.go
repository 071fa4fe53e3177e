package weights

import (
	"io"
	"sync/atomic"

	"eddy/engine/parallel"
)

// A blockDecoder converts a tensor's bytes to float32. A block is the smallest part that can be decoded by itself: an
// element, a block of GGUF, or a row.
type blockDecoder struct {
	blockLength int // in elements
	blockSize   int // in bytes
	// decode fills values with complete blocks, of which the first has the index firstBlock in the tensor.
	decode func(values []float32, data []byte, firstBlock int)
}

// A decoderLoader returns the decoder of a quantized tensor. It reads any separate scales from file.
type decoderLoader func(file io.ReaderAt) (blockDecoder, error)

func (d dtypeDecoder) toBlockDecoder() blockDecoder {
	decode := func(values []float32, data []byte, _ int) { d.decode(values, data) }
	return blockDecoder{blockLength: 1, blockSize: d.elementSize, decode: decode}
}

// readRange fills values with the elements from the index start on, of the tensor at the byte offset in file. It uses
// all cores.
func (d blockDecoder) readRange(file io.ReaderAt, offset int64, values []float32, start int) error {
	firstBlock := start / d.blockLength
	skippedCount := start % d.blockLength
	blockCount := divideRoundingUp(skippedCount+len(values), d.blockLength)
	if skippedCount != 0 || len(values)%d.blockLength != 0 {
		alignedValues := make([]float32, blockCount*d.blockLength)
		err := d.readRange(file, offset, alignedValues, start-skippedCount)
		copy(values, alignedValues[skippedCount:])
		return err
	}
	var readFailed atomic.Bool
	parallel.ForEachRange(blockCount, d.blockLength, func(rangeStart, rangeEnd int) {
		rangeValues := values[rangeStart*d.blockLength : rangeEnd*d.blockLength]
		if err := d.readBlocks(file, offset, rangeValues, firstBlock+rangeStart); err != nil {
			readFailed.Store(true)
		}
	})
	if readFailed.Load() {
		return io.ErrUnexpectedEOF
	}
	return nil
}

// chunkElementCount is small enough that a chunk's bytes are still in the CPU cache when they are decoded.
const chunkElementCount = 1 << 16

// readBlocks fills values with the blocks from the index firstBlock on, of the tensor at the byte offset in file.
func (d blockDecoder) readBlocks(file io.ReaderAt, offset int64, values []float32, firstBlock int) error {
	blockCount := len(values) / d.blockLength
	blocksPerChunk := divideRoundingUp(chunkElementCount, d.blockLength)
	section := io.NewSectionReader(file, offset+int64(firstBlock*d.blockSize), int64(blockCount*d.blockSize))
	buffer := make([]byte, min(blockCount, blocksPerChunk)*d.blockSize)
	for start := 0; start < blockCount; start += blocksPerChunk {
		end := min(start+blocksPerChunk, blockCount)
		if _, err := io.ReadFull(section, buffer[:(end-start)*d.blockSize]); err != nil {
			return err
		}
		d.decode(values[start*d.blockLength:end*d.blockLength], buffer, firstBlock+start)
	}
	return nil
}

func divideRoundingUp(dividend, divisor int) int { return (dividend + divisor - 1) / divisor }
