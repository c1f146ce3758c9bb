package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// index is an index as the catalog has it.
type index struct {
	Table                         int
	Name, Method                  string
	IsConstraint, Unique, Primary bool
	Deferrable, Deferred          bool
	// Definition is what follows the name of the constraint, or those of the index and its table.
	Definition string
	// Each key has its SQL, and a column unless it is an expression.
	Keys, Columns []string
	Descending    []bool
	Where         string
}

const indexesQuery = `
SELECT place - 1, i.relname::text, CASE WHEN indisexclusion THEN 'exclusion' ELSE amname::text END,
	k.oid IS NOT NULL, indisunique, indisprimary AND NOT indisexclusion, coalesce(condeferrable, false), coalesce(condeferred, false),
	coalesce(pg_get_constraintdef(k.oid), substring(substr(pg_get_indexdef(i.oid), length(format('CREATE %sINDEX %I ON ',
		CASE WHEN indisunique THEN 'UNIQUE ' END, i.relname))) FROM '^(?:[^"]|"[^"]*")*? (USING .*)$')),
	keys, columns, descending, coalesce(pg_get_expr(indpred, indrelid), '')
FROM unnest($1::text[]) WITH ORDINALITY t(name, place)
JOIN pg_index ON indrelid = to_regclass(t.name) JOIN pg_class i ON i.oid = indexrelid AND (indisvalid OR relkind = 'I') JOIN pg_am m ON m.oid = relam
LEFT JOIN pg_constraint k ON conindid = i.oid AND conrelid = indrelid AND contype <> 'f',
LATERAL (SELECT array_agg(pg_get_indexdef(i.oid, n + 1, false) ORDER BY n) AS keys, array_agg(coalesce(attname::text, '') ORDER BY n) AS columns,
		array_agg(indoption[n] & 1 = 1 ORDER BY n) AS descending
	FROM generate_series(0, indnkeyatts - 1) n LEFT JOIN pg_attribute ON (attrelid, attnum) = (indrelid, indkey[n])) parts
ORDER BY place, NOT indisprimary, i.oid`

const btree = "btree"

// spell returns the Definition of an index that has nothing but these.
func spell(constraint bool, method string, keys []string, where string) string {
	if constraint {
		return "UNIQUE (" + strings.Join(keys, ", ") + ")"
	}
	return "USING " + method + " (" + strings.Join(keys, ", ") + ")" + when(where != "", " WHERE "+where)
}

// described keeps the whole definition too, where its parts do not say it all.
func (x index) described() connectors.Index {
	out := connectors.Index{Name: x.Name, Unique: x.Unique, Constraint: x.IsConstraint, Where: expr(x.Where)}
	keys := make([]string, len(x.Keys))
	for i, sql := range x.Keys {
		keys[i] = sql + when(x.Descending[i], " DESC")
		out.Keys = append(out.Keys, connectors.IndexKey{Column: x.Columns[i], Expr: expr(when(x.Columns[i] == "", sql)), Descending: x.Descending[i]})
	}
	if x.Method != btree {
		out.Native = connectors.Native{System: system, Type: x.Method}
	}
	if x.Definition != spell(x.IsConstraint, x.Method, keys, x.Where) {
		out.Native.System, out.Native.Detail = system, x.Definition
	}
	return out
}

// keepIndexes gives each table that will be swapped the indexes of the one that it replaces.
func (t *target) keepIndexes(ctx context.Context) error {
	indexes, err := collect[index](ctx, t.control, indexesQuery, t.quotedNames())
	for _, x := range indexes {
		if table := t.tables[x.Table]; table.path == staged {
			table.addIndex(x, "")
		}
	}
	return err
}

func (p *planner) planIndexes(t *table) {
	if key := t.load.PrimaryKey; len(key) > 0 {
		wish, deferral := t.name.Name+"_pkey", ""
		if own := detailOf(t.load.Columns[key[0]]).Key; own != nil && !t.load.KeyChosen {
			wish, deferral = cmp.Or(when(t.load.Was == "", own.Name), wish), deferrable(own.Deferrable, own.Deferred)
		}
		t.addIndex(index{Name: p.freeName(t, wish), IsConstraint: true,
			Definition: "PRIMARY KEY (" + strings.Join(t.load.KeyNames(quote), ", ") + ")" + deferral}, "")
	}
	for _, from := range t.load.Indexes {
		x, wish := index{Unique: from.Unique, IsConstraint: from.Constraint, Definition: from.Native.Detail}, t.name.Name
		for _, key := range from.Keys {
			wish += "_" + cmp.Or(key.Column, "expr")
		}
		x.Name = p.freeName(t, cmp.Or(from.Name, wish+map[bool]string{true: "_key", false: "_idx"}[from.Unique]))
		part := map[bool]string{true: "unique key ", false: "index "}[from.Unique] + x.Name
		if x.Definition != "" && p.refusesSQL {
			if from.Native.Type != "" {
				t.load.Note("%s was left out, since %s", part, needsAllowSQL)
				continue
			}
			t.load.Note("%s has only its keys and its condition, and not %q, since %s", part, x.Definition, needsAllowSQL)
			x.Definition = ""
		}
		if x.Definition == "" {
			x.IsConstraint, x.Definition = t.spellIndex(from)
		}
		t.addIndex(x, part)
	}
}

