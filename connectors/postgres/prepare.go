package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

func (t *target) Prepare(ctx context.Context, loads []*connectors.Load) (prepared connectors.Prepared, err error) {
	if err := t.choosePaths(ctx, loads); err != nil {
		return prepared, err
	}
	if prepared.MissingGrants, err = t.missingGrants(ctx); err != nil {
		return prepared, err
	} else if prepared.MissingGrants != nil && !t.options.DryRun {
		return prepared, fmt.Errorf("the user lacks the grants %s", strings.Join(prepared.MissingGrants, "; "))
	}
	plan, err := t.plan(ctx)
	if err != nil {
		return prepared, err
	}
	prepared.Loaders, t.builders = 1, semaphore.NewWeighted(0)
	if !t.inTransaction {
		prepared.Loaders = t.options.LanesWithin(2 * connectors.OutputBytes)
		t.builders = semaphore.NewWeighted(int64(max(t.options.Lanes-1, 1)))
	}
	if t.oneLoader = prepared.Loaders == 1; t.options.DryRun {
		if prepared.Statements = plan.statements(); len(prepared.Statements) > 0 {
			prepared.Notes = []string{"the statements have not been tried: a default, check or index that needs a function which the database lacks will be left out"}
		}
	} else if err := t.makePlaces(ctx, plan.steps); err != nil {
		return prepared, err
	}
	t.journaled = !slices.ContainsFunc(t.tables, func(table *table) bool { return !table.MayCreate })
	prepared.Method, prepared.Journaled, prepared.Audits = methodText, t.journaled, true
	for _, table := range t.tables {
		if table.canFreeze = table.path == staged && t.oneLoader && table.load.Kept == 0; t.options.DryRun && table.load.Existing == nil {
			err = t.control.foreseeColumns(ctx, table)
		}
		if err == nil {
			err = t.matchFields(table)
		}
		if err == nil && !t.options.DryRun {
			err = t.auditStaying(ctx, table)
		}
		if err != nil {
			return prepared, err
		} else if table.method(t.options.Method) == methodBinary {
			prepared.Method = methodBinary
		}
	}
	return prepared, nil
}

func (t *target) anyExists() bool {
	return slices.ContainsFunc(t.tables, func(table *table) bool { return table.load.Existing != nil })
}

func (t *target) choosePaths(ctx context.Context, loads []*connectors.Load) (err error) {
	for i, table := range t.tables {
		table.load = loads[i]
	}
	if t.anyExists() {
		if t.links, err = t.control.linksOf(ctx, t.quotedNames()); err != nil {
			return err
		}
	}
	for i, table := range t.tables {
		if err := table.chooseColumns(); err != nil {
			return err
		}
		t.choosePath(i)
		if t.inTransaction = t.inTransaction || table.path != staged; table.load.TargetWhere != "" {
			if err := t.control.checkCondition(ctx, "--target-where", table.quoted, table.load.TargetWhere); err != nil {
				return err
			}
		}
	}
	return nil
}

// chooseColumns leaves out those that an existing table computes.
func (t *table) chooseColumns() error {
	for _, from := range t.load.Columns {
		if slices.ContainsFunc(t.columns, func(c column) bool { return c.Name == from.Name && c.Generated }) {
			t.load.Note("column %s is computed by the target, not copied", from.Name)
		} else {
			t.loaded = append(t.loaded, from.Name)
		}
	}
	if t.load.Upsert {
		t.matchOn = t.load.KeyNames(strings.Clone)
	}
	if len(t.loaded) == 0 {
		return fmt.Errorf("table %s computes every column that the source has; copy into a new table with --into", t.load.Name)
	} else if !t.loads(t.matchOn...) {
		return fmt.Errorf("table %s computes a column of the key that rows would match on; choose another with --primary-key", t.load.Name)
	}
	return nil
}

func (t *target) choosePath(index int) {
	table, tied := t.tables[index], false
	load := table.load
	for _, l := range t.links {
		replacesParent := l.ParentTable == index && load.Replace
		tied = tied || replacesParent || (l.ChildTable == index || l.ParentTable == index) && min(l.ChildTable, l.ParentTable) >= 0
		if replacesParent && load.Existing.HasRows && l.WholeParent && table.loads(l.ParentColumns...) &&
			(table.matchOn == nil || slices.Equal(l.ParentColumns, load.Existing.PrimaryKey)) {
			table.matchOn = l.ParentColumns
		}
	}
	switch {
	case load.Existing == nil && t.options.DryRun:
		table.path, table.loadedInto = staged, table.quoted
	case load.Existing == nil || table.Plain && !load.Upsert && load.MustHoldOnlyItsRows():
		table.path, table.loadedInto = staged, qualified(table.staging, "")
	case tied || load.Upsert:
		table.path, table.loadedInto = throughTemporary, "pg_temp."+quote(table.staging.Name)
	default:
		table.path, table.loadedInto = inPlace, table.quoted
	}
}

