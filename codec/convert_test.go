package codec

import (
	"errors"
	"strings"
	"testing"

	"github.com/penstock/penstock/flowctl"
)

// batchOf makes one column from text forms, NULL, and Odd text after "odd:".
func batchOf(t *testing.T, of Type, values ...string) *Batch {
	t.Helper()
	b, err := NewBatch(t.Context(), flowctl.NewBudget(1<<20), []Type{of}, len(values), 1024)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Release)
	for row, value := range values {
		if text, isOdd := strings.CutPrefix(value, "odd:"); isOdd {
			b.SetOdd(0, row, []byte(text))
		} else if value == "NULL" {
			b.SetNull(0, row)
		} else if of.InWords() {
			b.Columns[0].Words[row], err = ParseWord(of, []byte(value))
		} else {
			var parsed []byte
			parsed, err = AppendParsed(nil, of, []byte(value))
			b.SetBytes(0, row, parsed)
		}
		if err != nil {
			t.Fatalf("%s %q %v", of, value, err)
		}
	}
	b.Rows = len(values)
	b.Seal()
	return b
}

// converted returns the last value in batchOf's spelling, or why it is refused.
func converted(t *testing.T, c *Converter, b *Batch, d Domain) string {
	t.Helper()
	last := b.Rows - 1
	got, err := c.Convert(b, []Domain{d})
	if refusal, ok := errors.AsType[*ValueError](err); ok && refusal.Row == last {
		return refusal.Reason.Error()
	} else if err != nil {
		t.Fatal(err)
	}
	switch column := &got.Columns[0]; {
	case column.Type != d.Type:
		t.Fatalf("got the type %s, want %s", column.Type, d.Type)
	case column.Marks[last] == Null && column.HasNull:
		return "NULL"
	case column.Marks[last] == Odd && column.HasOdd:
		return "odd:" + string(column.Bytes(last))
	}
	return string(got.Columns[0].AppendText(nil, last))
}

func TestConversionIsExactOrRefused(t *testing.T) {
	const id = "123e4567-e89b-12d3-a456-426614174000"
	var converter Converter
	for _, c := range []struct {
		from, value, to string
		want            Misfit // or the text form
	}{
		{"bigint", "127", "int8", "127"}, {"bigint", "128", "int8", OutOfRange}, {"bigint", "-129", "int8", OutOfRange},
		{"bigint", "255", "uint8", "255"}, {"bigint", "-1", "uint8", OutOfRange}, {"bigint", "-1", "uint64", OutOfRange},
		{"uint64", "9223372036854775808", "bigint", OutOfRange}, {"uint64", "18446744073709551615", "decimal(18,0)", OutOfRange},
		{"uint64", "18446744073709551615", "decimal(20,0)", "18446744073709551615"},
		{"uint64", "odd:-1", "bigint", "-1"}, {"bigint", "odd:18446744073709551615", "uint64", "18446744073709551615"},
		{"bigint", "1", "boolean", "true"}, {"bigint", "2", "boolean", OutOfRange},
		{"boolean", "true", "smallint", "1"}, {"boolean", "true", "decimal(3,1)", "1.0"}, {"boolean", "true", "double", "1"},
		{"boolean", "true", "text", "true"},
		{"bigint", "999", "decimal(5,2)", "999.00"}, {"bigint", "1000", "decimal(5,2)", OutOfRange},
		{"decimal(5,2)", "1.50", "decimal(5,1)", "1.5"}, {"decimal(5,2)", "1.55", "decimal(5,1)", WouldRound},
		{"decimal(5,2)", "100.00", "decimal(4,2)", OutOfRange}, {"decimal(5,2)", "1.50", "integer", WouldRound},
		{"decimal(5,2)", "1.50", "decimal", "1.50"}, {"decimal", "1.500", "decimal(5,2)", "1.50"},
		{"decimal", "1.005", "decimal(30,2)", WouldRound}, {"decimal", "1e28", "decimal(30,2)", OutOfRange},
		{"decimal", "0.1", "double", "0.1"}, {"decimal", "0.12345678901234567890", "double", WouldRound},
		{"bigint", "9007199254740993", "double", WouldRound}, {"bigint", "1152921504606847000", "double", WouldRound},
		{"bigint", "-9223372036854775808", "double", "-9.223372036854776e+18"}, {"bigint", "0", "real", "0"},
		{"integer", "123456790", "real", WouldRound}, {"integer", "-16777216", "real", "-16777216"},
		{"double", "1152921504606846976", "bigint", "1152921504606846976"}, {"real", "123456792", "integer", "123456792"},
		{"double", "0.5", "bigint", WouldRound}, {"double", "1e19", "bigint", OutOfRange}, {"double", "inf", "bigint", NotANumber},
		{"double", "NaN", "decimal", NotANumber}, {"real", "0.1", "decimal(5,2)", "0.10"},
		{"double", "0.5", "real", "0.5"}, {"double", "0.123456789012", "real", WouldRound}, {"double", "1e39", "real", OutOfRange},
		{"double", "NaN", "real", "NaN"}, {"real", "0.5", "double", "0.5"},
		{"text", "héé", "varchar(3)", "héé"}, {"text", "héé!", "varchar(3)", TooLong}, {"text", "abcd", "varchar(3)", TooLong},
		{"text", "a\xff", "text", NotUTF8}, {"bigint", "1234", "varchar(3)", TooLong}, {"text", "", "integer", NotANumber},
		{"text", `{"a": 1}`, "json", `{"a": 1}`}, {"text", "{", "json", NotJSON}, {"text", "12", "int8", "12"},
		{"text", "hé", "bytes", `\x68c3a9`}, {"text", "hé", "bytes(2)", TooLong}, {"bytes", `\xff`, "text", NotUTF8},
		{"text", id, "uuid", id}, {"uuid", id, "text", id}, {"bytes", `\x00`, "uuid", NotAUUID},
		{"date", "2024-01-02", "timestamp(0)", "2024-01-02 00:00:00"}, {"timestamp", "2024-01-02", "date", "2024-01-02"},
		{"timestamptz", "2024-01-02 00:00Z", "date", "2024-01-02"}, {"timestamp", "2024-01-02 00:00:01", "date", LosesTime},
		{"timestamp", "1960-01-02 03:04:05.12", "timestamptz(2)", "1960-01-02T03:04:05.12Z"},
		{"timestamp", "1960-01-02 03:04:05.123", "timestamp(2)", WouldRound}, {"time", "10:00:00.5", "time(0)", WouldRound},
		{"date", "2024-01-02", "integer", NotANumber}, {"bigint", "20240102", "date", NotADate}, {"date", "300000-01-01", "timestamp", OutOfRange},
		{"date", "odd:0000-00-00", "date", NoSuchDay}, {"date", "odd:infinity", "text", "infinity"},
		{"decimal(5,2)", "odd:NaN", "double", "NaN"}, {"bigint", "odd:007", "bigint", "7"}, {"bigint", "odd:007", "text", "007"},
		{"bigint", "odd:300", "int8", OutOfRange}, {"text", "NULL", "date", "NULL"},
	} {
		b := batchOf(t, typeNamed(c.from), "NULL", c.value)
		if got := converted(t, &converter, b, Domain{Type: typeNamed(c.to)}); got != string(c.want) {
			t.Errorf("%s %q to %s: got %q, want %q", c.from, c.value, c.to, got, c.want)
		}
	}
}

