package postgres

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/penstock/penstock/connectors"
)

// Others queue behind our wait for a lock, so it is short, and tried again.
const lockTry = time.Second

func (t *target) Publish(ctx context.Context) error {
	if !t.inTransaction {
		if err := t.control.run(ctx, "BEGIN"); err != nil {
			return err
		}
	}
	if err := t.emptyTemporaries(ctx); err != nil {
		return err
	}
	// Deferred triggers run now, so that what they do is counted.
	if err := t.control.run(ctx, "SET CONSTRAINTS ALL IMMEDIATE"); err != nil {
		return err
	}
	for _, table := range t.tables {
		if err := t.recount(ctx, table); err != nil {
			return err
		}
	}
	for _, table := range t.tables {
		if err := t.auditStored(ctx, table); err != nil {
			return err
		}
	}
	if err := t.tieUp(ctx); err != nil {
		return err
	} else if err := t.patiently(ctx, func() error { return t.swap(ctx) }); err != nil {
		return err
	}
	if erase, put := connectors.Published(t.loads()); t.journaled {
		if err := t.Record(ctx, erase, put); err != nil {
			return err
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	final, cancel := connectors.Outlasting(ctx)
	defer cancel()
	err := t.control.run(final, "RESET synchronous_commit", "COMMIT")
	if err != nil && (t.control.IsClosed() || final.Err() != nil) {
		return connectors.Classed(connectors.ErrInDoubt, fmt.Errorf("the server did not say whether it committed: %w", err))
	}
	t.needsClearing = t.needsClearing && err != nil
	return err
}

// patiently does a step that takes locks on tables that others use.
func (t *target) patiently(ctx context.Context, do func() error) error {
	for deadline := time.Now().Add(t.options.Patience); ; time.Sleep(lockTry) {
		err := t.control.run(ctx, "SAVEPOINT locking", fmt.Sprintf("SET LOCAL lock_timeout = %d", lockTry.Milliseconds()))
		if err == nil {
			err = do()
		}
		if err == nil {
			return t.control.run(ctx, "RESET lock_timeout", "RELEASE locking")
		} else if !hasCode(err, lockNotAvailable) {
			return err
		} else if time.Now().After(deadline) {
			return connectors.Classed(connectors.ErrWaitedEnough, err)
		} else if err := t.control.run(ctx, "ROLLBACK TO locking", "RELEASE locking"); err != nil {
			return err
		}
	}
}

// tieUp gives new tables their foreign keys and sequences, and moves sequences on.
func (t *target) tieUp(ctx context.Context) error {
	var numbering, defaults []step
	var goOn []string
	for _, table := range t.tables {
		link := func() error { return t.control.applyEach(ctx, table.links) }
		var err error
		if t.inTransaction && table.links != nil { // its parents may be in use
			err = t.patiently(ctx, link)
		} else {
			err = link()
		}
		if err != nil {
			return t.inOwnNames(fmt.Errorf("table %s: %w", table.load.Name, err))
		}
		numbering, defaults, goOn = append(numbering, table.numbering...), append(defaults, table.lateDefaults...), append(goOn, table.goOn...)
	}
	if err := t.control.run(ctx, append(statementsOf(numbering), goOn...)...); err != nil {
		return t.inOwnNames(err)
	}
	return t.control.apply(ctx, defaults...)
}

func (t *target) inOwnNames(err error) error {
	for _, table := range t.tables {
		err = table.inOwnName(err)
	}
	return err
}

func (t *target) recount(ctx context.Context, table *table) error {
	if table.path == staged || !table.load.MustHoldOnlyItsRows() {
		return nil
	}
	var rows int64
	if err := t.control.QueryRow(ctx, "SELECT count(*) FROM "+table.ownRows()).Scan(&rows); err != nil {
		return explain(err)
	}
	return table.load.CheckHolds(rows, table.load.Rows)
}

// swap puts each staged table in its place.
func (t *target) swap(ctx context.Context) error {
	// If we are cut off from here on, the server must not keep readers out for long.
	begin := []string{"SET LOCAL idle_in_transaction_session_timeout = '20s'"}
	renames := slices.Clone(t.dropCrutches)
	for _, table := range t.tables {
		if table.path != staged {
			continue
		}
		if table.load.Existing != nil {
			begin, renames = append(begin, "LOCK "+table.quoted), append(renames, "DROP TABLE "+table.quoted)
		}
		renames = append(renames, "ALTER TABLE "+table.loadedInto+" RESET (autovacuum_enabled)")
		renames = append(append(renames, "ALTER TABLE "+table.loadedInto+" RENAME TO "+quote(table.name.Name)), table.nameIndexes...)
	}
	if err := t.control.run(ctx, begin...); err != nil {
		return err
	}
	for _, table := range t.tables {
		if table.path == staged && table.load.Existing != nil && !table.load.Replace {
			if filled, err := t.control.hasRows(ctx, table.quoted); err != nil {
				return err
			} else if filled {
				return fmt.Errorf("table %s was empty, but got rows during the copy; run it again with --mode append or --mode replace", table.load.Name)
			}
		}
	}
	return t.control.run(ctx, renames...)
}
