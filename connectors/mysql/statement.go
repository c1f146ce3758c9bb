package mysql

import (
	"fmt"

	protocol "github.com/go-mysql-org/go-mysql/mysql"
)

// The exchanges in this file are run inside conn.during.

// field is how the server sends one column of a result.
type field struct {
	name      string
	wireType  byte
	unsigned  bool
	collation uint16
	length    int64
	decimals  int
}

// run sends a statement, and returns its rows as text.
func (c *conn) run(sql string) ([][]string, error) {
	if err := c.ask(sql); err != nil {
		return nil, err
	}
	return c.readTexts()
}

// stream sends a statement, and lends each of its rows as text, with nil for NULL.
func (c *conn) stream(sql string, take func(row [][]byte) error) error {
	if err := c.ask(sql); err != nil {
		return err
	}
	return c.readTextRows(take)
}

// store runs a statement that writes rows.
func (c *conn) store(sql string) error {
	err := c.ask(sql)
	if err == nil {
		_, err = c.readStored()
	}
	return err
}

func (c *conn) ask(sql string) error { return c.command([]byte{protocol.COM_QUERY}, []byte(sql)) }

func (c *conn) readTexts() (rows [][]string, err error) {
	err = c.readTextRows(func(values [][]byte) error {
		row := make([]string, len(values))
		for i, value := range values {
			row[i] = string(value)
		}
		rows = append(rows, row)
		return nil
	})
	return rows, err
}

func (c *conn) readTextRows(take func(row [][]byte) error) error {
	fields, err := c.readResultStart()
	if err != nil || fields == nil {
		return err
	}
	for row := make([][]byte, len(fields)); ; {
		payload, err := c.read()
		if err != nil || isEnd(payload) {
			return err
		}
		for i := range row {
			const null = 0xfb
			var ok bool
			if len(payload) > 0 && payload[0] == null {
				row[i], payload = nil, payload[1:]
			} else if row[i], payload, ok = cutBytes(payload); !ok {
				return errMalformed
			}
		}
		if err := take(row); err != nil {
			return err
		}
	}
}

// readResultStart returns the fields of a result, or nil if there is none.
func (c *conn) readResultStart() (fields []field, err error) {
	payload, err := c.read()
	if err != nil || payload[0] == protocol.OK_HEADER {
		return nil, err
	}
	if _, _, ok := cutNumber(payload); !ok { // as is a request for a file
		return nil, errMalformed
	}
	return c.readFields()
}

func (c *conn) readFields() (fields []field, err error) {
	for {
		payload, err := c.read()
		if err != nil || isEnd(payload) {
			return fields, err
		} else if len(payload) < 12 {
			return nil, errMalformed
		}
		// A definition ends with its collation, length, type, flags, decimals and two spare bytes.
		tail := payload[len(payload)-12:]
		var name []byte
		for range 5 { // the catalog, schema, table and its own name come first
			name, payload, _ = cutBytes(payload)
		}
		fields = append(fields, field{
			name: string(name), collation: le.Uint16(tail), length: int64(le.Uint32(tail[2:])),
			wireType: tail[6], unsigned: le.Uint16(tail[7:])&protocol.UNSIGNED_FLAG != 0, decimals: int(tail[9]),
		})
	}
}

// prepare returns the id of a prepared statement, and the fields of its result.
func (c *conn) prepare(sql string) (id uint32, fields []field, err error) {
	if err := c.command([]byte{protocol.COM_STMT_PREPARE}, []byte(sql)); err != nil {
		return 0, nil, err
	}
	payload, err := c.read()
	if err != nil {
		return 0, nil, err
	} else if len(payload) < 9 {
		return 0, nil, errMalformed
	}
	id, columns := le.Uint32(payload[1:]), le.Uint16(payload[5:])
	for more := le.Uint16(payload[7:]) > 0; more; more = !isEnd(payload) { // the parameters
		if payload, err = c.read(); err != nil {
			return 0, nil, err
		}
	}
	if columns > 0 {
		fields, err = c.readFields()
	}
	return id, fields, err
}

// appendExecute starts the command that runs a prepared statement once.
func appendExecute(dst []byte, id uint32) []byte {
	return append(le.AppendUint32(append(dst, protocol.COM_STMT_EXECUTE), id), 0, 1, 0, 0, 0)
}

func (c *conn) closeStatement(id uint32) error {
	return c.command(le.AppendUint32([]byte{protocol.COM_STMT_CLOSE}, id))
}

// readStored returns how many rows a statement stored. Any warning or note
// fails it, since that is all a server says of a changed value or a lost row.
func (c *conn) readStored() (int64, error) {
	payload, err := c.read()
	if err != nil {
		return 0, err
	}
	rows, rest, _ := cutNumber(payload[1:])
	if _, rest, _ = cutNumber(rest); payload[0] != protocol.OK_HEADER || len(rest) < 4 {
		return 0, errMalformed
	}
	count := int(le.Uint16(rest[2:]))
	if count == 0 {
		return int64(rows), nil
	}
	warnings, err := c.warnings()
	if err != nil {
		return 0, err
	}
	for _, warning := range warnings {
		// These are about the statement, not its rows.
		if !refused(warning, protocol.ER_BINLOG_UNSAFE_STATEMENT, protocol.ER_WARN_DEPRECATED_SYNTAX) {
			return 0, warning
		}
	}
	if count > len(warnings) {
		return 0, fmt.Errorf("the server gave %d warnings, and shows only %d", count, len(warnings))
	}
	return int64(rows), nil
}

func (c *conn) warnings() (warnings []*serverError, err error) {
	rows, err := c.run("SHOW WARNINGS")
	for _, row := range rows {
		warnings = append(warnings, &serverError{uint16(number(row[1])), row[2], true})
	}
	return warnings, err
}
