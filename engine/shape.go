package engine

import (
	"context"
	"slices"
	"strings"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/flowctl"
)

// shape is how the rows of one table are changed as they are read.
type shape struct {
	// read has the types that the source gives.
	read []codec.Type
	// The rest has an entry for each column that is passed on.
	columns []int
	fixes   [][]fix
	casts   []codec.Domain
	changes bool
}

// newShape also makes table describe the result. Picked has the columns that the
// source reads but should not have, or is nil.
func newShape(table *connectors.Table, names aliases, picked []int, casts casts, fixes []fix) shape {
	s := shape{read: table.Types(), columns: picked, changes: picked != nil}
	if table.Columns = slices.Clone(table.Columns); picked != nil {
		narrow(table, picked)
	}
	s.fixes, s.casts = make([][]fix, len(table.Columns)), make([]codec.Domain, len(table.Columns))
	for i, from := range table.Columns {
		if picked == nil {
			s.columns = append(s.columns, i)
		}
		c := &table.Columns[i]
		if to, cast := casts.of(names, from); cast {
			c.Type, c.Native, s.casts[i], s.changes = to, connectors.Native{}, castDomain(to), true
			table.Altered = append(table.Altered, c.Name)
		}
		for _, f := range fixes {
			if f.suits(from, c.Type) {
				s.fixes[i], s.changes = append(s.fixes[i], f), true
				makeRoomFor(f, c)
			}
		}
	}
	return s
}

// makeRoomFor lets a new column hold what a fix gives.
func makeRoomFor(f fix, c *connectors.Column) {
	if f.nulls != nil {
		if c.NotNull = false; c.Default != nil && strings.Contains(c.Default.SQL, "0000-00-00") {
			c.Default = nil
		}
	} else if f.name == fixLatin1 && c.Native.System == connectors.MySQL {
		c.Native = connectors.Native{}
	}
}

// shaper applies shapes for one reader.
type shaper struct {
	sieve codec.Sieve
	view  codec.Batch
	heaps [][]byte
}

// apply returns a new batch, or nil if refuse took every row, and how many
// values it fixed. It spoils raw. Refuse gets the rows before they are cast.
func (w *shaper) apply(ctx context.Context, s *shape, raw *codec.Batch, budget *flowctl.Budget,
	refuse func(*codec.Batch, *codec.ValueError) error,
) (shaped *codec.Batch, fixed int64, err error) {
	defer w.forget()
	w.view.Rows = raw.Rows
	heaps := 0
	for i, from := range s.columns {
		w.view.Columns = append(w.view.Columns, raw.Columns[from])
		for _, f := range s.fixes[i] {
			if heaps == len(w.heaps) {
				w.heaps = append(w.heaps, nil)
			}
			fixed += f.apply(&w.view.Columns[i], &w.heaps[heaps])
			heaps++
		}
	}
	good, err := w.sieve.Sift(&w.view, s.casts, func(refused *codec.ValueError) error { return refuse(&w.view, refused) })
	if err == nil && good.Rows > 0 {
		shaped, err = good.Clone(ctx, budget)
	}
	return shaped, fixed, err
}

func (w *shaper) forget() {
	w.sieve.Forget()
	clear(w.view.Columns)
	w.view.Columns = w.view.Columns[:0]
	for i, heap := range w.heaps {
		if cap(heap) > codec.KeptScratch {
			w.heaps[i] = nil
		}
	}
}