func deferrable(can, initially bool) string {
	return when(can, " DEFERRABLE") + when(can && initially, " INITIALLY DEFERRED")
}

func (t *table) spellIndex(x connectors.Index) (constraint bool, definition string) {
	const surelyFits = 500 // characters, in the 2,704 bytes of a B-tree's entry
	constraint = x.Constraint && x.Unique && x.Where == nil
	keys, where := make([]string, len(x.Keys)), ""
	for i, key := range x.Keys {
		if keys[i] = quote(key.Column); key.Expr != nil {
			keys[i] = "(" + key.Expr.SQL + ")"
		} else if of := t.typeOf(key.Column); key.Prefix > 0 && (x.Unique || of.Length == 0 || of.Length > surelyFits) {
			keys[i] = fmt.Sprintf("substr(%s, 1, %d)", keys[i], key.Prefix)
		}
		keys[i] += when(key.Descending, " DESC")
		constraint = constraint && keys[i] == quote(key.Column)
	}
	if x.Where != nil {
		where = "(" + x.Where.SQL + ")"
	}
	return constraint, spell(constraint, cmp.Or(when(x.Native.Type != "", quote(x.Native.Type)), btree), keys, where)
}

func (t *table) typeOf(column string) codec.Type {
	return t.load.Columns[slices.IndexFunc(t.load.Columns, func(c connectors.Column) bool { return c.Name == column })].Type
}

// addIndex plans an index under a staging name, and its renaming.
func (t *table) addIndex(x index, part string) {
	name := x.Name
	if t.loadedInto != t.quoted { // as it is in a dry run
		name = t.staging.Name + "_" + strconv.Itoa(len(t.nameIndexes)+1) + "_"
		t.nameIndexes = append(t.nameIndexes, "ALTER INDEX IF EXISTS "+onPath(t.name.Schema, name)+" RENAME TO "+quote(x.Name))
		t.ownNames = append(t.ownNames, name, x.Name)
	}
	build := step{table: t, part: part, sql: fmt.Sprintf("CREATE %sINDEX %s ON %s %s", when(x.Unique, "UNIQUE "), quote(name), t.loadedInto, x.Definition)}
	if x.IsConstraint {
		build.sql = fmt.Sprintf("ALTER TABLE %s ADD CONSTRAINT %s %s", t.loadedInto, quote(name), x.Definition)
	}
	switch {
	case t.load.Rejects && (x.Unique || x.IsConstraint):
		t.judges = append(t.judges, build)
	case x.IsConstraint:
		t.keys = append(t.keys, build)
	default:
		t.indexes = append(t.indexes, build)
	}
}

// buildIndexes adds a table's keys, which lock it, and then its other indexes side by side.
func (l *loader) buildIndexes(ctx context.Context, t *table) error {
	const rowsWorthAConnection = 50_000
	if err := l.conn.applyEach(ctx, t.keys); err != nil {
		return err
	}
	waiting := make(chan step, len(t.indexes))
	for _, s := range t.indexes {
		waiting <- s
	}
	close(waiting)
	group, ctx := errgroup.WithContext(ctx)
	build := func(c *conn) error {
		for s := range waiting {
			if err := c.apply(ctx, s); err != nil {
				return err
			}
		}
		return nil
	}
	for n := 1; n < len(t.indexes) && t.load.Rows >= rowsWorthAConnection && l.target.builders.TryAcquire(1); n++ {
		group.Go(func() error {
			defer l.target.builders.Release(1)
			helper, err := l.target.server.connect(ctx, loaderSettings...)
			if err != nil {
				return nil // a server that is short of connections builds with fewer
			}
			defer helper.close()
			return build(helper)
		})
	}
	group.Go(func() error { return build(l.conn) })
	return group.Wait()
}
