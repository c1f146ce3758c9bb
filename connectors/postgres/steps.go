package postgres

import (
	"context"
	"errors"
	"fmt"
)

const needsAllowSQL = "the node runs no such SQL from a caller without --allow-sql"

// step is a statement that makes a table, or something that it has or needs.
type step struct {
	table *table
	sql   string
	// part, if set, names what is left out with a note if the server cannot make
	// it, as for want of a function. Instead, if set, is tried before that.
	part, instead string
	wayOut        string
	// done, if set, is called once it has been run.
	done func()
}

func statementsOf(steps []step) []string {
	statements := make([]string, len(steps))
	for i, s := range steps {
		statements[i] = s.sql
	}
	return statements
}

// apply sends steps in one round trip. If the server cannot make them all, it
// halves them until it finds which.
func (c *conn) apply(ctx context.Context, steps ...step) error {
	err := c.try(ctx, statementsOf(steps)...)
	refusal, refused := errors.AsType[serverError](err)
	if !refused {
		for _, s := range steps {
			if s.done != nil && err == nil {
				s.done()
			}
		}
		return err
	}
	if half := len(steps) / 2; half > 0 && (refusal.cannotMake() || refusal.inClass(outOfMemory, notPermitted, noSuchFile)) {
		if err := c.apply(ctx, steps[:half]...); err != nil {
			return err
		}
		return c.apply(ctx, steps[half:]...)
	}
	switch s := steps[0]; {
	case len(steps) > 1 || s.table == nil:
		return err
	case s.wayOut != "":
		return s.table.inOwnName(fmt.Errorf("%s; %s", refusal.said(), s.wayOut))
	case s.part == "" || !refusal.cannotMake() && s.done == nil:
		return s.table.inOwnName(err)
	case s.instead != "":
		s.sql, s.instead = s.instead, ""
		return c.apply(ctx, s)
	default:
		s.table.load.Note("%s was left out, since the server says: %v", s.part, s.table.inOwnName(errors.New(refusal.said())))
		return nil
	}
}

// applyEach is for steps that take long, and so must not be done twice.
func (c *conn) applyEach(ctx context.Context, steps []step) error {
	for _, s := range steps {
		if err := c.apply(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

// try runs all statements or none, and leaves a transaction fit to go on.
func (c *conn) try(ctx context.Context, statements ...string) error {
	if len(statements) == 0 || !c.inTransaction() {
		return c.run(ctx, statements...)
	}
	return c.undoRefused(ctx, c.run(ctx, append(append([]string{savepoint}, statements...), release)...))
}

const (
	savepoint = "SAVEPOINT try"
	release   = "RELEASE try"
)

func (c *conn) inTransaction() bool { return c.PgConn().TxStatus() != 'I' }

// undoRefused goes back to the savepoint if err has spoilt the transaction.
func (c *conn) undoRefused(ctx context.Context, err error) error {
	if err != nil && c.PgConn().TxStatus() == 'E' {
		if failed := c.run(ctx, "ROLLBACK TO try", release); failed != nil {
			return failed
		}
	}
	return err
}
