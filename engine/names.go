package engine

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/penstock/penstock/connectors"
)

// nameStyles are the values of --names.
var nameStyles = map[string]func(string) string{"": strings.Clone, "keep": strings.Clone, "lower": strings.ToLower, "snake": snakeCase}

var (
	wordStarts = [...]*regexp.Regexp{regexp.MustCompile(`([\p{Ll}\d])(\p{Lu})`), regexp.MustCompile(`(\p{Lu})(\p{Lu}\p{Ll}{2})`)}
	wordBreak  = regexp.MustCompile(`[^\pL\pN\pM_]+`)
)

// snakeCase makes "HTTPStatus", "httpStatus" and "HTTP status" all "http_status".
func snakeCase(name string) string {
	words := name
	for _, start := range wordStarts {
		words = start.ReplaceAllString(words, "$1 $2")
	}
	return strings.ToLower(cmp.Or(strings.Join(strings.Fields(wordBreak.ReplaceAllString(words, " ")), "_"), name))
}

// rename is one value of --rename.
type rename struct {
	from, to string
	used     bool
}

// namer gives tables and columns the names that they have in the targets.
type namer struct {
	style               func(string) string
	into, defaultSchema string
	renames             []rename
}

func newNamer(job *Job, defaultSchema string) (*namer, error) {
	n := &namer{style: nameStyles[job.Names], into: job.Into, defaultSchema: defaultSchema}
	if n.style == nil {
		return nil, connectors.Usagef("--names takes keep, lower or snake, not %q", job.Names)
	}
	for _, text := range job.Rename {
		at := strings.LastIndex(text, "=")
		if at <= 0 || at == len(text)-1 {
			return nil, connectors.Usagef("--rename takes TABLE=NAME or TABLE.COLUMN=NAME, not %q", text)
		}
		n.renames = append(n.renames, rename{from: text[:at], to: text[at+1:]})
	}
	return n, nil
}

// table returns a table's new name, and all the names that it goes by.
func (n *namer) table(from connectors.TableName) (connectors.TableName, aliases) {
	to := into(n.into, connectors.TableName{Schema: n.style(from.Schema), Name: n.style(from.Name)}, n.style(n.defaultSchema))
	names := aliasesOf(from, connectors.TableName{Schema: cmp.Or(from.Schema, n.defaultSchema), Name: from.Name}, to)
	for i, r := range n.renames {
		if slices.Contains(names, r.from) {
			to.Name, n.renames[i].used = r.to, true
		}
	}
	return to, append(names, aliasesOf(to)...)
}

// columns returns the new names of a table's columns.
func (n *namer) columns(table *connectors.Table, names aliases) []string {
	from, to := table.ColumnNames(strings.Clone), table.ColumnNames(n.style)
	styled := slices.Clone(to)
	for i, r := range n.renames {
		if column, found := names.column(r.from); found {
			at := findColumn(from, column)
			if at < 0 {
				at = findColumn(styled, column)
			}
			if at >= 0 {
				to[at], n.renames[i].used = r.to, true
			}
		}
	}
	return to
}

func (n *namer) checkUsed(example connectors.Table) error {
	if at := slices.IndexFunc(n.renames, func(r rename) bool { return !r.used }); at >= 0 {
		return connectors.Usagef("--rename %q matches no table and no column; write one as in %s or %[2]s.%s", n.renames[at].from, example.Name, example.Columns[0].Name)
	}
	return nil
}

// into fills the template of --into.
func into(template string, from connectors.TableName, defaultSchema string) connectors.TableName {
	if template == "" {
		return from
	}
	// The template is split first, so that a dot in a name stays in it.
	fill := strings.NewReplacer("{schema}", cmp.Or(from.Schema, defaultSchema), "{table}", from.Name).Replace
	if before, after, qualified := strings.Cut(template, "."); qualified {
		return connectors.TableName{Schema: fill(before), Name: fill(after)}
	}
	return connectors.TableName{Name: fill(template)}
}
