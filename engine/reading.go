package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/codec/digest"
	"github.com/penstock/penstock/connectors"
)

// A reader that is not needed looks again this often.
const readerPause = 30 * time.Millisecond

// errEnough stops a source that would read on past --limit.
var errEnough = errors.New("the limit is reached")

// When the targets are to be tried again, a reader has this long to end its chunk.
const chunkGrace = 5 * time.Second

// reading is the state that a feed's readers share.
type reading struct {
	*feed
	needs connectors.Needs
	// wanted ends when the targets have stopped. Readers then only finish their chunks.
	wanted    context.Context
	out       *connectors.Queue
	nextChunk atomic.Int64
	// allTaken is closed when the first reader, which never pauses, has ended.
	allTaken chan struct{}
	tables   []tableReading
	rejects  allowance
}

type tableReading struct {
	// given counts the rows that the source gave, before they were shaped.
	given atomic.Int64

	mu         sync.Mutex
	chunksLeft int
	end        connectors.End
}

// chunkRead lets a later try pass over a chunk that its targets hold, unread.
type chunkRead struct {
	connectors.End
	pieces   []connectors.Piece
	verbatim bool
}

func (f *feed) Stream(ctx context.Context, needs connectors.Needs, out *connectors.Queue) error {
	if len(needs) != len(f.snapshot.Tables) {
		return errors.New("the needs are not those of the source's tables")
	}
	r := &reading{feed: f, needs: needs, wanted: ctx, out: out, allTaken: make(chan struct{}), tables: make([]tableReading, len(needs))}
	f.reading, r.rejects.most = r, f.selection.MaxRejects
	for _, chunk := range f.snapshot.Chunks {
		if needs[chunk.Table].Wanted() {
			r.tables[chunk.Table].chunksLeft++
		}
	}
	for i := range r.tables {
		if r.tables[i].chunksLeft == 0 {
			out.Push(connectors.Item{Table: i, End: &connectors.End{}})
		}
	}
	working, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	defer context.AfterFunc(ctx, func() {
		if f.onServer && errors.Is(context.Cause(ctx), connectors.ErrTransient) {
			select {
			case <-time.After(chunkGrace):
			case <-working.Done():
			}
		}
		stop()
	})()
	heldUp := func() bool { return f.room.Batches.Free() < f.room.Batches.Size()/2 }
	err := f.dog.guard(working, f.selection.Stall, heldUp, notAsked, r.readAll)
	if err != nil && (f.onServer || ctx.Err() == nil) {
		f.unusable.Store(true)
	}
	return cmp.Or(err, context.Cause(ctx))
}

