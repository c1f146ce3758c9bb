package engine

import (
	"context"
	"errors"
	"math/bits"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/codec/digest"
	"github.com/penstock/penstock/connectors"
)

const (
	// A summary has a bucket for about this many rows, between these bounds while it is made.
	bucketRows                = 1000
	leastBuckets, mostBuckets = 256, 1 << 16
	// listedBytes bounds the rows that one comparison lists.
	listedBytes = 8 << 20
)

// mostListed is how many rows of that many fields can be listed.
func mostListed(fields int) int { return listedBytes / (250 + 3*fields) }

// bucketsFor returns a power of two.
func bucketsFor(rows int64) int { return 1 << bits.Len64(uint64(min(rows/bucketRows, mostBuckets-1))) }

// foldBuckets returns that many buckets, each the sum of those with the same low bits.
func foldBuckets(buckets []digest.Sum, count int) []digest.Sum {
	folded := make([]digest.Sum, min(count, len(buckets)))
	for i, sum := range buckets {
		folded[i&(len(folded)-1)] = folded[i&(len(folded)-1)].Plus(sum)
	}
	return folded
}

// summing makes the Summary of one table.
type summing struct {
	connectors.Comparison
	table *connectors.Table

	mu      sync.Mutex
	buckets []digest.Sum
	connectors.Summary
}

func (f *feed) Compare(ctx context.Context, tables []connectors.Comparison) ([]connectors.Summary, error) {
	needs, sums := make(connectors.Needs, len(f.contents.Tables)), make([]*summing, len(f.contents.Tables))
	for _, c := range tables {
		if err := f.checkComparison(c); err != nil {
			return nil, err
		}
		table := &f.contents.Tables[c.Table]
		slices.Sort(c.List)
		needs[c.Table].Rows = true
		sums[c.Table] = &summing{Comparison: c, table: table, buckets: make([]digest.Sum, max(bucketsFor(4*table.EstimatedRows), leastBuckets))}
	}
	err := Pump(ctx, func(ctx context.Context, out *connectors.Queue) error { return f.Stream(ctx, needs, out) },
		func(ctx context.Context, in *connectors.Queue) error {
			var workers sync.WaitGroup
			for range min(runtime.GOMAXPROCS(0), mostDefaultLanes) {
				workers.Go(func() {
					var hashers [3]digest.Hasher
					for item, err := in.Pop(ctx); err == nil; item, err = in.Pop(ctx) {
						if item.Batch != nil {
							sums[item.Table].add(item.Batch, &hashers)
							item.Release()
						}
					}
				})
			}
			workers.Wait()
			return nil
		})
	if err = errors.Join(err, context.Cause(ctx)); err != nil {
		return nil, err
	}
	summaries := make([]connectors.Summary, len(tables))
	for i, c := range tables {
		s := sums[c.Table]
		for _, bucket := range foldBuckets(s.buckets, bucketsFor(s.Rows)) {
			s.Buckets = bucket.Append(s.Buckets)
		}
		summaries[i] = s.Summary
	}
	return summaries, nil
}

// checkComparison refuses one that makes no sense, as one from a caller may.
func (f *feed) checkComparison(c connectors.Comparison) error {
	if c.Table < 0 || c.Table >= len(f.contents.Tables) || len(c.Fields)+len(c.Key) > 2*codec.MaxColumns ||
		slices.ContainsFunc(slices.Concat(c.Fields, c.Key), func(field digest.Field) bool {
			return field.Column < 0 || field.Column >= len(f.contents.Tables[c.Table].Columns) || !field.Type.Valid()
		}) {
		return errors.New("the comparison names what the source lacks")
	}
	return nil
}

func (s *summing) add(b *codec.Batch, hashers *[3]digest.Hasher) {
	rows := hashers[0].Rows(b, s.Fields)
	keys := rows
	if s.Key != nil {
		keys = hashers[1].Rows(b, s.Key)
	}
	var listed []int
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Rows += int64(b.Rows)
	for i, key := range keys {
		bucket := &s.buckets[key.Short()&uint64(len(s.buckets)-1)]
		if *bucket = bucket.Plus(rows[i]); s.List == nil {
			continue
		} else if _, wanted := slices.BinarySearch(s.List, int(key.Short()&uint64(s.Among-1))); wanted {
			if s.Cut = s.Cut || len(s.Listed)+len(listed) == mostListed(len(s.Fields)); !s.Cut {
				listed = append(listed, i)
			}
		}
	}
	first := len(s.Listed)
	for _, i := range listed {
		s.Listed = append(s.Listed, connectors.ListedRow{Key: keys[i], Hash: rows[i], Shown: s.show(b, i)})
	}
	for n := 0; listed != nil && s.Key != nil && n < len(s.Fields); n++ {
		values := hashers[2].Rows(b, s.Fields[n:n+1])
		for at, i := range listed {
			row := &s.Listed[first+at]
			row.Fields = append(row.Fields, byte(values[i].Short()), byte(values[i].Short()>>8))
		}
	}
}

// show spells a row's key or, where it has none, its first values.
func (s *summing) show(b *codec.Batch, row int) string {
	const most = 120
	fields, text := s.Key, ""
	if fields == nil {
		fields = s.Fields
	}
	for _, f := range fields {
		if len(text) > most {
			text += ", ..."
			break
		}
		text += ", " + s.table.Columns[f.Column].Name + " = " + shownValue(&b.Columns[f.Column], row)
	}
	return strings.TrimPrefix(text, ", ")
}
