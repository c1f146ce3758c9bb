package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// Rejects keeps the rows that a copy sets aside. Calls may overlap.
type Rejects interface {
	Add(connectors.Reject) error
	// Reset voids those so far, since the copy starts again.
	Reset() error
}

// keptRejects passes on the rejects of all tries, each once.
type keptRejects struct {
	to Rejects

	mu sync.Mutex
	// kept counts those so far, and unrepeated those that this try has yet to meet again.
	kept, unrepeated map[uint64]int
}

func (k *keptRejects) add(reject connectors.Reject) error {
	if k.to == nil {
		return nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	id := xxh3.HashString(asJSON([]any{reject.Table, reject.Target, reject.Values, reject.Raw}))
	if k.unrepeated[id] > 0 {
		k.unrepeated[id]--
		return nil
	} else if k.kept == nil {
		k.kept = map[uint64]int{}
	}
	k.kept[id]++
	return k.to.Add(reject)
}

// restart voids the rejects so far, unless some are of a target that has published.
func (k *keptRejects) restart(published bool) error {
	if k.unrepeated = maps.Clone(k.kept); published || k.kept == nil {
		return nil
	}
	k.kept, k.unrepeated = nil, nil
	return k.to.Reset()
}

// allowance counts rejects against --max-rejects.
type allowance struct {
	most int64
	used atomic.Int64
}

// spend allows one more reject, or returns the error that stops the copy.
func (a *allowance) spend(cause func() error) error {
	if a.used.Add(1) <= a.most {
		return nil
	} else if a.most == 0 {
		return cause()
	}
	return fmt.Errorf("%w; that is one bad row more than --max-rejects %d allows", cause(), a.most)
}

// badRow is a row of a batch that cannot go on.
type badRow struct {
	table *connectors.Table
	batch queuedBatch
	*codec.ValueError
	// declared is the type that refused its value.
	declared string
}

// place names a row by its key, or else by its number.
func place(table *connectors.Table, number int64, shown func(column int) string) string {
	if len(table.PrimaryKey) == 0 && number == 0 {
		return "a row"
	} else if len(table.PrimaryKey) == 0 {
		return fmt.Sprintf("row %d", number)
	}
	key := make([]string, len(table.PrimaryKey))
	for i, column := range table.PrimaryKey {
		key[i] = table.Columns[column].Name + " = " + shown(column)
	}
	return "the row with " + strings.Join(key, ", ")
}

func (r badRow) place() string { return place(r.table, r.batch.first+int64(r.Row)+1, r.shown) }

func (r badRow) shown(column int) string { return shownValue(&r.batch.Columns[column], r.Row) }

func shownValue(c *codec.Column, row int) string {
	switch {
	case c.Marks[row] == codec.Null:
		return "NULL"
	case c.Marks[row] == codec.Present && (c.Type.InWords() || c.Type.Kind == codec.UUID):
		return string(c.AppendText(nil, row))
	default:
		return connectors.Shown(c.Bytes(row))
	}
}

func (r badRow) reject() connectors.Reject {
	values := make([][]byte, len(r.batch.Columns))
	for i := range values {
		if c := &r.batch.Columns[i]; c.Marks[r.Row] != codec.Null {
			values[i] = c.AppendText([]byte{}, r.Row)
		}
	}
	reject := newReject(r.table, r.place(), r.Reason.Error(), values)
	if r.Column != codec.WholeRow {
		reject.Column, reject.Reason = r.table.Columns[r.Column].Name, fmt.Sprintf("the value %v (%s)", r.Reason, r.declared)
	} else if !errors.Is(r.Reason, connectors.ErrRowRefused) {
		reject.Reason = "the row " + reject.Reason
	}
	return reject
}

func newReject(table *connectors.Table, place, reason string, values [][]byte) connectors.Reject {
	reject := connectors.Reject{Table: table.SourceName(), Place: place, Reason: reason, Values: map[string]any{}}
	for i, value := range values {
		reject.Values[table.Columns[i].Name] = connectors.RawValue(value)
	}
	return reject
}

// explain words the error that the row gives, with the ways out. Retype says how
// its column could have another type.
func (r badRow) explain(retype string) error {
	if errors.Is(r.Reason, connectors.ErrRowRefused) {
		return fmt.Errorf("table %s, %s: %w", r.table.Name, r.place(), r.Reason)
	} else if r.Column == codec.WholeRow {
		return fmt.Errorf("table %s: %s %w; mend it in the source", r.table.Name, r.place(), r.Reason)
	}
	waysOut := "mend it in the source, "
	if fix := r.fix(); fix != "" {
		waysOut += "add --fix " + fix + ", "
	}
	return fmt.Errorf("table %s, column %s (%s), %s: the value %s %w; %sset such rows aside with --max-rejects, or %s",
		r.table.Name, r.table.Columns[r.Column].Name, r.declared, r.place(), r.shown(r.Column), r.Reason, waysOut, retype)
}

// fix names the fix for the value, if there is one.
func (r badRow) fix() string {
	c := &r.batch.Columns[r.Column]
	switch {
	case errors.Is(r.Reason, codec.HoldsNUL):
		return fixNUL
	case errors.Is(r.Reason, codec.NotUTF8):
		return fixInvalidUTF8
	case c.OnHeap(r.Row) && isZeroDate(c.Bytes(r.Row)):
		return fixZeroDate
	case c.OnHeap(r.Row) && isInvalidDate(c.Bytes(r.Row)):
		return fixInvalidDate
	}
	return ""
}

// castAnother is the way out for a column that the copy makes.
func (r badRow) castAnother() string {
	if r.Column == codec.WholeRow {
		return ""
	}
	c := r.table.Columns[r.Column]
	return fmt.Sprintf("choose a type that holds it with --cast '%s.%s=TYPE'", r.table.SourceName(), cmp.Or(c.Was, c.Name))
}

// setAside rejects a row that a target took, if one more may be.
func (l *loading) setAside(table int, describe func() connectors.Reject, cause func() error) error {
	if err := l.rejects.spend(cause); err != nil {
		return err
	}
	l.change(func() { l.tables[table].rejected++ })
	return l.keep(describe())
}

// sweep sets aside the rows that could be judged only once all were loaded.
func (l *loading) sweep(ctx context.Context) error {
	sweeper, can := l.target.(connectors.Sweeper)
	if !can || l.rejects.most == 0 {
		return nil
	}
	return sweeper.Sweep(ctx, func(table int, values [][]byte, reason string) error {
		t := &l.tables[table]
		at := place(&t.Table, 0, func(column int) string {
			if t.Columns[column].Type.InWords() {
				return string(values[column])
			}
			return connectors.Shown(values[column])
		})
		err := l.setAside(table, func() connectors.Reject { return newReject(&t.Table, at, reason, values) },
			func() error { return fmt.Errorf("table %s, %s: %s", t.Name, at, reason) })
		if t.Rows--; t.audit != nil {
			t.audit.swept = true
		}
		return cmp.Or(err, l.checkNotEmptied(t))
	})
}
