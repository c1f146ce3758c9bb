package mysql

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/penstock/penstock/connectors"
)

// pendingKey is that of a receipt that counts only once its staging table has been renamed.
const pendingKey = connectors.StagedKey + "pending"

type pending struct{ Staging, Key, Value string }

func (t *target) journal() connectors.SQLJournal {
	name := connectors.JournalName(t.user)
	return connectors.SQLJournal{
		Resolve: t.resolve,
		Table:   func(schema string) string { return qualified(connectors.TableName{Schema: schema, Name: name}) },
		Columns: "(id varchar(120) CHARACTER SET ascii PRIMARY KEY, name text NOT NULL, value longtext NOT NULL) ENGINE = InnoDB CHARACTER SET utf8mb4",
		Find: func(ctx context.Context) ([]string, error) {
			rows, err := t.control.query(ctx, "SELECT TABLE_SCHEMA FROM information_schema.TABLES WHERE TABLE_NAME = "+literal(name)+t.within())
			return slices.Concat(rows...), err
		},
		Query: func(ctx context.Context, sql string) ([][]string, error) { return t.control.query(ctx, sql) }, Literal: literal,
	}
}

// within keeps a look at the catalog to the database that a node exposes.
func (t *target) within() string {
	if t.confined {
		return " AND TABLE_SCHEMA = DATABASE()"
	}
	return ""
}

// Recall shows a pending receipt as what it has become.
func (t *target) Recall(ctx context.Context, tables []connectors.TableName) ([]connectors.Entry, error) {
	entries, err := t.journal().Recall(ctx, tables)
	for i, e := range entries {
		var p pending
		if e.Key != pendingKey || json.Unmarshal([]byte(e.Value), &p) != nil || p.Key == "" {
			continue
		}
		there, err := t.control.value(ctx, "SELECT 1 FROM information_schema.TABLES WHERE TABLE_SCHEMA = "+
			literal(t.resolve(e.Table).Schema)+" AND TABLE_NAME = "+literal(p.Staging))
		if err != nil {
			return nil, err
		} else if there == "" {
			entries[i].Key, entries[i].Value = p.Key, p.Value
		}
	}
	return entries, err
}

func (t *target) Record(ctx context.Context, erase, put []connectors.Entry) error {
	const lock = "'" + connectors.OwnPrefix + "journal'"
	if got, err := t.control.value(ctx, "SELECT GET_LOCK("+lock+", "+lockWaitSeconds+")"); err != nil {
		return err
	} else if got != "1" {
		return connectors.Transient(fmt.Errorf("another copy has held the lock %s for a minute", lock))
	}
	defer t.control.exec(ctx, "DO RELEASE_LOCK("+lock+")")
	erase = slices.Clone(erase)
	for _, e := range slices.Concat(erase, put) {
		if !strings.HasPrefix(e.Key, connectors.StagedKey) { // a receipt, which may still be spelled as pending
			erase = append(erase, connectors.Entry{Table: e.Table, Key: pendingKey})
		}
	}
	return t.journal().Record(ctx, erase, put, func(statements []string) error {
		// A stricter level would lock gaps, and so hold up the loaders of other copies.
		err := t.control.exec(ctx, slices.Concat([]string{"SET TRANSACTION ISOLATION LEVEL READ COMMITTED", "BEGIN"}, statements, []string{"COMMIT"})...)
		if refused(err, errorNeedsRowLog) {
			err = t.control.exec(ctx, slices.Concat([]string{"ROLLBACK", "BEGIN"}, statements, []string{"COMMIT"})...)
		}
		if err != nil {
			t.control.exec(ctx, "ROLLBACK")
		}
		return err
	})
}

// errorNeedsRowLog is the code for READ COMMITTED under binlog_format = STATEMENT.
const errorNeedsRowLog = 1665

// writeReceipts readies them to appear with the RENAME and the COMMIT. The pending
// entry of a table that changes in place only keeps the journal from being dropped.
func (t *target) writeReceipts(ctx context.Context) error {
	var waiting []connectors.Entry
	var inserts []string
	for _, table := range t.tables {
		receipt, p := table.load.Receipt, pending{}
		if receipt == nil {
			continue
		} else if table.staged {
			p = pending{table.staging.Name, receipt.Key, receipt.Value}
		} else {
			inserts = append(inserts, "REPLACE"+strings.TrimPrefix(t.journal().Insert(*receipt), "INSERT"))
		}
		value, _ := json.Marshal(p) // only strings
		waiting = append(waiting, connectors.Entry{Table: table.name, Key: pendingKey, Value: string(value)})
	}
	if waiting == nil {
		return nil
	}
	t.anchored = true
	if err := t.Record(ctx, nil, waiting); err != nil || inserts == nil {
		return err
	}
	return t.inPlace.exec(ctx, inserts...)
}

