package mysql

import (
	"fmt"
	"slices"

	"github.com/penstock/penstock/connectors"
)

// statements is the DDL that would give the target its new tables.
func (t *target) statements(schemas []string) (all []string) {
	for _, schema := range schemas {
		all = append(all, createSchema(schema))
	}
	for _, table := range t.tables {
		if table.plan == nil {
			continue
		}
		if all = append(all, table.plan.create(qualified(table.name), true)); table.plan.indexes != nil {
			all = append(all, table.plan.alter(qualified(table.name), table.plan.indexes...))
		}
	}
	for _, table := range t.tables {
		if table.links != nil {
			all = append(all, table.plan.alter(qualified(table.name), linkParts(table.links, true)...))
		}
	}
	return all
}

// missingGrants spells each grant that the copy needs and the user lacks.
func (t *target) missingGrants() (missing []string) {
	need := func(on connectors.TableName, privileges ...string) {
		object := qualified(on)
		if on.Name == "" {
			object = quote(on.Schema) + ".*"
		}
		for _, privilege := range t.grants.lacks(on, privileges...) {
			if grant := fmt.Sprintf("%s ON %s", privilege, object); !slices.Contains(missing, grant) {
				missing = append(missing, grant)
			}
		}
	}
	for _, table := range t.tables {
		schema := connectors.TableName{Schema: table.name.Schema}
		switch {
		case table.staged:
			need(schema, "SELECT", "INSERT", "CREATE", "ALTER", "DROP")
		case table.load.Upsert:
			need(table.name, "SELECT", "INSERT", "UPDATE")
			need(schema, "CREATE TEMPORARY TABLES")
		case table.load.Replace:
			need(table.name, "SELECT", "INSERT", "DELETE")
		default:
			need(table.name, "SELECT", "INSERT")
		}
		if table.links != nil && !t.control.mariadb {
			need(schema, "REFERENCES")
		}
		if table.links != nil && table.load.Rejects {
			need(schema, "DELETE")
		}
	}
	return missing
}
