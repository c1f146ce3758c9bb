package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/connectors/remote"
	"github.com/penstock/penstock/flowctl"
)

// queryTable names the result of a query, unless --into does.
const queryTable = "query"

// feed reads a source in this process.
type feed struct {
	selection connectors.Selection
	casts     casts
	fixes     []fix
	room      connectors.Room
	// raw is the budget of batches that are yet to be shaped. A reader holds one
	// while it waits for room for the result, so the two cannot share a budget.
	raw *flowctl.Budget

	source connectors.Source
	// hasSQL says that the source keeps to a limit by itself.
	hasSQL   bool
	close    func() error
	snapshot connectors.Snapshot
	contents connectors.Contents
	shapes   []shape
	// onServer says that a reader which is stopped halfway loses the snapshot.
	onServer bool
	unusable atomic.Bool
	dog      watchdog
	// chunks has what is known of each chunk that was read to its end.
	chunks  []*chunkRead
	reading *reading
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
	} else if err := checkTakesSQL(at, driver, "--query or --where", selection.Query+selection.Where); err != nil {
		return nil, err
	}
	f := &feed{selection: selection, room: room, hasSQL: driver.System != "", onServer: at.URL != nil, close: func() error { return nil }}
	if f.casts, err = parseCasts(selection.Cast); err != nil {
		return nil, err
	} else if f.fixes, err = parseFixes(selection.Fix); err != nil {
		return nil, err
	}
	options := connectors.Options{Memory: room.Endpoint, Lanes: lanesWithin(room, cmp.Or(selection.Readers, defaultLanes(at))), Stdin: e.Stdin}
	if len(f.casts)+len(f.fixes)+len(selection.Columns) > 0 {
		f.raw = flowctl.NewBudget(room.Endpoint / 4)
		options.Memory /= 2 // the last quarter is for the shapers
	}
	if selection.Exact != nil && at.Scheme == "file" {
		at.Path = strings.ReplaceAll(at.Path, "{table}", "*")
	}
	// A file may take long to survey, but cannot hang as a server can.
	err = f.dog.guard(ctx, selection.Stall, func() bool { return !f.onServer }, notAsked, func(ctx context.Context) error {
		return f.start(ctx, driver, at, options)
	})
	if err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

func (f *feed) start(ctx context.Context, driver connectors.Driver, at connectors.Endpoint, options connectors.Options) error {
	selection := &f.selection
	listing, err := f.open(ctx, driver, at, options)
	if err == nil && at.Scheme == "file" && len(listing.Tables) > 1 && isPlainName(selection.Into) && len(selection.Tables)+len(selection.Exclude) == 0 {
		f.close()
		at.Options = maps.Clone(at.Options)
		at.Options.Set("table", selection.Into) // so the files are parts of one table
		listing, err = f.open(ctx, driver, at, options)
	}
	if err != nil {
		return err
	}
	return f.takeSnapshot(ctx, listing, options.Lanes)
}

// checkTakesSQL refuses a user's SQL where it cannot or may not run.
func checkTakesSQL(at connectors.Endpoint, driver connectors.Driver, flag, sql string) error {
	if sql != "" && driver.System == "" {
		return connectors.Usagef("%s needs a database that runs SQL, and this is none; copy by way of a SQLite file", flag)
	} else if sql != "" && at.RefusesSQL {
		return fmt.Errorf("the node runs no SQL from a caller, so it refuses %s; its owner can start it with --allow-sql NAME", flag)
	}
	return nil
}

func (f *feed) open(ctx context.Context, driver connectors.Driver, at connectors.Endpoint, options connectors.Options) (listing connectors.Listing, err error) {
	f.close = func() error { return nil }
	if f.source, err = driver.OpenSource(ctx, at, options); err != nil {
		return listing, err
	}
	f.close = sync.OnceValue(f.source.Close)
	return f.source.List(ctx)
}

func (f *feed) takeSnapshot(ctx context.Context, listing connectors.Listing, readers int) (err error) {
	s := &f.selection
	namesOf := func(table connectors.TableName) aliases {
		return aliasesOf(table, connectors.TableName{Schema: cmp.Or(table.Schema, listing.DefaultSchema), Name: table.Name}, into(s.Into, table, listing.DefaultSchema))
	}
	request := connectors.Request{
		Whole: len(s.Tables)+len(s.Exact) == 0 && s.Query == "", Query: s.Query, Where: s.Where, VisibleRows: s.VisibleRows, Readers: readers, Survey: s.Survey,
		KeepInvalidText: slices.Contains(s.Fix, fixInvalidUTF8),
		AsText: func(table connectors.TableName, column string) bool {
			return slices.ContainsFunc(f.casts, func(c cast) bool { return c.namesColumn(namesOf(table), column) })
		},
	}
	var missing []connectors.TableName
	if s.Query != "" {
		request.Tables = []connectors.TableName{{Name: queryTable}}
	} else if s.Exact != nil {
		if request.Tables, missing = findTables(listing, s.Exact, f.hasSQL); request.Tables == nil {
			f.contents.Missing = missing
			return nil
		}
	} else if request.Tables, err = chooseTables(listing, *s); err != nil {
		return err
	}
	if s.Limit != nil {
		request.Limit = max(*s.Limit, 1)
	}
	if s.MaxRejects > 0 {
		request.Reject = f.rejectUnread
	}
	picker := picker{entries: s.Columns, namesOf: namesOf, tables: request.Tables}
	if len(s.Columns) > 0 {
		request.Pick = picker.pick
	}
	if f.snapshot, err = f.source.Snapshot(ctx, request); err != nil {
		return err
	}
	tables := slices.Clone(f.snapshot.Tables)
	for i := range tables {
		if err := tables[i].Check(); err != nil {
			return err
		}
		picked, err := picker.remaining(tables[i])
		if err != nil {
			return err
		}
		f.shapes = append(f.shapes, newShape(&tables[i], namesOf(tables[i].Name), picked, f.casts, f.fixes))
		dropSchema(&tables[i], listing.DefaultSchema)
	}
	if s.Limit != nil && *s.Limit == 0 {
		f.snapshot.Chunks = nil
	} else if s.Limit != nil && !f.hasSQL {
		f.snapshot.Readers = 1 // so that the rows are the first ones
	}
	for i := 0; s.Limit != nil && i < len(tables); i++ {
		tables[i].EstimatedRows = min(tables[i].EstimatedRows, *s.Limit)
	}
	f.chunks = make([]*chunkRead, len(f.snapshot.Chunks))
	f.contents = connectors.Contents{
		DefaultSchema: listing.DefaultSchema, Tables: tables, Notes: slices.Concat(f.snapshot.Notes, picker.notes), Caveats: f.snapshot.Caveats,
		Missing: missing, FileBytes: f.snapshot.FileBytes,
	}
	return f.casts.checkUsed(tables[0])
}

// dropSchema has a table, and its parents, named without the default schema.
func dropSchema(table *connectors.Table, defaultSchema string) {
	table.ForeignKeys = slices.Clone(table.ForeignKeys)
	names := []*connectors.TableName{&table.Name}
	for i := range table.ForeignKeys {
		names = append(names, &table.ForeignKeys[i].Parent)
	}
	for _, name := range names {
		if name.Schema == defaultSchema {
			name.Schema = ""
		}
	}
}

func isPlainName(template string) bool {
	return template != "" && !strings.Contains(template, "{table}")
}

func (f *feed) Contents() connectors.Contents { return f.contents }
func (f *feed) Usable() bool                  { return !f.unusable.Load() }

func (f *feed) Close() error {
	f.unusable.Store(true)
	return f.close()
}
