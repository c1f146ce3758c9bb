package codec

import (
	"context"

	"github.com/penstock/penstock/flowctl"
)

// Builder cuts a run of rows into batches of about one size in bytes, whatever
// the rows' widths. It belongs to one goroutine.
type Builder struct {
	ctx        context.Context
	budget     *flowctl.Budget
	types      []Type
	batchBytes int
	emit       func(*Batch) error

	open       *Batch
	capacity   int // rows that open has room for
	heapPerRow int // as seen in the last batch; negative before the first
}

// NewBuilder returns a builder that hands each sealed batch to emit, which
// then owns it, even if it fails.
func NewBuilder(ctx context.Context, budget *flowctl.Budget, types []Type, batchBytes int, emit func(*Batch) error) *Builder {
	return &Builder{ctx: ctx, budget: budget, types: types, batchBytes: batchBytes, emit: emit, heapPerRow: -1}
}

// Row adds a row that puts at most heap bytes on the heap, and returns its
// place. The caller sets every column of it. Row waits while targets are slow.
func (w *Builder) Row(heap int) (b *Batch, row int, err error) {
	if err := w.Expect(heap); err != nil {
		return nil, 0, err
	}
	w.open.Rows++
	return w.open, w.open.Rows - 1, nil
}

// Expect makes room for a row without adding it. A reader calls it before its
// driver takes in a huge row, so that such rows come one at a time.
func (w *Builder) Expect(heap int) error {
	if b := w.open; b != nil && b.Rows < w.capacity && heap <= cap(b.Heap)-len(b.Heap) {
		return nil
	}
	return w.startBatch(heap)
}

func (w *Builder) startBatch(heap int) (err error) {
	if err := w.Flush(); err != nil {
		return err
	}
	if w.heapPerRow < 0 {
		w.heapPerRow = heap
	}
	fixed := max(len(w.types)*CellBytes, 1)
	// An odd number of rows keeps the columns from sharing cache sets.
	w.capacity = min(w.batchBytes/(fixed+w.heapPerRow), MaxRows-1) | 1
	if heap > w.batchBytes/2 {
		w.capacity = 1
	}
	w.open, err = w.Blank(w.ctx, w.capacity, max(w.batchBytes-w.capacity*fixed, heap))
	return err
}

// Flush emits the rows added so far.
func (w *Builder) Flush() error {
	b := w.open
	if b == nil || b.Rows == 0 {
		w.Discard()
		return nil
	}
	w.open = nil
	w.heapPerRow = len(b.Heap)/b.Rows + 1
	return w.Emit(b)
}

// Discard drops the rows that were not emitted.
func (w *Builder) Discard() {
	if w.open != nil {
		w.open.Release()
		w.open = nil
	}
}

// BatchBytes is the size that batches should have.
func (w *Builder) BatchBytes() int { return w.batchBytes }

// Blank returns an empty batch, for a reader that fills whole batches itself,
// in place of calling Row. It is safe for concurrent use.
func (w *Builder) Blank(ctx context.Context, rows, heap int) (*Batch, error) {
	return NewBatch(ctx, w.budget, w.types, rows, heap)
}

// Emit seals a batch from Blank and passes it on. Calls must not overlap.
func (w *Builder) Emit(b *Batch) error {
	if b.Rows == 0 {
		b.Release()
		return nil
	}
	b.Seal()
	return w.emit(b)
}
