package gguf

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// maxStringLength limits a name, and a metadata string that is retained. It is below the size of a bufio.Reader.
const maxStringLength = 1024

// A parser reads the little-endian fields of a header. After its first error, every read returns a zero value.
type parser struct {
	reader         *bufio.Reader
	offset         int
	err            error
	originalShapes map[string][]uint64 // by tensor name
}

func (p *parser) recordError(err error) {
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	p.err = cmp.Or(p.err, err)
}

// checkLimit returns value, or 0 if it exceeds limit or a read has failed.
func (p *parser) checkLimit(description string, value uint64, limit int) int {
	if value > uint64(limit) {
		p.recordError(fmt.Errorf("its header has a %s of %d, and the limit is %d", description, value, limit))
	}
	if p.err != nil {
		return 0
	}
	return int(value)
}

func (p *parser) skipBytes(byteCount uint64) {
	skippedCount, err := p.reader.Discard(p.checkLimit("field size", byteCount, maxHeaderSize-p.offset))
	p.offset += skippedCount
	p.recordError(err)
}

// readBytes returns a slice that is valid until the next read.
func (p *parser) readBytes(byteCount int) []byte {
	data, _ := p.reader.Peek(byteCount) // skipBytes reports a short read
	p.skipBytes(uint64(byteCount))
	if p.err != nil {
		return nil
	}
	return data
}

func (p *parser) readInteger(byteCount int) uint64 {
	var padded [8]byte
	copy(padded[:], p.readBytes(byteCount))
	return binary.LittleEndian.Uint64(padded[:])
}

func (p *parser) readUint32() uint32 { return uint32(p.readInteger(4)) }

func (p *parser) readIntegers(count, byteCount int) []uint64 {
	integers := make([]uint64, count)
	for i := range integers {
		integers[i] = p.readInteger(byteCount)
	}
	return integers
}

// readCount reads a uint64 that must not exceed limit.
func (p *parser) readCount(description string, limit int) int {
	return p.checkLimit(description, p.readInteger(8), limit)
}

func (p *parser) readName() string {
	return string(p.readBytes(p.readCount("name length", maxStringLength)))
}
