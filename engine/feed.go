package engine

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/connectors/remote"
)

// feed reads a source in this process.
type feed struct {
	source   connectors.Source
	snapshot connectors.Snapshot
	contents connectors.Contents
	room     connectors.Room
	close    func() error
}

// OpenFeed takes a snapshot of the selected tables of a source.
func (e *Engine) OpenFeed(ctx context.Context, at connectors.Endpoint, selection connectors.Selection, room connectors.Room) (connectors.Feed, error) {
	return e.openFeed(ctx, e.Client(&Job{}), at, selection, room)
}

func (e *Engine) openFeed(ctx context.Context, client *remote.Client, at connectors.Endpoint, selection connectors.Selection, room connectors.Room) (connectors.Feed, error) {
	if at.Scheme == connectors.NodeScheme {
		node, place, err := remote.Locate(at)
		if err != nil {
			return nil, err
		}
		return client.OpenFeed(ctx, node, place, selection, room)
	}
	driver, err := e.Drivers.For(at)
	if err != nil {
		return nil, err
	} else if driver.OpenSource == nil {
		return nil, connectors.Usagef("%s: can only be a target; the source comes first", at.Scheme)
	}
	readers := lanes(selection.Readers, room)
	source, err := driver.OpenSource(ctx, at, connectors.Options{Memory: room.Endpoint, Lanes: readers, Stdin: e.Stdin})
	if err != nil {
		return nil, err
	}
	f := &feed{source: source, room: room, close: sync.OnceValue(source.Close)}
	if err := f.takeSnapshot(ctx, selection, readers); err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

func (f *feed) takeSnapshot(ctx context.Context, selection connectors.Selection, readers int) error {
	listing, err := f.source.List(ctx)
	if err != nil {
		return err
	}
	request := connectors.Request{Readers: readers, Survey: selection.Survey}
	request.AsText = func(table connectors.TableName, column string) bool {
		return slices.ContainsFunc(selection.AsText, func(text string) bool { return namesColumn(text, table, column) })
	}
	if request.Tables, err = chooseTables(listing, selection); err != nil {
		return err
	}
	if f.snapshot, err = f.source.Snapshot(ctx, request); err != nil {
		return err
	}
	for _, table := range f.snapshot.Tables {
		if err := table.Check(); err != nil {
			return err
		}
	}
	f.contents = connectors.Contents{DefaultSchema: listing.DefaultSchema, Tables: f.snapshot.Tables, Notes: f.snapshot.Notes}
	return nil
}

func (f *feed) Contents() connectors.Contents { return f.contents }
func (f *feed) Close() error                  { return f.close() }

// reading is the state that a feed's readers share.
type reading struct {
	*feed
	out       *connectors.Queue
	nextChunk atomic.Int64
	tables    []struct{ chunksLeft, rows atomic.Int64 }
}

func (f *feed) Stream(ctx context.Context, out *connectors.Queue) error {
	r := &reading{feed: f, out: out, tables: make([]struct{ chunksLeft, rows atomic.Int64 }, len(f.snapshot.Tables))}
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
	group.Go(func() error { return r.readChunks(ctx, first) })
	for range min(f.snapshot.Readers, len(f.snapshot.Chunks)) - 1 {
		group.Go(func() error {
			reader, err := f.source.Reader(ctx)
			if err != nil {
				return nil // a source that is short of connections is read by fewer
			}
			return r.readChunks(ctx, reader)
		})
	}
	return group.Wait()
}

func (r *reading) readChunks(ctx context.Context, reader connectors.Reader) error {
	defer reader.Close()
	for {
		next := int(r.nextChunk.Add(1)) - 1
		if next >= len(r.snapshot.Chunks) {
			return nil
		}
		chunk := r.snapshot.Chunks[next]
		if err := r.readChunk(ctx, reader, chunk); err != nil {
			return fmt.Errorf("table %s: %w", r.snapshot.Tables[chunk.Table].Name, err)
		}
	}
}

func (r *reading) readChunk(ctx context.Context, reader connectors.Reader, chunk connectors.Chunk) error {
	table := &r.tables[chunk.Table]
	builder := codec.NewBuilder(ctx, r.room.Batches, r.snapshot.Tables[chunk.Table].Types(), r.room.BatchBytes, func(b *codec.Batch) error {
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
