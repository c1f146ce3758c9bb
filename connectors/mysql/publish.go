package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	protocol "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/penstock/penstock/connectors"
)

const (
	// A RENAME that waits holds up every reader, so it waits a second at a time.
	renamePause = time.Second
	// MySQL's code for dropping a table that a foreign key refers to.
	errorDropsParent = 3730
)

// move is one step of a RENAME TABLE.
type move struct{ from, to string }

func (t *target) Publish(ctx context.Context) error {
	if err := t.tie(ctx); err != nil {
		return err
	} else if err := t.checkForeignKeys(ctx); err != nil {
		return err
	}
	for _, table := range t.tables {
		if err := t.recount(ctx, table); err != nil {
			return err
		} else if table.load.Audit != nil {
			if err := table.load.Audit.Stored(ctx, t.readback(table)); err != nil {
				return err
			}
		}
	}
	if err := t.writeReceipts(ctx); err != nil {
		return err
	} else if err := t.control.checkForeignKeys(ctx, true); err != nil {
		return err
	}
	// This also shows that the copy still has its locks.
	if err := t.control.exec(ctx, "SET lock_wait_timeout = 1"); err != nil {
		return err
	}
	var moves []move
	for _, table := range t.tables {
		moves = append(moves, table.moves()...)
	}
	final, cancel := connectors.Outlasting(ctx)
	defer cancel()
	// The RENAME goes first, because it can be undone and a COMMIT cannot.
	if err := t.rename(ctx, final, moves); err != nil {
		return err
	}
	if t.inPlace != nil {
		if err := t.inPlace.exec(final, "COMMIT"); err != nil {
			return errors.Join(inDoubt(err), t.rename(final, final, reversed(moves)))
		}
	}
	t.control.exec(final, "SET lock_wait_timeout = "+lockWaitSeconds) // if it fails, so do the next
	if err := t.addLinks(final, true); err != nil {
		return errors.Join(fmt.Errorf("all tables are published, but some lack foreign keys, which you must add: %v", err), t.tidy(final))
	}
	return t.tidy(final)
}

func (t *target) recount(ctx context.Context, table *targetTable) error {
	if table.staged || !table.load.MustHoldOnlyItsRows() {
		return nil
	}
	count, err := t.inPlace.value(ctx, "SELECT COUNT(*) FROM "+qualified(table.name))
	if err != nil {
		return err
	}
	rows, _ := strconv.ParseInt(count, 10, 64)
	return table.load.CheckHolds(rows, table.load.Rows)
}

func (t *targetTable) moves() []move {
	switch name := qualified(t.name); {
	case !t.staged:
		return nil
	case t.existing == nil:
		return []move{{t.destination(), name}}
	default:
		return []move{{name, t.spare()}, {t.destination(), name}}
	}
}

func reversed(moves []move) (back []move) {
	for _, m := range slices.Backward(moves) {
		back = append(back, move{m.to, m.from})
	}
	return back
}

// rename makes all moves at once. It heeds ctx only between its tries.
func (t *target) rename(ctx, final context.Context, moves []move) error {
	var steps []string
	for _, m := range moves {
		steps = append(steps, m.from+" TO "+m.to)
	}
	for deadline := time.Now().Add(t.options.Patience); steps != nil; {
		err := t.control.exec(final, "RENAME TABLE "+strings.Join(steps, ", "))
		if !refused(err, protocol.ER_LOCK_WAIT_TIMEOUT, protocol.ER_LOCK_DEADLOCK) {
			return inDoubt(err)
		} else if time.Now().After(deadline) {
			return connectors.Classed(connectors.ErrWaitedEnough,
				fmt.Errorf("another session's transaction is using a table that is to be replaced; end it, and run the copy again: %w", err))
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(renamePause):
		}
	}
	return nil
}

func inDoubt(err error) error {
	if err == nil || refused(err) && !errors.Is(err, connectors.ErrTransient) {
		return err
	}
	return connectors.Classed(connectors.ErrInDoubt, fmt.Errorf("the server did not say whether it published: %w", err))
}

// tidy follows a publish, which stands even if these statements fail: the next
// copy settles its receipts and drops a retired table, and the server gathers statistics by itself.
func (t *target) tidy(ctx context.Context) (err error) {
	t.madeSchemas = nil
	t.control.exec(ctx, "SET lock_wait_timeout = 5")
	if erase, put := connectors.Published(t.loads()); t.journaled {
		t.anchored = false
		t.Record(ctx, erase, put)
	}
	t.control.checkForeignKeys(ctx, true)
	for _, table := range t.tables {
		switch {
		case !table.staged:
			t.control.exec(ctx, "ANALYZE TABLE "+qualified(table.name))
		case table.existing != nil:
			dropped := t.control.exec(ctx, "DROP TABLE "+table.spare())
			if refused(dropped, protocol.ER_ROW_IS_REFERENCED, protocol.ER_ROW_IS_REFERENCED_2, errorDropsParent) {
				if receipt := table.load.Receipt; receipt != nil {
					err = errors.Join(err, t.Record(ctx, []connectors.Entry{*receipt}, nil))
				}
				// That key followed the old table to its retired name.
				err = errors.Join(err, hiddenChild(table.name), t.rename(ctx, ctx, reversed(table.moves())))
				continue
			}
		}
		table.staged = table.staged && t.control.broken
	}
	t.untidy = t.control.broken
	return err
}

func hiddenChild(parent connectors.TableName) error {
	return fmt.Errorf("table %s has its old rows back, because a table that this user cannot see has a foreign key to it; "+
		"the copy's other tables are published. Use a login that can read that table", parent)
}
