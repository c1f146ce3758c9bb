// Package codec holds the column batch, the one form in which rows move, and
// all that is done to values: text forms, exact conversion, and packing.
package codec

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// Kind is a family of types. A value is stored either as one 64-bit word, or
// as bytes on the batch's heap.
type Kind uint8

// The numbers are part of the link's format.
const (
	Bool      Kind = iota + 1 // word: 0 or 1
	Int                       // word: the value, or the bits of a uint64
	Float                     // word: the bits of a float64, also for 32-bit floats
	Decimal                   // word: value × 10^Scale, up to 18 digits; heap: plain digits such as -12.50
	Text                      // heap: UTF-8
	Bytes                     // heap
	Date                      // word: days since 1970-01-01, proleptic Gregorian
	Time                      // word: microseconds since midnight; may be negative or past a day
	Timestamp                 // word: microseconds since 1970-01-01 00:00 on a wall clock
	Instant                   // word: microseconds since 1970-01-01 00:00 UTC
	UUID                      // heap: 16 bytes, in the order of the text form
	JSON                      // heap: UTF-8
)

// MaxWordDigits is the most digits of a decimal that is stored in a word.
const MaxWordDigits = 18

// Type is a column's type, apart from any one database.
type Type struct {
	Kind Kind `json:"kind"`
	// Bits is the width of an Int (1 to 64) or a Float (32 or 64).
	Bits     int  `json:"bits,omitempty"`
	Unsigned bool `json:"unsigned,omitempty"`
	// Precision is the number of digits of a Decimal. With 0, any number of
	// digits may stand on either side of the point.
	Precision int `json:"precision,omitempty"`
	// Scale is the number of digits after the point, of a Decimal or of the
	// seconds (0 to 6) of a Time, Timestamp or Instant.
	Scale int `json:"scale,omitempty"`
	// Length is the most characters of a Text or bytes of a Bytes; 0 is any.
	Length int `json:"length,omitempty"`
}

// InWords reports whether values are stored as words, not on the heap.
func (t Type) InWords() bool {
	switch t.Kind {
	case Text, Bytes, UUID, JSON:
		return false
	case Decimal:
		return 0 < t.Precision && t.Precision <= MaxWordDigits && 0 <= t.Scale && t.Scale <= MaxWordDigits
	}
	return true
}

// IsUint64 reports whether a word is to be read as a uint64.
func (t Type) IsUint64() bool { return t.Kind == Int && t.Unsigned && t.Bits == 64 }

// HasSeconds reports whether words count microseconds.
func (t Type) HasSeconds() bool { return t.Kind == Time || t.Kind == Timestamp || t.Kind == Instant }

func (t Type) isNumber() bool { return t.Kind == Int || t.Kind == Float || t.Kind == Decimal }

// Valid reports whether a type that came from outside makes sense.
func (t Type) Valid() bool {
	switch t.Kind {
	case Bool, Date, UUID, JSON:
		return t == Type{Kind: t.Kind}
	case Int:
		return 1 <= t.Bits && t.Bits <= 64 && t == Type{Kind: Int, Bits: t.Bits, Unsigned: t.Unsigned}
	case Float:
		return t == Type{Kind: Float, Bits: 32} || t == Type{Kind: Float, Bits: 64}
	case Decimal:
		return 0 <= t.Scale && t.Scale <= t.Precision && t.Precision <= 2000 &&
			t == Type{Kind: Decimal, Precision: t.Precision, Scale: t.Scale}
	case Text, Bytes:
		return t.Length >= 0 && t == Type{Kind: t.Kind, Length: t.Length}
	case Time, Timestamp, Instant:
		return 0 <= t.Scale && t.Scale <= 6 && t == Type{Kind: t.Kind, Scale: t.Scale}
	}
	return false
}

// wordRange returns the least and greatest word that is a value of t.
func (t Type) wordRange() Range {
	switch {
	case t.Kind == Bool:
		return Range{0, 1}
	case t.Kind == Int && t.Bits < 64 && t.Unsigned:
		return Range{0, 1<<t.Bits - 1}
	case t.Kind == Int && t.Bits < 64:
		return Range{-1 << (t.Bits - 1), 1<<(t.Bits-1) - 1}
	case t.Kind == Decimal:
		return Range{1 - pow10[t.Precision], pow10[t.Precision] - 1}
	case t.Kind == Date:
		return Range{math.MinInt32, math.MaxInt32}
	}
	return Range{math.MinInt64, math.MaxInt64}
}

var kindNames = [...]string{
	Bool: "boolean", Int: "int", Float: "float", Decimal: "decimal", Text: "text", Bytes: "bytes", Date: "date",
	Time: "time", Timestamp: "timestamp", Instant: "timestamptz", UUID: "uuid", JSON: "json",
}

func (t Type) String() string {
	name := kindNames[t.Kind]
	switch {
	case t.Unsigned:
		return fmt.Sprintf("uint%d", t.Bits)
	case t.Bits > 0:
		return fmt.Sprintf("%s%d", name, t.Bits)
	case t.Precision > 0:
		return fmt.Sprintf("%s(%d,%d)", name, t.Precision, t.Scale)
	case t.Length > 0:
		return fmt.Sprintf("%s(%d)", name, t.Length)
	case t.HasSeconds() && t.Scale < 6:
		return fmt.Sprintf("%s(%d)", name, t.Scale)
	}
	return name
}

var (
	typeSyntax = regexp.MustCompile(`^([a-z0-9 ]+?) *(?:\( *(\d{1,9}) *(?:, *(\d{1,4}) *)?\))?$`)
	typeNames  = map[string]Type{
		"boolean": {Kind: Bool}, "bool": {Kind: Bool},
		"smallint": {Kind: Int, Bits: 16}, "integer": {Kind: Int, Bits: 32}, "int": {Kind: Int, Bits: 32},
		"bigint": {Kind: Int, Bits: 64}, "real": {Kind: Float, Bits: 32},
		"double": {Kind: Float, Bits: 64}, "double precision": {Kind: Float, Bits: 64}, "float": {Kind: Float, Bits: 64},
		"decimal": {Kind: Decimal}, "numeric": {Kind: Decimal},
		"text": {Kind: Text}, "varchar": {Kind: Text}, "bytes": {Kind: Bytes}, "bytea": {Kind: Bytes}, "blob": {Kind: Bytes},
		"date": {Kind: Date}, "time": {Kind: Time, Scale: 6}, "timestamp": {Kind: Timestamp, Scale: 6},
		"timestamptz": {Kind: Instant, Scale: 6}, "uuid": {Kind: UUID}, "json": {Kind: JSON},
	}
)

// ParseType reads a type as users write it in SQL, such as "decimal(12,2)".
func ParseType(name string) (Type, error) {
	var t Type
	if parts := typeSyntax.FindStringSubmatch(strings.ToLower(strings.TrimSpace(name))); parts != nil {
		t = typeNames[parts[1]]
		first, _ := strconv.Atoi(parts[2])
		second, _ := strconv.Atoi(parts[3])
		switch {
		case parts[2] == "":
		case t.Kind == Decimal:
			t.Precision, t.Scale = first, second
		case parts[3] != "":
			t = Type{}
		case t.HasSeconds():
			t.Scale = first
		default:
			t.Length = first
		}
	}
	if !t.Valid() {
		return Type{}, fmt.Errorf("%q is not a type; use boolean, smallint, integer, bigint, real, double, decimal, "+
			"decimal(p,s), text, varchar(n), bytes, date, time, timestamp, timestamptz, uuid or json", name)
	}
	return t, nil
}
