package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/penstock/penstock/connectors"
)

// fold makes "Unit Price" and "unit_price" the same name.
func fold(name string) string { return strings.Join(strings.Fields(strings.ToLower(name)), "_") }

// findColumn returns the index of the column of that name, or of the only one
// that folds alike, or -1.
func findColumn(names []string, name string) int {
	if at := slices.Index(names, name); at >= 0 {
		return at
	}
	found, folded := -1, fold(name)
	for i, other := range names {
		if fold(other) != folded {
			continue
		} else if found >= 0 {
			return -1
		}
		found = i
	}
	return found
}

// aliases is the names by which a flag may mean a table.
type aliases []string

func aliasesOf(names ...connectors.TableName) (all aliases) {
	for _, name := range names {
		all = append(all, name.String(), name.Name)
	}
	return all
}

// column returns what follows "table." in text.
func (all aliases) column(text string) (column string, found bool) {
	for _, table := range all {
		if n := len(table); len(text) > n && text[n] == '.' && strings.EqualFold(text[:n], table) {
			return text[n+1:], true
		}
	}
	return "", false
}

// qualify reports whether text is "table.column".
func (all aliases) qualify(text, column string) bool {
	named, found := all.column(text)
	return found && fold(named) == fold(column)
}

// listedColumns returns the indexes of the columns that a flag lists for one
// table. An entry is for every table, unless it starts with the name of one.
func listedColumns(flag string, entries []string, table *connectors.Table, own, all aliases) ([]int, error) {
	var listed []int
	names := table.ColumnNames(strings.Clone)
	for _, entry := range entries {
		entry = strings.TrimSpace(entry)
		at := findColumn(names, entry)
		if column, qualified := own.column(entry); at < 0 && qualified {
			at = findColumn(names, column)
		} else if _, another := all.column(entry); at < 0 && another {
			continue
		}
		if at < 0 {
			return nil, fmt.Errorf("%s %q matches no column of table %s; choose from %s, or write TABLE.COLUMN for a column of one table",
				flag, entry, table.Name, strings.Join(names, ", "))
		} else if !slices.Contains(listed, at) {
			listed = append(listed, at)
		}
	}
	return listed, nil
}

// narrow leaves a table only those columns, in that order, and its key if that is whole.
func narrow(table *connectors.Table, columns []int) {
	all, key := table.Columns, table.PrimaryKey
	table.Columns, table.PrimaryKey, table.RowFormat = nil, nil, ""
	for _, at := range columns {
		table.Columns = append(table.Columns, all[at])
	}
	for i, c := range all {
		if !slices.Contains(columns, i) {
			table.Altered = append(table.Altered, c.Name)
		}
	}
	for _, column := range key {
		table.PrimaryKey = append(table.PrimaryKey, slices.Index(columns, column))
	}
	if slices.Contains(table.PrimaryKey, -1) {
		table.PrimaryKey = nil
	}
}

// picker applies --columns.
type picker struct {
	entries []string
	tables  []connectors.TableName
	namesOf func(connectors.TableName) aliases

	all    aliases
	picked map[string]bool
	notes  []string
}

// pick is connectors.Request.Pick.
func (p *picker) pick(table *connectors.Table) ([]int, error) {
	if p.picked == nil {
		p.picked = map[string]bool{}
		for _, name := range p.tables {
			p.all = append(p.all, p.namesOf(name)...)
		}
	}
	p.picked[table.Name.String()] = true
	columns, err := listedColumns("--columns", p.entries, table, p.namesOf(table.Name), p.all)
	if err != nil {
		return nil, err
	}
	if columns == nil {
		for i := range table.Columns {
			columns = append(columns, i)
		}
	}
	hadKey := len(table.PrimaryKey) > 0
	if narrow(table, columns); hadKey && table.PrimaryKey == nil {
		p.notes = append(p.notes, fmt.Sprintf("table %s: its primary key was left out, since --columns lacks part of it", table.Name))
	}
	return columns, nil
}

// remaining returns the columns to pick of a table whose source did not, or nil.
func (p *picker) remaining(table connectors.Table) ([]int, error) {
	if len(p.entries) == 0 || p.picked[table.Name.String()] {
		return nil, nil
	}
	return p.pick(&table)
}
