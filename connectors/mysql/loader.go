package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	protocol "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

const (
	loaderBytes = readBytes + writeBytes + statementBytes + connectors.OutputBytes
	// A staging table is committed this often, so that a copy which stops has
	// little to roll back.
	commitBytes = 16 << 20
)

type loader struct {
	target *target
	// own is the session for staging tables, if there are any.
	own     *conn
	message message
	// latest is kept for its prepared statements.
	latest *run
}

func (t *target) Loader(ctx context.Context) (_ connectors.Loader, err error) {
	l := &loader{target: t}
	if slices.ContainsFunc(t.tables, func(table *targetTable) bool { return table.staged }) {
		l.own, err = t.connect(ctx)
	}
	return l, err
}

// runFor returns the run that loads a table, in the session that must.
func (l *loader) runFor(ctx context.Context, index int) (*run, error) {
	table, c := l.target.tables[index], l.own
	if !table.staged {
		c = l.target.inPlace
	}
	if last := l.latest; last == nil || last.table != table {
		l.latest = &run{conn: c, table: table, journal: l.target.journal(), method: l.target.method, message: &l.message, statements: make(map[int]uint32)}
		if last != nil {
			if err := last.during(ctx, last.closeStatements); err != nil {
				return nil, err
			}
		}
	}
	return l.latest, c.checkForeignKeys(ctx, !table.defersKeys)
}

func (l *loader) Load(ctx context.Context, index int, batches connectors.Batches) (int64, error) {
	r, err := l.runFor(ctx, index)
	if err != nil {
		return 0, err
	}
	r.stored = 0
	if err = r.during(ctx, func() error { return r.load(ctx, batches) }); err != nil {
		r.close() // the run is rolled back, and can never be committed
	}
	if r.table.staged && refused(err, protocol.ER_LOCK_DEADLOCK, protocol.ER_LOCK_WAIT_TIMEOUT) {
		return 0, fmt.Errorf("two loaders met on one key, so the source most likely repeats a value that must be unique: %v", err)
	}
	return r.stored, r.table.explained(err)
}

// explained adds the ways out to the error of a row that the server refused.
func (t *targetTable) explained(err error) error {
	if refusesRow(err) && !errors.Is(err, connectors.ErrRowRefused) {
		return fmt.Errorf("%w; mend it in the source, or set such rows aside with --max-rejects", t.reworded(err))
	}
	return t.named(err)
}

func (l *loader) Finish(ctx context.Context, index int) error {
	table := l.target.tables[index]
	if table.upserts() && !table.load.Rejects {
		r, err := l.runFor(ctx, index)
		if err != nil {
			return err
		}
		return table.explained(r.during(ctx, func() error { return table.merge(r.conn) }))
	} else if !table.staged {
		return nil // ANALYZE would commit
	}
	if table.plan != nil {
		if err := table.buildIndexes(ctx, l.own, false); err != nil {
			return err
		}
	}
	return l.own.exec(ctx, "ANALYZE TABLE "+table.destination())
}

func (l *loader) Close() error {
	if l.own != nil {
		l.own.close()
	}
	return nil
}

// run loads batches of one table. It reads a statement's answer only when the
// next is ready to go, so that it encodes while the server stores.
type run struct {
	*conn
	table   *targetTable
	journal connectors.SQLJournal
	method  string
	message *message
	// statements are the prepared INSERTs, by their number of rows.
	statements map[int]uint32
	// picked is the latest batch, less the columns that the server computes.
	picked codec.Batch
	// unanswered is the rows of the statement that the server is working on.
	unanswered int
	stored     int64
}

func (r *run) load(ctx context.Context, batches connectors.Batches) error {
	if err := r.ifStaged("BEGIN"); err != nil {
		return err
	}
	for uncommitted := 0; ; {
		b, err := batches.Next(ctx)
		if err != nil {
			return err
		} else if b == nil {
			break
		}
		if r.table.layout.checks != nil && !r.table.upserts() {
			err = r.sendChecked(ctx, b, 0, b.Rows)
		} else {
			err = r.sendRows(ctx, b, 0, b.Rows)
		}
		if uncommitted += batchBytes(b); err == nil && uncommitted >= commitBytes && batches.Ledger() == nil {
			uncommitted, err = 0, r.ifStaged("COMMIT AND CHAIN")
		}
		if err != nil {
			return err
		}
	}
	if entry := batches.Ledger(); entry != nil {
		if err := r.ifStaged(r.journal.Insert(*entry)); err != nil {
			return err
		}
	}
	return r.ifStaged("COMMIT")
}

func (r *run) closeStatements() error {
	for _, id := range r.statements {
		if err := r.closeStatement(id); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) sendRows(ctx context.Context, b *codec.Batch, from, to int) error {
	r.picked.Columns, r.picked.Rows = r.picked.Columns[:0], b.Rows
	for _, i := range r.table.picks {
		r.picked.Columns = append(r.picked.Columns, b.Columns[i])
	}
	defer clear(r.picked.Columns) // or a huge batch would outlive its release
	if r.method == methodLoadData {
		return r.loadData(ctx, &r.picked, from, to)
	}
	return r.insert(ctx, &r.picked, from, to)
}

// ifStaged settles, and then runs a statement that would break the one
// transaction of the tables that change in place.
func (r *run) ifStaged(sql string) error {
	err := r.settle()
	if err == nil && r.table.staged {
		_, err = r.conn.run(sql)
	}
	return err
}

// settle waits until the server has stored all that was sent.
func (r *run) settle() error {
	if r.unanswered == 0 {
		return nil
	}
	rows, err := r.readStored()
	if err == nil && rows != int64(r.unanswered) {
		err = fmt.Errorf("the server stored %d of the %d rows in a statement", rows, r.unanswered)
	}
	r.stored, r.unanswered = r.stored+rows, 0
	return err
}

func (t *targetTable) columnList(name func(i int, c column) string) string {
	names := make([]string, len(t.columns))
	for i, c := range t.columns {
		names[i] = name(i, c)
	}
	return " (" + strings.Join(names, ", ") + ")"
}

// widest returns the column that holds a row's longest value.
func widest(b *codec.Batch, row int) (column int) {
	longest := 0
	for i := range b.Columns {
		if c := &b.Columns[i]; !c.Type.InWords() && len(c.Bytes(row)) > longest {
			column, longest = i, len(c.Bytes(row))
		}
	}
	return column
}

// batchBytes is about the size of a batch. A converted one has no Heap of its own.
func batchBytes(b *codec.Batch) int {
	heap := 0
	for i := range b.Columns {
		heap = max(heap, len(b.Columns[i].Heap))
	}
	return heap + b.Rows*len(b.Columns)*codec.CellBytes
}
