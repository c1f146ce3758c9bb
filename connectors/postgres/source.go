package postgres

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// Each reader is one plain scan: helpers and compiling would only cost time.
var readerSettings = []string{"SET max_parallel_workers_per_gather = 0", "SET jit = off", "SET synchronize_seqscans = off"}

const beginSnapshot = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"

type source struct {
	server  server
	options connectors.Options
	// first holds the snapshot and the locks, and is also the first reader.
	first         *conn
	firstTaken    atomic.Bool
	defaultSchema string
	lockable      map[connectors.TableName]bool
	snapshot      string
	lock          string
	scans         []scan
	// settings are those of every reader.
	settings []string
}

// scan is how one table is read.
type scan struct {
	query string // up to and including WHERE and its conditions
	limit string
	forms []form
}

func openSource(ctx context.Context, at connectors.Endpoint, options connectors.Options) (connectors.Source, error) {
	server, err := newServer(at)
	if err != nil {
		return nil, err
	}
	first, err := server.connect(ctx, readerSettings...)
	if err != nil {
		return nil, err
	}
	return &source{server: server, options: options, first: first}, nil
}

const listQuery = `
SELECT nspname::text, relname::text, relkind IN ('r', 'p') AND NOT relispartition, relkind IN ('r', 'p', 'v')
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname !~ '^pg_' AND nspname <> 'information_schema'
ORDER BY nspname, relname`

func (c *conn) defaultSchema(ctx context.Context) (schema string, err error) {
	err = c.QueryRow(ctx, "SELECT coalesce(current_schema(), 'public')::text").Scan(&schema)
	return schema, explain(err)
}

func (s *source) List(ctx context.Context) (listing connectors.Listing, err error) {
	if s.defaultSchema, err = s.first.defaultSchema(ctx); err != nil {
		return listing, err
	}
	relations, err := collect[struct {
		Schema, Name      string
		IsTable, Lockable bool
	}](ctx, s.first, listQuery)
	listing.DefaultSchema, s.lockable = s.defaultSchema, map[connectors.TableName]bool{}
	for _, r := range relations {
		name := connectors.TableName{Schema: r.Schema, Name: r.Name}
		if r.Schema == s.defaultSchema {
			name.Schema = ""
		}
		if s.lockable[name] = r.Lockable; r.IsTable {
			listing.Tables = append(listing.Tables, name)
		} else {
			listing.Others = append(listing.Others, name)
		}
	}
	return listing, err
}

func (s *source) Snapshot(ctx context.Context, request connectors.Request) (connectors.Snapshot, error) {
	// Text of no known encoding comes as it is, so that a bad value is named and can be fixed.
	s.settings = []string{when(request.VisibleRows, "SET row_security = on"), when(!s.first.knowsEncoding(), "SET client_encoding = SQL_ASCII")}
	if err := s.first.run(ctx, s.settings...); err != nil {
		return connectors.Snapshot{}, err
	} else if request.Query != "" {
		return s.snapshotQuery(ctx, request)
	}
	snapshot := connectors.Snapshot{Readers: min(request.Readers, s.options.LanesWithin(2*readBufferBytes))}
	var names, locked []string
	for _, name := range request.Tables {
		if names = append(names, qualified(name, s.defaultSchema)); s.lockable[name] {
			locked = append(locked, names[len(names)-1])
		}
	}
	// Locking comes before the snapshot, which a TRUNCATE or a rewrite that
	// committed after it would show as an empty table.
	begin := []string{beginSnapshot}
	if len(locked) > 0 {
		s.lock = "LOCK " + strings.Join(locked, ", ") + " IN ACCESS SHARE MODE"
		begin = append(begin, s.lock)
	}
	// LOCK takes no materialized view, but a query holds it as well.
	for i, name := range request.Tables {
		if !s.lockable[name] {
			begin = append(begin, "SELECT FROM "+names[i]+" LIMIT 0")
		}
	}
	if err := s.first.run(ctx, begin...); err != nil {
		return snapshot, err
	}
	if err := s.first.QueryRow(ctx, "SELECT pg_export_snapshot()").Scan(&s.snapshot); err != nil {
		return snapshot, explain(err)
	}
	extents, err := collect[extent](ctx, s.first, extentsQuery, names)
	if err != nil {
		return snapshot, err
	}
	d := description{conn: s.first, quoted: names, whole: request.Whole}
	if d.columns, err = s.first.columnsOf(ctx, names); err != nil {
		return snapshot, err
	} else if err := d.describe(ctx, request.Tables); err != nil {
		return snapshot, err
	}
	for i, extent := range extents {
		table := &d.tables[i]
		if extent.HidesRows && !request.VisibleRows {
			return snapshot, fmt.Errorf("table %s: %w", table.Name, errHiddenRows)
		} else if table.EstimatedRows, table.EstimatedBytes = extent.Rows, extent.Bytes; extent.HasHeirs() {
			d.mergeHeirs(table)
		}
		from, where := extent.from(names[i])
		if err := s.addScan(ctx, request, table, d.columns[i], from, where); err != nil {
			return snapshot, err
		}
		extent.AllHeap = extent.AllHeap && request.Limit == 0
		snapshot.Chunks = append(snapshot.Chunks, extent.chunks(i, snapshot.Readers, s.first.major)...)
	}
	snapshot.Tables, snapshot.Notes = d.tables, d.Notes()
	return snapshot, nil
}

