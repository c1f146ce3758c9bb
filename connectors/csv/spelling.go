package csv

import (
	"bytes"

	"github.com/penstock/penstock/codec"
)

// spelling is a way to write values that gives their type away. Each is
// stricter than codec's parsers, which know the type already: 00501, +49 and
// 2E5 are more often codes than numbers.
type spelling uint8

// A first value is tried against them in this order.
const (
	unseen spelling = iota
	formattedDate
	formattedTimestamp
	numeral
	boolean
	isoDate
	isoTime
	isoTimestamp
	isoInstant
	uuid
	hexBytes
	anyText
)

var spelledTypes = [...]codec.Type{
	unseen: {Kind: codec.Text}, anyText: {Kind: codec.Text}, boolean: {Kind: codec.Bool},
	formattedDate: {Kind: codec.Date}, formattedTimestamp: {Kind: codec.Timestamp, Scale: 6},
	isoDate: {Kind: codec.Date}, isoTime: {Kind: codec.Time, Scale: 6},
	isoTimestamp: {Kind: codec.Timestamp, Scale: 6}, isoInstant: {Kind: codec.Instant, Scale: 6},
	uuid: {Kind: codec.UUID}, hexBytes: {Kind: codec.Bytes},
}

func spellingOf(text []byte, dates *dateFormat) spelling {
	for s := unseen + 1; ; s++ {
		if _, ok := s.read(text, dates); ok {
			return s
		}
	}
}

// read reports whether text has this spelling, and returns its word if it has
// one. A numeral's word depends on its column's type.
func (s spelling) read(text []byte, dates *dateFormat) (word int64, ok bool) {
	var err error
	switch s {
	case formattedDate, formattedTimestamp:
		if dates == nil {
			return 0, false
		}
		word, hasClock, ok := dates.parse(text)
		if s == formattedDate {
			word /= codec.Day
		}
		return word, ok && hasClock == (s == formattedTimestamp)
	case numeral:
		_, ok = scanNumber(text)
	case boolean:
		word, err = codec.ParseWord(spelledTypes[s], text)
		ok = bytes.EqualFold(text, []byte("true")) || bytes.EqualFold(text, []byte("false"))
	case isoDate:
		word, err = codec.ParseDate(text)
		ok = len(text) == 10 && startsWithDate(text)
	case isoTime:
		word, err = codec.ParseTime(text)
		ok = startsWithClock(text) && len(text) >= 8
	case isoTimestamp, isoInstant:
		var hasZone bool
		word, hasZone, err = codec.ParseMoment(text)
		ok = len(text) > 11 && startsWithDate(text) && startsWithClock(text[11:]) && hasZone == (s == isoInstant)
	case uuid:
		ok = len(text) == 36 && text[8] == '-' && text[13] == '-' && text[18] == '-' && text[23] == '-' &&
			isHex(text[:8]) && isHex(text[9:13]) && isHex(text[14:18]) && isHex(text[19:23]) && isHex(text[24:])
	case hexBytes:
		ok = len(text)%2 == 0 && bytes.HasPrefix(text, []byte(`\x`)) && isHex(text[2:])
	case anyText:
		ok = true
	}
	return word, ok && err == nil
}

// Years before 1000 are mostly placeholders, which not every database stores.
func startsWithDate(text []byte) bool {
	return text[0]-'1' <= 8 && text[4] == text[7] && text[4]-'0' > 9 && text[9]-'0' <= 9
}

func startsWithClock(text []byte) bool {
	return len(text) >= 5 && text[2] == ':' && text[0] >= '0' && string(text[:2]) < "24"
}

func isHex(text []byte) bool {
	for _, c := range text {
		if c-'0' > 9 && c-'a' > 5 {
			return false
		}
	}
	return true
}

// number describes a numeral.
type number struct {
	whole, scale int  // digits before and after the mark
	mark         byte // a point, a comma or 0
	markAt       int
	floating     bool // only a float has such a value, or is written so
}

func scanNumber(text []byte) (n number, ok bool) {
	digits, negative := bytes.CutPrefix(text, []byte("-"))
	if string(text) == "NaN" || string(digits) == "Infinity" || string(digits) == "inf" {
		return number{floating: true}, true
	}
	n.whole = countDigits(digits)
	if n.whole == 0 || n.whole > 1 && digits[0] == '0' {
		return n, false
	}
	rest := digits[n.whole:]
	if len(rest) > 1 && (rest[0] == '.' || rest[0] == ',') {
		n.mark, n.markAt, n.scale = rest[0], len(text)-len(rest), countDigits(rest[1:])
		if rest = rest[1+n.scale:]; n.scale == 0 {
			return n, false
		}
	}
	if len(rest) == 0 {
		n.floating = negative && digits[0] == '0' && len(bytes.Trim(digits, "0.,")) == 0
		return n, true
	}
	if n.floating = true; len(rest) < 2 || rest[0]|0x20 != 'e' || n.whole > 1 {
		return n, false
	}
	if rest = rest[1:]; rest[0] == '+' || rest[0] == '-' {
		rest = rest[1:]
	} else if n.mark == 0 {
		return n, false
	}
	return n, len(rest) > 0 && countDigits(rest) == len(rest)
}

func countDigits(text []byte) (n int) {
	for n < len(text) && text[n]-'0' <= 9 {
		n++
	}
	return n
}

// parse reads the numeral as a word of t, whatever its mark.
func (n number) parse(t codec.Type, text []byte) (word int64, ok bool) {
	if n.mark == ',' {
		text[n.markAt] = '.'
		defer func() { text[n.markAt] = ',' }()
	}
	word, err := codec.ParseWord(t, text)
	return word, err == nil
}
