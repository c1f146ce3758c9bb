package postgres

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/flowctl"
)

const readBufferBytes = 256 << 10

// copyOut runs a binary COPY TO and decodes its rows. It reads the socket
// itself, because pgconn's CopyTo takes in a row of any size before we could
// ask the budget for room. After an error the connection is of no more use.
func (r *reader) copyOut(ctx context.Context, statement string, d *decoder) (err error) {
	pg := r.conn.PgConn()
	if err := pg.SyncConn(ctx); err != nil {
		return cut(err)
	}
	defer context.AfterFunc(ctx, func() { pg.Conn().SetDeadline(time.Now()) })()
	pg.Frontend().SendQuery(&pgproto3.Query{String: statement})
	if err = pg.Frontend().Flush(); err == nil {
		err = readCopy(r.in, d)
	} else {
		err = cut(err)
	}
	if err != nil {
		// A view may work for long before it notices that its socket is gone.
		cancelling, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		pg.CancelRequest(cancelling)
		pg.Conn().Close()
	}
	return err
}

// readCopy reads the server's messages until it is ready for another query.
func readCopy(in *bufio.Reader, d *decoder) error {
	stream := copyStream{decoder: d}
	for {
		header, err := in.Peek(5)
		if err != nil {
			return cut(err)
		}
		kind, size := header[0], int(be.Uint32(header[1:]))+1
		if size > readBufferBytes {
			err = stream.hugeMessage(in, kind, size)
		} else if message, cutErr := in.Peek(max(size, 5)); cutErr != nil {
			err = cut(cutErr)
		} else {
			err = stream.message(kind, message[5:])
			in.Discard(len(message))
		}
		if err != nil || kind == 'Z' {
			return err
		}
	}
}

func cut(err error) error {
	return connectors.Transient(fmt.Errorf("the connection to PostgreSQL was cut: %v", err))
}

// copyStream follows one COPY. The server sends a message for each row.
type copyStream struct {
	*decoder
	started, ended bool
}

func (s *copyStream) hugeMessage(in *bufio.Reader, kind byte, size int) error {
	if err := s.out.Expect(s.heapBytes(size)); err != nil {
		return err
	}
	message := flowctl.Get(size)
	defer flowctl.Put(message)
	if _, err := io.ReadFull(in, message.B); err != nil {
		return cut(err)
	}
	return s.message(kind, message.B[5:])
}

func (s *copyStream) message(kind byte, body []byte) error {
	switch kind {
	case 'd': // CopyData
		if !s.started {
			if body, s.started = bytes.CutPrefix(body, []byte(binaryStart)); !s.started {
				return errMalformedRow
			}
		}
		if s.ended = string(body) == "\xff\xff"; !s.ended {
			return s.row(body)
		}
	case 'E': // ErrorResponse
		var response pgproto3.ErrorResponse
		if err := response.Decode(body); err != nil {
			return err
		}
		return explain(pgconn.ErrorResponseToPgError(&response))
	case 'Z': // ReadyForQuery
		if !s.ended {
			return cut(io.ErrUnexpectedEOF)
		}
	}
	return nil
}