func (r *reading) readAll(ctx context.Context) error {
	first, err := r.source.Reader(ctx)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(r.allTaken)
		return r.readChunks(ctx, first, 0)
	})
	for rank := 1; rank < min(r.snapshot.Readers, len(r.snapshot.Chunks)); rank++ {
		group.Go(func() error {
			if !r.awaitNeed(ctx, rank, true) {
				return nil
			}
			reader, err := r.source.Reader(ctx)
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
	var hasher digest.Hasher
	for r.wanted.Err() == nil && r.awaitNeed(ctx, rank, false) {
		next := int(r.nextChunk.Add(1)) - 1
		if next >= len(r.snapshot.Chunks) {
			break
		}
		c := chunkReading{reading: r, Chunk: r.snapshot.Chunks[next], shaper: &shaper, hasher: &hasher}
		need, plain := r.needs[c.Table], r.selection.Limit == nil && r.selection.MaxRejects == 0
		if c.Verbatim = need.Verbatim && plain && !r.shapes[c.Table].changes; !need.Wanted() {
			continue
		}
		if known := r.chunks[next]; known != nil && known.verbatim == c.Verbatim &&
			!slices.ContainsFunc(known.pieces, func(piece connectors.Piece) bool { return !need.Holds(piece) }) {
			for c.read = *known; len(c.read.pieces) > 0; c.read.pieces = c.read.pieces[1:] {
				r.out.Push(connectors.Item{Table: c.Table, Piece: c.read.pieces[0]})
			}
		} else if err := c.readWith(ctx, reader); err != nil && !errors.Is(err, errEnough) {
			return inTable(r.contents.Tables[c.Table].Name, err)
		} else if c.read.verbatim = c.Verbatim; plain && need.Digests && r.wanted.Err() == nil {
			r.chunks[next] = &c.read
		}
		r.endChunk(c.Table, c.read.End)
	}
	return nil
}

func (r *reading) endChunk(table int, chunk connectors.End) {
	r.dog.feed()
	t := &r.tables[table]
	t.mu.Lock()
	defer t.mu.Unlock()
	t.end = connectors.End{Rows: t.end.Rows + chunk.Rows, Bytes: t.end.Bytes + chunk.Bytes, Fixed: t.end.Fixed + chunk.Fixed, Digest: t.end.Digest.Plus(chunk.Digest)}
	if t.chunksLeft--; t.chunksLeft == 0 && r.wanted.Err() == nil {
		r.out.Push(connectors.Item{Table: table, End: &t.end})
	}
}

// chunkReading is one reader at one chunk.
type chunkReading struct {
	*reading
	connectors.Chunk
	shaper *shaper
	hasher *digest.Hasher
	read   chunkRead
}

func (c *chunkReading) readWith(ctx context.Context, reader connectors.Reader) error {
	t, shape, limit := &c.tables[c.Table], &c.shapes[c.Table], c.selection.Limit
	if limit != nil && t.given.Load() >= *limit {
		return errEnough
	}
	types, budget := shape.read, c.room.Batches
	if c.Verbatim {
		types = nil
	} else if shape.changes {
		budget = c.raw
	}
	builder := codec.NewBuilder(ctx, budget, types, c.room.BatchBytes, func(b *codec.Batch) error {
		if c.dog.feed(); c.wanted.Err() != nil {
			b.Release()
			return context.Cause(ctx)
		}
		given := t.given.Add(int64(b.Rows))
		first := given - int64(b.Rows)
		if limit != nil && given > *limit {
			b.Rows = int(max(*limit-first, 0))
			b.Seal()
		}
		if err := c.shape(ctx, queuedBatch{Batch: b, first: first}); err != nil {
			return err
		} else if limit != nil && given >= *limit && !c.hasSQL {
			return errEnough
		}
		return context.Cause(ctx)
	})
	defer builder.Discard()
	if err := reader.Read(ctx, c.Chunk, builder); err != nil {
		return err
	}
	return builder.Flush()
}

// shape shapes a batch, and passes it on.
func (c *chunkReading) shape(ctx context.Context, read queuedBatch) error {
	shape := &c.shapes[c.Table]
	if !shape.changes && read.Rows > 0 {
		c.pass(read.Batch)
		return nil
	}
	defer read.Release()
	b, fixed, err := c.shaper.apply(ctx, shape, read.Batch, c.room.Batches, func(b *codec.Batch, refused *codec.ValueError) error {
		row := badRow{&c.contents.Tables[c.Table], queuedBatch{Batch: b, first: read.first}, refused, shape.casts[refused.Column].Declared}
		return c.setAside(c.Table, row.reject, func() error { return explained{row.explain(row.castAnother())} })
	})
	if c.read.Fixed += fixed; b != nil {
		c.pass(b)
	}
	return err
}

func (c *chunkReading) pass(b *codec.Batch) {
	item, need := connectors.Item{Table: c.Table, Piece: connectors.Piece{Rows: b.Rows}, Batch: b}, c.needs[c.Table]
	if need.Digests {
		sum := c.hasher.Batch(b)
		// With its place, a piece differs from all others even if its rows do not.
		var id [128]byte
		item.Piece.ID = xxh3.HashSeed(append(append(sum.Append(id[:0]), c.Part...), c.From...), uint64(c.read.Rows))
		c.read.Digest, c.read.pieces = c.read.Digest.Plus(sum), append(c.read.pieces, item.Piece)
	}
	c.read.Rows, c.read.Bytes = c.read.Rows+int64(b.Rows), c.read.Bytes+b.ValueBytes()
	if need.Holds(item.Piece) {
		item.Release()
	}
	c.out.Push(item)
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
