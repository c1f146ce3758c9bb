package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/penstock/penstock/connectors"
)

// skips are the values of --skip.
var skips = map[string]func(*connectors.Table){
	"primary-keys": func(t *connectors.Table) { t.PrimaryKey = nil },
	"indexes":      func(t *connectors.Table) { t.Indexes = nil },
	"foreign-keys": func(t *connectors.Table) { t.ForeignKeys = nil },
	"checks":       func(t *connectors.Table) { t.Checks = nil },
	"defaults":     eachColumn(func(c *connectors.Column) { c.Default = nil }),
	"identity":     eachColumn(func(c *connectors.Column) { c.Identity = nil }),
	"not-null":     eachColumn(func(c *connectors.Column) { c.NotNull = false }),
	"comments": func(t *connectors.Table) {
		t.Comment = ""
		eachColumn(func(c *connectors.Column) { c.Comment = "" })(t)
	},
}

// Skips lists the values of --skip.
func Skips() string { return strings.Join(slices.Sorted(maps.Keys(skips)), ", ") }

func eachColumn(change func(*connectors.Column)) func(*connectors.Table) {
	return func(t *connectors.Table) {
		for i := range t.Columns {
			change(&t.Columns[i])
		}
	}
}

// renamed is what a table of the source, and each of its columns, is called in the targets.
type renamed struct {
	table   connectors.TableName
	aliases aliases
	columns map[string]string
}

// all returns the new names of columns, or nil if one is not copied.
func (r renamed) all(columns []string) (names []string) {
	for _, column := range columns {
		if names = append(names, r.columns[column]); r.columns[column] == "" {
			return nil
		}
	}
	return names
}

// makePlan gives the source's tables the names and the schema that the job asks for.
func makePlan(job *Job, contents connectors.Contents) (connectors.Plan, error) {
	plan := connectors.Plan{
		Tables: slices.Clone(contents.Tables), Mode: job.Mode, AllowEmpty: job.AllowEmpty, MaxRejects: job.MaxRejects,
		Method: job.Method, Loaders: cmp.Or(job.Loaders, job.Parallel), Trial: job.Trial, DryRun: job.DryRun,
	}
	if !strings.EqualFold(job.TargetWhere, "true") { // which any target can take
		plan.TargetWhere = job.TargetWhere
	}
	namer, err := newNamer(job, contents.DefaultSchema)
	if err != nil {
		return plan, err
	}
	renames, err := renameAll(namer, contents.Tables)
	if err != nil {
		return plan, err
	}
	var all aliases
	for _, r := range renames {
		all = append(all, r.aliases...)
	}
	for i := range plan.Tables {
		table := &plan.Tables[i]
		table.Columns = slices.Clone(table.Columns)
		for _, skip := range job.Skip {
			skips[skip](table)
		}
		if err := chooseKey(table, job.PrimaryKey, renames[table.Name], all, len(plan.Tables) == 1); err != nil {
			return plan, err
		}
		renameTable(table, renames, namer.style)
	}
	return plan, CheckPlan(plan)
}

func renameAll(namer *namer, tables []connectors.Table) (map[connectors.TableName]renamed, error) {
	renames, sources := map[connectors.TableName]renamed{}, map[connectors.TableName]connectors.TableName{}
	for _, table := range tables {
		r, columns := renamed{columns: map[string]string{}}, map[string]string{}
		r.table, r.aliases = namer.table(table.Name)
		if other, taken := sources[r.table]; taken {
			return nil, connectors.Usagef("tables %s and %s would both be copied into %s; choose one with -t, put {table} or {schema} in --into, "+
				"or give one another name with --rename '%[2]s=NAME'", other, table.Name, r.table)
		}
		for i, name := range namer.columns(&table, r.aliases) {
			from := table.Columns[i].Name
			if other, taken := columns[name]; taken && other == from {
				return nil, fmt.Errorf("table %s has two columns named %q; in a query, name one of them with AS", table.Name, name)
			} else if taken {
				return nil, connectors.Usagef("columns %q and %q of table %s would both be named %q; give one another name with --rename '%[3]s.%[2]s=NAME'",
					other, from, table.Name, name)
			}
			r.columns[from], columns[name] = name, from
		}
		renames[table.Name], sources[r.table] = r, table.Name
	}
	return renames, namer.checkUsed(tables[0])
}

