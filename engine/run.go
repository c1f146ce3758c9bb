package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/codec/digest"
	"github.com/penstock/penstock/connectors"
)

// run is the batches of one table that one loader stores in one go. It lasts
// until the table ends, it has nothing to do while other work waits, or it is time to commit.
type run struct {
	*loading
	table int
	sieve *codec.Sieve
	// unread is the batch that the run began with, and lent the loader's latest.
	unread, lent queuedBatch
	over         bool
	start        time.Time
	// ledger sums up the run so far. Hashes are those of the lent rows, under an audit.
	ledger ledgerRow
	hasher *digest.Hasher
	hashes []digest.Sum
}

func (r *run) load(ctx context.Context, loader connectors.Loader) error {
	t := &r.tables[r.table]
	defer r.release(&r.unread)
	defer r.release(&r.lent)
	var stored int64
	var err error
	if trier, can := loader.(connectors.Trier); can && t.Rejects {
		stored, err = r.tryAll(ctx, trier)
	} else {
		stored, err = loader.Load(ctx, r.table, r)
	}
	if explained, ok := errors.AsType[explained](err); ok {
		return explained
	} else if refused, ok := errors.AsType[*codec.ValueError](err); ok && r.lent.Batch != nil {
		return r.explain(r.badRow(&codec.ValueError{Column: refused.Column, Row: r.sieve.Origin(refused.Row), Reason: refused.Reason}))
	} else if err != nil {
		return inTable(t.Name, err)
	}
	r.change(func() {
		t.stored, t.runs, r.idle = t.stored+stored, t.runs-1, r.idle+1
		t.audited = t.audited.Plus(r.ledger.Audit)
		r.offerFinish(r.table)
	})
	return nil
}

// explained is an error that names its table, however it is passed on.
type explained struct{ error }

func (r *run) release(b *queuedBatch) {
	if r.sieve.Forget(); b.Batch != nil {
		b.Release()
		b.Batch = nil
	}
}

func (r *run) Next(ctx context.Context) (*codec.Batch, error) {
	for t := &r.tables[r.table]; ; {
		r.release(&r.lent)
		r.over = r.over || t.ledgered && time.Since(r.start) > runTime
		if r.lent, r.unread = r.unread, r.lent; r.lent.Batch == nil && !r.over {
			if err := r.wait(ctx); err != nil {
				return nil, err
			}
		}
		if r.over = r.lent.Batch == nil; r.over {
			return nil, nil
		} else if t.ledgered {
			r.ledger.add(r.lent.piece)
		}
		if len(r.lent.Columns) == 0 { // which is verbatim
			return r.lent.Batch, nil
		} else if t.audit != nil {
			r.hashes = r.hasher.Rows(r.lent.Batch, t.audit.fields)
			r.ledger.Audit = r.ledger.Audit.Plus(digest.Total(r.hashes))
		}
		if good, err := r.sieve.Sift(r.lent.Batch, r.tables[r.table].Domains, r.refuse); err != nil || good.Rows > 0 {
			return good, err
		}
	}
}

func (r *run) Ledger() *connectors.Entry {
	if t := &r.tables[r.table]; t.ledgered {
		return r.ledger.entry(t.Name)
	}
	return nil
}

func (r *run) wait(ctx context.Context) error {
	t, counted := &r.tables[r.table], 0
	unattended := func(table int) bool { return r.tables[table].waiting == 0 }
	return r.await(ctx, func() bool {
		t.waiting, counted = t.waiting-counted, 0
		if len(t.batches) > 0 {
			r.lent = r.take(r.table)
			return true
		} else if t.end != nil {
			return true
		}
		if len(r.finishable) > 0 || slices.ContainsFunc(r.queued, unattended) {
			if r.grow(); r.idle == 0 {
				return true
			}
		}
		t.waiting, counted = t.waiting+1, 1
		return false
	})
}

// tryAll stores the run's batches, but for the rows that the database refuses.
func (r *run) tryAll(ctx context.Context, trier connectors.Trier) (stored int64, err error) {
	var view codec.View
	var all []int
	// After a refusal, parts shrink until the row is found, and grow again while
	// they pass. So many bad rows cost a few tries each, and not many whole batches.
	for part := codec.MaxRows; ; {
		b, err := r.Next(ctx)
		if b == nil {
			return stored, err
		}
		for len(all) < b.Rows {
			all = append(all, len(all))
		}
		// The first suspects rows hold a bad one.
		for rows, suspects := all[:b.Rows], 0; len(rows) > 0; {
			n := min(part, len(rows))
			if suspects > 0 {
				n = max(suspects/2, 1)
			}
			err := trier.Try(ctx, r.table, view.Of(b, rows[:n]))
			refused, byValue := errors.AsType[*codec.ValueError](err)
			switch {
			case err == nil:
				stored, rows, suspects, part = stored+int64(n), rows[n:], max(suspects-n, 0), min(max(part, 2*n), codec.MaxRows)
			case !byValue && !errors.Is(err, connectors.ErrRowRefused):
				return stored, err
			case n > 1:
				suspects, part = n, n/2
			default:
				if !byValue {
					refused = &codec.ValueError{Column: codec.WholeRow, Reason: err}
				}
				refused.Row, rows, suspects = r.sieve.Origin(rows[0]), rows[1:], 0
				if err := r.refuse(refused); err != nil {
					return stored, err
				}
			}
		}
		view.Forget()
	}
}

// refuse sets aside a row of the lent batch, if one more may be.
func (r *run) refuse(refused *codec.ValueError) error {
	row := r.badRow(refused)
	if r.hashes != nil {
		r.ledger.Audit = r.ledger.Audit.Minus(r.hashes[refused.Row])
	}
	if err := r.setAside(r.table, row.reject, func() error { return r.explain(row) }); err != nil {
		return explained{err}
	}
	return nil
}

func (r *run) badRow(refused *codec.ValueError) badRow {
	load := r.tables[r.table].Load
	row := badRow{table: &load.Table, batch: r.lent, ValueError: refused}
	if refused.Column != codec.WholeRow {
		row.declared = load.Domains[refused.Column].Declared
	}
	return row
}

func (r *run) explain(row badRow) error {
	load := r.tables[r.table].Load
	switch inKey := slices.Contains(load.PrimaryKey, row.Column); {
	case inKey && load.Upsert && errors.Is(row.Reason, codec.NullRefused):
		return row.explain("choose a key without NULL with --primary-key")
	case load.Existing == nil || load.Existing.Columns == nil:
		return row.explain(row.castAnother())
	case inKey && !load.Upsert && !load.MustHoldOnlyItsRows():
		return row.explain("change the target's column; if the target holds that key already, use another --mode")
	}
	return row.explain("change the target's column")
}
