package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/penstock/penstock/connectors"
)

// errCannotMerge is the class of errors that deleting and inserting may get round.
var errCannotMerge = errors.New("rows cannot be updated in place")

// emptyTemporaries moves the rows of all temporary tables into their tables.
//
// Under replace, a row whose key comes again is updated, so that no foreign key
// acts on its children. That fails where rows swap the values of a unique key.
// They are then deleted and inserted, if no child would notice.
func (t *target) emptyTemporaries(ctx context.Context) error {
	moving := slices.DeleteFunc(slices.Clone(t.tables), func(table *table) bool { return table.path != throughTemporary })
	if len(moving) == 0 {
		return nil
	}
	var analyze []string
	for _, table := range moving {
		if err := t.checkRepeats(ctx, table); err != nil {
			return err
		}
		analyze = append(analyze, "ANALYZE "+table.quoted)
	}
	for _, l := range t.links {
		if err := t.indexChildren(ctx, l); err != nil {
			return err
		}
	}
	if err := t.control.run(ctx, "SAVEPOINT merge"); err != nil {
		return err
	}
	err := t.checkMerge(ctx, moving)
	if err == nil {
		err = t.move(ctx, moving)
	}
	if closed, quiet := t.childrenOfReplaced(); moving[0].load.Replace && (closed || quiet) && (errors.Is(err, errCannotMerge) || hasCode(err, "23")) {
		err = t.reinsert(ctx, moving, closed)
	}
	switch load := moving[0].load; {
	case hasCode(err, uniqueViolation) && (load.Upsert || load.Replace):
		return fmt.Errorf("%s; the source repeats that value, or a row of the target that stays or is updated has it; mend one of them%s",
			said(err), when(load.TargetWhere != "", ", or widen --target-where"))
	case hasCode(err, "23") && load.Rejects:
		return fmt.Errorf("%s; such a row cannot be set aside here, so mend it in the source", said(err))
	case hasCode(err, "0A"):
		return fmt.Errorf("%s; disable the table's rules for the copy, or load another table with --into", said(err))
	case err != nil:
		return err
	}
	return t.control.run(ctx, analyze...)
}

// childrenOfReplaced says whether all children of replaced rows are replaced
// too, and whether all their foreign keys wait for the end of a statement.
func (t *target) childrenOfReplaced() (closed, quiet bool) {
	closed, quiet = true, true
	for _, l := range t.links {
		if l.ParentTable >= 0 {
			closed = closed && l.ChildTable >= 0 && t.tables[l.ChildTable].load.TargetWhere == ""
			quiet = quiet && l.OnDelete == ""
		}
	}
	return closed, quiet
}

func (t *target) reinsert(ctx context.Context, moving []*table, deleteFirst bool) error {
	var deletes []string
	for i, table := range moving {
		table.matchOn = nil
		deletes = append(deletes, fmt.Sprintf("%s%d AS (DELETE FROM %s WHERE %s)", connectors.OwnPrefix, i, table.ownRows(), table.scope()))
	}
	// ON DELETE acts at the end of its statement, where it would hit the new rows.
	if err := t.control.run(ctx, "ROLLBACK TO merge", when(deleteFirst, "WITH "+strings.Join(deletes, ", ")+" SELECT")); err != nil {
		return err
	}
	return t.move(ctx, moving)
}

// move changes all tables in one statement, at the end of which the server checks foreign keys.
func (t *target) move(ctx context.Context, moving []*table) error {
	var steps, counts []string
	for i, table := range moving {
		own, count := table.moveSteps(fmt.Sprint(connectors.OwnPrefix, i))
		steps, counts = append(steps, own...), append(counts, fmt.Sprintf("SELECT %d, %s", i, count))
	}
	results, err := collect[struct{ Table, Matched, Unchanged, Updated, Inserted, Spared int64 }](ctx, t.control,
		"WITH "+strings.Join(steps, ",\n")+"\n"+strings.Join(counts, " UNION ALL "))
	for _, r := range results {
		load := moving[r.Table].load
		if stored := r.Unchanged + r.Updated + r.Inserted; r.Matched+r.Inserted > load.Rows {
			return fmt.Errorf("table %s has several rows with the same %s; choose a key that is unique there with --primary-key",
				load.Name, strings.Join(moving[r.Table].matchOn, ", "))
		} else if r.Spared > 0 {
			return moving[r.Table].spared()
		} else if stored != load.Rows {
			return fmt.Errorf("table %s stored %d of its %d rows; look for a trigger that drops rows", load.Name, stored, load.Rows)
		}
	}
	return err
}

