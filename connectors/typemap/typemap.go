// Package typemap says which type a database gives to a new column whose values
// come from another system or from a file. docs/types.md is checked against it.
package typemap

import (
	"strconv"
	"strings"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// Dialect is a kind of database.
type Dialect int

// The dialects, in the order of the mapping's columns.
const (
	Postgres Dialect = iota
	MySQL
	MariaDB
	SQLite
)

type (
	// rule says whether a row of the mapping is for a column of the row's kind.
	rule  func(connectors.Column) bool
	names [SQLite + 1]string
)

// mapping gives a column the first row that is for it. In a name, {p}, {s} and
// {n} are its precision, scale and length, and {w} is the width of its digits as text.
//
// Each of SQLite's names has an affinity that changes no value, and is read
// back by that connector as a type that holds them all.
var mapping = []struct {
	kind codec.Kind
	when rule
	names
}{
	{codec.Bool, always, names{"boolean", "tinyint(1)", "tinyint(1)", "BOOLEAN"}},

	{codec.Int, signed(8), names{"smallint", "tinyint", "tinyint", "SMALLINT"}},
	{codec.Int, signed(16), names{"smallint", "smallint", "smallint", "SMALLINT"}},
	{codec.Int, signed(24), names{"integer", "mediumint", "mediumint", "INT"}},
	{codec.Int, signed(32), names{"integer", "int", "int", "INT"}},
	{codec.Int, signed(64), names{"bigint", "bigint", "bigint", "INTEGER"}},
	{codec.Int, bits(8), names{"smallint", "tinyint unsigned", "tinyint unsigned", "SMALLINT"}},
	{codec.Int, bits(16), names{"integer", "smallint unsigned", "smallint unsigned", "INT"}},
	{codec.Int, bits(24), names{"integer", "mediumint unsigned", "mediumint unsigned", "INT"}},
	{codec.Int, bits(32), names{"bigint", "int unsigned", "int unsigned", "INTEGER"}},
	{codec.Int, bits(63), names{"bigint", "bigint unsigned", "bigint unsigned", "INTEGER"}},
	// Without affinity, integers stay integers and the digits of larger ones stay text.
	{codec.Int, always, names{"numeric(20)", "bigint unsigned", "bigint unsigned", "UNSIGNED BLOB"}},

	{codec.Float, bits(32), names{"real", "float", "float", "FLOAT(24)"}},
	{codec.Float, always, names{"double precision", "double", "double", "REAL"}},

	// SQLite's reals keep 15 digits, and its integers 18.
	{codec.Decimal, digits(15, 15), names{"numeric({p},{s})", "decimal({p},{s})", "decimal({p},{s})", "DECIMAL({p},{s})"}},
	{codec.Decimal, digits(18, 0), names{"numeric({p},{s})", "decimal({p},{s})", "decimal({p},{s})", "DECIMAL({p},{s})"}},
	{codec.Decimal, digits(65, 30), names{"numeric({p},{s})", "decimal({p},{s})", "decimal({p},{s})", "DECIMAL TEXT({p},{s})"}},
	{codec.Decimal, digits(65, 38), names{"numeric({p},{s})", "varchar({w})", "decimal({p},{s})", "DECIMAL TEXT({p},{s})"}},
	{codec.Decimal, digits(1000, 1000), names{"numeric({p},{s})", "varchar({w})", "varchar({w})", "DECIMAL TEXT({p},{s})"}},
	{codec.Decimal, hasPrecision, names{"numeric", "varchar({w})", "varchar({w})", "DECIMAL TEXT({p},{s})"}},
	{codec.Decimal, always, names{"numeric", "decimal(65,30)", "decimal(65,30)", "DECIMAL TEXT"}},

	{codec.Text, length(16_000), names{"varchar({n})", "varchar({n})", "varchar({n})", "VARCHAR({n})"}},
	{codec.Text, length(10_485_760), names{"varchar({n})", "longtext", "longtext", "VARCHAR({n})"}},
	{codec.Text, always, names{"text", "longtext", "longtext", "TEXT"}},
	{codec.Bytes, length(16_000), names{"bytea", "varbinary({n})", "varbinary({n})", "BLOB({n})"}},
	{codec.Bytes, always, names{"bytea", "longblob", "longblob", "BLOB"}},

	{codec.Date, always, names{"date", "date", "date", "DATE"}},
	// MySQL's times may be negative or longer than a day.
	{codec.Time, both(fromMySQL, inMicroseconds), names{"interval", "time(6)", "time(6)", "TIME"}},
	{codec.Time, fromMySQL, names{"interval", "time({s})", "time({s})", "TIME({s})"}},
	{codec.Time, inMicroseconds, names{"time", "time(6)", "time(6)", "TIME"}},
	{codec.Time, always, names{"time({s})", "time({s})", "time({s})", "TIME({s})"}},
	{codec.Timestamp, inMicroseconds, names{"timestamp", "datetime(6)", "datetime(6)", "DATETIME"}},
	{codec.Timestamp, always, names{"timestamp({s})", "datetime({s})", "datetime({s})", "DATETIME({s})"}},
	// MySQL's TIMESTAMP has only the years 1970 to 2038.
	{codec.Instant, inMicroseconds, names{"timestamptz", "datetime(6)", "datetime(6)", "TIMESTAMPTZ"}},
	{codec.Instant, always, names{"timestamptz({s})", "datetime({s})", "datetime({s})", "TIMESTAMPTZ({s})"}},

	// MariaDB's UUID refuses some.
	{codec.UUID, always, names{"uuid", "char(36)", "char(36)", "UUID"}},
	// PostgreSQL's jsonb and MySQL's JSON rewrite a document, and SQLite's plain JSON turns 1.10 into 1.1.
	{codec.JSON, always, names{"json", "longtext", "json", "JSON TEXT"}},
}

func always(connectors.Column) bool           { return true }
func hasPrecision(c connectors.Column) bool   { return c.Type.Precision > 0 }
func inMicroseconds(c connectors.Column) bool { return c.Type.Scale == 6 }
func fromMySQL(c connectors.Column) bool      { return c.Native.System == connectors.MySQL }

func both(a, b rule) rule { return func(c connectors.Column) bool { return a(c) && b(c) } }

func bits(most int) rule { return func(c connectors.Column) bool { return c.Type.Bits <= most } }

func signed(most int) rule {
	return func(c connectors.Column) bool { return !c.Type.Unsigned && c.Type.Bits <= most }
}

func digits(precision, scale int) rule {
	return func(c connectors.Column) bool {
		return hasPrecision(c) && c.Type.Precision <= precision && c.Type.Scale <= scale
	}
}

func length(most int) rule {
	return func(c connectors.Column) bool { return 0 < c.Type.Length && c.Type.Length <= most }
}

// Declare returns the SQL type, without a collation, of a new column for the
// values of c, whose Type must be Valid.
func Declare(d Dialect, c connectors.Column) string {
	t := c.Type
	for _, row := range mapping {
		if row.kind == t.Kind && row.when(c) {
			return strings.NewReplacer("{p}", strconv.Itoa(t.Precision), "{s}", strconv.Itoa(t.Scale),
				"{n}", strconv.Itoa(t.Length), "{w}", strconv.Itoa(t.Precision+len("-0."))).Replace(row.names[d])
		}
	}
	panic("typemap: the type is not valid")
}
