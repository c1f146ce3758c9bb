package postgres

import (
	"cmp"
	"context"
	"slices"
)

// column is a column as the catalog has it.
type column struct {
	Table int
	Name  string
	// TypeOID, Modifier and Declared take a domain for its base type; OwnOID and Own do not.
	TypeOID  uint32
	Modifier int
	Declared string
	OwnOID   uint32
	Own      string

	NotNull, Defaulted, Generated bool
	// Always marks an identity that refuses numbers from an INSERT or an UPDATE.
	Always bool
	// KeyPlace counts from 1, and is 0 outside the primary key.
	KeyPlace                            int
	Default, Comment, Collation, Locale string
	Nondeterministic                    bool
	// Parts are the types that a value is made of: its own, or its elements', bounds' or fields'.
	// A composite adds a list of its fields.
	Parts []string
}

// describeGiven follows a WITH query "given".
const describeGiven = `, typed AS (
	SELECT *, own AS type, own_modifier AS modifier FROM given
	UNION ALL
	SELECT place, relation, number, name, own, own_modifier, typbasetype, typtypmod FROM typed JOIN pg_type d ON d.oid = type AND typtype = 'd')
SELECT place - 1, name, type, modifier, format_type(type, modifier), own, format_type(own, own_modifier),
	coalesce(attnotnull, false), coalesce(atthasdef OR attidentity <> '' OR o.typdefault IS NOT NULL, false),
	coalesce(attgenerated <> '', false), coalesce(attidentity = 'a', false),
	coalesce((SELECT array_position(conkey, attnum) FROM pg_constraint WHERE conrelid = relation AND contype = 'p' AND conexclop IS NULL), 0),
	coalesce(CASE WHEN attgenerated = '' THEN coalesce(pg_get_expr(adbin, adrelid), pg_get_expr(o.typdefaultbin, 0)) END, ''),
	coalesce(col_description(relation, attnum), ''), coalesce(collname::text, ''),
	coalesce(CASE WHEN l.oid >= 16384 AND collprovider = 'i' THEN coalesce(to_jsonb(l) ->> 'colllocale', to_jsonb(l) ->> 'colliculocale', collcollate) END, ''),
	coalesce(NOT collisdeterministic, false),
	ARRAY (WITH RECURSIVE part (id, typmod) AS (
		SELECT type, modifier UNION SELECT inner_type.* FROM part JOIN pg_type p ON p.oid = part.id, LATERAL (
			SELECT p.typelem, part.typmod WHERE p.typelem <> 0 UNION ALL SELECT p.typbasetype, p.typtypmod WHERE p.typtype = 'd'
			UNION ALL SELECT rngsubtype, -1 FROM pg_range r WHERE p.typtype IN ('r', 'm')
				AND p.oid::text IN (rngtypid::text, to_jsonb(r) ->> 'rngmultitypid')
			UNION ALL SELECT f.atttypid, f.atttypmod FROM pg_attribute f WHERE f.attrelid = p.typrelid AND f.attnum > 0) inner_type)
		SELECT format_type(id, nullif(typmod, -1)) FROM part
		UNION ALL SELECT (SELECT concat('fields ', string_agg(f.attname || ' ' || format_type(f.atttypid, f.atttypmod), ', ' ORDER BY f.attnum))
			FROM pg_attribute f WHERE f.attrelid = p.typrelid AND f.attnum > 0 AND NOT f.attisdropped)
		FROM part JOIN pg_type p ON p.oid = part.id AND p.typrelid <> 0)
FROM typed JOIN pg_type o ON o.oid = own LEFT JOIN pg_attribute ON (attrelid, attnum) = (relation, number)
LEFT JOIN pg_attrdef ON (adrelid, adnum) = (relation, number) LEFT JOIN pg_collation l ON l.oid = attcollation AND collname <> 'default'
WHERE (SELECT typtype FROM pg_type WHERE oid = type) <> 'd' ORDER BY place, number`

// columnsOf returns the columns of each of the quoted tables that exists.
func (c *conn) columnsOf(ctx context.Context, tables []string) ([][]column, error) {
	all, err := collect[column](ctx, c, `WITH RECURSIVE given (place, relation, number, name, own, own_modifier) AS (
		SELECT place, attrelid, attnum, attname::text, atttypid, atttypmod FROM unnest($1::text[]) WITH ORDINALITY t(name, place)
		JOIN pg_attribute ON attrelid = to_regclass(name) AND attnum > 0 AND NOT attisdropped)`+describeGiven, tables)
	byTable := make([][]column, len(tables))
	for _, column := range all {
		byTable[column.Table] = append(byTable[column.Table], column)
	}
	return byTable, err
}

// columnsOfQuery returns the columns that one statement would give, and does not run it.
func (c *conn) columnsOfQuery(ctx context.Context, query string) ([]column, error) {
	described, err := c.PgConn().Prepare(ctx, "", query, nil)
	if err != nil {
		return nil, explain(err)
	}
	var names []string
	var types, modifiers []int64
	for _, f := range described.Fields {
		names, types, modifiers = append(names, f.Name), append(types, int64(f.DataTypeOID)), append(modifiers, int64(f.TypeModifier))
	}
	return collect[column](ctx, c, `WITH RECURSIVE given (place, relation, number, name, own, own_modifier) AS (
		SELECT 1, 0::oid, number, name, type, modifier
		FROM unnest($1::text[], $2::oid[], $3::int[]) WITH ORDINALITY f(name, type, modifier, number))`+describeGiven, names, types, modifiers)
}

// keyOf returns the indexes of the primary key's columns, in its order.
func keyOf(columns []column) (key []int) {
	for i, c := range columns {
		if c.KeyPlace > 0 {
			key = append(key, i)
		}
	}
	slices.SortFunc(key, func(a, b int) int { return cmp.Compare(columns[a].KeyPlace, columns[b].KeyPlace) })
	return key
}
