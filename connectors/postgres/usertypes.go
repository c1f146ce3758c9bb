package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/connectors/sqlexpr"
)

// Objects from this number on are not built in.
const firstUserOID = 16384

// The kinds of userType that can be made, as pg_type has them.
const (
	kindEnum      = "e"
	kindDomain    = "d"
	kindComposite = "c"
	kindRange     = "r"
	// kindExtension is any type that an extension brings.
	kindExtension = "x"
)

// userType is a type that is not built in.
type userType struct {
	OID  uint32   `json:"-"`
	Uses []uint32 `json:"-"`
	Kind string
	// Schema is empty for a type on the search path.
	Schema, Name string
	Extension    string `json:",omitempty"`
	// Names are an enum's labels, a composite's fields or a domain's checks.
	Names []string `json:",omitempty"`
	// Types are those of the fields, or else the base or subtype.
	Types   []string `json:",omitempty"`
	Checks  []string `json:",omitempty"`
	NotNull bool     `json:",omitempty"`
}

const userTypesQuery = `
SELECT t.oid, ARRAY (SELECT id FROM unnest(ids || typelem || (SELECT rngtypid FROM pg_range r WHERE to_jsonb(r) ->> 'rngmultitypid' = t.oid::text)) id
		WHERE id >= $2),
	CASE WHEN extname IS NOT NULL THEN 'x' WHEN relkind <> 'c' THEN '' ELSE typtype::text END,
	CASE WHEN pg_type_is_visible(t.oid) THEN '' ELSE nspname::text END, typname::text, coalesce(extname::text, ''),
	ARRAY (SELECT enumlabel::text FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder) || fields || check_names, types, checks, typnotnull
FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace LEFT JOIN pg_class c ON c.oid = typrelid
LEFT JOIN pg_depend ON (classid, objid, deptype) = ('pg_type'::regclass, t.oid, 'e') LEFT JOIN pg_extension e ON e.oid = refobjid,
LATERAL (SELECT array_agg(id ORDER BY place) AS ids, array_agg(format_type(id, modifier) ORDER BY place) AS types,
		array_agg(name ORDER BY place) FILTER (WHERE place > 0) AS fields
	FROM (SELECT attnum, attname::text, atttypid, atttypmod FROM pg_attribute
			WHERE attrelid = typrelid AND relkind = 'c' AND attnum > 0 AND NOT attisdropped
		UNION ALL SELECT 0, '', typbasetype, typtypmod WHERE typtype = 'd'
		UNION ALL SELECT 0, '', rngsubtype, -1 FROM pg_range WHERE rngtypid = t.oid) part (place, name, id, modifier)) parts,
LATERAL (SELECT array_agg(conname::text ORDER BY oid) AS check_names, array_agg(pg_get_expr(conbin, 0) ORDER BY oid) AS checks
	FROM pg_constraint WHERE contypid = t.oid AND contype = 'c' AND convalidated) k
WHERE t.oid = ANY ($1::oid[])`

// userTypes has the types that some columns need.
type userTypes map[uint32]userType

func (c *conn) userTypesOf(ctx context.Context, columns []column) (userTypes, error) {
	all := userTypes{}
	var wanted []int64
	want := func(oid uint32) {
		if _, seen := all[oid]; !seen && oid >= firstUserOID {
			all[oid], wanted = userType{}, append(wanted, int64(oid))
		}
	}
	for _, column := range columns {
		want(column.OwnOID)
	}
	for len(wanted) > 0 {
		found, err := collect[userType](ctx, c, userTypesQuery, wanted, firstUserOID)
		if err != nil {
			return nil, err
		}
		wanted = nil
		for _, u := range found {
			all[u.OID] = u
			for _, used := range u.Uses {
				want(used)
			}
		}
	}
	return all, nil
}

