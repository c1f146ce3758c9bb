package gen

import (
	"fmt"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/codec/pack"
	"github.com/penstock/penstock/flowctl"
)

// The shapes are the yardstick of packing, which cannot import them itself.

func TestPackingBeatsCompressedText(t *testing.T) {
	encoder := must(zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1)))
	for url, least := range map[string]float64{
		"gen:lineitem?rows=20000": 2, "gen:narrow?rows=20000": 1.5, "gen:wide?rows=1500": 1.3,
		"gen:text?rows=200": 1.2, "gen:blobs?rows=10": 1,
	} {
		var packer pack.Packer
		var text []byte
		packed := 0
		reader, s := snapshot(url)
		read(t, reader, s, 4<<20, func(b *codec.Batch) {
			buffer := packer.Pack(b, pack.Best, 0)
			defer flowctl.Put(buffer)
			packed, text = packed+len(buffer.B), appendRows(text, b)
		})
		if ratio := float64(len(encoder.EncodeAll(text, nil))) / float64(packed); ratio < least {
			t.Errorf("%s packs %.2f times smaller than its text under zstd, want %v", url, ratio, least)
		}
	}
}

// BenchmarkPacking counts rows, in batches of 1 MiB.
func BenchmarkPacking(b *testing.B) {
	for _, url := range []string{"lineitem?rows=20000", "narrow?rows=1e5", "wide?rows=2000", "text?rows=500", "blobs?rows=30"} {
		var batch *codec.Batch
		reader, s := snapshot("gen:" + url)
		read(b, reader, s, 1<<20, func(next *codec.Batch) {
			if batch == nil || next.Rows > batch.Rows {
				batch = next
				batch.Retain()
			}
		})
		for level, levelName := range []string{pack.None: "none", pack.Fast: "fast", pack.Best: "best"} {
			var packer pack.Packer
			var unpacker pack.Unpacker
			name, packed := fmt.Sprint(s.Tables[0].Name, "/", levelName), packer.Pack(batch, pack.Level(level), 0)
			b.Run(name+"/pack", func(b *testing.B) {
				for rows := 0; rows < b.N; rows += batch.Rows {
					flowctl.Put(packer.Pack(batch, pack.Level(level), 0))
				}
				b.ReportMetric(float64(len(packed.B))/float64(batch.Rows), "bytes/row")
			})
			b.Run(name+"/unpack", func(b *testing.B) {
				budget, types := flowctl.NewBudget(64<<20), s.Tables[0].Types()
				for done := 0; done < b.N; done += batch.Rows {
					rows, heap, _ := pack.Measure(packed.B, len(types))
					into := must(codec.NewBatch(b.Context(), budget, types, rows, heap))
					if err := unpacker.Unpack(packed.B, into); err != nil {
						b.Fatal(err)
					}
					into.Release()
				}
			})
		}
	}
}
