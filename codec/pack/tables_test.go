package pack

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/flowctl"
)

var (
	levels = map[string]Level{"none": None, "fast": Fast, "best": Best}

	bigint  = codec.Type{Kind: codec.Int, Bits: 64}
	double  = codec.Type{Kind: codec.Float, Bits: 64}
	anyText = codec.Type{Kind: codec.Text}
	uuid    = codec.Type{Kind: codec.UUID}

	allTypes = []codec.Type{
		bigint, double, anyText, uuid, {Kind: codec.Bool}, {Kind: codec.Int, Bits: 64, Unsigned: true},
		{Kind: codec.Float, Bits: 32}, {Kind: codec.Decimal, Precision: 12, Scale: 2}, {Kind: codec.Decimal},
		{Kind: codec.Bytes}, {Kind: codec.Date}, {Kind: codec.Time, Scale: 6}, {Kind: codec.Timestamp, Scale: 6},
		{Kind: codec.Instant}, {Kind: codec.JSON},
	}
	extremes = []int64{
		0, 1, -1, math.MinInt64, math.MaxInt64, math.MinInt64 + 1, 1 << 62, -1 << 62, 1 << 32,
		floatWord(math.NaN()), floatWord(math.Inf(-1)), floatWord(math.MaxFloat64),
	}
)

func floatWord(f float64) int64 { return int64(math.Float64bits(f)) }

func newBatch(types []codec.Type, rows, heap int) *codec.Batch {
	return must(codec.NewBatch(context.Background(), flowctl.NewBudget(2<<30), types, rows, heap))
}

func typesOf(b *codec.Batch) (types []codec.Type) {
	for _, c := range b.Columns {
		types = append(types, c.Type)
	}
	return types
}

// wordPattern picks one of the patterns that the encodings look for. other is
// an earlier column, or all 0.
func wordPattern(r *rand.Rand, t codec.Type, other func(row int) int64) func(row int) int64 {
	base, step := extremes[r.IntN(len(extremes))], r.Int64()>>r.IntN(64)
	small := func() int64 { return r.Int64N(1000) }
	if t.Kind == codec.Float && r.IntN(3) > 0 {
		scale := math.Pow10(r.IntN(6))
		return func(int) int64 {
			if t.Bits == 32 {
				return floatWord(float64(float32(float64(small()) / scale)))
			}
			return floatWord(float64(r.Int64N(1e6)-1000) / scale)
		}
	}
	patterns := []func(row int) int64{
		func(int) int64 { return base },
		func(int) int64 { return int64(r.Uint64()) },
		func(int) int64 { return int64(r.Uint64()) >> r.IntN(64) },
		func(int) int64 { return extremes[r.IntN(len(extremes))] },
		func(int) int64 { return base + small()*step },
		func(int) int64 { return r.Int64N(50) * 100 },
		func(int) int64 { return r.Int64N(step | 1) },
		func(row int) int64 { return base + int64(row/7)*step },
		func(row int) int64 { return int64(row * row % 61) },
		func(row int) int64 { return other(row) + small() },
		func(row int) int64 { return other(row) / 100 * r.Int64N(1e6) },
		func(row int) int64 { return other(row) * other(row) * step },
		func(row int) int64 { return other(row)*other(row)*step + int64(row) },
	}
	return patterns[r.IntN(len(patterns))]
}

func stringPattern(r *rand.Rand, t codec.Type, word func(row int) int64) func(row int) []byte {
	if t.Kind == codec.UUID {
		return func(row int) []byte { return fmt.Appendf(nil, "%016x", uint64(word(row))) }
	}
	patterns := []func(row int) []byte{
		func(row int) []byte { return fmt.Append(nil, word(row)) },
		func(row int) []byte { return make([]byte, word(row)&15) },
		func(int) (text []byte) {
			for range r.IntN(12) {
				text = fmt.Appendf(text, "%.*s ", r.IntN(8), "penstockwater"[r.IntN(6):])
			}
			return text[:len(text)-r.IntN(min(len(text), 2)+1)]
		},
		func(int) (noise []byte) {
			for range r.IntN(40) {
				noise = append(noise, byte(r.Uint32()))
			}
			return noise
		},
	}
	return patterns[r.IntN(len(patterns))]
}