// appendNeeded adds a type after those that it uses. An array needs no making.
func (all userTypes) appendNeeded(needed []userType, oid uint32) []userType {
	u := all[oid]
	if slices.ContainsFunc(needed, func(have userType) bool { return have.OID == oid }) {
		return needed
	} else if u.Kind == kindExtension {
		return append(needed, userType{OID: oid, Kind: u.Kind, Schema: u.Schema, Name: u.Name, Extension: u.Extension})
	}
	for _, used := range u.Uses {
		needed = all.appendNeeded(needed, used)
	}
	if slices.Contains([]string{kindEnum, kindDomain, kindComposite, kindRange}, u.Kind) {
		needed = append(needed, u)
	}
	return needed
}

// onPath quotes a name that has a schema only if the search path would not find it.
func onPath(schema, name string) string {
	if schema == "" {
		return quote(name)
	}
	return quote(schema) + "." + quote(name)
}

// planType makes a type that the column of a new table needs, and the target lacks.
func (p *planner) planType(t *table, c connectors.Column, u userType) error {
	name := onPath(u.Schema, u.Name)
	unfit := fmt.Errorf("table %s: the type %s of column %s is not valid", t.load.Name, name, c.Name)
	if slices.ContainsFunc(u.Types, func(sql string) bool { return !typeSyntax.MatchString(sql) }) {
		return unfit
	}
	p.needSchema(u.Schema)
	made := p.inSchema(u.Schema, u.Name)
	create := "CREATE TYPE " + made + " AS "
	wayOut := fmt.Sprintf("give column %s another type with --cast '%s.%s=text'", c.Name, t.load.SourceName(), sourceName(c))
	switch {
	case u.Kind == kindExtension:
		wayOut = fmt.Sprintf("have the target's owner run CREATE EXTENSION %s, or %s", quote(u.Extension), wayOut)
		if p.refusesSQL {
			return fmt.Errorf("table %s: the target has no type %s; %s", t.load.Name, name, wayOut)
		}
		if !p.extensions[u.Extension] {
			p.planExtension(step{table: t, wayOut: wayOut}, connectors.TableName{Schema: u.Schema, Name: u.Extension})
		}
		return nil
	case u.Kind == kindEnum:
		create += "ENUM (" + connectors.QuoteAll(u.Names, literal) + ")"
	case u.Kind == kindComposite && len(u.Names) == len(u.Types):
		fields := make([]string, len(u.Names))
		for i, field := range u.Names {
			fields[i] = quote(field) + " " + u.Types[i]
		}
		create += "(" + strings.Join(fields, ", ") + ")"
	case u.Kind == kindRange && len(u.Types) == 1:
		create += "RANGE (subtype = " + u.Types[0] + ")"
	case u.Kind == kindDomain && len(u.Types) == 1 && len(u.Names) == len(u.Checks):
		create = "CREATE DOMAIN " + made + " AS " + u.Types[0] + when(u.NotNull, " NOT NULL")
	default:
		return unfit
	}
	p.make(step{table: t, sql: create, wayOut: wayOut}, "TYPE "+made)
	for i := 0; u.Kind == kindDomain && i < len(u.Checks); i++ {
		p.planDomainCheck(t, made, u.Names[i], u.Checks[i], c.Type)
	}
	return nil
}

func (p *planner) planExtension(s step, x connectors.TableName) {
	p.needSchema(x.Schema)
	p.extensions[x.Name], s.sql = true, "CREATE EXTENSION "+quote(x.Name)+when(x.Schema != "", " SCHEMA "+quote(x.Schema))
	p.make(s, "EXTENSION "+quote(x.Name))
}

func (p *planner) planDomainCheck(t *table, domain, name, sql string, of codec.Type) {
	part := "check " + name + " of the domain " + domain
	if p.refusesSQL {
		var err error
		if sql, err = sqlexpr.Translate(connectors.Expr{System: system, SQL: sql}, system, []sqlexpr.Column{{From: "VALUE", To: "value", Type: of}}); err != nil {
			t.load.Note("%s was left out, since %s", part, needsAllowSQL)
			return
		}
	}
	p.steps = append(p.steps, step{table: t, part: part, sql: fmt.Sprintf("ALTER DOMAIN %s ADD CONSTRAINT %s CHECK (%s)", domain, quote(name), sql)})
}
