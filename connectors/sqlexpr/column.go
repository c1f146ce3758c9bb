package sqlexpr

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/connectors/typemap"
)

// Column is a column that an expression may name.
type Column struct {
	// From is its name in the source's SQL, and To its name in the target.
	From, To string
	Type     codec.Type
	// Native shows how the source compares its values. Without it, text is taken
	// to be plain and compared by its bytes, except from MySQL.
	Native connectors.Native
}

var (
	postgresText   = regexp.MustCompile(`^(|text|character varying(\(\d+\))?)$`)
	mysqlExact     = regexp.MustCompile(` collate utf8mb4_(nopad|0900)_bin$`)
	sqliteCollated = regexp.MustCompile(`(?i)nocase|rtrim`)
)

func (t translator) column(name Token) (value, error) {
	i := slices.IndexFunc(t.columns, func(c Column) bool { return c.From == name.Text })
	if i < 0 && t.from != connectors.Postgres {
		i = slices.IndexFunc(t.columns, func(c Column) bool { return foldASCII(c.From) == foldASCII(name.Text) })
	}
	if i < 0 {
		return value{}, fmt.Errorf("it names %.70q, which is not a column of the copy", name.Text)
	}
	c := t.columns[i]
	v := value{sql: t.quoteName(c.To), Type: c.Type}
	because := func(reason string) error { return fmt.Errorf("column %s %s", c.From, reason) }
	isText := c.Type.Kind == codec.Text
	v.recoded = isText && t.crosses() && t.from == connectors.MySQL && !strings.Contains(c.Native.Type, " collate utf8")
	switch {
	case !t.crosses():
	case c.Type.Kind == codec.JSON, isText && t.from == connectors.Postgres && !postgresText.MatchString(c.Native.Type):
		v.opaque = because("has a type that the target treats in another way")
	case keptAsText(t.to, c.Type), t.from == connectors.SQLite && isNumber(c.Type) && strings.Contains(foldASCII(c.Native.Type), "text"):
		v.opaque = because("has numbers that are kept as text")
	case c.Type.Kind == codec.Time && t.from == connectors.MySQL && t.to == connectors.SQLite:
		v.opaque = because("has times that SQLite would put in another order")
	case isText && t.from == connectors.MySQL && !mysqlExact.MatchString(c.Native.Type),
		isText && t.from == connectors.SQLite && sqliteCollated.MatchString(c.Native.Detail),
		isText && t.from == connectors.Postgres && strings.Contains(c.Native.Detail, "nondeterministic"):
		v.collated = because("has a collation that may ignore letter case or trailing spaces")
	}
	return v, nil
}

func foldASCII(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r | ' '
		}
		return r
	}, name)
}

// keptAsText reports whether a new column holds some numbers of a type as text.
func keptAsText(system string, of codec.Type) bool {
	if system == connectors.Postgres || !isNumber(of) {
		return false
	} else if system == connectors.MySQL {
		return strings.HasPrefix(typemap.Declare(typemap.MySQL, connectors.Column{Type: of}), "varchar")
	}
	return of.IsUint64() || strings.Contains(typemap.Declare(typemap.SQLite, connectors.Column{Type: of}), "TEXT")
}
