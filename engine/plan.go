package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// cast is one value of --cast.
type cast struct {
	// from is "table.column", or a type as the source or Penstock names it.
	from string
	to   codec.Type
}

func parseCasts(texts []string) ([]cast, error) {
	casts := make([]cast, len(texts))
	for i, text := range texts {
		at := strings.LastIndex(text, "=")
		if at <= 0 {
			return nil, connectors.Usagef("--cast takes table.column=TYPE or TYPE=TYPE, not %q", text)
		}
		to, err := codec.ParseType(text[at+1:])
		if err != nil {
			return nil, connectors.Usagef("--cast %s: %w", text, err)
		}
		casts[i] = cast{strings.TrimSpace(text[:at]), to}
	}
	return casts, nil
}

// namesColumn reports whether text is "table.column" or "schema.table.column".
func namesColumn(text string, table connectors.TableName, column string) bool {
	return strings.EqualFold(text, table.Name+"."+column) || strings.EqualFold(text, table.String()+"."+column)
}

func (c cast) namesType(column connectors.Column) bool {
	named, err := codec.ParseType(c.from)
	return strings.EqualFold(c.from, column.Native.Type) || err == nil && named == column.Type
}

// makePlan gives the source's tables the names and types that the job asks for.
func makePlan(job *Job, casts []cast, contents connectors.Contents) (connectors.Plan, error) {
	plan := connectors.Plan{
		Mode: job.Mode, AllowEmpty: job.AllowEmpty, Method: job.Method, Loaders: cmp.Or(job.Loaders, job.Parallel), Trial: job.Trial,
	}
	used, sources := make([]bool, len(casts)), map[connectors.TableName]connectors.TableName{}
	for _, table := range contents.Tables {
		from := table.Name
		plan.Forms = append(plan.Forms, table.Types())
		table.Name, table.Columns = into(job.Into, from, contents.DefaultSchema), slices.Clone(table.Columns)
		if other, taken := sources[table.Name]; taken {
			return plan, connectors.Usagef("tables %s and %s would both be copied into %s; choose one with -t, or put {table} or {schema} in --into; "+
				"to read several files as one table, add ?table=NAME to their path",
				other, from, table.Name)
		}
		sources[table.Name] = from
		for i, column := range table.Columns {
			byName := false // which beats a cast of the column's type
			for n, c := range casts {
				named := namesColumn(c.from, from, column.Name) || namesColumn(c.from, table.Name, column.Name)
				if !named && !c.namesType(column) {
					continue
				}
				if used[n] = true; named || !byName {
					table.Columns[i].Type, table.Columns[i].Native, table.RowFormat, byName = c.to, connectors.Native{}, "", named
				}
			}
		}
		plan.Tables = append(plan.Tables, table)
	}
	if unused := slices.Index(used, false); unused >= 0 {
		first := contents.Tables[0]
		return plan, connectors.Usagef("--cast %q matches no column and no type; name a column as in %s.%s", casts[unused].from, first.Name, first.Columns[0].Name)
	}
	return plan, CheckPlan(plan)
}

// into returns the name of a table in the targets.
func into(template string, from connectors.TableName, defaultSchema string) connectors.TableName {
	if template == "" {
		return from
	}
	// The template is split first, so that a dot in a name stays in it.
	fill := strings.NewReplacer("{schema}", cmp.Or(from.Schema, defaultSchema), "{table}", from.Name).Replace
	if before, after, qualified := strings.Cut(template, "."); qualified {
		return connectors.TableName{Schema: fill(before), Name: fill(after)}
	}
	return connectors.TableName{Name: fill(template)}
}

// CheckPlan refuses a plan that makes no sense, as one from a caller may.
func CheckPlan(plan connectors.Plan) error {
	if len(plan.Tables) == 0 || len(plan.Forms) != len(plan.Tables) {
		return fmt.Errorf("the plan has %d tables, and types for %d", len(plan.Tables), len(plan.Forms))
	}
	seen := map[connectors.TableName]bool{}
	for i, table := range plan.Tables {
		if err := table.Check(); err != nil {
			return err
		}
		invalid := func(t codec.Type) bool { return !t.Valid() }
		if len(plan.Forms[i]) != len(table.Columns) || slices.ContainsFunc(plan.Forms[i], invalid) || seen[table.Name] {
			return fmt.Errorf("the plan has table %s twice, or with the wrong types", table.Name)
		}
		seen[table.Name] = true
	}
	return checkMode(plan.Mode)
}
