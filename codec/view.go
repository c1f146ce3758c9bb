package codec

import (
	"context"
	"errors"

	"github.com/penstock/penstock/flowctl"
)

// View is some rows of a batch, whose heap it shares. The zero value is ready
// for one goroutine.
type View struct{ batch Batch }

// Of returns those rows of b, lent until b is released or Of is called again.
func (v *View) Of(b *Batch, rows []int) *Batch {
	if len(v.batch.Columns) != len(b.Columns) {
		v.batch.Columns = make([]Column, len(b.Columns))
	}
	for i, from := range b.Columns {
		to := &v.batch.Columns[i]
		words, marks := to.Words[:0], to.Marks[:0]
		for _, row := range rows {
			words, marks = append(words, from.Words[row]), append(marks, from.Marks[row])
		}
		*to = from
		to.Words, to.Marks = words, marks
	}
	v.batch.Rows = len(rows)
	return &v.batch
}

// Forget lets go of the last batch, so that a huge one can be collected.
func (v *View) Forget() {
	for i := range v.batch.Columns {
		v.batch.Columns[i].Heap = nil
	}
}

// Clone returns a sealed batch of its own with the values of b, whose columns
// need not share a heap.
func (b *Batch) Clone(ctx context.Context, budget *flowctl.Budget) (*Batch, error) {
	types, heap := make([]Type, len(b.Columns)), 0
	for i := range b.Columns {
		c := &b.Columns[i]
		types[i] = c.Type
		for row := 0; row < b.Rows && c.usesHeap(); row++ {
			if c.OnHeap(row) {
				heap += len(c.Bytes(row))
			}
		}
	}
	clone, err := NewBatch(ctx, budget, types, b.Rows, heap)
	if err != nil {
		return nil, err
	}
	for i := range b.Columns {
		from, to := &b.Columns[i], &clone.Columns[i]
		copy(to.Words, from.Words)
		copy(to.Marks, from.Marks)
		to.HasNull, to.HasOdd = from.HasNull, from.HasOdd
		for row := 0; row < b.Rows && from.usesHeap(); row++ {
			if from.OnHeap(row) {
				clone.SetBytes(i, row, from.Bytes(row))
			}
		}
	}
	clone.Rows = b.Rows
	clone.Seal()
	return clone, nil
}

func (c *Column) usesHeap() bool { return c.HasOdd || !c.Type.InWords() }

// Sieve is a Converter that goes on past the rows that it refuses.
type Sieve struct {
	converter Converter
	view      View
	// kept has the places of the rows that passed, unless all did.
	kept []int
}

// Few rows are converted again after each one that is refused.
const sieveRows = 64

// Sift converts the rows of b that the domains allow, which may be none, and
// passes each other one to refuse. It stops at an error from that.
func (s *Sieve) Sift(b *Batch, domains []Domain, refuse func(*ValueError) error) (*Batch, error) {
	s.kept = s.kept[:0]
	if all, err := s.converter.Convert(b, domains); err == nil {
		return all, nil
	}
	var rows [sieveRows]int
	for from := 0; from < b.Rows; from += sieveRows {
		for i := range rows {
			rows[i] = from + i
		}
		if err := s.sift(b, rows[:min(sieveRows, b.Rows-from)], domains, refuse); err != nil {
			return nil, err
		}
	}
	return s.converter.Convert(s.view.Of(b, s.kept), domains)
}

func (s *Sieve) sift(b *Batch, rows []int, domains []Domain, refuse func(*ValueError) error) error {
	for len(rows) > 0 {
		_, err := s.converter.convert(s.view.Of(b, rows), domains, nil)
		refused, ok := errors.AsType[*ValueError](err)
		if !ok {
			s.kept = append(s.kept, rows...)
			break
		}
		// The rows before it have not been through the later checks.
		if err := s.sift(b, rows[:refused.Row], domains, refuse); err != nil {
			return err
		}
		refused.Row, rows = rows[refused.Row], rows[refused.Row+1:]
		if err := refuse(refused); err != nil {
			return err
		}
	}
	return nil
}

// Origin returns the place that a row of Sift's result had in its batch.
func (s *Sieve) Origin(row int) int {
	if len(s.kept) == 0 {
		return row
	}
	return s.kept[row]
}

// Forget lets go of the last batch, so that a huge one can be collected.
func (s *Sieve) Forget() {
	s.converter.Forget()
	s.view.Forget()
}
