package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	protocol "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// failedCheck is MariaDB's code for it, and MySQL's.
var failedCheck = []uint16{4025, 3819}

// rowRefusal is the codes whose SQLSTATE does not say that a row was at fault. The
// numbers are MySQL's: a wrong SRID, and values that an index's expression refuses.
var rowRefusal = append([]uint16{
	protocol.ER_SIGNAL_EXCEPTION, protocol.WARN_DATA_TRUNCATED, protocol.ER_TRUNCATED_WRONG_VALUE_FOR_FIELD,
	protocol.ER_NO_PARTITION_FOR_GIVEN_VALUE, protocol.ER_TOO_BIG_ROWSIZE, 3643, 3751, 3752,
}, failedCheck...)

// refusesRow reports whether a statement failed for what some row holds.
func refusesRow(err error) bool {
	refusal, ok := errors.AsType[*serverError](err)
	return ok && (refusal.aboutRow || slices.Contains(rowRefusal, refusal.code))
}

func (l *loader) Try(ctx context.Context, index int, b *codec.Batch) error {
	r, err := l.runFor(ctx, index)
	if err != nil {
		return err
	}
	const tries = 20 // two loaders that have the same keys may wait for each other
	for try := 1; ; try++ {
		err = r.during(ctx, func() error { return r.attempt(ctx, b, 0, b.Rows, r.table.staged) })
		if !r.table.staged || try == tries || !refused(err, protocol.ER_LOCK_DEADLOCK) {
			break
		}
	}
	if refusesRow(err) {
		return connectors.Classed(connectors.ErrRowRefused, r.table.reworded(err))
	}
	return r.table.named(err)
}

// attempt stores all those rows or none: in a transaction of their own, or within the open one.
func (r *run) attempt(ctx context.Context, b *codec.Batch, from, to int, own bool) error {
	start, undo := "SAVEPOINT attempt", "ROLLBACK TO attempt"
	if own {
		start, undo = "BEGIN", "ROLLBACK"
	}
	stored := r.stored
	if _, err := r.conn.run(start); err != nil {
		return err
	}
	err := r.sendRows(ctx, b, from, to)
	if err == nil {
		err = r.settle()
	}
	if err == nil && r.table.upserts() && r.table.load.Rejects {
		err = r.table.merge(r.conn)
	}
	switch {
	case err == nil && own:
		_, err = r.conn.run("COMMIT")
	case refusesRow(err):
		r.stored = stored
		if _, failure := r.conn.run(undo); failure != nil {
			return failure
		}
	}
	return err
}

// sendChecked stores a batch at once, so that it is still there to show which row fails a check.
func (r *run) sendChecked(ctx context.Context, b *codec.Batch, from, to int) error {
	err := r.attempt(ctx, b, from, to, false)
	if !refused(err, failedCheck...) {
		return err
	} else if middle := (from + to) / 2; middle > from {
		if err := r.sendChecked(ctx, b, from, middle); err != nil {
			return err
		}
		return r.sendChecked(ctx, b, middle, to)
	}
	var values string
	for i, c := range r.table.columns {
		if slices.ContainsFunc(r.table.layout.checks, func(check connectors.Check) bool {
			return strings.Contains(err.Error(), check.Name) && strings.Contains(check.Expr.SQL, c.name)
		}) {
			values += fmt.Sprintf(", with %s = %s", c.name, shown(&b.Columns[r.table.picks[i]], from))
		}
	}
	wayOut := "mend it in the source, or set such rows aside with --max-rejects"
	if r.table.plan != nil {
		wayOut += ", or add --skip checks"
	}
	reason := fmt.Errorf("%w%s; %s", r.table.named(err), values, wayOut)
	return &codec.ValueError{Column: codec.WholeRow, Row: from, Reason: connectors.Classed(connectors.ErrRowRefused, reason)}
}

func shown(c *codec.Column, row int) string {
	if c.Marks[row] == codec.Null {
		return "NULL"
	}
	return connectors.Shown(c.AppendText(nil, row))
}

type rejecter = func(table int, values [][]byte, reason string) error

func (t *target) Sweep(ctx context.Context, reject rejecter) error {
	if err := t.tie(ctx); err != nil {
		return err
	}
	for again := true; again; {
		again = false
		for _, k := range t.unchecked {
			if !k.sweepable {
				continue
			}
			orphans, err := t.orphans(ctx, k, 2000)
			if err == nil && orphans != nil {
				again, err = true, t.sweep(ctx, k, orphans, reject)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// sweep removes the rows that have those values in a key's columns.
func (t *target) sweep(ctx context.Context, k foreignKey, orphans [][]string, reject rejecter) error {
	table := t.find(k.child)
	name, c := t.holder(k.child)
	tuples := make([]string, len(orphans))
	for i, values := range orphans {
		for at, value := range values {
			values[at] = table.layout.columns[table.layout.columnIndex(k.Columns[at])].constant(value)
		}
		tuples[i] = "(" + strings.Join(values, ", ") + ")"
	}
	from := fmt.Sprintf(" FROM %s WHERE (%s) IN (%s)", name, connectors.QuoteAll(k.Columns, quote), strings.Join(tuples, ", "))
	values := table.load.ColumnNames(func(name string) string {
		return table.layout.columns[table.layout.columnIndex(name)].asText()
	})
	found, reason := 0, fmt.Sprintf("foreign key %s: table %s has no row for its %s", k.Name, t.plain(k.Parent), strings.Join(k.Columns, ", "))
	err := c.during(ctx, func() error {
		return c.stream("SELECT "+strings.Join(values, ", ")+from, func(row [][]byte) error {
			found++
			return reject(table.place, row, reason)
		})
	})
	if err == nil && found == 0 {
		return fmt.Errorf("table %s: the rows that break foreign key %s cannot be set aside; mend them in the source", table.load.Name, k.Name)
	} else if err != nil {
		return err
	}
	return c.execUnchecked(ctx, "DELETE"+from)
}

// asText selects a column so that its text is exact.
func (c column) asText() string {
	switch name := quote(c.name); {
	case c.columnType.name == "bit":
		return "CAST(" + name + " AS UNSIGNED)"
	case c.columnType.name == "float":
		return "CAST(" + name + " AS DOUBLE)"
	case c.family().kind == codec.Bytes:
		return `CONCAT('\\x', LOWER(HEX(` + name + ")))"
	default:
		return name
	}
}
