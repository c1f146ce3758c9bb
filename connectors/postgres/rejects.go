package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

func (l *loader) Try(ctx context.Context, index int, b *codec.Batch) error {
	t, nested := l.target.tables[index], l.conn.inTransaction()
	unsent := b
	rows, err := l.copyIn(ctx, t, when(nested, savepoint+"; "), "", func(context.Context) (next *codec.Batch, _ error) {
		next, unsent = unsent, nil
		return next, nil
	})
	if err == nil && nested {
		err = l.conn.run(ctx, release)
	}
	refusal, refused := errors.AsType[serverError](l.conn.undoRefused(ctx, err))
	switch {
	case refused && refusal.Code == deadlock && !nested: // two loaders each had a key that the other repeats
		return l.Try(ctx, index, b)
	case refused && refusal.isOfARow():
		return connectors.Classed(connectors.ErrRowRefused, t.inOwnName(errors.New(refusal.said())))
	case err == nil && rows != int64(b.Rows):
		return errors.New("the target stored fewer rows than it got; look for a trigger that drops rows")
	}
	return t.inOwnName(err)
}

// judgingTemporary makes a temporary table that has the checks and keys of its table.
func (t *table) judgingTemporary() []string {
	statements := []string{fmt.Sprintf("CREATE TEMP TABLE %s (LIKE %s INCLUDING CONSTRAINTS INCLUDING INDEXES) ON COMMIT DROP", t.loadedInto, t.quoted)}
	for _, c := range t.columns {
		if !t.loads(c.Name) {
			statements = append(statements, "ALTER TABLE "+t.loadedInto+" DROP "+quote(c.Name))
		}
	}
	if t.load.Upsert && !slices.Equal(t.matchOn, t.load.Existing.PrimaryKey) {
		statements = append(statements, "CREATE UNIQUE INDEX ON "+t.loadedInto+" ("+connectors.QuoteAll(t.matchOn, quote)+")")
	}
	return statements
}

// broom finds the loaded rows of a table, by the name swept, that break a constraint.
type broom struct {
	table             int
	condition, reason string
}

const swept = connectors.OwnPrefix + "swept"

func (t *target) Sweep(ctx context.Context, reject func(table int, values [][]byte, reason string) error) error {
	brooms, err := t.brooms(ctx)
	// A row that goes may have been a parent, or have been about to update an old row.
	for again := err == nil; again; {
		again = false
		for _, b := range brooms {
			found, err := t.sweep(ctx, b, reject)
			if err != nil {
				return err
			}
			again = again || found
		}
	}
	return err
}

func (t *target) brooms(ctx context.Context) (brooms []broom, err error) {
	temporaries := make([]string, len(t.tables))
	for i, table := range t.tables {
		temporaries[i] = "pg_temp." + quote(table.staging.Name)
	}
	indexes, err := collect[index](ctx, t.control, indexesQuery, temporaries)
	for _, x := range indexes {
		if table := t.tables[x.Table]; x.Unique && table.load.Existing.HasRows {
			keys, where := strings.Join(x.Keys, ", "), when(x.Where != "", " AND "+x.Where)
			brooms = append(brooms, broom{x.Table, fmt.Sprintf("(%s) IN (SELECT %[1]s FROM %s WHERE %s%s)%[4]s", keys, table.ownRows(), table.staying(), where),
				"another row of the target has the same " + keys})
		}
	}
	for _, l := range slices.Concat(t.links, t.newLinks) {
		if l.ChildTable < 0 || !l.WholeChild || l.Derived || t.tables[l.ChildTable].path == inPlace || !t.tables[l.ChildTable].loads(l.Columns...) {
			continue
		}
		b := broom{l.ChildTable, l.Orphaned(swept, t.willHold(l.ParentTable, l.ParentRows, l.ParentColumns), quote),
			fmt.Sprintf("its %s has no parent in %s", strings.Join(l.Columns, ", "), l.Parent.Name)}
		// A key between types that cannot be compared will be left out.
		if !hasCode(t.control.try(ctx, fmt.Sprintf("SELECT FROM %s %s WHERE false AND %s", t.tables[b.table].loadedInto, swept, b.condition)), "42883") {
			brooms = append(brooms, b)
		}
	}
	return brooms, err
}

func (t *target) sweep(ctx context.Context, b broom, reject func(int, [][]byte, string) error) (found bool, err error) {
	table := t.tables[b.table]
	values := table.load.ColumnNames(func(name string) string {
		if !table.loads(name) {
			return "NULL"
		}
		return quote(name) + "::text"
	})
	rows, _ := t.control.Query(ctx, fmt.Sprintf("DELETE FROM %s %s WHERE %s RETURNING %s", table.loadedInto, swept, b.condition, strings.Join(values, ", ")))
	defer rows.Close()
	for ; rows.Next(); found = true {
		if err := reject(b.table, rows.RawValues(), b.reason); err != nil {
			return true, err
		}
	}
	return found, table.inOwnName(explain(rows.Err()))
}
