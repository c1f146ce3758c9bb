package flowctl

import (
	"context"
	"io"

	"golang.org/x/sync/errgroup"
)

// Worker handles one item at a time for InOrder, and keeps it between calls.
type Worker interface {
	// Take gets the next item and all the memory it will need, or returns
	// io.EOF. Calls of Take never overlap, and none follows an error.
	Take(ctx context.Context) error
	// Work runs beside other workers.
	Work() error
	// Give passes the result on. Calls of Give come in the order of Take.
	Give(ctx context.Context) error
	// Drop frees whatever the worker still holds, as it ends.
	Drop()
}

// InOrder spreads a sequence over workers and keeps its order. Of several
// errors it returns the one that is first in the sequence.
func InOrder(ctx context.Context, workers []Worker) error {
	group, ctx := errgroup.WithContext(ctx)
	// Workers take turns round a ring, so each has one turn to wait for.
	takes, gives := newRing(len(workers)), newRing(len(workers))
	for i, worker := range workers {
		group.Go(func() error {
			defer worker.Drop()
			for {
				if err := takes.wait(ctx, i); err != nil {
					return err
				}
				err := worker.Take(ctx)
				if err == nil {
					takes.pass(i)
					err = notEOF(worker.Work())
				}
				if err := gives.wait(ctx, i); err != nil {
					return err
				}
				if err == nil {
					err = notEOF(worker.Give(ctx))
				}
				if err != nil {
					return err
				}
				gives.pass(i)
			}
		})
	}
	if err := group.Wait(); err != io.EOF {
		return err
	}
	return nil
}

// notEOF keeps a failure that happens to be io.EOF, such as a connection's,
// from passing for the end of the sequence.
func notEOF(err error) error {
	if err == io.EOF {
		return io.ErrUnexpectedEOF
	}
	return err
}

// ring hands one turn from worker to worker.
type ring []chan struct{}

func newRing(workers int) ring {
	r := make(ring, workers)
	for i := range r {
		r[i] = make(chan struct{}, 1)
	}
	r[0] <- struct{}{}
	return r
}

func (r ring) wait(ctx context.Context, worker int) error {
	select {
	case <-r[worker]:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (r ring) pass(worker int) { r[(worker+1)%len(r)] <- struct{}{} }