// settleEarlierPublish ends what a copy that died as it published has left of these tables.
func (t *target) settleEarlierPublish(ctx context.Context, tables []connectors.TableName) error {
	if t.options.DryRun {
		return nil
	}
	raw, err := t.journal().Recall(ctx, tables)
	if err != nil {
		return err
	}
	var erase, put []connectors.Entry
	for _, e := range raw {
		if e.Key == pendingKey {
			erase = append(erase, e)
		}
	}
	if t.leftovers, err = t.findLeftovers(ctx); err != nil {
		return err
	}
	for _, left := range t.leftovers {
		if strings.HasSuffix(left.Name, spareSuffix) && t.owner(left) != nil {
			if err := t.dropLeftover(ctx, left); err != nil {
				return err
			}
		}
	}
	if erase == nil {
		return nil
	}
	entries, err := t.Recall(ctx, tables)
	for i, e := range entries {
		if !slices.Contains(raw, e) {
			erase, put = append(erase, connectors.Entry{Table: e.Table, Key: connectors.StagedKey}), append(put, entries[i])
		}
	}
	if err != nil {
		return err
	}
	return t.Record(ctx, erase, put)
}

func (t *target) findLeftovers(ctx context.Context) (found []connectors.TableName, err error) {
	rows, err := t.control.query(ctx, "SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.TABLES WHERE LOCATE('"+
		connectors.OwnPrefix+"', TABLE_NAME) = 1"+t.within()+" ORDER BY 1, 2")
	for _, row := range rows {
		if connectors.StagingOf(row[1]) != "" {
			found = append(found, connectors.TableName{Schema: row[0], Name: row[1]})
		}
	}
	return found, err
}

// owner returns the table of this copy that a hidden one stands for, or nil.
func (t *target) owner(left connectors.TableName) *targetTable {
	for _, table := range t.tables {
		if strings.HasPrefix(left.Name, table.name.StagingPrefix()) && t.same(left, connectors.TableName{Schema: table.name.Schema, Name: left.Name}) {
			return table
		}
	}
	return nil
}

// stagingLock is held by the copy that a hidden table belongs to.
func stagingLock(staging connectors.TableName) string {
	return fmt.Sprintf("'%s%016x'", connectors.StagingOf(staging.Name), xxh3.HashString(strings.ToLower(staging.Schema)))
}

func (t *target) dropLeftover(ctx context.Context, left connectors.TableName) error {
	// Staging tables may refer to each other, but a table that refers to a replaced one is the user's.
	if err := t.control.checkForeignKeys(ctx, strings.HasSuffix(left.Name, spareSuffix)); err != nil {
		return err
	}
	// A user who may not drop it did not make it either.
	if err := t.control.exec(ctx, "DROP TABLE IF EXISTS "+qualified(left)); !denied(err) {
		return err
	}
	return nil
}

func (t *target) Leftovers(ctx context.Context, remove bool) (all []connectors.Leftover, err error) {
	found, err := t.findLeftovers(ctx)
	if err != nil {
		return nil, err
	}
	entries, err := t.journal().Recall(ctx, nil)
	for _, left := range found {
		rows, err := t.control.query(ctx, fmt.Sprintf("SELECT GET_LOCK(%s, 0), (SELECT DATA_LENGTH + INDEX_LENGTH FROM information_schema.TABLES "+
			"WHERE TABLE_SCHEMA = %s AND TABLE_NAME = %s)", stagingLock(left), literal(left.Schema), literal(left.Name)))
		if err != nil {
			return nil, err
		}
		one := connectors.Leftover{Name: left.String(), Bytes: number(rows[0][1]), InUse: rows[0][0] != "1"}
		if all = append(all, one); !remove || one.InUse {
			continue
		}
		for _, e := range entries { // without its table, it would count
			if e.Key == pendingKey && strings.Contains(e.Value, `"`+left.Name+`"`) && err == nil {
				err = t.Record(ctx, []connectors.Entry{e}, nil)
			}
		}
		if err == nil {
			err = t.dropLeftover(ctx, left)
		}
		if err != nil {
			return nil, err
		}
	}
	return all, err
}