func TestDomainRules(t *testing.T) {
	isNaN := func(text []byte) bool { return string(text) == "NaN" }
	isEven := func(c *Column, row int) error {
		if c.Words[row]%2 != 0 {
			return Misfit("is uneven")
		}
		return nil
	}
	for _, c := range []struct {
		of     string
		domain Domain
		values []string
		want   Misfit
	}{
		{"bigint", Domain{NotNull: true}, []string{"1", "NULL"}, NullRefused},
		{"bigint", Domain{Range: &Range{5, 9}}, []string{"NULL", "5", "9", "10"}, OutOfRange},
		{"bigint", Domain{Range: &Range{5, 9}}, []string{"4"}, OutOfRange},
		{"bigint", Domain{Check: isEven}, []string{"NULL", "2", "3"}, "is uneven"},
		{"double", Domain{Finite: true}, []string{"1e308", "-inf"}, NotFinite},
		{"double", Domain{Finite: true}, []string{"NaN"}, NotFinite},
		{"text", Domain{NoNUL: true}, []string{"a long and plain start", "a\x00"}, HoldsNUL},
		{"text", Domain{NoNUL: true}, []string{"\x00 and then a long and plain end"}, HoldsNUL},
		{"text", Domain{}, []string{"a\x00"}, "a\x00"},
		{"text", Domain{MaxBytes: 3}, []string{"abc", "abcd"}, TooLong},
		{"text", Domain{MaxBytes: 3}, []string{"hé", "héé"}, TooLong},
		{"decimal(5,2)", Domain{TakesOdd: isNaN}, []string{"1", "odd:NaN"}, "odd:NaN"},
		{"decimal(5,2)", Domain{TakesOdd: isNaN}, []string{"odd:NaN", "1"}, "1.00"},
		{"decimal", Domain{TakesOdd: isNaN}, []string{"odd:NaN", "1.5"}, "1.5"},
		{"decimal", Domain{TakesOdd: isNaN}, []string{"odd:NaN", "odd:Infinity"}, NotANumber},
	} {
		c.domain.Type = typeNamed(c.of)
		if got := converted(t, new(Converter), batchOf(t, c.domain.Type, c.values...), c.domain); got != string(c.want) {
			t.Errorf("%s %q: got %q, want %q", c.of, c.values, got, c.want)
		}
	}
}

func TestSignIsCheckedBesideOddValues(t *testing.T) {
	b := batchOf(t, typeNamed("uint64"), "odd:01", "18446744073709551615")
	if got := converted(t, new(Converter), b, Domain{Type: typeNamed("bigint")}); got != string(OutOfRange) {
		t.Errorf("got %q", got)
	}
}

func TestConvertedBatchIsCheckedAgain(t *testing.T) {
	text := typeNamed("text")
	once, err := new(Converter).Convert(batchOf(t, text, "a\x00"), []Domain{{Type: text}})
	if err != nil {
		t.Fatal(err)
	}
	if got := converted(t, new(Converter), once, Domain{Type: text, NoNUL: true}); got != string(HoldsNUL) {
		t.Errorf("got %q", got)
	}
}

func TestConvertLeavesItsBatchAndDoesNotAllocate(t *testing.T) {
	var c Converter
	b := batchOf(t, typeNamed("decimal(9,2)"), "1.00", "NULL", "odd:007")
	for _, name := range []string{"decimal(9,2)", "decimal(9,4)", "decimal", "text", "double", "real", "bigint"} {
		domains := []Domain{{Type: typeNamed(name)}}
		allocations := testing.AllocsPerRun(10, func() {
			if _, err := c.Convert(b, domains); err != nil {
				t.Fatal(err)
			}
		})
		if column := b.Columns[0]; allocations > 0 || column.Words[0] != 100 || column.Marks[2] != Odd {
			t.Errorf("to %s: %v allocations, and the batch is %v", name, allocations, column)
		}
	}
}
