package sqlite

import (
	"cmp"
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
	// columns has the place of each of the table's.
	columns []int
	// one inserts a row, and many inserts manyRows of them.
	one, many *sqlite3.Stmt
	manyRows  int
	upsertStatements
	compiled []*sqlite3.Stmt
	scratch  []byte
	finished int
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
			if err := l.store(batch); err != nil {
				return err
			}
			rows += int64(batch.Rows)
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
	for i := range t.storages {
		l.columns = append(l.columns, i)
	}
	// OR FAIL needs no statement journal, tells which row failed, and overrides
	// a table's ON CONFLICT, which loses rows. But it also overrides the OR
	// IGNORE and OR REPLACE of triggers, so they go without it if they can.
	conflict := " OR FAIL"
	if t.triggered && !t.definition.resolves {
		conflict = ""
	}
	row := "(" + strings.Repeat("?,", len(l.columns)-1) + "?)"
	insert := fmt.Sprintf("INSERT%s INTO %s (%s) VALUES %s", conflict, quote(t.name), strings.Join(t.load.ColumnNames(quote), ","), row)
	l.table, l.one, l.manyRows = t, l.compile(&err, insert), 1
	if err == nil && t.upserts() {
		return l.compileUpsert(conflict)
	} else if !t.triggered {
		l.manyRows = max(statementValues/len(l.columns), 1)
	}
	l.many = l.compile(&err, insert+strings.Repeat(","+row, l.manyRows-1))
	return err
}

// compile does nothing after an error, and sets *err if it fails.
func (l *loader) compile(err *error, sql string) (statement *sqlite3.Stmt) {
	if *err == nil {
		if statement, *err = l.target.db.compile(sql); *err == nil {
			l.compiled = append(l.compiled, statement)
		}
	}
	return statement
}

func (l *loader) store(batch *codec.Batch) (err error) {
	for row, rows := 0, 0; row < batch.Rows && err == nil; row += rows {
		switch rows = 1; {
		case l.update != nil:
			err = l.upsert(batch, row)
		case batch.Rows-row >= l.manyRows:
			rows, err = l.manyRows, l.insert(l.many, batch, row, l.manyRows)
		default:
			err = l.insert(l.one, batch, row, 1)
		}
	}
	// SQLite's copy of a huge value goes before the next one comes.
	for _, statement := range l.compiled {
		err = cmp.Or(err, statement.ClearBindings())
	}
	return err
}

func (l *loader) insert(statement *sqlite3.Stmt, batch *codec.Batch, first, rows int) error {
	stored, err := l.execute(statement, l.columns, batch, first, rows)
	if err != nil {
		return l.refused(first+min(stored, rows-1), err)
	} else if stored != rows {
		return &codec.ValueError{Column: codec.WholeRow, Row: first, Reason: skipped}
	}
	return nil
}

const skipped codec.Misfit = "was refused: a trigger skipped the row; drop it for the copy, or load another table with --into"

// execute runs a statement on some columns of some rows, and returns how many rows it changed.
func (l *loader) execute(statement *sqlite3.Stmt, columns []int, batch *codec.Batch, first, rows int) (int, error) {
	if err := l.bind(statement, columns, batch, first, rows); err != nil {
		return 0, err
	}
	err := l.target.db.wrote(statement.Exec())
	return int(l.target.db.Changes()), err
}

func (l *loader) bind(statement *sqlite3.Stmt, columns []int, batch *codec.Batch, first, rows int) (err error) {
	storages := l.table.storages
	for _, i := range columns {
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

// refused words the error of a row that broke a constraint, and leaves any other as it is.
func (l *loader) refused(row int, err error) error {
	if !errors.Is(err, sqlite3.CONSTRAINT) {
		return err
	}
	t, reason := l.table, reasonOf(err)
	_, what, _ := strings.Cut(reason, ": ")
	first, _, _ := strings.Cut(what, ", ")
	column := columnNamed(t.load.Columns, strings.TrimPrefix(first, t.definition.name+"."))
	if errors.Is(err, sqlite3.CONSTRAINT_CHECK) {
		checks := t.definition.checks
		if t.made != nil {
			checks = t.load.Checks
		}
		// SQLite gives the check's name, or else its text.
		if i := slices.IndexFunc(checks, func(c connectors.Check) bool { return c.Name == what }); i >= 0 {
			what = checks[i].Expr.SQL
		}
		if column = firstNamed(what, t.load.Columns); t.made != nil && !t.load.Rejects {
			reason += "; leave the check out with --skip checks, or set such rows aside with --max-rejects"
		}
	}
	return &codec.ValueError{Column: max(column, codec.WholeRow), Row: row, Reason: fmt.Errorf("was refused: %s", reason)}
}

func (l *loader) Finish(ctx context.Context, table int) error {
	db, t := l.target.db, l.target.tables[table]
	return l.target.run(ctx, func() error {
		if t.made != nil {
			if err := t.made.buildIndexes(db, false); err != nil {
				return t.wrap(err)
			}
		}
		// Each ANALYZE reads the statistics of all tables anew, so a new file gets one.
		if l.finished++; l.target.draft == nil {
			return db.write("ANALYZE main." + quote(t.name))
		} else if l.finished == len(l.target.tables) {
			return db.write("ANALYZE main")
		}
		return nil
	})
}

func (l *loader) Close() (err error) {
	for _, statement := range l.compiled {
		err = errors.Join(err, statement.Close())
	}
	*l = loader{target: l.target, scratch: l.scratch, finished: l.finished}
	return err
}
