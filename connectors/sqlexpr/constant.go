package sqlexpr

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// constant is a value that is written out. It takes its type from where it stands.
type constant struct {
	// kind is String, Number, Blob or Bits, or 0 for NULL. TRUE is the Number 1.
	kind Kind
	text string
	// ownType names the type of a String, if only PostgreSQL has that.
	ownType string
}

// constantOf returns nil for a node that is not one.
func (t translator) constantOf(n *node) (*constant, error) {
	switch token := n.token; {
	case n.form == array && len(n.args) == 0:
		return &constant{kind: String, text: "{}", ownType: "array"}, nil
	case n.form == cast, n.form == arithmetic && len(n.args) == 1:
		c, err := t.constantOf(n.args[0])
		switch {
		case c == nil || c.kind == 0:
			return c, err
		case n.form == cast:
			return c.cast(n.op)
		case c.kind != Number:
			return nil, uses(n.op)
		case n.op == "+":
			return c, nil
		}
		return &constant{kind: Number, text: strings.TrimPrefix("-"+c.text, "--")}, nil
	case token.Is("NULL"):
		return &constant{}, nil
	case token.Is("TRUE"):
		return &constant{kind: Number, text: "1"}, nil
	case token.Is("FALSE"):
		return &constant{kind: Number, text: "0"}, nil
	case token.Kind == Number && t.from == connectors.MySQL && strings.HasPrefix(token.Text, "0x"):
		bytes, err := hex.DecodeString(strings.Repeat("0", len(token.Text)%2) + token.Text[2:])
		if err != nil {
			return nil, uses(token.Text)
		}
		return &constant{kind: Blob, text: string(bytes)}, nil
	case token.Kind == String, token.Kind == Number, token.Kind == Blob, token.Kind == Bits:
		return &constant{kind: token.Kind, text: token.Text}, nil
	}
	return nil, nil
}

// cast applies one of PostgreSQL's casts, unless that would round or cut the value.
func (c constant) cast(typeName string) (*constant, error) {
	to, err := codec.ParseType(strings.Replace(typeName, "jsonb", "json", 1))
	if err != nil && c.kind == String && c.ownType == "" {
		return &constant{kind: String, text: c.text, ownType: typeName}, nil
	} else if err != nil || c.ownType != "" || c.kind != String && !isNumber(to) {
		return nil, uses("::" + typeName)
	}
	if to.Kind == codec.Bytes {
		bytes, err := codec.AppendParsed(nil, to, []byte(c.text))
		if err != nil {
			return nil, misfit(c.text, err)
		}
		return &constant{kind: Blob, text: string(bytes)}, nil
	}
	text, err := canonical(c.text, to)
	if err != nil {
		return nil, err
	} else if isNumber(to) {
		return &constant{kind: Number, text: text}, nil
	}
	return &c, nil
}

func isNumber(t codec.Type) bool {
	return t.Kind == codec.Int || t.Kind == codec.Decimal || t.Kind == codec.Float
}

func misfit(text string, reason error) error { return fmt.Errorf("the value %.40q %w", text, reason) }

// as returns the text form of the constant as a value of a type.
func (t translator) as(c constant, to codec.Type) (string, error) {
	fromMySQL := t.from == connectors.MySQL
	switch {
	case c.kind == Bits && fromMySQL && to.Kind == codec.Int:
		n, err := strconv.ParseUint(c.text, 2, 64)
		if err != nil {
			return "", misfit(c.text, codec.OutOfRange)
		}
		c.text = strconv.FormatUint(n, 10)
	case c.kind == Blob && to.Kind == codec.Bytes, c.kind == String && to.Kind == codec.Bytes && fromMySQL:
		c.text = `\x` + hex.EncodeToString([]byte(c.text))
	case c.kind == Blob, c.kind == Bits, to.Kind == codec.Bytes, c.kind == Number && !isNumber(to) && to.Kind != codec.Bool:
		return "", misfit(c.text, codec.Misfit("is not of the type "+to.String()))
	case to.Kind == codec.Timestamp || to.Kind == codec.Instant:
		_, hasZone, err := codec.ParseMoment([]byte(c.text))
		if err == nil && hasZone != (to.Kind == codec.Instant) && (hasZone || t.from == connectors.Postgres) {
			return "", errZone
		}
	}
	return canonical(c.text, to)
}

// canonical returns the text form of a value, if every system holds it unchanged.
func canonical(text string, to codec.Type) (string, error) {
	if to.Kind == codec.Float { // the source too takes the nearest float
		f, err := strconv.ParseFloat(text, to.Bits)
		if err != nil {
			return "", misfit(text, codec.NotANumber)
		}
		text, to.Bits = strconv.FormatFloat(f, 'g', -1, 64), 64
	}
	d := codec.Domain{Type: to, Finite: true, NoNUL: true}
	firstDay, lastDay := codec.Days(1, 1, 1), codec.Days(9999, 12, 31)
	switch to.Kind {
	case codec.Date:
		d.Range = &codec.Range{Min: firstDay, Max: lastDay}
	case codec.Timestamp, codec.Instant:
		d.Range = &codec.Range{Min: firstDay * codec.Day, Max: (lastDay+1)*codec.Day - 1}
	}
	given := codec.Column{Type: codec.Type{Kind: codec.Text}, Words: []int64{codec.Span(0, len(text))}, Marks: []codec.Mark{codec.Odd}, HasOdd: true, Heap: []byte(text)}
	converted, err := new(codec.Converter).Convert(&codec.Batch{Rows: 1, Columns: []codec.Column{given}}, []codec.Domain{d})
	if err != nil {
		return "", misfit(text, err.(*codec.ValueError).Reason)
	}
	return string(converted.Columns[0].AppendText(nil, 0)), nil
}

// literal spells the text form of a value as the target stores it.
func (t translator) literal(text string, of codec.Type) string {
	switch {
	case of.Kind == codec.Bool && t.to == connectors.Postgres:
		return text
	case of.Kind == codec.Bool:
		return map[string]string{"false": "0", "true": "1"}[text]
	case isNumber(of):
		return text
	case of.Kind == codec.Bytes && t.to != connectors.Postgres:
		return "X'" + text[len(`\x`):] + "'"
	case of.Kind == codec.Instant:
		if text = strings.NewReplacer("T", " ", "Z", "").Replace(text); t.to != connectors.MySQL {
			text += "+00:00"
		}
	}
	return t.quoteText(text)
}

// quoteText gives a string that ends where it should under any setting of the session.
func (t translator) quoteText(text string) string {
	quoted := "'" + strings.ReplaceAll(text, "'", "''") + "'"
	if t.to == connectors.SQLite || !strings.Contains(text, `\`) {
		return quoted
	}
	if quoted = strings.ReplaceAll(quoted, `\`, `\\`); t.to == connectors.Postgres {
		return "E" + quoted
	}
	return quoted
}

func (t translator) quoteName(name string) string {
	quote := `"`
	if t.to == connectors.MySQL {
		quote = "`"
	}
	return quote + strings.ReplaceAll(name, quote, quote+quote) + quote
}
