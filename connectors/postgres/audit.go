package postgres

import (
	"bufio"
	"context"
	"slices"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// auditStaying comes after the old rows were deleted, if that is done in place.
func (t *target) auditStaying(ctx context.Context, table *table) error {
	if load := table.load; load.Audit != nil && !load.Upsert && !load.MustHoldOnlyItsRows() {
		return load.Audit.Staying(ctx, t.readback(table, table.ownRows()+" WHERE "+table.staying()))
	}
	return nil
}

func (t *target) auditStored(ctx context.Context, table *table) error {
	from := table.ownRows()
	if table.load.Audit == nil {
		return nil
	} else if table.path == staged {
		from = table.loadedInto
	} else if table.load.Upsert {
		from = table.quoted + " WHERE NOT " + table.unmatched()
	}
	return table.load.Audit.Stored(ctx, t.readback(table, from))
}

func (t *target) readback(table *table, from string) (rows connectors.Readback) {
	var columns []column
	for _, wanted := range table.load.Columns {
		c := table.columns[slices.IndexFunc(table.columns, func(c column) bool { return c.Name == wanted.Name })]
		_, of := c.form()
		columns, rows.Types = append(columns, c), append(rows.Types, of)
	}
	rows.Read = func(ctx context.Context, out *codec.Builder) error {
		r := reader{conn: t.control, in: bufio.NewReaderSize(t.control.PgConn().Conn(), readBufferBytes)}
		return r.read(ctx, newScan(columns, from), connectors.Chunk{}, out)
	}
	return rows
}
