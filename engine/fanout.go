package engine

import (
	"context"
	"io"
	"slices"
	"sync"

	"github.com/penstock/penstock/connectors"
)

// Fanout gives the same batches to several sinks. One that fails drops out, and
// the others go on.
type Fanout struct {
	Sinks []connectors.Sink

	mu    sync.Mutex
	read  []connectors.Progress
	bytes int64
}

// Prepare reports whether to go on. It is false if every target has failed, or
// if one shows the command to be wrong, in which case none may be loaded.
func (f *Fanout) Prepare(ctx context.Context, plan connectors.Plan) (goOn bool) {
	f.mu.Lock()
	f.read = make([]connectors.Progress, len(plan.Tables))
	f.mu.Unlock()
	f.each(func(sink connectors.Sink) { sink.Prepare(ctx, plan) })
	for _, status := range f.Status() {
		if status.Failure != nil && status.Failure.Usage {
			return false
		}
		goOn = goOn || status.Failure == nil
	}
	return goOn
}

// Load runs produce, which streams a source, and returns once every target has
// published or failed. Its error is that of produce, unless all failed first.
func (f *Fanout) Load(ctx context.Context, produce func(context.Context, *connectors.Queue) error) error {
	return Pump(ctx, produce, func(ctx context.Context, in *connectors.Queue) {
		var loading, rest sync.WaitGroup
		queues := make([]*connectors.Queue, len(f.Sinks))
		for i, sink := range f.Sinks {
			queues[i] = connectors.NewQueue()
			loading.Go(func() {
				sink.Load(ctx, queues[i])
				rest.Go(queues[i].Drain)
				rest.Go(sink.Close) // a failed target is cleared while the others load
			})
		}
		sharing, stop := context.WithCancel(ctx)
		rest.Go(func() { f.share(sharing, in, queues) })
		loading.Wait()
		stop()
		rest.Wait()
	})
}

// share passes each item of in to every queue.
func (f *Fanout) share(ctx context.Context, in *connectors.Queue, queues []*connectors.Queue) {
	for {
		item, err := in.Pop(ctx)
		if err != nil {
			for _, q := range queues {
				q.Close(err == io.EOF)
			}
			return
		}
		f.mu.Lock()
		if read := &f.read[item.Table]; item.Batch != nil {
			read.Rows += int64(item.Batch.Rows)
			f.bytes += item.Batch.ValueBytes()
		} else {
			read.Finished = true
		}
		f.mu.Unlock()
		for _, q := range queues {
			if item.Batch != nil {
				item.Batch.Retain()
			}
			q.Push(item)
		}
		item.Release()
	}
}

// Pump joins a producer of items to their consumer, and stops each when the
// other has given up. It returns the producer's error, if that came first.
func Pump(ctx context.Context, produce func(context.Context, *connectors.Queue) error, consume func(context.Context, *connectors.Queue)) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	queue, produced := connectors.NewQueue(), make(chan error, 1)
	go func() {
		err := produce(ctx, queue)
		if ctx.Err() != nil {
			produced <- nil
		} else if produced <- err; err != nil {
			stop()
		}
		queue.Close(err == nil)
	}()
	consume(ctx, queue)
	stop()
	queue.Drain()
	return <-produced
}

// Read returns the rows of each table that have come from the source, and the
// bytes of all their values.
func (f *Fanout) Read() ([]connectors.Progress, int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.read), f.bytes
}

// Status has an entry for each target of each sink, in their order.
func (f *Fanout) Status() (all []connectors.Status) {
	for _, sink := range f.Sinks {
		all = append(all, sink.Status()...)
	}
	return all
}

// Close discards what was not published.
func (f *Fanout) Close() { f.each(connectors.Sink.Close) }

func (f *Fanout) each(do func(connectors.Sink)) {
	var group sync.WaitGroup
	for _, sink := range f.Sinks {
		group.Go(func() { do(sink) })
	}
	group.Wait()
}