var errHiddenRows = errors.New("row-level security may hide some of its rows; copy as a user who bypasses it, or add --visible-rows")

// addScan plans the reading of a table, and narrows it to the columns that are read.
func (s *source) addScan(ctx context.Context, request connectors.Request, table *connectors.Table, columns []column, from, where string) error {
	if request.Pick != nil {
		picked, err := request.Pick(table)
		if err != nil {
			return err
		}
		all := columns
		columns = nil
		for _, at := range picked {
			columns = append(columns, all[at])
		}
	}
	if request.Where != "" {
		if err := s.first.checkCondition(ctx, "--where", from, request.Where); err != nil {
			return err
		}
		where += " AND " + enclosed(request.Where)
	}
	table.RowFormat = when(s.first.knowsEncoding(), rowFormat(columns))
	scan := newScan(columns, from+where)
	scan.limit = when(request.Limit > 0, fmt.Sprint(" LIMIT ", request.Limit))
	s.scans = append(s.scans, scan)
	return nil
}

func newScan(columns []column, from string) scan {
	forms, selected := make([]form, len(columns)), make([]string, len(columns))
	for i, c := range columns {
		forms[i], _ = c.form()
		if selected[i] = quote(c.Name); forms[i] == formOther {
			// concat gives the type's own text, which a cast does not always.
			selected[i] = fmt.Sprintf("CASE WHEN num_nulls(%s) = 0 THEN concat(%[1]s) END", selected[i])
		}
	}
	return scan{query: "SELECT " + strings.Join(selected, ", ") + " FROM " + from, forms: forms}
}

func (s *source) Reader(ctx context.Context) (connectors.Reader, error) {
	r := &reader{source: s, conn: s.first}
	if s.firstTaken.Swap(true) {
		var err error
		if r.conn, err = s.server.connect(ctx, slices.Concat(readerSettings, s.settings)...); err != nil {
			return nil, err
		}
		// A reader that queued behind a waiting ALTER TABLE would wait for the
		// first reader's lock, so it takes its own now, or leaves the work to others.
		join := []string{beginSnapshot, "SET TRANSACTION SNAPSHOT '" + s.snapshot + "'"}
		if s.lock != "" {
			join = append(join, s.lock+" NOWAIT")
		}
		if err := r.conn.run(ctx, join...); err != nil {
			r.Close()
			return nil, err
		}
	}
	r.in = bufio.NewReaderSize(r.conn.PgConn().Conn(), readBufferBytes)
	return r, nil
}

func (s *source) Close() error { return s.first.close() }

type reader struct {
	source *source
	conn   *conn
	in     *bufio.Reader
}

func (r *reader) Read(ctx context.Context, chunk connectors.Chunk, out *codec.Builder) error {
	return r.read(ctx, r.source.scans[chunk.Table], chunk, out)
}

func (r *reader) read(ctx context.Context, scan scan, chunk connectors.Chunk, out *codec.Builder) error {
	query := scan.query
	if chunk.From != "" {
		query += " AND ctid >= '(" + chunk.From + ",0)'"
	}
	if chunk.To != "" {
		query += " AND ctid < '(" + chunk.To + ",0)'"
	}
	err := r.copyOut(ctx, "COPY ("+query+scan.limit+") TO STDOUT (FORMAT binary)",
		&decoder{forms: scan.forms, hasWide: slices.Contains(scan.forms, formWideNumeric), verbatim: chunk.Verbatim, out: out})
	if refusal, ok := errors.AsType[serverError](err); ok && refusal.Routine == "check_enable_rls" { // under a view or a query
		return errHiddenRows
	}
	return err
}

func (r *reader) Close() error {
	if r.conn == r.source.first {
		r.source.firstTaken.Store(false)
		return nil
	}
	return r.conn.close()
}
