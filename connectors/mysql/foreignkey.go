package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/penstock/penstock/connectors"
)

type foreignKey struct {
	name                        string
	child, parent               connectors.TableName
	childColumns, parentColumns []string
}

// listForeignKeys returns all that the user can see, and never nil.
func (c *conn) listForeignKeys(ctx context.Context) ([]foreignKey, error) {
	rows, err := c.query(ctx, "SELECT CONSTRAINT_NAME, TABLE_SCHEMA, TABLE_NAME, REFERENCED_TABLE_SCHEMA, REFERENCED_TABLE_NAME, "+
		"COLUMN_NAME, REFERENCED_COLUMN_NAME FROM information_schema.KEY_COLUMN_USAGE WHERE REFERENCED_TABLE_NAME IS NOT NULL")
	keys, places := []foreignKey{}, make(map[[3]string]int)
	for _, row := range rows {
		at, seen := places[[3]string(row)]
		if !seen {
			at, places[[3]string(row)] = len(keys), len(keys)
			keys = append(keys, foreignKey{
				name: row[0], child: connectors.TableName{Schema: row[1], Name: row[2]}, parent: connectors.TableName{Schema: row[3], Name: row[4]},
			})
		}
		k := &keys[at]
		k.childColumns, k.parentColumns = append(k.childColumns, row[5]), append(k.parentColumns, row[6])
	}
	return keys, err
}

// cascades names the other tables that follow a deletion from parent.
func (t *target) cascades(ctx context.Context, parent connectors.TableName) (names []string, err error) {
	for _, k := range t.foreignKeys {
		if !t.same(k.parent, parent) || t.same(k.child, parent) {
			continue
		}
		rule, err := t.control.value(ctx, "SELECT DELETE_RULE FROM information_schema.REFERENTIAL_CONSTRAINTS"+
			about("CONSTRAINT_SCHEMA", "TABLE_NAME", k.child)+" AND CONSTRAINT_NAME = "+literal(k.name))
		if err != nil {
			return nil, err
		}
		if k.child.Schema == t.database {
			k.child.Schema = ""
		}
		if rule != "RESTRICT" && rule != "NO ACTION" && !slices.Contains(names, k.child.String()) {
			names = append(names, k.child.String())
		}
	}
	return names, nil
}

// deferForeignKeys reports whether the keys of these tables must wait for
// Publish. The server checks row by row, which would fail on a child that comes
// before its parent, and fail or cascade on a parent that is being replaced.
func (t *target) deferForeignKeys(tables []*targetTable) (deferred bool) {
	find := func(name connectors.TableName) int {
		return slices.IndexFunc(tables, func(table *targetTable) bool { return t.same(table.name, name) })
	}
	deferred = slices.ContainsFunc(tables, func(table *targetTable) bool { return table.replace })
	var affected []foreignKey
	for _, k := range t.foreignKeys {
		child, parent := find(k.child), find(k.parent)
		deferred = deferred || child >= 0 && parent >= 0
		if child >= 0 || parent >= 0 && tables[parent].replace {
			affected = append(affected, k)
		}
	}
	if deferred {
		t.unchecked = affected
	}
	return deferred
}

// check looks for a child without a parent. Its locks keep the answer true
// until the transaction ends.
func (k foreignKey) check(ctx context.Context, c *conn) error {
	var values, matches, present []string
	for i, name := range k.childColumns {
		value := "c." + quote(name)
		values, present = append(values, value), append(present, value+" IS NOT NULL")
		matches = append(matches, value+" = p."+quote(k.parentColumns[i]))
	}
	orphans, err := c.query(ctx, fmt.Sprintf("SELECT %s FROM %s c LEFT JOIN %s p ON %s WHERE %s AND p.%s IS NULL LIMIT 1 LOCK IN SHARE MODE",
		strings.Join(values, ", "), qualified(k.child), qualified(k.parent), strings.Join(matches, " AND "),
		strings.Join(present, " AND "), quote(k.parentColumns[0])))
	if err != nil {
		return fmt.Errorf("checking foreign key %s of table %s: %w", k.name, k.child, err)
	}
	if len(orphans) > 0 {
		return fmt.Errorf("foreign key %s would be broken: table %s has a row with %s = %s, and table %s would have no such row; copy both tables together",
			k.name, k.child, strings.Join(k.childColumns, ", "), connectors.Shown([]byte(strings.Join(orphans[0], ", "))), k.parent)
	}
	return nil
}
