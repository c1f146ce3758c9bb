package codec

import (
	"bytes"
	"encoding/hex"
	"math"
	"strings"
	"unsafe"
)

// Misfit says why a value is not one of a type. It completes "the value ...".
type Misfit string

func (m Misfit) Error() string { return string(m) }

// The reasons that parsing and checking give.
const (
	NotANumber  Misfit = "is not a number"
	NotABool    Misfit = "is not true or false"
	NotADate    Misfit = "is not a date of the form 2006-01-02"
	NotATime    Misfit = "is not a time of the form 15:04:05"
	NotAMoment  Misfit = "is not a date and time of the form 2006-01-02 15:04:05"
	NoSuchDay   Misfit = "is not a day of the calendar"
	NotAUUID    Misfit = "is not a UUID"
	NotHex      Misfit = `is not bytes of the form \x00ff`
	NotJSON     Misfit = "is not JSON"
	NotUTF8     Misfit = "is not valid UTF-8"
	NotFinite   Misfit = "is not a finite number"
	OutOfRange  Misfit = "is out of range"
	WouldRound  Misfit = "would be rounded"
	TooLong     Misfit = "is too long"
	HoldsNUL    Misfit = "holds a NUL character"
	NullRefused Misfit = "is not allowed"
	LosesTime   Misfit = "would lose its time of day"
)

// ParseWord reads text as a value of a type that is stored in words. It takes
// every spelling that has one meaning, and never rounds: its error is a Misfit.
// The type's own range is a Converter's to check.
func ParseWord(t Type, text []byte) (int64, error) {
	if n := len(text); n > 0 && (text[0] == ' ' || text[n-1] == ' ') {
		text = bytes.Trim(text, " ")
	}
	switch t.Kind {
	case Bool:
		return parseBool(text)
	case Int:
		if t.IsUint64() {
			return parseUint64(text)
		}
		return ParseDecimal(text, 0)
	case Decimal:
		return ParseDecimal(text, t.Scale)
	case Float:
		f, err := ParseFloat(text, t.Bits)
		return int64(math.Float64bits(f)), err
	case Date:
		return ParseDate(text)
	case Time:
		return ParseTime(text)
	}
	micros, _, err := ParseMoment(text)
	return micros, err
}

func parseBool(text []byte) (int64, error) {
	for i, name := range [...]string{"false", "true", "f", "t", "0", "1", "no", "yes", "n", "y", "off", "on"} {
		if strings.EqualFold(borrow(text), name) {
			return int64(i % 2), nil
		}
	}
	return 0, NotABool
}

// AppendParsed appends the heap form of the value that text spells, for a type
// that is not stored in words. Its error is a Misfit.
func AppendParsed(dst []byte, t Type, text []byte) ([]byte, error) {
	switch t.Kind {
	case Decimal:
		return appendPlainDecimal(dst, t, bytes.Trim(text, " "))
	case UUID:
		return appendParsedUUID(dst, text)
	case Bytes:
		digits, isHex := bytes.CutPrefix(text, []byte(`\x`))
		dst, err := hex.AppendDecode(dst, digits)
		if !isHex || err != nil {
			return dst, NotHex
		}
		return dst, nil
	}
	return append(dst, text...), nil
}

func appendParsedUUID(dst, text []byte) ([]byte, error) {
	grouped := len(text) == 36 && text[8] == '-' && text[13] == '-' && text[18] == '-' && text[23] == '-'
	if !grouped && len(text) != 32 {
		return dst, NotAUUID
	}
	for _, size := range [...]int{8, 4, 4, 4, 12} {
		var err error
		if dst, err = hex.AppendDecode(dst, text[:size]); err != nil {
			return dst, NotAUUID
		}
		if text = text[size:]; grouped && len(text) > 0 {
			text = text[1:]
		}
	}
	return dst, nil
}

// borrow views text as a string, for a call that does not keep it.
func borrow(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }
