package mysql

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/flowctl"
	"github.com/penstock/penstock/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

// These are for the tests that copy through the engine, which imports this package.
var (
	WantRows, WantEqual, SetGlobal            = wantRows, wantEqual, setGlobal
	IsMariaDB, DatabaseOf, MethodsOf, Numbers = isMariaDB, databaseOf, methodsOf, numbers
)

var roomy = connectors.Options{Memory: 64 << 20, Lanes: 4}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func isMariaDB(db *testdb.DB) bool {
	return strings.Contains(db.Query("SELECT @@version")[0][0], "MariaDB")
}

func databaseOf(db *testdb.DB) string { return db.URL[strings.LastIndex(db.URL, "/")+1:] }

// methodsOf returns the load paths that a database's server has.
func methodsOf(t testing.TB, db *testdb.DB) []string {
	if isMariaDB(db) {
		return Driver.Methods
	}
	setGlobal(t, db, "local_infile", "1")
	return Driver.Methods[1:]
}

// setGlobal changes a server's setting for the rest of the test.
func setGlobal(t testing.TB, db *testdb.DB, name, value string) {
	old := db.Query("SELECT @@global." + name)[0][0]
	if strings.Trim(old, "0123456789") != "" {
		old = literal(old)
	}
	db.Admin().Exec("SET GLOBAL " + name + " = " + value)
	t.Cleanup(func() { db.Admin().Exec("SET GLOBAL " + name + " = " + old) })
}

func wantRows(t *testing.T, db *testdb.DB, sql, want string) {
	t.Helper()
	var lines []string
	for _, row := range db.Query(sql) {
		lines = append(lines, strings.Join(row, "|"))
	}
	if got := strings.Join(lines, "\n"); got != want {
		t.Errorf("%s\ngot  %q\nwant %q", sql, got, want)
	}
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got the error %v, want one with %q", err, words)
	}
}

func wantEqual(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %.2000s\nwant %.2000s", fmt.Sprintf("%#v", got), fmt.Sprintf("%#v", want))
	}
}

// data is a table and all its rows.
type data struct {
	connectors.Table
	batches []*codec.Batch
}

func (d *data) builder(t testing.TB) *codec.Builder {
	return codec.NewBuilder(t.Context(), flowctl.NewBudget(1<<32), d.Types(), 1<<20, func(b *codec.Batch) error {
		d.batches = append(d.batches, b)
		t.Cleanup(b.Release)
		return nil
	})
}

// texts returns the rows in the text forms of package codec.
func (d *data) texts() (rows [][]string) {
	for _, b := range d.batches {
		for row := range b.Rows {
			var texts []string
			for _, c := range b.Columns {
				if texts = append(texts, "NULL"); c.Marks[row] != codec.Null {
					texts[len(texts)-1] = string(c.AppendText(nil, row))
				}
			}
			rows = append(rows, texts)
		}
	}
	return rows
}

// textData returns a table of text, which the target's domains parse.
func textData(t *testing.T, name string, columns string, rows ...[]string) *data {
	d := &data{Table: connectors.Table{Name: connectors.TableName{Name: name}}}
	for column := range strings.FieldsSeq(columns) {
		d.Columns = append(d.Columns, connectors.Column{Name: column, Type: codec.Type{Kind: codec.Text}})
	}
	out := d.builder(t)
	for _, values := range rows {
		b, row, _ := out.Row(len(strings.Join(values, "")))
		for i, value := range values {
			b.SetBytes(i, row, []byte(value))
		}
	}
	out.Flush()
	return d
}

func snapshotOf(t testing.TB, driver connectors.Driver, url string, readers int, names ...string) (connectors.Source, connectors.Snapshot) {
	t.Helper()
	source := must(driver.OpenSource(t.Context(), must(connectors.ParseEndpoint(url)), roomy))
	t.Cleanup(func() { source.Close() })
	request := connectors.Request{Readers: readers}
	for _, name := range names {
		request.Tables = append(request.Tables, connectors.TableName{Name: name})
	}
	return source, must(source.Snapshot(t.Context(), request))
}

