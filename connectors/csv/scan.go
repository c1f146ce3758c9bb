package csv

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"unicode/utf8"

	"github.com/penstock/penstock/codec"
)

// scanner finds the fields of a block, as codec.Spans of its text.
type scanner struct {
	*dialect
	text []byte
	from place
	at   int // where the next record starts
	// stops has a bit for each delimiter and line end ahead, in the 64 bytes from base.
	base  int
	stops uint64
	// holdsInvalid says that some record is to be refused for not being UTF-8.
	holdsInvalid bool
	// lines is how many end in text[:counted].
	lines, counted int

	// Of the latest record:
	start   int
	stray   int64 // the first field with text after its closing quote, or 0
	doubled []int // the fields that hold doubled quotes
}

// newScanner takes the text of a block.
func newScanner(d *dialect, text []byte, from place, keepInvalid bool) scanner {
	s := scanner{dialect: d, text: text, from: from, holdsInvalid: !keepInvalid && !utf8.Valid(text)}
	s.stops = s.stopsAt(0)
	return s
}

func (s *scanner) more() bool { return s.at < len(s.text) }

// record stores as many fields of the next record as fit, and counts them all.
// It leaves the text as it is.
func (s *scanner) record(fields []int64) (count int) {
	text, at, base, stops := s.text, s.at, s.base, s.stops
	quote, eol, padded := s.quote, s.eol, s.padded
	s.start, s.stray, s.doubled = at, 0, s.doubled[:0]
	for {
		var span int64
		var stop int
		if text[at] == quote && quote != noQuote {
			span, stop = s.quoted(at, count)
			if stop-base >= 64 {
				base, stops = stop, s.stopsAt(stop)
			}
			stops &= ^uint64(1) << (stop - base)
		} else {
			for stops == 0 {
				base += 64
				stops = s.stopsAt(base)
			}
			stop = base + bits.TrailingZeros64(stops)
			stops &= stops - 1
			span = codec.Span(at, stop-at)
			if text[stop] == eol {
				for end := stop; end > at && text[end-1] == '\r'; end-- {
					span--
				}
			}
		}
		if count < len(fields) {
			fields[count] = span
		}
		count++
		if at = stop + 1; text[stop] == eol {
			s.at, s.base, s.stops = at, base, stops
			return count
		}
		if padded && text[at] == ' ' {
			at++
		}
	}
}

const (
	everyByte = 0x0101010101010101
	highBits  = 0x80 * everyByte
	lowBits   = 0x7f * everyByte
)

// stopsAt looks at 64 bytes a word at a time, without a branch that depends on them.
func (s *scanner) stopsAt(base int) (stops uint64) {
	var window *[64]byte
	if rest := s.text[base:]; len(rest) >= 64 {
		window = (*[64]byte)(rest)
	} else {
		window = new([64]byte)
		copy(window[:], rest)
	}
	delimiters, eols := uint64(s.delimiter)*everyByte, uint64(s.eol)*everyByte
	for i := 0; i <= 56; i += 8 {
		word := binary.LittleEndian.Uint64(window[i:])
		low := word & lowBits
		// Adding lowBits carries into the high bit of each byte that differs.
		found := ^(((low^delimiters)+lowBits)&((low^eols)+lowBits) | word) & highBits
		stops = stops>>8 | found*0x0002040810204081&(0xff<<56) // gathers the high bits
	}
	return stops
}

// quoted reads the field whose quote opens there, and finds the stop after it.
func (s *scanner) quoted(open, field int) (span int64, stop int) {
	text, start := s.text, open+1
	stop = start + bytes.IndexByte(text[start:], s.quote) + 1 // the splitter saw it close
	if text[stop] == s.quote && field < codec.MaxColumns {
		s.doubled = append(s.doubled, field)
	}
	for text[stop] == s.quote {
		stop += bytes.IndexByte(text[stop+1:], s.quote) + 2
	}
	span = codec.Span(start, stop-1-start)
	closed := stop
	for text[stop] != s.delimiter && text[stop] != s.eol {
		stop++
	}
	if stop > closed && s.stray == 0 && (text[stop] != s.eol || len(bytes.TrimLeft(text[closed:stop], "\r")) > 0) {
		s.stray = span
	}
	return span, stop
}

// undouble takes the doubled quotes out of the latest record's fields, in place.
func (s *scanner) undouble(fields []int64) {
	for _, i := range s.doubled {
		field, quote := s.field(fields[i]), s.quote
		length := bytes.IndexByte(field, quote)
		for at := length; at < len(field); at, length = at+1, length+1 {
			if field[length] = field[at]; field[at] == quote {
				at++
			}
		}
		clear(field[length:]) // a line end left over here would be counted twice
		fields[i] -= int64(len(field) - length)
	}
}

func (s *scanner) field(span int64) []byte { return s.text[span>>32:][:uint32(span)] }

func (s *scanner) isQuoted(span int64) bool { return span>>32 > 0 && s.text[span>>32-1] == s.quote }

func (s *scanner) isNull(span int64) bool {
	if uint32(span) == 0 {
		return s.emptyIsNull() && !s.isQuoted(span) || s.quotedEmptyIsNull
	}
	return string(s.field(span)) == s.null && !s.isQuoted(span)
}

// placeOf goes on counting from its last call, as a block may have many bad rows.
func (s *scanner) placeOf(offset int) place {
	if offset < s.counted {
		s.lines, s.counted = 0, 0
	}
	s.lines, s.counted = s.lines+bytes.Count(s.text[s.counted:offset], []byte{s.eol}), offset
	return place{s.from.file, s.from.line + int64(s.lines)}
}
