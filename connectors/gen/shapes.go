package gen

import (
	"encoding/binary"
	"math"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// narrow is a few numbers, which shows what each row costs.
var narrow = shape{
	columns: []connectors.Column{
		required("id", bigint), required("sensor", integer), required("count", integer), required("reading", double),
	},
	primaryKey: []int{0}, defaultRows: 1_000_000, chunkRows: 1_000_000,
	write: func(out *codec.Builder, seed uint64, from, to int64) error {
		for number := from; number < to; number++ {
			b, row, err := out.Row(0)
			if err != nil {
				return err
			}
			r := newRandom(seed, number)
			c, d := (*[4]codec.Column)(b.Columns), r.draw()
			c[0].Words[row] = number + 1
			c[1].Words[row] = d.between(1, 1000)
			c[2].Words[row] = d.between(0, 999_999)
			c[3].Words[row] = int64(math.Float64bits(float64(d.between(-40_000, 60_000)) / 1000))
		}
		return nil
	},
}

// text is a title and a body of 1 to 16 KB.
var text = shape{
	columns:    []connectors.Column{required("id", bigint), required("title", varchar(80)), required("body", anyText)},
	primaryKey: []int{0}, defaultRows: 10_000, chunkRows: 4000,
	write: func(out *codec.Builder, seed uint64, from, to int64) error {
		for number := from; number < to; number++ {
			r := newRandom(seed, number)
			d := r.draw()
			title, body := int(d.between(20, 80)), int(d.between(1000, 16_000))
			b, row, err := out.Row(title + body + proseSlack)
			if err != nil {
				return err
			}
			b.Columns[0].Words[row] = number + 1
			setProse(b, 1, row, &r, title)
			setProse(b, 2, row, &r, body)
		}
		return nil
	},
}

// blobs is 16 to 240 KiB of random bytes, which nothing can compress.
var blobs = shape{
	columns:    []connectors.Column{required("id", bigint), required("data", anyBytes)},
	primaryKey: []int{0}, defaultRows: 1000, chunkRows: 256,
	write: func(out *codec.Builder, seed uint64, from, to int64) error {
		for number := from; number < to; number++ {
			r := newRandom(seed, number)
			d := r.draw()
			size := int(d.between(16<<10, 240<<10))
			b, row, err := out.Row(size + 8)
			if err != nil {
				return err
			}
			heap, end := b.Heap, len(b.Heap)+size
			for len(heap) < end {
				heap = binary.LittleEndian.AppendUint64(heap, r.next())
			}
			b.Columns[0].Words[row] = number + 1
			b.Columns[1].Words[row] = codec.Span(len(b.Heap), size)
			b.Heap = heap[:end]
		}
		return nil
	},
}
