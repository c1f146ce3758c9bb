package mysql

import (
	"context"
	"fmt"
	"strings"

	protocol "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/flowctl"
)

// reader runs prepared statements, because their rows are binary: exact for
// FLOAT, and less work for the server than text.
type reader struct {
	source  *source
	session *conn
}

func (r *reader) Read(ctx context.Context, chunk connectors.Chunk, out *codec.Builder) error {
	t := r.source.tables[chunk.Table]
	sql, err := t.selection(chunk)
	if err != nil {
		return err
	}
	c := r.source.sessionFor(t, r.session)
	err = c.during(ctx, func() error {
		id, _, err := c.prepare(sql)
		if err != nil {
			return err
		}
		if err := c.command(appendExecute(nil, id)); err != nil {
			return err
		}
		fields, err := c.readResultStart()
		if err != nil {
			return err
		}
		d, err := newDecoder(t.picked, fields, t.lenient)
		if err != nil {
			return err
		}
		if reject := r.source.request.Reject; reject != nil {
			d.setAside = func(b *codec.Batch, row int, bad connectors.Reject) error {
				return reject(chunk.Table, t.withdraw(b, row, bad))
			}
		}
		if err := c.readRows(d, out); err != nil {
			return err
		}
		return c.closeStatement(id)
	})
	if err != nil {
		c.close() // it may be in the middle of the rows
	}
	return err
}

// withdraw takes a batch's last row back, and puts its values in a reject.
func (t *sourceTable) withdraw(b *codec.Batch, row int, bad connectors.Reject) connectors.Reject {
	for i := range b.Columns {
		b.Columns[i].Heap = b.Heap // as Seal would
	}
	var key []string
	for _, i := range t.described.PrimaryKey {
		key = append(key, t.picked[i].name+" = "+shown(&b.Columns[i], row))
	}
	if bad.Table, bad.Place, bad.Values = t.described.Name.String(), "a row", map[string]any{}; key != nil {
		bad.Place = "the row with " + strings.Join(key, ", ")
	}
	for i, c := range t.picked {
		if column := &b.Columns[i]; column.Marks[row] == codec.Null {
			bad.Values[c.name] = nil
		} else {
			bad.Values[c.name] = connectors.RawValue(column.AppendText([]byte{}, row))
		}
		b.Columns[i].Marks[row] = codec.Present
	}
	b.Rows--
	return bad
}

// Close leaves the session to the source, which may have others to end with it.
func (r *reader) Close() error {
	r.source.mu.Lock()
	defer r.source.mu.Unlock()
	delete(r.source.taken, r.session)
	return nil
}

func (c *conn) readRows(d *decoder, out *codec.Builder) error {
	for {
		size, err := c.nextSize()
		if err != nil {
			return err
		}
		if size > readBytes {
			if err := c.readLargeRow(size, d, out); err != nil {
				return err
			}
			continue
		}
		payload, err := c.payload(size)
		if err != nil {
			return err
		} else if isEnd(payload) {
			return c.checkEnd(payload)
		}
		b, row, err := out.Row(size + d.growth)
		if err != nil {
			return err
		}
		if err := d.decode(payload, b, row); err != nil {
			return err
		}
	}
}

// readLargeRow reads a row into the free end of a batch's heap, from where
// decoding moves its values down. Only a row of several packets, whose size
// shows at its end, is held a second time.
func (c *conn) readLargeRow(size int, d *decoder, out *codec.Builder) (err error) {
	if err := out.Expect(size + d.growth); err != nil {
		return err
	}
	var pieces []*flowctl.Buffer
	defer func() {
		for _, piece := range pieces {
			flowctl.Put(piece)
		}
	}()
	for size == fullPacket && len(pieces)*fullPacket <= codec.MaxRecord { // past that, Row refuses
		pieces = append(pieces, flowctl.Get(fullPacket))
		if err := c.fill(pieces[len(pieces)-1].B); err != nil {
			return err
		}
		if size, err = c.nextSize(); err != nil {
			return err
		}
	}
	total := len(pieces)*fullPacket + size
	b, row, err := out.Row(total + d.growth)
	if err != nil {
		return err
	}
	payload := b.Heap[len(b.Heap)+d.growth : len(b.Heap)+d.growth+total]
	for i, piece := range pieces {
		copy(payload[i*fullPacket:], piece.B)
	}
	if err := c.fill(payload[total-size:]); err != nil {
		return err
	}
	return d.decode(payload, b, row)
}

// checkEnd finds the warnings that mean a lost value.
func (c *conn) checkEnd(end []byte) error {
	if le.Uint16(end[1:]) == 0 {
		return nil
	}
	warnings, err := c.warnings()
	for _, warning := range warnings {
		if warning.code == protocol.ER_WARN_ALLOWED_PACKET_OVERFLOWED {
			return fmt.Errorf("%w; raise the server's max_allowed_packet", warning)
		} else if warning.code == protocol.ER_CUT_VALUE_GROUP_CONCAT {
			return fmt.Errorf("%w; raise the server's group_concat_max_len", warning)
		}
	}
	return err
}