// readAll deals the chunks round the snapshot's readers, and closes the source.
func readAll(t testing.TB, source connectors.Source, snapshot connectors.Snapshot) (tables []*data, err error) {
	defer source.Close()
	var readers []connectors.Reader
	for range snapshot.Readers {
		readers = append(readers, must(source.Reader(t.Context())))
	}
	for _, table := range snapshot.Tables {
		tables = append(tables, &data{Table: table})
	}
	for i, chunk := range snapshot.Chunks {
		out := tables[chunk.Table].builder(t)
		if err := readers[i%len(readers)].Read(t.Context(), chunk, out); err != nil {
			out.Discard()
			return nil, err
		}
		out.Flush()
	}
	return tables, nil
}

func read(t testing.TB, db *testdb.DB, names ...string) []*data {
	t.Helper()
	source, snapshot := snapshotOf(t, Driver, db.URL, 1, names...)
	return must(readAll(t, source, snapshot))
}

// converted is a run of batches, as the engine would give them.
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

// loading is a target that is prepared for some tables.
type loading struct {
	connectors.Target
	connectors.Prepared
	tables []*data
	loads  []*connectors.Load
}

type how struct {
	method  string
	replace bool
}

func prepare(t testing.TB, url string, h how, tables ...*data) (l *loading, err error) {
	options := roomy
	options.Method, l = h.method, &loading{tables: tables}
	if l.Target, err = Driver.OpenTarget(t.Context(), must(connectors.ParseEndpoint(url)), options); err != nil {
		return nil, err
	}
	var names []connectors.TableName
	for _, d := range tables {
		names = append(names, d.Name)
	}
	found, err := l.Inspect(t.Context(), names)
	if err == nil {
		for i, d := range tables {
			l.loads = append(l.loads, &connectors.Load{Table: d.Table, Existing: found[i], Replace: h.replace && found[i] != nil})
		}
		l.Prepared, err = l.Prepare(t.Context(), l.loads)
	}
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (l *loading) fill(ctx context.Context) error {
	loader := must(l.Loader(ctx))
	defer loader.Close()
	for i, d := range l.tables {
		var err error
		if l.loads[i].Rows, err = loader.Load(ctx, i, &converted{batches: d.batches, domains: l.loads[i].Domains}); err != nil {
			return err
		}
		if err := loader.Finish(ctx, i); err != nil {
			return err
		}
	}
	return nil
}

func load(t testing.TB, db *testdb.DB, h how, tables ...*data) error {
	l, err := prepare(t, db.URL, h, tables...)
	if err != nil {
		return err
	}
	if err = l.fill(t.Context()); err == nil {
		err = l.Publish(t.Context())
	}
	return errors.Join(err, l.Close())
}

func mustLoad(t *testing.T, db *testdb.DB, h how, tables ...*data) {
	t.Helper()
	if err := load(t, db, h, tables...); err != nil {
		t.Fatalf("%+v: %v", h, err)
	}
}

// numbers is a query for the integers n from 0 up to count.
func numbers(count int) string {
	const digits = "(SELECT 0 d UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 UNION SELECT 5 UNION SELECT 6 UNION SELECT 7)"
	from, sum := digits+" d1", "d1.d"
	for place := 8; place < count; place *= 8 {
		from, sum = fmt.Sprintf("%s, %s d%d", from, digits, place), fmt.Sprintf("%s + %d * d%[2]d.d", sum, place)
	}
	return fmt.Sprintf("(SELECT %s n FROM %s HAVING n < %d ORDER BY n) numbers", sum, from, count)
}

// session returns a connection that lasts as long as the test.
func session(t *testing.T, db *testdb.DB) *conn {
	c := must(must(parseAddress(must(connectors.ParseEndpoint(db.URL)))).connect(t.Context()))
	t.Cleanup(c.close)
	return c
}

func (*converted) Ledger() *connectors.Entry { return nil }
