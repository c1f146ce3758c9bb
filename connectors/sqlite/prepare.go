package sqlite

import (
	"context"
	"slices"

	"github.com/penstock/penstock/connectors"
)

func (t *target) Prepare(ctx context.Context, loads []*connectors.Load) (connectors.Prepared, error) {
	prepared := connectors.Prepared{Loaders: 1, Method: "insert", Journaled: true, Audits: true}
	err := t.run(ctx, func() error {
		for i, load := range loads {
			t.tables[i].load = load
		}
		if err := t.design(ctx); err != nil {
			return err
		}
		prepared.Notes = t.notes()
		if t.options.DryRun {
			prepared.Statements, prepared.MissingGrants = t.statements(), missingPermissions(t.path)
			return nil
		}
		return t.makeTables()
	})
	return prepared, err
}

// design settles the new tables and the foreign keys to check. It changes nothing.
func (t *target) design(ctx context.Context) error {
	trial, err := openDatabase(ctx, "trial", inMemory)
	if err != nil {
		return err
	}
	defer trial.Close()
	order, err := t.db.utf16Order()
	if err != nil {
		return err
	}
	// Tables, views and indexes share their names.
	taken := map[string]bool{}
	for _, table := range t.tables {
		taken[foldName(table.name)] = true
	}
	claimName := func(name string) bool {
		_, exists := t.catalog.texts[foldName(name)]
		free := !exists && !taken[foldName(name)]
		taken[foldName(name)] = true
		return free
	}
	err = t.eachTable(func(table *targetTable) (err error) {
		if err := table.checkColumnNames(); err != nil {
			return err
		}
		if table.definition == nil {
			table.made = &newTable{Load: table.load, name: table.name, trial: trial}
			table.definition, err = table.made.design(claimName)
			t.catalog.defined[foldName(table.name)] = table.definition
		} else if table.load.Replace && table.load.TargetWhere != "" {
			table.targetWhere, err = t.db.condition("--target-where", table.load.TargetWhere, " FROM "+quote(table.name))
		}
		if err != nil {
			return err
		}
		return table.setDomains(order != nil)
	})
	if err != nil {
		return err
	}
	return t.findReferences()
}

func (t *target) makeTables() error {
	if t.draft != nil && slices.ContainsFunc(t.tables, func(table *targetTable) bool { return table.load.Rejects }) {
		// Try needs a journal to take a batch back, and the draft is still empty.
		if err := t.db.Exec("COMMIT; PRAGMA journal_mode = DELETE; BEGIN IMMEDIATE"); err != nil {
			return err
		}
	}
	err := t.eachTable(func(table *targetTable) error {
		if table.made == nil {
			return nil
		}
		return table.create(t.db)
	})
	if err != nil {
		return err
	}
	for _, r := range t.references {
		if err := r.recordOrphans(t.db); err != nil {
			return err
		}
	}
	return t.eachTable(func(table *targetTable) error {
		if table.made != nil {
			return nil
		}
		if err := table.makeRoom(t.db); err != nil || table.load.Audit == nil || table.load.Upsert || table.load.MustHoldOnlyItsRows() {
			return err
		}
		return t.readBack(table, table.load.Audit.Staying)
	})
}

func (t *target) eachTable(step func(*targetTable) error) error {
	for _, table := range t.tables {
		if err := step(table); err != nil {
			return table.wrap(err)
		}
	}
	return nil
}

func (t *target) notes() []string {
	var omitted connectors.Omissions
	for _, table := range t.tables {
		if table.name != table.load.Name.Name {
			omitted.Omit("SQLite has no schemas, so each is part of its table's name, unless --into gives another", quote(table.name))
		}
		commented := slices.ContainsFunc(table.load.Columns, func(c connectors.Column) bool { return c.Comment != "" })
		if table.made != nil && (commented || table.load.Comment != "") {
			omitted.Omit("SQLite has no comments, so those of these tables are not carried over", table.name)
		}
	}
	return omitted.Notes()
}

func (t *target) statements() (statements []string) {
	for _, table := range t.tables {
		if table.made != nil {
			statements = append(statements, table.made.statement())
			for _, index := range table.made.indexes {
				statements = append(statements, index.statement)
			}
		}
	}
	return statements
}
