package mysql

import (
	"context"
	"fmt"
	"math/bits"
	"strings"

	"github.com/penstock/penstock/codec"
)

const (
	// statementBytes bounds a statement of more than one row.
	statementBytes = 1 << 20
	// The protocol allows 65,535, but each takes the server's memory.
	maxParameters = 1 << 14
)

// insert sends a batch as the parameters of prepared statements: an array for a
// one-row INSERT with the bulk method, or else those of a multi-row INSERT.
func (r *run) insert(ctx context.Context, b *codec.Batch, from, to int) error {
	for rows := 0; from < to; from += rows {
		rows = rowsWithin(b, from, to, min(statementBytes, r.maxPacket/2))
		placeholders := 1
		if r.method == methodInsert {
			// Powers of two keep the number of statements small.
			rows = 1 << (bits.Len(uint(min(rows, maxParameters/len(b.Columns)))) - 1)
			placeholders = rows
		}
		id, err := r.statement(placeholders)
		if err != nil {
			return err
		}
		if r.method == methodInsert {
			r.message.encodeExecute(id, b, from, from+rows)
		} else {
			r.message.encodeBulk(id, b, from, from+rows)
		}
		if err := r.execute(ctx, b, from, from+rows); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) execute(ctx context.Context, b *codec.Batch, from, to int) error {
	parts, size := r.message.finish()
	defer clear(parts) // they point into the batch
	switch {
	case size < r.maxPacket:
	case r.localInfile: // which has no limit on a row
		return r.loadData(ctx, b, from, to)
	default:
		return &codec.ValueError{Column: r.table.picks[widest(b, from)], Row: from,
			Reason: fmt.Errorf("makes its row larger than the server's max_allowed_packet of %d; raise that, or set local_infile to ON", r.maxPacket)}
	}
	if err := r.settle(); err != nil {
		return err
	}
	r.unanswered = to - from
	return r.command(parts...)
}

// rowsWithin returns how many rows surely fit in size bytes, or 1.
func rowsWithin(b *codec.Batch, from, to, size int) int {
	for row := from; row < to; row++ {
		size -= len(b.Columns) * cellBytes
		for i := range b.Columns {
			if c := &b.Columns[i]; !c.Type.InWords() {
				size -= int(uint32(c.Words[row]))
			}
		}
		if size < 0 {
			return max(row-from, 1)
		}
	}
	return to - from
}

func (t *targetTable) insertStart() string {
	return "INSERT INTO " + t.destination() + t.columnList(func(_ int, c column) string { return quote(c.name) }) + " VALUES "
}

// statement returns the prepared INSERT of that many rows.
func (r *run) statement(rows int) (uint32, error) {
	if id, prepared := r.statements[rows]; prepared {
		return id, nil
	}
	if err := r.settle(); err != nil {
		return 0, err
	}
	row := "(?" + strings.Repeat(",?", len(r.table.columns)-1) + ")"
	id, _, err := r.prepare(r.table.insertInto + row + strings.Repeat(","+row, rows-1))
	if err == nil {
		r.statements[rows] = id
	}
	return id, err
}
