// Package digest hashes rows. A table's digest is the sum of its rows' 128-bit
// hashes, so it depends on neither their order nor how they were cut into batches.
// It finds accidents, and is no defence against rows that were made to collide.
package digest

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/penstock/penstock/codec"
)

// Sum is the hash of a row, or the sum of many.
type Sum struct{ high, low uint64 }

// Size is the bytes of a Sum.
const Size = 16

// Plus adds a row or a sum, and Minus takes one away.
func (s Sum) Plus(other Sum) Sum { return Sum{s.high + other.high, s.low + other.low} }

// Minus undoes Plus.
func (s Sum) Minus(other Sum) Sum { return Sum{s.high - other.high, s.low - other.low} }

// Short is half of a hash, which is enough to sort rows by.
func (s Sum) Short() uint64 { return s.low }

// Append appends Size bytes.
func (s Sum) Append(dst []byte) []byte {
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(dst, s.low), s.high)
}

// From reads what Append wrote.
func From(data []byte) Sum {
	return Sum{binary.LittleEndian.Uint64(data[8:]), binary.LittleEndian.Uint64(data)}
}

// MarshalText spells a Sum in hexadecimal.
func (s Sum) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, s.Append(nil)), nil }

// UnmarshalText reads what MarshalText wrote.
func (s *Sum) UnmarshalText(text []byte) error {
	data, err := hex.AppendDecode(nil, text)
	if err != nil || len(data) != Size {
		return errors.New("a digest has 32 hexadecimal digits")
	}
	*s = From(data)
	return nil
}

// absorb loses nothing of s, since the multiplier is odd.
func (s Sum) absorb(word uint64) Sum {
	high, low := bits.Mul64(s.high^word, 0x9e3779b97f4a7c15)
	return Sum{high + s.low, low}
}

func scramble(x uint64) uint64 {
	high, low := bits.Mul64(x^0xa0761d6478bd642f, 0xe7037ed1a0b428db)
	return high ^ low
}

// finish keeps the sum of several hashes from being a function of the sum of their values.
func (s Sum) finish() Sum {
	s.low ^= scramble(s.high)
	s.high ^= scramble(s.low)
	s.low ^= scramble(s.high)
	return s
}

// Hasher hashes the rows of batches. The zero value is ready for one goroutine.
type Hasher struct {
	rows      []Sum
	converter codec.Converter
	canonical codec.Column
}

// Batch returns the sum of a batch's rows, as they are spelled. Rows that are not
// decoded have no bounds, so there the sum depends on the batches too.
func (h *Hasher) Batch(b *codec.Batch) Sum {
	if len(b.Columns) == 0 {
		whole := xxh3.Hash128(b.Heap)
		return Sum{whole.Hi, whole.Lo}
	}
	h.start(b.Rows)
	for i := range b.Columns {
		h.add(&b.Columns[i])
	}
	return Total(h.finish())
}

// Rows returns a hash of each row's values in those fields, lent until the next call.
func (h *Hasher) Rows(b *codec.Batch, fields []Field) []Sum {
	h.start(b.Rows)
	for _, f := range fields {
		h.add(h.canonicalOf(&b.Columns[f.Column], f.Form))
	}
	h.converter.Forget()
	return h.finish()
}

// Total adds hashes up.
func Total(rows []Sum) (total Sum) {
	for _, row := range rows {
		total = total.Plus(row)
	}
	return total
}

func (h *Hasher) start(rows int) {
	h.rows = append(h.rows[:0], make([]Sum, rows)...)
}

func (h *Hasher) finish() []Sum {
	for i, row := range h.rows {
		h.rows[i] = row.finish()
	}
	return h.rows
}

func (h *Hasher) add(c *codec.Column) {
	// Without it, the state of a row that starts with zeros would stay zero.
	const salt = 0x2d358dccaa6c78a5
	rows, inWords := h.rows, c.Type.InWords()
	if inWords && !c.HasNull && !c.HasOdd {
		for i, word := range c.Words[:len(rows)] {
			rows[i] = rows[i].absorb(uint64(word) ^ salt)
		}
		return
	}
	for i, mark := range c.Marks[:len(rows)] {
		var word uint64
		if mark == codec.Present && inWords {
			word = uint64(c.Words[i])
		} else if mark != codec.Null {
			word = xxh3.Hash(c.Bytes(i))
		}
		rows[i] = rows[i].absorb(word ^ salt)
		rows[i].low += uint64(mark) * salt // a small step could be undone by one in a later value
	}
}
