package connectors

import (
	"fmt"
	"strings"
)

// QuoteAll joins names with commas, each passed through quote.
func QuoteAll(names []string, quote func(string) string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = quote(name)
	}
	return strings.Join(quoted, ", ")
}

// Clause spells the part of a foreign key that all systems share. Parent is SQL.
func (k ForeignKey) Clause(parent string, quote func(string) string) string {
	clause := fmt.Sprintf("FOREIGN KEY (%s) REFERENCES %s (%s)", QuoteAll(k.Columns, quote), parent, QuoteAll(k.ParentColumns, quote))
	if k.OnDelete != "" {
		clause += " ON DELETE " + string(k.OnDelete)
	}
	if k.OnUpdate != "" {
		clause += " ON UPDATE " + string(k.OnUpdate)
	}
	return clause
}

// Orphaned is the condition that a row of child has no row in parent. Both are SQL.
func (k ForeignKey) Orphaned(child, parent string, quote func(string) string) string {
	var set, equal []string
	for i, column := range k.Columns {
		set = append(set, child+"."+quote(column)+" IS NOT NULL")
		equal = append(equal, OwnPrefix+"p."+quote(k.ParentColumns[i])+" = "+child+"."+quote(column))
	}
	return fmt.Sprintf("%s AND NOT EXISTS (SELECT 1 FROM %s %sp WHERE %s)", strings.Join(set, " AND "), parent, OwnPrefix, strings.Join(equal, " AND "))
}

// FreeName returns a name for an index or a constraint, as near to wish as fits
// in that many bytes, for which claim returns true.
func FreeName(wish string, mostBytes int, claim func(name string) bool) string {
	for n, suffix := 2, ""; ; n, suffix = n+1, fmt.Sprint("_", n) {
		name := strings.ToValidUTF8(wish[:min(len(wish), mostBytes-len(suffix))], "") + suffix
		if claim(name) {
			return name
		}
	}
}

// LongName is the error for a table, or one of its columns, whose name a target cannot take.
func LongName(table TableName, column, limit string) error {
	if column == "" {
		return fmt.Errorf("the name of table %s is longer than %s; give another with --into, or with --rename '%s=NAME'", table, limit, table.Name)
	}
	return fmt.Errorf("table %s: the name of column %q is longer than %s; give another with --rename '%s.%s=NAME'", table, column, limit, table.Name, column)
}