// chooseKey applies --primary-key. Among several tables, one that has a key keeps
// it unless the flag names that table.
func chooseKey(table *connectors.Table, entries []string, r renamed, all aliases, only bool) error {
	if len(table.PrimaryKey) > 0 && !only {
		entries = slices.DeleteFunc(slices.Clone(entries), func(entry string) bool {
			_, own := r.aliases.column(entry)
			return !own
		})
	}
	key, err := listedColumns("--primary-key", entries, table, r.aliases, all)
	if err != nil { // the flag may have the new names
		after := connectors.Table{Name: table.Name}
		for _, c := range table.Columns {
			after.Columns = append(after.Columns, connectors.Column{Name: r.columns[c.Name]})
		}
		key, err = listedColumns("--primary-key", entries, &after, r.aliases, all)
	}
	if key == nil {
		return err
	}
	if len(table.PrimaryKey) > 0 && !slices.Equal(key, table.PrimaryKey) {
		former := connectors.Index{Unique: true, Constraint: true}
		for _, name := range table.KeyNames(strings.Clone) {
			former.Keys = append(former.Keys, connectors.IndexKey{Column: name})
		}
		table.Indexes = append(slices.Clone(table.Indexes), former)
	}
	table.PrimaryKey, table.KeyChosen = key, true
	return nil
}

// renameTable leaves an empty name or list where a column or a parent is not
// copied, for each target that would have made that index or key to say so.
func renameTable(table *connectors.Table, renames map[connectors.TableName]renamed, style func(string) string) {
	own := renames[table.Name]
	if table.Name != own.table {
		table.Was, table.Name = table.Name.String(), own.table
	}
	for i, c := range table.Columns {
		if name := own.columns[c.Name]; name != c.Name {
			table.Columns[i].Name, table.Columns[i].Was = name, c.Name
			table.Altered = append(slices.Clip(table.Altered), c.Name)
		}
	}
	table.Indexes, table.ForeignKeys = slices.Clone(table.Indexes), slices.Clone(table.ForeignKeys)
	for i := range table.Indexes {
		index := &table.Indexes[i]
		index.Name, index.Keys = style(index.Name), slices.Clone(index.Keys)
		for n, key := range index.Keys {
			index.Keys[n].Column = own.columns[key.Column]
		}
	}
	for i := range table.ForeignKeys {
		key := &table.ForeignKeys[i]
		parent, copied := renames[key.Parent]
		if key.Name, key.Columns, key.ParentColumns = style(key.Name), own.all(key.Columns), parent.all(key.ParentColumns); copied {
			key.Parent = parent.table
		}
	}
}

// CheckPlan refuses a plan that makes no sense, as one from a caller may.
func CheckPlan(plan connectors.Plan) error {
	if strings.Trim(plan.Receipt, "0123456789abcdef") != "" || len(plan.Receipt) > 32 {
		return fmt.Errorf("the plan's receipt is malformed")
	} else if plan.Chore != "" { // which has only the names of tables
		if !slices.Contains([]connectors.Chore{connectors.Settle, connectors.Forget, connectors.List, connectors.Clear}, plan.Chore) {
			return fmt.Errorf("there is no chore %q", plan.Chore)
		}
		return nil
	} else if len(plan.Tables) == 0 {
		return fmt.Errorf("the plan has no tables")
	}
	seen := map[connectors.TableName]bool{}
	for _, table := range plan.Tables {
		if err := table.Check(); err != nil {
			return err
		} else if seen[table.Name] {
			return fmt.Errorf("the plan has table %s twice", table.Name)
		}
		seen[table.Name] = true
	}
	return checkMode(plan.Mode)
}
