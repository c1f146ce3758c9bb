package csv

import (
	"context"
	"fmt"
	"io"
	"slices"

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
	// Limit, KeepInvalidText and Reject are as in connectors.Request.
	Limit           int64
	KeepInvalidText bool
	Reject          func(connectors.Reject) error

	files   []*File
	columns []*column
	// Most files have the header of the one before.
	lastHeader []string
	lastFields []*column
	// Rows so far, of all files, which are read in turn.
	sampled, emitted int64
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
	hasBlankRow  bool
}

// Sample learns from the header of a file and about limit bytes of its rows.
func (t *Table) Sample(ctx context.Context, f Format, name string, raw io.Reader, limit int64) (*File, error) {
	onBad := refuse
	if t.Reject != nil || t.Limit > 0 {
		onBad = func(badRow) error { return nil } // Read deals with those that it reaches
	}
	return t.sample(ctx, f, name, raw, limit, onBad)
}

func (t *Table) sample(ctx context.Context, f Format, name string, raw io.Reader, limit int64, onBad func(badRow) error) (*File, error) {
	file := &File{name: name, format: f, table: t}
	t.files = append(t.files, file)
	hasEnough := func() bool { return t.Limit > 0 && t.sampled >= t.Limit && file.fields != nil }
	copied := flowctl.Get(2 * sampleBlockBytes)
	defer flowctl.Put(copied)
	err := f.split(name, raw, 2*sampleBlockBytes, func(s *splitter) error {
		file.dialect = s.dialect
		for seen := int64(0); ctx.Err() == nil; {
			b, err := s.next(codec.MaxRows, sampleBlockBytes, 0)
			if err == nil {
				err = file.learn(b.moveTo(slices.Grow(copied.B[:0], b.size)), b.from, onBad)
			}
			if err != nil {
				file.isWhole, file.unterminated = err == io.EOF, s.unterminated
				return err
			}
			if seen += int64(b.size); seen >= limit && file.fields != nil || t.Once && hasEnough() {
				file.Rows = int64(float64(file.Rows) * float64(s.read) / float64(seen))
				return nil
			}
		}
		return context.Cause(ctx)
	})
	switch {
	case file.isWhole && file.fields == nil && file.Rows > 0:
		return file, file.match([]string{""}) // nothing but NULLs
	case file.isWhole || hasEnough():
		return file, context.Cause(ctx)
	}
	return file, err
}

func (f *File) learn(text []byte, from place, onBad func(badRow) error) error {
	s := newScanner(f.dialect, text, from, f.table.KeepInvalidText)
	for f.fields == nil && s.more() {
		if err := f.learnColumns(&s); err != nil {
			return err
		}
	}
	for spans := make([]int64, len(f.fields)); ; f.Rows, f.table.sampled = f.Rows+1, f.table.sampled+1 {
		if found, err := s.row(spans, onBad); !found {
			return err
		}
		for i, span := range spans {
			if !s.isNull(span) {
				f.fields[i].add(s.field(span), s.isQuoted(span), &s.Format)
			}
		}
		f.hasBlankRow = f.hasBlankRow || len(spans) > 1 && s.isBlank()
	}
}

// Settle fixes the columns, and says what was guessed that a user should know.
// The columns that asText picks are Text.
func (t *Table) Settle(asText func(column string) bool) (columns []connectors.Column, notes []string, err error) {
	first := t.files[0]
	if len(t.columns) == 0 {
		return nil, nil, fmt.Errorf("%s is empty, so it has no columns; give it a header line, or leave it out", first.name)
	}
	if err := t.checkPoints(first); err != nil {
		return nil, nil, err
	}
	for i, c := range t.columns {
		if c.index = -1; c.unnamed && c.spelling == unseen && i > 0 {
			continue // what a delimiter at the end of each line makes
		}
		if asText(c.name) {
			c.guess = guess{spelling: anyText}
		}
		if doubt := c.doubt(&first.format); doubt != "" {
			notes = append(notes, fmt.Sprintf("column %s.%s %s", t.Name, c.name, doubt))
		}
		c.index, c.kind = len(columns), c.columnType(t.Once && !first.isWhole)
		columns = append(columns, connectors.Column{Name: c.name, Type: c.kind})
	}
	return columns, append(notes, t.fileNotes()...), nil
}

// absent returns the columns of a batch that the file has no field for.
func (f *File) absent() []*column {
	if len(f.fields) == len(f.table.columns) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(f.table.columns), func(c *column) bool {
		return c.index < 0 || slices.Contains(f.fields, c)
	})
}
