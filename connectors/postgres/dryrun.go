package postgres

import (
	"context"
	"slices"
	"strings"

	"github.com/penstock/penstock/connectors/typemap"
)

// missingGrants spells each grant that the copy needs and the user lacks.
func (t *target) missingGrants(ctx context.Context) (missing []string, err error) {
	var kinds, objects, privileges []string
	need := func(kind, object string, all ...string) {
		for _, privilege := range all {
			kinds, objects, privileges = append(kinds, kind), append(objects, object), append(privileges, privilege)
		}
	}
	for _, table := range t.tables {
		switch {
		case !table.HasSchema:
			need("DATABASE", "", "CREATE")
		case table.path == staged:
			need("SCHEMA", quote(table.name.Schema), "CREATE")
		default:
			need("TABLE", table.quoted, "SELECT", "INSERT", when(table.matchOn != nil, "UPDATE"), when(table.load.Replace, "DELETE"))
			need("DATABASE", "", when(table.path == throughTemporary, "TEMPORARY"))
		}
	}
	for _, l := range t.links {
		if t.endangers(l) {
			need("TABLE", l.ChildName, "SELECT")
		}
	}
	rows, err := collect[struct{ Grant string }](ctx, t.control, `
		SELECT DISTINCT concat_ws(' ', privilege, 'ON', kind, coalesce(nullif(object, ''), quote_ident(current_database())))
		FROM unnest($1::text[], $2::text[], $3::text[]) needed (kind, object, privilege) WHERE NOT CASE
			WHEN privilege = '' THEN true WHEN kind = 'DATABASE' THEN has_database_privilege(current_database(), privilege)
			WHEN kind = 'SCHEMA' THEN has_schema_privilege(to_regnamespace(object), privilege)
			WHEN privilege = 'DELETE' THEN has_table_privilege(object, privilege) ELSE has_any_column_privilege(object, privilege) END
		ORDER BY 1`, kinds, objects, privileges)
	for _, row := range rows {
		missing = append(missing, row.Grant)
	}
	return missing, err
}

// statements is the DDL that would give the target its new tables.
func (p *planner) statements() []string {
	steps := p.steps
	var last []step
	for _, t := range p.tables {
		steps, last = slices.Concat(steps, t.judges, t.keys, t.indexes), slices.Concat(last, t.links, t.numbering)
	}
	for _, t := range p.tables {
		last = append(last, t.lateDefaults...)
	}
	return statementsOf(append(steps, last...))
}

// foreseeColumns describes a table that is not made. For a type of PostgreSQL's
// own, which it would keep, the nearest built-in one stands in.
func (c *conn) foreseeColumns(ctx context.Context, t *table) (err error) {
	list := make([]string, len(t.load.Columns))
	for i, from := range t.load.Columns {
		list[i] = "NULL::" + typemap.Declare(typemap.Postgres, from) + " AS " + quote(from.Name)
	}
	t.columns, err = c.columnsOfQuery(ctx, "SELECT "+strings.Join(list, ", "))
	for _, key := range t.load.PrimaryKey {
		if err == nil {
			t.columns[key].NotNull = true
		}
	}
	return err
}
