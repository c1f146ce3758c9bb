package csv

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"unicode/utf8"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// scanner finds the fields of a block, as codec.Spans of its text. It takes the
// doubled quotes out of a field in place.
type scanner struct {
	*dialect
	text []byte
	from place
	at   int // where the next record starts
	// stops has a bit for each delimiter and line end ahead, in the 64 bytes from base.
	base  int
	stops uint64
}

// newScanner takes the text of a block.
func newScanner(d *dialect, text []byte, from place) (scanner, error) {
	s := scanner{dialect: d, text: text, from: from}
	if !utf8.Valid(text) {
		return s, s.encodingError()
	}
	s.stops = s.stopsAt(0)
	return s, nil
}

func (s *scanner) more() bool { return s.at < len(s.text) }

// record stores as many fields of the next record as fit, and counts them all.
func (s *scanner) record(fields []int64) (count int, err error) {
	text, at, base, stops := s.text, s.at, s.base, s.stops
	quote, eol, padded := s.quote, s.eol, s.padded
	for {
		var span int64
		var stop int
		if text[at] == quote {
			if span, stop, err = s.quoted(at); err != nil {
				return 0, err
			}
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
			return count, nil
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
func (s *scanner) quoted(open int) (span int64, stop int, err error) {
	text, start := s.text, open+1
	stop = start + bytes.IndexByte(text[start:], s.quote) + 1 // the splitter saw it close
	end := stop - 1
	for text[stop] == s.quote {
		next := stop + 1 + bytes.IndexByte(text[stop+1:], s.quote)
		end += copy(text[end:], text[stop:next])
		stop = next + 1
	}
	for i := end; i < stop; i++ {
		text[i] = s.quote // a line end left over here would be counted twice
	}
	if text[stop] != s.delimiter {
		for text[stop] == '\r' && s.eol != '\r' {
			stop++
		}
		if text[stop] != s.eol {
			return 0, 0, s.placeOf(open).errorf("text follows the closing quote of %s; a quote may be missing or not "+
				"doubled, or add ?quote=none if quotes are plain text here", connectors.Shown(text[start:end]))
		}
	}
	return codec.Span(start, end-start), stop, nil
}

// row reads the next record that is not a blank line, which must fill fields.
// In a file of one column, a blank line is a row.
func (s *scanner) row(fields []int64) (found bool, err error) {
	for s.more() {
		start := s.at
		count, err := s.record(fields)
		if err != nil || count == len(fields) {
			return err == nil, err
		}
		if count > 1 || !s.isBlank(fields[0]) {
			return false, s.placeOf(start).errorf("the first row has %d fields when split at %q, and this one has %d; quote values that "+
				"hold the delimiter, or add ?delimiter= to name another or ?skip= to pass over title lines",
				len(fields), s.delimiter, count)
		}
	}
	return false, nil
}

func (s *scanner) field(span int64) []byte { return s.text[span>>32:][:uint32(span)] }

func (s *scanner) isQuoted(span int64) bool { return span>>32 > 0 && s.text[span>>32-1] == s.quote }

func (s *scanner) isBlank(span int64) bool {
	return !s.isQuoted(span) && len(bytes.Trim(s.field(span), " \t")) == 0
}

func (s *scanner) isNull(span int64) bool {
	return (uint32(span) == 0 && s.emptyIsNull() || string(s.field(span)) == s.null) && !s.isQuoted(span)
}

func (s *scanner) placeOf(offset int) place {
	return place{s.from.file, s.from.line + int64(bytes.Count(s.text[:offset], []byte{s.eol}))}
}

func (s *scanner) encodingError() error {
	at := 0
	for {
		r, size := utf8.DecodeRune(s.text[at:])
		if r == utf8.RuneError && size == 1 {
			break
		}
		at += size
	}
	if s.charset.encoding != nil {
		return s.placeOf(at).errorf("the text is not valid %s; name the file's true encoding with ?encoding=", s.charset.name)
	}
	line, _ := firstLine(s.text[max(bytes.LastIndexByte(s.text[:at], s.eol)+1, at-40):])
	return s.placeOf(at).errorf("%s is not UTF-8; name the file's encoding, as in ?encoding=windows-1252", connectors.Shown(line))
}
