// Package gen is a source of made-up tables, for trials and benchmarks. A row
// depends only on the shape, the seed and its own number.
package gen

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// Driver serves gen:SHAPE?rows=N&seed=S.
var Driver = connectors.Driver{Schemes: []string{"gen"}, OpenSource: open}

const (
	maxRows = 1e12
	// Chunks grow beyond their shape's size rather than fill memory.
	maxChunks = 1 << 16
)

// shape is one kind of table.
type shape struct {
	columns     []connectors.Column
	primaryKey  []int
	defaultRows int64
	chunkRows   int64
	// write adds the rows numbered from from up to to.
	write func(out *codec.Builder, seed uint64, from, to int64) error
}

var shapes = map[string]*shape{"lineitem": &lineitem, "narrow": &narrow, "wide": &wide, "text": &text, "blobs": &blobs}

// source holds no state of a read, so it is also each of its own readers.
type source struct {
	*shape
	name connectors.TableName
	rows int64
	seed uint64
}

func open(_ context.Context, at connectors.Endpoint, _ connectors.Options) (connectors.Source, error) {
	s := &source{shape: shapes[at.Path], name: connectors.TableName{Name: at.Path}}
	if s.shape == nil {
		return nil, connectors.Usagef("%s is not a shape; write gen:SHAPE?rows=N, with one of %s",
			at, strings.Join(slices.Sorted(maps.Keys(shapes)), ", "))
	}
	err := at.CheckOptions("rows", "seed")
	if err != nil {
		return nil, err
	}
	if s.rows = s.defaultRows; at.Options.Has("rows") {
		text := at.Options.Get("rows")
		if s.rows, err = codec.ParseDecimal([]byte(strings.ReplaceAll(text, "_", "")), 0); err != nil || s.rows < 0 || s.rows > maxRows {
			return nil, connectors.Usagef("%s has rows=%s; give a whole number from 0 to 1e12, such as rows=1000000", at, text)
		}
	}
	if at.Options.Has("seed") {
		text := at.Options.Get("seed")
		if s.seed, err = strconv.ParseUint(text, 10, 64); err != nil {
			return nil, connectors.Usagef("%s has seed=%s; give a whole number that is not negative, such as seed=7", at, text)
		}
	}
	return s, nil
}

func (s *source) List(context.Context) (connectors.Listing, error) {
	return connectors.Listing{Tables: []connectors.TableName{s.name}}, nil
}

func (s *source) Snapshot(_ context.Context, request connectors.Request) (connectors.Snapshot, error) {
	snapshot := connectors.Snapshot{Readers: max(request.Readers, 1)}
	step := max(s.chunkRows, s.rows/maxChunks+1)
	for i, name := range request.Tables {
		if name != s.name {
			return connectors.Snapshot{}, connectors.Usagef("gen:%s has no table %s; its one table is %[1]s", s.name, name)
		}
		snapshot.Tables = append(snapshot.Tables, connectors.Table{
			Name: name, Columns: slices.Clone(s.columns), PrimaryKey: slices.Clone(s.primaryKey), EstimatedRows: s.rows,
		})
		for from := int64(0); from == 0 || from < s.rows; from += step {
			snapshot.Chunks = append(snapshot.Chunks, connectors.Chunk{
				Table: i, From: strconv.FormatInt(from, 10), To: strconv.FormatInt(min(from+step, s.rows), 10),
			})
		}
	}
	return snapshot, nil
}

func (s *source) Reader(context.Context) (connectors.Reader, error) { return s, nil }

func (s *source) Read(ctx context.Context, chunk connectors.Chunk, out *codec.Builder) error {
	from, fromErr := strconv.ParseInt(chunk.From, 10, 64)
	to, toErr := strconv.ParseInt(chunk.To, 10, 64)
	if fromErr != nil || toErr != nil || from < 0 || to > s.rows {
		return fmt.Errorf("gen:%s has no rows from %q to %q", s.name, chunk.From, chunk.To)
	}
	for step := s.chunkRows / 16; from < to; from += step {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := s.write(out, s.seed, from, min(from+step, to)); err != nil {
			return err
		}
	}
	return nil
}

func (s *source) Close() error { return nil }
