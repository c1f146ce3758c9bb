package pack

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/flowctl"
)

func TestRoundTrip(t *testing.T) {
	var p Packer
	var u Unpacker
	buffers := flowctl.Outstanding()
	for seed := range uint64(300) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 0))
			rows, columns := r.IntN(1<<r.IntN(13)), r.IntN(26)
			if seed%50 == 0 {
				rows, columns = codec.MaxRows, 4
			}
			b := randomBatch(r, randomTypes(r, columns), rows)
			defer b.Release()
			for level := None; level <= Best; level++ {
				if size := roundTrip(t, &p, &u, b, level); size > b.Size()+b.Size()/1024+100*columns+16 {
					t.Errorf("level %d packs %d bytes into %d", level, b.Size(), size)
				}
			}
		})
	}
	if leaked := flowctl.Outstanding() - buffers; leaked != 0 {
		t.Errorf("%d buffers leaked", leaked)
	}
}

// filled makes a batch whose values are int64 words or strings.
func filled(types []codec.Type, rows int, value func(column, row int) any) *codec.Batch {
	b := newBatch(types, rows, 0)
	for row := range rows {
		for i := range types {
			switch v := value(i, row).(type) {
			case int64:
				b.Columns[i].Words[row] = v
			case string:
				b.SetBytes(i, row, []byte(v))
			case odd:
				b.SetOdd(i, row, []byte(v))
			case nil:
				b.SetNull(i, row)
			}
		}
	}
	b.Rows = rows
	b.Seal()
	return b
}

type odd string

func TestBestFindsEachPattern(t *testing.T) {
	const rows = 20_000
	r := rand.New(rand.NewPCG(1, 0))
	names := make([]string, 64)
	for i := range names {
		names[i] = fmt.Sprintf("%x", r.Uint32())
	}
	// Each column stands after a random key below 256, and has its entropy in bits.
	for name, c := range map[string]struct {
		of    codec.Type
		bits  float64
		value func(row, key int64) any
	}{
		"constant":        {bigint, 0, func(_, _ int64) any { return int64(1 << 50) }},
		"sequence":        {bigint, 0, func(row, _ int64) any { return 1e15 + row*1e6 }},
		"runs":            {bigint, 0.1, func(row, _ int64) any { return row / 500 * 7919 % 1000 }},
		"cycle":           {bigint, 0.2, func(row, _ int64) any { return row * row % 97 * 1234567 }},
		"divisor":         {bigint, 10, func(_, _ int64) any { return 5 + r.Int64N(1024)*1e9 }},
		"few, far apart":  {bigint, 3, func(_, _ int64) any { return extremes[r.IntN(8)] }},
		"near another":    {bigint, 2, func(_, key int64) any { return key + r.Int64N(4) }},
		"multiple":        {bigint, 16, func(_, key int64) any { return key * r.Int64N(1<<16) }},
		"series by key":   {bigint, 3.2, func(row, key int64) any { return key*key*1e9 + row/5000*7 + r.Int64N(3) }},
		"named by key":    {anyText, 0.7, func(_, key int64) any { return names[key%64] }},
		"short decimals":  {double, 20, func(_, _ int64) any { return floatWord(float64(r.Int64N(1<<20)) / 100) }},
		"32-bit decimals": {codec.Type{Kind: codec.Float, Bits: 32}, 16, func(_, _ int64) any { return floatWord(float64(float32(r.Int64N(1<<16)) / 10)) }},
		"words": {anyText, 20, func(_, _ int64) any {
			return names[r.IntN(64)] + " " + names[r.IntN(64)] + " " + names[r.IntN(64)] + " "
		}},
		"mostly NULL": {bigint, 0.2, func(row, _ int64) any { return map[bool]any{true: row}[r.IntN(100) == 0] }},
	} {
		var key int64
		b := filled([]codec.Type{bigint, c.of}, rows, func(column, row int) any {
			if column == 1 {
				return c.value(int64(row), key)
			}
			key = r.Int64N(256)
			return key
		})
		bits := float64(roundTrip(t, new(Packer), new(Unpacker), b, Best))*8/rows - 8
		if b.Release(); bits > c.bits*1.1+0.2 {
			t.Errorf("%s takes %.2f bits a row, want about %v", name, bits, c.bits)
		}
	}
}

