package sqlite

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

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
	db       *database
	tables   []*sourceTable
	surveyed bool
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

// isReserved reports whether SQLite keeps a table name for itself.
func isReserved(name string) bool { return strings.HasPrefix(foldName(name), "SQLITE_") }

func (s *source) Snapshot(ctx context.Context, request connectors.Request) (connectors.Snapshot, error) {
	s.db.watch(ctx)
	if err := s.db.Exec("BEGIN; SELECT 1 FROM sqlite_schema LIMIT 1"); err != nil {
		return connectors.Snapshot{}, s.db.explain(err)
	}
	s.surveyed = request.Survey
	snapshot := connectors.Snapshot{Readers: 1}
	for i, name := range request.Tables {
		table, err := surveyTable(s.db, name, request)
		if err != nil {
			return connectors.Snapshot{}, fmt.Errorf("table %s: %w", name, s.db.explain(err))
		}
		s.tables = append(s.tables, table)
		snapshot.Tables = append(snapshot.Tables, table.Table)
		snapshot.Chunks = append(snapshot.Chunks, connectors.Chunk{Table: i})
		snapshot.Notes = append(snapshot.Notes, table.notes...)
	}
	return snapshot, nil
}

func (s *source) Reader(context.Context) (connectors.Reader, error) { return reader{s}, nil }

func (s *source) Close() error { return s.db.Close() }
