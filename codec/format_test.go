package codec

import (
	"bytes"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func TestWordsRoundTripThroughText(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 0))
	signed := func(bits int) func() int64 {
		return func() int64 { return int64(r.Uint64()) >> (64 - bits + r.IntN(bits)) }
	}
	for name, draw := range map[string]func() int64{
		"boolean": func() int64 { return r.Int64N(2) }, "bigint": signed(64), "uint64": signed(64),
		"decimal(18,0)": signed(60), "decimal(18,5)": signed(60), "decimal(18,18)": signed(60),
		"date": signed(32), "time": signed(62), "timestamp": signed(63), "timestamptz": signed(63),
		"double": signed(64),
		"real":   func() int64 { return int64(math.Float64bits(float64(math.Float32frombits(r.Uint32())))) },
	} {
		of := typeNamed(name)
		for range 20_000 {
			word := draw()
			text := AppendWord(nil, of, word)
			got, err := ParseWord(of, text)
			if string(text) == "NaN" && math.IsNaN(math.Float64frombits(uint64(got))) {
				continue
			}
			if err != nil || got != word {
				t.Fatalf("%s: %d prints as %s, which reads as %d, %v", name, word, text, got, err)
			}
		}
	}
}

func TestHeapValuesRoundTripThroughText(t *testing.T) {
	r := rand.NewChaCha8([32]byte{3})
	for _, name := range []string{"bytes", "uuid", "text", "json"} {
		for size := range 100 {
			if name == "uuid" {
				size = 16
			}
			c := Column{Type: typeNamed(name), Words: []int64{Span(0, size)}, Marks: []Mark{Present}, Heap: make([]byte, size)}
			r.Read(c.Heap)
			if got, err := AppendParsed(nil, c.Type, c.AppendText(nil, 0)); err != nil || !bytes.Equal(got, c.Heap) {
				t.Fatalf("%s: %x reads back as %x, %v", name, c.Heap, got, err)
			}
		}
	}
}

func TestMomentsPrintAsInTimePackage(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 0))
	for range 20_000 {
		micros := Days(0, 1, 1)*Day + r.Int64N(3_650_000*Day)
		micros -= micros % pow10[r.IntN(9)]
		want := time.UnixMicro(micros).UTC().Format(time.RFC3339Nano)
		if got := AppendWord(nil, typeNamed("timestamptz"), micros); string(got) != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}

// Each case is a type, a spelling, and its text form or why it is refused.
func TestSpellings(t *testing.T) {
	for _, c := range [][3]string{
		{"boolean", "YES", "true"}, {"boolean", "off", "false"}, {"boolean", "2", string(NotABool)},
		{"bigint", " +12 ", "12"}, {"bigint", "1.20e1", "12"}, {"bigint", "1.5", string(WouldRound)},
		{"bigint", "-9223372036854775808", "-9223372036854775808"}, {"bigint", "9223372036854775808", string(OutOfRange)},
		{"bigint", "", string(NotANumber)}, {"bigint", "1,000", string(NotANumber)}, {"bigint", "0x10", string(NotANumber)},
		{"uint64", "18446744073709551615", "18446744073709551615"}, {"uint64", "18446744073709551616", string(OutOfRange)},
		{"uint64", "-1", string(OutOfRange)}, {"uint64", "-0", "0"},
		{"decimal(5,2)", "-.5", "-0.50"}, {"decimal(5,2)", "1.230", "1.23"}, {"decimal(5,2)", "1.235", string(WouldRound)},
		{"decimal", "1.50", "1.50"}, {"decimal", "15e-3", "0.015"}, {"decimal", "-0.0", "0.0"}, {"decimal", "007e2", "700"},
		{"decimal", "1e999999999", string(OutOfRange)}, {"decimal", "1e-999999999", string(WouldRound)},
		{"decimal(30,2)", "1", "1.00"}, {"decimal(30,2)", "1e28", string(OutOfRange)}, {"decimal", "NaN", string(NotANumber)},
		{"double", "0.1", "0.1"}, {"double", "0.10000000000000001", "0.1"}, {"double", "-0", "-0"}, {"double", "1e15", "1e+15"},
		{"double", "9007199254740993", string(WouldRound)}, {"double", "1e400", string(OutOfRange)},
		{"double", "1e-400", string(WouldRound)}, {"double", "5e-324", "5e-324"}, {"double", "-inf", "-Infinity"},
		{"double", "nan", "NaN"}, {"double", "0x1p3", string(NotANumber)}, {"real", "16777217", string(WouldRound)},
		{"date", "2024/2/29", "2024-02-29"}, {"date", "2023-02-29", string(NoSuchDay)}, {"date", "0000-00-00", string(NoSuchDay)},
		{"date", "-0043-03-15", "-0043-03-15"}, {"date", "12345-01-01", "12345-01-01"}, {"date", "01/02/2024", string(NotADate)},
		{"date", "2024-01-02 00:00", "2024-01-02"}, {"date", "2024-01-02 00:01", string(LosesTime)},
		{"date", "2024-01-02T00:00+01:00", string(LosesTime)}, {"date", "2024-01-02T23:00-01:00", string(LosesTime)},
		{"time", "9:30", "09:30:00"}, {"time", "-838:59:59.50", "-838:59:59.5"}, {"time", "10:60", string(NotATime)},
		{"time", "10:00:00.1234560", "10:00:00.123456"}, {"time", "10:00:00.1234567", string(WouldRound)},
		{"time", "10:00:00+01", string(NotATime)}, {"time", "10:00:00.", string(NotATime)},
		{"timestamp", "2024-01-02", "2024-01-02 00:00:00"}, {"timestamp", "2024-01-02T24:00", "2024-01-03 00:00:00"},
		{"timestamp", "2024-01-02 24:01", string(NotAMoment)}, {"timestamp", "2016-12-31 23:59:60", string(NotAMoment)},
		{"timestamp", "300000-01-01", string(OutOfRange)}, {"timestamp", "2024-01-02 10:00 PM", string(NotAMoment)},
		{"timestamptz", "2024-01-02 03:04:05+0530", "2024-01-01T21:34:05Z"}, {"timestamptz", "2024-01-02 03:04 UTC", "2024-01-02T03:04:00Z"},
		{"timestamptz", "1900-01-01 00:00:00-00:25:21", "1900-01-01T00:25:21Z"}, {"timestamptz", "2024-01-02 03:04+24", string(NotAMoment)},
		{"uuid", strings.Repeat("A1", 16), "a1a1a1a1-a1a1-a1a1-a1a1-a1a1a1a1a1a1"}, {"uuid", strings.Repeat("g", 32), string(NotAUUID)},
		{"bytes", `\x00FF`, `\x00ff`}, {"bytes", "00ff", string(NotHex)}, {"bytes", `\x0`, string(NotHex)},
	} {
		column := Column{Type: typeNamed(c[0]), Words: []int64{0}, Marks: []Mark{Present}}
		var got string
		if err := column.parse(0, column.Type, column.Type.InWords(), []byte(c[1])); err != nil {
			got = err.Error()
		} else {
			got = string(column.AppendText(nil, 0))
		}
		if got != c[2] {
			t.Errorf("%s %q: got %q, want %q", c[0], c[1], got, c[2])
		}
	}
}
