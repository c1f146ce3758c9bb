package csv

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"strconv"
	"unsafe"

	"github.com/penstock/penstock/codec"
)

// parseColumn turns the spans of a column into values of its type, or returns
// the span of the first that does not fit.
func (p *parser) parseColumn(c *column) (span int64, ok bool) {
	column := &p.batch.Columns[c.index]
	words, marks := column.Words[:p.batch.Rows], column.Marks[:p.batch.Rows]
	text := p.batch.Heap[:cap(p.batch.Heap)]
	isFixed := c.kind.Kind == codec.Int || c.kind.Kind == codec.Decimal && c.kind.InWords()
	isDate, scale, mark, digits := c.spelling == isoDate, c.kind.Scale, c.mark, min(cmp.Or(c.kind.Precision, 16), 16)
	isFloat := c.kind.Kind == codec.Float && mark != ',' && p.file.format.point != ',' && p.file.format.thousands == nil
	for row, span := range words {
		if marks[row] == codec.Null {
			continue
		}
		word, quick := int64(0), false
		if start, length := int(span>>32), int(uint32(span)); isFixed {
			word, quick = quickFixed(text[start:], length, digits, scale, mark)
		} else if isDate && length == 10 {
			word, quick = quickDate(text[start:])
		} else if isFloat {
			word, quick = p.quickFloat(c.kind, text[start:start+length])
		}
		if quick {
			words[row] = word
		} else if !p.parseValue(c, column, row) {
			return span, false
		}
	}
	return 0, true
}

var tens = [...]int64{1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8}

// quickFixed reads the first length bytes of text, if they are a number of at
// most so many digits, up to 16, just as codec spells it.
func quickFixed(text []byte, length, digits, scale int, mark byte) (word int64, ok bool) {
	negative := text[0] == '-'
	if negative {
		text, length = text[1:], length-1
	}
	whole := length - scale - min(scale, 1)
	if whole < 1 || whole+scale > digits || scale > 8 || text[0] == '0' && whole > 1 {
		return 0, false
	}
	word, wrong := eightDigits(text, min(whole, 8))
	if whole > 8 {
		more, alsoWrong := eightDigits(text[8:], whole-8)
		word, wrong = word*tens[whole-8]+more, wrong|alsoWrong
	}
	if scale > 0 {
		fraction, alsoWrong := eightDigits(text[whole+1:], scale)
		word, wrong = word*tens[scale]+fraction, wrong|alsoWrong|uint64(text[whole]^mark)
	}
	if negative {
		return -word, wrong == 0 && word != 0
	}
	return word, wrong == 0
}

// eightDigits reads 1 to 8 digits at once. If any is no digit, wrong is not 0.
func eightDigits(text []byte, count int) (value int64, wrong uint64) {
	d := (binary.LittleEndian.Uint64(text) ^ '0'*everyByte) << (-count * 8 & 63)
	pairs := d * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	fours := pairs * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
	return int64(fours * (10000<<32 + 1) >> 32), (d + (0x7f-9)*everyByte | d) & highBits
}

func quickDate(text []byte) (days int64, ok bool) {
	y, wrongYear := eightDigits(text, 4)
	m, wrongMonth := eightDigits(text[5:], 2)
	d, wrongDay := eightDigits(text[8:], 2)
	ok = wrongYear|wrongMonth|wrongDay == 0 && text[4] == '-' && text[7] == '-' && y >= 1000
	return codec.Days(int(y), int(m), int(d)), ok && codec.DayExists(int(y), int(m), int(d))
}

// quickFloat reads a float that codec would spell just so, which proves it exact.
func (p *parser) quickFloat(t codec.Type, text []byte) (word int64, ok bool) {
	if len(text) == 0 || text[len(text)-1]-'1' > 8 { // as 1.0 is not
		return 0, false
	}
	f, err := strconv.ParseFloat(unsafe.String(&text[0], len(text)), 64)
	if err != nil {
		return 0, false
	}
	word = int64(math.Float64bits(f))
	p.scratch = codec.AppendWord(p.scratch[:0], t, word)
	return word, bytes.Equal(p.scratch, text)
}

// parseValue parses any value that fits its column. One that would be written
// differently is marked Odd, so a target that stores text gets it as it stood.
func (p *parser) parseValue(c *column, column *codec.Column, row int) bool {
	b, span := p.batch, column.Words[row]
	text := b.Heap[span>>32:][:uint32(span)]
	var word int64
	var usual, ok bool
	if c.spelling == numeral {
		if marks := p.file.format.thousands; marks != nil {
			if p.scratch, ok = ungroup(p.scratch[:0], text, marks); ok {
				text = p.scratch
			}
		}
		if word, usual, ok = c.parseNumber(text); ok && len(text) < int(uint32(span)) {
			span = codec.Span(int(span>>32), copy(b.Heap[span>>32:], text))
			column.Words[row], text = span, b.Heap[span>>32:][:len(text)]
		}
	} else {
		word, ok = c.spelling.read(text, p.file.format.dates)
	}
	switch {
	case !ok:
		return false
	case c.spelling == formattedDate || c.spelling == formattedTimestamp:
		usual = true
	case c.spelling == uuid:
		start := len(b.Heap)
		b.Heap, _ = codec.AppendParsed(b.Heap, c.kind, text)
		word, usual = codec.Span(start, uuidBytes), true
	case c.kind.InWords():
		p.scratch = codec.AppendWord(p.scratch[:0], c.kind, word)
		usual = bytes.Equal(p.scratch, text)
	default:
		word = span
	}
	if usual {
		column.Words[row] = word
	} else {
		column.Marks[row], column.HasOdd = codec.Odd, true
	}
	return true
}

// parseNumber leaves text with a decimal point. A decimal that is too wide for
// a word has its usual form if it has its column's scale.
func (c *column) parseNumber(text []byte) (word int64, usual, ok bool) {
	t := c.kind
	n, ok := scanNumber(text)
	switch {
	case !ok || n.mark != 0 && (n.mark == ',') != (c.mark == ','):
		return 0, false, false
	case t.Kind != codec.Float && n.floating, t.Kind == codec.Int && n.scale > 0:
		return 0, false, false
	case t.Precision > 0 && (n.scale > t.Scale || n.whole > t.Precision-t.Scale):
		return 0, false, false
	case t.InWords():
		word, ok = n.parse(t, text)
	}
	if ok && n.mark != 0 {
		text[n.markAt] = '.'
	}
	return word, t.Precision == 0 || n.scale == t.Scale, ok
}
