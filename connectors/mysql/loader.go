package mysql

import (
	"context"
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
}

func (t *target) Loader(ctx context.Context) (_ connectors.Loader, err error) {
	l := &loader{target: t}
	if slices.ContainsFunc(t.tables, func(table *targetTable) bool { return table.staged }) {
		l.own, err = t.connect(ctx)
	}
	return l, err
}

func (l *loader) session(table *targetTable) *conn {
	if table.staged {
		return l.own
	}
	return l.target.inPlace
}

func (l *loader) Load(ctx context.Context, index int, batches connectors.Batches) (int64, error) {
	table := l.target.tables[index]
	c := l.session(table)
	r := &run{conn: c, table: table, method: l.target.method, message: &l.message, statements: make(map[int]uint32)}
	err := c.during(ctx, func() error { return r.load(ctx, batches) })
	if err != nil {
		c.close() // the run is rolled back, and can never be committed
	}
	if table.staged && refused(err, protocol.ER_LOCK_DEADLOCK, protocol.ER_LOCK_WAIT_TIMEOUT) {
		err = fmt.Errorf("two loaders met on one key, so the source most likely repeats a value that must be unique: %w", err)
	}
	return r.stored, err
}

func (l *loader) Finish(ctx context.Context, index int) error {
	table := l.target.tables[index]
	if !table.staged {
		return nil // ANALYZE would commit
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
		err = r.sendBatch(ctx, b)
		if uncommitted += batchBytes(b); err == nil && uncommitted >= commitBytes {
			uncommitted, err = 0, r.ifStaged("COMMIT AND CHAIN")
		}
		if err != nil {
			return err
		}
	}
	if err := r.ifStaged("COMMIT"); err != nil {
		return err
	}
	for _, id := range r.statements {
		if err := r.closeStatement(id); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) sendBatch(ctx context.Context, b *codec.Batch) error {
	r.picked.Columns, r.picked.Rows = r.picked.Columns[:0], b.Rows
	for _, i := range r.table.picks {
		r.picked.Columns = append(r.picked.Columns, b.Columns[i])
	}
	defer clear(r.picked.Columns) // or a huge batch would outlive its release
	if r.method == methodLoadData {
		return r.stream(ctx, &r.picked, 0, b.Rows)
	}
	return r.insert(ctx, &r.picked)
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
