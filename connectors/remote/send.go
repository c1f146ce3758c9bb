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
	kindBatch   = 1 // then a packed batch
	kindEnd     = 2 // then the table's rows and its fixed values, in 8 bytes each
	kindReject  = 3 // then JSON
	headerBytes = 5
)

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
	if w.item.Batch != nil {
		w.message = w.packer.Pack(w.item.Batch, w.levels.current(), headerBytes)
		w.message.B[0] = kindBatch
	} else if w.item.Reject != nil {
		text, err := json.Marshal(w.item.Reject)
		if err != nil {
			return err
		}
		w.message = flowctl.Get(headerBytes + len(text))
		w.message.B[0] = kindReject
		copy(w.message.B[headerBytes:], text)
	} else {
		w.message = flowctl.Get(headerBytes + 16)
		w.message.B[0] = kindEnd
		binary.LittleEndian.PutUint64(w.message.B[headerBytes:], uint64(w.item.Rows))
		binary.LittleEndian.PutUint64(w.message.B[headerBytes+8:], uint64(w.item.Fixed))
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
