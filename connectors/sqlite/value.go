package sqlite

import (
	"bytes"
	"encoding/hex"
	"math"
	"strconv"
	"strings"
	"unsafe"

	"github.com/penstock/penstock/codec"
)

// class is a storage class, or a set of them. NULL is the empty set.
type class uint8

const (
	integerClass class = 1 << iota
	realClass
	textClass
	blobClass
	anyClass = integerClass | realClass | textClass | blobClass
)

// lent is borrowed bytes. Unlike a slice, it leaves a value or cell small
// enough to stay in registers.
type lent struct{ data string }

func (l lent) bytes() []byte { return unsafe.Slice(unsafe.StringData(l.data), len(l.data)) }

// value is a value as SQLite stores it.
type value struct {
	class class
	// word is an integer, or the bits of a real.
	word int64
	lent
}

func integerValue(n int64) value { return value{class: integerClass, word: n} }
func realValue(f float64) value  { return value{class: realClass, word: int64(math.Float64bits(f))} }
func textValue(b []byte) value   { return value{class: textClass, lent: lent{borrow(b)}} }
func blobValue(b []byte) value   { return value{class: blobClass, lent: lent{borrow(b)}} }

func (v value) real() float64 { return math.Float64frombits(uint64(v.word)) }

// appendLiteral spells a value so that parseLiteral finds its storage class
// again: 5, 5.0, Inf, \x35, or text as it is. It is the form of the Odd values
// that a SQLite source makes.
func (v value) appendLiteral(dst []byte) []byte {
	switch v.class {
	case integerClass:
		return strconv.AppendInt(dst, v.word, 10)
	case realClass:
		start := len(dst)
		dst = bytes.TrimSuffix(codec.AppendFloat(dst, v.real(), 64), []byte("inity"))
		if !bytes.ContainsAny(dst[start:], ".ef") {
			dst = append(dst, ".0"...)
		}
		return dst
	case blobClass:
		return hex.AppendEncode(append(dst, `\x`...), v.bytes())
	}
	return append(dst, v.bytes()...)
}

// parseLiteral is the inverse of appendLiteral. A blob is decoded into *scratch.
func parseLiteral(text []byte, scratch *[]byte) value {
	if digits, isHex := bytes.CutPrefix(text, []byte(`\x`)); isHex {
		if blob, err := hex.AppendDecode((*scratch)[:0], digits); err == nil {
			*scratch = blob
			return blobValue(blob)
		}
	}
	if !looksNumeric(text) && string(text) != "Inf" && string(text) != "-Inf" {
		return textValue(text)
	}
	if n, err := codec.ParseDecimal(text, 0); err == nil && !bytes.ContainsAny(text, ".e") {
		return integerValue(n)
	}
	if f, err := codec.ParseFloat(text, 64); err == nil {
		return realValue(f)
	}
	return textValue(text)
}

// exactNumber returns the number that prints as text, or else the text.
func exactNumber(text []byte) value {
	var printed [40]byte
	if n, err := codec.ParseDecimal(text, 0); err == nil && bytes.Equal(strconv.AppendInt(printed[:0], n, 10), text) {
		return integerValue(n)
	}
	if !looksNumeric(text) {
		return textValue(text)
	}
	if f, err := codec.ParseFloat(text, 64); err == nil && bytes.Equal(strconv.AppendFloat(printed[:0], f, 'f', -1, 64), text) {
		return realValue(f)
	}
	return textValue(text)
}

// isSpecial reports whether text is what another database holds in a column of
// that kind, though it is no number or day. SQLite keeps it as text.
func isSpecial(kind codec.Kind, text []byte) bool {
	infinite := strings.EqualFold(strings.TrimPrefix(borrow(text), "-"), "infinity")
	switch kind {
	case codec.Decimal, codec.Float:
		return infinite || string(text) == "NaN"
	case codec.Date, codec.Timestamp, codec.Instant:
		return infinite || len(text) >= 10 && (string(text[4:8]) == "-00-" || text[4] == '-' && string(text[7:10]) == "-00")
	}
	return false
}

// appendWord spells a word as it is stored. An instant ends in +00:00 since,
// with Z, a whole second would sort after its fractions.
func appendWord(dst []byte, t codec.Type, word int64) []byte {
	if t.Kind == codec.Instant {
		return append(codec.AppendTimestamp(dst, word), "+00:00"...)
	}
	return codec.AppendWord(dst, t, word)
}

// borrow views text as a string, for a call that does not keep it.
func borrow(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }
