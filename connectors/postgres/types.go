package postgres

import (
	"fmt"
	"math"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/penstock/penstock/codec"
)

// form is how a column is spelled in binary COPY.
type form uint8

const (
	// formOther is every type that travels as its text, under its own name.
	formOther form = iota
	formBool
	formInt2
	formInt4
	formInt8
	formFloat4
	formFloat8
	formNumeric     // as a word
	formWideNumeric // as digits on the heap
	formDate
	formTimestamp
	formBytes
	formJSONB
)

// PostgreSQL counts from 2000-01-01.
const (
	epochDays   = 10_957
	epochMicros = epochDays * codec.Day
)

// form returns the column's form, and the type of its values in a batch.
func (c column) form() (form, codec.Type) {
	seconds := 6
	if c.Modifier >= 0 {
		seconds = c.Modifier
	}
	sized := c.Modifier - 4 // a varying type's modifier counts its header too
	switch c.TypeOID {
	case pgtype.BoolOID:
		return formBool, codec.Type{Kind: codec.Bool}
	case pgtype.Int2OID:
		return formInt2, codec.Type{Kind: codec.Int, Bits: 16}
	case pgtype.Int4OID:
		return formInt4, codec.Type{Kind: codec.Int, Bits: 32}
	case pgtype.Int8OID:
		return formInt8, codec.Type{Kind: codec.Int, Bits: 64}
	case pgtype.Float4OID:
		return formFloat4, codec.Type{Kind: codec.Float, Bits: 32}
	case pgtype.Float8OID:
		return formFloat8, codec.Type{Kind: codec.Float, Bits: 64}
	case pgtype.NumericOID:
		t := codec.Type{Kind: codec.Decimal}
		if sized >= 0 {
			t.Precision, t.Scale = sized>>16, sized&0xffff
		}
		if t.Valid() && t.InWords() {
			return formNumeric, t
		} else if t.Valid() { // not so with a scale that is negative, or above the precision
			return formWideNumeric, t
		}
	case pgtype.TextOID, pgtype.VarcharOID, pgtype.BPCharOID:
		return formBytes, codec.Type{Kind: codec.Text, Length: max(sized, 0)}
	case pgtype.ByteaOID:
		return formBytes, codec.Type{Kind: codec.Bytes}
	case pgtype.UUIDOID:
		return formBytes, codec.Type{Kind: codec.UUID}
	case pgtype.JSONOID:
		return formBytes, codec.Type{Kind: codec.JSON}
	case pgtype.JSONBOID:
		return formJSONB, codec.Type{Kind: codec.JSON}
	case pgtype.DateOID:
		return formDate, codec.Type{Kind: codec.Date}
	case pgtype.TimeOID:
		return formInt8, codec.Type{Kind: codec.Time, Scale: seconds}
	case pgtype.TimestampOID:
		return formTimestamp, codec.Type{Kind: codec.Timestamp, Scale: seconds}
	case pgtype.TimestamptzOID:
		return formTimestamp, codec.Type{Kind: codec.Instant, Scale: seconds}
	}
	return formOther, codec.Type{Kind: codec.Text}
}

func (c column) isNumber() bool {
	_, t := c.form()
	return t.Kind == codec.Int || t.Kind == codec.Decimal
}

// rowFormat names binary COPY of these columns, if that carries them all. It has
// NOT NULL too, so that equal formats leave the server nothing to refuse or round.
func rowFormat(columns []column) string {
	format := []byte(system)
	for _, c := range columns {
		if form, _ := c.form(); form == formOther || c.Generated {
			return ""
		}
		format = fmt.Appendf(format, " %d/%d/%t", c.TypeOID, c.Modifier, c.NotNull)
	}
	return string(format)
}

var firstDay = codec.Days(-4713, 11, 24)

// domain returns the values that the column stores unchanged.
func (c column) domain() codec.Domain {
	_, t := c.form()
	d := codec.Domain{Type: t, Declared: c.Declared, NotNull: c.NotNull, NoNUL: true}
	switch t.Kind {
	case codec.Date:
		d.Range, d.TakesOdd = &codec.Range{Min: firstDay, Max: codec.Days(5874897, 12, 31)}, isInfiniteTime
	case codec.Timestamp, codec.Instant:
		d.Range, d.TakesOdd = &codec.Range{Min: firstDay * codec.Day, Max: math.MaxInt64}, isInfiniteTime
	case codec.Time:
		d.Range = &codec.Range{Min: 0, Max: codec.Day}
	case codec.Decimal:
		d.TakesOdd = func(text []byte) bool {
			sign, special := specialNumerics[string(text)]
			return special && (sign == signNaN || t.Precision == 0)
		}
		if t.Precision == 0 {
			d.Check = checkNumericDigits
		}
	}
	if c.TypeOID == pgtype.JSONBOID {
		d.Check = checkJSONB
	}
	return d
}

func isInfiniteTime(text []byte) bool {
	return string(text) == "infinity" || string(text) == "-infinity"
}
