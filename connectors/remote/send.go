package remote

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/penstock/penstock/codec/pack"
	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/flowctl"
	"github.com/penstock/penstock/wire"
)

// A message of the row stream starts with its kind and its table's index.
const (
	kindBatch   = 1 // then the piece's ID in 8 bytes, and a packed batch
	kindEnd     = 2 // then JSON
	kindReject  = 3 // then JSON
	kindHeld    = 4 // then the piece's ID in 8 bytes, and its rows in 4
	idBytes     = 8
	headerBytes = 5
)

// mostInflated is the largest batch of several rows that may be compressed. With
// more, a few bytes could make a receiver exceed its memory for rows that are not huge.
const mostInflated = 32 << 20

// Pacing is how a row stream uses its link.
type Pacing struct {
	Compress Compress
	// Rate, if set, limits this stream, besides any limit of the whole link.
	Rate *flowctl.Rate
	// Waits, if set, is kept up to date.
	Waits *atomic.Pointer[Waits]
}

// Send packs the items of in, on several cores, and sends them in their order.
// It closes the stream only if in is whole.
func Send(ctx context.Context, data *wire.Stream, in *connectors.Queue, room connectors.Room, pacing Pacing) error {
	s := &sender{Pacing: pacing, data: data, in: in, levels: newLevels(pacing.Compress, time.Now())}
	laneBytes := pack.WorkingBytes(room.BatchBytes, pack.Best) + int64(room.BatchBytes)
	workers := make([]flowctl.Worker, lanes(room.Endpoint, laneBytes))
	for i := range workers {
		workers[i] = &packWorker{sender: s}
	}
	if err := flowctl.InOrder(ctx, workers); err != nil {
		return err
	}
	return data.CloseSend()
}

func lanes(memory, laneBytes int64) int {
	return connectors.Options{Memory: memory, Lanes: runtime.GOMAXPROCS(0)}.LanesWithin(laneBytes)
}

type sender struct {
	Pacing
	data     *wire.Stream
	in       *connectors.Queue
	levels   *levels
	rateWait time.Duration
}

type packWorker struct {
	*sender
	packer  pack.Packer
	item    connectors.Item
	message *flowctl.Buffer
}

func (w *packWorker) Take(ctx context.Context) (err error) {
	w.item, err = w.in.Pop(ctx)
	return err
}

func (w *packWorker) Work() error {
	switch item := w.item; {
	case item.Batch != nil:
		level := w.levels.current()
		if item.Batch.Rows > 1 && item.Batch.Size() > mostInflated {
			level = pack.None
		}
		w.message = w.packer.Pack(item.Batch, level, headerBytes+idBytes)
		w.message.B[0] = kindBatch
		binary.LittleEndian.PutUint64(w.message.B[headerBytes:], item.Piece.ID)
	case item.Piece.Rows > 0:
		w.message = flowctl.Get(headerBytes + idBytes + 4)
		w.message.B[0] = kindHeld
		binary.LittleEndian.PutUint64(w.message.B[headerBytes:], item.Piece.ID)
		binary.LittleEndian.PutUint32(w.message.B[headerBytes+idBytes:], uint32(item.Piece.Rows))
	default:
		kind, content := byte(kindEnd), any(item.End)
		if item.Reject != nil {
			kind, content = kindReject, item.Reject
		}
		text, err := json.Marshal(content)
		if err != nil {
			return err
		}
		w.message = flowctl.Get(headerBytes + len(text))
		w.message.B[0] = kind
		copy(w.message.B[headerBytes:], text)
	}
	binary.LittleEndian.PutUint32(w.message.B[1:], uint32(w.item.Table))
	return nil
}

// Give keeps the batch until its message is sent, so that the budget holds back
// the next huge row while this one is in memory twice.
func (w *packWorker) Give(ctx context.Context) error {
	defer w.Drop()
	start := time.Now()
	if err := w.Rate.Wait(ctx, len(w.message.B)); err != nil {
		return err
	}
	w.rateWait += time.Since(start)
	err := w.data.Send(ctx, w.message.B)
	forCredit, forLink := w.data.Waited()
	w.levels.observe(time.Now(), forLink+w.rateWait)
	if w.Waits != nil {
		w.Waits.Store(&Waits{forLink + w.rateWait, forCredit})
	}
	return err
}

func (w *packWorker) Drop() {
	w.item.Release()
	if w.message != nil {
		flowctl.Put(w.message)
		w.message = nil
	}
}
