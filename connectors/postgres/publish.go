package postgres

import (
	"context"
	"fmt"
	"strings"
	"time"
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
	for _, table := range t.tables {
		if err := t.recount(ctx, table); err != nil {
			return err
		}
	}
	for deadline := time.Now().Add(lockTimeout); ; time.Sleep(lockTry) {
		err := t.swap(ctx)
		if err == nil {
			break
		} else if !hasCode(err, lockNotAvailable) || time.Now().After(deadline) {
			return err
		}
		if err := t.control.run(ctx, "ROLLBACK TO swap"); err != nil {
			return err
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	err := t.control.run(context.WithoutCancel(ctx), "RESET synchronous_commit", "COMMIT")
	if err != nil && t.control.IsClosed() {
		return fmt.Errorf("the connection was cut during the commit, so look whether the rows are there before you append again: %w", err)
	}
	t.needsClearing = t.needsClearing && err != nil
	return err
}

func (t *target) recount(ctx context.Context, table *table) error {
	if table.path == staged || !table.load.MustHoldOnlyItsRows() {
		return nil
	}
	from := "ONLY " + table.quoted
	if table.Kind == "p" {
		from = table.quoted
	}
	var rows int64
	if err := t.control.QueryRow(ctx, "SELECT count(*) FROM "+from).Scan(&rows); err != nil {
		return explain(err)
	}
	return table.load.CheckHolds(rows, table.load.Rows)
}

// emptyTemporaries moves the rows of all temporary tables in one statement,
// at the end of which the server checks foreign keys.
func (t *target) emptyTemporaries(ctx context.Context) error {
	var deletes, steps, checks, tables []string
	cascades := false
	for i, table := range t.tables {
		if table.path != throughTemporary {
			continue
		}
		afterDelete := ""
		if table.load.Replace {
			deletes = append(deletes, fmt.Sprintf("old%d AS (DELETE FROM %s RETURNING 1)", i, table.quoted))
			afterDelete, cascades = fmt.Sprintf("WHERE (SELECT count(*) FROM old%d) >= 0", i), cascades || len(table.Cascades) > 0
		}
		steps = append(steps, fmt.Sprintf("new%d AS (INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %[3]s FROM %s %s RETURNING 1)",
			i, table.quoted, table.columnList(), table.loadedInto, afterDelete))
		checks = append(checks, fmt.Sprintf("SELECT %d, (SELECT count(*) FROM %s), (SELECT count(*) FROM new%[1]d)", i, table.loadedInto))
		tables = append(tables, table.quoted)
	}
	if len(steps) == 0 {
		return nil
	}
	// ON DELETE acts at the end of its statement, where it would hit the new rows.
	if cascades {
		if err := t.control.run(ctx, "WITH "+strings.Join(deletes, ", ")+" SELECT"); err != nil {
			return err
		}
	}
	counts, err := collect[struct{ Table, Loaded, Stored int }](ctx, t.control,
		"WITH "+strings.Join(append(deletes, steps...), ", ")+" "+strings.Join(checks, " UNION ALL "))
	if err != nil {
		return err
	}
	for _, count := range counts {
		if count.Stored != count.Loaded {
			return fmt.Errorf("table %s stored %d of its %d rows; look for a trigger that drops rows",
				t.tables[count.Table].load.Name, count.Stored, count.Loaded)
		}
	}
	return t.control.run(ctx, "ANALYZE "+strings.Join(tables, ", "))
}

// swap puts each staged table in its place.
func (t *target) swap(ctx context.Context) error {
	begin := []string{"SAVEPOINT swap", fmt.Sprintf("SET LOCAL lock_timeout = %d", lockTry.Milliseconds())}
	var renames []string
	for _, table := range t.tables {
		if table.path != staged {
			continue
		}
		if table.load.Existing != nil {
			begin, renames = append(begin, "LOCK "+table.quoted), append(renames, "DROP TABLE "+table.quoted)
		}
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
