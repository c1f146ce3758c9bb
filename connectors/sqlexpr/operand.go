package sqlexpr

import (
	"errors"
	"slices"
	"strings"

	"github.com/penstock/penstock/connectors"
)

var (
	errArray = errors.New("it uses an array")

	// bareFunctions are called without parentheses.
	bareFunctions = strings.Fields("current_timestamp current_date current_time localtimestamp localtime")
	// reserved words start what lies outside the subset, and are never names.
	reserved = strings.Fields("case select exists cast not")
)

// operand reads a name, a constant, a call, or an expression in parentheses.
func (p *parser) operand() *node {
	if p.take("(") {
		inner := p.expression()
		p.need(")")
		return inner
	} else if p.system == connectors.Postgres && p.take("ARRAY", "[") {
		if p.take("]") {
			return p.node(array, "")
		}
		return p.node(array, "", p.list("]")...)
	}
	first := p.peek()
	name := strings.ToLower(first.Text)
	if first.Kind == 0 || first.Kind == Symbol || first.Kind == Word && slices.Contains(reserved, name) {
		p.unexpected()
		return &node{}
	}
	p.tokens = p.tokens[1:]
	switch next := p.peek(); {
	case first.Kind != Word:
	case p.system == connectors.MySQL && strings.HasPrefix(name, "_") && next.Kind == String:
		return p.introduced(name[1:])
	case p.take("(", ")"):
		return p.node(call, name)
	case p.take("("):
		if name == "trim" {
			p.take("BOTH", "FROM")
		}
		return p.node(call, name, p.list(")")...)
	case slices.Contains(bareFunctions, name):
		return p.node(call, name)
	case name == "public" && p.take("."): // where PostgreSQL's extensions keep their functions
		if n := p.nested(p.operand); n.op == "uuid_generate_v4" || n.op == "gen_random_uuid" {
			return n
		}
		p.fail(errors.New("it calls a function of the source's own"))
	}
	return &node{token: first}
}

// introduced reads a string of MySQL's that follows the name of its character set.
func (p *parser) introduced(charset string) *node {
	text := p.peek()
	p.tokens = p.tokens[1:]
	if charset == "binary" {
		text.Kind = Blob
	} else if !strings.HasPrefix(charset, "utf8") && !isASCII(text.Text) {
		p.fail(errors.New("it has text in another character set"))
	}
	return &node{token: text}
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= 0x80 })
}

// longTypeNames shortens PostgreSQL's names to those that codec.ParseType knows.
var longTypeNames = strings.NewReplacer("character varying", "varchar", " without time zone", "", " with time zone", "tz")

// castOf reads the type after ::. The cast of an array becomes that of each member.
func (p *parser) castOf(n *node) *node {
	var name, size string
	for more := true; more; more = p.take(".") {
		part := p.peek()
		if part.Kind != Word && part.Kind != Quoted {
			p.unexpected()
			return n
		}
		if p.tokens = p.tokens[1:]; name != "" || part.Kind == Quoted {
			name += "." // which no built-in type has
		}
		name += part.Text
	}
	for {
		if word := p.takeAny("varying", "precision", "with", "without", "time", "zone"); word != "" {
			name += " " + word
		} else if size == "" && p.take("(") {
			for _, number := range p.list(")") {
				size += "," + number.token.Text
			}
			size = "(" + size[1:] + ")"
		} else {
			break
		}
	}
	if name = longTypeNames.Replace(name) + size; !p.take("[", "]") {
		return p.node(cast, name, n)
	} else if n.form != array {
		return p.node(cast, name+"[]", n)
	}
	members := make([]*node, len(n.args))
	for i, member := range n.args {
		members[i] = p.node(cast, name, member)
	}
	return p.node(array, "", members...)
}
