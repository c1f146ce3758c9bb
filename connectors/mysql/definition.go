package mysql

import (
	"context"
	"encoding/hex"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/connectors/sqlexpr"
)

// readDefinitions takes from SHOW CREATE TABLE what information_schema gets
// wrong (constant defaults), or on MariaDB hides from a user who can only
// SELECT (checks, and the actions of foreign keys).
func (k catalog) readDefinitions(ctx context.Context) error {
	tables := slices.DeleteFunc(slices.Collect(maps.Values(k.relations)), func(r *relation) bool { return !isTable(r.kind) })
	statements := make([]string, len(tables))
	for i, r := range tables {
		statements[i] = "SHOW CREATE TABLE " + qualified(r.name)
	}
	return k.queryEach(ctx, statements, func(i int, rows [][]string, err error) error {
		if denied(err) { // the user may read only some columns
			tables[i].lose("the defaults and constraints of tables that the user cannot wholly read", "")
			return nil
		} else if err == nil {
			err = tables[i].readDefinition(rows[0][1], k.mariadb)
		}
		if err != nil {
			return fmt.Errorf("reading the definition of %s: %w", tables[i].name, err)
		}
		return nil
	})
}

var parserSyntax = regexp.MustCompile("WITH PARSER `(\\w+)`")

func (r *relation) readDefinition(sql string, mariadb bool) error {
	tokens, err := sqlexpr.Tokens(system, sql)
	all, _ := phrases(tokens)
	body := slices.IndexFunc(all, func(p phrase) bool { return p.Is("(") })
	if err != nil || body < 0 {
		return errMalformed
	}
	for rest := all[body].inner; len(rest) > 0; {
		var item []phrase
		switch item, rest = cutAt(rest, ","); {
		case len(item) < 2:
		case item[0].Kind == sqlexpr.Quoted:
			if at := r.columnIndex(item[0].Text); at >= 0 {
				r.readColumn(&r.columns[at], sql, item, mariadb)
			}
		case item[0].Is("CONSTRAINT") && len(item) > 5 && item[2].Is("FOREIGN"):
			r.readForeignKey(sql, item)
		case item[0].Is("CONSTRAINT") && len(item) > 3 && item[2].Is("CHECK") && mariadb:
			r.addCheck(item[1].Text, spelled(sql, item[3].inner))
		case item[0].Is("FULLTEXT") && len(item) > 3:
			line, _, _ := strings.Cut(sql[item[3].End:], "\n") // on MySQL it is in a comment
			at := slices.IndexFunc(r.indexes, func(x connectors.Index) bool { return x.Name == item[2].Text })
			if parser := parserSyntax.FindString(line); parser != "" && at >= 0 {
				r.indexes[at].Native.Detail = parser
			}
		}
	}
	return nil
}

func (r *relation) addCheck(name, sql string) {
	r.checks = append(r.checks, connectors.Check{Name: name, Expr: connectors.Expr{System: system, SQL: sql}})
}

func (r *relation) readColumn(c *column, sql string, item []phrase, mariadb bool) {
	if _, check := cutAt(item, "CHECK"); len(check) > 0 {
		// MariaDB's JSON is text with this check.
		if condition := spelled(sql, check[0].inner); c.columnType.name == "longtext" && condition == "json_valid("+quote(c.name)+")" {
			c.columnType.name = "json"
		} else {
			r.addCheck(c.name, condition)
		}
	}
	_, value := cutAt(item, "DEFAULT")
	if value, _ = cutAt(value, "ON", "COMMENT", "CHECK", "INVISIBLE", "WITH", "WITHOUT"); len(value) == 0 || value[0].Is("NULL") {
		return
	}
	text, first := spelled(sql, value), value[0]
	switch kind := c.family().kind; {
	case first.Kind == sqlexpr.Bits:
		var n uint64
		fmt.Sscanf(first.Text, "%b", &n)
		c.initial = fmt.Sprint(n)
	case first.Kind == sqlexpr.String && len(value) == 1:
		c.initial = c.constant(first.Text)
	case strings.HasPrefix(text, "0x") && (kind == codec.Bytes || c.isUTF8()):
		bytes, _ := hex.DecodeString(text[2:])
		c.initial = c.constant(string(bytes))
	case mariadb && utf8.ValidString(text):
		c.initial = text
	case mariadb || strings.HasPrefix(text, "0x"):
		r.lose(unshown("defaults"), c.name)
	}
}

// constant spells a value of the type, which is given as the server's text.
func (t columnType) constant(text string) string {
	switch t.family().kind {
	case codec.Bytes:
		return fmt.Sprintf("X'%x'", text)
	case codec.Int, codec.Float, codec.Decimal:
		if strings.Trim(text, "+-.0123456789e") == "" {
			return text
		}
	}
	return literal(text)
}

// readForeignKey takes CONSTRAINT name FOREIGN KEY (columns) REFERENCES parent (columns) actions.
func (r *relation) readForeignKey(sql string, item []phrase) {
	key := connectors.ForeignKey{Name: item[1].Text, Columns: quotedNames(item[4].inner), Parent: r.name}
	parent, actions := cutAt(item[6:], "ON")
	if names := quotedNames(parent); len(names) > 0 {
		if key.Parent.Name, key.ParentColumns = names[len(names)-1], quotedNames(parent[len(parent)-1].inner); len(names) > 1 {
			key.Parent.Schema = names[0]
		}
	}
	for len(actions) > 1 {
		event := actions[0]
		var words []phrase
		if words, actions = cutAt(actions[1:], "ON"); spelled(sql, words) == "NO ACTION" {
			continue
		} else if action := connectors.Action(spelled(sql, words)); event.Is("DELETE") {
			key.OnDelete = action
		} else {
			key.OnUpdate = action
		}
	}
	r.foreignKeys = append(r.foreignKeys, key)
}
