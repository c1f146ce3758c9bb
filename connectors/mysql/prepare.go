package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

func (t *target) Prepare(ctx context.Context, loads []*connectors.Load) (connectors.Prepared, error) {
	prepared := connectors.Prepared{Loaders: t.options.LanesWithin(loaderBytes), Method: t.method}
	if t.method == methodInsert && t.options.Method == "" {
		prepared.Notes = append(prepared.Notes, "rows go by INSERT, because the server's local_infile forbids LOAD DATA LOCAL")
	}
	for i, table := range t.tables {
		table.load = loads[i]
	}
	inPlace, err := t.chooseInPlace(ctx)
	if err != nil {
		return prepared, err
	}
	for _, table := range t.tables {
		table.staged = !slices.Contains(inPlace, table)
	}
	if inPlace != nil {
		prepared.Loaders = 1
	}
	if inPlace != nil && len(inPlace) < len(t.tables) {
		prepared.Caveats = append(prepared.Caveats, "the tables that change in place are published a moment after the others")
	}
	t.journaled = !slices.ContainsFunc(t.tables, func(table *targetTable) bool {
		return len(t.grants.lacks(connectors.TableName{Schema: table.name.Schema}, "SELECT", "INSERT", "DELETE", "CREATE", "DROP")) > 0
	})
	prepared.Journaled, prepared.Audits = t.journaled, true
	if err := t.clearLeftovers(ctx); err != nil {
		return prepared, err
	}
	if err := t.planTables(ctx); err != nil {
		return prepared, err
	}
	if slices.ContainsFunc(t.tables, func(table *targetTable) bool { return slices.ContainsFunc(table.links, (*link).late) }) {
		prepared.Caveats = append(prepared.Caveats, "foreign keys from new tables to existing ones are made a moment after the tables are published")
	}
	schemas, err := t.makeSchemas(ctx)
	if err != nil {
		return prepared, err
	}
	for _, table := range t.tables {
		if err := t.prepareTable(ctx, table); err != nil {
			return prepared, fmt.Errorf("table %s: %w", table.load.Name, table.named(err))
		}
	}
	if t.options.DryRun {
		prepared.Statements, prepared.MissingGrants = t.statements(schemas), t.missingGrants()
	}
	return prepared, t.beginInPlace(ctx, inPlace)
}

// chooseInPlace returns the tables whose rows change in one transaction. If any
// table must, all that can do so, in order that they change at one instant.
func (t *target) chooseInPlace(ctx context.Context) (able []*targetTable, err error) {
	anyExists := slices.ContainsFunc(t.tables, func(table *targetTable) bool { return table.existing != nil })
	if t.grants, err = t.control.listGrants(ctx); anyExists && err == nil {
		t.foreignKeys, err = t.control.listForeignKeys(ctx)
	}
	if err != nil {
		return nil, err
	}
	needed := false
	for _, table := range t.tables {
		if table.existing == nil {
			continue
		}
		obstacle := t.obstacleToSwap(table)
		if needed = needed || obstacle != ""; table.existing.transactional {
			able = append(able, table)
		} else if obstacle != "" {
			return nil, fmt.Errorf("table %s cannot be changed all or nothing: its engine %s has no transactions, and %s; "+
				"convert it with ALTER TABLE %s ENGINE = InnoDB", table.load.Name, table.existing.engine, obstacle, qualified(table.name))
		}
	}
	if !needed {
		return nil, nil
	}
	return able, nil
}

// obstacleToSwap says why a table made LIKE this one cannot take its place.
// Views and grants are no obstacle, as they go by name.
func (t *target) obstacleToSwap(table *targetTable) string {
	switch r := table.existing; {
	case !table.load.Replace || table.load.TargetWhere != "":
		return "only --mode replace of all its rows can swap it for a new table"
	case table.load.Rejects && !r.transactional:
		return "--max-rejects needs them"
	case r.kind != "BASE TABLE" || !slices.Contains([]string{"InnoDB", "MyISAM", "Aria", "MEMORY"}, r.engine):
		return "a table of its kind cannot be swapped for a new one"
	case slices.ContainsFunc(t.foreignKeys, func(k foreignKey) bool { return t.find(k.child) == table || t.find(k.Parent) == table }):
		return "a swap would lose its foreign keys"
	// Without TRIGGER, the catalog hides the triggers that a swap would lose.
	case len(t.grants.lacks(connectors.TableName{Schema: r.name.Schema}, "SELECT", "INSERT", "CREATE", "ALTER", "DROP", "TRIGGER")) > 0:
		return "a swap needs SELECT, INSERT, CREATE, ALTER, DROP and TRIGGER on its database"
	case r.triggers != nil:
		return "a swap would lose its triggers"
	case r.checks != nil && !t.control.mariadb:
		return "a swap would rename its checks"
	}
	return ""
}

