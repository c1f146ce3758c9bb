package sqlite

import (
	"slices"
	"strings"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/connectors/sqlexpr"
)

// clauses are what only the text of a CREATE TABLE tells.
type clauses struct {
	checks []connectors.Check
	// references have the name and timing of each foreign key, in the order of the text.
	references []connectors.ForeignKey
	// resolves says that a constraint has ON CONFLICT.
	resolves bool
}

// parseClauses needs no grammar: the keywords that it looks for are reserved,
// so outside parentheses they can be nothing else.
func (d *definition) parseClauses(create string) (c clauses, err error) {
	statement, err := parsePhrase(create)
	body := statement.at(statement.find("(")).inner
	nameBefore := func(i int) string {
		if body.at(i - 2).Is("CONSTRAINT") {
			return body[i-1].Text
		}
		return ""
	}
	for i, t := range body {
		switch {
		case t.Is("CHECK"):
			c.checks = append(c.checks, connectors.Check{Name: nameBefore(i), Expr: *d.expression(body.at(i + 1).inner)})
		case t.Is("REFERENCES") && body.at(i-3).Is("FOREIGN"):
			c.references = append(c.references, connectors.ForeignKey{Name: nameBefore(i - 3)})
		case t.Is("REFERENCES"):
			c.references = append(c.references, connectors.ForeignKey{Name: nameBefore(i)})
		case t.Is("DEFERRABLE") && len(c.references) > 0:
			key := &c.references[len(c.references)-1]
			key.Deferrable = !body.at(i - 1).Is("NOT")
			key.Deferred = key.Deferrable && body.at(i+1).Is("INITIALLY") && body.at(i+2).Is("DEFERRED")
		case t.Is("ON") && body.at(i+1).Is("CONFLICT"):
			c.resolves = true
		}
	}
	return c, err
}

// parseIndex returns each key of a CREATE INDEX as an expression, and its condition.
func (d *definition) parseIndex(create string) (keys []*connectors.Expr, where *connectors.Expr, err error) {
	statement, err := parsePhrase(create)
	for _, key := range statement.at(statement.find("(")).inner.splitAtCommas() {
		if last := len(key) - 1; key.at(last).Is("ASC") || key.at(last).Is("DESC") {
			key = key[:last]
		}
		keys = append(keys, d.expression(key))
	}
	if at := statement.find("WHERE"); at >= 0 {
		where = d.expression(statement[at+1:])
	}
	return keys, where, err
}

// expression spells a condition or key so that it means the same in a table of
// another name, and where "text" cannot stand for 'text'.
func (d *definition) expression(p phrase) *connectors.Expr {
	return &connectors.Expr{System: system, SQL: p.spell(func(p phrase, i int) string {
		t, before, after := p[i], p.at(i-1), p.at(i+1)
		switch {
		case t.Is(".") || after.Is("."):
			return ""
		case !t.doubleQuoted() || after.Is("(") || before.Is("COLLATE") || before.Is("AS"):
		case d.column(t.Text) < 0 && !slices.Contains(rowidNames, foldName(t.Text)):
			return quoteText(t.Text)
		}
		return t.written
	})}
}

var valueWords = strings.Fields("TRUE FALSE CURRENT_DATE CURRENT_TIME CURRENT_TIMESTAMP")

// parseDefault returns nil for no default. One that is a name stands for its text.
func parseDefault(sql string) (*connectors.Expr, error) {
	p, err := parsePhrase(sql)
	for len(p) == 1 && p[0].Is("(") {
		p = p[0].inner
	}
	switch {
	case len(p) == 0 || len(p) == 1 && p[0].Is("NULL"):
		return nil, err
	case len(p) == 1 && p[0].isName() && !slices.ContainsFunc(valueWords, p[0].Is):
		return &connectors.Expr{System: system, SQL: quoteText(p[0].Text)}, nil
	}
	return new(definition).expression(p), nil
}

// firstNamed returns the first of the columns that an expression names, or -1.
func firstNamed(sql string, columns []connectors.Column) int {
	tokens, _ := sqlexpr.Tokens(system, sql)
	for _, token := range tokens {
		if i := columnNamed(columns, token.Text); i >= 0 && (term{Token: token}).isName() {
			return i
		}
	}
	return -1
}

func columnNamed(columns []connectors.Column, name string) int {
	return slices.IndexFunc(columns, func(c connectors.Column) bool { return sameName(c.Name, name) })
}
