package sqlexpr

import (
	"strings"

	"github.com/penstock/penstock/connectors"
)

// expression starts the grammar, whose rules follow from the loosest to the tightest.
func (p *parser) expression() *node {
	return p.nested(func() *node { return p.joined("OR", func() *node { return p.joined("AND", p.negation) }) })
}

func (p *parser) joined(op string, operand func() *node) *node {
	args := []*node{operand()}
	for p.take(op) {
		args = append(args, operand())
	}
	if len(args) == 1 {
		return args[0]
	}
	return p.node(logic, op, args...)
}

func (p *parser) negation() *node {
	if p.take("NOT") {
		return p.node(not, "", p.nested(p.negation))
	}
	return p.predicate()
}

// predicate takes one test, since the systems differ in how they group a chain of them.
// MariaDB alone prints chains, of comparisons and IS, which it groups from the left.
func (p *parser) predicate() *node {
	chains := func() bool { return p.peek().Kind == Symbol || p.peek().Is("IS") }
	left := p.sum()
	for {
		chained := p.system == connectors.MySQL && chains()
		test := p.test(left)
		if test == left || !chained || !chains() {
			return test
		}
		left = test
	}
}

// test returns left itself if no test of it follows.
func (p *parser) test(left *node) *node {
	if op := p.takeAny("=", "==", "<>", "!=", "<", "<=", ">", ">="); op != "" {
		return p.compared(left, strings.NewReplacer("==", "=", "!=", "<>").Replace(op))
	}
	var test *node
	negated := p.take("NOT")
	switch {
	case p.take("IN", "("):
		test = p.node(comparison, "IN", append([]*node{left}, p.list(")")...)...)
	case p.take("BETWEEN"):
		low := p.sum()
		p.need("AND")
		test = p.node(comparison, "BETWEEN", left, low, p.sum())
	case p.take("LIKE"), p.take("~~"):
		test = p.node(like, "", left, p.sum())
	case negated:
		p.need("NULL")
		test = p.node(is, "NULL", left)
	case p.take("!~~"):
		test, negated = p.node(like, "", left, p.sum()), true
	case p.take("IS"):
		negated = p.take("NOT")
		if test = p.node(is, p.takeAny("NULL", "TRUE", "FALSE"), left); test.op == "" {
			p.unexpected()
		}
	default:
		return left
	}
	if negated {
		return p.node(not, "", test)
	}
	return test
}

// compared reads the rest of a comparison. PostgreSQL prints IN as = ANY, and NOT IN as <> ALL.
func (p *parser) compared(left *node, op string) *node {
	if !(op == "=" && p.take("ANY") || op == "<>" && p.take("ALL")) {
		return p.node(comparison, op, left, p.sum())
	}
	members := p.operand()
	if members.form != array {
		p.fail(errArray)
	}
	in := p.node(comparison, "IN", append([]*node{left}, members.args...)...)
	if op == "<>" {
		return p.node(not, "", in)
	}
	return in
}

func (p *parser) list(closer string) []*node {
	items := []*node{p.expression()}
	for p.take(",") {
		items = append(items, p.expression())
	}
	p.need(closer)
	return items
}

func (p *parser) sum() *node {
	left := p.product()
	for op := p.takeAny("+", "-"); op != ""; op = p.takeAny("+", "-") {
		left = p.node(arithmetic, op, left, p.product())
	}
	return left
}

func (p *parser) product() *node {
	left := p.signed()
	for p.take("*") {
		left = p.node(arithmetic, "*", left, p.signed())
	}
	return left
}

func (p *parser) signed() *node {
	if op := p.takeAny("+", "-"); op != "" {
		return p.node(arithmetic, op, p.nested(p.signed))
	} else if p.system == connectors.MySQL && p.take("!") {
		return p.node(not, "", p.nested(p.signed))
	}
	n := p.operand()
	for p.system == connectors.Postgres && p.take("::") {
		n = p.castOf(n)
	}
	if p.take("AT", "TIME", "ZONE") {
		return p.node(call, "timezone", p.nested(p.signed), n)
	}
	return n
}
