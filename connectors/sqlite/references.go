package sqlite

import (
	"fmt"
	"slices"
	"strings"

	"github.com/penstock/penstock/connectors"
)

// reference is a foreign key that a copy may break.
type reference struct {
	connectors.ForeignKey
	child *definition
	// loaded is nil unless the copy loads the child.
	loaded *targetTable
	// before, if set, names a temporary table of the rows that lacked a parent
	// before. Many programs never turn foreign keys on, and their orphans are not
	// the copy's fault.
	before string
}

// orphansOf is the FROM and WHERE of a table's rows that break a key. With +, a
// child's value takes the affinity of its parent's column, as it does for SQLite's keys.
func orphansOf(child string, key connectors.ForeignKey) string {
	const alias = connectors.OwnPrefix + "c"
	return fmt.Sprintf(" FROM %s %s WHERE %s", quote(child), alias, key.Orphaned("+"+alias, quote(key.Parent.Name), quote))
}

func describeKey(key connectors.ForeignKey) string {
	return fmt.Sprintf("%s (%s) to %s", strings.TrimSpace("foreign key "+key.Name), strings.Join(key.Columns, ", "), key.Parent)
}

// findReferences gives the new tables their foreign keys, and lists those of
// any table that will need checking.
func (t *target) findReferences() error {
	loaded := map[*definition]*targetTable{}
	for _, table := range t.tables {
		if loaded[table.definition] = table; table.made == nil {
			continue
		}
		keys, err := table.made.addForeignKeys(t.catalog)
		if err != nil {
			return table.wrap(err)
		}
		for _, key := range keys {
			t.references = append(t.references, reference{ForeignKey: key, child: table.definition, loaded: table})
		}
	}
	children, err := t.db.names(`SELECT DISTINCT t.name FROM sqlite_schema t, pragma_foreign_key_list(t.name) WHERE t.type = 'table'`)
	if err != nil {
		return err
	}
	for _, name := range children {
		child, err := t.catalog.define(name)
		if err != nil {
			return err
		}
		keys, _, err := t.catalog.foreignKeys(child)
		if err != nil {
			return err
		}
		for _, key := range keys {
			r, parent := reference{ForeignKey: key, child: child, loaded: loaded[child]}, loaded[t.catalog.defined[foldName(key.Parent.Name)]]
			if r.loaded == nil && (parent == nil || !parent.load.Replace && !parent.upserts()) {
				continue
			}
			if r.loaded == nil || !r.loaded.load.MustHoldOnlyItsRows() {
				if r.before = fmt.Sprint(connectors.OwnPrefix, "orphans_", len(t.references)); r.loaded != nil {
					r.loaded.tracked = r.loaded.load.Rejects
				}
			}
			t.references = append(t.references, r)
		}
	}
	return nil
}

// orphans is a query for the key's values in each row that breaks it, and then what tells that row apart.
func (r reference) orphans() string {
	return "SELECT " + connectors.QuoteAll(slices.Concat(r.Columns, r.child.rowID()), quote) + orphansOf(r.child.name, r.ForeignKey)
}

func (r reference) recordOrphans(db *database) error {
	if r.before == "" {
		return nil
	}
	return db.write("CREATE TEMP TABLE " + r.before + " AS " + r.orphans())
}

func (r reference) check(db *database) error {
	query := r.orphans()
	if r.before != "" {
		query += " EXCEPT SELECT * FROM " + r.before
	}
	orphan, err := db.firstRow(query, len(r.Columns))
	if orphan == "" || err != nil {
		return err
	}
	wayOut := "copy both tables together, or set loaded rows that break it aside with --max-rejects"
	if r.loaded == nil {
		wayOut = "copy both tables together"
	} else if r.loaded.made != nil {
		wayOut = "leave it out with --skip foreign-keys, or set such rows aside with --max-rejects"
	}
	return fmt.Errorf("table %s: the copy would break %s, which would have no row for %s; %s", r.child.name, describeKey(r.ForeignKey), orphan, wayOut)
}
