// Package sqlexpr carries defaults, checks and index expressions from one
// system's SQL to another's. It parses a small subset and prints it anew, so a
// result is nothing but an expression, whoever wrote the input. Each error
// completes the sentence "it was left out, since ...".
package sqlexpr

import (
	"errors"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// translator goes from one system to another, or to the same.
type translator struct {
	from, to string
	columns  []Column
}

func (t translator) crosses() bool { return t.from != t.to }

// crossesAt reports whether system is the source or the target, but not both.
func (t translator) crossesAt(system string) bool {
	return t.crosses() && (t.from == system || t.to == system)
}

// value is a translated part of an expression.
type value struct {
	// sql is whole as the operand of any operator.
	sql string
	codec.Type
	// constant, if set, stands in place of the other fields until it meets a type.
	constant *constant
	// isTest says that it comes from an operator of logic or comparison.
	isTest bool
	// recoded says that its text is UTF-8 in the target alone.
	recoded bool
	// opaque says why it may only be tested for NULL, and collated why its text may not be compared.
	opaque, collated error
}

var (
	boolType = codec.Type{Kind: codec.Bool}
	intType  = codec.Type{Kind: codec.Int, Bits: 64}
	textType = codec.Type{Kind: codec.Text}

	errZone  = errors.New("it depends on the session's time zone")
	errTypes = errors.New("it mixes types that the target would not convert in the same way")
)

// Translate returns a check, an index's expression or its condition in the SQL of another system.
func Translate(e connectors.Expr, to string, columns []Column) (string, error) {
	root, err := parse(e, to)
	if err != nil {
		return "", err
	}
	t := translator{from: e.System, to: to, columns: columns}
	v, err := t.usable(root)
	if err == nil && (v.constant != nil || v.Kind == codec.Bool) {
		v, err = t.condition(v)
	}
	return v.sql, err
}

// usable translates a node whose value matters, and not just whether it is NULL.
func (t translator) usable(n *node) (value, error) {
	v, err := t.translate(n)
	if err == nil && v.opaque != nil {
		return value{}, v.opaque
	}
	return v, err
}

func (t translator) translate(n *node) (value, error) {
	if c, err := t.constantOf(n); c != nil || err != nil {
		return value{constant: c}, err
	}
	switch {
	case n.form == leaf:
		return t.column(n.token)
	case n.form == array:
		return value{}, errArray
	case n.form == is && n.op == "NULL":
		v, err := t.translate(n.args[0])
		if v.constant != nil {
			err = errConstants
		}
		return test(v.sql + " IS NULL"), err
	case n.form == call && functions[n.op] == nil && n.op != "coalesce" && n.op != "ifnull":
		return value{}, uses(n.op)
	}
	args := make([]value, len(n.args))
	for i, arg := range n.args {
		var err error
		if args[i], err = t.usable(arg); err != nil {
			return value{}, err
		}
	}
	switch n.form {
	case call:
		return t.call(n.op, args)
	case cast:
		return t.cast(n.op, args[0])
	case comparison:
		return t.compare(n.op, args)
	case like:
		return t.like(args[0], args[1])
	case arithmetic:
		return t.calculate(n.op, args)
	}
	return t.logic(n, args)
}
