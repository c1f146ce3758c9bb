package digest_test

import (
	"fmt"
	"testing"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/codec/digest"
)

// column spells NULL as "~".
func column(typeName string, values ...string) codec.Column {
	t, _ := codec.ParseType(typeName)
	c := codec.Column{Type: t, Words: make([]int64, len(values)), Marks: make([]codec.Mark, len(values))}
	for i, value := range values {
		if value == "~" {
			c.Marks[i], c.HasNull = codec.Null, true
		} else if word, err := codec.ParseWord(t, []byte(value)); t.InWords() && err == nil {
			c.Words[i] = word
		} else if c.Words[i], c.Heap = codec.Span(len(c.Heap), len(value)), append(c.Heap, value...); t.InWords() {
			c.Marks[i], c.HasOdd = codec.Odd, true
		}
	}
	return c
}

func sum(columns ...codec.Column) digest.Sum {
	return new(digest.Hasher).Batch(&codec.Batch{Columns: columns, Rows: len(columns[0].Words)})
}

func TestADigestIgnoresOrderAndCutsButNothingElse(t *testing.T) {
	whole := sum(column("bigint", "1", "2", "~"), column("text", "a", "", "c"))
	if parts := sum(column("bigint", "~"), column("text", "c")).Plus(sum(column("bigint", "2", "1"), column("text", "", "a"))); parts != whole {
		t.Error("order or cuts changed it")
	}
	seen := map[digest.Sum]string{}
	values := []string{"~", "0", "1", "2", "-1", "-9223372036854775808", "odd"}
	for a := range 49 * 7 {
		for b := range a + 1 { // every pair of rows of three columns
			var columns []codec.Column
			for unit := 1; unit <= 49; unit *= 7 {
				columns = append(columns, column("bigint", values[a/unit%7], values[b/unit%7]))
			}
			if other, taken := seen[sum(columns...)]; taken {
				t.Fatalf("rows %s and rows %d %d have one digest", other, a, b)
			}
			seen[sum(columns...)] = fmt.Sprint(a, b)
		}
	}
}

func TestValuesAreComparedAndNotTheirSpellings(t *testing.T) {
	for _, c := range []struct {
		ourType, ours, theirType, theirs string
		form                             digest.Form
		equal                            bool
	}{
		{"boolean", "true", "smallint", "1", digest.Form{}, true},
		{"decimal", "1.50", "decimal(40,5)", "1.50000", digest.Form{}, true},
		{"decimal", "100", "decimal", "1", digest.Form{}, false},
		{"decimal(5,2)", "1.25", "decimal(9,4)", "1.2501", digest.Form{}, false},
		{"date", "2020-01-02", "timestamp", "2020-01-02 00:00:01", digest.Form{}, false},
		{"timestamptz", "2020-01-02 01:00:00+01", "text", "2020-01-02T00:00:00Z", digest.Form{}, true},
		{"bigint", "501", "text", "00501", digest.Form{}, false},
		{"bigint", "501", "text", "00501", digest.Form{AnySpelling: true}, true},
		{"boolean", "true", "text", "yes", digest.Form{}, false},
		{"text", "", "text", "~", digest.Form{}, false},
		{"text", "a", "text", "a ", digest.Form{}, false},
		{"text", "a", "text", "a ", digest.Form{Padded: true}, true},
		{"json", `{"b":1e2,"a":["\u0041",0.50]}`, "json", `{"a": ["A", 0.5], "b": 100}`, digest.Form{Document: true}, true},
		{"json", `9007199254740993`, "json", `9007199254740992`, digest.Form{Document: true}, false},
	} {
		c.form.Type, _ = codec.ParseType(c.ourType)
		hash := func(typeName, value string) digest.Sum {
			return new(digest.Hasher).Rows(&codec.Batch{Columns: []codec.Column{column(typeName, value)}, Rows: 1}, []digest.Field{{Form: c.form}})[0]
		}
		if equal := hash(c.ourType, c.ours) == hash(c.theirType, c.theirs); equal != c.equal {
			t.Errorf("%+v", c)
		}
	}
}
