package mysql

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/penstock/penstock/connectors/sqlexpr"
)

// phrase is a word, a name, a value, or all that stands in a pair of brackets.
type phrase struct {
	sqlexpr.Token
	inner []phrase
}

// phrases groups tokens up to the bracket that closes them, with which rest starts.
func phrases(tokens []sqlexpr.Token) (grouped []phrase, rest []sqlexpr.Token) {
	for len(tokens) > 0 && !tokens[0].Is(")") {
		p := phrase{Token: tokens[0]}
		if tokens = tokens[1:]; p.Is("(") {
			if p.inner, tokens = phrases(tokens); len(tokens) > 0 {
				p.End, tokens = tokens[0].End, tokens[1:]
			}
		}
		grouped = append(grouped, p)
	}
	return grouped, tokens
}

// cutAt splits phrases round the first that is one of the words.
func cutAt(all []phrase, words ...string) (before, after []phrase) {
	if at := slices.IndexFunc(all, func(p phrase) bool { return slices.ContainsFunc(words, p.Is) }); at >= 0 {
		return all[:at], all[at+1:]
	}
	return all, nil
}

func spelled(sql string, all []phrase) string {
	if len(all) == 0 {
		return ""
	}
	return sql[all[0].Start:all[len(all)-1].End]
}

func quotedNames(all []phrase) (names []string) {
	for _, p := range all {
		if p.Kind == sqlexpr.Quoted {
			names = append(names, p.Text)
		}
	}
	return names
}

var storedEscapes = strings.NewReplacer(`\\`, `\`, `\'`, `'`)

// storedExpression returns an expression of MySQL's catalog, which escapes it once
// more and shows each byte as a character. If it is not UTF-8, that part is lost.
func (r *relation) storedExpression(shown, parts, name string) string {
	var bytes []byte
	for _, c := range storedEscapes.Replace(shown) {
		if bytes = append(bytes, byte(c)); c > 0xff {
			return withoutIntroducers(storedEscapes.Replace(shown))
		}
	}
	if !utf8.Valid(bytes) {
		r.lose(unshown(parts), name)
		return ""
	}
	return withoutIntroducers(string(bytes))
}

// withoutIntroducers drops the character set from strings that mean the same in
// the session's. MariaDB garbles the escapes of a string that has one.
func withoutIntroducers(sql string) string {
	tokens, _ := sqlexpr.Tokens(system, sql)
	for i := len(tokens) - 1; i > 0; i-- {
		charset, text := tokens[i-1], tokens[i]
		ascii := utf8.RuneCountInString(text.Text) == len(text.Text)
		if text.Kind == sqlexpr.String && (charset.Is("_utf8mb4") || charset.Is("_utf8mb3") || ascii && (charset.Is("_latin1") || charset.Is("_ascii"))) {
			sql = sql[:charset.Start] + sql[text.Start:]
		}
	}
	return sql
}

func unshown(parts string) string { return parts + " that the server does not show exactly" }
