package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/penstock/penstock/connectors"
)

// link is a foreign key from or to a table of the copy.
type link struct {
	connectors.ForeignKey
	// ChildTable and ParentTable are indexes of the copy's tables, or -1. An end
	// that is not whole is a partition of that table.
	ChildTable, ParentTable int
	WholeChild, WholeParent bool
	// ChildRows and ParentRows are SQL for after FROM.
	ChildName, ChildRows, ParentRows string
	// Derived marks the server's own copy of a key, for a partition of its parent.
	Derived bool
	// SetsSome says that OnDelete is for only some of the columns.
	SetsSome bool
}

const linksQuery = `
WITH RECURSIVE member (place, id, whole) AS (
	SELECT place - 1, to_regclass(name)::oid, true FROM unnest($1::text[]) WITH ORDINALITY t(name, place)
	UNION SELECT place, inhrelid, false FROM member JOIN pg_inherits ON inhparent = id JOIN pg_class ON oid = inhrelid AND relispartition
), actions (code, sql) AS (VALUES ('a', ''), ('r', 'RESTRICT'), ('c', 'CASCADE'), ('n', 'SET NULL'), ('d', 'SET DEFAULT'))
SELECT jsonb_build_object('name', k.conname, 'parent', jsonb_build_object('schema', nspname, 'name', p.relname),
		'columns', ARRAY (SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attnum = ANY (k.conkey) ORDER BY array_position(k.conkey, attnum)),
		'parent_columns', ARRAY (SELECT attname FROM pg_attribute WHERE attrelid = p.oid AND attnum = ANY (k.confkey) ORDER BY array_position(k.confkey, attnum)),
		'on_delete', (SELECT sql FROM actions WHERE code = k.confdeltype::text), 'on_update', (SELECT sql FROM actions WHERE code = k.confupdtype::text),
		'deferrable', k.condeferrable, 'deferred', k.condeferred, 'match_full', k.confmatchtype = 'f', 'not_valid', NOT k.convalidated,
	'ChildTable', coalesce(child.place, -1), 'ParentTable', coalesce(parent.place, -1), 'WholeChild', child.whole, 'WholeParent', parent.whole,
	'ChildName', c.oid::regclass::text, 'ChildRows', concat(CASE WHEN c.relkind = 'r' THEN 'ONLY ' END, c.oid::regclass),
	'ParentRows', concat(CASE WHEN p.relkind = 'r' THEN 'ONLY ' END, p.oid::regclass),
	'Derived', origin.conrelid = k.conrelid, 'SetsSome', to_jsonb(k) ->> 'confdelsetcols' IS NOT NULL)
FROM pg_constraint k JOIN pg_class c ON c.oid = k.conrelid JOIN pg_class p ON p.oid = k.confrelid JOIN pg_namespace n ON n.oid = p.relnamespace
LEFT JOIN member child ON child.id = c.oid LEFT JOIN member parent ON parent.id = p.oid LEFT JOIN pg_constraint origin ON origin.oid = k.conparentid
WHERE k.contype = 'f' AND to_jsonb(k) ->> 'conenforced' IS DISTINCT FROM 'false' AND CASE
	WHEN origin.oid IS NULL THEN num_nonnulls(child.id, parent.id) > 0 WHEN origin.conrelid = k.conrelid THEN parent.whole ELSE child.whole END
ORDER BY k.oid`

func (c *conn) linksOf(ctx context.Context, tables []string) ([]link, error) {
	rows, err := collect[struct{ Link link }](ctx, c, linksQuery, tables)
	links := make([]link, len(rows))
	for i, row := range rows {
		links[i] = row.Link
	}
	return links, err
}

// planLinks adds the foreign keys of a new table, once all tables have their rows.
func (t *target) planLinks(index int) {
	child := t.tables[index]
	for _, key := range child.load.ForeignKeys {
		at := slices.IndexFunc(t.tables, func(parent *table) bool { return parent.load.Name == key.Parent })
		parent := t.tables[at].published()
		name := child.freeConstraint(cmp.Or(key.Name, child.name.Name+"_"+strings.Join(key.Columns, "_")+"_fkey"))
		clause := key.Clause(parent, quote)
		if key.MatchFull {
			bare := connectors.ForeignKey{Columns: key.Columns, ParentColumns: key.ParentColumns}.Clause(parent, quote)
			clause = bare + " MATCH FULL" + clause[len(bare):]
		}
		child.links = append(child.links, step{table: child, part: "foreign key " + name, sql: fmt.Sprintf("ALTER TABLE %s ADD CONSTRAINT %s %s%s%s",
			child.loadedInto, name, clause, deferrable(key.Deferrable, key.Deferred), when(key.NotValid, " NOT VALID"))})
		if !key.NotValid {
			t.newLinks = append(t.newLinks, link{ForeignKey: key, ChildTable: index, ParentTable: at, WholeChild: true, WholeParent: true, ParentRows: parent})
		}
	}
}