// plan returns the steps that come before the load, and gives each table its later ones.
func (t *target) plan(ctx context.Context) (*planner, error) {
	p, err := t.newPlanner(ctx)
	if err != nil {
		return nil, err
	}
	if t.anyExists() && !t.options.DryRun {
		if err := t.keepIndexes(ctx); err != nil {
			return nil, err
		}
	}
	for i, table := range t.tables {
		if table.load.Existing == nil {
			if err := p.planTable(table); err != nil {
				return nil, err
			}
			t.planLinks(i)
		} else if !t.options.DryRun {
			for _, sql := range table.readyStatements() {
				p.steps = append(p.steps, step{table: table, sql: sql})
			}
		}
	}
	if t.anyExists() {
		err = t.planGoingOn(ctx)
	}
	return p, err
}

// readyStatements make the place that an existing table's rows are loaded into.
func (t *table) readyStatements() []string {
	switch {
	case t.path == staged:
		return []string{"CREATE TABLE " + t.loadedInto + " (LIKE " + t.quoted + " INCLUDING ALL EXCLUDING INDEXES)"}
	case t.path == throughTemporary && t.load.Rejects:
		return t.judgingTemporary()
	case t.path == throughTemporary:
		return []string{fmt.Sprintf("CREATE TEMP TABLE %s ON COMMIT DROP AS SELECT %s FROM %s WITH NO DATA", t.loadedInto, t.columnList(), t.quoted)}
	case t.load.Replace:
		// TRUNCATE would lock readers out, and show an older snapshot no rows.
		return []string{"DELETE FROM " + t.ownRows() + " WHERE " + t.scope()}
	}
	return nil
}

func (t *target) makePlaces(ctx context.Context, steps []step) error {
	if err := t.clearLeftovers(ctx); err != nil {
		return err
	}
	if t.needsClearing = !t.inTransaction; t.inTransaction {
		if err := t.control.run(ctx, "BEGIN", when(t.tables[0].load.Rejects, "SET CONSTRAINTS ALL IMMEDIATE")); err != nil {
			return err
		}
	}
	loadedInto := make([]string, len(t.tables))
	for i, table := range t.tables {
		steps, loadedInto[i] = append(steps, table.judges...), table.loadedInto
		if table.path == staged && !t.inTransaction { // it would compete with the load, and hold up the keys
			steps = append(steps, step{table: table, sql: "ALTER TABLE " + table.loadedInto + " SET (autovacuum_enabled = off)"})
		}
	}
	if err := t.control.apply(ctx, steps...); err != nil {
		return err
	}
	for _, table := range t.tables {
		if table.load.Resumable = !t.inTransaction; table.left != "" {
			if err := t.takeOver(ctx, table); err != nil {
				return err
			}
		}
		if table.path == inPlace && table.load.TargetWhere != "" {
			if spared, err := t.control.hasRows(ctx, table.ownRows()+" WHERE "+table.scope()); spared || err != nil {
				return cmp.Or(err, table.spared())
			}
		}
	}
	// The domains of new tables come from what the server made, not from what was asked.
	made, err := t.control.columnsOf(ctx, loadedInto)
	for i, table := range t.tables {
		if table.load.Existing == nil {
			table.columns = made[i]
		}
	}
	return err
}

// matchFields settles how each column of the batches is sent.
func (t *target) matchFields(table *table) error {
	load := table.load
	load.Domains = make([]codec.Domain, len(load.Columns))
	var matched []column
	for i, from := range load.Columns {
		at := slices.IndexFunc(table.columns, func(c column) bool { return c.Name == from.Name })
		if at < 0 {
			return fmt.Errorf("table %s has no column %q", load.Name, from.Name)
		}
		c, domain := table.columns[at], &load.Domains[i]
		matched = append(matched, c)
		if *domain = c.domain(); c.Generated {
			continue
		} else if !t.control.knowsEncoding() {
			domain.MaxBytes = domain.Type.Length
		}
		if !c.hasTypeOf(from) {
			if from.Native.System == system && from.Native.Type == c.Declared && !t.options.DryRun {
				return fmt.Errorf("table %s: the type %s of column %s is not the same in the source and the target; "+
					"make them equal, or copy it as text with --cast", load.Name, c.Declared, c.Name)
			} else if err := c.guardText(domain); err != nil {
				return fmt.Errorf("table %s: %w", load.Name, err)
			}
		}
		form, _ := c.form()
		table.fields = append(table.fields, field{i, form})
	}
	load.TakesVerbatim = load.RowFormat != "" && load.RowFormat == rowFormat(matched) &&
		t.options.Method != methodText && !load.Rejects && !load.Upsert && t.control.knowsEncoding()
	return nil
}
