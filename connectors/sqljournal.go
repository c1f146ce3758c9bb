package connectors

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"
)

// JournalName names the table in which a user's copies keep the entries of one
// schema. Another user's table might not be open to this one.
func JournalName(user string) string {
	return fmt.Sprintf("%sjournal_%08x", OwnPrefix, uint32(xxh3.HashString(user)))
}

// SQLJournal keeps entries in tables that exist only while they hold some.
type SQLJournal struct {
	// Resolve gives a name its schema, and Table spells the journal of a schema.
	Resolve func(TableName) TableName
	Table   func(schema string) string
	// Columns defines id, name and value, in brackets.
	Columns string
	// Find returns the schemas that have a journal.
	Find    func(ctx context.Context) ([]string, error)
	Query   func(ctx context.Context, sql string) ([][]string, error)
	Literal func(text string) string
}

func (j SQLJournal) id(e Entry) string {
	return strings.TrimPrefix(j.Resolve(e.Table).StagingPrefix(), OwnPrefix) + "/" + e.Key
}

// Recall is Journal.Recall.
func (j SQLJournal) Recall(ctx context.Context, tables []TableName) (entries []Entry, err error) {
	asked, schemas := map[TableName]TableName{}, map[string]bool{}
	for _, table := range tables {
		asked[j.Resolve(table)], schemas[j.Resolve(table).Schema] = table, true
	}
	found, err := j.Find(ctx)
	for _, schema := range found {
		if tables != nil && !schemas[schema] {
			continue
		}
		rows, err := j.Query(ctx, "SELECT id, name, value FROM "+j.Table(schema))
		if err != nil {
			// Another copy may just have emptied and dropped it.
			if still, failed := j.Find(ctx); failed != nil || slices.Contains(still, schema) {
				return nil, err
			}
		}
		for _, row := range rows {
			_, key, _ := strings.Cut(row[0], "/")
			name := TableName{schema, row[1]}
			if tables == nil {
				entries = append(entries, Entry{name, key, row[2]})
			} else if as, wanted := asked[name]; wanted {
				entries = append(entries, Entry{as, key, row[2]})
			}
		}
	}
	return entries, err
}

// Insert is the statement that adds entries of one schema to a journal that exists.
func (j SQLJournal) Insert(entries ...Entry) string {
	rows := make([]string, len(entries))
	for i, e := range entries {
		rows[i] = "(" + QuoteAll([]string{j.id(e), j.Resolve(e.Table).Name, e.Value}, j.Literal) + ")"
	}
	return "INSERT INTO " + j.Table(j.Resolve(entries[0].Table).Schema) + " (id, name, value) VALUES " + strings.Join(rows, ", ")
}

// Record is Journal.Record. The caller keeps other sessions from doing the same
// meanwhile. Atomically runs the statements that it is given all or not at all.
func (j SQLJournal) Record(ctx context.Context, erase, put []Entry, atomically func(statements []string) error) error {
	found, err := j.Find(ctx)
	if err != nil {
		return err
	}
	gone, added := map[string][]string{}, map[string][]Entry{}
	for _, e := range erase {
		if schema := j.Resolve(e.Table).Schema; slices.Contains(found, schema) {
			gone[schema] = append(gone[schema], "id LIKE "+j.Literal(j.id(e)+"%"))
		}
	}
	for _, e := range put {
		schema := j.Resolve(e.Table).Schema
		gone[schema], added[schema] = append(gone[schema], "id = "+j.Literal(j.id(e))), append(added[schema], e)
	}
	for _, schema := range slices.Sorted(maps.Keys(gone)) {
		const most = 200 // SQLite nests a chain of ORs, up to 1,000 deep
		table, statements := j.Table(schema), []string(nil)
		for some := range slices.Chunk(gone[schema], most) {
			statements = append(statements, "DELETE FROM "+table+" WHERE "+strings.Join(some, " OR "))
		}
		for some := range slices.Chunk(added[schema], most) {
			statements = append(statements, j.Insert(some...))
		}
		if !slices.Contains(found, schema) {
			_, err = j.Query(ctx, "CREATE TABLE "+table+" "+j.Columns)
		}
		if err == nil {
			err = atomically(statements)
		}
		if err == nil && added[schema] == nil {
			err = j.dropIfEmpty(ctx, table)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (j SQLJournal) dropIfEmpty(ctx context.Context, table string) error {
	rows, err := j.Query(ctx, "SELECT 1 FROM "+table+" LIMIT 1")
	if err == nil && len(rows) == 0 {
		_, err = j.Query(ctx, "DROP TABLE "+table)
	}
	return err
}

// Published returns the changes that go with publishing some loads.
func Published(loads []*Load) (erase, put []Entry) {
	for _, load := range loads {
		if erase = append(erase, Entry{Table: load.Name, Key: StagedKey}); load.Receipt != nil {
			put = append(put, *load.Receipt)
		}
	}
	return erase, put
}

// StagingOf returns the StagingPrefix that a hidden table's name starts with, or "".
func StagingOf(name string) string {
	size := len(TableName{}.StagingPrefix())
	if !strings.HasPrefix(name, OwnPrefix) || len(name) < size || strings.Trim(name[len(OwnPrefix):size], "0123456789abcdef") != "" {
		return ""
	}
	return name[:size]
}
