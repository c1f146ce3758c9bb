package flowctl

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// Budget is an amount of memory that callers wait their turn for. To stay free
// of deadlock, nobody waits on a budget while holding part of it.
type Budget struct {
	size int64
	free *semaphore.Weighted
	held atomic.Int64
}

// NewBudget returns a budget of size bytes.
func NewBudget(size int64) *Budget {
	return &Budget{size: size, free: semaphore.NewWeighted(size)}
}

// Size is the whole budget.
func (b *Budget) Size() int64 { return b.size }

// Acquire waits until n bytes are free. A request beyond the whole budget
// waits until nothing else is held, so one oversize record passes at a time.
func (b *Budget) Acquire(ctx context.Context, n int64) error {
	n = min(n, b.size)
	if err := b.free.Acquire(ctx, n); err != nil {
		return err
	}
	b.held.Add(n)
	return nil
}

// Release gives back what Acquire took.
func (b *Budget) Release(n int64) {
	n = min(n, b.size)
	b.held.Add(-n)
	b.free.Release(n)
}

// Free is what nobody holds at this moment.
func (b *Budget) Free() int64 { return b.size - b.held.Load() }
