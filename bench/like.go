package bench

import (
	"context"
	"encoding/binary"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/engine"
)

const (
	likeScheme    = "like"
	sampleMemory  = 32 << 20
	sampleBatches = 8
	keyBytes      = 16
)

// sample is the first rows of a user's table. As a source it repeats them, with
// new values in one column of the key.
type sample struct {
	table   connectors.Table
	batches []*codec.Batch
	// renumbered is that column, or -1.
	renumbered int
	notes      []string
}

func sampleTable(ctx context.Context, e *engine.Engine, at connectors.Endpoint, name string) (*sample, error) {
	feed, err := e.OpenFeed(ctx, at, connectors.Selection{Tables: []string{name}, Readers: 1}, engine.NewRoom(sampleMemory, 1, false))
	if err != nil {
		return nil, fmt.Errorf("--like: %w", err)
	}
	tables := feed.Contents().Tables
	if len(tables) != 1 {
		feed.Close()
		return nil, connectors.Usagef("--like %s matches %d tables; name one", name, len(tables))
	}
	s := &sample{table: tables[0], renumbered: -1}
	// Repeated rows would break a unique key.
	s.table.Indexes = slices.DeleteFunc(s.table.Indexes, func(index connectors.Index) bool { return index.Unique })
	s.table.ForeignKeys, s.table.Checks, s.table.RowFormat = nil, nil, ""
	defer feed.Close()
	stream := func(ctx context.Context, out *connectors.Queue) error {
		return feed.Stream(ctx, connectors.AllRows(1), out)
	}
	err = engine.Pump(ctx, stream, func(ctx context.Context, in *connectors.Queue) error {
		for len(s.batches) < sampleBatches {
			item, _ := in.Pop(ctx)
			if item.Batch == nil {
				break
			}
			s.batches = append(s.batches, item.Batch)
			// A huge next row would wait for the memory that the sample holds.
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, 2*time.Second)
			defer cancel()
		}
		return nil
	})
	if err == nil && len(s.batches) == 0 {
		err = fmt.Errorf("table %s has no rows to take as a model; put a few typical ones in it, or use --shape", name)
	}
	if err != nil {
		s.release()
		return nil, fmt.Errorf("--like: %w", err)
	}
	if at := slices.IndexFunc(s.table.PrimaryKey, func(column int) bool { return canRenumber(s.table.Columns[column]) }); at >= 0 {
		s.renumbered = s.table.PrimaryKey[at]
	} else if len(s.table.PrimaryKey) > 0 {
		s.table.PrimaryKey, s.notes = nil, []string{"the rows have no key, since none of its columns has room for new values"}
	}
	return s, nil
}

// A type that merely travels as text, such as inet, would not take a number.
var anyString = regexp.MustCompile(`(?i)^$|text|char|binary|blob|bytea`)

func canRenumber(c connectors.Column) bool {
	t := c.Type
	return t.Kind == codec.Int && t.Bits >= 32 || t.Kind == codec.UUID ||
		(t.Kind == codec.Text || t.Kind == codec.Bytes) && (t.Length == 0 || t.Length >= keyBytes) && anyString.MatchString(c.Native.Type)
}

func (s *sample) release() {
	for _, b := range s.batches {
		b.Release()
	}
}

// driver serves like://sample?rows=N.
func (s *sample) driver() connectors.Driver {
	return connectors.Driver{
		Schemes: []string{likeScheme},
		OpenSource: func(_ context.Context, at connectors.Endpoint, _ connectors.Options) (connectors.Source, error) {
			rows, err := strconv.Atoi(at.Options.Get("rows"))
			return replay{s, rows}, err
		},
	}
}

// replay is its own reader. Copying batches is so quick that one is enough.
type replay struct {
	*sample
	rows int
}

func (r replay) List(context.Context) (connectors.Listing, error) {
	return connectors.Listing{DefaultSchema: r.table.Name.Schema, Tables: []connectors.TableName{r.table.Name}}, nil
}

func (r replay) Snapshot(context.Context, connectors.Request) (connectors.Snapshot, error) {
	return connectors.Snapshot{Tables: []connectors.Table{r.table}, Chunks: []connectors.Chunk{{}}, Readers: 1}, nil
}

func (r replay) Reader(context.Context) (connectors.Reader, error) { return r, nil }
func (r replay) Close() error                                      { return nil }

func (r replay) Read(_ context.Context, _ connectors.Chunk, out *codec.Builder) error {
	for next, number := 0, 0; number < r.rows; next++ {
		from := r.batches[next%len(r.batches)]
		for row := range min(from.Rows, r.rows-number) {
			number++
			if err := r.copyRow(out, from, row, number); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r replay) copyRow(out *codec.Builder, from *codec.Batch, row, number int) error {
	heap := keyBytes
	for i := range from.Columns {
		if c := &from.Columns[i]; c.OnHeap(row) {
			heap += len(c.Bytes(row))
		}
	}
	b, at, err := out.Row(heap)
	if err != nil {
		return err
	}
	for i := range from.Columns {
		switch c := &from.Columns[i]; {
		case i == r.renumbered:
			setKey(b, i, at, number)
		case c.Marks[row] == codec.Null:
			b.SetNull(i, at)
		case c.Marks[row] == codec.Odd:
			b.SetOdd(i, at, c.Bytes(row))
		case c.OnHeap(row):
			b.SetBytes(i, at, c.Bytes(row))
		default:
			b.Columns[i].Words[at] = c.Words[row]
		}
	}
	return nil
}

// setKey counts upwards, except in a UUID, which is as scattered as real ones.
func setKey(b *codec.Batch, column, row, number int) {
	var key [keyBytes]byte
	switch b.Columns[column].Type.Kind {
	case codec.Int:
		b.Columns[column].Words[row] = int64(number)
		return
	case codec.UUID:
		binary.BigEndian.PutUint64(key[:], uint64(number))
		key = xxh3.Hash128(key[:]).Bytes()
		key[6], key[8] = key[6]&0x0f|0x40, key[8]&0x3f|0x80
	default:
		strconv.AppendInt(key[:0], 1e15+int64(number), 10)
	}
	b.SetBytes(column, row, key[:])
}
