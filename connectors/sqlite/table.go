package sqlite

import (
	"fmt"
	"slices"
	"strings"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// targetTable is a table that a copy loads.
type targetTable struct {
	// name is the table's name in the file.
	name string
	// definition is nil until the table exists.
	definition *definition
	// triggered marks a table with triggers, and resolves one whose constraints
	// may have ON CONFLICT clauses.
	triggered, resolves bool
	load                *connectors.Load
	storages            []storage
	// kept is how many old rows of a triggered table stay.
	kept  int64
	notes []string
}

// nameTables makes a schema part of its table's name, as in "sales.orders".
func nameTables(names []connectors.TableName) ([]*targetTable, error) {
	var tables []*targetTable
	taken := map[string]connectors.TableName{}
	for _, name := range names {
		t := &targetTable{name: name.Name}
		if name.Schema != "" && name.Schema != mainSchema {
			t.name = name.String()
			t.notes = append(t.notes, fmt.Sprintf("SQLite has no schemas, so the table is named %s; --into gives another name", quote(t.name)))
		}
		if isReserved(t.name) {
			return nil, connectors.Usagef("SQLite keeps names such as %s for itself; give another with --into", t.name)
		}
		if other, ok := taken[foldName(t.name)]; ok {
			return nil, connectors.Usagef("%s and %s would be one table in SQLite, which has no schemas and ignores letter case; "+
				"copy one of them by itself, with another name in --into", other, name)
		}
		taken[foldName(t.name)], tables = name, append(tables, t)
	}
	return tables, nil
}

func (t *targetTable) wrap(err error) error { return fmt.Errorf("table %s: %w", t.name, err) }

// prepare makes or empties the table, and sets its load's Domains. Those of an
// existing table are set anew, now that the source's types are known.
func (t *targetTable) prepare(db *database) (err error) {
	switch {
	case t.definition == nil:
		err = t.create(db)
	case t.load.Replace:
		err = db.write("DELETE FROM " + quote(t.name))
	case t.triggered:
		t.kept, err = t.count(db)
	}
	if err != nil {
		return err
	}
	utf16, err := db.number("SELECT encoding <> 'UTF-8' FROM pragma_encoding")
	if err != nil {
		return err
	}
	t.load.Domains = nil
	for _, from := range t.load.Columns {
		name := foldName(from.Name)
		to := slices.IndexFunc(t.definition.columns, func(c columnDefinition) bool { return foldName(c.name) == name })
		if to < 0 {
			return fmt.Errorf("it has no column %s", from.Name)
		}
		s := newStorage(from, t.definition.columns[to], t.definition.strict, utf16 != 0)
		t.storages, t.load.Domains = append(t.storages, s), append(t.load.Domains, s.domain())
	}
	return nil
}

// create makes the table with its key, which SQLite cannot add later, and
// builds as fast during the load as after it.
func (t *targetTable) create(db *database) (err error) {
	var parts []string
	var options string
	key := t.load.PrimaryKey
	for i, c := range t.load.Columns {
		declared, wholeKey := declare(c.Type), len(key) == 1 && key[0] == i
		switch {
		case isNative(c):
			if declared = c.Native.Type; wholeKey && foldName(declared) == "INTEGER" && c.Type.Kind != codec.Int {
				options = " WITHOUT ROWID"
			}
		case wholeKey && c.Type.Kind == codec.Int && !c.Type.IsUint64():
			declared = "INTEGER" // only this spelling is the rowid, and needs no index
		case c.Type.Kind == codec.Decimal && affinityOf(declared) == textAffinity:
			t.notes = append(t.notes, fmt.Sprintf("%s.%s may have more digits than SQLite's numbers, so it is stored, and sorts, as text", t.name, c.Name))
		}
		part := strings.TrimSpace(quote(c.Name) + " " + typeSQL(declared))
		if c.NotNull || slices.Contains(key, i) {
			part += " NOT NULL"
		}
		parts = append(parts, part)
	}
	if len(key) > 0 {
		parts = append(parts, "PRIMARY KEY ("+strings.Join(t.load.KeyNames(quote), ", ")+")")
	}
	if err := db.write("CREATE TABLE " + quote(t.name) + " (\n  " + strings.Join(parts, ",\n  ") + "\n)" + options); err != nil {
		return err
	}
	t.definition, err = db.define(t.name)
	return err
}

// isNative reports whether a column is as a SQLite source would have read it.
func isNative(c connectors.Column) bool {
	return c.Native.System == system && slices.ContainsFunc(readings(c.Native.Type), func(r reading) bool { return r.Type == c.Type })
}

func (t *targetTable) count(db *database) (int64, error) {
	return db.number("SELECT count(*) FROM " + quote(t.name))
}

// reconcile makes sure that triggers have neither lost nor added rows.
func (t *targetTable) reconcile(db *database) error {
	if !t.triggered && !t.load.MustHoldOnlyItsRows() {
		return nil
	}
	rows, err := t.count(db)
	if err != nil {
		return t.wrap(err)
	}
	return t.load.CheckHolds(rows, t.kept+t.load.Rows)
}
