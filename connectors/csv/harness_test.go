package csv

import (
	"bytes"
	"context"
	"io"
	"math"
	"strings"
	"testing"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/flowctl"
)

// null stands for NULL among the text forms of values.
const null = "<null>"

func formatOf(t testing.TB, options string) Format {
	t.Helper()
	f, err := NewFormat(',', connectors.ParsePath("t.csv?"+options).Options)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// reading is how a test reads a file.
type reading struct {
	format                          Format
	sample                          int64 // 0 is the whole file
	batchBytes                      int   // 0 is 1 MiB
	limit                           int64
	asText, keepsInvalid, setsAside bool
	afterReject                     error
}

type contents struct {
	columns []connectors.Column
	notes   []string
	rows    [][]string
	rejects []connectors.Reject
}

func (r reading) each(text []byte, emit func(*codec.Batch) error) (c contents, err error) {
	if r.sample == 0 {
		r.sample = math.MaxInt64
	}
	if r.batchBytes == 0 {
		r.batchBytes = 1 << 20
	}
	ctx, table := context.Background(), &Table{Name: "t", Limit: r.limit, KeepInvalidText: r.keepsInvalid}
	if r.setsAside {
		table.Reject = func(reject connectors.Reject) error {
			c.rejects = append(c.rejects, reject)
			return r.afterReject
		}
	}
	file, err := table.Sample(ctx, r.format, "t.csv", bytes.NewReader(text), r.sample)
	if err != nil {
		return c, err
	}
	if c.columns, c.notes, err = table.Settle(func(string) bool { return r.asText }); err != nil {
		return c, err
	}
	types := (&connectors.Table{Columns: c.columns}).Types()
	err = file.Read(ctx, bytes.NewReader(text), func() {}, codec.NewBuilder(ctx, flowctl.NewBudget(1<<30), types, r.batchBytes, emit), 3)
	return c, err
}

func (r reading) read(text string) (contents, error) {
	var rows [][]string
	c, err := r.each([]byte(text), func(b *codec.Batch) error {
		defer b.Release()
		for row := range b.Rows {
			values := make([]string, len(b.Columns))
			for i := range b.Columns {
				if values[i] = null; b.Columns[i].Marks[row] != codec.Null {
					values[i] = string(b.Columns[i].AppendText(nil, row))
				}
			}
			rows = append(rows, values)
		}
		return nil
	})
	c.rows = rows
	return c, err
}

// String is the header and the rows, with | between values and / between rows.
func (c contents) String() string {
	lines := []string{strings.Join(c.names(), "|")}
	for _, row := range c.rows {
		lines = append(lines, strings.Join(row, "|"))
	}
	return strings.Join(lines, " / ")
}

func (c contents) names() []string {
	return (&connectors.Table{Columns: c.columns}).ColumnNames(strings.Clone)
}

// run is batches that stay their maker's.
type run []*codec.Batch

func (r *run) Next(context.Context) (b *codec.Batch, _ error) {
	if len(*r) > 0 {
		b, *r = (*r)[0], (*r)[1:]
	}
	return b, nil
}

// batchOf parses rows of text forms as those types.
func batchOf(t testing.TB, types []codec.Type, rows [][]string) *codec.Batch {
	t.Helper()
	b, err := codec.NewBatch(t.Context(), flowctl.NewBudget(1<<30), types, len(rows), 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Release)
	for row, values := range rows {
		for i, value := range values {
			var parsed []byte
			if value == null {
				b.SetNull(i, row)
			} else if types[i].InWords() {
				b.Columns[i].Words[row], err = codec.ParseWord(types[i], []byte(value))
			} else {
				parsed, err = codec.AppendParsed(nil, types[i], []byte(value))
				b.SetBytes(i, row, parsed)
			}
			if err != nil {
				t.Fatalf("%q %v", value, err)
			}
		}
	}
	b.Rows = len(rows)
	b.Seal()
	return b
}

func write(f Format, to io.Writer, names []string, batches ...*codec.Batch) error {
	w, err := f.NewWriter(names)
	if err == nil {
		_, err = w.Write(context.Background(), to, (*run)(&batches), 3)
	}
	return err
}

func wantError(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Fatalf("got error %v, want one with %q", err, word)
		}
	}
}

func (*run) Ledger() *connectors.Entry { return nil }