func (t *target) same(a, b connectors.TableName) bool {
	return t.control.identity(a) == t.control.identity(b)
}

func (t *target) prepareTable(ctx context.Context, table *targetTable) (err error) {
	switch c := t.control; {
	case t.options.DryRun || !table.staged:
	case table.plan != nil:
		if err = table.plan.make(ctx, c, table.destination()); err == nil && table.load.Rejects {
			err = table.buildIndexes(ctx, c, true)
		}
	default:
		err = c.exec(ctx, "CREATE TABLE "+table.destination()+" LIKE "+qualified(table.name))
		if err == nil && table.existing.nextID != "" {
			err = c.exec(ctx, "ALTER TABLE "+table.destination()+" AUTO_INCREMENT = "+table.existing.nextID)
		}
	}
	if table.load.Resumable = table.staged && (table.existing == nil || table.existing.transactional); err == nil && table.left.Name != "" {
		err = t.takeOver(ctx, table)
	}
	if err != nil {
		return err
	} else if table.layout = table.existing; table.plan != nil {
		table.layout = table.plan.layout()
	}
	return t.matchColumns(ctx, table)
}

func createSchema(name string) string {
	return "CREATE DATABASE " + quote(name) + " CHARACTER SET utf8mb4"
}

// makeSchemas returns those that were missing.
func (t *target) makeSchemas(ctx context.Context) (missing []string, err error) {
	known := map[string]bool{t.database: true}
	for _, table := range t.tables {
		schema := table.name.Schema
		if known[schema] {
			continue
		}
		found, err := t.control.value(ctx, "SELECT 1 FROM information_schema.SCHEMATA WHERE SCHEMA_NAME = "+literal(schema))
		if known[schema] = true; err != nil {
			return nil, err
		} else if found != "" {
			continue
		}
		if missing = append(missing, schema); t.options.DryRun {
			continue
		} else if err := t.control.exec(ctx, createSchema(schema)); err != nil {
			return nil, err
		}
		t.madeSchemas = missing
	}
	return missing, nil
}

func (t *target) matchColumns(ctx context.Context, table *targetTable) (err error) {
	load := table.load
	domains := make([]codec.Domain, len(load.Columns))
	for i, wanted := range load.Columns {
		at := table.layout.columnIndex(wanted.Name)
		if at < 0 {
			return fmt.Errorf("it has no column %s", wanted.Name)
		}
		col := table.layout.columns[at]
		if domains[i], err = t.domain(ctx, col); err != nil {
			return err
		}
		if col.generated {
			load.Note("column %s is computed by the target, not copied", col.name)
		} else {
			table.columns, table.picks = append(table.columns, col), append(table.picks, i)
		}
	}
	if table.columns == nil {
		return errors.New("the target computes every column that the source has")
	}
	table.insertInto, table.loadData = table.insertStart(), table.loadDataCommand()
	if load.Domains == nil {
		load.Domains = domains
	}
	return nil
}

// beginInPlace starts the transaction that Publish commits.
func (t *target) beginInPlace(ctx context.Context, tables []*targetTable) (err error) {
	first := make([]string, len(tables))
	for i, table := range tables {
		switch load := table.load; {
		case load.Upsert:
			first[i], err = table.planUpsert()
		case load.Replace && load.TargetWhere != "":
			first[i], err = enclose("--target-where", load.TargetWhere)
			first[i] = "DELETE FROM " + qualified(table.name) + " WHERE " + first[i]
			if err == nil && t.options.DryRun {
				_, err = t.control.fieldsOf(ctx, "SELECT 1"+strings.TrimPrefix(first[i], "DELETE"))
			}
		case load.Replace:
			first[i] = "DELETE FROM " + qualified(table.name)
		}
		if err != nil && !denied(err) {
			return fmt.Errorf("table %s: %w", table.load.Name, err)
		}
	}
	if tables == nil || t.options.DryRun {
		return nil
	} else if t.inPlace, err = t.connect(ctx); err != nil {
		return err
	} else if err := t.inPlace.exec(ctx, "BEGIN"); err != nil {
		return err
	}
	for i, table := range tables {
		if first[i] == "" {
			continue
		} else if err := t.inPlace.execUnchecked(ctx, first[i]); err != nil {
			return fmt.Errorf("table %s: %w", table.load.Name, table.named(err))
		}
	}
	for _, table := range tables {
		if load := table.load; load.Audit != nil && !load.Upsert && !load.MustHoldOnlyItsRows() {
			if err := load.Audit.Staying(ctx, t.readback(table)); err != nil {
				return err
			}
		}
	}
	t.deferForeignKeys()
	return t.markSweepable(ctx)
}
