package mysql

import (
	protocol "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/penstock/penstock/codec"
)

const (
	// cellBytes is the most that a parameter takes, besides its heap bytes.
	cellBytes = 26
	// A longer value is sent from its batch, and not copied.
	copiedBytes = 16 << 10

	comStmtBulkExecute = 0xfa
	bulkSendsTypes     = 128
	bulkValue          = 0
	bulkNull           = 1
)

// message is a command that runs a prepared statement on rows of a batch.
type message struct {
	buffer []byte
	// parts are pieces of buffer up to cut, and the long values between them.
	parts [][]byte
	cut   int
}

// encodeBulk writes MariaDB's COM_STMT_BULK_EXECUTE: the statement, the types
// once, and then each value after a byte that says whether it is NULL.
func (m *message) encodeBulk(id uint32, b *codec.Batch, from, to int) {
	dst := appendTypes(le.AppendUint16(le.AppendUint32(append(m.buffer[:0], comStmtBulkExecute), id), bulkSendsTypes), b)
	for row := from; row < to; row++ {
		for i := range b.Columns {
			if c := &b.Columns[i]; c.Marks[row] == codec.Null {
				dst = append(dst, bulkNull)
			} else {
				dst = m.appendValue(append(dst, bulkValue), c, row)
			}
		}
	}
	m.buffer = dst
}

// encodeExecute writes COM_STMT_EXECUTE: the statement, a bitmap of NULLs, the
// type of every parameter, and then the values.
func (m *message) encodeExecute(id uint32, b *codec.Batch, from, to int) {
	dst := appendExecute(m.buffer[:0], id)
	nullsAt, count := len(dst), (to-from)*len(b.Columns)
	for range (count + 7) / 8 {
		dst = append(dst, 0)
	}
	dst = append(dst, 1) // types follow
	for row, parameter := from, 0; row < to; row++ {
		for i := range b.Columns {
			if b.Columns[i].Marks[row] == codec.Null {
				dst[nullsAt+parameter/8] |= 1 << (parameter % 8)
			}
			parameter++
		}
		dst = appendTypes(dst, b)
	}
	for row := from; row < to; row++ {
		for i := range b.Columns {
			if c := &b.Columns[i]; c.Marks[row] != codec.Null {
				dst = m.appendValue(dst, c, row)
			}
		}
	}
	m.buffer = dst
}

// finish lends the message's parts until the next one is encoded.
func (m *message) finish() (parts [][]byte, size int) {
	parts = append(m.parts, m.buffer[m.cut:])
	m.parts, m.cut = parts[:0], 0
	for _, part := range parts {
		size += len(part)
	}
	return parts, size
}

var parameterTypes = [...]byte{
	codec.Int: protocol.MYSQL_TYPE_LONGLONG, codec.Float: protocol.MYSQL_TYPE_DOUBLE, codec.Decimal: protocol.MYSQL_TYPE_NEWDECIMAL,
	codec.Text: protocol.MYSQL_TYPE_VAR_STRING, codec.JSON: protocol.MYSQL_TYPE_VAR_STRING, codec.UUID: protocol.MYSQL_TYPE_VAR_STRING,
	codec.Bytes: protocol.MYSQL_TYPE_LONG_BLOB, codec.Date: protocol.MYSQL_TYPE_DATE, codec.Time: protocol.MYSQL_TYPE_TIME,
	codec.Timestamp: protocol.MYSQL_TYPE_DATETIME, codec.Instant: protocol.MYSQL_TYPE_DATETIME,
}

func appendTypes(dst []byte, b *codec.Batch) []byte {
	for i := range b.Columns {
		t, flags := &b.Columns[i].Type, byte(0)
		if t.Unsigned {
			flags = protocol.PARAM_UNSIGNED
		}
		dst = append(dst, parameterTypes[t.Kind], flags)
	}
	return dst
}

func (m *message) appendValue(dst []byte, c *codec.Column, row int) []byte {
	word := c.Words[row]
	if c.Marks[row] == codec.Odd {
		zero, _ := parseZeroMoment(c.Bytes(row)) // the only Odd values that a domain takes
		return zero.appendBinary(dst)
	}
	switch c.Type.Kind {
	case codec.Int, codec.Float:
		return le.AppendUint64(dst, uint64(word))
	case codec.Date:
		year, month, day := codec.Civil(word)
		return moment{year, month, day, 0}.appendBinary(dst)
	case codec.Timestamp, codec.Instant:
		days, clock := codec.SplitDay(word)
		year, month, day := codec.Civil(days)
		return moment{year, month, day, clock}.appendBinary(dst)
	case codec.Time:
		return appendDuration(dst, word)
	case codec.UUID:
		return codec.AppendUUID(append(dst, 36), c.Bytes(row))
	case codec.Decimal:
		if c.Type.InWords() {
			at := len(dst)
			dst = codec.AppendDecimal(append(dst, 0), word, c.Type.Scale)
			dst[at] = byte(len(dst) - at - 1)
			return dst
		}
	}
	value := c.Bytes(row)
	if dst = protocol.AppendLengthEncodedInteger(dst, uint64(len(value))); len(value) <= copiedBytes {
		return append(dst, value...)
	}
	m.parts, m.cut = append(m.parts, dst[m.cut:], value), len(dst)
	return dst
}
