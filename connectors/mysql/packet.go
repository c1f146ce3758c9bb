package mysql

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	protocol "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/penstock/penstock/connectors"
)

// A packet is three bytes of length, a sequence number and a payload. One of
// fullPacket bytes is continued in the next.
const (
	headerBytes = 4
	fullPacket  = 1<<24 - 1
	// A payload of up to readBytes is lent straight from the read buffer.
	readBytes  = 256 << 10
	writeBytes = 32 << 10
)

var (
	le           = binary.LittleEndian
	errMalformed = errors.New("the server sent a malformed packet")
)

// packets frames one connection's messages.
type packets struct {
	in       *bufio.Reader
	out      *bufio.Writer
	sequence uint8
}

// nextSize reads a packet's header.
func (p *packets) nextSize() (int, error) {
	header, err := p.lend(headerBytes)
	if err != nil {
		return 0, err
	}
	p.sequence = header[3] + 1
	return int(le.Uint32(header) & fullPacket), nil
}

// lend returns up to readBytes, which last until the next read.
func (p *packets) lend(size int) ([]byte, error) {
	data, err := p.in.Peek(size)
	if err != nil {
		return nil, lost(err)
	}
	_, err = p.in.Discard(size)
	return data, err
}

func (p *packets) fill(data []byte) error {
	_, err := io.ReadFull(p.in, data)
	return lost(err)
}

// read returns a payload that is not a table's row, or the error that it holds.
func (p *packets) read() ([]byte, error) {
	size, err := p.nextSize()
	if err != nil {
		return nil, err
	}
	return p.payload(size)
}

func (p *packets) payload(size int) (data []byte, err error) {
	switch {
	case size == 0 || size == fullPacket:
		return nil, errMalformed
	case size <= readBytes:
		data, err = p.lend(size)
	default:
		data = make([]byte, size)
		err = p.fill(data)
	}
	if err == nil && data[0] == protocol.ERR_HEADER {
		return nil, parseError(data)
	}
	return data, err
}

// command starts an exchange.
func (p *packets) command(parts ...[]byte) error {
	p.sequence = 0
	return p.send(parts...)
}

// send writes its parts as one message, without joining them in memory.
func (p *packets) send(parts ...[]byte) error {
	left := 0
	for _, part := range parts {
		left += len(part)
	}
	var part []byte
	for size := fullPacket; size == fullPacket; left -= size {
		size = min(left, fullPacket)
		p.out.Write(append(p.out.AvailableBuffer(), byte(size), byte(size>>8), byte(size>>16), p.sequence))
		p.sequence++
		for room := size; room > 0; {
			if len(part) == 0 {
				part, parts = parts[0], parts[1:]
			}
			n := min(room, len(part))
			p.out.Write(part[:n]) // Flush returns the error
			part, room = part[n:], room-n
		}
	}
	return lost(p.out.Flush())
}

func lost(err error) error {
	if err == nil {
		return nil
	}
	return connectors.Transient(fmt.Errorf("the connection to the server was lost: %w", err))
}

// isEnd reports whether a payload ends a list of columns or rows.
func isEnd(payload []byte) bool { return len(payload) == 5 && payload[0] == protocol.EOF_HEADER }

// cutNumber takes a length-encoded integer from the front of data.
func cutNumber(data []byte) (n uint64, rest []byte, ok bool) {
	switch {
	case len(data) >= 1 && data[0] < 0xfb:
		return uint64(data[0]), data[1:], true
	case len(data) >= 3 && data[0] == 0xfc:
		return uint64(le.Uint16(data[1:])), data[3:], true
	case len(data) >= 4 && data[0] == 0xfd:
		return uint64(le.Uint32(data) >> 8), data[4:], true
	case len(data) >= 9 && data[0] == 0xfe:
		return le.Uint64(data[1:]), data[9:], true
	}
	return 0, nil, false
}

// cutBytes takes a length and that many bytes from the front of data.
func cutBytes(data []byte) (value, rest []byte, ok bool) {
	n, rest, ok := cutNumber(data)
	if !ok || n > uint64(len(rest)) {
		return nil, nil, false
	}
	return rest[:n], rest[n:], true
}

// serverError is a statement that failed on a connection that is still good.
type serverError struct {
	code    uint16
	message string
	// aboutRow says that it is a warning, or of the SQLSTATE of bad data or a broken constraint.
	aboutRow bool
}

func (e *serverError) Error() string { return fmt.Sprintf("%s (error %d)", e.message, e.code) }

// passing is the codes of faults that may pass. The numbers are MariaDB's and MySQL's for a session that was ended.
var passing = []uint16{
	protocol.ER_CON_COUNT_ERROR, protocol.ER_SERVER_SHUTDOWN, protocol.ER_LOCK_WAIT_TIMEOUT, protocol.ER_LOCK_DEADLOCK,
	protocol.ER_QUERY_INTERRUPTED, protocol.ER_NET_READ_ERROR, protocol.ER_NET_READ_INTERRUPTED, protocol.ER_NET_ERROR_ON_WRITE, 1927, 3169, 4031,
}

func (e *serverError) Is(class error) bool {
	return class == connectors.ErrTransient && slices.Contains(passing, e.code)
}

func parseError(payload []byte) error {
	if len(payload) < 3 {
		return errMalformed
	}
	message, class := string(payload[3:]), ""
	if len(message) >= 6 && message[0] == '#' {
		class, message = message[1:3], message[6:]
	}
	return &serverError{le.Uint16(payload[1:]), message, class == "22" || class == "23" || class == "45"}
}

// refused reports whether the server gave err: with one of the codes, if any
// are named.
func refused(err error, codes ...uint16) bool {
	refusal, ok := errors.AsType[*serverError](err)
	return ok && (len(codes) == 0 || slices.Contains(codes, refusal.code))
}

// denied reports whether err is a missing privilege.
func denied(err error) bool {
	return refused(err, protocol.ER_DBACCESS_DENIED_ERROR, protocol.ER_TABLEACCESS_DENIED_ERROR, protocol.ER_COLUMNACCESS_DENIED_ERROR)
}
