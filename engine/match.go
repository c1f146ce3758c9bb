package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// matchTables holds a plan against what a target already has.
func matchTables(plan connectors.Plan, existing []*connectors.Existing) ([]*connectors.Load, error) {
	loads, copied := make([]*connectors.Load, len(plan.Tables)), map[string]bool{}
	for _, table := range plan.Tables {
		copied[table.Name.String()] = true
	}
	for i, table := range plan.Tables {
		load := &connectors.Load{Table: table, Existing: existing[i]}
		if loads[i] = load; load.Existing == nil {
			continue
		}
		load.Replace = plan.Mode == connectors.Replace
		if load.Existing.HasRows && !load.Replace && plan.Mode != connectors.Append {
			return nil, fmt.Errorf("table %s already holds rows; use --mode replace or --mode append, or another name with --into", table.Name)
		}
		for _, child := range load.Existing.Cascades {
			if load.Replace && load.Existing.HasRows && !copied[child] {
				return nil, fmt.Errorf("replacing the rows of %s would delete or change rows of %s, through a foreign key or a trigger; "+
					"copy that table too, or use --mode append", table.Name, child)
			}
		}
		if load.Existing.Columns != nil {
			if err := matchColumns(load); err != nil {
				return nil, fmt.Errorf("table %s: %w", table.Name, err)
			}
		}
	}
	return loads, nil
}

// matchColumns gives a load the names and domains of the existing columns.
func matchColumns(load *connectors.Load) error {
	have := load.Existing.Columns
	exact, folded, names := map[string]int{}, map[string][]int{}, make([]string, len(have))
	for i, c := range have {
		exact[c.Name], names[i] = i, c.Name
		folded[fold(c.Name)] = append(folded[fold(c.Name)], i)
	}
	filledBy := make([]string, len(have))
	load.Columns, load.Domains = slices.Clone(load.Columns), make([]codec.Domain, len(load.Columns))
	for i, c := range load.Columns {
		at, found := exact[c.Name]
		if alike := folded[fold(c.Name)]; !found && len(alike) == 1 {
			at = alike[0]
		} else if !found {
			return fmt.Errorf("the source has column %q, and the target has only %s; add the column, or copy into a new table with --into",
				c.Name, strings.Join(names, ", "))
		}
		if filledBy[at] != "" {
			return fmt.Errorf("the source's columns %q and %q both match the target's %q; rename one of them", filledBy[at], c.Name, have[at].Name)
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

// fold makes "Unit Price" and "unit_price" the same name.
func fold(name string) string { return strings.Join(strings.Fields(strings.ToLower(name)), "_") }
