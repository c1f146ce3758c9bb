package postgres

import (
	"context"
	"fmt"
	"math"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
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

// column is a column as the catalog has it, with a domain taken for its base type.
type column struct {
	Table     int
	Name      string
	TypeOID   uint32
	Modifier  int
	Declared  string
	NotNull   bool
	Defaulted bool
	Generated bool
	// KeyPlace counts from 1, and is 0 outside the primary key.
	KeyPlace int
	// Parts are the types that a value is made of: its own, or its elements', bounds' or fields'.
	Parts []string
}

const columnsQuery = `
WITH RECURSIVE typed AS (
	SELECT t.place, a.attrelid, a.attnum, a.attname, a.atttypid AS type, a.atttypmod AS modifier, a.attnotnull AS not_null,
		a.atthasdef OR a.attidentity <> '' AS defaulted, a.attgenerated <> '' AS generated
	FROM unnest($1::text[]) WITH ORDINALITY t(name, place)
	JOIN pg_attribute a ON a.attrelid = to_regclass(t.name) AND a.attnum > 0 AND NOT a.attisdropped
	UNION ALL
	SELECT place, attrelid, attnum, attname, d.typbasetype, d.typtypmod, not_null, defaulted OR d.typdefault IS NOT NULL, generated
	FROM typed JOIN pg_type d ON d.oid = type AND d.typtype = 'd')
SELECT place - 1, attname::text, type, modifier, format_type(type, modifier), not_null, defaulted, generated,
	coalesce((SELECT array_position(conkey, attnum) FROM pg_constraint WHERE conrelid = attrelid AND contype = 'p'), 0),
	ARRAY (WITH RECURSIVE part (id, typmod) AS (
		SELECT type, modifier UNION SELECT inner_type.* FROM part JOIN pg_type p ON p.oid = part.id, LATERAL (
			SELECT p.typelem, part.typmod WHERE p.typelem <> 0 UNION ALL SELECT p.typbasetype, p.typtypmod WHERE p.typtype = 'd'
			UNION ALL SELECT rngsubtype, -1 FROM pg_range r WHERE p.typtype IN ('r', 'm')
				AND p.oid::text IN (rngtypid::text, to_jsonb(r) ->> 'rngmultitypid')
			UNION ALL SELECT atttypid, atttypmod FROM pg_attribute f WHERE f.attrelid = p.typrelid AND f.attnum > 0) inner_type)
		SELECT format_type(id, nullif(typmod, -1)) FROM part)
FROM typed WHERE (SELECT typtype FROM pg_type WHERE oid = type) <> 'd' ORDER BY place, attnum`

// columnsOf returns the columns of each of the quoted tables that exists.
func (c *conn) columnsOf(ctx context.Context, tables []string) ([][]column, error) {
	all, err := collect[column](ctx, c, columnsQuery, tables)
	byTable := make([][]column, len(tables))
	for _, column := range all {
		byTable[column.Table] = append(byTable[column.Table], column)
	}
	return byTable, err
}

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

// naturalType returns the type of a new column that holds every value of c.
func naturalType(c connectors.Column) string {
	const longestVarchar, widestNumeric = 10_485_760, 1000
	t := c.Type
	bits, seconds := t.Bits, ""
	if t.Unsigned {
		bits++
	}
	if t.Scale < 6 {
		seconds = fmt.Sprintf("(%d)", t.Scale)
	}
	switch {
	case t.Kind == codec.Int && bits <= 16:
		return "smallint"
	case t.Kind == codec.Int && bits <= 32:
		return "integer"
	case t.Kind == codec.Int && bits <= 64:
		return "bigint"
	case t.Kind == codec.Int:
		return "numeric(20)"
	case t.Kind == codec.Float && bits == 32:
		return "real"
	case t.Kind == codec.Decimal && 0 < t.Precision && t.Precision <= widestNumeric:
		return fmt.Sprintf("numeric(%d,%d)", t.Precision, t.Scale)
	case t.Kind == codec.Text && 0 < t.Length && t.Length <= longestVarchar:
		return fmt.Sprintf("varchar(%d)", t.Length)
	case t.Kind == codec.Time && c.Native.System == "mysql":
		return "interval" // there, a time may be negative or longer than a day
	case t.HasSeconds():
		return plainTypes[t.Kind] + seconds
	}
	return plainTypes[t.Kind]
}

var plainTypes = map[codec.Kind]string{
	codec.Bool: "boolean", codec.Float: "double precision", codec.Decimal: "numeric", codec.Text: "text",
	codec.Bytes: "bytea", codec.Date: "date", codec.Time: "time", codec.Timestamp: "timestamp",
	codec.Instant: "timestamptz", codec.UUID: "uuid", codec.JSON: "json",
}
