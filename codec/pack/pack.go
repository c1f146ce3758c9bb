// Package pack turns a batch into few bytes for a link, and back. Each column
// is encoded by what it holds. docs/packing.md specifies the format.
package pack

import (
	"encoding/binary"

	"github.com/klauspost/compress/fse"
	"github.com/klauspost/compress/zstd"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/flowctl"
)

// Level is how much work goes into making a batch small.
type Level uint8

const (
	// None only drops the bits that a column does not use.
	None Level = iota
	// Fast adds the encodings that are cheap to find, and S2.
	Fast
	// Best relates columns to each other, and codes them near their entropy.
	Best
)

const (
	version = 1
	// A batch beyond this size is one huge row, which must not be copied again.
	hugeBytes = 16 << 20
)

// Packer packs batches. The zero value is ready for one goroutine.
type Packer struct {
	scratch
	level Level
	out   []byte
	peers peers
	words wordCounts
	zstd  *zstd.Encoder
	fse   *fse.Scratch
}

// Pack returns a sealed batch in packed form, after headroom bytes that are
// left for the caller. The caller gives the result to flowctl.Put.
func (p *Packer) Pack(b *codec.Batch, level Level, headroom int) *flowctl.Buffer {
	heap := 0
	for i := range b.Columns {
		heap += heapBytes(&b.Columns[i])
	}
	// This holds any batch at level None, and writeColumn does no worse.
	room := headroom + len(b.Columns)*columnBound(b.Rows, 0) + heap + heap/1024 + 1024
	buffer := flowctl.Get(room)
	p.level, p.out = level, append(buffer.B[:headroom], version)
	p.writeCount(len(b.Columns))
	p.writeCount(b.Rows)
	p.writeCount(heap)
	if b.Rows > 0 {
		p.peers.reset(b, level)
		for i := range b.Columns {
			p.writeColumn(b.Columns, i)
		}
	}
	packed := p.out
	p.out = nil
	// A small result should not pin a large buffer while it waits for the link.
	if outgrown := cap(packed) != cap(buffer.B); outgrown || len(packed) < room/2 && room <= hugeBytes {
		defer flowctl.Put(buffer)
		fitted := flowctl.Get(len(packed))
		copy(fitted.B, packed)
		return fitted
	}
	buffer.B = packed
	return buffer
}

// WorkingBytes is the most memory that one Packer or Unpacker keeps between
// batches of that size and level. While Pack runs, it also holds a buffer of
// about the batch's size, and at its end perhaps a result of under half that.
func WorkingBytes(batchBytes int, level Level) int64 {
	rows := int64(min(batchBytes/codec.CellBytes, codec.MaxRows))
	switch level {
	case None:
		return 24*rows + pieceBytes
	case Fast:
		return 44*rows + 2*pieceBytes
	}
	return 56*codec.MaxRows + int64(batchBytes)/4 + 4<<20
}

func (p *Packer) writeByte(b byte)  { p.out = append(p.out, b) }
func (p *Packer) writeCount(n int)  { p.out = binary.AppendUvarint(p.out, uint64(n)) }
func (p *Packer) writeWord(w int64) { p.out = binary.AppendVarint(p.out, w) }
