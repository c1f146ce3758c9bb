package csv

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/penstock/penstock/codec"
)

// learnColumns takes the columns from the next records, unless the first is empty.
func (f *File) learnColumns(s *scanner) error {
	at, next := s.placeOf(s.at), *s
	count := next.record(nil)
	if len(next.raw()) == 0 {
		*s = next
		f.Rows++
		return nil
	}
	if !s.header {
		count, _ = usualWidth(s.outline(false)) // the first row may be a bad one
	}
	if count > codec.MaxColumns {
		return at.errorf("this row has %d fields, and the limit is %d; check ?delimiter=", count, codec.MaxColumns)
	} else if count > 1 {
		f.Rows = 0
	}
	names, err := make([]string, count), error(nil)
	if s.header {
		err = s.readHeader(names)
	}
	if err == nil {
		err = f.match(names)
	}
	if err != nil {
		return at.errorf("%w", err)
	}
	return nil
}

// readHeader fills names from the next record.
func (s *scanner) readHeader(names []string) error {
	spans, start := make([]int64, len(names)), *s
	s.record(spans)
	if bytes.IndexByte(s.raw(), 0) >= 0 {
		return errors.New("the header holds a NUL character; name the file's encoding, as in ?encoding=utf-16le")
	}
	hasGap := slices.ContainsFunc(spans[1:], func(span int64) bool { return uint32(span) == 0 })
	if line := start.headerBelowTitle(hasGap); line > 0 {
		return fmt.Errorf("this looks like a title above the header in line %d; add ?skip=%d, or ?skip=0 if it is the header", line, line-1)
	} else if s.stray != 0 {
		return fmt.Errorf("in the header, %s", s.strayReason())
	} else if s.holdsInvalid && !utf8.Valid(s.raw()) {
		return fmt.Errorf("in the header, %s", s.encodingReason())
	}
	s.undouble(spans)
	for i, span := range spans {
		if names[i] = strings.ToValidUTF8(string(s.field(span)), "\ufffd"); !s.isQuoted(span) {
			names[i] = strings.Trim(names[i], " \t")
		}
	}
	return nil
}

// match finds the table's column for each name of the header, or adds one.
func (f *File) match(header []string) error {
	t, names := f.table, slices.Clone(header)
	if slices.Equal(header, t.lastHeader) {
		f.fields = t.lastFields
		return nil
	}
	for i, name := range header {
		if name == "" {
			names[i] = fmt.Sprintf("column%d", i+1)
		}
		if slices.Contains(names[:i], names[i]) {
			return fmt.Errorf("the header names two columns %q; rename one, or number the columns with ?header=false&skip=1", names[i])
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
	t.lastHeader, t.lastFields = header, f.fields
	return nil
}

// matchNames returns the index in known of each name, or -1. Letter case, and a
// space for an underscore, count only where they tell names apart.
func matchNames(names, known []string) []int {
	places := make([]int, len(names))
	for i, name := range names {
		places[i] = slices.Index(known, name)
	}
	joined := func(name string) string { return strings.ReplaceAll(strings.TrimSpace(name), " ", "_") }
	for i, name := range names {
		for at := 0; places[i] < 0 && at < len(known); at++ {
			if strings.EqualFold(joined(known[at]), joined(name)) && !slices.Contains(places, at) {
				places[i] = at
			}
		}
	}
	return places
}
