package engine

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// A reader that is not needed looks again this often.
const readerPause = 30 * time.Millisecond

// reading is the state that a feed's readers share.
type reading struct {
	*feed
	out       *connectors.Queue
	nextChunk atomic.Int64
	// allTaken is closed when the first reader, which never pauses, has ended.
	allTaken chan struct{}
	tables   []struct{ chunksLeft, rows atomic.Int64 }
}

func (f *feed) Stream(ctx context.Context, out *connectors.Queue) error {
	r := &reading{feed: f, out: out, allTaken: make(chan struct{}), tables: make([]struct{ chunksLeft, rows atomic.Int64 }, len(f.snapshot.Tables))}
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
// targets. It would only burden the source, and mix the order of the rows. It
// returns false if there is nothing left to read.
func (r *reading) awaitNeed(ctx context.Context, rank int, starting bool) bool {
	needed := func() bool { return r.room.Batches.Free() > r.room.Batches.Size()*3/4 }
	for pause := starting; r.asNeeded && rank > 0 && (pause || !needed()); pause = false {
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
	for r.awaitNeed(ctx, rank, false) {
		next := int(r.nextChunk.Add(1)) - 1
		if next >= len(r.snapshot.Chunks) {
			break
		}
		chunk := r.snapshot.Chunks[next]
		if err := r.readChunk(ctx, reader, chunk); err != nil {
			return fmt.Errorf("table %s: %w", r.snapshot.Tables[chunk.Table].Name, err)
		}
	}
	return nil
}

func (r *reading) readChunk(ctx context.Context, reader connectors.Reader, chunk connectors.Chunk) error {
	table := &r.tables[chunk.Table]
	types := r.snapshot.Tables[chunk.Table].Types()
	if chunk.Verbatim = r.verbatim[chunk.Table]; chunk.Verbatim {
		types = nil
	}
	builder := codec.NewBuilder(ctx, r.room.Batches, types, r.room.BatchBytes, func(b *codec.Batch) error {
		table.rows.Add(int64(b.Rows))
		r.out.Push(connectors.Item{Table: chunk.Table, Batch: b})
		return context.Cause(ctx)
	})
	defer builder.Discard()
	if err := reader.Read(ctx, chunk, builder); err != nil {
		return err
	}
	if err := builder.Flush(); err != nil {
		return err
	}
	if table.chunksLeft.Add(-1) == 0 {
		r.out.Push(connectors.Item{Table: chunk.Table, Rows: table.rows.Load()})
	}
	return nil
}
