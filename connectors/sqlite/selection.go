package sqlite

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/ncruces/go-sqlite3"

	"github.com/penstock/penstock/connectors"
)

const noLimit = -1

// selection is rows to read.
type selection struct {
	columns []string
	// from is SQL that starts with " FROM".
	from string
}

// defineQuery describes the result of the user's query. It is only ever run as
// a subquery, where nothing but a SELECT can stand.
func (db *database) defineQuery(query string) (*definition, error) {
	if err := db.compiles("SELECT * FROM (" + query + ")"); isSQLError(err) {
		return nil, connectors.Usagef("--query takes one SELECT that SQLite can run: %w", err)
	}
	statement, _, err := db.Prepare(query)
	if err != nil {
		return nil, err
	}
	defer statement.Close()
	d, names := &definition{kind: "view"}, []string(nil)
	for i := range statement.ColumnCount() {
		if names = append(names, statement.ColumnName(i)); d.column(names[i]) >= 0 {
			return nil, connectors.Usagef("--query gives two columns the name %s; give each its own with AS", names[i])
		}
		d.columns = append(d.columns, columnDefinition{name: names[i], declared: statement.ColumnDeclType(i)})
	}
	return d, nil
}

// scan lends each row to visit.
func (db *database) scan(what selection, limit int64, visit func(row []value) error) error {
	order, err := db.utf16Order()
	if err != nil {
		return err
	}
	// SQLite's own translation of UTF-16 joins half a pair to whatever follows
	// it. So text comes as its bytes, and blobs come as text to tell them apart.
	spell := quoteStrictly
	if order != nil {
		spell = func(name string) string {
			return fmt.Sprintf("CASE typeof(%s) WHEN 'text' THEN CAST(%[1]s AS BLOB) WHEN 'blob' THEN hex(%[1]s) ELSE %[1]s END", quoteStrictly(name))
		}
	}
	rows, _, err := db.Prepare(fmt.Sprintf("SELECT %s%s LIMIT %d", connectors.QuoteAll(what.columns, spell), what.from, limit))
	if err != nil {
		return err
	}
	defer rows.Close()
	row, scratch := make([]value, len(what.columns)), []byte(nil)
	for rows.Step() {
		for i := range row {
			switch rows.ColumnType(i) {
			case sqlite3.INTEGER:
				row[i] = integerValue(rows.ColumnInt64(i))
			case sqlite3.FLOAT:
				row[i] = realValue(rows.ColumnFloat(i))
			case sqlite3.TEXT:
				row[i] = textValue(rows.ColumnRawText(i))
			case sqlite3.BLOB:
				row[i] = blobValue(rows.ColumnRawBlob(i))
			default:
				row[i] = value{}
			}
		}
		if order != nil {
			scratch = translate(row, order, scratch[:0])
		}
		if err := visit(row); err != nil {
			return err
		}
	}
	return rows.Err()
}

// utf16Order returns nil for a database in UTF-8.
func (db *database) utf16Order() (binary.ByteOrder, error) {
	encoding, err := db.names("PRAGMA encoding")
	return map[string]binary.ByteOrder{"UTF-16le": binary.LittleEndian, "UTF-16be": binary.BigEndian}[strings.Join(encoding, "")], err
}

// translate gives a row of a UTF-16 database its true values, which borrow from scratch.
func translate(row []value, order binary.ByteOrder, scratch []byte) []byte {
	for i, v := range row {
		switch start := len(scratch); v.class {
		case blobClass:
			scratch = appendUTF8(scratch, v.bytes(), order)
			row[i] = textValue(scratch[start:])
		case textClass:
			scratch, _ = hex.AppendDecode(scratch, v.bytes())
			row[i] = blobValue(scratch[start:])
		}
	}
	return scratch
}

// appendUTF8 gives half a surrogate pair the three bytes of its number. They
// are not valid UTF-8, so the text is refused or fixed as any such text is.
func appendUTF8(dst, text []byte, order binary.ByteOrder) []byte {
	for ; len(text) >= 2; text = text[2:] {
		unit, pair := rune(order.Uint16(text)), utf8.RuneError
		if !utf16.IsSurrogate(unit) {
			dst = utf8.AppendRune(dst, unit)
			continue
		}
		if len(text) >= 4 {
			pair = utf16.DecodeRune(unit, rune(order.Uint16(text[2:])))
		}
		if pair == utf8.RuneError {
			dst = append(dst, 0xed, 0x80|byte(unit>>6)&0x3f, 0x80|byte(unit)&0x3f)
		} else {
			dst, text = utf8.AppendRune(dst, pair), text[2:]
		}
	}
	return dst
}
