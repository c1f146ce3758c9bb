package engine

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// fix is one value of --fix. It either makes values NULL or mends them.
type fix struct {
	name string
	// suits picks the columns, each with the type that it is to have.
	suits func(from connectors.Column, to codec.Type) bool
	nulls func(value []byte) bool
	// mend appends what a value becomes, unless that is the value itself.
	mend func(dst, value []byte) (_ []byte, changed bool)
}

const (
	fixZeroDate    = "zero-date=null"
	fixInvalidDate = "invalid-date=null"
	fixLatin1      = "latin1=utf8"
	fixInvalidUTF8 = "invalid-utf8=replace"
	fixNUL         = "nul=strip"
)

// The fixes apply in this order.
var allFixes = []fix{
	{name: fixZeroDate, suits: mayHoldBadDates, nulls: isZeroDate},
	{name: fixInvalidDate, suits: mayHoldBadDates, nulls: isInvalidDate},
	{name: fixLatin1, suits: mayBeLatin1, mend: rereadLatin1},
	{name: fixInvalidUTF8, suits: holdsText, mend: replaceInvalid},
	{name: fixNUL, suits: holdsText, mend: stripNUL},
}

// Fixes lists the values of --fix.
func Fixes() string {
	var names []string
	for _, f := range allFixes {
		names = append(names, f.name)
	}
	return strings.Join(names, ", ")
}

func parseFixes(names []string) ([]fix, error) {
	for _, name := range names {
		if !slices.ContainsFunc(allFixes, func(f fix) bool { return f.name == name }) {
			return nil, connectors.Usagef("--fix takes %s; not %q", Fixes(), name)
		}
	}
	return slices.DeleteFunc(slices.Clone(allFixes), func(f fix) bool { return !slices.Contains(names, f.name) }), nil
}

func hasDay(t codec.Type) bool {
	return t.Kind == codec.Date || t.Kind == codec.Timestamp || t.Kind == codec.Instant
}

func isText(t codec.Type) bool { return t.Kind == codec.Text || t.Kind == codec.JSON }

// A file or SQLite gives a column as text once it holds a date that is none.
func mayHoldBadDates(from connectors.Column, to codec.Type) bool {
	guessed := from.Native.System == "" || from.Native.System == connectors.SQLite
	return hasDay(from.Type) && from.Native.System != connectors.Postgres || from.Type.Kind == codec.Text && (guessed || hasDay(to))
}

func isZeroDate(value []byte) bool {
	clock, zero := bytes.CutPrefix(value, []byte("0000-00-00"))
	return zero && (len(clock) == 0 || clock[0] == ' ' || clock[0] == 'T') && len(bytes.TrimLeft(clock, " T0:.Z")) == 0
}

func isInvalidDate(value []byte) bool {
	_, _, err := codec.ParseMoment(value)
	return errors.Is(err, codec.NoSuchDay)
}

func holdsText(from connectors.Column, to codec.Type) bool {
	return isText(from.Type) && to.Kind != codec.Bytes || from.Type.Kind == codec.Bytes && isText(to)
}

// Only MySQL says which columns are latin1.
func mayBeLatin1(from connectors.Column, to codec.Type) bool {
	return holdsText(from, to) && (from.Native.System != connectors.MySQL || strings.Contains(from.Native.Type, "latin1"))
}

// rereadLatin1 takes text back to the bytes that were read as latin1, and keeps
// those if they are UTF-8. Text that really is latin1 almost never is.
func rereadLatin1(dst, value []byte) ([]byte, bool) {
	start := len(dst)
	for rest := value; len(rest) > 0; {
		r, size := utf8.DecodeRune(rest)
		c, known := byte(r), r <= 0xff
		if !known {
			c, known = charmap.Windows1252.EncodeRune(r) // which is MySQL's latin1
		}
		if !known {
			return dst[:start], false
		}
		dst, rest = append(dst, c), rest[size:]
	}
	if len(dst)-start == len(value) || !utf8.Valid(dst[start:]) {
		return dst[:start], false
	}
	return dst, true
}

func replaceInvalid(dst, value []byte) ([]byte, bool) {
	if utf8.Valid(value) {
		return dst, false
	}
	for len(value) > 0 {
		r, size := utf8.DecodeRune(value)
		dst, value = utf8.AppendRune(dst, r), value[size:]
	}
	return dst, true
}

func stripNUL(dst, value []byte) ([]byte, bool) {
	if bytes.IndexByte(value, 0) < 0 {
		return dst, false
	}
	for _, c := range value {
		if c != 0 {
			dst = append(dst, c)
		}
	}
	return dst, true
}

// apply fixes a column in place, and returns how many values it changed. Once
// it has mended one, the column's values are all in heap, which it reuses.
func (f fix) apply(c *codec.Column, heap *[]byte) (changed int64) {
	mended := (*heap)[:0]
	for row := range c.Marks {
		if !c.OnHeap(row) {
			continue
		}
		value, start := c.Bytes(row), len(mended)
		if f.nulls != nil {
			if f.nulls(value) {
				c.Words[row], c.Marks[row], c.HasNull, changed = 0, codec.Null, true, changed+1
			}
			continue
		}
		var differs bool
		if mended, differs = f.mend(mended, value); differs {
			changed++
		} else {
			mended = append(mended, value...)
		}
		c.Words[row] = codec.Span(start, len(mended)-start)
	}
	if f.mend != nil {
		c.Heap, *heap = mended, mended
	}
	return changed
}
