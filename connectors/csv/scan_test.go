package csv

import (
	"bytes"
	standard "encoding/csv"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"
)

// scanAll returns the records of text, cut into blocks through a buffer of that size.
func scanAll(d *dialect, in io.Reader, bufferBytes, blockBytes int) (records [][]string, err error) {
	split := &splitter{dialect: d, in: in, buf: make([]byte, 0, bufferBytes)}
	for {
		b, err := split.next(1000, blockBytes, 0)
		if err == io.EOF {
			return records, nil
		} else if err != nil {
			return nil, err
		}
		s := newScanner(d, b.moveTo(nil), b.from, true)
		spans := make([]int64, b.size)
		for range b.records {
			count := s.record(spans)
			if s.stray != 0 {
				records = append(records, []string{"stray", string(s.raw())})
				continue
			}
			s.undouble(spans)
			if count == 1 && uint32(spans[0]) == 0 && !s.isQuoted(spans[0]) {
				continue
			}
			var record []string
			for _, span := range spans[:count] {
				record = append(record, string(s.field(span)))
			}
			records = append(records, record)
		}
		if s.more() {
			panic("the splitter and the scanner disagree")
		}
	}
}

func addSeeds(f *testing.F) {
	for _, seed := range []string{"a,b\n1,2\n", "\"a\"\"\",\"\n\"\r\n,", "a, \"b,\n\"\n6\",\"", "a;b\r1,5;é\r", "\"a\"b\n",
		strings.Repeat("x", 63) + ",\"" + strings.Repeat(",", 70) + "\",y\n", "a\n1.5\n-0.25\n2\n", "a\n2024-01-02 03:04:05Z\n"} {
		f.Add([]byte(seed), uint8(len(seed)))
	}
}

func FuzzScanner(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, text []byte, choice uint8) {
		d := formatOf(t, "").dialect()
		d.padded = choice&1 != 0
		whole, err := scanAll(d, bytes.NewReader(text), len(text)+4, len(text)+4)
		cut, cutErr := scanAll(d, iotest.HalfReader(bytes.NewReader(text)), 4+int(choice>>1&15), int(choice>>5)*4)
		if (err == nil) != (cutErr == nil) || !reflect.DeepEqual(whole, cut) {
			t.Fatalf("whole: %q, %v; in small blocks: %q, %v", whole, err, cut, cutErr)
		}
		// The standard reader drops a CR within quotes, and refuses a quote in a bare field.
		reference := standard.NewReader(bytes.NewReader(text))
		reference.FieldsPerRecord = -1
		want, wantErr := reference.ReadAll()
		comparable := !d.padded && utf8.Valid(text) && !bytes.ContainsRune(text, '\r')
		if comparable && wantErr == nil && (err != nil || !reflect.DeepEqual(whole, want)) {
			t.Fatalf("got %q, %v; want %q", whole, err, want)
		}
	})
}

// A type that was guessed from every row fits them all, and changes no value.
func FuzzGuess(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, text []byte, choice uint8) {
		r := reading{format: formatOf(t, "decimal=point"), batchBytes: 1 + int(choice)}
		r.format.header = choice&1 == 0
		typed, err := r.read(string(text))
		r.asText = true
		plain, plainErr := r.read(string(text))
		if (err == nil) != (plainErr == nil) || !reflect.DeepEqual(typed.rows, plain.rows) {
			t.Fatalf("typed: %q, %v; as text: %q, %v", typed, err, plain, plainErr)
		}
	})
}
