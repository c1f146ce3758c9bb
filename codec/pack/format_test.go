package pack

import (
	"bytes"
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/flowctl"
)

// The bytes in this file follow from docs/packing.md, not from the packer.

func fromHex(parts ...string) []byte {
	return must(hex.DecodeString(strings.ReplaceAll(strings.Join(parts, ""), " ", "")))
}

func pack(p *Packer, b *codec.Batch, level Level) []byte {
	packed := p.Pack(b, level, 0)
	defer flowctl.Put(packed)
	return slices.Clone(packed.B)
}

func TestGoldenBytes(t *testing.T) {
	columns := [][]any{{int64(10), int64(20), int64(30)}, {"ab", nil, "c"}}
	b := filled([]codec.Type{bigint, anyText}, 3, func(column, row int) any { return columns[column][row] })
	defer b.Release()
	const header, text = "01 02 03 03", "03  01 00 01 00 02  00 00  01 02 01 00 01  00 616263"
	for level, want := range map[Level][]byte{
		None: fromHex(header, "00 00  01 14 05 00 4051", text),
		Fast: fromHex(header, "00 00  04 14 00 14", strings.Replace(text, "01 02 01 00 01", "04 04 00 01", 1)),
	} {
		if got := pack(new(Packer), b, level); !bytes.Equal(got, want) {
			t.Errorf("level %d: got % x, want % x", level, got, want)
		}
	}
}

// everyEncoding has four rows, and uses each encoding of the format.
var everyEncoding = []struct {
	of     codec.Type
	packed string
	want   []any
}{
	// A dictionary of strings, joined and under S2.
	{anyText, "01 01  00 02  01 00 02 00 e0  00 00 02  01 040000 02047879", []any{"x", "y", "x", "y"}},
	// Scaled numbers, of fixed width.
	{bigint, "00 00  03 c801 c801  01 00 02 00 e4", []any{int64(100), int64(200), int64(300), int64(400)}},
	// Drift by the first column.
	{bigint, "00 02  02 0a  01 02 06 00 310000", []any{int64(5), int64(55), int64(6), int64(56)}},
	// A difference from the second column, with a NULL and an Odd value under zstd.
	{bigint, "02  01 00 02 00 24  03 02 00 01  00 00 06  02 0c0000 28b52ffd2003 190000 4e614e", []any{int64(99), nil, odd("NaN"), int64(399)}},
	// A multiple of the second column, by deltas.
	{bigint, "00 04  03 c801  04 0e 00 02  00 00", []any{int64(7), int64(16), int64(27), int64(40)}},
	// Decimals whose digits are binned: the distances from 10 are 0, -1, 5 and -7.
	{double, "00 00  05 01 00  02 14 01 0b  00 06050a00  00 03  00 00", []any{floatWord(1), floatWord(0.9), floatWord(1.5), floatWord(0.3)}},
	// A dictionary of numbers that the first column predicts.
	{bigint, "00 01  06 02  01 00 01 00 0c  04 12 00 03", []any{int64(9), int64(7), int64(9), int64(7)}},
	// Words, in two passages.
	{anyText, "01 00 01  03 02  01 02 01 00 01  00 612062  01 00 01 00 02" + "  03 01 00 00  00 00", []any{"a b", "a ", "", ""}},
}

func everyEncodingPacked() (packed []byte, types []codec.Type) {
	packed = fromHex("01 08 04 0c")
	for _, c := range everyEncoding {
		packed, types = append(packed, fromHex(c.packed)...), append(types, c.of)
	}
	return packed, types
}

func TestEveryEncodingUnpacks(t *testing.T) {
	packed, types := everyEncodingPacked()
	got, err := unpack(t, new(Unpacker), packed, types)
	if err != nil {
		t.Fatal(err)
	}
	defer got.Release()
	want := filled(types, 4, func(column, row int) any { return everyEncoding[column].want[row] })
	defer want.Release()
	checkEqual(t, got, want)
}

