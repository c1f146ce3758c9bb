package sqlite

import (
	"errors"
	"slices"
	"strings"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/connectors/sqlexpr"
)

// deepest is SQLite's own limit on the depth of an expression.
const deepest = 1000

// phrase is SQL without its comments. Parentheses and what they hold are one term.
type phrase []term

type term struct {
	sqlexpr.Token
	// written is the token with its quotes, and spaced says that a gap comes before it.
	written string
	spaced  bool
	inner   phrase
}

var errUnbalanced = errors.New("its parentheses do not match, or are nested too deep")

func parsePhrase(sql string) (phrase, error) {
	tokens, err := sqlexpr.Tokens(system, sql)
	if err != nil {
		return nil, err
	}
	open := []phrase{nil}
	for i, token := range tokens {
		last := len(open) - 1
		if token.Is(")") && last == 0 || last > deepest {
			return nil, errUnbalanced
		} else if token.Is(")") {
			outer := open[last-1]
			outer[len(outer)-1].inner, open = open[last], open[:last]
			continue
		}
		open[last] = append(open[last], term{Token: token, written: sql[token.Start:token.End], spaced: i > 0 && tokens[i-1].End < token.Start})
		if token.Is("(") {
			open = append(open, nil)
		}
	}
	if len(open) > 1 {
		return nil, errUnbalanced
	}
	return open[0], nil
}

// at returns a term, or one that is nothing if there is none at that place.
func (p phrase) at(i int) term {
	if i < 0 || i >= len(p) {
		return term{}
	}
	return p[i]
}

// find returns the place of a keyword or symbol outside parentheses, or -1.
func (p phrase) find(text string) int {
	return slices.IndexFunc(p, func(t term) bool { return t.Is(text) })
}

func (p phrase) splitAtCommas() (parts []phrase) {
	for comma := p.find(","); comma >= 0; comma = p.find(",") {
		parts, p = append(parts, p[:comma]), p[comma+1:]
	}
	return append(parts, p)
}

// spell writes the phrase, with each term but parentheses as word gives it.
func (p phrase) spell(word func(p phrase, i int) string) string {
	var sql strings.Builder
	for i, t := range p {
		if t.spaced && i > 0 {
			sql.WriteByte(' ')
		}
		if t.Is("(") {
			sql.WriteString("(" + t.inner.spell(word) + ")")
		} else {
			sql.WriteString(word(p, i))
		}
	}
	return sql.String()
}

func (t term) isName() bool       { return t.Kind == sqlexpr.Word || t.Kind == sqlexpr.Quoted }
func (t term) doubleQuoted() bool { return strings.HasPrefix(t.written, `"`) }

// userSQL returns a query or a condition in a form that stays within
// parentheses. Its names are quoted strictly, since a misspelled one would
// otherwise choose all rows or none.
func userSQL(flag, sql string) (string, error) {
	p, err := parsePhrase(sql)
	for p.at(len(p) - 1).Is(";") {
		p = p[:len(p)-1]
	}
	switch {
	case err != nil:
		return "", connectors.Usagef("%s is not valid SQL: %w", flag, err)
	case len(p) == 0 || p.find(";") >= 0:
		return "", connectors.Usagef("%s takes one piece of SQL, not none or several statements", flag)
	}
	parameter := false
	sql = p.spell(func(p phrase, i int) string {
		parameter = parameter || p[i].Kind == sqlexpr.Symbol && strings.ContainsAny(p[i].Text, "?:@$#")
		if p[i].doubleQuoted() {
			return quoteStrictly(p[i].Text)
		}
		return p[i].written
	})
	if parameter {
		return "", connectors.Usagef("%s has a parameter, which would be NULL; write its value in its place", flag)
	}
	return sql, nil
}

// condition returns the user's condition on the rows of a FROM clause, once SQLite has compiled it.
func (db *database) condition(flag, sql, from string) (string, error) {
	sql, err := userSQL(flag, sql)
	if err != nil {
		return "", err
	}
	if err = db.compiles("SELECT 1" + from + " WHERE (" + sql + ")"); isSQLError(err) {
		return "", connectors.Usagef("%s takes a condition that SQLite can run: %w", flag, err)
	}
	return sql, err
}
