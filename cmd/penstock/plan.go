package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/penstock/penstock/engine"
)

// writePlan writes the report of a dry run.
func writePlan(to io.Writer, r engine.Report) {
	for _, target := range r.Targets {
		plan := target.Plan
		if plan == nil {
			continue
		}
		fmt.Fprintln(to, printable(r.Source+" to "+target.Target))
		var tables, statements, risks []string
		for i, table := range target.Tables[:min(len(target.Tables), len(plan.Actions))] {
			line := tableName(table) + ": " + plan.Actions[i]
			if table.Expected > 0 {
				line += " (about " + counted(table.Expected, "row") + ")"
			}
			tables = append(tables, line)
		}
		for _, statement := range plan.Statements {
			statements = append(statements, strings.Split(statement+";", "\n")...)
		}
		for _, risk := range plan.Risks {
			risks = append(risks, fmt.Sprintf("%s.%s (%s): %s", risk.Table, risk.Column, risk.Type, strings.Join(risk.Refuses, ", ")))
		}
		writeList(to, "Tables", tables)
		writeList(to, "DDL", statements)
		writeList(to, "Values that would be refused, if the source holds any", risks)
		writeList(to, "Promises", []string{"exact or refused: holds", promise("one snapshot", r.Caveats), promise("all or nothing", target.Caveats)})
		writeList(to, "Missing grants", plan.MissingGrants)
		writeList(to, "Notes", slices.Concat(r.Notes, target.Notes))
	}
	fmt.Fprintln(to, "Dry run: nothing was changed.")
}

func promise(name string, caveats []string) string {
	if len(caveats) == 0 {
		return name + ": holds"
	}
	return name + ": not in full; " + strings.Join(caveats, "; ")
}

func writeList(to io.Writer, title string, lines []string) {
	if len(lines) > 0 {
		fmt.Fprintf(to, "  %s:\n", title)
	}
	for _, line := range lines {
		fmt.Fprintln(to, "   ", printable(line))
	}
}
