package csv

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// What a byte of a value calls for.
const (
	quoteAlways = 1 << iota
	// quoteFirst is for what a reader could take for the delimiter.
	quoteFirst
	checkEncoding
)

const (
	needsQuotes     codec.Misfit = "needs quotes to be read back the same, and quote=none forbids them"
	needsDelimiter  codec.Misfit = "holds what a reader would take for the delimiter; name the true one with delimiter="
	readsAsNull     codec.Misfit = "would be read back as NULL; use another null= mark"
	readsAsBlank    codec.Misfit = "has no value, so blank-rows=skip would not read it back; use blank-rows=keep, or a null= mark"
	needsDateFormat codec.Misfit = "cannot be written in this date-format without loss"
)

// encoder spells rows. It belongs to one goroutine.
type encoder struct {
	*Writer
	calls      [256]uint8 // for each byte
	separator  string
	repertoire *repertoire
	escape     connectors.Escape
	plain      bool
	isQuick    []bool // for each column: plain, and stored in words
	scratch    []byte
}

func (w *Writer) newEncoder() *encoder {
	e := &encoder{Writer: w, separator: string(w.delimiter), repertoire: w.charset.repertoire()}
	if e.escape = e.doubleQuotes; w.padded {
		e.separator += " "
	}
	for c := range e.calls {
		switch c := byte(c); {
		case c == w.delimiter || c == w.quote || c == '\r' || c == '\n' || c == ',' && w.guessesCommas():
			e.calls[c] = quoteAlways
		case w.detects && strings.IndexByte(candidates, c) >= 0 && (w.delimiter != '\t' || len(w.fields) == 1):
			e.calls[c] = quoteFirst
		case e.repertoire != nil && (c >= 0x7f || c < ' '):
			e.calls[c] = checkEncoding
		}
	}
	e.plain = w.isPlain()
	return e
}

// isPlain reports whether numbers and times are written as codec spells them, and
// never need quotes.
func (w *Writer) isPlain() bool {
	return strings.IndexByte(candidates, w.delimiter) >= 0 && (w.quote == '"' || w.quote == noQuote) &&
		w.null == "" && w.point != ',' && w.dates == nil
}

// after returns what follows a field.
func (e *encoder) after(field int) string {
	if field == len(e.fields)-1 {
		return e.lineEnd
	}
	return e.separator
}

func (e *encoder) rows(out *connectors.Output, b *codec.Batch, from, to int, startsFile bool) error {
	isQuick := e.isQuick[:0]
	for i := range b.Columns {
		isQuick = append(isQuick, e.plain && b.Columns[i].Type.InWords())
	}
	e.isQuick = isQuick
	// With no delimiter in the first line, a reader looks at the others.
	allMislead := len(e.fields) == 1 && (e.quote != noQuote || !e.header)
	for row := from; row < to; row++ {
		if e.blankRows == skipBlank && e.isBlank(b, row) {
			return &codec.ValueError{Column: codec.WholeRow, Row: row, Reason: readsAsBlank}
		}
		isFirst := startsFile && row == from || allMislead
		for _, at := range e.fields {
			if at < 0 || b.Columns[at].Marks[row] == codec.Null {
				out.B = append(out.B, e.null...)
			} else if c := &b.Columns[at]; isQuick[at] && c.Marks[row] == codec.Present {
				out.B = codec.AppendWord(out.B, c.Type, c.Words[row])
			} else if err := e.value(out, c, row, isFirst); err != nil {
				return &codec.ValueError{Column: at, Row: row, Reason: err}
			}
			if out.B = append(out.B, e.delimiter); e.padded {
				out.B = append(out.B, ' ')
			}
		}
		out.B = append(out.B[:len(out.B)-len(e.separator)], e.lineEnd...)
		if err := out.Spill(); err != nil {
			return err
		}
	}
	return nil
}

// isBlank reports whether a row would be written as only delimiters.
func (e *encoder) isBlank(b *codec.Batch, row int) bool {
	for i := range b.Columns {
		c := &b.Columns[i]
		isEmpty := c.Marks[row] == codec.Null && e.null == "" || !e.emptyIsNull() && c.Type.Kind == codec.Text && c.OnHeap(row) && len(c.Bytes(row)) == 0
		if !isEmpty {
			return false
		}
	}
	return len(e.fields) > 1
}

