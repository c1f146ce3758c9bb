package mysql

import (
	"fmt"
	"testing"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors/gen"
	"github.com/penstock/penstock/flowctl"
	"github.com/penstock/penstock/internal/testdb"
)

func lineitem(t testing.TB, rows int) *data {
	source, snapshot := snapshotOf(t, gen.Driver, fmt.Sprint("gen:lineitem?rows=", rows), 1, "lineitem")
	return must(readAll(t, source, snapshot))[0]
}

func TestNoAllocationPerRow(t *testing.T) {
	const rows = 30_000
	db, d := testdb.MariaDB(t), lineitem(t, rows)
	d.PrimaryKey = nil // as the rows are loaded twice
	check := func(what string, run func()) {
		if perRow := testing.AllocsPerRun(1, run) / rows; perRow > 0.02 {
			t.Errorf("%s allocates %.3f times a row", what, perRow)
		}
	}
	for _, method := range methodsOf(t, db) {
		l := must(prepare(t, db.URL, how{method, true}, d))
		loader := must(l.Loader(t.Context()))
		check(method, func() { must(loader.Load(t.Context(), 0, &converted{batches: d.batches, domains: l.loads[0].Domains})) })
		loader.Close()
		l.Close()
	}
	mustLoad(t, db, how{}, d)
	source, snapshot := snapshotOf(t, Driver, db.URL, 1, "lineitem")
	reader := must(source.Reader(t.Context()))
	out := codec.NewBuilder(t.Context(), flowctl.NewBudget(1<<30), d.Types(), 1<<20, func(b *codec.Batch) error {
		b.Release()
		return nil
	})
	defer out.Discard()
	check("reading", func() { wantEqual(t, reader.Read(t.Context(), snapshot.Chunks[0], out), nil) })
	wantEqual(t, read(t, db, "lineitem")[0].texts(), d.texts())
}

func BenchmarkLoad(b *testing.B) {
	const rows = 500_000
	server := must(testdb.StartMariaDB(testdb.Options{Durable: true, Args: []string{"--local-infile"}}))
	defer server.Stop()
	db, d := server.Database(b), lineitem(b, rows)
	for _, method := range methodsOf(b, db) {
		b.Run(method, func(b *testing.B) {
			for b.Loop() {
				if err := load(b, db, how{method, true}, d); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.N)*rows/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
