package engine

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/penstock/penstock/connectors"
)

// Fanout gives the same batches to several sinks. One that fails drops out, and
// the others go on.
type Fanout struct {
	Sinks []connectors.Sink
	// Without, if set, has more of Plan.Without for each sink.
	Without [][]connectors.TableName
	// Reject keeps a row that was set aside: by the target at that index of
	// Status, or by the source if that is -1.
	Reject func(target int, reject connectors.Reject) error
	// Gate, if set, can stop the copy at the end of a table.
	Gate func(table int, end connectors.End) error

	mu   sync.Mutex
	read []TableRead
}

// TableRead is what has come of a table from the source.
type TableRead struct {
	connectors.End
	Rejected int64
	Ended    bool
}

// Prepare reports whether to go on. It is false if every target has ended, or
// if one shows the command to be wrong, in which case none may be loaded.
func (f *Fanout) Prepare(ctx context.Context, plan connectors.Plan) (goOn bool) {
	f.mu.Lock()
	f.read = make([]TableRead, len(plan.Tables))
	f.mu.Unlock()
	f.each(func(i int, sink connectors.Sink) {
		own := plan
		if f.Without != nil {
			own.Without = f.Without[i]
		}
		sink.Prepare(ctx, own)
	})
	for _, status := range f.Status() {
		if status.Failure.Is(connectors.ErrUsage) {
			return false
		}
		goOn = goOn || !status.Ended()
	}
	return goOn
}

// Needs is that of all sinks together.
func (f *Fanout) Needs() connectors.Needs {
	var all connectors.Needs
	for _, sink := range f.Sinks {
		all = all.With(sink.Needs())
	}
	if all == nil {
		return make(connectors.Needs, len(f.read))
	}
	return all
}

// Interrupted reports whether some target has had a fault that may pass.
func (f *Fanout) Interrupted() bool {
	return slices.ContainsFunc(f.Status(), func(s connectors.Status) bool { return s.Failure.Is(connectors.ErrTransient) })
}

// Load runs produce, which streams a source, and returns once every target has
// published or failed. None publishes unless approve, if set, returns nil for all that was
// read. Its error is that of produce or a check, unless all targets failed first.
func (f *Fanout) Load(ctx context.Context, produce func(context.Context, *connectors.Queue) error, approve func([]TableRead) error) error {
	var refusal error
	err := Pump(ctx, produce, func(ctx context.Context, in *connectors.Queue) error {
		ctx, stop := context.WithCancelCause(ctx)
		defer stop(nil)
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
				cause := context.Cause(ctx)
				rest.Go(func() { sink.Close(cause) }) // a failed target is cleared while the others load
			})
		}
		rest.Go(func() {
			whole, err := f.share(ctx, in, queues, approve)
			if refusal = err; err != nil {
				stop(err)
			}
			for _, q := range queues {
				q.Close(whole)
			}
		})
		loading.Wait()
		stop(nil)
		if rest.Wait(); f.Interrupted() {
			return connectors.ErrTransient
		}
		return nil
	})
	return cmp.Or(refusal, err)
}

// share passes each item of in to every queue, without the rows that its sink holds.
func (f *Fanout) share(ctx context.Context, in *connectors.Queue, queues []*connectors.Queue, approve func([]TableRead) error) (whole bool, err error) {
	needs := make([]connectors.Needs, len(f.Sinks))
	for i, sink := range f.Sinks {
		needs[i] = sink.Needs()
	}
	for {
		item, err := in.Pop(ctx)
		switch {
		case err == io.EOF && approve != nil:
			err = approve(f.Read())
			return err == nil, err
		case err != nil:
			return err == io.EOF, nil
		case item.Reject != nil:
			// A sink only counts it, so its values need cross no link.
			err, item.Reject = f.Reject(-1, *item.Reject), &connectors.Reject{}
		case item.End != nil && f.Gate != nil:
			err = f.Gate(item.Table, *item.End)
		}
		if err != nil {
			return false, err
		}
		f.count(item)
		for i, q := range queues {
			own := item
			if needs[i] == nil || item.End == nil && !needs[i][item.Table].Rows {
				continue
			} else if item.Batch != nil && needs[i][item.Table].Holds(item.Piece) {
				own.Batch = nil
			} else if item.Batch != nil {
				item.Batch.Retain()
			}
			q.Push(own)
		}
		item.Release()
	}
}

func (f *Fanout) count(item connectors.Item) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch read := &f.read[item.Table]; {
	case item.Reject != nil:
		read.Rejected++
	case item.End != nil:
		read.End, read.Ended = *item.End, true
	default:
		if read.Rows += int64(item.Piece.Rows); item.Batch != nil {
			read.Bytes += item.Batch.ValueBytes()
		}
	}
}

// Pump joins a producer of items to their consumer, and stops each when the
// other has given up, with its error as the cause. It returns the producer's
// error, if that came first.
func Pump(ctx context.Context, produce, consume func(context.Context, *connectors.Queue) error) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	queue, produced := connectors.NewQueue(), make(chan error, 1)
	go func() {
		err := produce(ctx, queue)
		if ctx.Err() != nil {
			produced <- nil
		} else if produced <- err; errors.Is(err, connectors.ErrTransient) {
			stop(connectors.ErrTransient)
		} else if err != nil {
			stop(nil)
		}
		queue.Close(err == nil)
	}()
	stop(consume(ctx, queue))
	queue.Drain()
	return <-produced
}

// Read has an entry for each table.
func (f *Fanout) Read() []TableRead {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.read)
}

// Status has an entry for each target of each sink, in their order.
func (f *Fanout) Status() (all []connectors.Status) {
	for _, sink := range f.Sinks {
		all = append(all, sink.Status()...)
	}
	return all
}

// Close is Sink.Close.
func (f *Fanout) Close(cause error) {
	f.each(func(_ int, sink connectors.Sink) { sink.Close(cause) })
}

func (f *Fanout) each(do func(int, connectors.Sink)) {
	var group sync.WaitGroup
	for i, sink := range f.Sinks {
		group.Go(func() { do(i, sink) })
	}
	group.Wait()
}