// moveSteps returns the WITH queries that delete, update and insert, in that
// order, and the SQL of their counts.
func (t *table) moveSteps(prefix string) (steps []string, counts string) {
	after := "true"
	add := func(name, sql string) (count string) {
		steps, count = append(steps, prefix+name+" AS MATERIALIZED ("+sql+")"), "(SELECT count(*) FROM "+prefix+name+")"
		after += " AND " + count + " >= 0"
		return count
	}
	rows, matching := t.ownRows(), t.scope()+" AND "+t.matches()
	if t.load.Upsert {
		rows = t.quoted // with those of its heirs
	}
	matched, unchanged, updated, inserted, spared, unmatched := "0", "0", "0", "0", "0", ""
	set, same := t.assignments()
	if t.matchOn != nil {
		matched = add("matched", fmt.Sprintf("SELECT %s AS id, %s AS same FROM %s, %s WHERE %s", freshID, same, rows, t.fresh(), matching))
		unchanged = "(SELECT count(*) FROM " + prefix + "matched WHERE same)"
		// EXCEPT takes no longer than its input, whatever the planner expects of that.
		unmatched = fmt.Sprintf(" AND %s IN (SELECT ctid FROM %s EXCEPT SELECT id FROM %smatched)", freshID, t.loadedInto, prefix)
	}
	if t.load.Replace {
		going := rows + " WHERE " + t.scope() + when(t.matchOn != nil, " AND "+t.unmatched())
		if deleted := add("deleted", "DELETE FROM "+going+" RETURNING 1"); t.load.TargetWhere != "" { // which no later count would show
			spared = "(SELECT count(*) FROM " + going + ") - " + deleted
		}
	}
	if t.matchOn != nil && set != "" {
		updated = add("updated", fmt.Sprintf("UPDATE %s SET %s FROM %s WHERE %s AND NOT %s AND %s RETURNING 1", rows, set, t.fresh(), matching, same, after))
	}
	if t.load.Rows > 0 { // or else a rule ON INSERT would fail the statement for nothing
		inserted = add("inserted", fmt.Sprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM %s WHERE %s%s RETURNING 1",
			t.quoted, t.columnList(), connectors.QuoteAll(t.loaded, t.freshColumn), t.fresh(), after, unmatched))
	} else if steps == nil {
		add("nothing", "SELECT")
	}
	return steps, strings.Join([]string{matched, unchanged, updated, inserted, spared}, ", ")
}

func (t *table) spared() error {
	return fmt.Errorf("table %s has kept rows that meet --target-where; look for a trigger or a rule that stops them from being deleted", t.load.Name)
}

// assignments returns the SET of an update, and the condition that it would change nothing.
func (t *table) assignments() (set, same string) {
	var all, changed []string
	resets := false
	for _, c := range t.columns {
		switch {
		case c.Generated:
		case t.loads(c.Name) && !c.Always:
			all, changed = append(all, quote(c.Name)+" = "+t.freshColumn(c.Name)), append(changed, c.Name)
		case !t.loads(c.Name) && t.load.Replace:
			all, resets = append(all, quote(c.Name)+" = DEFAULT"), true
		}
	}
	if resets {
		return strings.Join(all, ", "), "false"
	}
	return strings.Join(all, ", "), t.sameImage(changed)
}

func (t *table) sameImage(columns []string) string {
	return fmt.Sprintf("record_image_eq(ROW(%s), ROW(%s))", connectors.QuoteAll(columns, t.oldColumn), connectors.QuoteAll(columns, t.freshColumn))
}

// The new rows go by names of our own, so that those in --target-where mean the old rows.
const freshID = connectors.OwnPrefix + "id"

