package mysql

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/penstock/penstock/connectors"
)

type source struct {
	*address
	options connectors.Options
	request connectors.Request
	tables  []*sourceTable
	// sessions each hold the snapshot. The first also reads the catalog.
	sessions []*conn
	// frozen, if set, has locked the tables that have no snapshots, and reads them.
	frozen *conn

	mu    sync.Mutex
	taken map[*conn]bool // by readers
}

// sourceTable is how one table is read.
type sourceTable struct {
	*relation
	described connectors.Table
	// sql is its quoted name, or a query in brackets. Condition is in brackets too, if set.
	sql, condition string
	picked         []column
	limit          int64
	// lenient passes on text that Unicode cannot hold, as text that is not UTF-8.
	lenient bool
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
	s := &source{address: a, options: options, sessions: make([]*conn, 1), taken: map[*conn]bool{}}
	if s.sessions[0], err = s.connect(ctx); err != nil {
		return nil, err
	}
	return s, nil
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
	s.request = request
	if snapshot.Tables, err = s.describe(ctx); err != nil {
		return snapshot, err
	}
	readers := max(min(request.Readers, s.options.LanesWithin(readBytes+writeBytes)), 1)
	for i, t := range s.tables {
		name := request.Tables[i]
		if err := s.narrow(ctx, t, &snapshot.Tables[i], readers); err != nil {
			return snapshot, fmt.Errorf("table %s: %w", name, err)
		}
		if t.bounds == nil && readers > 1 && t.rows > 4*t.chunkRows() && t.limit == 0 {
			snapshot.Notes = append(snapshot.Notes, fmt.Sprintf("table %s has no primary key that splits it, so one reader reads it", name))
		}
		snapshot.Chunks = append(snapshot.Chunks, t.chunks(i)...)
	}
	if request.Query == "" {
		notes, err := s.lossNotes(ctx)
		if snapshot.Notes = append(snapshot.Notes, notes...); err != nil {
			return snapshot, err
		}
	}
	err = s.fixInstant(ctx, min(readers, len(snapshot.Chunks)), &snapshot)
	snapshot.Readers = len(s.sessions)
	return snapshot, err
}

// describe finds the request's tables, or takes its query for one.
func (s *source) describe(ctx context.Context) (described []connectors.Table, err error) {
	c, names, asked := s.sessions[0], make([]connectors.TableName, len(s.request.Tables)), map[string]connectors.TableName{}
	for i, name := range s.request.Tables {
		names[i] = s.resolve(name)
		asked[c.identity(names[i])] = name
	}
	relations, query := make([]*relation, 1), ""
	if s.request.Query == "" {
		relations, err = c.describe(ctx, names)
	} else if query, err = enclose("--query", s.request.Query); err == nil {
		query += " AS " + connectors.OwnPrefix + "query"
		relations[0], err = c.describeQuery(ctx, names[0], query)
	}
	if err != nil {
		return nil, err
	}
	for i, r := range relations {
		if r == nil {
			return nil, fmt.Errorf("table %s does not exist, or user %s may not see it", s.request.Tables[i], s.user)
		} else if err := c.mendDefaults(ctx, r); err != nil {
			return nil, fmt.Errorf("table %s: %w", s.request.Tables[i], err)
		}
		t := &sourceTable{relation: r, sql: cmp.Or(query, qualified(r.name)), picked: r.columns, limit: s.request.Limit, lenient: s.request.KeepInvalidText}
		for _, key := range r.primaryKey {
			if !r.transactional || key.Prefix > 0 || key.Descending { // then the rows are not stored in its order
				break
			}
			t.order = append(t.order, r.columns[r.columnIndex(key.Column)])
		}
		s.tables = append(s.tables, t)
		described = append(described, r.described(func(name connectors.TableName) connectors.TableName {
			return cmp.Or(asked[c.identity(name)], s.plain(name))
		}))
	}
	return described, nil
}

// narrow settles which columns and rows of a table are read, and in what chunks.
func (s *source) narrow(ctx context.Context, t *sourceTable, described *connectors.Table, readers int) (err error) {
	if s.request.Pick != nil {
		picks, err := s.request.Pick(described)
		if err != nil {
			return err
		}
		t.picked = nil
		for _, i := range picks {
			t.picked = append(t.picked, t.columns[i])
		}
	}
	t.described = *described
	if t.limit == 0 {
		if err := t.findBounds(ctx, s.sessions[0], readers); err != nil {
			return err
		}
	}
	if s.request.Where == "" && s.request.Query == "" {
		return nil
	} else if s.request.Where != "" {
		if t.condition, err = enclose("--where", s.request.Where); err != nil {
			return err
		}
	}
	sql, _ := t.selection(connectors.Chunk{})
	if _, err := s.sessions[0].fieldsOf(ctx, sql); err != nil {
		return fmt.Errorf("--where: %w", err)
	}
	return nil
}

// connect opens a session in which not even a function can write.
func (s *source) connect(ctx context.Context) (*conn, error) { return s.open(ctx, "READ ONLY") }

func (s *source) Reader(context.Context) (connectors.Reader, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.sessions {
		if !s.taken[c] {
			s.taken[c] = true
			return &reader{source: s, session: c}, nil
		}
	}
	return nil, fmt.Errorf("the snapshot has only %d readers", len(s.sessions))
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
