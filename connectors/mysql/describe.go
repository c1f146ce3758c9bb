package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// described is the table in the terms of all systems. Plain gives another table the
// name that it has in the copy.
func (r *relation) described(plain func(connectors.TableName) connectors.TableName) connectors.Table {
	table := connectors.Table{Name: plain(r.name), Comment: r.comment, EstimatedRows: r.rows, EstimatedBytes: r.rows * r.rowBytes, Checks: r.checks}
	for _, c := range r.columns {
		col := connectors.Column{Name: c.name, Type: c.codecType(), NotNull: c.notNull && !r.isView(), Native: c.native(), Comment: c.comment}
		if c.numbered && !r.isView() {
			col.Identity = &connectors.Identity{Next: number(r.nextID)}
		} else if c.initial != "" {
			col.Default = &connectors.Expr{System: system, SQL: c.initial}
		}
		col.Peculiar = r.peculiar(c)
		table.Columns = append(table.Columns, col)
	}
	for _, key := range r.primaryKey {
		table.PrimaryKey = append(table.PrimaryKey, r.columnIndex(key.Column))
	}
	for _, index := range r.indexes {
		if !slices.ContainsFunc(index.Keys, func(key connectors.IndexKey) bool { return key.Expr != nil && key.Expr.SQL == "" }) {
			table.Indexes = append(table.Indexes, index)
		}
	}
	for _, key := range r.foreignKeys {
		key.Parent = plain(key.Parent)
		table.ForeignKeys = append(table.ForeignKeys, key)
	}
	return table
}

func (r *relation) peculiar(c column) (rules []string) {
	if slices.ContainsFunc(c.attributes, func(sql string) bool { return strings.HasPrefix(strings.ToUpper(sql), "ON UPDATE") }) {
		rules = append(rules, "ON UPDATE CURRENT_TIMESTAMP")
	}
	named := func(key connectors.IndexKey) bool { return key.Column == c.name }
	unique := slices.ContainsFunc(r.primaryKey, named) ||
		slices.ContainsFunc(r.indexes, func(x connectors.Index) bool { return x.Unique && slices.ContainsFunc(x.Keys, named) })
	if c.members != nil {
		rules = append(rules, "the members of ENUM and SET, which are plain text here")
	} else if unique && strings.HasSuffix(c.collation, "_ci") {
		rules = append(rules, "collations by which keys ignore letter case")
	}
	return rules
}

func (c column) native() connectors.Native {
	// MariaDB's JSON is text, and must not become MySQL's, which rewrites it.
	textJSON := c.family().kind == codec.JSON && c.collation != ""
	// The catalog shows a question mark for each four-byte character.
	if textJSON || c.members != nil && c.mayHideCharacters(strings.Join(c.members, "")) {
		return connectors.Native{}
	}
	return connectors.Native{System: system, Type: c.columnType.String(), Detail: strings.Join(c.attributes, " ")}
}

func (t columnType) mayHideCharacters(shown string) bool {
	return slices.Contains(fullCharsets, t.charset()) && strings.Contains(shown, "?")
}

// mendDefaults asks for the constant defaults that no definition shows exactly:
// a FLOAT has six digits there, and MariaDB hides four-byte characters.
func (c *conn) mendDefaults(ctx context.Context, r *relation) error {
	var doubtful []*column
	var values []string
	for i := range r.columns {
		col := &r.columns[i]
		value := "DEFAULT(t." + quote(col.name) + ")"
		if col.columnType.name == "float" && col.scale == "" && constantSyntax.MatchString(col.initial) && col.initial != "0" {
			doubtful, values = append(doubtful, col), append(values, "CAST("+value+" AS DOUBLE)")
		} else if c.mariadb && col.family().lobBytes == 0 && constantSyntax.MatchString(col.initial) && col.mayHideCharacters(col.initial) {
			doubtful, values = append(doubtful, col), append(values, value)
		}
	}
	if doubtful == nil {
		return nil
	}
	// Without a row, the server gives NULL for a NOT NULL column.
	rows, err := c.query(ctx, "SELECT "+strings.Join(values, ", ")+" FROM (SELECT 1) o LEFT JOIN "+qualified(r.name)+" t ON TRUE LIMIT 1")
	if err != nil {
		return err
	}
	for i, col := range doubtful {
		exact, isFloat := rows[0][i], col.columnType.name == "float"
		if f, err := codec.ParseFloat([]byte(exact), 64); isFloat && err == nil {
			exact = fmt.Sprint(float32(f))
		}
		if exact != "" {
			col.initial = col.constant(exact)
		} else if !isFloat {
			col.initial = ""
			r.lose(unshown("defaults"), col.name)
		}
	}
	return nil
}

// losses lists what no target gets of the table.
func (r *relation) losses() []loss {
	for _, name := range r.triggers {
		r.lose("triggers", name)
	}
	for _, c := range r.columns {
		if c.generated && !r.isView() {
			r.lose("the formulas of generated columns, which arrive as plain values", c.name)
		}
	}
	if r.partitioned {
		r.lose("partitioning", "")
	}
	if r.kind == "SYSTEM VERSIONED" {
		r.lose("system versioning, and the rows of the past", "")
	}
	if slices.ContainsFunc(r.primaryKey, func(key connectors.IndexKey) bool { return key.Prefix > 0 || key.Descending }) {
		r.lose("prefixes and descending order in primary keys", "")
	}
	return r.lost
}

// lossNotes lists what is not carried over: of the tables and, for a whole copy, of their database.
func (s *source) lossNotes(ctx context.Context) (notes []string, err error) {
	const notCarried = "not carried over: "
	var omitted connectors.Omissions
	for _, t := range s.tables {
		for _, l := range t.losses() {
			omitted.Omit(notCarried+l.heading, l.name)
		}
	}
	if !s.request.Whole {
		return omitted.Notes(), nil
	}
	rows, err := s.sessions[0].query(ctx, "SELECT TABLE_TYPE, TABLE_NAME FROM information_schema.TABLES WHERE TABLE_SCHEMA = DATABASE() "+
		"UNION ALL SELECT ROUTINE_TYPE, ROUTINE_NAME FROM information_schema.ROUTINES WHERE ROUTINE_SCHEMA = DATABASE() "+
		"UNION ALL SELECT 'EVENT', EVENT_NAME FROM information_schema.EVENTS WHERE EVENT_SCHEMA = DATABASE() ORDER BY 2")
	if err != nil && !refused(err) { // as it is where the event scheduler is broken
		return nil, err
	}
	for _, row := range rows {
		if !isTable(row[0]) {
			omitted.Omit(notCarried+strings.ToLower(row[0])+"s", row[1])
		}
	}
	return omitted.Notes(), nil
}
