package engine

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// preview tells what a copy would do to a prepared target.
func preview(loads []*connectors.Load, prepared connectors.Prepared, system string) *connectors.Preview {
	p := &connectors.Preview{Statements: prepared.Statements, MissingGrants: prepared.MissingGrants}
	for _, load := range loads {
		p.Actions = append(p.Actions, action(load))
		for i, c := range load.Columns[:min(len(load.Columns), len(load.Domains))] {
			if load.Existing == nil && system != "" && c.Native.System == system {
				continue // it keeps its type
			}
			if refused := probe(c, load.Domains[i]); len(refused) > 0 {
				p.Risks = append(p.Risks, connectors.Risk{Table: load.Name.String(), Column: c.Name, Type: load.Domains[i].Declared, Refuses: refused})
			}
		}
	}
	return p
}

func action(load *connectors.Load) string {
	switch {
	case load.Existing == nil:
		return "make the table"
	case !load.Existing.HasRows:
		return "fill the empty table"
	case load.Upsert:
		return "update or add rows, matched on " + strings.Join(load.KeyNames(strings.Clone), ", ")
	case load.Replace && load.TargetWhere != "":
		return "replace the rows where " + load.TargetWhere
	case load.Replace:
		return "replace all rows"
	}
	return "add to the rows"
}

// edge is a value that a source's column may hold, and that some target refuses.
type edge struct{ what, text string }

// probe puts a column's edge values through the checks of the copy itself, and
// returns what kinds of value they refuse.
func probe(c connectors.Column, domain codec.Domain) (refused []string) {
	if domain.NotNull && !c.NotNull {
		refused = append(refused, "NULL")
	}
	var converter codec.Converter
	for _, e := range edges(c) {
		column := codec.Column{Type: c.Type, Words: []int64{0}, Marks: []codec.Mark{codec.Present}}
		var err error
		if c.Type.InWords() {
			column.Words[0], err = codec.ParseWord(c.Type, []byte(e.text))
		} else if column.Heap = []byte(e.text); c.Type.Kind != codec.Bytes {
			column.Heap, err = codec.AppendParsed(nil, c.Type, []byte(e.text))
		}
		if err != nil {
			column.Heap, column.Marks[0], column.HasOdd = []byte(e.text), codec.Odd, true
		}
		if column.OnHeap(0) {
			column.Words[0] = codec.Span(0, len(column.Heap))
		}
		_, err = converter.Convert(&codec.Batch{Columns: []codec.Column{column}, Rows: 1}, []codec.Domain{domain})
		if failed, ok := errors.AsType[*codec.ValueError](err); ok && e.what == "" {
			return append(refused, "any value that "+failed.Reason.Error())
		} else if ok && !slices.Contains(refused, e.what) {
			refused = append(refused, e.what)
		}
	}
	return refused
}

// edges starts with a plain value, which has no name.
func edges(c connectors.Column) []edge {
	const longText, large, small = 100_000, "large numbers", "negative numbers"
	t, from := c.Type, c.Native.System
	when := func(holds bool, more ...edge) []edge {
		if holds {
			return more
		}
		return nil
	}
	length := longText
	if t.Length > 0 {
		length = min(t.Length, longText)
	}
	switch t.Kind {
	case codec.Int:
		if t.Unsigned {
			return []edge{{"", "1"}, {large, fmt.Sprint(uint64(math.MaxUint64) >> (64 - t.Bits))}}
		}
		return []edge{{"", "0"}, {large, fmt.Sprint(int64(math.MaxInt64) >> (64 - t.Bits))}, {small, "-1"}}
	case codec.Float:
		return append([]edge{{"", "1"}, {large, "1e38"}, {"fractions", "0.123456791043281555"[:2+t.Bits/4]}},
			when(from != connectors.MySQL, edge{"NaN", "NaN"}, edge{"infinity", "Infinity"}, edge{"-0.0", "-0"})...)
	case codec.Decimal:
		whole, places := t.Precision-t.Scale, t.Scale
		if t.Precision == 0 {
			whole, places = 100, 100
		}
		return slices.Concat([]edge{{"", "0"}, {large, "0" + strings.Repeat("9", whole)}},
			when(places > 0, edge{"long fractions", "0." + strings.Repeat("1", places)}), when(from == connectors.Postgres, edge{"NaN", "NaN"}))
	case codec.Text:
		return append([]edge{{"", "a"}, {"long text", strings.Repeat("a", length)}, {"characters outside its character set", "🦦"}, {"trailing spaces", " "}},
			when(from != connectors.Postgres, edge{"NUL characters", "\x00"})...)
	case codec.Bytes:
		return []edge{{"", "a"}, {"long values", strings.Repeat("a", length)}, {"bytes that are not text", "\xff"}}
	case codec.Time:
		return slices.Concat([]edge{{"", "01:02:03"}}, when(t.Scale > 0, edge{"fractions of a second", "01:02:03." + strings.Repeat("1", t.Scale)}),
			when(from == connectors.MySQL, edge{"times outside a day", "-100:00:00"}))
	case codec.Date, codec.Timestamp, codec.Instant:
		return slices.Concat([]edge{{"", "2001-02-03"}, {"early dates", "1000-01-01"}, {"late dates", "9999-01-01"}},
			when(t.HasSeconds(), edge{"a time of day", "2001-02-03 04:05:06"}),
			when(t.Scale > 0, edge{"fractions of a second", "2001-02-03 00:00:00." + strings.Repeat("1", t.Scale)}),
			when(from == connectors.Postgres, edge{"infinity", "infinity"}, edge{"years after 9999", "10000-01-01"}),
			when(from == connectors.MySQL, edge{"zero dates", "0000-00-00"}))
	case codec.UUID:
		return []edge{{"", "0f1e2d3c-4b5a-4978-8796-a5b4c3d2e1f0"}}
	case codec.JSON:
		return []edge{{"", "{}"}, {"repeated keys", `{"a":1,"a":2}`}, {"deep nesting", strings.Repeat("[", 40) + strings.Repeat("]", 40)}}
	}
	return []edge{{"", "true"}}
}