// randomBatch has columns of any type and pattern, some with strays and marks.
func randomBatch(r *rand.Rand, types []codec.Type, rows int) *codec.Batch {
	b := newBatch(types, rows, 0)
	meant := make([][]int64, len(types))
	for i, t := range types {
		meant[i] = make([]int64, rows)
		other := meant[r.IntN(max(i, 1))]
		word := wordPattern(r, t, func(row int) int64 { return other[row] })
		text := stringPattern(r, t, func(row int) int64 { return meant[i][row] })
		odds := func() float64 { return []float64{0, 0, 0, 0, 0, 0.002, 0.01, 0.01, 0.4, 1}[r.IntN(10)] }
		nulls, odd, strays := odds(), odds()*odds(), odds()/10
		for row := range rows {
			if meant[i][row] = word(row); r.Float64() < strays {
				meant[i][row] = extremes[r.IntN(len(extremes))]
			}
			switch {
			case r.Float64() < nulls:
				b.SetNull(i, row)
			case r.Float64() < odd:
				b.SetOdd(i, row, text(row))
			case t.InWords():
				b.Columns[i].Words[row] = meant[i][row]
			default:
				b.SetBytes(i, row, text(row))
			}
		}
	}
	b.Rows = rows
	b.Seal()
	return b
}

func randomTypes(r *rand.Rand, columns int) (types []codec.Type) {
	for range columns {
		types = append(types, allTypes[r.IntN(len(allTypes))])
	}
	return types
}

// unpack checks that whatever is accepted is safe to use.
func unpack(t testing.TB, u *Unpacker, packed []byte, types []codec.Type) (*codec.Batch, error) {
	rows, heap, err := Measure(packed, len(types))
	if err != nil {
		return nil, err
	}
	b := newBatch(types, rows, heap)
	if err := u.Unpack(packed, b); err != nil {
		b.Release()
		return nil, err
	}
	total := 0
	for i := range b.Columns {
		c := &b.Columns[i]
		var seen [codec.Odd + 1]bool
		for row, mark := range c.Marks {
			seen[mark] = true
			if word := c.Words[row]; mark == codec.Null && word != 0 {
				t.Fatalf("a NULL has the word %d", word)
			} else if mark == codec.Odd || mark == codec.Present && !c.Type.InWords() {
				total += len(spanBytes(c.Heap[:len(c.Heap):len(c.Heap)], word))
			}
		}
		if c.HasNull != seen[codec.Null] || c.HasOdd != seen[codec.Odd] || len(c.Words) != rows {
			t.Fatalf("column %d misstates its marks or rows", i)
		}
	}
	if b.Rows != rows || len(b.Heap) > heap || total != heap {
		t.Fatalf("measured %d rows and %d bytes, got %d rows and %d bytes in a heap of %d", rows, heap, b.Rows, total, len(b.Heap))
	}
	return b, nil
}

func checkEqual(t testing.TB, got, want *codec.Batch) {
	t.Helper()
	if got.Rows != want.Rows {
		t.Fatalf("got %d rows, want %d", got.Rows, want.Rows)
	}
	for i := range want.Columns {
		g, w := &got.Columns[i], &want.Columns[i]
		for row, mark := range w.Marks {
			same := g.Marks[row] == mark
			if same && mark == codec.Present && w.Type.InWords() {
				same = g.Words[row] == w.Words[row]
			} else if same && mark != codec.Null {
				same = bytes.Equal(g.Bytes(row), w.Bytes(row))
			}
			if !same {
				t.Fatalf("column %d (%s) differs in row %d", i, w.Type, row)
			}
		}
	}
}

// roundTrip returns the packed size.
func roundTrip(t testing.TB, p *Packer, u *Unpacker, b *codec.Batch, level Level) int {
	t.Helper()
	const headroom = 5
	packed := p.Pack(b, level, headroom)
	defer flowctl.Put(packed)
	got, err := unpack(t, u, packed.B[headroom:], typesOf(b))
	if err != nil {
		t.Fatal(err)
	}
	defer got.Release()
	checkEqual(t, got, b)
	return len(packed.B) - headroom
}
