package sqlite

import (
	"errors"
	"strconv"
	"testing"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/flowctl"
)

// lineitems returns a file whose table t is shaped like TPC-H's lineitem.
func lineitems(t testing.TB, rows int) string {
	return newFile(t, `CREATE TABLE t (a INTEGER, b INT, c INT, d INT, e DECIMAL(15,2), f DECIMAL(15,2), g DECIMAL(15,2), h DECIMAL(15,2),
			i CHAR(1), j CHAR(1), k DATE, l DATE, m DATE, n TEXT, o TEXT, p TEXT, PRIMARY KEY (a, d));
		INSERT INTO t SELECT i / 4, i * 7919 % 200000, i * 31 % 10000, i % 4, i % 50, i * 131 % 9999991 / 100.0, i % 11 / 100.0, i % 9 / 100.0,
			char(65 + i * i / 7 % 3), char(70 + i * i / 97 % 2), date(2450000 + i % 2500), date(2450030 + i % 2500), date(2450045 + i % 2500),
			'DELIVER IN PERSO' || (i * i / 89 % 4), 'TRUC' || (i * i / 83 % 7), substr('final deposits sleep quickly above the even ideas', i % 40) FROM `+series(strconv.Itoa(rows)))
}

// readAndDrop reads table t, and returns how many rows it has.
func readAndDrop(t testing.TB, path string) (rows int) {
	source, snapshot := snapshotOf(t, path, requestFor(false, "t"))
	reader, err := source.Reader(t.Context())
	must(t, err)
	out := codec.NewBuilder(t.Context(), flowctl.NewBudget(1<<30), snapshot.Tables[0].Types(), 1<<20, func(b *codec.Batch) error {
		rows += b.Rows
		b.Release()
		return nil
	})
	must(t, errors.Join(reader.Read(t.Context(), snapshot.Chunks[0], out), out.Flush(), source.Close()))
	return rows
}

func TestNoAllocationPerRow(t *testing.T) {
	allocations := func(rows int) (reading, loading float64) {
		path := lineitems(t, rows)
		table := read(t, path, "t")
		return testing.AllocsPerRun(1, func() { equal(t, readAndDrop(t, path), rows) }),
			testing.AllocsPerRun(1, func() { must(t, load(t, newPath(t), connectors.Create, table)) })
	}
	const few, more = 100, 10_000
	fewReading, fewLoading := allocations(few)
	reading, loading := allocations(few + more)
	if reading, loading = (reading-fewReading)/more, (loading-fewLoading)/more; reading > 0.1 || loading > 0.1 {
		t.Errorf("a row takes %.3f allocations to read and %.3f to load", reading, loading)
	}
}

const benchmarkRows = 500_000

func BenchmarkRead(b *testing.B) {
	path := lineitems(b, benchmarkRows)
	for b.Loop() {
		readAndDrop(b, path)
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*benchmarkRows), "ns/row")
}

// BenchmarkLoad interleaves two halves of the table, as two readers would.
func BenchmarkLoad(b *testing.B) {
	table := read(b, lineitems(b, benchmarkRows), "t")
	ordered, half := table.batches, (len(table.batches)+1)/2
	table.batches = nil
	for i := range table.Columns {
		table.Columns[i].Native = connectors.Native{}
	}
	for i := range ordered {
		table.batches = append(table.batches, ordered[i/2+i%2*half])
	}
	for b.Loop() {
		must(b, load(b, newPath(b), connectors.Create, table))
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*benchmarkRows), "ns/row")
}
