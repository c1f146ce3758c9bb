package sqlite

import (
	"context"
	"errors"
	"os"

	"github.com/ncruces/go-sqlite3"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// A file has no users, so its journal is everyone's.
const journalTable = connectors.OwnPrefix + "journal"

// journal opens the file, unless it is open or missing. Then t.db is nil.
func (t *target) journal(ctx context.Context) (j connectors.SQLJournal, err error) {
	if t.db == nil && exists(t.path) {
		if t.db, err = openDatabase(ctx, t.path, readWrite); err != nil {
			return j, err
		}
	}
	return connectors.SQLJournal{
		Resolve: func(name connectors.TableName) connectors.TableName {
			return connectors.TableName{Schema: mainSchema, Name: flatName(name)}
		},
		Table:   func(string) string { return "main." + journalTable },
		Columns: "(id TEXT PRIMARY KEY, name TEXT NOT NULL, value TEXT NOT NULL) WITHOUT ROWID",
		Find: func(context.Context) ([]string, error) {
			if t.db == nil {
				return nil, nil
			}
			return t.db.names("SELECT 'main' FROM sqlite_schema WHERE name = ?", journalTable)
		},
		Query: func(_ context.Context, sql string) (rows [][]string, err error) {
			err = t.db.each(sql, func(row *sqlite3.Stmt) {
				values := make([]string, row.ColumnCount())
				for i := range values {
					values[i] = row.ColumnText(i)
				}
				rows = append(rows, values)
			})
			return rows, err
		},
		Literal: quoteText,
	}, nil
}

func (t *target) Recall(ctx context.Context, tables []connectors.TableName) ([]connectors.Entry, error) {
	j, err := t.journal(ctx)
	if err != nil {
		return nil, err
	}
	return j.Recall(ctx, tables)
}

// Record is part of the transaction that publishes, if that is open.
func (t *target) Record(ctx context.Context, erase, put []connectors.Entry) error {
	j, err := t.journal(ctx)
	if err != nil {
		return err
	} else if found, err := j.Find(ctx); err != nil || found == nil && put == nil {
		return err
	}
	own := t.db.GetAutocommit()
	if own {
		err = t.db.Exec("BEGIN IMMEDIATE")
	}
	if err == nil {
		err = j.Record(ctx, erase, put, func(statements []string) error { return t.db.write(statements...) })
	}
	if err == nil && own {
		err = t.db.Exec("COMMIT")
	}
	return t.db.explain(err)
}

// Leftovers finds the draft of a new file. SQLite itself rolls back what a copy left in an old one.
func (t *target) Leftovers(ctx context.Context, remove bool) ([]connectors.Leftover, error) {
	info, err := os.Stat(draftPath(t.path))
	if err != nil {
		return nil, nil
	}
	guard, err := openFile(ctx, draftPath(t.path), readWrite)
	if err != nil {
		return nil, err
	}
	d := &draft{guard: guard, path: t.path}
	_, moved, err := d.lock()
	left := []connectors.Leftover{{Name: info.Name(), Bytes: info.Size(), InUse: errors.Is(err, sqlite3.BUSY)}}
	if remove && err == nil && !moved {
		return left, d.discard()
	}
	return left, guard.Close()
}

// readBack gives an audit the table's rows or, of an upsert, those that it has touched.
func (t *target) readBack(table *targetTable, audit func(context.Context, connectors.Readback) error) error {
	query := "SELECT " + connectors.QuoteAll(table.load.ColumnNames(asIs), quote) + " FROM " + quote(table.name)
	if table.upserts() {
		query += " WHERE (" + connectors.QuoteAll(table.loadedID(), quote) + ") IN " + table.temporary("loaded")
	}
	s := &source{db: t.db, catalog: t.catalog, request: connectors.Request{
		Query: query, Survey: true, AsText: func(connectors.TableName, string) bool { return false },
	}}
	read, err := s.open(table.load.Name)
	if err != nil {
		return err
	}
	s.tables = []*sourceTable{read}
	return audit(t.db.ctx, connectors.Readback{Types: read.Types(), Read: func(ctx context.Context, out *codec.Builder) error {
		return reader{s}.Read(ctx, connectors.Chunk{}, out)
	}})
}
