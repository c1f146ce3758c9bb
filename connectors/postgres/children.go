package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/penstock/penstock/connectors"
)

func acts(a connectors.Action) bool { return a != "" && a != connectors.Restrict }

// endangers reports whether the copy could make the server delete or update children, to keep a key.
func (t *target) endangers(l link) bool {
	if l.ParentTable < 0 {
		return false
	}
	parent := t.tables[l.ParentTable]
	return parent.load.Replace && (acts(l.OnDelete) || acts(l.OnUpdate)) || parent.load.Upsert && acts(l.OnUpdate) && parent.loads(l.ParentColumns...)
}

// going is the condition that an old parent is deleted or, as ON UPDATE sees it, changed.
func (t *table) going(l link) string {
	if t.matchOn == nil || !t.loads(l.ParentColumns...) {
		return t.scope()
	}
	same := t.matches(l.ParentColumns...)
	if acts(l.OnUpdate) { // as it does for 1.0 and 1.00
		same = t.sameImage(l.ParentColumns)
	}
	if t.load.Upsert {
		return "EXISTS (SELECT FROM " + t.fresh() + " WHERE " + t.matches() + " AND NOT " + same + ")"
	}
	return t.scope() + " AND NOT EXISTS (SELECT FROM " + t.fresh() + " WHERE " + t.matches() + " AND " + same + ")"
}

func (t *target) checkChildren(ctx context.Context, l link) error {
	parent := t.tables[l.ParentTable]
	// This keeps new children out until the commit, and lets readers in. An upsert seldom changes a key.
	if parent.load.Replace {
		if err := t.patiently(ctx, func() error { return t.control.run(ctx, "LOCK "+l.ParentRows+" IN EXCLUSIVE MODE") }); err != nil {
			return err
		}
	}
	key := connectors.QuoteAll(l.ParentColumns, parent.oldColumn)
	lost, err := t.control.example(ctx, key, fmt.Sprintf("%s WHERE %s AND (%s) IN %s",
		parent.ownRows(), parent.going(l), key, t.willHold(l.ChildTable, l.ChildRows, l.Columns)))
	if lost != "" {
		return connectors.Classed(errCannotMerge, fmt.Errorf("table %s: the copy would remove or change (%s)=%s, and so delete or change rows of %s; "+
			"keep that row in the source, or first remove the rows that refer to it", parent.load.Name, strings.Join(l.ParentColumns, ", "), lost, l.ChildName))
	}
	return err
}

// indexChildren lends a foreign key an index until the commit, if it has none and
// many parents go. The server would read all children once for each of those.
func (t *target) indexChildren(ctx context.Context, l link) error {
	const blocksWorthAnIndex = 20_000
	if l.ParentTable < 0 || !t.tables[l.ParentTable].load.Replace || l.Derived {
		return nil
	}
	parent := t.tables[l.ParentTable]
	var worthIt bool
	var schema string
	err := t.control.QueryRow(ctx, fmt.Sprintf(`SELECT relnamespace::regnamespace::text, CASE WHEN EXISTS (SELECT FROM pg_index JOIN pg_attribute
			ON (attrelid, attnum) = (indrelid, indkey[0]) WHERE indrelid = c.oid AND attname = ANY ($2) AND indpred IS NULL) THEN false
		ELSE (SELECT count(*) FROM %s WHERE %s) * (SELECT coalesce(sum(pg_relation_size(relid)), pg_relation_size(c.oid)) FROM pg_partition_tree(c.oid)) / 8192 > $3 END
		FROM pg_class c WHERE c.oid = $1::regclass`, parent.ownRows(), parent.going(l)), l.ChildName, l.Columns, blocksWorthAnIndex).Scan(&schema, &worthIt)
	if err != nil || !worthIt {
		return explain(err)
	}
	name, columns := quote(fmt.Sprint(parent.staging.Name, "_for_", len(t.dropCrutches))), connectors.QuoteAll(l.Columns, quote)
	err = t.patiently(ctx, func() error { return t.control.try(ctx, "CREATE INDEX "+name+" ON "+l.ChildName+" ("+columns+")") })
	if hasCode(err, notPermitted) {
		parent.load.Note("deleting its rows is slow, since %s has no index on %s", l.ChildName, columns)
		return nil
	}
	t.dropCrutches = append(t.dropCrutches, "DROP INDEX "+schema+"."+name)
	return err
}
