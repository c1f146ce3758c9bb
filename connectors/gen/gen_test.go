package gen

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/zeebo/xxh3"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/flowctl"
)

func openURL(url string) (connectors.Source, error) {
	at, err := connectors.ParseEndpoint(url)
	if err != nil {
		return nil, err
	}
	return Driver.OpenSource(context.Background(), at, connectors.Options{})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func snapshot(url string) (connectors.Reader, connectors.Snapshot) {
	ctx, source := context.Background(), must(openURL(url))
	request := connectors.Request{Tables: must(source.List(ctx)).Tables, Readers: 2}
	return must(source.Reader(ctx)), must(source.Snapshot(ctx, request))
}

func read(t testing.TB, reader connectors.Reader, s connectors.Snapshot, batchBytes int, visit func(*codec.Batch)) {
	out := codec.NewBuilder(t.Context(), flowctl.NewBudget(64<<20), s.Tables[0].Types(), batchBytes, func(b *codec.Batch) error {
		visit(b)
		b.Release()
		return nil
	})
	for _, chunk := range s.Chunks {
		if err := errors.Join(reader.Read(t.Context(), chunk, out), out.Flush()); err != nil {
			t.Fatal(err)
		}
	}
}

// appendRows appends tab-separated text.
func appendRows(text []byte, b *codec.Batch) []byte {
	for row := range b.Rows {
		for i := range b.Columns {
			if b.Columns[i].Marks[row] != codec.Null {
				text = b.Columns[i].AppendText(text, row)
			}
			text = append(text, '\t')
		}
		text[len(text)-1] = '\n'
	}
	return text
}

// digest hashes the rows as text, and checks them against the types.
func digest(t *testing.T, reader connectors.Reader, s connectors.Snapshot, batchBytes int) (sum uint64, rows, size int) {
	var domains []codec.Domain
	for _, c := range s.Tables[0].Columns {
		domains = append(domains, codec.Domain{Type: c.Type, NotNull: c.NotNull})
	}
	hash := xxh3.New()
	read(t, reader, s, batchBytes, func(b *codec.Batch) {
		if _, err := new(codec.Converter).Convert(b, domains); err != nil {
			t.Fatal(err)
		}
		rows, size = rows+b.Rows, size+must(hash.Write(appendRows(nil, b)))
	})
	return hash.Sum64(), rows, size
}

func TestRowsDependOnlyOnShapeAndSeed(t *testing.T) {
	for name := range shapes {
		reader, s := snapshot("gen:" + name + "?rows=101&seed=5")
		want, rows, _ := digest(t, reader, s, 1<<20)
		if rows != 101 {
			t.Errorf("%s has %d rows, want 101", name, rows)
		}
		s.Chunks = []connectors.Chunk{{From: "0", To: "1"}, {From: "1", To: "45"}, {From: "45", To: "101"}}
		if got, _, _ := digest(t, reader, s, 3000); got != want {
			t.Errorf("%s changes with its chunks and batches", name)
		}
		reader, s = snapshot("gen:" + name + "?rows=101&seed=6")
		if got, _, _ := digest(t, reader, s, 1<<20); got == want {
			t.Errorf("%s does not change with its seed", name)
		}
	}
}

func TestLineitemKeysAscendAcrossChunks(t *testing.T) {
	reader, s := snapshot("gen:lineitem?rows=250_101")
	var rows, order, line int64
	read(t, reader, s, 1<<20, func(b *codec.Batch) {
		for row := range b.Rows {
			nextOrder, nextLine := b.Columns[0].Words[row], b.Columns[3].Words[row]
			if !(nextOrder > order && nextLine == 1 || nextOrder == order && nextLine == line+1 && line < 7) {
				t.Fatalf("key (%d, %d) follows (%d, %d)", nextOrder, nextLine, order, line)
			}
			rows, order, line = rows+1, nextOrder, nextLine
		}
	})
	if rows != 250_101 || len(s.Chunks) != 2 {
		t.Errorf("%d rows in %d chunks", rows, len(s.Chunks))
	}
}

func TestLineitemIsAsWideAsTPCH(t *testing.T) {
	reader, s := snapshot("gen:lineitem?rows=1e4")
	if _, rows, size := digest(t, reader, s, 1<<20); rows != 10_000 || size/rows < 118 || size/rows > 132 {
		t.Errorf("%d rows take %d bytes as text", rows, size)
	}
}

func TestNoRows(t *testing.T) {
	reader, s := snapshot("gen:wide?rows=0")
	if _, rows, _ := digest(t, reader, s, 1<<20); rows != 0 || len(s.Tables[0].Columns) != 200 {
		t.Errorf("%d rows of %d columns", rows, len(s.Tables[0].Columns))
	}
}

func TestWrongUsage(t *testing.T) {
	for url, want := range map[string]string{
		"gen:":                 "blobs, lineitem, narrow, text, wide",
		"gen:orders":           "blobs, lineitem, narrow, text, wide",
		"gen:narrow?size=1":    "rows, seed",
		"gen:narrow?rows=":     "whole number",
		"gen:narrow?rows=-1":   "whole number",
		"gen:narrow?rows=1.5":  "whole number",
		"gen:narrow?rows=1e13": "whole number",
		"gen:narrow?seed=x":    "whole number",
	} {
		if _, err := openURL(url); !errors.Is(err, connectors.ErrUsage) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want a usage error with %q", url, err, want)
		}
	}
}

func TestReadEndsWithItsContext(t *testing.T) {
	reader, s := snapshot("gen:narrow")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := reader.Read(ctx, s.Chunks[0], nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestNoAllocationPerRow(t *testing.T) {
	for name, rows := range map[string]int{"lineitem": 20_000, "narrow": 20_000, "wide": 5000, "text": 4000} {
		reader, s := snapshot(fmt.Sprintf("gen:%s?rows=%d", name, rows))
		allocations := testing.AllocsPerRun(1, func() { read(t, reader, s, 8<<20, func(*codec.Batch) {}) })
		if allocations > float64(rows)/100 {
			t.Errorf("%s allocates %v times for %d rows", name, allocations, rows)
		}
	}
}

func BenchmarkRow(b *testing.B) {
	for name := range shapes {
		b.Run(name, func(b *testing.B) {
			reader, s := snapshot(fmt.Sprintf("gen:%s?rows=%d", name, b.N))
			read(b, reader, s, 1<<20, func(*codec.Batch) {})
		})
	}
}
