package csv

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/penstock/penstock/codec"
)

var textType = codec.Type{Kind: codec.Text}

func TestWritesTheUsualText(t *testing.T) {
	types := []codec.Type{textType, textType, textType, {Kind: codec.Decimal, Precision: 5, Scale: 2}, {Kind: codec.Date}, {Kind: codec.Bytes}}
	b := batchOf(t, types, [][]string{{"=1+1", null, "", "1.50", "2031-08-05", `\x00ff`}, {"a;b", "6\" é", "NA", null, null, null}})
	for options, want := range map[string]string{
		"": "a,b,c,d,e,\"f;\"\n=1+1,,\"\",1.50,2031-08-05,\\x00ff\na;b,\"6\"\" é\",NA,,,\n",
		"delimiter=;&null=NA&decimal=comma&date-format=%d.%m.%Y&encoding=latin1&header=false&skip=1": "\n" +
			"=1+1;NA;\"\";1,50;05.08.2031;\\x00ff\n\"a;b\";\"6\"\" \xe9\";\"NA\";NA;NA;NA\n",
	} {
		var got bytes.Buffer
		if err := write(formatOf(t, options), &got, []string{"a", "b", "c", "d", "e", "f;"}, b); err != nil || got.String() != want {
			t.Errorf("%s: got %q, %v; want %q", options, got.String(), err, want)
		}
	}
}

func TestRefusesWhatWouldNotReadBack(t *testing.T) {
	for _, c := range []struct {
		options, value string
		kind           codec.Kind
	}{
		{"quote=none", "a,b", codec.Text}, {"quote=none", "a\nb", codec.Text}, {"quote=none", "", codec.Text},
		{"quote=none&null=NA", "NA", codec.Text}, {"encoding=latin1", "€", codec.Text}, {"encoding=ascii", "億", codec.Text},
		{`null=""`, "", codec.Text},
		{"date-format=%d/%m/%y", "1931-01-01", codec.Date}, {"date-format=%d/%m/%Y %H:%M", "2031-01-01 00:00:01", codec.Timestamp},
	} {
		// Enough rows for several lanes, of which the first to refuse one counts.
		rows := make([][]string, 3*laneCells)
		for i := range rows {
			rows[i] = []string{"x", null}
		}
		const bad = 2*laneCells - 5
		rows[bad][1], rows[len(rows)-1][1] = c.value, c.value
		f, b := formatOf(t, c.options), batchOf(t, []codec.Type{textType, {Kind: c.kind}}, rows)
		w, err := f.NewWriter([]string{"a", "b"})
		if err != nil {
			t.Fatal(err)
		}
		_, byDomain := new(codec.Converter).Convert(b, []codec.Domain{w.Domain(textType), w.Domain(b.Columns[1].Type)})
		for _, err := range []error{byDomain, write(f, io.Discard, []string{"a", "b"}, b)} {
			if refused, ok := errors.AsType[*codec.ValueError](err); !ok || refused.Column != 1 || refused.Row != bad {
				t.Errorf("%v: got %v", c, err)
			}
		}
	}
}

func TestRefusesRowThatWouldBeSkipped(t *testing.T) {
	b := batchOf(t, []codec.Type{textType, textType}, [][]string{{"", null}, {null, null}})
	err := write(formatOf(t, "blank-rows=skip"), io.Discard, []string{"a", "b"}, b)
	wantError(t, err, "row 2", "blank-rows=keep")
}

func TestWhatIsWrittenReadsBack(t *testing.T) {
	pieces := []string{"a", "é", "億", "\ufeff", "\ufffd", ",", ";", "\t", "|", "\"", "'", "\n", "\r", " ", "NA", `\.`, "sep=", "0", "1", ".", "-"}
	choices := [][]string{
		{"", "", "delimiter=;", "delimiter=tab", "delimiter=space", "delimiter=-", "delimiter=,"}, {"", "header=false"},
		{"", "null=NA", "null=0"}, {"", "", "quote='", "quote=none"}, {"", "", "encoding=utf-16", "encoding=gb18030"},
		{"", "skip=2"}, {"", "date-format=%d.%m.%Y"},
	}
	readBack := 0
	for seed := range uint64(1500) {
		random := rand.New(rand.NewPCG(seed, 0))
		text := func() (s string) {
			for range random.IntN(4) {
				s += pieces[random.IntN(len(pieces))]
			}
			return s
		}
		options := []string{"x="}
		for _, choice := range choices {
			options = append(options, choice[random.IntN(len(choice))])
		}
		types := []codec.Type{textType, bigint, textType, {Kind: codec.Timestamp, Scale: 6}}[:1+random.IntN(4)]
		names, rows := make([]string, len(types)), make([][]string, 1+random.IntN(5))
		for i := range names {
			names[i] = fmt.Sprint(text(), "c", i, text())
		}
		for i := range rows {
			rows[i] = []string{text(), fmt.Sprint(random.IntN(5) - 2), text(), string(codec.AppendTimestamp(nil, random.Int64N(1e15)))}[:len(types)]
			if at := random.IntN(2 * len(types)); at < len(types) {
				rows[i][at] = null
			}
		}
		f := formatOf(t, strings.Join(options, "&"))
		var file bytes.Buffer
		if err := write(f, &file, names, batchOf(t, types, rows)); err != nil && f.quote == noQuote {
			continue
		} else if err != nil {
			t.Fatalf("seed %d, %q: %v", seed, options, err)
		}
		got, err := reading{format: f}.read(file.String())
		if err != nil || !reflect.DeepEqual(got.rows, rows) || f.header && !reflect.DeepEqual(got.names(), names) {
			t.Fatalf("seed %d, %q: %q read back as %q, %v; want %q", seed, options, file.String(), got, err, rows)
		}
		readBack++
	}
	if readBack < 1000 {
		t.Errorf("only %d tables could be written", readBack)
	}
}

func TestLanesKeepOrderWhenTheyCannotHoldTheirText(t *testing.T) {
	rows := make([][]string, 3*laneCells)
	var want, got bytes.Buffer
	for i := range rows {
		rows[i] = []string{fmt.Sprintf("%060d", i)}
		want.WriteString(rows[i][0] + "\n")
	}
	err := write(formatOf(t, "header=false"), &got, []string{"a"}, batchOf(t, []codec.Type{textType}, rows))
	if err != nil || !bytes.Equal(got.Bytes(), want.Bytes()) {
		t.Fatalf("got %d bytes, %v; want %d", got.Len(), err, want.Len())
	}
}
