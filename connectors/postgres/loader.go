package postgres

import (
	"context"
	"slices"
	"strings"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

const (
	methodBinary = "binary"
	methodText   = "text"
)

var loaderSettings = []string{
	// Staged rows need no flush of their own: the commit that publishes them
	// comes later in the log, and waits for all before it.
	"SET synchronous_commit = off",
	// A key that sorts in memory is built much sooner.
	"SELECT set_config('maintenance_work_mem', '256MB', false) WHERE pg_size_bytes(current_setting('maintenance_work_mem')) < 256 << 20",
}

type loader struct {
	target *target
	conn   *conn
}

func (t *target) Loader(ctx context.Context) (connectors.Loader, error) {
	if t.oneLoader {
		return &loader{t, t.control}, nil
	}
	c, err := t.server.connect(ctx, loaderSettings...)
	if err != nil {
		return nil, err
	}
	return &loader{t, c}, nil
}

// method returns the format of COPY that the table is loaded in.
func (t *table) method(asked string) string {
	if asked == methodText || slices.ContainsFunc(t.fields, func(f field) bool { return f.form == formOther }) {
		return methodText
	}
	return methodBinary
}

func (l *loader) Load(ctx context.Context, index int, batches connectors.Batches) (int64, error) {
	t, before, options := l.target.tables[index], "", ""
	if t.canFreeze {
		// Frozen rows are never written again to mark them visible. The server
		// allows that in the transaction that empties a table.
		before, options, t.canFreeze = "TRUNCATE "+t.loadedInto+"; ", ", FREEZE", false
	}
	rows, err := l.copyIn(ctx, t, when(t.load.Resumable, "BEGIN; ")+before, options, batches.Next)
	if err == nil && t.load.Resumable {
		record := ""
		if entry := batches.Ledger(); entry != nil {
			record = l.target.journal(l.conn).Insert(*entry)
		}
		err = l.conn.run(ctx, record, "COMMIT")
	}
	return rows, t.inOwnName(err)
}

// copyIn runs the statements before, and then a COPY of batches until next returns nil.
func (l *loader) copyIn(ctx context.Context, t *table, before, options string, next func(context.Context) (*codec.Batch, error)) (int64, error) {
	method := t.method(l.target.options.Method)
	start, appendRows, end := binaryStart, appendBinary, "\xff\xff"
	if method == methodText {
		start, appendRows, end = "", appendText, ""
	}
	rows := connectors.Encoder(func(ctx context.Context, out *connectors.Output) error {
		for out.B = append(out.B, start...); ; {
			b, err := next(ctx)
			if b == nil {
				out.B = append(out.B, end...)
				return err
			}
			if err := appendRows(out, b, t.fields); err != nil {
				return err
			}
		}
	}).Reader(ctx)
	tag, err := l.conn.PgConn().CopyFrom(ctx, rows, before+"COPY "+t.loadedInto+" ("+t.columnList()+") FROM STDIN (FORMAT "+method+options+")")
	if ours := rows.Stop(); ours != nil {
		return 0, ours
	}
	return tag.RowsAffected(), explain(err)
}

func (l *loader) Finish(ctx context.Context, index int) error {
	t := l.target.tables[index]
	if err := l.buildIndexes(ctx, t); err != nil {
		return err
	}
	return l.conn.run(ctx, "ANALYZE "+t.loadedInto)
}

// inOwnName words an error with the names of the table and its indexes in place of their staging names.
func (t *table) inOwnName(err error) error {
	if err == nil || !strings.Contains(err.Error(), t.staging.Name) {
		return err
	}
	return reworded{err, strings.NewReplacer(slices.Concat(t.ownNames, []string{t.staging.Name, t.name.Name})...).Replace(err.Error())}
}

func (l *loader) Close() error {
	if l.conn == l.target.control {
		return nil
	}
	return l.conn.close()
}
