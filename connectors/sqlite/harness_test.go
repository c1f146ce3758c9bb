package sqlite

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/flowctl"
)

var testOptions = connectors.Options{Memory: 16 << 20, Lanes: 2}

func TestMain(m *testing.M) {
	lockTimeout = 100 * time.Millisecond
	os.Exit(m.Run())
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got\n%v\nwant\n%v", got, want)
	}
}

func fails(t testing.TB, err error, says string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), says) {
		t.Errorf("got error %v, want one that says %q", err, says)
	}
}

func at(path string) connectors.Endpoint { return connectors.Endpoint{Scheme: system, Path: path} }

func newPath(t testing.TB) string { return filepath.Join(t.TempDir(), "a.db") }

// connect opens a file as another program would.
func connect(t testing.TB, path string) *database {
	db, err := openDatabase(context.Background(), path, create)
	must(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func newFile(t testing.TB, script string) string {
	t.Helper()
	path := newPath(t)
	db := connect(t, path)
	must(t, errors.Join(db.Exec("PRAGMA synchronous = OFF; PRAGMA foreign_keys = OFF;"+script), db.Close()))
	return path
}

// query returns rows as the sqlite3 shell prints them.
func query(t testing.TB, path, sql string) string {
	t.Helper()
	db := connect(t, path)
	defer db.Close()
	var rows []string
	must(t, db.each(sql, func(row *sqlite3.Stmt) {
		var fields []string
		for i := range row.ColumnCount() {
			fields = append(fields, row.ColumnText(i))
		}
		rows = append(rows, strings.Join(fields, "|"))
	}))
	return strings.Join(rows, "\n")
}

func filesBeside(t testing.TB, path string) string {
	entries, err := os.ReadDir(filepath.Dir(path))
	must(t, err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return strings.Join(names, " ")
}

// contents is a table and its rows.
type contents struct {
	connectors.Table
	batches []*codec.Batch
}

func (c *contents) builder() *codec.Builder {
	return codec.NewBuilder(context.Background(), flowctl.NewBudget(1<<40), c.Types(), 256<<10, func(b *codec.Batch) error {
		c.batches = append(c.batches, b)
		return nil
	})
}

// String returns the rows in their text forms, with a ~ before Odd values.
func (c *contents) String() string {
	var rows []string
	for _, b := range c.batches {
		for row := range b.Rows {
			var fields []string
			for _, column := range b.Columns {
				switch column.Marks[row] {
				case codec.Null:
					fields = append(fields, "NULL")
				case codec.Odd:
					fields = append(fields, "~"+string(column.Bytes(row)))
				default:
					fields = append(fields, string(column.AppendText(nil, row)))
				}
			}
			rows = append(rows, strings.Join(fields, "|"))
		}
	}
	return strings.Join(rows, "\n")
}

// oneColumn returns table t, with values in the form of contents.String in its column v.
func oneColumn(t testing.TB, kind codec.Type, values ...string) *contents {
	c := &contents{Table: connectors.Table{Name: connectors.TableName{Name: "t"}, Columns: []connectors.Column{{Name: "v", Type: kind}}}}
	out := c.builder()
	for _, text := range values {
		b, row, err := out.Row(len(text) + 64)
		must(t, err)
		var parsed []byte
		switch odd, isOdd := strings.CutPrefix(text, "~"); {
		case text == "NULL":
			b.SetNull(0, row)
		case isOdd:
			b.SetOdd(0, row, []byte(odd))
		case kind.InWords():
			b.Columns[0].Words[row], err = codec.ParseWord(kind, []byte(text))
		default:
			parsed, err = codec.AppendParsed(nil, kind, []byte(text))
			b.SetBytes(0, row, parsed)
		}
		must(t, err)
	}
	must(t, out.Flush())
	return c
}

func requestFor(survey bool, names ...string) connectors.Request {
	request := connectors.Request{Whole: true, Readers: 2, Survey: survey, AsText: func(_ connectors.TableName, column string) bool { return column == "as_text" }}
	for _, name := range names {
		request.Tables = append(request.Tables, connectors.TableName{Name: name})
	}
	return request
}

func snapshotOf(t testing.TB, path string, request connectors.Request) (connectors.Source, connectors.Snapshot) {
	t.Helper()
	source, err := Driver.OpenSource(t.Context(), at(path), testOptions)
	must(t, err)
	t.Cleanup(func() { source.Close() })
	snapshot, err := source.Snapshot(t.Context(), request)
	must(t, err)
	return source, snapshot
}

func readChunk(t testing.TB, source connectors.Source, snapshot connectors.Snapshot, chunk int) (*contents, error) {
	reader, err := source.Reader(t.Context())
	must(t, err)
	c := &contents{Table: snapshot.Tables[snapshot.Chunks[chunk].Table]}
	out := c.builder()
	return c, errors.Join(reader.Read(t.Context(), snapshot.Chunks[chunk], out), out.Flush(), reader.Close())
}

func read(t testing.TB, path, table string) *contents {
	t.Helper()
	source, snapshot := snapshotOf(t, path, requestFor(true, table))
	c, err := readChunk(t, source, snapshot, 0)
	must(t, errors.Join(err, source.Close()))
	return c
}

// converted hands out batches as the engine does.
type converted struct {
	codec.Converter
	batches []*codec.Batch
	domains []codec.Domain
}

func (c *converted) Next(context.Context) (*codec.Batch, error) {
	if len(c.batches) == 0 {
		return nil, nil
	}
	b := c.batches[0]
	c.batches = c.batches[1:]
	return c.Convert(b, c.domains)
}

// stage takes a target up to Publish.
func stage(t testing.TB, path string, mode connectors.Mode, tables ...*contents) (connectors.Target, error) {
	ctx := t.Context()
	target, err := Driver.OpenTarget(ctx, at(path), testOptions)
	must(t, err)
	t.Cleanup(func() { must(t, target.Close()) })
	var names []connectors.TableName
	for _, table := range tables {
		names = append(names, table.Name)
	}
	existing, err := target.Inspect(ctx, names)
	if err != nil {
		return target, err
	}
	var loads []*connectors.Load
	for i, table := range tables {
		loads = append(loads, &connectors.Load{Table: table.Table, Existing: existing[i], Replace: mode == connectors.Replace})
	}
	if _, err := target.Prepare(ctx, loads); err != nil {
		return target, err
	}
	loader, err := target.Loader(ctx)
	must(t, err)
	defer loader.Close()
	for i, table := range tables {
		rows, err := loader.Load(ctx, i, &converted{batches: table.batches, domains: loads[i].Domains})
		if err != nil {
			return target, err
		}
		loads[i].Rows = rows
		for _, b := range table.batches {
			rows -= int64(b.Rows)
		}
		equal(t, rows, 0)
		if err := loader.Finish(ctx, i); err != nil {
			return target, err
		}
	}
	return target, nil
}

func load(t testing.TB, path string, mode connectors.Mode, tables ...*contents) error {
	target, err := stage(t, path, mode, tables...)
	if err == nil {
		err = target.Publish(t.Context())
	}
	return errors.Join(err, target.Close())
}

// series is a table of n rows, numbered by i.
func series(n string) string {
	return "(WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s LIMIT " + n + ") SELECT i FROM s)"
}

func (*converted) Ledger() *connectors.Entry { return nil }
