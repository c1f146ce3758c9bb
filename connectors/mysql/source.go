package mysql

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

type source struct {
	*address
	options connectors.Options
	tables  []*sourceTable
	// sessions each hold the snapshot. The first also reads the catalog.
	sessions []*conn
	// frozen, if set, has locked the tables that have no snapshots, and reads them.
	frozen *conn

	mu    sync.Mutex
	taken int // sessions that readers have
}

// sourceTable is how one table is read.
type sourceTable struct {
	*relation
	// order is the columns by which the rows are stored, if known.
	order []column
	// bounds are the values of order[0], as SQL, at which chunks meet.
	bounds []string
}

func openSource(ctx context.Context, at connectors.Endpoint, options connectors.Options) (connectors.Source, error) {
	a, err := parseAddress(at)
	if err != nil {
		return nil, err
	}
	c, err := a.connect(ctx)
	if err != nil {
		return nil, err
	}
	return &source{address: a, options: options, sessions: []*conn{c}}, nil
}

func (s *source) List(ctx context.Context) (connectors.Listing, error) {
	listing := connectors.Listing{DefaultSchema: s.database}
	rows, err := s.sessions[0].query(ctx, "SELECT TABLE_SCHEMA, TABLE_NAME, TABLE_TYPE FROM information_schema.TABLES WHERE TABLE_SCHEMA = DATABASE() "+
		"OR TABLE_SCHEMA NOT IN ('information_schema', 'performance_schema', 'mysql', 'sys') ORDER BY 1, 2")
	for _, row := range rows {
		name := connectors.TableName{Schema: row[0], Name: row[1]}
		if s.sessions[0].foldsNames && strings.EqualFold(name.Schema, s.database) {
			name.Schema = s.database
		}
		switch {
		case strings.HasPrefix(name.Name, connectors.OwnPrefix), s.confined && name.Schema != s.database:
		case isTable(row[2]):
			listing.Tables = append(listing.Tables, name)
		default:
			listing.Others = append(listing.Others, name)
		}
	}
	return listing, err
}

func (s *source) Snapshot(ctx context.Context, request connectors.Request) (snapshot connectors.Snapshot, err error) {
	readers := max(min(request.Readers, s.options.LanesWithin(readBytes+writeBytes)), 1)
	for i, name := range request.Tables {
		t, described, err := s.describe(ctx, name)
		if err == nil {
			err = t.findBounds(ctx, s.sessions[0], readers)
		}
		if err != nil {
			return snapshot, fmt.Errorf("table %s: %w", name, err)
		}
		if t.bounds == nil && readers > 1 && t.rows > 4*t.chunkRows() {
			snapshot.Notes = append(snapshot.Notes, fmt.Sprintf("table %s has no primary key that splits it, so one reader reads it", name))
		}
		s.tables, snapshot.Tables = append(s.tables, t), append(snapshot.Tables, described)
		snapshot.Chunks = append(snapshot.Chunks, t.chunks(i)...)
	}
	notes, err := s.fixInstant(ctx, min(readers, len(snapshot.Chunks)))
	snapshot.Readers, snapshot.Notes = len(s.sessions), append(snapshot.Notes, notes...)
	return snapshot, err
}

func (s *source) describe(ctx context.Context, name connectors.TableName) (*sourceTable, connectors.Table, error) {
	c, described := s.sessions[0], connectors.Table{Name: name}
	r, err := c.describe(ctx, s.resolve(name))
	if err != nil {
		return nil, described, err
	} else if r == nil {
		return nil, described, fmt.Errorf("it does not exist, or user %s may not see it", s.user)
	}
	key, ordered, err := c.primaryKey(ctx, r)
	described.PrimaryKey, described.EstimatedRows = key, r.rows
	for _, col := range r.columns {
		described.Columns = append(described.Columns, connectors.Column{
			Name: col.name, Type: col.codecType(), NotNull: col.notNull && !r.isView(), Native: native(col.columnType),
		})
	}
	t := &sourceTable{relation: r}
	if r.transactional { // the others do not store their rows in the key's order
		for _, i := range key[:ordered] {
			t.order = append(t.order, r.columns[i])
		}
	}
	return t, described, err
}

func native(t columnType) connectors.Native {
	// MariaDB's JSON is text, and must not become MySQL's, which rewrites it.
	textJSON := t.family().kind == codec.JSON && t.collation != ""
	// The catalog shows a question mark for each four-byte character.
	unknownMembers := t.charset() == "utf8mb4" && strings.Contains(strings.Join(t.members, ""), "?")
	if textJSON || unknownMembers {
		return connectors.Native{}
	}
	return connectors.Native{System: system, Type: t.String()}
}

func (s *source) Reader(context.Context) (connectors.Reader, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.taken == len(s.sessions) {
		return nil, fmt.Errorf("the snapshot has only %d readers", len(s.sessions))
	}
	s.taken++
	return &reader{source: s, session: s.sessions[s.taken-1]}, nil
}

func (s *source) Close() error {
	for _, c := range s.sessions {
		c.close()
	}
	if s.frozen != nil {
		s.frozen.close()
	}
	return nil
}
