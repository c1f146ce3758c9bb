package csv

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/text/transform"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

const (
	// LaneBytes is the memory that each goroutine of a Writer takes.
	LaneBytes = heldBytes + connectors.OutputBytes
	heldBytes = 512 << 10
	// Fewer values are not worth a goroutine.
	laneCells = 16 << 10
)

// Writer spells the rows of one file.
type Writer struct {
	*dialect
	// fields has the batch's column for each field of a row; -1 is always NULL.
	fields []int
	// opening comes before the first row, and mark before that.
	opening, mark []byte
	hasRecord     bool
}

// NewWriter returns the writer of a new file with those columns.
func (f Format) NewWriter(names []string) (*Writer, error) {
	w := &Writer{dialect: f.dialect(), mark: []byte(f.charset.mark), hasRecord: f.header}
	for i := range names {
		w.fields = append(w.fields, i)
	}
	w.opening = []byte(strings.Repeat(w.lineEnd, f.skip))
	e := w.newEncoder()
	if e.repertoire != nil && !e.repertoire.holds([]byte(f.null)) {
		return nil, connectors.Usagef("the option null=%s cannot be written in %s; use another mark", f.null, f.charset.name)
	}
	for i := 0; i < len(names) && f.header; i++ {
		var err error
		if w.opening, err = e.appendName(w.opening, names[i]); err != nil {
			return nil, fmt.Errorf("the name of column %q %w", names[i], err)
		}
		w.opening = append(w.opening, e.after(i)...)
	}
	return w, nil
}

// Continue reads a whole file, and returns the writer of more rows in its
// manner, with its columns matched by name. It returns nil if the file is empty.
func (f Format) Continue(ctx context.Context, name string, old io.Reader, names []string) (*Writer, error) {
	file, err := f.sampleOld(ctx, name, old, math.MaxInt64)
	if err != nil || file.fields == nil {
		return nil, err
	}
	w := &Writer{dialect: file.dialect, hasRecord: true}
	if file.unterminated {
		w.opening = []byte(w.lineEnd)
	}
	header := make([]string, len(file.fields))
	for i, c := range file.fields {
		if header[i] = c.name; c.mark == ',' && !c.isText() {
			w.point = ','
		}
	}
	if !f.header && len(header) != len(names) {
		return nil, fmt.Errorf("%s has %d columns, and the source has %d; use --mode replace, or another file", name, len(header), len(names))
	} else if !f.header {
		header = names
	}
	w.fields = matchNames(header, names)
	for i := range names {
		if !slices.Contains(w.fields, i) {
			return nil, fmt.Errorf("%s has no column %q, only %s; use --mode replace, or another file", name, names[i], strings.Join(header, ", "))
		}
	}
	return w, nil
}

// HasRows reports whether a file holds anything but a header. One that cannot
// be read counts as holding rows, so it is not written over unasked.
func (f Format) HasRows(ctx context.Context, raw io.Reader) bool {
	file, err := f.sampleOld(ctx, "", raw, sampleBlockBytes)
	return err != nil || file.Rows > 0
}

// sampleOld reads a target's file, which neither --fix nor --max-rejects can mend.
func (f Format) sampleOld(ctx context.Context, name string, old io.Reader, limit int64) (*File, error) {
	f.blankRows = cmp.Or(f.blankRows, keepBlank)
	return new(Table).sample(ctx, f, name, old, limit, func(bad badRow) error { return bad.errorf("%s", bad.reason) })
}

// Domain returns the values of a type that read back the same from this file.
func (w *Writer) Domain(t codec.Type) codec.Domain {
	d := codec.Domain{Type: t, Declared: t.String(), TakesOdd: utf8.Valid}
	isText := t.Kind == codec.Text || t.Kind == codec.JSON
	usual := w.quote != noQuote || t.InWords() && w.isPlain()
	if usual && !w.dates.spells(t.Kind) && !(isText && (w.quotedEmptyIsNull || w.charset.repertoire() != nil)) {
		return d
	}
	var mu sync.Mutex // guards the encoder's scratch
	e := w.newEncoder()
	d.Check = func(c *codec.Column, row int) error {
		mu.Lock()
		defer mu.Unlock()
		_, _, err := e.spell(c, row, false)
		return err
	}
	// An Odd value that is not taken is parsed, and then checked.
	d.TakesOdd = func(text []byte) bool {
		mu.Lock()
		defer mu.Unlock()
		if w.dates.spells(t.Kind) {
			if _, err := codec.ParseWord(t, text); err == nil {
				return false
			}
		}
		_, err := e.needsQuotes(text, false)
		return err == nil && utf8.Valid(text)
	}
	return d
}

// Write writes a run of batches in order, on up to lanes goroutines. The first
// call also writes the header, so it is needed even if there are no rows, and
// batches is then nil.
func (w *Writer) Write(ctx context.Context, to io.Writer, batches connectors.Batches, lanes int) (rows int64, err error) {
	if _, err := to.Write(w.mark); err != nil {
		return 0, err
	}
	if w.charset.encoding != nil {
		encoded := transform.NewWriter(to, w.charset.encoding.NewEncoder())
		defer func() {
			if err == nil {
				err = encoded.Close()
			}
		}()
		to = encoded
	}
	_, err = to.Write(w.opening)
	if w.mark, w.opening = nil, nil; err != nil || batches == nil {
		return 0, err
	}
	crew := make([]*lane, max(lanes, 1))
	for i := range crew {
		crew[i] = &lane{encoder: w.newEncoder(), to: to, done: make(chan error, 1)}
	}
	for {
		b, err := batches.Next(ctx)
		if b == nil || err != nil {
			return rows, err
		}
		if err := w.writeBatch(ctx, b, crew[:min(len(crew), b.Rows*len(w.fields)/laneCells+1)]); err != nil {
			return rows, err
		}
		rows += int64(b.Rows)
	}
}

// writeBatch gives each lane a part of the batch, which is only lent, and
// returns when all are done.
func (w *Writer) writeBatch(ctx context.Context, b *codec.Batch, crew []*lane) error {
	for i, l := range slices.Backward(crew) {
		from, to := b.Rows*i/len(crew), b.Rows*(i+1)/len(crew)
		if i > 0 {
			l.turn = crew[i-1].done
			go l.run(ctx, b, from, to, false)
		} else {
			l.run(ctx, b, from, to, !w.hasRecord)
		}
	}
	w.hasRecord = w.hasRecord || b.Rows > 0
	return <-crew[len(crew)-1].done
}
