package postgres

import (
	"errors"
	"math"

	"github.com/penstock/penstock/codec"
)

// binaryStart is the signature of binary COPY, with no flags and no extension.
const binaryStart = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"

var errMalformedRow = errors.New("the server sent a row that does not match the table's columns")

// fieldBytes has the size of each fixed form.
var fieldBytes = [formJSONB + 1]int{
	formBool: 1, formInt2: 2, formInt4: 4, formInt8: 8, formFloat4: 4, formFloat8: 8, formDate: 4, formTimestamp: 8,
}

// decoder turns rows of binary COPY into batches.
type decoder struct {
	forms []form
	// hasWide says that a value's text can be far longer than its field.
	hasWide  bool
	verbatim bool
	out      *codec.Builder
}

// heapBytes is at least what a row of that size puts on the heap, wide numerics aside.
func (d *decoder) heapBytes(size int) int { return size + 16*len(d.forms) }

func (d *decoder) wideBytes(row []byte) (total int) {
	for _, form := range d.forms {
		if len(row) < 4 {
			break
		}
		size := min(max(int(int32(be.Uint32(row))), 0), len(row)-4)
		if value := numeric(row[4 : 4+size]); form == formWideNumeric && value.valid() {
			total += value.textBytes()
		}
		row = row[4+size:]
	}
	return total
}

// row adds one row: a count of fields, then each field's size and bytes.
func (d *decoder) row(row []byte) error {
	if len(row) < 2 || int(be.Uint16(row)) != len(d.forms) {
		return errMalformedRow
	}
	if d.verbatim {
		b, _, err := d.out.Row(len(row))
		if err == nil {
			b.Heap = append(b.Heap, row...)
		}
		return err
	}
	row = row[2:]
	heap := d.heapBytes(len(row))
	if d.hasWide {
		heap += d.wideBytes(row)
	}
	b, at, err := d.out.Row(heap)
	if err != nil {
		return err
	}
	columns := b.Columns[:len(d.forms)]
	for i, form := range d.forms {
		if len(row) < 4 {
			return errMalformedRow
		}
		size := int(int32(be.Uint32(row)))
		if row = row[4:]; size < 0 {
			b.SetNull(i, at)
			continue
		}
		if fixed := fieldBytes[form]; size > len(row) || fixed != 0 && fixed != size {
			return errMalformedRow
		}
		field, word := row[:size], &columns[i].Words[at]
		row = row[size:]
		switch form {
		case formBool:
			*word = int64(field[0])
		case formInt2:
			*word = int64(int16(be.Uint16(field)))
		case formInt4:
			*word = int64(int32(be.Uint32(field)))
		case formInt8, formFloat8:
			*word = int64(be.Uint64(field))
		case formFloat4:
			*word = int64(math.Float64bits(float64(math.Float32frombits(be.Uint32(field)))))
		case formDate:
			if days := int32(be.Uint32(field)); days == math.MaxInt32 || days == math.MinInt32 {
				setInfinite(b, i, at, days < 0)
			} else {
				*word = int64(days) + epochDays
			}
		case formTimestamp:
			if micros := int64(be.Uint64(field)); micros > math.MaxInt64-epochMicros || micros == math.MinInt64 {
				setFarTimestamp(b, i, at, micros)
			} else {
				*word = micros + epochMicros
			}
		case formNumeric, formWideNumeric:
			if value := numeric(field); !value.valid() {
				return errMalformedRow
			} else if form == formNumeric && value.sign() < signNaN {
				*word = value.word(columns[i].Type.Scale)
			} else {
				setNumericText(b, i, at, value)
			}
		case formJSONB:
			b.SetBytes(i, at, field[min(1, size):]) // after a version byte
		default:
			b.SetBytes(i, at, field)
		}
	}
	return nil
}

func setInfinite(b *codec.Batch, column, row int, negative bool) {
	text := []byte("-infinity")
	if !negative {
		text = text[1:]
	}
	b.SetOdd(column, row, text)
}

// setFarTimestamp keeps what a word that counts from 1970 cannot hold.
func setFarTimestamp(b *codec.Batch, column, row int, micros int64) {
	if micros == math.MaxInt64 || micros == math.MinInt64 {
		setInfinite(b, column, row, micros < 0)
		return
	}
	days, clock := codec.SplitDay(micros)
	b.SetOdd(column, row, codec.AppendTime(append(codec.AppendDate(nil, days+epochDays), ' '), clock))
}

func setNumericText(b *codec.Batch, column, row int, value numeric) {
	start, c := len(b.Heap), &b.Columns[column]
	b.Heap = value.appendText(b.Heap)
	c.Words[row] = codec.Span(start, len(b.Heap)-start)
	if value.sign() >= signNaN {
		c.Marks[row], c.HasOdd = codec.Odd, true
	}
}
