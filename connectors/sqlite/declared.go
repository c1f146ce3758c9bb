package sqlite

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/penstock/penstock/codec"
)

// realDigits is how many decimal digits always survive a real.
const realDigits = 15

var (
	int64Type   = codec.Type{Kind: codec.Int, Bits: 64}
	float64Type = codec.Type{Kind: codec.Float, Bits: 64}
	textType    = codec.Type{Kind: codec.Text}
	bytesType   = codec.Type{Kind: codec.Bytes}
)

var declaredSyntax = regexp.MustCompile(`^([A-Z_][A-Z0-9_]*(?: +[A-Z_][A-Z0-9_]*)*) *(?:\( *(\d{1,9}) *(?:, *(\d{1,9}) *)?\))?$`)

// guess returns the type that a declaration suggests, if it suggests one.
func guess(declared string) (t codec.Type, ok bool) {
	parts := declaredSyntax.FindStringSubmatch(foldName(declared))
	if parts == nil {
		return t, false
	}
	name := strings.Join(strings.Fields(parts[1]), " ")
	size, _ := strconv.Atoi(parts[2])
	scale, _ := strconv.Atoi(parts[3])
	seconds := 6
	if parts[2] != "" {
		seconds = min(size, 6)
	}
	switch name {
	case "BOOLEAN", "BOOL":
		t = codec.Type{Kind: codec.Bool}
	case "TINYINT", "SMALLINT":
		t = codec.Type{Kind: codec.Int, Bits: 16}
	case "MEDIUMINT", "INT":
		t = codec.Type{Kind: codec.Int, Bits: 32}
	case "UNSIGNED BLOB":
		t = codec.Type{Kind: codec.Int, Bits: 64, Unsigned: true}
	case "DECIMAL", "NUMERIC", "DECIMAL TEXT":
		t = codec.Type{Kind: codec.Decimal, Precision: size, Scale: scale}
	case "DATE":
		t = codec.Type{Kind: codec.Date}
	case "TIME":
		t = codec.Type{Kind: codec.Time, Scale: seconds}
	case "DATETIME", "TIMESTAMP", "TIMESTAMP WITHOUT TIME ZONE":
		t = codec.Type{Kind: codec.Timestamp, Scale: seconds}
	case "TIMESTAMPTZ", "TIMESTAMP WITH TIME ZONE":
		t = codec.Type{Kind: codec.Instant, Scale: seconds}
	case "UUID":
		t = codec.Type{Kind: codec.UUID}
	case "JSON", "JSON TEXT":
		t = codec.Type{Kind: codec.JSON}
	case "BLOB":
		t = codec.Type{Kind: codec.Bytes, Length: size}
	default:
		switch a := affinityOf(name); {
		case strings.Contains(name, "INT") && !strings.Contains(name, "POINT") && name != "INTERVAL":
			t = int64Type
		case a == textAffinity:
			t = codec.Type{Kind: codec.Text, Length: size}
		case name == "FLOAT" && size == 24:
			t = codec.Type{Kind: codec.Float, Bits: 32}
		case a == realAffinity:
			t = float64Type
		}
	}
	return t, t.Valid()
}

// constraintWords would end a type, and start a constraint.
var constraintWords = strings.Fields("AS CHECK COLLATE CONSTRAINT DEFAULT DEFERRABLE GENERATED NOT NULL ON PRIMARY REFERENCES UNIQUE")

// typeSQL spells a declared type for CREATE TABLE. One that is not plainly a
// type is quoted, which SQLite undoes, so that it can be nothing else.
func typeSQL(declared string) string {
	parts := declaredSyntax.FindStringSubmatch(foldName(declared))
	startsConstraint := func(word string) bool { return slices.Contains(constraintWords, word) }
	if declared == "" || parts != nil && !slices.ContainsFunc(strings.Fields(parts[1]), startsConstraint) {
		return declared
	}
	return quote(declared)
}
