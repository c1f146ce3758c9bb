package mysql

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/penstock/penstock/codec"
)

// family is what all types of one name share.
type family struct {
	kind codec.Kind
	bits int
	// lobBytes is the most bytes of a type that is stored apart from its row.
	lobBytes    int64
	mariadbOnly bool
}

const longBytes = 1<<32 - 1

var (
	spatial  = family{kind: codec.Bytes, lobBytes: longBytes}
	families = map[string]family{
		"tinyint": {kind: codec.Int, bits: 8}, "smallint": {kind: codec.Int, bits: 16}, "mediumint": {kind: codec.Int, bits: 24},
		"int": {kind: codec.Int, bits: 32}, "bigint": {kind: codec.Int, bits: 64},
		"year": {kind: codec.Int, bits: 16}, "bit": {kind: codec.Int},
		"float": {kind: codec.Float, bits: 32}, "double": {kind: codec.Float, bits: 64}, "decimal": {kind: codec.Decimal},
		"date": {kind: codec.Date}, "time": {kind: codec.Time}, "datetime": {kind: codec.Timestamp}, "timestamp": {kind: codec.Instant},

		"char": {kind: codec.Text}, "varchar": {kind: codec.Text}, "enum": {kind: codec.Text}, "set": {kind: codec.Text},
		"tinytext": {kind: codec.Text, lobBytes: 1<<8 - 1}, "text": {kind: codec.Text, lobBytes: 1<<16 - 1},
		"mediumtext": {kind: codec.Text, lobBytes: 1<<24 - 1}, "longtext": {kind: codec.Text, lobBytes: longBytes},
		"json": {kind: codec.JSON, lobBytes: longBytes},

		"binary": {kind: codec.Bytes}, "varbinary": {kind: codec.Bytes}, "vector": {kind: codec.Bytes},
		"tinyblob": {kind: codec.Bytes, lobBytes: 1<<8 - 1}, "blob": {kind: codec.Bytes, lobBytes: 1<<16 - 1},
		"mediumblob": {kind: codec.Bytes, lobBytes: 1<<24 - 1}, "longblob": {kind: codec.Bytes, lobBytes: longBytes},

		"geometry": spatial, "point": spatial, "linestring": spatial, "polygon": spatial, "multipoint": spatial,
		"multilinestring": spatial, "multipolygon": spatial, "geometrycollection": spatial,

		"uuid":  {kind: codec.UUID, mariadbOnly: true},
		"inet4": {kind: codec.Text, mariadbOnly: true}, "inet6": {kind: codec.Text, mariadbOnly: true},
	}
)

// columnType is a type as the server declares it. Its String is built from
// checked parts alone, so it is safe in DDL wherever it came from.
type columnType struct {
	name string
	// size and scale are the numbers in brackets, or empty.
	size, scale        string
	members            []string
	unsigned, zerofill bool
	collation          string
}

const memberSyntax = `'(?:[^'\\]|''|\\.)*'`

var (
	member     = regexp.MustCompile(`(?s)` + memberSyntax)
	typeSyntax = regexp.MustCompile(`(?s)^([a-z0-9]+)(?:\((?:(\d{1,9})(?:,(\d{1,2}))?|(` + memberSyntax + `(?:,` + memberSyntax + `)*))\))?` +
		`( unsigned)?( zerofill)?(?: /\*[^*]*\*/)?(?: collate ([a-z0-9_]{1,64}))?$`)
	memberUnescapes = strings.NewReplacer(`''`, `'`, `\\`, `\`, `\0`, "\x00", `\n`, "\n", `\r`, "\r")
)

// parseType reads a COLUMN_TYPE of information_schema, which may be followed
// by " collate NAME".
func parseType(text string) (t columnType, ok bool) {
	parts := typeSyntax.FindStringSubmatch(text)
	if parts == nil {
		return t, false
	}
	t = columnType{name: parts[1], size: parts[2], scale: parts[3], unsigned: parts[5] != "", zerofill: parts[6] != "", collation: parts[7]}
	if t.name == "geomcollection" {
		t.name = "geometrycollection"
	}
	for _, quoted := range member.FindAllString(parts[4], -1) {
		t.members = append(t.members, memberUnescapes.Replace(quoted[1:len(quoted)-1]))
	}
	_, known := families[t.name]
	return t, known && (t.members != nil) == (t.name == "enum" || t.name == "set") && t.codecType().Valid()
}

func (t columnType) String() string {
	var arguments []string
	for _, m := range t.members {
		arguments = append(arguments, literal(m))
	}
	for _, n := range []string{t.size, t.scale} {
		if n != "" {
			arguments = append(arguments, n)
		}
	}
	text := t.name
	if arguments != nil {
		text += "(" + strings.Join(arguments, ",") + ")"
	}
	if t.unsigned {
		text += " unsigned"
	}
	if t.zerofill {
		text += " zerofill"
	}
	if t.collation != "" {
		text += " collate " + t.collation
	}
	return text
}

func (t columnType) family() family { return families[t.name] }

func (t columnType) length() int { return int(number(t.size)) }

// charset is empty for a type that has none.
func (t columnType) charset() string {
	name, _, _ := strings.Cut(t.collation, "_")
	return name
}

// isUTF8 reports whether the server stores the type's text as it is sent.
func (t columnType) isUTF8() bool {
	return strings.HasPrefix(t.collation, "utf8") || t.charset() == "ascii"
}

// codecType is the form of the type's values in a batch.
func (t columnType) codecType() codec.Type {
	f := t.family()
	form := codec.Type{Kind: f.kind, Bits: f.bits}
	switch {
	case t.name == "bit":
		form.Bits, form.Unsigned = cmp.Or(t.length(), 1), true
	case f.kind == codec.Int:
		form.Unsigned = t.unsigned
	case f.kind == codec.Decimal:
		form.Precision, form.Scale = t.length(), int(number(t.scale))
	case form.HasSeconds():
		form.Scale = t.length()
	case t.name == "vector":
		form.Length = 4 * t.length()
	case f.kind == codec.Text || f.kind == codec.Bytes:
		form.Length = t.length()
	}
	return form
}
