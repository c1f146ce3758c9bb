package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/penstock/penstock/connectors"
)

// enclosed ends a comment that the user's SQL may end with.
func enclosed(sql string) string { return "(" + sql + "\n)" }

// checkCondition refuses SQL that is not one condition. What the server parses
// as one statement, both with and without brackets, cannot leave them.
func (c *conn) checkCondition(ctx context.Context, flag, table, condition string) error {
	for _, form := range []string{enclosed(condition), condition} {
		if _, err := c.PgConn().Prepare(ctx, "", "SELECT FROM "+table+" WHERE "+form, nil); err != nil {
			return fmt.Errorf("%s must be one condition on the rows of %s: %s", flag, table, said(explain(err)))
		}
	}
	return nil
}

// snapshotQuery has one reader, whose one statement is a snapshot. An earlier
// one would miss the rows of a table that was rewritten before it was locked.
func (s *source) snapshotQuery(ctx context.Context, request connectors.Request) (connectors.Snapshot, error) {
	snapshot := connectors.Snapshot{Readers: 1, Chunks: []connectors.Chunk{{}}}
	if err := s.first.run(ctx, "RESET max_parallel_workers_per_gather", "BEGIN READ ONLY"); err != nil {
		return snapshot, err
	}
	query := strings.TrimRight(request.Query, "; \t\r\n")
	from := enclosed(query) + " query"
	columns, err := s.first.columnsOfQuery(ctx, "SELECT * FROM "+from)
	if err == nil {
		_, err = s.first.PgConn().Prepare(ctx, "", query, nil)
	}
	if err != nil {
		return snapshot, fmt.Errorf("--query must be one SELECT, which may only read: %s", said(explain(err)))
	}
	d := description{conn: s.first, columns: [][]column{columns}}
	if err := d.describe(ctx, request.Tables); err != nil {
		return snapshot, err
	}
	snapshot.Tables, snapshot.Notes = d.tables, d.Notes()
	return snapshot, s.addScan(ctx, request, &snapshot.Tables[0], columns, from, " WHERE true")
}
