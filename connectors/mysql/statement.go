package mysql

import (
	"fmt"

	protocol "github.com/go-mysql-org/go-mysql/mysql"
)

// The exchanges in this file are run inside conn.during.

// field is how the server sends one column of a result.
type field struct {
	wireType byte
	unsigned bool
}

// run sends a statement, and returns its rows as text.
func (c *conn) run(sql string) (rows [][]string, err error) {
	if err := c.command([]byte{protocol.COM_QUERY}, []byte(sql)); err != nil {
		return nil, err
	}
	fields, err := c.readResultStart()
	if err != nil || fields == nil {
		return nil, err
	}
	for {
		payload, err := c.read()
		if err != nil || isEnd(payload) {
			return rows, err
		}
		row := make([]string, len(fields))
		for i := range row {
			const null = 0xfb
			if len(payload) > 0 && payload[0] == null {
				payload = payload[1:]
			} else if value, rest, ok := cutBytes(payload); ok {
				row[i], payload = string(value), rest
			} else {
				return nil, errMalformed
			}
		}
		rows = append(rows, row)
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
	for {
		payload, err := c.read()
		if err != nil || isEnd(payload) {
			return fields, err
		}
		// A definition ends with its type, flags, decimals and two spare bytes.
		if len(payload) < 6 {
			return nil, errMalformed
		}
		tail := payload[len(payload)-6:]
		fields = append(fields, field{tail[0], le.Uint16(tail[1:])&protocol.UNSIGNED_FLAG != 0})
	}
}

// prepare returns the id of a prepared statement.
func (c *conn) prepare(sql string) (id uint32, err error) {
	if err := c.command([]byte{protocol.COM_STMT_PREPARE}, []byte(sql)); err != nil {
		return 0, err
	}
	payload, err := c.read()
	if err != nil {
		return 0, err
	} else if len(payload) < 9 {
		return 0, errMalformed
	}
	id = le.Uint32(payload[1:])
	for _, count := range [...]uint16{le.Uint16(payload[7:]), le.Uint16(payload[5:])} { // parameters, columns
		for more := count > 0; more; more = !isEnd(payload) {
			if payload, err = c.read(); err != nil {
				return 0, err
			}
		}
	}
	return id, nil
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
		warnings = append(warnings, &serverError{uint16(number(row[1])), row[2]})
	}
	return warnings, err
}
