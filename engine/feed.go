package engine

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/connectors/remote"
)

// feed reads a source in this process.
type feed struct {
	source   connectors.Source
	snapshot connectors.Snapshot
	contents connectors.Contents
	room     connectors.Room
	// asNeeded says that readers beyond the first work only while the targets wait.
	asNeeded bool
	// verbatim marks the tables whose rows pass in the source's own format.
	verbatim []bool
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
	readers := lanesWithin(room, cmp.Or(selection.Readers, defaultLanes(at)))
	source, err := driver.OpenSource(ctx, at, connectors.Options{Memory: room.Endpoint, Lanes: readers, Stdin: e.Stdin})
	if err != nil {
		return nil, err
	}
	f := &feed{source: source, room: room, asNeeded: selection.Readers == 0, close: sync.OnceValue(source.Close)}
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
	f.snapshot.Tables = slices.Clone(f.snapshot.Tables)
	for i, table := range f.snapshot.Tables {
		if err := table.Check(); err != nil {
			return err
		} else if table.Name.Schema == listing.DefaultSchema {
			f.snapshot.Tables[i].Name.Schema = ""
		}
	}
	f.verbatim = make([]bool, len(f.snapshot.Tables))
	f.contents = connectors.Contents{DefaultSchema: listing.DefaultSchema, Tables: f.snapshot.Tables, Notes: f.snapshot.Notes}
	return nil
}

func (f *feed) Contents() connectors.Contents { return f.contents }
func (f *feed) Close() error                  { return f.close() }
