package sqlite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

func (l *loader) Try(ctx context.Context, table int, b *codec.Batch) error {
	var refusal error
	err := l.target.run(ctx, func() error {
		db, t := l.target.db, l.target.tables[table]
		if err := cmp.Or(l.turnTo(t), db.Exec("SAVEPOINT try")); err != nil {
			return t.wrap(err)
		}
		kept := t.kept
		if refusal = l.store(b); refusal == nil {
			return db.write("RELEASE try")
		}
		_, placed := errors.AsType[*codec.ValueError](refusal)
		// A trigger's RAISE(ROLLBACK) has taken back the whole copy.
		if !placed && !isSQLError(refusal) && !errors.Is(refusal, sqlite3.TOOBIG) || db.GetAutocommit() {
			return refusal
		}
		t.kept, refusal = kept, connectors.Classed(connectors.ErrRowRefused, db.explain(refusal))
		return db.write("ROLLBACK TO try", "RELEASE try")
	})
	return cmp.Or(err, refusal)
}

// loadedID names the columns by which a loaded row is found again.
func (t *targetTable) loadedID() []string {
	if t.upserts() {
		return t.load.KeyNames(asIs)
	}
	return t.definition.rowID()
}

// trackInserts lists the rows that are added to an existing table.
func (t *targetTable) trackInserts(db *database) error {
	loaded, id := t.temporary("loaded"), t.loadedID()
	return db.write(
		fmt.Sprintf("CREATE TEMP TABLE %s (%s)", loaded, connectors.QuoteAll(id, quote)),
		fmt.Sprintf("CREATE TEMP TRIGGER %s AFTER INSERT ON main.%s BEGIN INSERT INTO %[1]s VALUES (%[3]s); END",
			loaded, quote(t.name), connectors.QuoteAll(id, func(name string) string { return "new." + quote(name) })))
}

func (t *target) Sweep(ctx context.Context, reject func(table int, values [][]byte, reason string) error) error {
	return t.run(ctx, func() error {
		for again := true; again; {
			again = false
			for _, r := range t.references {
				if r.loaded == nil {
					continue
				}
				err := r.sweep(t.db, func(values [][]byte) error {
					again = true
					return reject(r.loaded.number, values, "breaks "+describeKey(r.ForeignKey)+", which has no row for it")
				})
				if err != nil {
					return r.loaded.wrap(err)
				}
			}
		}
		return nil
	})
}

// sweep takes back the loaded rows that break the key now.
func (r reference) sweep(db *database, reject func(values [][]byte) error) error {
	t := r.loaded
	id, swept, loaded := connectors.QuoteAll(t.loadedID(), quote), t.temporary("swept"), t.temporary("loaded")
	orphans, isSwept := "SELECT "+id+orphansOf(t.name, r.ForeignKey), fmt.Sprintf("(%s) IN %s", id, swept)
	if t.tracked {
		orphans += fmt.Sprintf(" AND (%s) IN %s", id, loaded)
	}
	if err := db.write("DROP TABLE IF EXISTS temp."+swept, "CREATE TEMP TABLE "+swept+" AS "+orphans); err != nil {
		return err
	}
	rows, found := " FROM "+quote(t.name)+" WHERE "+isSwept, false
	err := db.scan(selection{t.load.ColumnNames(asIs), rows}, noLimit, func(row []value) error {
		values := make([][]byte, len(row))
		for i, v := range row {
			if v.class != 0 {
				values[i] = v.appendLiteral([]byte{})
			}
		}
		found = true
		return reject(values)
	})
	if err != nil || !found {
		return err
	}
	if existing := t.load.Existing; existing != nil && len(existing.Cascades) > 0 {
		return fmt.Errorf("rows break %s, and to take them back would have triggers change %s; leave them out with --where",
			describeKey(r.ForeignKey), strings.Join(existing.Cascades, ", "))
	}
	if !t.tracked {
		return db.write("DELETE" + rows)
	}
	if t.upserts() {
		if err := t.restore(db, swept); err != nil {
			return err
		}
		rows += fmt.Sprintf(" AND (%s) NOT IN (SELECT %[1]s FROM %s)", id, t.temporary("old"))
	}
	return db.write("DELETE"+rows, "DELETE FROM "+loaded+" WHERE "+isSwept)
}

// restore gives the updated rows whose keys a table lists their old values again.
func (t *targetTable) restore(db *database, keys string) error {
	of := func(table string, names []string) string { return table + "." + strings.Join(names, ", "+table+".") }
	table, old, all, key := quote(t.name), t.temporary("old"), t.load.ColumnNames(quote), t.load.KeyNames(quote)
	err := db.write(fmt.Sprintf("UPDATE OR FAIL %s SET (%s) = (%s) FROM %s WHERE (%s) = (%s) AND (%[5]s) IN %[7]s",
		table, strings.Join(all, ", "), of(old, all), old, of(table, key), of(old, key), keys))
	t.kept += db.Changes()
	return err
}
