package gen

import (
	"fmt"
	"math"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// wide is a key and 199 columns of mixed types. A third of them may be NULL,
// and are so in one row of eight.
var wide = shape{columns: wideColumns(), primaryKey: []int{0}, defaultRows: 100_000, chunkRows: 20_000, write: writeWide}

const (
	wideCount      = 200
	wideTextLength = 24
	wideHeap       = wideCount/len(wideTypes)*2*wideTextLength + proseSlack
)

// The types repeat. Each has the range of its words, or of its text's length.
var wideTypes = [...]struct {
	name        string
	of          codec.Type
	least, most int64
}{
	{"total", bigint, 0, 1e12},
	{"count", integer, 0, 99_999},
	{"amount", money, -10_000, 1_000_000},
	{"label", varchar(wideTextLength), 3, 8},
	{"day", date, codec.Days(2015, 1, 1), codec.Days(2024, 12, 31)},
	{"ratio", double, 0, 1_000_000},
	{"flag", boolean, 0, 1},
	{"seen", timestamp, codec.Days(2024, 1, 1) * codec.Day, codec.Days(2025, 1, 1) * codec.Day},
	{"level", smallint, 0, 9},
	{"note", varchar(wideTextLength), 8, wideTextLength},
}

func wideNullable(column int) bool { return column%3 == 2 }

func wideColumns() []connectors.Column {
	columns := []connectors.Column{required("id", bigint)}
	for i := 1; i < wideCount; i++ {
		t := wideTypes[i%len(wideTypes)]
		columns = append(columns, connectors.Column{Name: fmt.Sprintf("%s_%d", t.name, i), Type: t.of, NotNull: !wideNullable(i)})
	}
	return columns
}

func writeWide(out *codec.Builder, seed uint64, from, to int64) error {
	for number := from; number < to; number++ {
		b, row, err := out.Row(wideHeap)
		if err != nil {
			return err
		}
		r := newRandom(seed, number)
		b.Columns[0].Words[row] = number + 1
		for i := 1; i < wideCount; i++ {
			t, d := &wideTypes[i%len(wideTypes)], r.draw()
			switch value := d.between(t.least, t.most); {
			case wideNullable(i) && d.between(0, 7) == 0:
				b.SetNull(i, row)
			case t.of.Kind == codec.Text:
				setProse(b, i, row, &r, int(value))
			case t.of.Kind == codec.Float:
				b.Columns[i].Words[row] = int64(math.Float64bits(float64(value) / 7))
			default:
				b.Columns[i].Words[row] = value
			}
		}
	}
	return nil
}
