package sqlite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/penstock/penstock/connectors"
)

// Keys that arrive out of order are worth a large cache.
const targetCache = 128 << 20

// target loads all tables in one transaction, from Inspect to Publish.
type target struct {
	path    string
	options connectors.Options
	db      *database
	catalog *catalog
	// draft is nil for a file that exists.
	draft      *draft
	tables     []*targetTable
	references []reference
	// failure is the first error in the transaction. SQLite may have rolled it
	// back, and would then commit each later statement by itself.
	failure error
}

func openTarget(_ context.Context, at connectors.Endpoint, options connectors.Options) (connectors.Target, error) {
	path, err := filePath(at)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(filepath.Dir(path)); errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("there is no folder %s; make it, or check the path: %w", filepath.Dir(at.Path), os.ErrNotExist)
	}
	return &target{path: path, options: options}, nil
}

func (t *target) Inspect(ctx context.Context, names []connectors.TableName) (existing []*connectors.Existing, err error) {
	if t.tables, err = nameTables(names); err != nil {
		return nil, err
	}
	if err := t.begin(ctx); errors.Is(err, sqlite3.BUSY) && len(names) > 0 {
		return nil, fmt.Errorf("%w (SQLite takes one writer for each file, be it a copy or another program)", connectors.Busy(names[0]))
	} else if err != nil {
		return nil, err
	}
	existing = make([]*connectors.Existing, len(names))
	return existing, t.run(ctx, func() error {
		if t.catalog, err = readCatalog(t.db); err != nil {
			return err
		}
		return t.eachTable(func(table *targetTable) (err error) {
			existing[table.number], err = table.inspect(t.catalog)
			return err
		})
	})
}

// begin opens the file, or a draft of it, and takes the write lock.
func (t *target) begin(ctx context.Context) (err error) {
	if t.options.DryRun {
		t.db, err = openUnchanged(ctx, t.path)
		return err
	}
	if !exists(t.path) || exists(draftPath(t.path)) {
		if t.draft, err = claimDraft(ctx, t.path); err != nil {
			return err
		}
	}
	// Asked again under the lock: the draft's last holder may just have published.
	if t.draft != nil && !exists(t.path) {
		err = t.draft.start(ctx)
		t.db = t.draft.db
	} else {
		err = t.Close()
		if t.draft = nil; err == nil {
			t.db, err = openDatabase(ctx, t.path, readWrite)
		}
	}
	if err != nil {
		return err
	}
	if err = t.db.limitCache(t.options.Memory, targetCache); err == nil {
		// Foreign keys are checked at the end, so that nothing cascades and
		// tables load in any order.
		err = t.db.Exec("PRAGMA synchronous = EXTRA; PRAGMA foreign_keys = OFF; PRAGMA analysis_limit = 1000; BEGIN IMMEDIATE")
	}
	return t.db.explain(err)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// run does a step of the transaction, unless an earlier one failed.
func (t *target) run(ctx context.Context, step func() error) error {
	if t.failure == nil {
		t.db.watch(ctx)
		t.failure = t.db.explain(step())
	}
	return t.failure
}

func (t *target) Loader(context.Context) (connectors.Loader, error) { return &loader{target: t}, nil }

func (t *target) Publish(ctx context.Context) error {
	err := t.run(ctx, func() error {
		if slices.ContainsFunc(t.tables, func(table *targetTable) bool { return table.triggered }) {
			for _, table := range t.tables {
				if err := table.reconcile(t.db); err != nil {
					return err
				}
			}
		}
		for _, r := range t.references {
			if err := r.check(t.db); err != nil {
				return err
			}
		}
		var receipts []connectors.Entry
		for _, table := range t.tables {
			if table.load.Receipt != nil {
				receipts = append(receipts, *table.load.Receipt)
			}
			if audit := table.load.Audit; audit != nil {
				if err := t.readBack(table, audit.Stored); err != nil {
					return err
				}
			}
		}
		if receipts != nil {
			if err := t.Record(ctx, nil, receipts); err != nil {
				return err
			}
		}
		if err := cmp.Or(t.eachTable(func(table *targetTable) error { return table.endUpsert(t.db) }), ctx.Err()); err != nil {
			return err
		}
		// Only the wait for the lock, which comes before the commit, still ends with ctx.
		t.db.SetInterrupt(context.Background())
		return t.commit()
	})
	if err != nil || t.draft == nil {
		return err
	}
	return t.draft.publish()
}

// commit waits for readers to leave, for as long as the copy is patient.
func (t *target) commit() error {
	for deadline := time.Now().Add(t.options.Patience); ; t.db.waitedOut = false {
		if err := t.db.Exec("COMMIT"); !errors.Is(err, sqlite3.BUSY) || time.Now().After(deadline) || t.db.ctx.Err() != nil {
			return err
		}
	}
}

// Close rolls back by closing the connection.
func (t *target) Close() error {
	switch {
	case t.draft != nil:
		return t.draft.discard()
	case t.db != nil:
		return t.db.Close()
	}
	return nil
}
