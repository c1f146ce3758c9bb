package csv

import (
	"fmt"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/penstock/penstock/codec"
)

const lineitemRows = 500_000

// lineitem returns rows like TPC-H's, of about 128 bytes each.
func lineitem() (text []byte) {
	random := rand.New(rand.NewPCG(1, 1))
	n := random.IntN
	pick := func(from ...string) string { return from[n(len(from))] }
	day := func() []byte { return codec.AppendDate(nil, 8036+int64(n(2500))) }
	for i := range lineitemRows {
		comment := "carefully final deposits sleep, blithely ir"[:10+n(34)]
		if len(comment) > 30 {
			comment = `"` + comment + `"`
		}
		text = fmt.Appendf(text, "%d,%d,%d,%d,%d.00,%d.%02d,0.%02d,0.%02d,%s,%s,%s,%s,%s,%s,%s,%s\n",
			1_000_000+i, n(400_000), n(20_000), 1+n(7), 1+n(50), 900+n(100_000), n(100), n(11), n(9), pick("A", "N", "R"), pick("F", "O"),
			day(), day(), day(), pick("DELIVER IN PERSON", "COLLECT COD", "NONE", "TAKE BACK RETURN"), pick("AIR", "REG AIR", "RAIL", "TRUCK"), comment)
	}
	return text
}

func reportRows(b *testing.B, text []byte) {
	b.SetBytes(int64(len(text)))
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/lineitemRows, "ns/row")
}

func BenchmarkRead(b *testing.B) {
	text, r := lineitem(), reading{format: formatOf(b, "header=false"), sample: 1}
	for b.Loop() {
		if _, err := r.each(text, func(batch *codec.Batch) error { batch.Release(); return nil }); err != nil {
			b.Fatal(err)
		}
	}
	reportRows(b, text)
}

func BenchmarkWrite(b *testing.B) {
	text, r := lineitem(), reading{format: formatOf(b, "header=false"), sample: 1}
	var batches []*codec.Batch
	table, err := r.each(text, func(batch *codec.Batch) error {
		b.Cleanup(batch.Release)
		batches = append(batches, batch)
		return nil
	})
	for err == nil && b.Loop() {
		err = write(r.format, io.Discard, table.names(), batches...)
	}
	if err != nil {
		b.Fatal(err)
	}
	reportRows(b, text)
}
