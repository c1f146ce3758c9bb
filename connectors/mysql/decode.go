package mysql

import (
	"fmt"
	"math"

	protocol "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// decoder turns binary rows into rows of a batch. A row is a zero byte, a
// bitmap of NULLs that starts at its third bit, and the other values.
type decoder struct {
	cells []cell
	// growth is the most by which a row's heap bytes exceed its packet.
	growth  int
	scratch []byte
	// setAside, if set, takes the latest row if it cannot be read.
	setAside func(b *codec.Batch, row int, bad connectors.Reject) error
}

// cell is how one column is decoded.
type cell struct {
	// width is the bytes of a number, or 0 for a value that has a length.
	width    int
	unsigned bool
	// marked says that a value may start with notUnicode.
	marked bool
	form   codec.Type
	column *column
}

const longestMoment = len("2006-01-02 15:04:05.999999")

func newDecoder(columns []column, fields []field, lenient bool) (*decoder, error) {
	if len(fields) != len(columns) {
		return nil, errMalformed
	}
	d := &decoder{}
	for i, f := range fields {
		c := cell{unsigned: f.unsigned, marked: columns[i].mayLoseCharacters() && !lenient, form: columns[i].codecType(), column: &columns[i]}
		kind := c.form.Kind
		fits := kind == codec.Int
		switch f.wireType {
		case protocol.MYSQL_TYPE_TINY:
			c.width = 1
		case protocol.MYSQL_TYPE_SHORT, protocol.MYSQL_TYPE_YEAR:
			c.width = 2
		case protocol.MYSQL_TYPE_INT24, protocol.MYSQL_TYPE_LONG:
			c.width = 4
		case protocol.MYSQL_TYPE_LONGLONG:
			c.width = 8
		case protocol.MYSQL_TYPE_FLOAT:
			c.width, fits = 4, kind == codec.Float
		case protocol.MYSQL_TYPE_DOUBLE:
			c.width, fits = 8, kind == codec.Float && c.form.Bits == 64
		case protocol.MYSQL_TYPE_DATE:
			fits, d.growth = kind == codec.Date, d.growth+longestMoment
		case protocol.MYSQL_TYPE_DATETIME, protocol.MYSQL_TYPE_TIMESTAMP:
			fits, d.growth = kind == codec.Timestamp || kind == codec.Instant, d.growth+longestMoment
		case protocol.MYSQL_TYPE_TIME:
			fits = kind == codec.Time
		case protocol.MYSQL_TYPE_NULL:
			fits = true
		default:
			fits = kind == codec.Decimal || !c.form.InWords()
		}
		if kind == codec.Decimal && !c.form.InWords() {
			d.growth += c.form.Scale + 2
		}
		if !fits {
			return nil, fmt.Errorf("column %s does not arrive as the %s that the catalog lists; if its table was just altered, run the copy again",
				c.column.name, c.column.columnType)
		}
		d.cells = append(d.cells, c)
	}
	return d, nil
}

func (d *decoder) decode(payload []byte, b *codec.Batch, row int) error {
	start := 1 + (len(d.cells)+9)/8
	if len(payload) < start || payload[0] != 0 {
		return errMalformed
	}
	// NULLs come first, as a large row's values are moved over its bitmap.
	for at, bits := range payload[1:start] {
		for i := 8*at - 2; bits != 0 && i < len(d.cells); i, bits = i+1, bits>>1 {
			if bits&1 != 0 && i >= 0 {
				b.SetNull(i, row)
			}
		}
	}
	rest := payload[start:]
	var unreadable *column
	for i := range d.cells {
		c, to := &d.cells[i], &b.Columns[i]
		if to.Marks[row] == codec.Null {
			continue
		}
		if c.width > 0 {
			if len(rest) < c.width {
				return errMalformed
			}
			to.Words[row], rest = c.number(rest), rest[c.width:]
			continue
		}
		value, after, ok := cutBytes(rest)
		if rest = after; !ok {
			return errMalformed
		}
		var err error
		switch c.form.Kind {
		case codec.Text, codec.Bytes, codec.JSON:
			if c.marked && len(value) > 0 && value[0] == notUnicode {
				if value, unreadable = value[1:], c.column; d.setAside == nil {
					return fmt.Errorf("column %s holds the bytes %s, which are not %s text that Unicode can hold; "+
						"mend them in the source, add --fix invalid-utf8=replace, or set such rows aside with --max-rejects",
						c.column.name, connectors.Shown(value), c.column.charset())
				}
			}
			b.SetBytes(i, row, value)
		case codec.Date, codec.Timestamp, codec.Instant:
			d.setMoment(b, i, row, parseMoment(value))
		case codec.Time:
			to.Words[row] = parseDuration(value)
		default:
			if c.form.InWords() {
				to.Words[row], err = codec.ParseDecimal(value, c.form.Scale)
			} else if d.scratch, err = codec.AppendParsed(d.scratch[:0], c.form, value); err == nil {
				b.SetBytes(i, row, d.scratch)
			}
		}
		if err != nil {
			return fmt.Errorf("the value %s of column %s %w", connectors.Shown(value), c.column.name, err)
		}
	}
	if unreadable != nil {
		return d.setAside(b, row, connectors.Reject{Column: unreadable.name, Reason: "the value is not " + unreadable.charset() + " text that Unicode can hold"})
	}
	return nil
}

func (c *cell) number(data []byte) int64 {
	var bits uint64
	switch c.width {
	case 8:
		return int64(le.Uint64(data))
	case 4:
		if bits = uint64(le.Uint32(data)); c.form.Kind == codec.Float {
			return int64(math.Float64bits(float64(math.Float32frombits(uint32(bits)))))
		}
	case 2:
		bits = uint64(le.Uint16(data))
	default:
		bits = uint64(data[0])
	}
	if c.unsigned {
		return int64(bits)
	}
	spare := 64 - 8*c.width
	return int64(bits<<spare) >> spare
}

func (d *decoder) setMoment(b *codec.Batch, column, row int, m moment) {
	isDate := d.cells[column].form.Kind == codec.Date
	switch {
	case m.year == 0 || !codec.DayExists(m.year, m.month, m.day):
		d.scratch = m.appendText(d.scratch[:0], isDate)
		b.SetOdd(column, row, d.scratch)
	case isDate:
		b.Columns[column].Words[row] = codec.Days(m.year, m.month, m.day)
	default:
		b.Columns[column].Words[row] = codec.Days(m.year, m.month, m.day)*codec.Day + m.clock
	}
}
