package sqlite

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// statementValues is how many values one INSERT takes. Such statements beat
// both one for each row and INSERT ... SELECT from a virtual table, and longer
// ones gain nothing.
const statementValues = 512

// loader inserts on the target's own connection. It keeps statements for the
// latest table only, so that its memory does not grow with their number.
type loader struct {
	target *target
	table  *targetTable
	// one inserts a row, and many inserts manyRows of them.
	one, many *sqlite3.Stmt
	manyRows  int
	scratch   []byte
	finished  int
}

func (l *loader) Load(ctx context.Context, table int, batches connectors.Batches) (rows int64, err error) {
	err = l.target.run(ctx, func() error {
		if err := l.turnTo(l.target.tables[table]); err != nil {
			return l.target.tables[table].wrap(err)
		}
		for {
			batch, err := batches.Next(ctx)
			if batch == nil || err != nil {
				return err
			}
			stored, err := l.insert(batch)
			if rows += stored; err != nil {
				return err
			}
		}
	})
	return rows, err
}

func (l *loader) turnTo(t *targetTable) (err error) {
	if l.table == t {
		return nil
	}
	if err := l.Close(); err != nil {
		return err
	}
	// OR FAIL needs no statement journal, tells which row failed, and overrides
	// a table's ON CONFLICT, which loses rows. But it also overrides the OR
	// IGNORE and OR REPLACE of triggers, so they get a plain INSERT if they can.
	verb, columns := "INSERT OR FAIL", len(t.storages)
	l.table, l.manyRows = t, max(statementValues/columns, 1)
	if t.triggered && !t.resolves {
		verb, l.manyRows = "INSERT", 1
	}
	row := "(" + strings.Repeat("?,", columns-1) + "?)"
	insert := fmt.Sprintf("%s INTO %s (%s) VALUES %s", verb, quote(t.name), strings.Join(t.load.ColumnNames(quote), ","), row)
	if l.one, _, err = l.target.db.Prepare(insert); err == nil {
		l.many, _, err = l.target.db.Prepare(insert + strings.Repeat(","+row, l.manyRows-1))
	}
	return err
}

func (l *loader) insert(batch *codec.Batch) (stored int64, err error) {
	db := l.target.db
	for row := 0; row < batch.Rows; {
		statement, rows := l.many, l.manyRows
		if batch.Rows-row < rows {
			statement, rows = l.one, 1
		}
		if err := l.bind(statement, batch, row, rows); err != nil {
			return stored, err
		}
		if err := db.wrote(statement.Exec()); errors.Is(err, sqlite3.CONSTRAINT) {
			return stored, l.refused(row+min(int(db.Changes()), rows-1), err)
		} else if err != nil {
			return stored, err
		}
		if db.Changes() != int64(rows) {
			return stored, l.table.wrap(errors.New("a trigger skipped a row; drop it for the copy, or load another table with --into"))
		}
		row, stored = row+rows, stored+int64(rows)
	}
	// SQLite's copy of a huge value goes before the next one comes.
	return stored, errors.Join(l.one.ClearBindings(), l.many.ClearBindings())
}

func (l *loader) bind(statement *sqlite3.Stmt, batch *codec.Batch, first, rows int) (err error) {
	storages := l.table.storages
	for i := range storages {
		s, column := &storages[i], &batch.Columns[i]
		for row, place := first, i+1; row < first+rows; row, place = row+1, place+len(storages) {
			var v value
			if column.Marks[row] != codec.Null {
				v = s.encode(column, row, &l.scratch)
				if err := s.check(v); err != nil {
					return &codec.ValueError{Column: i, Row: row, Reason: err}
				}
			}
			switch v.class {
			case integerClass:
				err = statement.BindInt64(place, v.word)
			case realClass:
				err = statement.BindFloat(place, v.real())
			case textClass:
				err = statement.BindText(place, v.data)
			case blobClass:
				if v.data == "" { // BindBlob may take it for NULL
					err = statement.BindZeroBlob(place, 0)
				} else {
					err = statement.BindBlob(place, v.bytes())
				}
			default:
				err = statement.BindNull(place)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// refused words the error of a row that broke a constraint.
func (l *loader) refused(row int, err error) error {
	reason := strings.TrimPrefix(err.Error(), sqlite3.CONSTRAINT.Error()+": ")
	_, named, _ := strings.Cut(foldName(reason), ": ")
	first, _, _ := strings.Cut(named, ", ")
	column := slices.IndexFunc(l.table.load.Columns, func(c connectors.Column) bool { return foldName(l.table.name+"."+c.Name) == first })
	column = max(column, codec.WholeRow)
	return &codec.ValueError{Column: column, Row: row, Reason: fmt.Errorf("was refused: %s", reason)}
}

func (l *loader) Finish(ctx context.Context, table int) error {
	statement := "ANALYZE main." + quote(l.target.tables[table].name)
	// Each ANALYZE reads the statistics of all tables anew, so a new file gets one.
	if l.finished++; l.target.draft != nil && l.finished < len(l.target.tables) {
		return nil
	} else if l.target.draft != nil {
		statement = "ANALYZE main"
	}
	return l.target.run(ctx, func() error { return l.target.db.write(statement) })
}

func (l *loader) Close() error {
	err := errors.Join(l.one.Close(), l.many.Close())
	l.table, l.one, l.many = nil, nil, nil
	return err
}
