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
	if err := t.clearLeftovers(ctx); err != nil {
		return prepared, err
	}
	inPlace, err := t.chooseInPlace(ctx, loads)
	if err != nil {
		return prepared, err
	}
	for i, table := range t.tables {
		notes, err := t.prepareTable(ctx, table, loads[i], slices.Contains(inPlace, table))
		if err != nil {
			return prepared, fmt.Errorf("table %s: %w", loads[i].Name, err)
		}
		prepared.Notes = append(prepared.Notes, notes...)
	}
	if inPlace == nil {
		return prepared, nil
	}
	if prepared.Loaders = 1; len(inPlace) < len(t.tables) {
		prepared.Notes = append(prepared.Notes, "the tables that change in place are published a moment after the others")
	}
	return prepared, t.beginInPlace(ctx, inPlace)
}

// clearLeftovers drops what killed copies into the same tables have left.
func (t *target) clearLeftovers(ctx context.Context) error {
	rows, err := t.control.query(ctx, "SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.TABLES WHERE LOCATE('"+connectors.OwnPrefix+"', TABLE_NAME) = 1")
	for _, row := range rows {
		left := connectors.TableName{Schema: row[0], Name: row[1]}
		if !slices.ContainsFunc(t.tables, func(table *targetTable) bool {
			return strings.HasPrefix(left.Name, table.name.StagingPrefix()) && t.same(left, connectors.TableName{Schema: table.name.Schema, Name: left.Name})
		}) {
			continue
		}
		// A user who may not drop it did not make it either.
		if err := t.control.exec(ctx, "DROP TABLE IF EXISTS "+qualified(left)); err != nil && !denied(err) {
			return err
		}
	}
	return err
}

// chooseInPlace returns the tables whose rows change in one transaction. If any
// table must, all that can do so, in order that they change at one instant.
func (t *target) chooseInPlace(ctx context.Context, loads []*connectors.Load) ([]*targetTable, error) {
	var able []*targetTable
	needed := false
	for i, table := range t.tables {
		if table.replace = loads[i].Replace; table.existing == nil {
			continue
		}
		obstacle, err := t.obstacleToSwap(ctx, table)
		if err != nil {
			return nil, err
		}
		if needed = needed || obstacle != ""; table.existing.transactional {
			able = append(able, table)
		} else if obstacle != "" {
			return nil, fmt.Errorf("table %s cannot be changed all or nothing: its engine %s has no transactions, and %s; "+
				"convert it with ALTER TABLE %s ENGINE = InnoDB", loads[i].Name, table.existing.engine, obstacle, qualified(table.name))
		}
	}
	if !needed {
		return nil, nil
	}
	return able, nil
}

// obstacleToSwap says why a table made LIKE this one cannot take its place.
// Views and grants are no obstacle, as they go by name.
func (t *target) obstacleToSwap(ctx context.Context, table *targetTable) (string, error) {
	switch r := table.existing; {
	case !table.replace:
		return "only --mode replace can swap it for a new table", nil
	case r.kind != "BASE TABLE" || !slices.Contains([]string{"InnoDB", "MyISAM", "Aria", "MEMORY"}, r.engine):
		return "a table of its kind cannot be swapped for a new one", nil
	case slices.ContainsFunc(t.foreignKeys, func(k foreignKey) bool { return t.same(k.child, r.name) || t.same(k.parent, r.name) }):
		return "a swap would lose its foreign keys", nil
	}
	// Without TRIGGER, the catalog hides the triggers that a swap would lose.
	const mine = ` WHERE REPLACE(GRANTEE, '''', '') = CURRENT_USER()`
	rows, err := t.control.query(ctx, "SELECT "+
		"(SELECT COUNT(DISTINCT PRIVILEGE_TYPE) FROM (SELECT PRIVILEGE_TYPE FROM information_schema.USER_PRIVILEGES"+mine+
		" UNION SELECT PRIVILEGE_TYPE FROM information_schema.SCHEMA_PRIVILEGES"+mine+" AND "+literal(table.name.Schema)+" LIKE TABLE_SCHEMA) p"+
		" WHERE PRIVILEGE_TYPE IN ('SELECT', 'INSERT', 'CREATE', 'ALTER', 'DROP', 'TRIGGER')), "+
		"(SELECT COUNT(*) FROM information_schema.TRIGGERS"+about("EVENT_OBJECT_SCHEMA", "EVENT_OBJECT_TABLE", table.name)+"), "+
		"(SELECT COUNT(*) FROM information_schema.TABLE_CONSTRAINTS"+aboutTable(table.name)+" AND CONSTRAINT_TYPE = 'CHECK')")
	switch {
	case err != nil:
		return "", err
	case rows[0][0] != "6":
		return "a swap needs SELECT, INSERT, CREATE, ALTER, DROP and TRIGGER on its database", nil
	case rows[0][1] != "0":
		return "a swap would lose its triggers", nil
	case rows[0][2] != "0" && !t.control.mariadb:
		return "a swap would rename its checks", nil
	}
	return "", nil
}