func (t *table) freshColumn(name string) string {
	return fmt.Sprint(connectors.OwnPrefix, "column", slices.Index(t.loaded, name))
}

func (t *table) oldColumn(name string) string { return t.quoted + "." + quote(name) }

// fresh is the new rows, for after FROM.
func (t *table) fresh() string {
	return fmt.Sprintf("(SELECT ctid, %s FROM %s) %snew (%s, %s)",
		t.columnList(), t.loadedInto, connectors.OwnPrefix, freshID, connectors.QuoteAll(t.loaded, t.freshColumn))
}

// matches is the condition that an old and a new row have the same key, and the same in more columns.
func (t *table) matches(more ...string) string {
	columns := slices.Concat(t.matchOn, more)
	return "(" + connectors.QuoteAll(columns, t.oldColumn) + ") = (" + connectors.QuoteAll(columns, t.freshColumn) + ")"
}

func (t *table) unmatched() string {
	return "NOT EXISTS (SELECT FROM " + t.fresh() + " WHERE " + t.matches() + ")"
}

// staying is the condition that an old row is there unchanged once the new rows are.
func (t *table) staying() string {
	if t.load.Upsert {
		return t.unmatched()
	} else if t.load.Replace {
		return t.scope() + " IS NOT TRUE"
	}
	return "true"
}

// willHold is a subquery with those columns of one end of a link, as they will be.
func (t *target) willHold(table int, rows string, columns []string) string {
	list := connectors.QuoteAll(columns, quote)
	query := "SELECT " + list + " FROM " + rows
	if table >= 0 && t.tables[table].path == throughTemporary {
		if end := t.tables[table]; end.loads(columns...) {
			query += " WHERE " + end.staying() + " UNION ALL SELECT " + list + " FROM " + end.loadedInto
		} else if end.load.Replace {
			query += " WHERE " + end.staying()
		}
	}
	return "(" + query + ")"
}

// example returns the least of some rows as text, or "" if there are none. With
// LIMIT, the planner would count on finding one soon.
func (c *conn) example(ctx context.Context, columns, rest string) (text string, err error) {
	err = c.QueryRow(ctx, "SELECT coalesce(min(example), '') FROM (SELECT ROW("+columns+")::text AS example FROM "+rest+") examples").Scan(&text)
	return text, explain(err)
}

func (t *target) checkRepeats(ctx context.Context, table *table) error {
	if table.matchOn == nil {
		return nil
	}
	key := connectors.QuoteAll(table.matchOn, quote)
	repeated, err := t.control.example(ctx, key, fmt.Sprintf("%s WHERE num_nulls(%s) = 0 GROUP BY %[2]s HAVING count(*) > 1", table.loadedInto, key))
	if repeated != "" {
		return fmt.Errorf("table %s: the source has the key (%s)=%s more than once; remove all but one, or set them aside with --max-rejects",
			table.load.Name, strings.Join(table.matchOn, ", "), repeated)
	}
	return err
}

// checkMerge refuses what an update cannot do, and what would make the server change children.
func (t *target) checkMerge(ctx context.Context, moving []*table) error {
	for _, table := range moving {
		for _, c := range table.columns {
			if !c.Always || table.matchOn == nil || !table.loads(c.Name) || slices.Contains(table.matchOn, c.Name) {
				continue
			}
			key, err := t.control.example(ctx, connectors.QuoteAll(table.matchOn, table.oldColumn), fmt.Sprintf("%s, %s WHERE %s AND %s AND %s <> %s",
				table.quoted, table.fresh(), table.scope(), table.matches(), table.oldColumn(c.Name), table.freshColumn(c.Name)))
			if key != "" {
				return connectors.Classed(errCannotMerge, fmt.Errorf("table %s: the row with the key %s would get another %s, which is GENERATED ALWAYS; "+
					"leave that column out with --columns", table.load.Name, key, c.Name))
			} else if err != nil {
				return err
			}
		}
	}
	for _, l := range t.links {
		if t.endangers(l) {
			if err := t.checkChildren(ctx, l); err != nil {
				return err
			}
		}
	}
	return nil
}
