package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/penstock/penstock/connectors"
)

// foreignKey is one that the target has or gets. Its tables have their schemas set.
type foreignKey struct {
	connectors.ForeignKey
	child connectors.TableName
	// sweepable says that a row that breaks it can only be one that the copy added.
	sweepable bool
}

// listForeignKeys returns all that the user can see, without their actions.
func (c *conn) listForeignKeys(ctx context.Context) (keys []foreignKey, err error) {
	rows, err := c.query(ctx, "SELECT CONSTRAINT_NAME, TABLE_SCHEMA, TABLE_NAME, REFERENCED_TABLE_SCHEMA, REFERENCED_TABLE_NAME, "+
		"COLUMN_NAME, REFERENCED_COLUMN_NAME FROM information_schema.KEY_COLUMN_USAGE WHERE REFERENCED_TABLE_NAME IS NOT NULL")
	places := make(map[[3]string]int)
	for _, row := range rows {
		at, seen := places[[3]string(row)]
		if !seen {
			at, places[[3]string(row)] = len(keys), len(keys)
			keys = append(keys, foreignKey{
				ForeignKey: connectors.ForeignKey{Name: row[0], Parent: connectors.TableName{Schema: row[3], Name: row[4]}},
				child:      connectors.TableName{Schema: row[1], Name: row[2]},
			})
		}
		k := &keys[at]
		k.Columns, k.ParentColumns = append(k.Columns, row[5]), append(k.ParentColumns, row[6])
	}
	return keys, err
}

// deferForeignKeys picks the existing keys that must wait for Publish. The server
// checks row by row, which would fail on a child that comes before its parent, and
// fail or cascade on a parent that is being replaced.
func (t *target) deferForeignKeys() {
	for _, k := range t.foreignKeys {
		if child := t.find(k.child); child != nil && t.find(k.Parent) != nil {
			child.defersKeys = true
		}
		if parent := t.find(k.Parent); parent != nil && parent.updates(k.ParentColumns) {
			parent.defersKeys = true // or ON UPDATE would change its children
		}
	}
	for _, k := range t.foreignKeys {
		child, parent := t.find(k.child), t.find(k.Parent)
		if child != nil && child.defersKeys || parent != nil && (parent.load.Replace || parent.load.Upsert && parent.defersKeys) {
			t.unchecked = append(t.unchecked, k)
		}
	}
}

// markSweepable runs before any row is added. If no old row lacks a parent then, and
// no upsert can change that, a row that lacks one later is the copy's.
func (t *target) markSweepable(ctx context.Context) error {
	for i, k := range t.unchecked {
		child, parent := t.find(k.child), t.find(k.Parent)
		if child == nil || !child.load.Rejects || child.updates(k.Columns) || parent != nil && parent.updates(k.ParentColumns) {
			continue
		}
		orphans, err := t.orphans(ctx, k, 1)
		if err != nil {
			return err
		}
		t.unchecked[i].sweepable = orphans == nil
	}
	return nil
}

// updates reports whether an upsert may change one of those columns of an old row.
func (t *targetTable) updates(columns []string) bool {
	return t.load.Upsert && t.existing != nil && t.load.Existing.HasRows &&
		slices.ContainsFunc(columns, func(name string) bool { return !slices.Contains(t.load.KeyNames(strings.Clone), name) })
}

// holder returns the SQL name under which a table's rows are now, and the session that sees them.
func (t *target) holder(name connectors.TableName) (string, *conn) {
	if table := t.find(name); table != nil && table.staged {
		return table.destination(), t.control
	}
	return qualified(name), t.inPlace
}

// orphans returns up to that many distinct values of a key that have no parent.
func (t *target) orphans(ctx context.Context, k foreignKey, most int) ([][]string, error) {
	var values, matches, present []string
	for i, name := range k.Columns {
		value := "c." + quote(name)
		values, present = append(values, value), append(present, value+" IS NOT NULL")
		matches = append(matches, value+" = p."+quote(k.ParentColumns[i]))
	}
	child, c := t.holder(k.child)
	parent, parentSession := t.holder(k.Parent)
	sql := fmt.Sprintf("SELECT DISTINCT %s FROM %s c LEFT JOIN %s p ON %s WHERE %s AND p.%s IS NULL LIMIT %d",
		strings.Join(values, ", "), child, parent, strings.Join(matches, " AND "), strings.Join(present, " AND "), quote(k.ParentColumns[0]), most)
	if c == t.inPlace {
		sql += " LOCK IN SHARE MODE" // which keeps the answer true until the commit
	} else if parentSession != c {
		// If the transaction read the staging table, it would hold up its RENAME.
		if err := c.exec(ctx, "SET TRANSACTION ISOLATION LEVEL READ UNCOMMITTED"); err != nil {
			return nil, err
		}
	}
	orphans, err := c.query(ctx, sql)
	if err != nil {
		return nil, fmt.Errorf("checking foreign key %s of table %s: %w", k.Name, t.plain(k.child), err)
	}
	return orphans, nil
}

// checkForeignKeys looks for a child without a parent.
func (t *target) checkForeignKeys(ctx context.Context) error {
	for _, k := range t.unchecked {
		orphans, err := t.orphans(ctx, k, 1)
		if err != nil {
			return err
		} else if orphans == nil {
			continue
		}
		wayOut := "mend it in the source, or copy both tables together"
		if child := t.find(k.child); child != nil && child.staged {
			wayOut = "mend it in the source, set such rows aside with --max-rejects, or add --skip foreign-keys"
		} else if child != nil && !child.load.Rejects && !child.updates(k.Columns) {
			wayOut = "mend it in the source, or set such rows aside with --max-rejects"
		}
		return fmt.Errorf("foreign key %s would be broken: table %s has a row with %s = %s, and table %s would have no such row; %s",
			k.Name, t.plain(k.child), strings.Join(k.Columns, ", "), connectors.Shown([]byte(strings.Join(orphans[0], ", "))), t.plain(k.Parent), wayOut)
	}
	return nil
}