func TestMalformedBatches(t *testing.T) {
	for _, c := range []struct {
		of           codec.Type
		packed, want string
	}{
		{bigint, "02 01 01 00", "version 2"},
		{bigint, "01 02 01 00", "2 columns, and its table has 1"},
		{bigint, "01 01 818004 00", "65537 rows"},
		{bigint, "01 01 01 8180808004", "1073741825 heap bytes"},
		{bigint, "01 01 808004 8080808004", "the limit is 1 GiB"},
		{bigint, "01 01 ffffffffffffffffffff01", "more than 64 bits"},
		{bigint, "01 01 01 00  00 00 00 00  00", "1 bytes follow its end"},
		{bigint, "01 01 01 05  00 00 00 00", "5 heap bytes are missing"},
		{anyText, "01 01 01 00  00 00 00 00", "do not suit the type text"},
		{bigint, "01 01 01 00  02 00 06", "3 is not a mark"},
		{bigint, "01 01 03 00  00 00 04 00 04 00 00 00", "4 is not an encoding"},
		{bigint, "01 01 01 00  00 00 01 00 41", "65 bits"},
		{bigint, "01 01 01 00  00 03 01 00 00", "columns to go back"},
		{bigint, "01 01 01 00  00 03 00 00 00", "not an earlier one"},
		{bigint, "01 01 01 00  00 01 00 01 00 04 00 00", "2 is not a code"},
		{anyText, "01 01 01 01  01 00 00 00 04 00 6162", "more than the 1 bytes"},
		{anyText, "01 01 01 01  01 00 00 00 01", "more than the 1 bytes"},
		{anyText, "01 01 02 01  01 01 00 01 04 00 00 02  00 00 02 00 61", "more heap bytes than its header says"},
		{anyText, "01 01 01 01  01 00 00 00 02  01 050000 ffffffff07", "does not decompress"},
		{anyText, "01 01 01 01  01 00 00 00 02  02 0a0000 28b52ffd0038 030010 61", "does not decompress"},
		{anyText, "01 01 01 00  01 00 01 00 00", "passage is empty"},
		{uuid, "01 01 01 01  01 00 00 00 02 00 61", "a UUID has 1 bytes"},
	} {
		if _, err := unpack(t, new(Unpacker), fromHex(c.packed), []codec.Type{c.of}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.packed, err, c.want)
		}
	}
}

func TestUnpackRefusesASmallBatch(t *testing.T) {
	packed, types := everyEncodingPacked()
	b := newBatch(types, 3, 100)
	defer b.Release()
	if err := new(Unpacker).Unpack(packed, b); err == nil {
		t.Error("four rows went into a batch of three")
	}
}

// samples returns packed batches of the types of everyEncoding.
func samples() (all [][]byte, types []codec.Type) {
	packed, types := everyEncodingPacked()
	all = append(all, packed)
	var p Packer
	for seed := range uint64(8) {
		b := randomBatch(rand.New(rand.NewPCG(seed, 1)), types, 200)
		all = append(all, pack(&p, b, min(Level(seed), Best)))
		b.Release()
	}
	return all, types
}

func TestEveryPrefixIsRefused(t *testing.T) {
	var u Unpacker
	all, types := samples()
	for _, packed := range all[:5] {
		for size := range packed {
			if _, err := unpack(t, &u, packed[:size:size], types); err == nil {
				t.Fatalf("%d of %d bytes were accepted", size, len(packed))
			}
		}
	}
}

// checkAnyInput is quiet unless Unpack accepts what is unsafe or cannot be packed again.
func checkAnyInput(t *testing.T, p *Packer, u *Unpacker, packed []byte, types []codec.Type) (accepted bool) {
	if _, heap, _ := Measure(packed, len(types)); heap > 1<<20 {
		return false
	}
	b, err := unpack(t, u, packed, types)
	if err == nil {
		roundTrip(t, p, u, b, Fast)
		b.Release()
	}
	return err == nil
}

func TestDamagedBatchesAreRefusedOrSafe(t *testing.T) {
	var p Packer
	var u Unpacker
	r := rand.New(rand.NewPCG(4, 0))
	all, types := samples()
	outcomes := map[bool]int{}
	for range 5000 {
		packed := slices.Clone(all[r.IntN(len(all))])
		packed[r.IntN(len(packed))] ^= byte(1 + r.IntN(255))
		outcomes[checkAnyInput(t, &p, &u, packed, types)]++
	}
	if len(outcomes) != 2 {
		t.Errorf("the outcomes were %v", outcomes)
	}
}

func FuzzUnpack(f *testing.F) {
	all, types := samples()
	for _, packed := range all {
		f.Add(packed)
	}
	var p Packer
	var u Unpacker
	f.Fuzz(func(t *testing.T, packed []byte) { checkAnyInput(t, &p, &u, packed, types) })
}
