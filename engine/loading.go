package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// loading shares the work of one target among its loaders: runs of batches, and
// then each table's Finish. Loaders are opened only as work waits for them.
type loading struct {
	target     connectors.Target
	allowEmpty bool
	// rejects counts the source's too, and keep gets the target's own.
	rejects allowance
	keep    func(connectors.Reject) error
	// startLoader is set by run, and called with mu held.
	startLoader func()

	mu         sync.Mutex
	changed    chan struct{} // closed and replaced at each change
	tables     []tableWork
	queued     []int // the tables that have batches waiting, oldest first
	finishable []int
	unfinished int
	// Loaders that are open or opening, how many of them have no work, and the limit.
	loaders, idle, mostLoaders int
	behind                     stopwatch
}

type tableWork struct {
	*connectors.Load
	batches []queuedBatch
	// Rows that came, that loaders took, that were set aside, and that the target says it stored.
	received, taken, rejected, stored int64
	// runs are open on the table, and waiting of them for a batch.
	runs, waiting   int
	ended, finished bool
}

type queuedBatch struct {
	*codec.Batch
	// first is the number of the table's rows that came before.
	first int64
}

func newLoading(target connectors.Target, loads []*connectors.Load, loaders int, plan connectors.Plan) *loading {
	l := &loading{
		target: target, allowEmpty: plan.AllowEmpty, rejects: allowance{most: plan.MaxRejects}, changed: make(chan struct{}),
		tables: make([]tableWork, len(loads)), unfinished: len(loads), mostLoaders: max(loaders, 1),
	}
	for i, load := range loads {
		l.tables[i].Load = load
	}
	return l
}

// run returns nil once in was whole, and every table is stored, counted and finished.
func (l *loading) run(ctx context.Context, in *connectors.Queue) error {
	group, ctx := errgroup.WithContext(ctx)
	l.startLoader = func() { group.Go(func() error { return l.serve(ctx) }) }
	l.change(l.grow)
	group.Go(func() error {
		for {
			item, err := in.Pop(ctx)
			if err == io.EOF {
				return nil
			} else if err == nil {
				l.change(func() { err = l.add(item) })
			}
			if err != nil {
				return err
			}
		}
	})
	err := group.Wait()
	l.change(func() {
		for _, table := range l.queued {
			for _, b := range l.tables[table].batches {
				b.Release()
			}
		}
		l.queued = nil
	})
	return err
}

// change runs do under the lock, and wakes whoever waits.
func (l *loading) change(do func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	do()
	l.announce()
}

func (l *loading) announce() {
	close(l.changed)
	l.changed = make(chan struct{})
	l.behind.set(len(l.queued) > 0)
}

// await runs done under the lock, after each change, until it returns true.
func (l *loading) await(ctx context.Context, done func() bool) error {
	for ctx.Err() == nil {
		l.mu.Lock()
		if done() {
			l.announce()
			l.mu.Unlock()
			return nil
		}
		changed := l.changed
		l.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

// grow opens another loader, if none is free and the target takes more.
func (l *loading) grow() {
	if l.idle == 0 && l.loaders < l.mostLoaders {
		l.loaders, l.idle = l.loaders+1, 1
		l.startLoader()
	}
}

func (l *loading) add(item connectors.Item) error {
	t := &l.tables[item.Table]
	if item.Reject != nil {
		return l.rejects.spend(func() error { return fmt.Errorf("table %s: the source set another row aside", t.Name) })
	}
	if item.Batch != nil {
		if len(t.batches) == 0 {
			l.queued = append(l.queued, item.Table)
		}
		t.batches = append(t.batches, queuedBatch{item.Batch, t.received})
		if t.received += int64(item.Batch.Rows); len(t.batches) > t.waiting {
			l.grow()
		}
		return nil
	}
	if item.Rows != t.received {
		return fmt.Errorf("table %s: the source read %d rows, but %d arrived", t.Name, item.Rows, t.received)
	}
	t.ended = true
	l.offerFinish(item.Table)
	return nil
}

func (l *loading) offerFinish(table int) {
	if t := &l.tables[table]; t.ended && t.runs == 0 && len(t.batches) == 0 {
		l.finishable = append(l.finishable, table)
	}
}

// take removes the oldest batch of a table that has one.
func (l *loading) take(table int) queuedBatch {
	t := &l.tables[table]
	b := t.batches[0]
	if t.batches = slices.Delete(t.batches, 0, 1); len(t.batches) == 0 {
		l.queued = slices.DeleteFunc(l.queued, func(other int) bool { return other == table })
	}
	t.taken += int64(b.Rows)
	return b
}

// serve is the life of one loader.
func (l *loading) serve(ctx context.Context) error {
	loader, err := l.target.Loader(ctx)
	if err != nil {
		l.change(func() {
			if l.loaders > 1 { // a target that is short of connections is loaded by fewer
				l.loaders, l.idle, l.mostLoaders, err = l.loaders-1, l.idle-1, l.loaders-1, nil
			}
		})
		return err
	}
	defer loader.Close()
	var sieve codec.Sieve
	for {
		var task func() error
		err := l.await(ctx, func() bool {
			switch {
			case len(l.finishable) > 0:
				table := l.finishable[0]
				l.finishable, task = l.finishable[1:], func() error { return l.finish(ctx, loader, table) }
			case len(l.queued) > 0:
				r := &run{loading: l, table: l.queued[0], sieve: &sieve}
				r.unread = l.take(r.table)
				l.tables[r.table].runs++
				task = func() error { return r.load(ctx, loader) }
			default:
				return l.unfinished == 0
			}
			if l.idle--; len(l.finishable) > 0 || len(l.queued) > 0 {
				l.grow()
			}
			return true
		})
		if err != nil || task == nil {
			return err
		}
		if err := task(); err != nil {
			return err
		}
	}
}

func (l *loading) finish(ctx context.Context, loader connectors.Loader, table int) error {
	t := &l.tables[table]
	if t.stored != t.received-t.rejected {
		return fmt.Errorf("table %s: %d rows were read, but the target stored %d; look for a trigger or a rule that drops rows",
			t.Name, t.received-t.rejected, t.stored)
	}
	t.Rows = t.stored
	if err := l.checkNotEmptied(t); err != nil {
		return err
	}
	start := time.Now()
	if err := loader.Finish(ctx, table); err != nil {
		return inTable(t.Name, err)
	}
	l.change(func() {
		t.finished, l.unfinished, l.idle = true, l.unfinished-1, l.idle+1
		if l.unfinished == 0 {
			l.behind.total += time.Since(start) // all that the copy was waiting for
		}
	})
	return nil
}

func (l *loading) checkNotEmptied(t *tableWork) error {
	if t.Rows == 0 && t.Replace && t.Existing.HasRows && !l.allowEmpty {
		return fmt.Errorf("table %s: there are no rows to load, so replacing would only delete; if that is meant, add --allow-empty", t.Name)
	}
	return nil
}

func inTable(name connectors.TableName, err error) error {
	if _, named := errors.AsType[explained](err); named || errors.Is(err, connectors.ErrStopped) {
		return err
	}
	return fmt.Errorf("table %s: %w", name, err)
}

func (l *loading) progress() ([]connectors.Progress, time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	tables := make([]connectors.Progress, len(l.tables))
	for i := range l.tables {
		t := &l.tables[i]
		tables[i] = connectors.Progress{Rows: t.taken - t.rejected, Rejected: t.rejected, Finished: t.finished}
	}
	return tables, l.behind.read()
}
