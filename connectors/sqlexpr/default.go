package sqlexpr

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

var errComputed = errors.New("it is neither a constant, the current time nor a random UUID")

// Default returns the default of a column in the SQL of another system, or "" for NULL.
func Default(e connectors.Expr, to string, of codec.Type) (string, error) {
	root, err := parse(e, to)
	if err != nil {
		return "", err
	}
	t := translator{from: e.System, to: to}
	if now, ok := t.clockOf(root); ok {
		return t.readClock(now, of)
	}
	c, err := t.constantOf(root)
	switch {
	case err != nil:
		return "", err
	case c == nil && root.form == leaf && t.from == connectors.SQLite:
		c = &constant{kind: String, text: root.token.Text} // there, a name as a default is text
	case c == nil:
		return t.newUUID(root, of)
	case c.kind == 0:
		return "", nil
	}
	return t.defaultValue(*c, of)
}

func (t translator) defaultValue(c constant, of codec.Type) (string, error) {
	if n, err := strconv.ParseInt(c.text, 10, 64); err == nil && of.Kind == codec.Text && c.kind == Number && t.from != connectors.Postgres {
		c = constant{kind: String, text: strconv.FormatInt(n, 10)}
	}
	if c.ownType == "bpchar" && of.Length < mostBytes { // its values arrive padded
		c.text += strings.Repeat(" ", max(0, of.Length-utf8.RuneCountInString(c.text)))
	} else if c.ownType != "" && of.Kind != codec.Text {
		return "", uses("::" + c.ownType)
	}
	text, err := t.as(c, of)
	if err == nil && t.to == connectors.MySQL && of == (codec.Type{Kind: codec.Decimal}) {
		_, err = canonical(text, codec.Type{Kind: codec.Decimal, Precision: 65, Scale: 30})
	}
	if err != nil {
		return "", err
	}
	n, notUint := strconv.ParseUint(text, 10, 64)
	if keptAsText(t.to, of) && (of.Kind == codec.Decimal || notUint == nil && n > math.MaxInt64) {
		return t.quoteText(text), nil
	}
	return t.literal(text, of), nil
}

// randomUUIDs are of version 4. MySQL's own UUID() is of version 1, which can be guessed.
var randomUUIDs = map[string]string{
	connectors.Postgres: "gen_random_uuid()",
	connectors.MySQL: "lower(concat(hex(random_bytes(4)), '-', hex(random_bytes(2)), '-4', substr(hex(random_bytes(2)), 2), '-', " +
		"hex(8 + (ascii(random_bytes(1)) >> 6)), substr(hex(random_bytes(2)), 2), '-', hex(random_bytes(6))))",
	connectors.SQLite: "lower(hex(randomblob(4)) || '-' || hex(randomblob(2)) || '-4' || substr(hex(randomblob(2)), 2) || '-' || " +
		"substr('89ab', 1 + (random() & 3), 1) || substr(hex(randomblob(2)), 2) || '-' || hex(randomblob(6)))",
}

func (t translator) newUUID(n *node, of codec.Type) (string, error) {
	if n.form == cast && n.op == "text" {
		n = n.args[0]
	}
	switch {
	case n.form != call:
		return "", errComputed
	case len(n.args) > 0 || n.op != "gen_random_uuid" && n.op != "uuid_generate_v4" && n.op != "uuid":
		return "", uses(n.op)
	case of.Kind != codec.UUID && (of.Kind != codec.Text || 0 < of.Length && of.Length < 36):
		return "", fmt.Errorf("it puts a UUID in a column of the type %s", of)
	case t.from == connectors.MySQL && !t.crosses():
		return "uuid()", nil
	}
	return randomUUIDs[t.to], nil
}