func (e *encoder) value(out *connectors.Output, c *codec.Column, row int, isFirst bool) error {
	const wideRow = connectors.OutputBytes / 2
	if len(out.B) > wideRow {
		out.Spill() // rows reports its error
	}
	if c.Type.Kind == codec.Bytes && e.plain && c.Marks[row] != codec.Odd {
		out.B = append(out.B, `\x`...)
		out.Value(c.Bytes(row), hex.AppendEncode)
		return nil
	}
	text, quoted, err := e.spell(c, row, isFirst)
	if err != nil {
		return err
	}
	if quoted {
		out.B = append(out.B, e.quote)
		out.Value(text, e.escape)
		out.B = append(out.B, e.quote)
	} else {
		out.Value(text, connectors.Verbatim)
	}
	return nil
}

// spell lends the text of a value that is not NULL, or refuses it.
func (e *encoder) spell(c *codec.Column, row int, isFirst bool) (text []byte, quoted bool, err error) {
	switch kind, isOdd := c.Type.Kind, c.Marks[row] == codec.Odd; {
	case (kind == codec.Decimal || kind == codec.Float) && e.point == ',':
		e.scratch = c.AppendText(e.scratch[:0], row)
		if text = e.scratch; bytes.IndexByte(text, '.') >= 0 {
			text[bytes.IndexByte(text, '.')] = ','
		}
	case kind == codec.Text || kind == codec.JSON || isOdd:
		text = c.Bytes(row)
	case e.dates.spells(kind):
		var exact bool
		if e.scratch, exact = e.dates.append(e.scratch[:0], kind, c.Words[row]); !exact {
			return nil, false, needsDateFormat
		}
		text = e.scratch
	default:
		e.scratch = c.AppendText(e.scratch[:0], row)
		text = e.scratch
	}
	quoted, err = e.needsQuotes(text, isFirst)
	return text, quoted, err
}

// needsQuotes reports whether text would be misread without quotes, and refuses
// it if it cannot be written at all.
func (e *encoder) needsQuotes(text []byte, isFirst bool) (bool, error) {
	var calls uint8
	for _, c := range text {
		calls |= e.calls[c]
	}
	if calls&checkEncoding != 0 && !e.repertoire.holds(text) {
		return false, codec.Misfit(fmt.Sprintf("has a character that %s lacks; use another encoding=", e.charset.name))
	}
	must := calls&quoteAlways != 0 || len(text) == 0 && e.emptyIsNull() || string(text) == e.null ||
		isFirst && bytes.HasPrefix(text, []byte(byteOrderMark))
	misleads := isFirst && calls&quoteFirst != 0
	switch {
	case len(text) == 0 && e.quotedEmptyIsNull:
		return false, readsAsNull
	case e.quote != noQuote:
		// PostgreSQL takes a line of \. for the end of the data.
		return must || misleads || isFirst && string(text) == `\.`, nil
	case must:
		return false, needsQuotes
	case misleads:
		return false, needsDelimiter
	}
	return false, nil
}

// appendName appends a field of the header, whose bare names are trimmed.
func (e *encoder) appendName(dst []byte, name string) ([]byte, error) {
	quoted, err := e.needsQuotes([]byte(name), true)
	if name != strings.Trim(name, " \t") || strings.HasPrefix(name, "sep=") {
		if quoted = true; e.quote == noQuote {
			err = needsQuotes
		}
	}
	if !quoted {
		return append(dst, name...), err
	}
	return append(e.doubleQuotes(append(dst, e.quote), []byte(name)), e.quote), err
}

func (e *encoder) doubleQuotes(dst, piece []byte) []byte {
	for {
		at := bytes.IndexByte(piece, e.quote)
		if at < 0 {
			return append(dst, piece...)
		}
		dst, piece = append(append(dst, piece[:at+1]...), e.quote), piece[at+1:]
	}
}
