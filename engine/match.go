package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// matchTables holds a plan against what a target of that system already has.
func matchTables(plan connectors.Plan, existing []*connectors.Existing, system string) ([]*connectors.Load, error) {
	loads, copied := make([]*connectors.Load, len(plan.Tables)), map[string]bool{}
	for _, table := range plan.Tables {
		copied[table.Name.String()] = true
	}
	for i, table := range plan.Tables {
		load := &connectors.Load{Table: table, Existing: existing[i], Rejects: plan.MaxRejects > 0}
		if loads[i] = load; load.Existing != nil {
			if err := matchExisting(load, plan, copied); err != nil {
				return nil, err
			}
		}
		if plan.Mode != connectors.Upsert {
			continue
		} else if system == "" && load.Existing != nil && load.Existing.HasRows {
			return nil, fmt.Errorf("table %s holds rows, and only a database can update them; use --mode replace or --mode append", load.Name)
		} else if load.Upsert = system != "" && load.Existing != nil; load.Upsert && !load.KeyChosen {
			useExistingKey(load)
		}
		if system != "" && len(load.PrimaryKey) == 0 {
			return nil, fmt.Errorf("table %s has no key to match rows on; name its columns with --primary-key", load.Name)
		}
	}
	return loads, nil
}

func matchExisting(load *connectors.Load, plan connectors.Plan, copied map[string]bool) error {
	load.Replace, load.TargetWhere = plan.Mode == connectors.Replace, plan.TargetWhere
	if load.Existing.HasRows && (plan.Mode == "" || plan.Mode == connectors.Create) {
		return fmt.Errorf("table %s already holds rows; use --mode replace, append or upsert, or another name with --into", load.Name)
	}
	for _, child := range load.Existing.Cascades {
		if load.Replace && load.Existing.HasRows && !copied[child] {
			return fmt.Errorf("replacing the rows of %s would delete or change rows of %s, through inheritance or a trigger; "+
				"copy that table too, or use --mode upsert", load.Name, child)
		}
	}
	if load.Existing.Columns == nil {
		return nil
	} else if err := matchColumns(load); err != nil {
		return fmt.Errorf("table %s: %w", load.Name, err)
	}
	return nil
}

// useExistingKey prefers the target's key to the source's, if its columns are loaded.
func useExistingKey(load *connectors.Load) {
	names, key := load.ColumnNames(strings.Clone), []int(nil)
	for _, column := range load.Existing.PrimaryKey {
		key = append(key, slices.Index(names, column))
	}
	if key != nil && !slices.Contains(key, -1) {
		load.PrimaryKey = key
	}
}

// matchColumns gives a load the names and domains of the existing columns.
func matchColumns(load *connectors.Load) error {
	have := load.Existing.Columns
	names, filledBy := make([]string, len(have)), make([]string, len(have))
	for i, c := range have {
		names[i] = c.Name
	}
	load.Columns, load.Domains = slices.Clone(load.Columns), make([]codec.Domain, len(load.Columns))
	for i, c := range load.Columns {
		at := findColumn(names, c.Name)
		if at < 0 {
			return fmt.Errorf("the source has column %q, and the target has only %s; add the column, match it with --rename '%s.%[1]s=NAME', "+
				"leave it out with --columns, or copy into a new table with --into", c.Name, strings.Join(names, ", "), load.Name.Name)
		} else if filledBy[at] != "" {
			return fmt.Errorf("the source's columns %q and %q both match the target's %q; use --rename or --columns", filledBy[at], c.Name, have[at].Name)
		}
		filledBy[at], load.Columns[i].Name, load.Domains[i] = c.Name, have[at].Name, have[at].Domain
	}
	for i, c := range have {
		if c.Required && filledBy[i] == "" {
			return fmt.Errorf("the target's column %q needs a value, and the source has no such column; give it a default, or let it be NULL", c.Name)
		}
	}
	return nil
}
