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
	"github.com/penstock/penstock/codec/digest"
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
	// receipts says that tables get them as they are published.
	receipts bool
	dog      *watchdog
	// places has the index in tables of each of the plan's, or -1.
	places []int
	// startLoader is set by run, and called with mu held.
	startLoader func()

	mu         sync.Mutex
	changed    chan struct{} // closed and replaced at each change
	tables     []tableWork
	queued     []int // the tables that have batches waiting, oldest first
	finishable []int
	unfinished int
	whole      bool
	// Loaders that are open or opening, how many of them have no work, and the limit.
	loaders, idle, mostLoaders int
	behind                     stopwatch
	// stale has the tables whose ledgers were found to be of no use.
	stale []connectors.TableName
}

type tableWork struct {
	*connectors.Load
	batches []queuedBatch
	// Rows that came, that loaders took, that were set aside, and that the target says it stored.
	received, taken, rejected, stored int64
	// runs are open on the table, and waiting of them for a batch.
	runs, waiting int
	// unread counts the source's own rejects.
	unread   int64
	end      *connectors.End
	finished bool

	// ledgered says that its runs are recorded.
	ledgered bool
	ledger   ledger
	// audited is the digest of the stored rows, if there is an audit.
	audit   *audit
	audited digest.Sum
}

func (t *tableWork) verbatim() bool { return t.TakesVerbatim && !t.Upsert && t.audit == nil }

type queuedBatch struct {
	*codec.Batch
	// first is the number of the table's rows that came before.
	first int64
	piece connectors.Piece
}

// newLoading takes loads that are at those places of a plan.
func newLoading(target connectors.Target, loads []*connectors.Load, places []int, plan connectors.Plan, dog *watchdog) *loading {
	l := &loading{
		target: target, allowEmpty: plan.AllowEmpty, rejects: allowance{most: plan.MaxRejects}, dog: dog, changed: make(chan struct{}),
		tables: make([]tableWork, len(loads)), places: slices.Repeat([]int{-1}, places[len(places)-1]+1), unfinished: len(loads),
	}
	for i, load := range loads {
		t := &l.tables[i]
		if t.Load, l.places[places[i]] = load, i; plan.Checksum {
			t.audit = &audit{table: t, dog: dog}
			load.Audit = t.audit
		}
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
				l.change(func() { l.whole = true })
				return nil
			} else if err == nil {
				l.change(func() { err = l.add(item) })
			}
			if err != nil {
				return err
			}
		}
	})
	err := l.blameStale(group.Wait())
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
	if item.Table >= len(l.places) || l.places[item.Table] < 0 {
		item.Release()
		return nil
	}
	index := l.places[item.Table]
	t := &l.tables[index]
	var err error
	switch {
	case item.Reject != nil:
		t.unread++
		return l.rejects.spend(func() error { return fmt.Errorf("table %s: the source set another row aside", t.Name) })
	case item.End == nil:
		err = l.addPiece(index, item)
	case t.ledger.unmet != 0:
		err = errStale
	case item.End.Rows != t.received:
		return fmt.Errorf("table %s: the source read %d rows, but %d arrived", t.Name, item.End.Rows, t.received)
	default:
		t.end = item.End
		l.offerFinish(index)
	}
	if err == errStale {
		l.stale = append(l.stale, t.Name)
	}
	return err
}

func (l *loading) addPiece(table int, item connectors.Item) error {
	t := &l.tables[table]
	first := t.received
	t.received += int64(item.Piece.Rows)
	if held, err := t.ledger.meet(item); held || err != nil {
		item.Release()
		return err
	}
	if len(t.batches) == 0 {
		l.queued = append(l.queued, table)
	}
	if t.batches = append(t.batches, queuedBatch{item.Batch, first, item.Piece}); len(t.batches) > t.waiting {
		l.grow()
	}
	return nil
}

func (l *loading) offerFinish(table int) {
	if t := &l.tables[table]; t.end != nil && t.runs == 0 && len(t.batches) == 0 {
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
	l.dog.feed()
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
	var hasher digest.Hasher
	for {
		var task func() error
		err := l.await(ctx, func() bool {
			switch {
			case len(l.finishable) > 0:
				table := l.finishable[0]
				l.finishable, task = l.finishable[1:], func() error { return l.finish(ctx, loader, table) }
			case len(l.queued) > 0:
				r := &run{loading: l, table: l.queued[0], sieve: &sieve, hasher: &hasher, start: time.Now()}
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
		l.dog.feed()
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

// progress fills in the tables' places among all, and returns Status.Behind.
func (l *loading) progress(all []connectors.Progress) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	for place, i := range l.places {
		if i >= 0 {
			t := &l.tables[i]
			all[place] = connectors.Progress{Rows: t.Kept + t.taken - t.rejected, Kept: t.Kept, Rejected: t.rejected, Finished: t.finished}
		}
	}
	return l.behind.read()
}

// waitsForRows reports whether the target has done all that it was given, and more is to come.
func (l *loading) waitsForRows() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	resting := l.idle
	for i := range l.tables {
		resting += l.tables[i].waiting
	}
	return l.loaders > 0 && resting >= l.loaders && len(l.queued)+len(l.finishable) == 0 && (l.unfinished > 0 || !l.whole)
}

func (l *loading) any(is func(*tableWork) bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range l.tables {
		if is(&l.tables[i]) {
			return true
		}
	}
	return false
}

func (l *loading) hasRuns() bool { return l.any(func(t *tableWork) bool { return t.runs > 0 }) }
func (l *loading) hasLedgers() bool {
	return l.any(func(t *tableWork) bool { return t.ledgered && t.stored > 0 })
}
