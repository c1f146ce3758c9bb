package connectors

import (
	"context"
	"errors"
	"io"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/codec/digest"
)

// Item is a piece of a table, or a row of it that the source set aside, or its end.
type Item struct {
	Table int
	Piece Piece
	// Batch has the piece's rows, unless its receivers hold them already.
	Batch  *codec.Batch
	Reject *Reject
	End    *End
}

// End sums up a table that was read.
type End struct {
	// Rows and Bytes are those of its pieces, and Fixed is how many values --fix changed.
	Rows   int64      `json:"rows"`
	Bytes  int64      `json:"bytes"`
	Fixed  int64      `json:"fixed,omitempty"`
	Digest digest.Sum `json:"digest"`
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
