package postgres

import (
	"context"
	"slices"
	"strings"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// description is the tables of a source, while their catalog is read.
type description struct {
	connectors.Omissions
	conn *conn
	// quoted has the tables' names for SQL, and is nil for a query.
	quoted  []string
	whole   bool
	tables  []connectors.Table
	columns [][]column
	details [][]detail
}

func expr(sql string) *connectors.Expr {
	if sql == "" {
		return nil
	}
	return &connectors.Expr{System: system, SQL: sql}
}

// describe returns the tables with all of their schema.
func (d *description) describe(ctx context.Context, names []connectors.TableName) error {
	types, err := d.conn.userTypesOf(ctx, slices.Concat(d.columns...))
	if err != nil {
		return err
	}
	for i, name := range names {
		table, details := connectors.Table{Name: name, PrimaryKey: keyOf(d.columns[i])}, []detail(nil)
		for _, c := range d.columns[i] {
			_, of := c.form()
			table.Columns = append(table.Columns, connectors.Column{
				Name: c.Name, Type: of, NotNull: c.NotNull, Default: expr(c.Default), Comment: c.Comment,
				Native: connectors.Native{System: system, Type: c.Declared},
			})
			details = append(details, d.detailOf(name, c, types))
			if c.Nondeterministic || c.OwnOID >= firstUserOID {
				table.Columns[len(details)-1].Peculiar = []string{"the rules of PostgreSQL's own types and collations"}
			}
		}
		d.tables, d.details = append(d.tables, table), append(d.details, details)
	}
	for _, add := range []func(context.Context) error{d.addSequences, d.addIndexes, d.addForeignKeys, d.addChecks, d.addExtensions, d.addOmissions} {
		if d.quoted == nil {
			break
		} else if err := add(ctx); err != nil {
			return err
		}
	}
	for i, details := range d.details {
		for n, detail := range details {
			d.tables[i].Columns[n].Native.Detail = detail.String()
		}
	}
	return nil
}

func (d *description) detailOf(table connectors.TableName, c column, types userTypes) detail {
	own, name := detail{Collation: c.Collation, Locale: c.Locale, Nondeterministic: c.Nondeterministic}, table.String()+"."+c.Name
	if c.OwnOID >= firstUserOID {
		own.Types, own.Parts = types.appendNeeded(nil, c.OwnOID), slices.Sorted(slices.Values(c.Parts))
	}
	if c.Own != c.Declared {
		own.Domain = c.Own
	}
	if c.Generated {
		d.Omit("generated columns arrive as plain ones, with their values", name)
	}
	return own
}

func (d *description) addSequences(ctx context.Context) error {
	sequences, err := collect[sequence](ctx, d.conn, sequencesQuery, d.quoted)
	if err == nil {
		err = d.conn.readPositions(ctx, sequences)
	}
	for _, s := range sequences {
		at := slices.IndexFunc(d.columns[s.Table], func(c column) bool { return c.Name == s.Column })
		c, detail := &d.tables[s.Table].Columns[at], &d.details[s.Table][at]
		if detail.Sequences = append(detail.Sequences, s); s.Numbers && c.Type.Kind == codec.Int {
			c.Default, c.Identity = nil, &connectors.Identity{Next: s.Next, Always: d.columns[s.Table][at].Always}
			if s.Step != 1 {
				c.Identity.Step = s.Step
			}
		}
		if !s.Readable {
			d.Omit("for want of SELECT on them, the positions of these sequences are not carried over", s.Name)
		}
	}
	return err
}

func (d *description) addIndexes(ctx context.Context) error {
	indexes, err := collect[index](ctx, d.conn, indexesQuery, d.quoted)
	for _, x := range indexes {
		table := &d.tables[x.Table]
		if !x.Primary {
			table.Indexes = append(table.Indexes, x.described())
			continue
		} else if x.Name != table.Name.Name+"_pkey" || x.Deferrable {
			d.details[x.Table][table.PrimaryKey[0]].Key = &keyDetail{x.Name, x.Deferrable, x.Deferred}
		}
		if strings.Contains(x.Definition, ") INCLUDE (") {
			d.Omit("the INCLUDE columns of these primary keys are not carried over", x.Name)
		}
	}
	return err
}

func (d *description) addForeignKeys(ctx context.Context) error {
	links, err := d.conn.linksOf(ctx, d.quoted)
	for _, l := range links {
		if l.ChildTable < 0 || !l.WholeChild || l.Derived {
			continue
		}
		table := &d.tables[l.ChildTable]
		if l.SetsSome {
			l.OnDelete = ""
			d.Omit("ON DELETE for only some columns is not carried over", table.Name.String()+"."+l.Name)
		}
		table.ForeignKeys = append(table.ForeignKeys, l.ForeignKey)
	}
	return err
}

func (d *description) addChecks(ctx context.Context) error {
	// A check that heirs do not inherit need not hold for their rows.
	rows, err := collect[struct {
		Table              int
		Comment, Name, SQL string
		NotValid           bool
	}](ctx, d.conn, `SELECT place - 1, coalesce(obj_description(c.oid, 'pg_class'), ''), coalesce(conname::text, ''),
			coalesce(pg_get_expr(conbin, conrelid), ''), coalesce(NOT convalidated OR connoinherit AND relhassubclass, false)
		FROM unnest($1::text[]) WITH ORDINALITY t(name, place) JOIN pg_class c ON c.oid = name::regclass
		LEFT JOIN pg_constraint k ON conrelid = c.oid AND contype = 'c' AND to_jsonb(k) ->> 'conenforced' IS DISTINCT FROM 'false'
		ORDER BY place, k.oid`, d.quoted)
	for _, row := range rows {
		table := &d.tables[row.Table]
		if table.Comment = row.Comment; row.SQL != "" {
			table.Checks = append(table.Checks, connectors.Check{Name: row.Name, Expr: *expr(row.SQL), NotValid: row.NotValid})
		}
	}
	return err
}

// addExtensions finds those whose functions and operators a table's schema uses.
func (d *description) addExtensions(ctx context.Context) error {
	rows, err := collect[struct {
		Table        int
		Name, Schema string
	}](ctx, d.conn, `SELECT DISTINCT place - 1, extname::text, CASE WHEN nspname = ANY (current_schemas(true)) THEN '' ELSE nspname::text END
		FROM unnest($1::text[]) WITH ORDINALITY t(name, place)
		JOIN pg_depend part ON (part.refclassid, part.refobjid) = ('pg_class'::regclass, name::regclass) AND part.deptype = 'a'
		JOIN pg_depend used ON (used.classid, used.objid) = (part.classid, part.objid)
		JOIN pg_depend member ON (member.classid, member.objid, member.deptype) = (used.refclassid, used.refobjid, 'e')
		JOIN pg_extension e ON e.oid = member.refobjid JOIN pg_namespace n ON n.oid = extnamespace
		WHERE part.classid IN ('pg_attrdef'::regclass, 'pg_constraint'::regclass, 'pg_class'::regclass)
		UNION SELECT place - 1, extname::text, CASE WHEN nspname = ANY (current_schemas(true)) THEN '' ELSE nspname::text END
		FROM unnest($1::text[]) WITH ORDINALITY t(name, place) JOIN pg_index ON indrelid = name::regclass
		JOIN pg_depend member ON (member.classid, member.deptype) = ('pg_opclass'::regclass, 'e') AND member.objid = ANY (indclass::oid[])
		JOIN pg_extension e ON e.oid = member.refobjid JOIN pg_namespace n ON n.oid = extnamespace ORDER BY 1, 2`, d.quoted)
	for _, row := range rows {
		for i := range d.details[row.Table] { // any of which may be left out
			own := &d.details[row.Table][i]
			own.Extensions = append(own.Extensions, connectors.TableName{Schema: row.Schema, Name: row.Name})
		}
	}
	return err
}

// mergeHeirs leaves a table only what still holds once its heirs' rows are in it.
func (d *description) mergeHeirs(table *connectors.Table) {
	d.Omit("these tables bring the rows of their heirs, and so no keys", table.Name.String())
	table.PrimaryKey, table.ForeignKeys = nil, nil
	table.Indexes = slices.DeleteFunc(table.Indexes, func(x connectors.Index) bool { return x.Unique || x.Constraint })
}

// What stands apart from tables is listed only for a whole copy.
const omissionsQuery = `
WITH chosen AS (SELECT c.oid, c.oid::regclass::text AS name, relnamespace, relkind, relacl, reloptions, relpersistence
	FROM unnest($1::text[]) name JOIN pg_class c ON c.oid = name::regclass
), whole AS (SELECT DISTINCT relnamespace AS schema FROM chosen WHERE $2
), used AS (SELECT objid AS oid FROM pg_depend WHERE deptype = 'e'
	UNION SELECT objid FROM pg_depend WHERE deptype = 'i' AND refclassid IN ('pg_type'::regclass, 'pg_class'::regclass) AND refobjid >= $3
	UNION SELECT refobjid FROM pg_depend WHERE classid = 'pg_attrdef'::regclass AND refclassid = 'pg_class'::regclass)
SELECT 'triggers', name || '.' || tgname FROM chosen JOIN pg_trigger ON tgrelid = chosen.oid AND NOT tgisinternal
UNION ALL SELECT 'rules', name || '.' || rulename FROM chosen JOIN pg_rewrite ON ev_class = chosen.oid AND rulename <> '_RETURN'
UNION ALL SELECT 'security policies', name || '.' || polname FROM chosen JOIN pg_policy ON polrelid = chosen.oid
UNION ALL SELECT 'these tables arrive whole, and their partition bounds', name FROM chosen WHERE relkind = 'p'
UNION ALL SELECT 'the ties of these tables to those that they inherit from', name FROM chosen WHERE oid IN (SELECT inhrelid FROM pg_inherits)
UNION ALL SELECT 'the grants on these tables', name FROM chosen WHERE relacl IS NOT NULL
UNION ALL SELECT 'the storage options of these tables', name FROM chosen WHERE relkind = 'r' AND (reloptions IS NOT NULL OR relpersistence = 'u')
UNION ALL SELECT 'constraints that are not enforced', name || '.' || conname FROM chosen JOIN pg_constraint k ON conrelid = chosen.oid
	WHERE to_jsonb(k) ->> 'conenforced' = 'false'
UNION ALL SELECT 'the NOT VALID checks of domains', conname::text FROM pg_constraint WHERE NOT convalidated
	AND contypid IN (SELECT atttypid FROM pg_attribute JOIN chosen ON attrelid = chosen.oid)
UNION ALL SELECT 'comments on indexes and constraints', name FROM chosen WHERE oid IN (SELECT owner FROM pg_description JOIN (
	SELECT indexrelid, indrelid FROM pg_index UNION ALL SELECT oid, conrelid FROM pg_constraint) part (id, owner) ON objoid = id)
UNION ALL SELECT CASE relkind WHEN 'S' THEN 'sequences that no column uses' WHEN 'f' THEN 'foreign tables' ELSE 'views' END, oid::regclass::text
	FROM pg_class JOIN whole ON schema = relnamespace
	WHERE relkind IN ('v', 'm', 'f', 'S') AND oid NOT IN (SELECT oid FROM chosen UNION SELECT oid FROM used)
UNION ALL SELECT 'functions', proname::text FROM pg_proc JOIN whole ON schema = pronamespace WHERE oid NOT IN (SELECT oid FROM used)
ORDER BY 2`

func (d *description) addOmissions(ctx context.Context) error {
	rows, err := collect[struct{ Kind, Name string }](ctx, d.conn, omissionsQuery, d.quoted, d.whole, firstUserOID)
	for _, row := range rows {
		d.Omit(row.Kind+" are not carried over", row.Name)
	}
	return err
}
