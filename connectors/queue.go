package connectors

import (
	"context"
	"errors"
	"io"

	"github.com/penstock/penstock/codec"
)

// Item is a batch of a table, or a row of it that the source set aside, or else its end.
type Item struct {
	Table  int
	Batch  *codec.Batch
	Reject *Reject
	// At the end, Rows is how many were in its batches, and Fixed how many values --fix changed.
	Rows, Fixed int64
}

// ErrStopped is the error of a target whose copy was stopped by something else.
var ErrStopped = errors.New("the copy stopped before this target was published")

// Queue carries the items of a copy from a Feed to a Sink. What bounds it is
// the budget that its batches came from.
type Queue struct {
	items chan Item
	whole bool // set before items is closed
}

// NewQueue returns a queue that its producer must Close and its consumer Drain.
func NewQueue() *Queue { return &Queue{items: make(chan Item, 256)} }

// Push adds an item, and passes its batch on to the consumer.
func (q *Queue) Push(item Item) { q.items <- item }

// Close ends the queue. Whole says that the source was read to its true end and
// let go of, and so allows the consumer to publish.
func (q *Queue) Close(whole bool) {
	q.whole = whole
	close(q.items)
}

// Pop returns the next item, whose batch the caller must release. After the
// last one it returns io.EOF if the queue is whole, and ErrStopped if not.
func (q *Queue) Pop(ctx context.Context) (Item, error) {
	select {
	case item, open := <-q.items:
		if open {
			return item, nil
		} else if q.whole {
			return Item{}, io.EOF
		}
		return Item{}, ErrStopped
	case <-ctx.Done():
		return Item{}, context.Cause(ctx)
	}
}

// Drain discards items until the queue is closed.
func (q *Queue) Drain() {
	for item := range q.items {
		item.Release()
	}
}

// Release lets go of the item's batch, if it has one.
func (item *Item) Release() {
	if item.Batch != nil {
		item.Batch.Release()
		item.Batch = nil
	}
}