func TestMisleadingSampleCostsNoRoom(t *testing.T) {
	const rows = 5000
	r := rand.New(rand.NewPCG(5, 0))
	b := filled([]codec.Type{double}, rows, func(_, _ int) any { return int64(r.Uint64()) })
	defer b.Release()
	for i := range fewValues {
		b.Columns[0].Words[samplePlace(i, fewValues, rows)] = floatWord(1.5)
	}
	for name, level := range levels {
		if size := roundTrip(t, new(Packer), new(Unpacker), b, level); size > b.Size() {
			t.Errorf("%s packs %d bytes into %d", name, b.Size(), size)
		}
	}
}

func TestTextAcrossPassagesAndPieces(t *testing.T) {
	r := rand.New(rand.NewPCG(6, 0))
	prose := func(words int) string {
		var text []byte
		for range words {
			text = fmt.Appendf(text, "%x ", r.IntN(300)*7919)
		}
		return string(text)
	}
	for name, values := range map[string][]string{
		"long values":   {prose(maxPassageWords - 1), "", prose(2*maxPassageWords + 9), "end"},
		"a long word":   {prose(maxPassageWords + 9), strings.Repeat("x", maxWordBytes+1)},
		"repeats":       {strings.Repeat(prose(100), 1000)},
		"only spaces":   {strings.Repeat(" ", 2*maxPassageWords)},
		"a whole piece": {strings.Repeat("x", pieceBytes), "", "y"},
	} {
		t.Run(name, func(t *testing.T) {
			b := filled([]codec.Type{anyText}, len(values), func(_, row int) any { return values[row] })
			defer b.Release()
			for _, level := range levels {
				roundTrip(t, new(Packer), new(Unpacker), b, level)
			}
		})
	}
}

func allocatedBy(work func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

func TestHugeRowIsHeldOnceMore(t *testing.T) {
	const size = 24 << 20
	value := make([]byte, size)
	rand.NewChaCha8([32]byte{}).Read(value)
	copy(value[size-1<<20:], bytes.Repeat([]byte("a few words "), 50_000))
	b := filled([]codec.Type{bigint, anyText, anyText}, 1, func(column, _ int) any { return []any{int64(7), "short", string(value)}[column] })
	defer b.Release()
	for name, level := range levels {
		// The packed row, and the batch that it is unpacked into.
		most := 2*size + 2*int(WorkingBytes(256<<10, level)) + 1<<20
		if allocated := allocatedBy(func() { roundTrip(t, new(Packer), new(Unpacker), b, level) }); allocated > most {
			t.Errorf("%s allocates %d bytes, want at most %d", name, allocated, most)
		}
	}
}

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // pools empty in two steps
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestWorkingBytesBoundsWhatIsKept(t *testing.T) {
	for _, batchBytes := range []int{256 << 10, 1 << 20} {
		r := rand.New(rand.NewPCG(2, 0))
		var packers [Best + 1]*Packer
		var unpackers [Best + 1]*Unpacker
		for level := range packers {
			packers[level], unpackers[level] = new(Packer), new(Unpacker)
		}
		for i := range 15 {
			types := append(randomTypes(r, []int{0, 1, 2, 2, 20}[i%5]), allTypes[i%3])
			b := randomBatch(r, types, min(batchBytes/len(types)/codec.CellBytes, codec.MaxRows))
			for level := range packers {
				roundTrip(t, packers[level], unpackers[level], b, Level(level))
			}
			b.Release()
		}
		for level := range packers {
			withBoth := liveBytes()
			*packers[level] = Packer{}
			withOne := liveBytes()
			*unpackers[level] = Unpacker{}
			packer, unpacker, most := withBoth-withOne, withOne-liveBytes(), WorkingBytes(batchBytes, Level(level))
			if max(packer, unpacker) > most {
				t.Errorf("level %d keeps %d and %d bytes for batches of %d, want at most %d", level, packer, unpacker, batchBytes, most)
			}
		}
	}
}

func TestNoAllocationPerRow(t *testing.T) {
	const rows = 8000
	b := randomBatch(rand.New(rand.NewPCG(3, 0)), allTypes, rows)
	defer b.Release()
	for name, level := range levels {
		var p Packer
		var u Unpacker
		allocations := testing.AllocsPerRun(5, func() {
			packed := p.Pack(b, level, 0)
			defer flowctl.Put(packed)
			rows, heap, _ := Measure(packed.B, len(allTypes))
			into := newBatch(allTypes, rows, heap)
			defer into.Release()
			if err := u.Unpack(packed.B, into); err != nil {
				t.Fatal(err)
			}
		})
		if allocations > rows/200 {
			t.Errorf("%s allocates %v times for a batch", name, allocations)
		}
	}
}
