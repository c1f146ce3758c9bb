package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/connectors/sqlexpr"
)

// schemaFitter leaves a table that is to be made only the schema that its target
// can take, in that target's SQL, and notes the rest.
type schemaFitter struct {
	*connectors.Load
	system     string
	refusesSQL bool
	columns    []sqlexpr.Column
}

// fitSchemas takes the planned tables too, since an existing one may spell its columns otherwise.
func fitSchemas(planned []connectors.Table, loads []*connectors.Load, system string, refusesSQL bool) (notes []string) {
	var omitted connectors.Omissions
	places := map[connectors.TableName]int{}
	for i, load := range loads {
		places[load.Name] = i
		if load.Columns = slices.Clone(load.Columns); load.Existing != nil || system == "" {
			load.Indexes, load.ForeignKeys, load.Checks = nil, nil, nil
			skips["defaults"](&load.Table)
			continue
		}
		f := schemaFitter{Load: load, system: system, refusesSQL: refusesSQL}
		for _, c := range load.Columns {
			f.columns = append(f.columns, sqlexpr.Column{From: cmp.Or(c.Was, c.Name), To: c.Name, Type: c.Type, Native: c.Native})
			for _, rule := range c.Peculiar {
				if c.Native.System != system {
					omitted.Omit("not carried over: "+rule, load.Name.String()+"."+c.Name)
				}
			}
		}
		f.fitColumns()
		load.Checks = keep(load, load.Checks, f.fitCheck, func(c connectors.Check) string { return "check " + cmp.Or(c.Name, c.Expr.SQL) })
		load.Indexes = keep(load, load.Indexes, f.fitIndex, func(x connectors.Index) string {
			return map[bool]string{false: "index ", true: "unique key "}[x.Unique] + cmp.Or(x.Name, "without a name")
		})
	}
	for _, load := range loads {
		load.ForeignKeys = keep(load, load.ForeignKeys, func(key *connectors.ForeignKey) error {
			at, copied := places[key.Parent]
			if !copied || len(key.ParentColumns) == 0 {
				return errors.New("its parent is not in the copy")
			}
			return fitForeignKey(key, load, &planned[at], loads[at], system)
		}, func(key connectors.ForeignKey) string {
			return strings.TrimSpace("foreign key "+key.Name) + " to " + key.Parent.String()
		})
	}
	return omitted.Notes()
}

// keep returns copies of the parts that fit.
func keep[Part any](load *connectors.Load, parts []Part, fit func(*Part) error, name func(Part) string) (kept []Part) {
	for _, part := range parts {
		if err := fit(&part); err != nil {
			load.Note("%s was left out, since %v", name(part), err)
		} else {
			kept = append(kept, part)
		}
	}
	return kept
}

// namesAltered errs on the side of yes.
func (f schemaFitter) namesAltered(sql string) bool {
	return slices.ContainsFunc(f.Altered, func(column string) bool {
		return strings.ContainsAny(column, "\"`") || strings.Contains(strings.ToLower(sql), strings.ToLower(column))
	})
}

// translate leaves an expression as it is where it can, and otherwise calls how.
func (f schemaFitter) translate(e connectors.Expr, altered bool, how func() (string, error)) (*connectors.Expr, error) {
	asItIs := e.System == f.system && !altered && !f.namesAltered(e.SQL)
	if asItIs && !f.refusesSQL {
		return &e, nil
	}
	sql, err := how()
	if err != nil && asItIs {
		err = errors.New("the node runs no such SQL from a caller without --allow-sql")
	}
	return &connectors.Expr{System: f.system, SQL: sql}, err
}

func (f schemaFitter) expression(e *connectors.Expr) (*connectors.Expr, error) {
	if e == nil {
		return nil, nil
	}
	return f.translate(*e, false, func() (string, error) { return sqlexpr.Translate(*e, f.system, f.columns) })
}

func (f schemaFitter) fitColumns() {
	for i, c := range f.Columns {
		if c.Identity != nil && c.Type.Kind != codec.Int {
			f.Note("column %s does not number new rows, since it is not an integer", c.Name)
			f.Columns[i].Identity = nil
		}
		if c.Default == nil {
			continue
		}
		to, err := f.translate(*c.Default, c.Native.System != f.system, func() (string, error) { return sqlexpr.Default(*c.Default, f.system, c.Type) })
		if f.Columns[i].Default = to; err != nil || to.SQL == "" {
			f.Columns[i].Default = nil
		}
		if err != nil {
			f.Note("the default of column %s was left out, since %v", c.Name, err)
		}
	}
}

func (f schemaFitter) fitCheck(check *connectors.Check) error {
	to, err := f.expression(&check.Expr)
	if err == nil {
		check.Expr = *to
	}
	return err
}

var errColumnMissing = errors.New("one of its columns is not in the copy")

func (f schemaFitter) fitIndex(index *connectors.Index) (err error) {
	if native := index.Native; native.Type != "" && native.System != f.system {
		return fmt.Errorf("the target has no %s index", native.Type)
	} else if native.System != f.system {
		index.Native = connectors.Native{}
	} else if native.Detail != "" && f.namesAltered(native.Detail) {
		if native.Type != "" {
			return errors.New("it is of a special kind, and one of its columns was changed")
		}
		index.Native.Detail = ""
		f.Note("index %s has only its keys and its condition, since one of its columns was changed", index.Name)
	}
	index.Keys = slices.Clone(index.Keys)
	for i, key := range index.Keys {
		if key.Expr == nil && !slices.ContainsFunc(f.Columns, func(c connectors.Column) bool { return c.Name == key.Column }) {
			return errColumnMissing
		} else if index.Keys[i].Expr, err = f.expression(key.Expr); err != nil {
			return err
		}
	}
	index.Where, err = f.expression(index.Where)
	return err
}

func fitForeignKey(key *connectors.ForeignKey, child *connectors.Load, planned *connectors.Table, parent *connectors.Load, system string) error {
	own, theirs := child.ColumnNames(strings.Clone), planned.ColumnNames(strings.Clone)
	if len(key.Columns) != len(key.ParentColumns) || !subset(key.Columns, own) || !subset(key.ParentColumns, theirs) {
		return errColumnMissing
	}
	names := make([]string, len(key.ParentColumns))
	for i, column := range key.ParentColumns {
		names[i] = parent.Columns[slices.Index(theirs, column)].Name
	}
	isKey := func(columns []string) bool { return len(columns) == len(names) && subset(columns, names) }
	unique := isKey(parent.KeyNames(strings.Clone)) || slices.ContainsFunc(parent.Indexes, func(x connectors.Index) bool {
		var columns []string
		for _, part := range x.Keys {
			columns = append(columns, part.Column)
		}
		return (x.Unique || system == connectors.MySQL) && x.Where == nil && isKey(columns)
	})
	if key.ParentColumns = names; !unique && parent.Existing == nil {
		return errors.New("its parent has no unique key on those columns")
	}
	return nil
}

func subset(some, all []string) bool {
	return !slices.ContainsFunc(some, func(name string) bool { return !slices.Contains(all, name) })
}