func (t *target) same(a, b connectors.TableName) bool {
	return t.control.identity(a) == t.control.identity(b)
}

func (t *target) prepareTable(ctx context.Context, table *targetTable, load *connectors.Load, inPlace bool) (notes []string, err error) {
	table.load = load
	layout := table.existing
	if table.staged = !inPlace; layout == nil {
		if err := t.makeSchema(ctx, table.name.Schema); err != nil {
			return nil, err
		}
		if notes, err = t.control.createTable(ctx, table.staging, &load.Table); err != nil {
			return nil, err
		}
		if layout, err = t.control.describe(ctx, table.staging); err == nil && layout == nil {
			err = fmt.Errorf("its staging table %s was dropped", table.staging)
		}
	} else if table.staged {
		err = t.control.exec(ctx, "CREATE TABLE "+table.destination()+" LIKE "+qualified(table.name))
		if err == nil && layout.nextID != "" {
			err = t.control.exec(ctx, "ALTER TABLE "+table.destination()+" AUTO_INCREMENT = "+layout.nextID)
		}
	}
	if err != nil {
		return nil, err
	}
	computed, err := t.matchColumns(ctx, table, load, layout)
	return append(notes, computed...), err
}

func (t *target) makeSchema(ctx context.Context, schema string) error {
	found, err := t.control.value(ctx, "SELECT 1 FROM information_schema.SCHEMATA WHERE SCHEMA_NAME = "+literal(schema))
	if err != nil || found != "" {
		return err
	}
	if err := t.control.exec(ctx, "CREATE DATABASE "+quote(schema)+" CHARACTER SET utf8mb4"); err != nil {
		return err
	}
	t.madeSchemas = append(t.madeSchemas, schema)
	return nil
}

func (t *target) matchColumns(ctx context.Context, table *targetTable, load *connectors.Load, layout *relation) (notes []string, err error) {
	domains := make([]codec.Domain, len(load.Columns))
	for i, wanted := range load.Columns {
		at := layout.columnIndex(wanted.Name)
		if at < 0 {
			return nil, fmt.Errorf("it has no column %s", wanted.Name)
		}
		col := layout.columns[at]
		if domains[i], err = t.domain(ctx, col); err != nil {
			return nil, err
		}
		if col.generated {
			notes = append(notes, fmt.Sprintf("%s.%s is computed by the target, not copied", load.Name, col.name))
		} else {
			table.columns, table.picks = append(table.columns, col), append(table.picks, i)
		}
	}
	if table.columns == nil {
		return nil, errors.New("the target computes every column that the source has")
	}
	table.insertInto, table.loadData = table.insertStart(), table.loadDataCommand()
	if load.Domains == nil {
		load.Domains = domains
	}
	return notes, nil
}

// beginInPlace starts the transaction that Publish commits.
func (t *target) beginInPlace(ctx context.Context, tables []*targetTable) (err error) {
	if t.inPlace, err = t.connect(ctx); err != nil {
		return err
	}
	statements := []string{"BEGIN"}
	if t.deferForeignKeys(tables) {
		statements = append(statements, "SET foreign_key_checks = 0")
	}
	for _, table := range tables {
		if table.replace {
			statements = append(statements, "DELETE FROM "+qualified(table.name))
		}
	}
	return t.inPlace.exec(ctx, statements...)
}
