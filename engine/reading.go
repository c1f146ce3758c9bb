package engine

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// A reader that is not needed looks again this often.
const readerPause = 30 * time.Millisecond

// errEnough stops a source that would read on past --limit.
var errEnough = errors.New("the limit is reached")

// reading is the state that a feed's readers share.
type reading struct {
	*feed
	out       *connectors.Queue
	nextChunk atomic.Int64
	// allTaken is closed when the first reader, which never pauses, has ended.
	allTaken chan struct{}
	tables   []tableReading
	rejects  allowance
}

// tableReading counts the rows that the source gave, and those that were passed on.
type tableReading struct{ chunksLeft, given, passed, fixed atomic.Int64 }

func (f *feed) Stream(ctx context.Context, out *connectors.Queue) error {
	r := &reading{feed: f, out: out, allTaken: make(chan struct{}), tables: make([]tableReading, len(f.snapshot.Tables))}
	f.reading, r.rejects.most = r, f.selection.MaxRejects
	for _, chunk := range f.snapshot.Chunks {
		r.tables[chunk.Table].chunksLeft.Add(1)
	}
	for i := range r.tables {
		if r.tables[i].chunksLeft.Load() == 0 {
			out.Push(connectors.Item{Table: i})
		}
	}
	first, err := f.source.Reader(ctx)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(r.allTaken)
		return r.readChunks(ctx, first, 0)
	})
	for rank := 1; rank < min(f.snapshot.Readers, len(f.snapshot.Chunks)); rank++ {
		group.Go(func() error {
			if !r.awaitNeed(ctx, rank, true) {
				return nil
			}
			reader, err := f.source.Reader(ctx)
			if err != nil {
				return nil // a source that is short of connections is read by fewer
			}
			return r.readChunks(ctx, reader, rank)
		})
	}
	return group.Wait()
}

// awaitNeed holds a reader back for as long as batches are waiting for the
// targets, unless the user asked for it. It would only burden the source, and mix
// the order of the rows. It returns false if there is nothing left to read.
func (r *reading) awaitNeed(ctx context.Context, rank int, starting bool) bool {
	needed := func() bool { return r.room.Batches.Free() > r.room.Batches.Size()*3/4 }
	for pause := starting; r.selection.Readers == 0 && rank > 0 && (pause || !needed()); pause = false {
		select {
		case <-time.After(readerPause):
		case <-r.allTaken:
			return false
		case <-ctx.Done():
			return false
		}
	}
	return true
}

func (r *reading) readChunks(ctx context.Context, reader connectors.Reader, rank int) error {
	defer reader.Close()
	var shaper shaper
	for r.awaitNeed(ctx, rank, false) {
		next := int(r.nextChunk.Add(1)) - 1
		if next >= len(r.snapshot.Chunks) {
			break
		}
		chunk := r.snapshot.Chunks[next]
		if err := r.readChunk(ctx, reader, chunk, &shaper); err != nil && !errors.Is(err, errEnough) {
			return inTable(r.contents.Tables[chunk.Table].Name, err)
		}
		if t := &r.tables[chunk.Table]; t.chunksLeft.Add(-1) == 0 {
			r.out.Push(connectors.Item{Table: chunk.Table, Rows: t.passed.Load(), Fixed: t.fixed.Load()})
		}
	}
	return nil
}

func (r *reading) readChunk(ctx context.Context, reader connectors.Reader, chunk connectors.Chunk, shaper *shaper) error {
	t, shape, limit := &r.tables[chunk.Table], &r.shapes[chunk.Table], r.selection.Limit
	if limit != nil && t.given.Load() >= *limit {
		return errEnough
	}
	types, budget := shape.read, r.room.Batches
	if chunk.Verbatim = r.verbatim[chunk.Table]; chunk.Verbatim {
		types = nil
	} else if shape.changes {
		budget = r.raw
	}
	builder := codec.NewBuilder(ctx, budget, types, r.room.BatchBytes, func(b *codec.Batch) error {
		given := t.given.Add(int64(b.Rows))
		first := given - int64(b.Rows)
		if limit != nil && given > *limit {
			b.Rows = int(max(*limit-first, 0))
			b.Seal()
		}
		if err := r.pass(ctx, chunk.Table, queuedBatch{b, first}, shaper); err != nil {
			return err
		} else if limit != nil && given >= *limit && !r.hasSQL {
			return errEnough
		}
		return context.Cause(ctx)
	})
	defer builder.Discard()
	if err := reader.Read(ctx, chunk, builder); err != nil {
		return err
	}
	return builder.Flush()
}

// pass shapes a batch, and hands it on.
func (r *reading) pass(ctx context.Context, table int, read queuedBatch, shaper *shaper) error {
	t, shape, b := &r.tables[table], &r.shapes[table], read.Batch
	if shape.changes || b.Rows == 0 {
		defer read.Release()
		var fixed int64
		var err error
		b, fixed, err = shaper.apply(ctx, shape, b, r.room.Batches, func(b *codec.Batch, refused *codec.ValueError) error {
			row := badRow{&r.contents.Tables[table], queuedBatch{b, read.first}, refused, shape.casts[refused.Column].Declared}
			return r.setAside(table, row.reject, func() error { return explained{row.explain(row.castAnother())} })
		})
		if t.fixed.Add(fixed); b == nil {
			return err
		}
	}
	t.passed.Add(int64(b.Rows))
	r.out.Push(connectors.Item{Table: table, Batch: b})
	return nil
}

func (r *reading) setAside(table int, describe func() connectors.Reject, cause func() error) error {
	if err := r.rejects.spend(cause); err != nil {
		return err
	}
	reject := describe()
	reject.Table = r.contents.Tables[table].SourceName()
	r.out.Push(connectors.Item{Table: table, Reject: &reject})
	return nil
}

// rejectUnread is connectors.Request.Reject.
func (f *feed) rejectUnread(table int, reject connectors.Reject) error {
	return f.reading.setAside(table, func() connectors.Reject { return reject }, func() error { return fmt.Errorf("%s: %s", reject.Place, reject.Reason) })
}
