package sqlexpr

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

var (
	errConstants = errors.New("it works on constants alone")
	errInexact   = errors.New("the two systems would round its numbers in different ways")
)

func test(sql string) value { return value{sql: "(" + sql + ")", Type: boolType, isTest: true} }

func join(values []value, separator string) string {
	parts := make([]string, len(values))
	for i, v := range values {
		parts[i] = v.sql
	}
	return strings.Join(parts, separator)
}

// condition gives v as a truth value. PostgreSQL takes no number for one, and MySQL's CHECK only a test.
func (t translator) condition(v value) (_ value, err error) {
	if v.constant != nil {
		if v, err = t.typed(*v.constant, boolType); err != nil {
			return v, err
		}
	}
	switch {
	case v.Kind == codec.Int, v.Kind == codec.Bool && !v.isTest && t.to == connectors.MySQL:
		return test(v.sql + " <> 0"), nil
	case v.Kind != codec.Bool:
		return value{}, errTypes
	}
	return v, nil
}

func (t translator) logic(n *node, args []value) (_ value, err error) {
	for i := range args {
		if args[i], err = t.condition(args[i]); err != nil {
			return value{}, err
		}
	}
	switch n.form {
	case not:
		return test("NOT " + args[0].sql), nil
	case is:
		return test(args[0].sql + " IS " + n.op), nil
	}
	return test(join(args, " "+n.op+" ")), nil
}

// unify gives all values one type, which it returns without SQL.
func (t translator) unify(values []value) (common value, err error) {
	for _, v := range values {
		exact := func(v value) bool { return v.Kind == codec.Int || v.Kind == codec.Decimal }
		common.collated, common.recoded = cmp.Or(common.collated, v.collated), common.recoded || v.recoded
		switch {
		case v.constant != nil:
		case common.Kind == 0, common.Kind == codec.Int && v.Kind == codec.Decimal:
			common.Type = v.Type
		case v.Kind != common.Kind && !(exact(v) && exact(common)):
			return value{}, errTypes
		}
	}
	if common.Kind == 0 {
		return value{}, errConstants
	}
	for i, v := range values {
		if v.constant == nil {
			continue
		} else if values[i], err = t.typed(*v.constant, common.Type); err != nil {
			return value{}, err
		} else if values[i].Kind == codec.Decimal && common.Kind == codec.Int {
			common.Type = values[i].Type
		}
	}
	return common, nil
}

// typed spells a constant that stands beside a value of some type, by whose size it is not bound.
func (t translator) typed(c constant, beside codec.Type) (value, error) {
	as := codec.Type{Kind: beside.Kind}
	switch {
	case c.kind == 0:
		return value{sql: "NULL", Type: beside}, nil
	case c.ownType != "" && (t.crosses() || beside.Kind != codec.Text):
		return value{}, uses("::" + c.ownType)
	case c.kind == String && (isNumber(beside) || beside.Kind == codec.Bool):
		return value{}, errTypes
	case beside.Kind == codec.Instant && t.from == connectors.MySQL:
		return value{}, errZone
	case beside.HasSeconds():
		as.Scale = 6
	case beside.Kind == codec.Float:
		as.Bits = 64
	case beside.Kind == codec.Int:
		as.Kind = codec.Decimal
	}
	text, err := t.as(c, as)
	if err != nil {
		return value{}, err
	}
	v := value{sql: t.literal(text, as), Type: as}
	if _, err := strconv.ParseInt(text, 10, 64); err == nil && as.Kind == codec.Decimal {
		v.Type = intType
	} else if as.Kind == codec.Decimal {
		whole, fraction, _ := strings.Cut(strings.TrimPrefix(text, "-"), ".")
		v.Precision, v.Scale = len(whole)+len(fraction), len(fraction)
		if t.crosses() && (keptAsText(t.from, v.Type) || keptAsText(t.to, v.Type)) {
			return value{}, errInexact
		}
	}
	switch {
	case as.Kind == codec.Float && t.to == connectors.Postgres:
		v.sql = "(" + v.sql + ")::double precision" // in a list beside a real, it would become one
	case t.from == connectors.SQLite && c.kind == String && v.sql != t.quoteText(c.text):
		return value{}, misfit(c.text, codec.Misfit("is compared as text, and is not spelled as its column's values are"))
	}
	return v, nil
}

