package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/penstock/penstock/connectors"
)

// relation is a table or a view, as the server's catalog has it.
type relation struct {
	name connectors.TableName
	// kind is a TABLE_TYPE, such as BASE TABLE or VIEW.
	kind, engine  string
	transactional bool
	// rows and rowBytes are estimates.
	rows, rowBytes int64
	nextID         string
	columns        []column
}

type column struct {
	name string
	columnType
	notNull, required, generated bool
}

func (r *relation) isView() bool { return strings.HasSuffix(r.kind, "VIEW") }

// isTable reports whether a TABLE_TYPE holds rows of its own.
func isTable(kind string) bool { return kind == "BASE TABLE" || kind == "SYSTEM VERSIONED" }

func (r *relation) columnIndex(name string) int {
	return slices.IndexFunc(r.columns, func(c column) bool { return c.name == name })
}

// about picks a table's rows in information_schema, by a direct look-up.
func about(schemaColumn, tableColumn string, name connectors.TableName) string {
	return fmt.Sprintf(" WHERE %s = %s AND %s = %s", schemaColumn, literal(name.Schema), tableColumn, literal(name.Name))
}

func aboutTable(name connectors.TableName) string { return about("TABLE_SCHEMA", "TABLE_NAME", name) }

// identity is equal for all the names that mean one table.
func (s server) identity(name connectors.TableName) string {
	if s.foldsNames {
		return strings.ToLower(qualified(name))
	}
	return qualified(name)
}

// describe returns nil for a table that does not exist, or that the user
// cannot see.
func (c *conn) describe(ctx context.Context, name connectors.TableName) (*relation, error) {
	rows, err := c.query(ctx, "SELECT TABLE_TYPE, ENGINE, (SELECT TRANSACTIONS FROM information_schema.ENGINES e WHERE e.ENGINE = t.ENGINE), "+
		"TABLE_ROWS, AVG_ROW_LENGTH, AUTO_INCREMENT FROM information_schema.TABLES t"+aboutTable(name))
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	facts := rows[0]
	r := &relation{
		name: name, kind: facts[0], engine: facts[1], transactional: facts[2] == "YES",
		rows: number(facts[3]), rowBytes: number(facts[4]), nextID: facts[5],
	}
	rows, err = c.query(ctx, "SELECT COLUMN_NAME, COLUMN_TYPE, COLLATION_NAME, IS_NULLABLE, COLUMN_DEFAULT IS NULL, EXTRA, GENERATION_EXPRESSION "+
		"FROM information_schema.COLUMNS"+aboutTable(name)+" ORDER BY ORDINAL_POSITION")
	if err != nil {
		return nil, err
	} else if len(rows) == 0 {
		return nil, fmt.Errorf("the server shows no columns of %s; check that it can be selected from", name)
	}
	for _, row := range rows {
		t, ok := parseType(row[1])
		if !ok {
			return nil, fmt.Errorf("column %s of %s has the type %s, which cannot be copied; use a view that casts it", row[0], name, row[1])
		}
		t.collation = row[2]
		notNull, generated := row[3] == "NO", row[6] != ""
		required := notNull && row[4] == "1" && !generated && !strings.Contains(row[5], "auto_increment")
		r.columns = append(r.columns, column{row[0], t, notNull, required, generated})
	}
	return r, c.findJSON(ctx, r)
}

// findJSON names MariaDB's JSON columns, which it lists as text with a check.
func (c *conn) findJSON(ctx context.Context, r *relation) error {
	if !c.mariadb || !slices.ContainsFunc(r.columns, func(c column) bool { return c.columnType.name == "longtext" }) {
		return nil
	}
	checks, err := c.query(ctx, "SELECT CHECK_CLAUSE FROM information_schema.CHECK_CONSTRAINTS"+about("CONSTRAINT_SCHEMA", "TABLE_NAME", r.name))
	for _, check := range checks {
		for i, col := range r.columns {
			if col.columnType.name == "longtext" && check[0] == "json_valid("+quote(col.name)+")" {
				r.columns[i].columnType.name = "json"
			}
		}
	}
	return err
}

// primaryKey returns the key's columns, and how many of the first ones put the
// rows in ascending order.
func (c *conn) primaryKey(ctx context.Context, r *relation) (key []int, ordered int, err error) {
	rows, err := c.query(ctx, "SELECT COLUMN_NAME, SUB_PART IS NULL AND COLLATION = 'A' FROM information_schema.STATISTICS"+
		aboutTable(r.name)+" AND INDEX_NAME = 'PRIMARY' ORDER BY SEQ_IN_INDEX")
	for _, row := range rows {
		// A system-versioned table's key ends with a hidden column.
		if i := r.columnIndex(row[0]); i >= 0 {
			if row[1] == "1" && ordered == len(key) {
				ordered++
			}
			key = append(key, i)
		}
	}
	return key, ordered, err
}
