package sqlite

import (
	"context"
	"fmt"

	"github.com/ncruces/go-sqlite3"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

const noLimit = -1

// scan lends each row of a table to visit.
func (db *database) scan(table string, limit int64, visit func(row []value) error) error {
	rows, _, err := db.Prepare(fmt.Sprintf("SELECT * FROM main.%s LIMIT %d", quote(table), limit))
	if err != nil {
		return err
	}
	defer rows.Close()
	row := make([]value, rows.ColumnCount())
	for rows.Step() {
		for i := range row {
			switch rows.ColumnType(i) {
			case sqlite3.INTEGER:
				row[i] = integerValue(rows.ColumnInt64(i))
			case sqlite3.FLOAT:
				row[i] = realValue(rows.ColumnFloat(i))
			case sqlite3.TEXT:
				row[i] = textValue(rows.ColumnRawText(i))
			case sqlite3.BLOB:
				row[i] = blobValue(rows.ColumnRawBlob(i))
			default:
				row[i] = value{}
			}
		}
		if err := visit(row); err != nil {
			return err
		}
	}
	return rows.Err()
}

// reader reads on the source's own connection. A chunk is a whole table.
type reader struct{ source *source }

func (r reader) Read(ctx context.Context, chunk connectors.Chunk, out *codec.Builder) error {
	db, table := r.source.db, r.source.tables[chunk.Table]
	db.watch(ctx)
	cells, scratch := make([]cell, len(table.Columns)), make([][]byte, len(table.Columns))
	return db.explain(db.scan(table.Name.Name, noLimit, func(values []value) error {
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
	if r.source.surveyed {
		return fmt.Errorf("%w; its values change from one reading to the next, so give its type with --cast", err)
	}
	return connectors.Classed(connectors.ErrGuessedWrong, err)
}

func (reader) Close() error { return nil }