func (t translator) compare(op string, args []value) (value, error) {
	common, err := t.unify(args)
	ordered := op != "=" && op != "<>" && op != "IN"
	switch err = cmp.Or(err, common.collated); {
	case err != nil:
		return value{}, err
	case ordered && t.crosses() && (common.Kind == codec.Text || common.Kind == codec.UUID):
		return value{}, errors.New("the target may put text in another order")
	case op == "IN" && len(args) == 1:
		return value{}, errArray
	case op == "IN":
		return test(args[0].sql + " IN (" + join(args[1:], ", ") + ")"), nil
	case op == "BETWEEN":
		return test(args[0].sql + " BETWEEN " + join(args[1:], " AND ")), nil
	}
	return test(join(args, " "+op+" ")), nil
}

func (t translator) like(text, pattern value) (value, error) {
	switch c := pattern.constant; {
	case text.Kind != codec.Text:
		return value{}, errTypes
	case text.collated != nil:
		return value{}, text.collated
	case c == nil || c.kind != String:
		return value{}, errors.New("its pattern is not a constant")
	case t.crossesAt(connectors.SQLite) && strings.ContainsFunc(c.text, func(r rune) bool { return r == '\\' || unicode.IsLetter(r) }):
		return value{}, errors.New("SQLite's LIKE ignores letter case and backslashes")
	case t.crosses() && strings.HasSuffix(c.text, `\`):
		return value{}, errors.New("its pattern ends with a backslash")
	}
	pattern, err := t.typed(*pattern.constant, textType)
	return test(text.sql + " LIKE " + pattern.sql), err
}

func (t translator) calculate(op string, args []value) (_ value, err error) {
	const mysqlPlaces = 30
	for i, arg := range args {
		if arg.Kind == codec.Bool {
			args[i] = t.boolAsInt(arg)
		}
	}
	if !slices.ContainsFunc(args, func(v value) bool { return v.constant == nil }) {
		if args[0], err = t.typed(*args[0].constant, intType); err != nil {
			return value{}, err
		}
	}
	common, err := t.unify(args)
	if err != nil {
		return value{}, err
	}
	result := value{Type: codec.Type{Kind: common.Kind, Bits: common.Bits, Precision: common.Precision}}
	for _, arg := range args {
		places := arg.Scale
		if arg.Kind == codec.Decimal && arg.Precision == 0 {
			places = mysqlPlaces
		}
		if result.Unsigned = result.Unsigned || arg.Unsigned; op == "*" {
			places += result.Scale
		}
		result.Scale, result.Precision = max(result.Scale, places), max(result.Precision, places, 1)
	}
	switch {
	case !isNumber(common.Type):
		return value{}, errors.New("it calculates with what is not a number")
	case !t.crosses():
	case result.Kind == codec.Float, result.Kind == codec.Decimal && (t.crossesAt(connectors.SQLite) || result.Scale > mysqlPlaces):
		return value{}, errInexact
	case result.Unsigned && op == "-":
		return value{}, errors.New("it subtracts unsigned numbers, which cannot go below zero")
	case result.Kind == codec.Int:
		args[0] = t.widened(args[0])
	}
	if result.sql = "(" + join(args, " "+op+" ") + ")"; len(args) == 1 {
		result.sql = "(" + op + " " + args[0].sql + ")"
	}
	return result, nil
}

func (t translator) boolAsInt(v value) value {
	if t.to == connectors.Postgres {
		v.sql += "::integer"
	}
	return value{sql: v.sql, Type: intType}
}

// widened keeps PostgreSQL from overflowing a narrow integer, where the others calculate with 64 bits.
func (t translator) widened(v value) value {
	if t.to == connectors.Postgres && t.crosses() && v.Kind == codec.Int {
		v.sql = "(" + v.sql + ")::numeric"
	}
	return v
}

// cast takes those of PostgreSQL's casts that change no value.
func (t translator) cast(typeName string, v value) (value, error) {
	widens := map[codec.Kind][]string{
		codec.Text: {"text", "varchar"}, codec.Int: {"bigint", "numeric"}, codec.Decimal: {"numeric"}, codec.Float: {"double precision"},
	}
	switch {
	case v.Kind == codec.Bool && typeName == "integer":
		return t.boolAsInt(v), nil
	case !slices.Contains(widens[v.Kind], typeName) && !(v.Kind == codec.Int && v.Bits <= 32 && typeName == "integer"):
		return value{}, uses("::" + typeName)
	case !t.crosses():
		v.sql += "::" + typeName
	}
	return v, nil
}
