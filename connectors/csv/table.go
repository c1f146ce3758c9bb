package csv

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/flowctl"
)

const sampleBlockBytes = 128 << 10

// Table works out the columns of one table from samples of its files. Call
// Sample for each file, then Settle, and then the files can be read.
type Table struct {
	Name string
	// Once says that its files cannot be sampled again if a guess proves wrong.
	Once bool

	files   []*File
	columns []*column
}

// column is a column of a Table.
type column struct {
	name    string
	unnamed bool // its header is empty
	guess
	// Settle sets these.
	index int // in a batch; negative if the column is left out
	kind  codec.Type
}

// File is a file that has been sampled.
type File struct {
	// Rows is how many rows the bytes that Sample read hold: a count if it read
	// them all, and otherwise an estimate.
	Rows int64

	name         string
	format       Format // as given
	dialect      *dialect
	table        *Table
	fields       []*column // nil if the file is empty
	isWhole      bool      // the sample reached its end
	unterminated bool
	hasNullRow   bool
}

// Sample learns from the header of a file and about limit bytes of its rows.
func (t *Table) Sample(ctx context.Context, f Format, name string, raw io.Reader, limit int64) (*File, error) {
	buffer := flowctl.Get(2 * sampleBlockBytes)
	defer flowctl.Put(buffer)
	s, err := newSplitter(f, name, raw, buffer.B)
	if err != nil {
		return nil, err
	}
	file := &File{name: name, format: f, dialect: s.dialect, table: t}
	t.files = append(t.files, file)
	var text []byte
	for seen := int64(0); ctx.Err() == nil; {
		b, err := s.next(sampleBlockBytes, 0)
		if err == io.EOF {
			if file.isWhole, file.unterminated = true, s.unterminated; file.fields == nil && file.Rows > 0 {
				return file, file.match([]string{""}) // nothing but NULLs
			}
			return file, nil
		} else if err != nil {
			return nil, err
		}
		text = b.moveTo(slices.Grow(text[:0], b.size))
		if err := file.learn(text, b.from); err != nil {
			return nil, err
		}
		if seen += int64(b.size); seen >= limit && file.fields != nil {
			file.Rows = int64(float64(file.Rows) * float64(s.read) / float64(seen))
			return file, nil
		}
	}
	return nil, context.Cause(ctx)
}

func (f *File) learn(text []byte, from place) error {
	s, err := newScanner(f.dialect, text, from)
	if err != nil {
		return err
	}
	for f.fields == nil && s.more() {
		if err := f.learnFirst(&s); err != nil {
			return err
		}
	}
	for spans := make([]int64, len(f.fields)); ; {
		if found, err := s.row(spans); !found {
			return err
		}
		f.learnRow(&s, spans)
	}
}

// learnFirst takes the columns from the next record, unless it is blank.
func (f *File) learnFirst(s *scanner) error {
	at, spans := s.placeOf(s.at), make([]int64, codec.MaxColumns)
	count, err := s.record(spans)
	switch {
	case err != nil:
		return err
	case count > len(spans):
		return at.errorf("this row has %d fields, and the limit is %d; check ?delimiter=", count, len(spans))
	case count == 1 && uint32(spans[0]) == 0 && !s.isQuoted(spans[0]):
		f.Rows++
		return nil
	case count > 1:
		f.Rows = 0
	}
	names := make([]string, count)
	for i := 0; i < count && s.header; i++ {
		name := s.field(spans[i])
		if !s.isQuoted(spans[i]) {
			name = bytes.Trim(name, " \t")
		}
		if names[i] = string(name); strings.Contains(names[i], "\x00") {
			return at.errorf("the header holds a NUL character; name the file's encoding, as in ?encoding=utf-16le")
		}
	}
	if err := f.match(names); err != nil {
		return at.errorf("%w", err)
	}
	if !s.header {
		f.learnRow(s, spans[:count])
	}
	return nil
}

func (f *File) learnRow(s *scanner, spans []int64) {
	f.Rows++
	nulls := 0
	for i, span := range spans {
		if s.isNull(span) {
			nulls++
		} else if c := f.fields[i]; c.spelling != anyText {
			c.add(s.field(span), s.isQuoted(span), &s.Format)
		}
	}
	f.hasNullRow = f.hasNullRow || nulls == len(spans)
}

// match finds the table's column for each name of the header, or adds one.
func (f *File) match(header []string) error {
	t, names := f.table, slices.Clone(header)
	for i, name := range header {
		if name == "" {
			names[i] = fmt.Sprintf("column%d", i+1)
		}
		if slices.Contains(names[:i], names[i]) {
			return fmt.Errorf("the header names two columns %q; rename one, or add ?header=false if this line is data "+
				"or ?skip= if it is a title", names[i])
		}
	}
	known := make([]string, len(t.columns))
	for i, c := range t.columns {
		known[i] = c.name
	}
	for i, at := range matchNames(names, known) {
		if at < 0 {
			at = len(t.columns)
			t.columns = append(t.columns, &column{name: names[i], unnamed: header[i] == "" && f.format.header})
		}
		f.fields = append(f.fields, t.columns[at])
	}
	if len(known) > 0 && len(t.columns) == len(known)+len(names) {
		return fmt.Errorf("the header shares no column with the other files of table %s, which have %s; leave this file out",
			t.Name, strings.Join(known, ", "))
	}
	return nil
}

// matchNames returns the index in known of each name, or -1. Letter case counts
// only where it tells names apart.
func matchNames(names, known []string) []int {
	places := make([]int, len(names))
	for i, name := range names {
		places[i] = slices.Index(known, name)
	}
	for i, name := range names {
		for at := 0; places[i] < 0 && at < len(known); at++ {
			if strings.EqualFold(known[at], name) && !slices.Contains(places, at) {
				places[i] = at
			}
		}
	}
	return places
}

// Settle fixes the columns, and says what was guessed that a user should know.
// The columns that asText picks are Text.
func (t *Table) Settle(asText func(column string) bool) (columns []connectors.Column, notes []string, err error) {
	first := t.files[0]
	if len(t.columns) == 0 {
		return nil, nil, fmt.Errorf("%s is empty, so it has no columns; give it a header line, or leave it out", first.name)
	}
	named := 0
	for i, c := range t.columns {
		if c.index = -1; c.unnamed && c.spelling == unseen && i > 0 {
			continue // what a delimiter at the end of each line makes
		}
		if asText(c.name) {
			c.spelling, c.first, c.breaker, c.mark = anyText, "", "", 0
		}
		if doubt := c.doubt(&first.format); doubt != "" {
			notes = append(notes, fmt.Sprintf("column %s.%s %s", t.Name, c.name, doubt))
		}
		if !c.unnamed {
			named++
		}
		c.index, c.kind = len(columns), c.columnType(t.Once && !first.isWhole)
		columns = append(columns, connectors.Column{Name: c.name, Type: c.kind})
	}
	if named <= 1 && len(columns) > 1 && t.columns[1].unnamed {
		return nil, nil, fmt.Errorf("%s: the header names no column but %q, so it may be a title; add ?skip= with the "+
			"number of lines above the header", first.name, columns[0].Name)
	}
	for _, f := range t.files {
		notes = append(notes, f.notes()...)
	}
	return columns, notes, nil
}

// absent returns the columns of a batch that the file has no field for.
func (f *File) absent() []*column {
	return slices.DeleteFunc(slices.Clone(f.table.columns), func(c *column) bool {
		return c.index < 0 || slices.Contains(f.fields, c)
	})
}
