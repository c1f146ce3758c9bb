package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// run is the batches of one table that one loader stores in one go. It lasts
// until the table ends, or it has nothing to do while other work waits.
type run struct {
	*loading
	table     int
	converter *codec.Converter
	// unread is the batch that the run began with, and lent the loader's latest.
	unread, lent queuedBatch
	over         bool
}

func (r *run) load(ctx context.Context, loader connectors.Loader) error {
	t := &r.tables[r.table]
	defer r.release(&r.unread)
	defer r.release(&r.lent)
	stored, err := loader.Load(ctx, r.table, r)
	if refused, ok := errors.AsType[*codec.ValueError](err); ok && r.lent.Batch != nil {
		return refusal(t.Load, r.lent, refused)
	} else if err != nil {
		return inTable(t.Name, err)
	}
	r.change(func() {
		t.stored, t.runs, r.idle = t.stored+stored, t.runs-1, r.idle+1
		r.offerFinish(r.table)
	})
	return nil
}

func (r *run) release(b *queuedBatch) {
	if r.converter.Forget(); b.Batch != nil {
		b.Release()
		b.Batch = nil
	}
}

func (r *run) Next(ctx context.Context) (*codec.Batch, error) {
	r.release(&r.lent)
	if r.lent, r.unread = r.unread, r.lent; r.lent.Batch == nil && !r.over {
		if err := r.wait(ctx); err != nil {
			return nil, err
		}
	}
	if r.over = r.lent.Batch == nil; r.over {
		return nil, nil
	}
	if len(r.lent.Columns) == 0 { // verbatim
		return r.lent.Batch, nil
	}
	return r.converter.Convert(r.lent.Batch, r.tables[r.table].Domains)
}

func (r *run) wait(ctx context.Context) error {
	t, counted := &r.tables[r.table], 0
	unattended := func(table int) bool { return r.tables[table].waiting == 0 }
	return r.await(ctx, func() bool {
		t.waiting, counted = t.waiting-counted, 0
		if len(t.batches) > 0 {
			r.lent = r.take(r.table)
			return true
		} else if t.ended {
			return true
		}
		if len(r.finishable) > 0 || slices.ContainsFunc(r.queued, unattended) {
			if r.grow(); r.idle == 0 {
				return true
			}
		}
		t.waiting, counted = t.waiting+1, 1
		return false
	})
}

// refusal words the error for a value that the target cannot store unchanged.
func refusal(load *connectors.Load, b queuedBatch, refused *codec.ValueError) error {
	row := fmt.Sprintf("row %d", b.first+int64(refused.Row)+1)
	if len(load.PrimaryKey) > 0 {
		key := make([]string, len(load.PrimaryKey))
		for i, column := range load.PrimaryKey {
			key[i] = load.Columns[column].Name + " = " + shown(&b.Columns[column], refused.Row)
		}
		row = "the row with " + strings.Join(key, ", ")
	}
	if refused.Column == codec.WholeRow {
		return fmt.Errorf("table %s: %s %w; mend it in the source", load.Name, row, refused.Reason)
	}
	column := load.Columns[refused.Column].Name
	wayOut := fmt.Sprintf("mend it in the source, or choose a type that holds it with --cast '%s.%s=TYPE'", load.Name.Name, column)
	if load.Existing != nil && load.Existing.Columns != nil {
		wayOut = "mend it in the source, or change the target's column"
	}
	if load.Existing != nil && !load.MustHoldOnlyItsRows() && slices.Contains(load.PrimaryKey, refused.Column) {
		wayOut += "; if the target holds that key already, use another --mode"
	}
	return fmt.Errorf("table %s, column %s (%s), %s: the value %s %w; %s", load.Name, column,
		load.Domains[refused.Column].Declared, row, shown(&b.Columns[refused.Column], refused.Row), refused.Reason, wayOut)
}

func shown(c *codec.Column, row int) string {
	switch {
	case c.Marks[row] == codec.Null:
		return "NULL"
	case c.Marks[row] == codec.Present && (c.Type.InWords() || c.Type.Kind == codec.UUID):
		return string(c.AppendText(nil, row))
	}
	return connectors.Shown(c.Bytes(row))
}
