package remote

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/codec/pack"
	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/flowctl"
	"github.com/penstock/penstock/wire"
)

// Receive unpacks what Send sent, and pushes it to out in its order. It
// returns nil only if the stream was whole.
func Receive(ctx context.Context, data *wire.Stream, tables []connectors.Table, room connectors.Room, out *connectors.Queue) error {
	forms := make([][]codec.Type, len(tables))
	for i, table := range tables {
		forms[i] = table.Types()
	}
	r := &receiver{data: data, forms: forms, budget: room.Batches, out: out, ended: make([]bool, len(forms))}
	window := room.Endpoint * 2 / 3
	data.SetWindow(window)
	laneBytes := pack.WorkingBytes(room.BatchBytes, pack.Best) + int64(room.BatchBytes)
	workers := make([]flowctl.Worker, lanes(room.Endpoint-window, laneBytes))
	for i := range workers {
		workers[i] = &unpackWorker{receiver: r}
	}
	if err := flowctl.InOrder(ctx, workers); err != nil {
		return err
	}
	if slices.Contains(r.ended, false) {
		return malformed(errors.New("it closed before the end of every table"))
	}
	return nil
}

func malformed(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the row stream from the other end is malformed: %w; check that both ends run the same version of penstock", err)
}

type receiver struct {
	data   *wire.Stream
	forms  [][]codec.Type
	budget *flowctl.Budget
	out    *connectors.Queue
	ended  []bool
}

type unpackWorker struct {
	*receiver
	unpacker pack.Unpacker
	message  *flowctl.Buffer
	item     connectors.Item
}

// Take waits for the budget before it takes another message, which is how a
// slow target holds back the sender's credit.
func (w *unpackWorker) Take(ctx context.Context) (err error) {
	if w.message, err = w.data.Recv(ctx); err != nil {
		return err
	}
	if len(w.message.B) < headerBytes {
		return malformed(errors.New("a message is too short"))
	}
	kind, table, body := w.message.B[0], binary.LittleEndian.Uint32(w.message.B[1:]), w.message.B[headerBytes:]
	if uint64(table) >= uint64(len(w.forms)) || w.ended[table] {
		return malformed(fmt.Errorf("table %d is not being copied", table))
	}
	w.item = connectors.Item{Table: int(table)}
	switch {
	case kind == kindEnd:
		w.item.End, w.ended[table] = &connectors.End{}, true
		return malformed(json.Unmarshal(body, w.item.End))
	case kind == kindReject:
		w.item.Reject = &connectors.Reject{}
		return malformed(json.Unmarshal(body, w.item.Reject))
	case kind == kindHeld && len(body) == idBytes+4 && binary.LittleEndian.Uint32(body[idBytes:])-1 < codec.MaxRows:
		w.item.Piece = connectors.Piece{ID: binary.LittleEndian.Uint64(body), Rows: int(binary.LittleEndian.Uint32(body[idBytes:]))}
		return nil
	case kind != kindBatch || len(body) < idBytes:
		return malformed(fmt.Errorf("a message of kind %d has %d bytes", kind, len(body)))
	}
	rows, heap, err := pack.Measure(body[idBytes:], len(w.forms[table]))
	w.item.Piece = connectors.Piece{ID: binary.LittleEndian.Uint64(body), Rows: rows}
	if err != nil {
		return malformed(err)
	}
	if size := heap + rows*len(w.forms[table])*codec.CellBytes; rows > 1 && size > mostInflated && len(body) < heap || size-heap > mostInflated {
		return malformed(fmt.Errorf("%d bytes stand for a batch of %d", len(body), size))
	}
	w.item.Batch, err = codec.NewBatch(ctx, w.budget, w.forms[table], rows, heap)
	return err
}

func (w *unpackWorker) Work() error {
	defer w.putMessage()
	if w.item.Batch == nil {
		return nil
	}
	return malformed(w.unpacker.Unpack(w.message.B[headerBytes+idBytes:], w.item.Batch))
}

func (w *unpackWorker) Give(context.Context) error {
	w.out.Push(w.item)
	w.item.Batch = nil
	return nil
}

func (w *unpackWorker) Drop() {
	w.putMessage()
	w.item.Release()
}

func (w *unpackWorker) putMessage() {
	if w.message != nil {
		flowctl.Put(w.message)
		w.message = nil
	}
}
