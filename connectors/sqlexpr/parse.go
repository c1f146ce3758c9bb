package sqlexpr

import (
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/penstock/penstock/connectors"
)

const (
	mostBytes = 32 << 10
	mostDepth = 60
)

var errTooDeep = errors.New("it is nested too deeply")

// form is what a node is.
type form uint8

const (
	leaf       form = iota // a name or a constant, which is its token
	call                   // op is the function, in lower case
	cast                   // op is the name of PostgreSQL's type
	array                  // exists only until ANY or ALL takes it
	logic                  // op is AND or OR, of any number of args
	not                    // has one arg
	is                     // op is NULL, TRUE or FALSE
	comparison             // op is a symbol, BETWEEN or IN
	like                   // has a text and a pattern
	arithmetic             // op is a symbol; with one arg, it is a sign
)

type node struct {
	form  form
	op    string
	token Token
	args  []*node
	depth int
}

// parser stops at its first error, after which it sees no more tokens.
type parser struct {
	system  string
	tokens  []Token
	nesting int
	err     error
}

func parse(e connectors.Expr, to string) (*node, error) {
	systems := []string{connectors.Postgres, connectors.MySQL, connectors.SQLite}
	switch {
	case !slices.Contains(systems, e.System) || !slices.Contains(systems, to):
		return nil, errors.New("it is in an unknown dialect of SQL")
	case len(e.SQL) > mostBytes:
		return nil, errors.New("it is too long")
	case !utf8.ValidString(e.SQL):
		return nil, errors.New("it is not valid UTF-8")
	}
	tokens, err := Tokens(e.System, e.SQL)
	p := parser{system: e.System, tokens: tokens, err: err}
	root := p.expression()
	if len(p.tokens) > 0 {
		p.unexpected()
	}
	return root, p.err
}

func (p *parser) fail(err error) {
	if p.tokens = nil; p.err == nil {
		p.err = err
	}
}

func (p *parser) unexpected() {
	if len(p.tokens) == 0 {
		p.fail(errors.New("it ends too soon"))
	} else {
		p.fail(uses(p.tokens[0].Text))
	}
}

// uses is the error for what lies outside the subset.
func uses(what string) error { return fmt.Errorf("it uses %.40q, which is not translated", what) }

func (p *parser) peek() Token {
	if len(p.tokens) == 0 {
		return Token{}
	}
	return p.tokens[0]
}

// take consumes those keywords or symbols, if they all come next.
func (p *parser) take(texts ...string) bool {
	if len(p.tokens) < len(texts) || !slices.EqualFunc(p.tokens[:len(texts)], texts, Token.Is) {
		return false
	}
	p.tokens = p.tokens[len(texts):]
	return true
}

// takeAny consumes and returns one of texts, or "".
func (p *parser) takeAny(texts ...string) string {
	for _, text := range texts {
		if p.take(text) {
			return text
		}
	}
	return ""
}

func (p *parser) need(text string) {
	if !p.take(text) {
		p.unexpected()
	}
}

func (p *parser) node(f form, op string, args ...*node) *node {
	n := &node{form: f, op: op, args: args}
	for _, arg := range args {
		n.depth = max(n.depth, arg.depth+1)
	}
	if n.depth > mostDepth {
		p.fail(errTooDeep)
	}
	return n
}

// nested bounds the parser's own recursion.
func (p *parser) nested(rule func() *node) *node {
	if p.nesting++; p.nesting > mostDepth {
		p.fail(errTooDeep)
	}
	defer func() { p.nesting-- }()
	return rule()
}
