package sqlite

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// An upsert updates a row, and inserts it if that changed none. ON CONFLICT
// would need a unique index, and a value for every NOT NULL column.

const (
	repeatedKey  codec.Misfit = "is the key of an earlier row too; an upsert takes each key once, so choose the rows with --where or --query"
	ambiguousKey codec.Misfit = "is the key of several rows of the target; name columns that tell them apart with --primary-key"
)

func (t *targetTable) upserts() bool { return t.load.Upsert && t.made == nil }

// hasKeyIndex reports whether the table can find a row by the upsert's key.
func (t *targetTable) hasKeyIndex() bool {
	return t.definition.isKey(t.definition.places(t.loadedID()))
}

// prepareUpsert makes a table for the keys that have come, which compares them
// as the target does, and an index on them that lasts until Publish.
func (t *targetTable) prepareUpsert(db *database) error {
	var columns []string
	for _, place := range t.definition.places(t.loadedID()) {
		c := t.definition.columns[place]
		columns = append(columns, quote(c.name)+" "+typeSQL(c.declared))
		if c.collation != "" {
			columns[len(columns)-1] += " COLLATE " + quote(c.collation)
		}
	}
	key := connectors.QuoteAll(t.loadedID(), quote)
	statements := []string{fmt.Sprintf("CREATE TEMP TABLE %s (%s, PRIMARY KEY (%s)) WITHOUT ROWID", t.temporary("loaded"), strings.Join(columns, ", "), key)}
	if !t.hasKeyIndex() {
		statements = append(statements, fmt.Sprintf("CREATE INDEX %s ON %s (%s)", t.temporary("key"), quote(t.name), key))
	}
	if t.tracked {
		statements = append(statements, fmt.Sprintf("CREATE TEMP TABLE %s (%s)", t.temporary("old"), strings.Join(t.load.ColumnNames(quote), ", ")))
	}
	return db.write(statements...)
}

func (t *targetTable) endUpsert(db *database) error {
	if !t.upserts() || t.hasKeyIndex() {
		return nil
	}
	return db.write("DROP INDEX " + t.temporary("key"))
}

// upsertStatements have a parameter for each loaded column, by its place.
type upsertStatements struct {
	// claim records a key, and save, if it is set, the old values that Sweep may need.
	claim, save, update *sqlite3.Stmt
	// find, if it is set, tells a missing row from one whose update a trigger skipped.
	find *sqlite3.Stmt
}

func (l *loader) compileUpsert(conflict string) (err error) {
	t := l.table
	var set, match, key []string
	for i, c := range t.load.Columns {
		equal, isKey := fmt.Sprintf("%s = ?%d", quote(c.Name), i+1), slices.Contains(t.load.PrimaryKey, i)
		if isKey {
			match = append(match, equal)
		}
		// Under a collation, a key may match and still be spelled differently.
		if !isKey || t.definition.columns[t.definition.column(c.Name)].collation != "" || len(t.load.PrimaryKey) == len(t.load.Columns) {
			set = append(set, equal)
		}
	}
	for _, column := range t.load.PrimaryKey {
		key = append(key, fmt.Sprint("?", column+1))
	}
	where := " WHERE " + strings.Join(match, " AND ")
	l.claim = l.compile(&err, fmt.Sprintf("INSERT OR FAIL INTO %s VALUES (%s)", t.temporary("loaded"), strings.Join(key, ", ")))
	l.update = l.compile(&err, fmt.Sprintf("UPDATE%s %s SET %s%s", conflict, quote(t.name), strings.Join(set, ", "), where))
	if t.triggered {
		l.find = l.compile(&err, "SELECT 1 FROM "+quote(t.name)+where)
	}
	if t.tracked {
		l.save = l.compile(&err, fmt.Sprintf("INSERT INTO %s SELECT %s FROM %s%s",
			t.temporary("old"), strings.Join(t.load.ColumnNames(quote), ", "), quote(t.name), where))
	}
	return err
}

func (l *loader) upsert(batch *codec.Batch, row int) error {
	key := l.table.load.PrimaryKey
	if _, err := l.execute(l.claim, key, batch, row, 1); errors.Is(err, sqlite3.CONSTRAINT) {
		return &codec.ValueError{Column: key[0], Row: row, Reason: repeatedKey}
	} else if err != nil {
		return err
	}
	if l.save != nil {
		if _, err := l.execute(l.save, key, batch, row, 1); err != nil {
			return err
		}
	}
	updated, err := l.execute(l.update, l.columns, batch, row, 1)
	switch {
	case err != nil:
		return l.refused(row, err)
	case updated > 1:
		return &codec.ValueError{Column: key[0], Row: row, Reason: ambiguousKey}
	case updated == 1:
		l.table.kept--
		return nil
	case l.find != nil:
		if err := l.bind(l.find, key, batch, row, 1); err != nil {
			return err
		}
		found := l.find.Step()
		if err := l.find.Reset(); err != nil {
			return err
		} else if found {
			return &codec.ValueError{Column: key[0], Row: row, Reason: skipped}
		}
	}
	return l.insert(l.one, batch, row, 1)
}
