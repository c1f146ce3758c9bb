package codec

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"math"
	"unicode/utf8"
)

// Range is the words from Min to Max, both included.
type Range struct{ Min, Max int64 }

// Domain is the set of values that one column of a target stores unchanged.
type Domain struct {
	// Type is the form in which the target's loader gets the column.
	Type Type
	// Declared is the column's type in the target's own words, for messages.
	Declared string
	NotNull  bool
	// Range, if set, narrows the words of Type.
	Range *Range
	// MaxBytes, if set, limits heap values, besides the Length of Type.
	MaxBytes int
	// Finite refuses a Float that is NaN or infinite.
	Finite bool
	// NoNUL refuses text that holds the character 0.
	NoNUL bool
	// TakesOdd, if set, picks the Odd values that the loader gets as they are.
	// The others are parsed as Type, or refused.
	TakesOdd func(text []byte) bool
	// Check, if set, is a last rule for each Present value. Its error
	// completes "the value ...".
	Check func(c *Column, row int) error

	// keepsMisfits makes Odd, and does not refuse, a value that Type cannot hold.
	keepsMisfits bool
	// literal takes text for a number or a boolean only in its plain spellings.
	literal bool
}

// check returns the first row of c, which has d's form, that d refuses.
// plainText says that the column's heap is ASCII without NUL.
func (d *Domain) check(c *Column, words Range, plainText bool) (int, error) {
	if d.NotNull && c.HasNull {
		for row, mark := range c.Marks {
			if mark == Null {
				return row, NullRefused
			}
		}
	}
	if d.Type.InWords() {
		if row, err := d.checkWords(c, words); err != nil {
			return row, err
		}
	} else if row, err := d.checkHeap(c, plainText); err != nil {
		return row, err
	}
	if d.Check != nil {
		return eachPresent(c, func(row int) error { return d.Check(c, row) })
	}
	return 0, nil
}

func (d *Domain) checkWords(c *Column, words Range) (int, error) {
	if span := uint64(words.Max - words.Min); span != math.MaxUint64 {
		for row, word := range c.Words {
			if uint64(word-words.Min) > span && c.Marks[row] == Present {
				return row, OutOfRange
			}
		}
	}
	if d.Type.HasSeconds() && d.Type.Scale < 6 {
		step := pow10[6-d.Type.Scale]
		for row, word := range c.Words {
			if word%step != 0 && c.Marks[row] == Present {
				return row, WouldRound
			}
		}
	}
	if d.Type.Kind == Float && d.Finite {
		const exponent = 0x7ff << 52
		for row, word := range c.Words {
			if word&exponent == exponent && c.Marks[row] == Present {
				return row, NotFinite
			}
		}
	}
	return 0, nil
}

func (d *Domain) checkHeap(c *Column, plainText bool) (int, error) {
	if d.Type.Kind == Bytes || d.Type.Kind == Text && plainText {
		limit := uint32(math.MaxUint32)
		for _, n := range [...]int{d.Type.Length, d.MaxBytes} {
			if n > 0 {
				limit = uint32(min(int64(limit), int64(n)))
			}
		}
		for row, word := range c.Words {
			if uint32(word) > limit && c.Marks[row] == Present {
				return row, TooLong
			}
		}
		return 0, nil
	}
	return eachPresent(c, func(row int) error { return d.checkValue(c.Bytes(row)) })
}

func (d *Domain) checkValue(value []byte) error {
	switch t := &d.Type; {
	case d.MaxBytes > 0 && len(value) > d.MaxBytes:
		return TooLong
	case t.Kind == Decimal:
		return checkPlainDecimal(*t, value)
	case t.Kind == UUID:
		if len(value) != 16 {
			return NotAUUID
		}
	case !utf8.Valid(value):
		return NotUTF8
	case d.NoNUL && bytes.IndexByte(value, 0) >= 0:
		return HoldsNUL
	case t.Length > 0 && len(value) > t.Length && utf8.RuneCount(value) > t.Length:
		return TooLong
	case t.Kind == JSON && !json.Valid(value):
		return NotJSON
	}
	return nil
}

func eachPresent(c *Column, check func(row int) error) (int, error) {
	for row, mark := range c.Marks {
		if mark == Present {
			if err := check(row); err != nil {
				return row, err
			}
		}
	}
	return 0, nil
}

// heapScanner scans a heap once for all the columns that share it. The columns
// of a converted batch do not all share one.
type heapScanner struct {
	last  []byte
	plain bool
}

func (s *heapScanner) isPlainText(heap []byte) bool {
	if len(heap) == 0 || len(heap) != len(s.last) || &heap[0] != &s.last[0] {
		s.last, s.plain = heap, isPlainText(heap)
	}
	return s.plain
}

// isPlainText reports whether heap is all ASCII without NUL, as most are. That
// spares the checks of each value.
func isPlainText(heap []byte) bool {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; len(heap) >= 16; heap = heap[16:] {
		a, b := binary.LittleEndian.Uint64(heap), binary.LittleEndian.Uint64(heap[8:])
		if (a|(a-ones)|b|(b-ones))&highs != 0 {
			return false
		}
	}
	for _, c := range heap {
		if c-1 >= 0x7f {
			return false
		}
	}
	return true
}
