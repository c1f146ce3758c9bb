package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/penstock/penstock/connectors"
)

// Advisory locks of two numbers start with one of these.
const (
	tagClass     = 0x70656e01
	journalClass = 0x70656e02
)

// tagged selects from the other sessions of this target, of this try or an earlier one.
func (t *target) tagged(columns string) string {
	return fmt.Sprintf(`SELECT %s FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE locktype = 'advisory' AND objsubid = 2
		AND (classid, objid) = (%d, %d) AND datname = current_database() AND usename = session_user AND pid <> pg_backend_pid()`,
		columns, tagClass, t.server.tag>>1)
}

// start ends the sessions of earlier tries, whose server may never have learnt that they were cut off.
func (t *target) start(ctx context.Context) (err error) {
	if t.defaultSchema, err = t.control.defaultSchema(ctx); err != nil || t.server.tag == 0 {
		return err
	} else if err := t.control.run(ctx, t.tagged("pg_terminate_backend(pid)")); !hasCode(err, notPermitted) { // as under SET ROLE
		return err
	}
	return nil
}

func (t *target) Working(ctx context.Context) bool {
	c, err := server{config: t.server.config}.connect(ctx)
	if err != nil {
		return hasCode(err, "53300")
	}
	defer c.close()
	busy, _ := collect[struct{ PID int }](ctx, c, t.tagged("pid")+" AND state = 'active' AND wait_event_type IS DISTINCT FROM 'Client'")
	return len(busy) > 0
}

func (t *target) journal(c *conn) connectors.SQLJournal {
	name := connectors.JournalName(t.server.config.User)
	query := func(ctx context.Context, sql string) (rows [][]string, err error) {
		results, err := c.PgConn().Exec(ctx, sql).ReadAll()
		for _, result := range results {
			for _, values := range result.Rows {
				row := make([]string, len(values))
				for i, value := range values {
					row[i] = string(value)
				}
				rows = append(rows, row)
			}
		}
		return rows, explain(err)
	}
	return connectors.SQLJournal{
		Resolve: func(name connectors.TableName) connectors.TableName {
			return connectors.TableName{Schema: cmp.Or(name.Schema, t.defaultSchema), Name: name.Name}
		},
		Table:   func(schema string) string { return onPath(schema, name) },
		Columns: `(id text COLLATE "C" PRIMARY KEY, name text NOT NULL, value text NOT NULL)`,
		Find: func(ctx context.Context) ([]string, error) {
			rows, err := query(ctx, "SELECT nspname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE relname = "+literal(name))
			return slices.Concat(rows...), err
		},
		Query: query, Literal: literal,
	}
}

func (t *target) Recall(ctx context.Context, tables []connectors.TableName) ([]connectors.Entry, error) {
	return t.journal(t.control).Recall(ctx, tables)
}

// Record is part of the transaction that publishes, if that is open.
func (t *target) Record(ctx context.Context, erase, put []connectors.Entry) error {
	own := !t.control.inTransaction()
	err := t.control.run(ctx, when(own, "BEGIN"), fmt.Sprintf("SELECT pg_advisory_xact_lock(%d, 0)", journalClass))
	if err == nil {
		err = t.journal(t.control).Record(ctx, erase, put, func(statements []string) error { return t.control.run(ctx, statements...) })
	}
	if err != nil || !own {
		return err
	}
	return t.control.run(ctx, "SET LOCAL synchronous_commit TO DEFAULT", "COMMIT")
}

type leftover struct {
	connectors.TableName
	Bytes int64
}

func (t *target) findLeftovers(ctx context.Context) ([]leftover, error) {
	found, err := collect[leftover](ctx, t.control, `SELECT nspname::text, relname::text, relpages::bigint * current_setting('block_size')::int
		FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
		WHERE relname LIKE $1 AND relkind = 'r' AND relpersistence <> 't' AND pg_has_role(relowner, 'USAGE') ORDER BY 1, 2`, `\_penstock\_%`)
	return slices.DeleteFunc(found, func(left leftover) bool { return connectors.StagingOf(left.Name) == "" }), err
}

func (t *target) Leftovers(ctx context.Context, remove bool) (all []connectors.Leftover, err error) {
	found, err := t.findLeftovers(ctx)
	for _, left := range found {
		name, one := qualified(left.TableName, ""), connectors.Leftover{Name: left.TableName.String(), Bytes: left.Bytes}
		key := lockKey(left.Schema, connectors.StagingOf(left.Name))
		if err := t.control.QueryRow(ctx, "SELECT NOT pg_try_advisory_lock($1::bigint)", key).Scan(&one.InUse); err != nil {
			return nil, explain(err)
		} else if !one.InUse {
			t.control.QueryRow(ctx, "SELECT pg_total_relation_size($1::text::regclass)", name).Scan(&one.Bytes) // unless it has just gone
			if err := t.control.run(ctx, when(remove, "DROP TABLE IF EXISTS "+name), fmt.Sprintf("SELECT pg_advisory_unlock((%d)::bigint)", key)); err != nil {
				return nil, err
			}
		}
		all = append(all, one)
	}
	return all, err
}

// clearLeftovers drops what earlier copies into the same tables have left, except what is taken over.
func (t *target) clearLeftovers(ctx context.Context) error {
	found, err := t.findLeftovers(ctx)
	if err != nil {
		return err
	}
	var drops []string
	var erase []connectors.Entry
	for _, table := range t.tables {
		own := slices.DeleteFunc(slices.Clone(found), func(left leftover) bool {
			return left.Schema != table.name.Schema || !strings.HasPrefix(left.Name, table.name.StagingPrefix())
		})
		if len(own) == 1 && table.load.Resume && !t.inTransaction {
			// Under a new name, it is out of reach of the copy that made it.
			table.left = onPath(table.name.Schema, table.staging.Name+"_left")
			drops = append(drops, "ALTER TABLE "+qualified(own[0].TableName, "")+" RENAME TO "+quote(table.staging.Name+"_left"))
			continue
		}
		for _, left := range own {
			drops = append(drops, "DROP TABLE IF EXISTS "+qualified(left.TableName, ""))
			erase = append(erase, connectors.Entry{Table: table.name, Key: connectors.StagedKey})
		}
	}
	if err := t.control.run(ctx, drops...); err != nil || erase == nil {
		return err
	}
	return t.Record(ctx, erase, nil)
}

// takeOver puts an earlier copy's rows in place of the new staging table, without what is added after a load.
func (t *target) takeOver(ctx context.Context, table *table) error {
	strips, err := collect[struct{ SQL string }](ctx, t.control, `
		SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname) FROM pg_constraint
			WHERE conrelid = $1::text::regclass AND (contype IN ('p', 'u', 'x') OR NOT convalidated)
		UNION ALL SELECT format('DROP INDEX IF EXISTS %s', indexrelid::regclass) FROM pg_index WHERE indrelid = $1::text::regclass`, table.left)
	var statements []string
	for _, strip := range strips {
		statements = append(statements, strip.SQL)
	}
	if err == nil {
		err = t.control.run(ctx, append(statements, "DROP TABLE "+table.loadedInto, "ALTER TABLE "+table.left+" RENAME TO "+quote(table.staging.Name))...)
	}
	if err != nil {
		return err
	}
	return explain(t.control.QueryRow(ctx, "SELECT count(*) FROM "+table.loadedInto).Scan(&table.load.Kept))
}
