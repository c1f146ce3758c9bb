package sqlite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/ncruces/go-sqlite3"

	"github.com/penstock/penstock/connectors"
)

const (
	// mainSchema is SQLite's name for the only schema of a file.
	mainSchema = "main"
	// A scan reads each page once, so a larger cache gains nothing.
	sourceCache = 2 << 20
)

// source reads all tables in one transaction, which is its snapshot.
type source struct {
	db      *database
	catalog *catalog
	request connectors.Request
	tables  []*sourceTable
	connectors.Omissions
}

func openSource(ctx context.Context, at connectors.Endpoint, options connectors.Options) (connectors.Source, error) {
	path, err := filePath(at)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("there is no database at %s; check the path: %w", at.Path, os.ErrNotExist)
	}
	db, err := openDatabase(ctx, path, readOnly)
	if err != nil {
		return nil, err
	}
	if err := db.limitCache(options.Memory, sourceCache); err != nil {
		return nil, errors.Join(db.explain(err), db.Close())
	}
	return &source{db: db}, nil
}

func (s *source) List(ctx context.Context) (connectors.Listing, error) {
	s.db.watch(ctx)
	listing := connectors.Listing{DefaultSchema: mainSchema}
	// A virtual table has no columns when its module is missing.
	err := s.db.each(`SELECT name, type IN ('table', 'virtual') AND ncol > 0 FROM pragma_table_list
		WHERE schema = 'main' ORDER BY name`, func(row *sqlite3.Stmt) {
		switch name := (connectors.TableName{Name: row.ColumnText(0)}); {
		case isReserved(name.Name):
		case row.ColumnBool(1):
			listing.Tables = append(listing.Tables, name)
		default:
			listing.Others = append(listing.Others, name)
		}
	})
	return listing, s.db.explain(err)
}

func (s *source) Snapshot(ctx context.Context, request connectors.Request) (snapshot connectors.Snapshot, err error) {
	s.db.watch(ctx)
	if err = s.db.Exec("BEGIN"); err == nil {
		s.catalog, err = readCatalog(s.db) // the first read fixes the instant
	}
	if err != nil {
		return snapshot, s.db.explain(err)
	}
	s.request, snapshot.Readers = request, 1
	for i, name := range request.Tables {
		table, err := s.open(name)
		if err != nil {
			return snapshot, fmt.Errorf("table %s: %w", name, s.db.explain(err))
		}
		s.tables = append(s.tables, table)
		snapshot.Tables = append(snapshot.Tables, table.Table)
		snapshot.Chunks = append(snapshot.Chunks, connectors.Chunk{Table: i})
	}
	if err := s.omitViews(); err != nil {
		return snapshot, s.db.explain(err)
	}
	snapshot.Notes = s.Notes()
	return snapshot, nil
}

// open describes a table, or the query that stands for it, as the request narrows it.
func (s *source) open(name connectors.TableName) (t *sourceTable, err error) {
	d, from, err := s.find(name)
	if err != nil {
		return nil, err
	}
	t = &sourceTable{rows: selection{from: from}}
	if s.request.Where != "" {
		where, err := s.db.condition("--where", s.request.Where, from)
		if err != nil {
			return nil, err
		}
		t.rows.from += " WHERE (" + where + ")"
	}
	if t.Table, err = s.describe(name, d); err != nil {
		return nil, err
	}
	if t.rows.columns = t.ColumnNames(asIs); s.request.Pick != nil {
		picked, err := s.request.Pick(&t.Table)
		if err != nil {
			return nil, err
		}
		t.rows.columns = pick(t.rows.columns, picked)
	}
	return t, s.survey(t, d)
}

// find returns a table's definition, and the FROM clause of its rows.
func (s *source) find(name connectors.TableName) (d *definition, from string, err error) {
	if s.request.Query != "" {
		query, err := userSQL("--query", s.request.Query)
		if err != nil {
			return nil, "", err
		}
		d, err = s.db.defineQuery(query)
		return d, " FROM (" + query + ")", err
	}
	if d, err = s.catalog.define(name.Name); err == nil && (d == nil || name.Schema != "" && name.Schema != mainSchema) {
		err = errors.New("the database has no such table")
	}
	return d, " FROM " + quote(name.Name), err
}

// omitViews notes what a copy of all tables leaves behind.
func (s *source) omitViews() error {
	if !s.request.Whole {
		return nil
	}
	return s.db.each("SELECT name, type FROM pragma_table_list WHERE type = 'view' OR type = 'virtual' AND ncol = 0 ORDER BY name", func(row *sqlite3.Stmt) {
		switch name := row.ColumnText(0); {
		case row.ColumnText(1) == "view":
			s.Omit("views are not carried over", name)
		default:
			s.Omit("virtual tables of unknown modules are not carried over", name)
		}
	})
}

// limit returns the most rows to read of a table.
func (s *source) limit() int64 { return cmp.Or(s.request.Limit, noLimit) }

func (s *source) Reader(context.Context) (connectors.Reader, error) { return reader{s}, nil }

func (s *source) Close() error { return s.db.Close() }
