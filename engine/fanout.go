package engine

import (
	"cmp"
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
	// Reject keeps a row that was set aside: by the target at that index of
	// Status, or by the source if that is -1.
	Reject func(target int, reject connectors.Reject) error

	mu    sync.Mutex
	read  []connectors.Progress
	bytes int64
}

// Prepare reports whether to go on. It is false if every target has ended, or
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
		goOn = goOn || !status.Ended()
	}
	return goOn
}

// Load runs produce, which streams a source, and returns once every target has
// published or failed. Its error is that of produce, unless all failed first.
func (f *Fanout) Load(ctx context.Context, produce func(context.Context, *connectors.Queue) error) error {
	var unkept error
	err := Pump(ctx, produce, func(ctx context.Context, in *connectors.Queue) {
		var loading, rest sync.WaitGroup
		targets := 0
		queues := make([]*connectors.Queue, len(f.Sinks))
		for i, sink := range f.Sinks {
			queues[i] = connectors.NewQueue()
			first := targets
			targets += len(sink.Status())
			loading.Go(func() {
				sink.Load(ctx, queues[i], func(target int, reject connectors.Reject) error { return f.Reject(first+target, reject) })
				rest.Go(queues[i].Drain)
				rest.Go(sink.Close) // a failed target is cleared while the others load
			})
		}
		sharing, stop := context.WithCancel(ctx)
		rest.Go(func() { unkept = f.share(sharing, in, queues) })
		loading.Wait()
		stop()
		rest.Wait()
	})
	return cmp.Or(unkept, err)
}

// share passes each item of in to every queue. Its error is that of Reject.
func (f *Fanout) share(ctx context.Context, in *connectors.Queue, queues []*connectors.Queue) (unkept error) {
	for {
		item, err := in.Pop(ctx)
		if item.Reject != nil {
			// A sink only counts it, so its values need cross no link.
			unkept, item.Reject = f.Reject(-1, *item.Reject), &connectors.Reject{}
		}
		if err != nil || unkept != nil {
			for _, q := range queues {
				q.Close(err == io.EOF)
			}
			return unkept
		}
		f.count(item)
		for _, q := range queues {
			if item.Batch != nil {
				item.Batch.Retain()
			}
			q.Push(item)
		}
		item.Release()
	}
}

func (f *Fanout) count(item connectors.Item) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch read := &f.read[item.Table]; {
	case item.Batch != nil:
		read.Rows += int64(item.Batch.Rows)
		f.bytes += item.Batch.ValueBytes()
	case item.Reject != nil:
		read.Rejected++
	default:
		read.Finished, read.Fixed = true, item.Fixed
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
