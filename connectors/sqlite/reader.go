package sqlite

import (
	"context"
	"fmt"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// reader reads on the source's own connection. A chunk is a whole table.
type reader struct{ source *source }

func (r reader) Read(ctx context.Context, chunk connectors.Chunk, out *codec.Builder) error {
	db, table := r.source.db, r.source.tables[chunk.Table]
	db.watch(ctx)
	cells, scratch := make([]cell, len(table.Columns)), make([][]byte, len(table.Columns))
	return db.explain(db.scan(table.rows, r.source.limit(), func(values []value) error {
		heap := 0
		for i, v := range values {
			c, ok := table.readings[i].decode(v, &scratch[i])
			if !ok || v.class == 0 && table.Columns[i].NotNull {
				return r.misfit(table, i, v)
			}
			cells[i], heap = c, heap+len(c.bytes())
		}
		batch, row, err := out.Row(heap)
		if err != nil {
			return err
		}
		for i := range cells {
			switch c := &cells[i]; {
			case c.mark == codec.Null:
				batch.SetNull(i, row)
			case c.mark == codec.Odd:
				batch.SetOdd(i, row, c.bytes())
			case c.onHeap:
				batch.SetBytes(i, row, c.bytes())
			default:
				batch.Columns[i].Words[row] = c.word
			}
		}
		return nil
	}))
}

func (r reader) misfit(table *sourceTable, column int, v value) error {
	shown := "NULL"
	if v.class != 0 {
		shown = connectors.Shown(v.appendLiteral(nil))
	}
	c := table.Columns[column]
	err := fmt.Errorf("column %s of %s was taken for %s, but holds %s", c.Name, table.Name, c.Type, shown)
	if r.source.request.Survey {
		return fmt.Errorf("%w; its values change from one reading to the next, so give its type with --cast", err)
	}
	return connectors.Classed(connectors.ErrGuessedWrong, err)
}

func (reader) Close() error { return nil }
