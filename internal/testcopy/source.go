package testcopy

import (
	"context"
	"fmt"
	"strconv"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

const chunkRows = 1000

// source is its own reader.
type source struct {
	*Memory
	chosen []*Table
}

func (s *source) List(context.Context) (connectors.Listing, error) {
	listing := connectors.Listing{DefaultSchema: "main"}
	for _, name := range s.Names() {
		listing.Tables = append(listing.Tables, s.Table(name).Name)
	}
	return listing, nil
}

func (s *source) Snapshot(_ context.Context, request connectors.Request) (connectors.Snapshot, error) {
	snapshot := connectors.Snapshot{Readers: request.Readers}
	for i, name := range request.Tables {
		t := s.Table(name.String())
		s.chosen, snapshot.Tables = append(s.chosen, t), append(snapshot.Tables, t.Table)
		for from := 0; from < len(t.Rows); from += chunkRows {
			snapshot.Chunks = append(snapshot.Chunks, connectors.Chunk{Table: i, From: strconv.Itoa(from)})
		}
	}
	return snapshot, nil
}

func (s *source) Reader(context.Context) (connectors.Reader, error) { return s, nil }
func (s *source) Close() error                                      { return nil }

func (s *source) Read(ctx context.Context, chunk connectors.Chunk, out *codec.Builder) error {
	rows := s.chosen[chunk.Table].Rows
	from, _ := strconv.Atoi(chunk.From)
	for _, values := range rows[from:min(from+chunkRows, len(rows))] {
		if err := s.step(ctx, BeforeRow); err != nil {
			return err
		}
		heap := 0
		for _, value := range values {
			heap += len(value)
		}
		b, row, err := out.Row(heap)
		if err != nil {
			return err
		}
		for i, value := range values {
			if err := set(b, i, row, value); err != nil {
				return fmt.Errorf("the test's value %q %w", value, err)
			}
		}
	}
	return nil
}

func set(b *codec.Batch, column, row int, value string) (err error) {
	switch c := &b.Columns[column]; {
	case value == Null:
		b.SetNull(column, row)
	case c.Type.InWords():
		c.Words[row], err = codec.ParseWord(c.Type, []byte(value))
	default:
		start := len(b.Heap)
		b.Heap, err = codec.AppendParsed(b.Heap, c.Type, []byte(value))
		c.Words[row] = codec.Span(start, len(b.Heap)-start)
	}
	return err
}
