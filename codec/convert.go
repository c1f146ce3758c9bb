package codec

import (
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

// WholeRow is the Column of a ValueError that no one value is to blame for.
const WholeRow = -1

// ValueError is a value that a target cannot store unchanged.
type ValueError struct {
	// Column and Row place the value in its batch.
	Column, Row int
	// Reason completes "the value ...".
	Reason error
}

func (e *ValueError) Error() string {
	return fmt.Sprintf("the value in column %d of row %d %v", e.Column+1, e.Row+1, e.Reason)
}

func (e *ValueError) Unwrap() error { return e.Reason }

// Converter gives batches the types of a target's columns, exactly or not at
// all. Columns that already have the right form are only checked. The zero
// value is ready for one goroutine.
type Converter struct {
	view    Batch
	scratch []Column
	text    []byte
}

// KeptScratch is the most scratch memory to keep, after a huge value blew it up.
const KeptScratch = 4 << 20

// Convert returns b with each column in the form of its domain. The result is
// lent until b is released or Convert is called again. Its error is a
// *ValueError. A zero Domain leaves its column alone.
func (c *Converter) Convert(b *Batch, domains []Domain) (*Batch, error) {
	return c.convert(b, domains, &heapScanner{})
}

// convert takes nil heaps for a few rows, which are not worth a scan of their heap.
func (c *Converter) convert(b *Batch, domains []Domain, heaps *heapScanner) (*Batch, error) {
	c.Forget()
	if len(c.scratch) < len(domains) {
		c.scratch = make([]Column, len(domains))
	}
	c.view.Columns = append(c.view.Columns, b.Columns...)
	c.view.Rows = b.Rows
	for i := range domains {
		column, d := &c.view.Columns[i], &domains[i]
		if d.Type.Kind == 0 {
			continue
		}
		words := d.words()
		row, err := 0, error(nil)
		if column.HasOdd || !sameForm(column.Type, d.Type) {
			row, err = c.rewrite(&c.scratch[i], column, d)
			*column = c.scratch[i]
		} else if column.Type.IsUint64() != d.Type.IsUint64() {
			words.Min = max(words.Min, 0) // the two read a negative word differently
		}
		if column.Type = d.Type; err == nil {
			row, err = d.check(column, words, d.Type.Kind == Text && heaps != nil && heaps.isPlainText(column.Heap))
		}
		if err != nil {
			return nil, &ValueError{Column: i, Row: row, Reason: err}
		}
	}
	return &c.view, nil
}

// Coerce returns a column in the form of another type, lent until the next call.
// It checks no range or length, and a value that cannot be converted becomes Odd.
// Under literal, so does text such as 007 or yes.
func (c *Converter) Coerce(from *Column, to Type, literal bool) *Column {
	c.view.Columns = append(c.view.Columns[:0], *from)
	column := &c.view.Columns[0]
	if from.HasOdd || !sameForm(from.Type, to) || from.Type.IsUint64() != to.IsUint64() {
		if c.scratch == nil {
			c.scratch = make([]Column, 1)
		}
		c.rewrite(&c.scratch[0], from, &Domain{Type: to, keepsMisfits: true, literal: literal && from.Type.Kind == Text})
		*column = c.scratch[0]
	}
	column.Type = to
	return column
}

// Forget lets go of the last batch, so that a huge one can be collected.
func (c *Converter) Forget() {
	clear(c.view.Columns)
	c.view.Columns = c.view.Columns[:0]
	for i := range c.scratch {
		if cap(c.scratch[i].Heap) > KeptScratch {
			c.scratch[i].Heap = nil
		}
	}
	if cap(c.text) > KeptScratch {
		c.text = nil
	}
}

func (d *Domain) words() Range {
	if !d.Type.InWords() {
		return Range{}
	}
	words := d.Type.wordRange()
	if d.Range != nil {
		words = Range{max(words.Min, d.Range.Min), min(words.Max, d.Range.Max)}
	}
	return words
}

// sameForm reports whether a value of both types is stored alike in both. A
// timestamp without a zone stands for UTC wherever it meets one with a zone.
func sameForm(from, to Type) bool {
	both := func(kinds ...Kind) bool { return slices.Contains(kinds, from.Kind) && slices.Contains(kinds, to.Kind) }
	switch {
	case from.InWords() != to.InWords():
		return false
	case both(Bool, Int, Decimal):
		return !from.InWords() || from.Scale == to.Scale
	case both(Float):
		return from.Bits <= to.Bits
	}
	return from.Kind == to.Kind || both(Timestamp, Instant) || both(Text, JSON, Bytes) || both(UUID, Bytes)
}

// rewrite converts a column value by value, by way of text forms, so that each
// type needs one printer and one parser and no pair needs code of its own.
func (c *Converter) rewrite(to, from *Column, d *Domain) (int, error) {
	*to = Column{
		Words: append(to.Words[:0], from.Words...), Marks: append(to.Marks[:0], from.Marks...),
		Heap: to.Heap[:0], HasNull: from.HasNull,
	}
	same, inWords := sameForm(from.Type, d.Type) && from.Type.IsUint64() == d.Type.IsUint64(), d.Type.InWords()
	for row, mark := range from.Marks {
		var text []byte
		switch {
		case mark == Null || mark == Present && same && inWords:
			continue
		case mark == Present && from.Type.Kind == Float && d.Type.Kind == Float && isFloat32(from.Words[row]):
			continue
		case mark == Present && same:
			to.keep(row, from.Bytes(row))
			continue
		case mark == Odd || from.Type.Kind == Text:
			text = from.Bytes(row)
		case from.Type.InWords() && d.Type.isNumber():
			var err error
			if c.text, err = appendNumber(c.text[:0], from.Type, d.Type, from.Words[row]); err != nil && d.keepsMisfits {
				to.keepOdd(row, from.AppendText(c.text, row))
				continue
			} else if err != nil {
				return row, err
			}
			text = c.text
		default:
			c.text = from.AppendText(c.text[:0], row)
			text = c.text
		}
		if mark == Odd && d.TakesOdd != nil && d.TakesOdd(text) || d.literal && !plainlySpelled(d.Type, text) {
			to.keepOdd(row, text)
		} else if err := to.parse(row, d.Type, inWords, text); err != nil && d.keepsMisfits {
			to.keepOdd(row, text)
		} else if err != nil {
			return row, err
		}
	}
	return 0, nil
}

func plainlySpelled(t Type, text []byte) bool {
	if t.Kind == Bool {
		return slices.ContainsFunc([]string{"0", "1", "true", "false", "t", "f"}, func(plain string) bool { return strings.EqualFold(borrow(text), plain) })
	}
	digits := strings.TrimPrefix(borrow(text), "-")
	padded := len(digits) > 1 && digits[0] == '0' && '0' <= digits[1] && digits[1] <= '9'
	return !t.isNumber() || !padded && !strings.HasPrefix(digits, "+") && strings.TrimSpace(digits) == digits
}

// appendNumber spells a word for a type of numbers. The fewest digits of a
// large float are not its value, which matters where it meets an integer.
func appendNumber(dst []byte, from, to Type, word int64) ([]byte, error) {
	switch f := math.Float64frombits(uint64(word)); {
	case from.Kind == Bool:
		return strconv.AppendInt(dst, word, 10), nil
	case from.Kind == Float && to.Kind == Int && f == math.Trunc(f):
		return strconv.AppendFloat(dst, f, 'f', 0, 64), nil
	case from.Kind == Int && to.Kind == Float:
		size, mantissa := uint64(word), 53
		if word < 0 && !from.Unsigned {
			size = -size
		}
		if to.Bits == 32 {
			mantissa = 24
		}
		if bits.Len64(size)-bits.TrailingZeros64(size) > mantissa {
			return dst, WouldRound
		}
	}
	return AppendWord(dst, from, word), nil
}

func (c *Column) keep(row int, value []byte) {
	c.Words[row] = Span(len(c.Heap), len(value))
	c.Heap = append(c.Heap, value...)
}

func (c *Column) keepOdd(row int, text []byte) {
	c.keep(row, text)
	c.Marks[row], c.HasOdd = Odd, true
}

func (c *Column) parse(row int, t Type, inWords bool, text []byte) (err error) {
	c.Marks[row] = Present
	if inWords {
		c.Words[row], err = ParseWord(t, text)
		return err
	}
	start := len(c.Heap)
	if c.Heap, err = AppendParsed(c.Heap, t, text); len(c.Heap) > math.MaxInt32 {
		return TooLong
	}
	c.Words[row] = Span(start, len(c.Heap)-start)
	return err
}

func isFloat32(word int64) bool {
	f := math.Float64frombits(uint64(word))
	return float64(float32(f)) == f
}
