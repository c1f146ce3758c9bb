package mysql

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/penstock/penstock/connectors"
)

const cleanUpTimeout = 2 * time.Minute

type target struct {
	*address
	options connectors.Options
	method  string
	// control holds the copy's locks, and runs its DDL.
	control *conn
	// inPlace, if set, holds the transaction in which existing tables change.
	inPlace *conn

	tables     []*targetTable
	identities map[string]*targetTable
	// foreignKeys are those that exist, and grants the user's. Each is read only if needed.
	foreignKeys []foreignKey
	grants      grants
	// unchecked are the foreign keys that the server has not enforced on the loaded rows.
	unchecked []foreignKey
	tied      bool
	// journaled says that the user may make tables beside all those of the copy.
	journaled bool
	// anchored says that it has begun to publish with receipts, and not ended.
	anchored bool
	// untidy says that it has published, but was cut off as it cleared up.
	untidy bool
	// leftovers are the hidden tables that were there under the copy's locks.
	leftovers []connectors.TableName
	// sessions counts those that have been tagged.
	sessions atomic.Int32
	// madeSchemas are dropped again unless the copy is published.
	madeSchemas []string
	// These keep what the server has said, by the name of a character set, a collation or a schema.
	charsets    map[string]check
	collations  map[string]bool
	constraints map[string]namespace
}

// targetTable is one table of a copy.
type targetTable struct {
	name, staging connectors.TableName
	// place is its index among the copy's tables.
	place int
	load  *connectors.Load
	// A table has either existing or a plan with links. Layout has the columns and checks of both.
	existing, layout *relation
	plan             *tablePlan
	links            []*link
	// staged says that the rows go to staging, which may now exist.
	staged bool
	// left is the staging table of an earlier copy, if that is taken over.
	left connectors.TableName
	// defersKeys says that it is loaded in place with foreign_key_checks off.
	defersKeys bool
	// columns are those that are loaded, and picks their places in a batch.
	columns []column
	picks   []int
	// insertInto starts an INSERT, and loadData is a whole command.
	insertInto string
	loadData   []byte
}

// destination is the table that loaders write to.
func (t *targetTable) destination() string {
	if t.staged || t.upserts() {
		return qualified(t.staging)
	}
	return qualified(t.name)
}

// spareSuffix ends the name of a replaced table between its swap and its drop, and
// that of the empty table on which a new one's indexes are tried.
const spareSuffix = "_old"

func (t *targetTable) spare() string {
	return qualified(connectors.TableName{Schema: t.staging.Schema, Name: t.staging.Name + spareSuffix})
}

// named puts the table's own name in a message from the server.
func (t *targetTable) named(err error) error {
	if refusal, ok := errors.AsType[*serverError](err); ok {
		refusal.message = strings.ReplaceAll(refusal.message, t.staging.Name, t.name.Name)
	}
	return err
}

// find returns nil for a table that is not in the copy.
func (t *target) find(name connectors.TableName) *targetTable {
	return t.identities[t.control.identity(name)]
}

func openTarget(ctx context.Context, at connectors.Endpoint, options connectors.Options) (connectors.Target, error) {
	a, err := parseAddress(at)
	if err != nil {
		return nil, err
	}
	t := &target{
		address: a, options: options, identities: map[string]*targetTable{},
		charsets: map[string]check{}, collations: map[string]bool{}, constraints: map[string]namespace{},
	}
	if t.control, err = a.connect(ctx); err != nil {
		return nil, err
	}
	if t.method, err = t.control.chooseMethod(options.Method); err == nil {
		err = t.evictEarlierTries(ctx)
	}
	if err != nil {
		t.control.close()
		return nil, err
	}
	return t, nil
}

func (s server) chooseMethod(asked string) (string, error) {
	switch {
	case asked == methodBulk && !s.bulk:
		return "", connectors.Usagef("--method bulk needs MariaDB's array binding, which this server lacks; use load-data or insert")
	case asked == methodLoadData && !s.localInfile:
		return "", connectors.Usagef("the server forbids LOAD DATA LOCAL; set its local_infile to ON, or leave out --method")
	case asked != "":
		return asked, nil
	case s.bulk:
		return methodBulk, nil
	case s.localInfile:
		return methodLoadData, nil
	}
	return methodInsert, nil
}

func (t *target) Inspect(ctx context.Context, names []connectors.TableName) ([]*connectors.Existing, error) {
	resolved := make([]connectors.TableName, len(names))
	for i, name := range names {
		if resolved[i] = t.resolve(name); t.confined && resolved[i].Schema != t.database {
			return nil, fmt.Errorf("%s is in another database than the one that the node exposes; leave the schema out of --into", name)
		} else if err := checkName(name, ""); err != nil {
			return nil, err
		} else if t.find(resolved[i]) != nil {
			return nil, connectors.Usagef("two tables would both be %s on this server; tell them apart with --into", name)
		}
		table := &targetTable{name: resolved[i], staging: resolved[i].NewStaging(), place: i}
		t.tables, t.identities[t.control.identity(table.name)] = append(t.tables, table), table
	}
	if err := t.lock(ctx); err != nil {
		return nil, err
	}
	if err := t.settleEarlierPublish(ctx, names); err != nil {
		return nil, err
	}
	relations, err := t.control.describe(ctx, resolved)
	found := make([]*connectors.Existing, len(names))
	for i, r := range relations {
		if t.tables[i].existing = r; r == nil {
			continue
		} else if found[i], err = t.inspect(ctx, r); err != nil {
			return nil, fmt.Errorf("table %s: %w", names[i], err)
		}
	}
	return found, err
}

// lock keeps other copies out of the tables while the session lasts. It waits a
// little, since the server may not yet have seen the last copy's session end.
func (t *target) lock(ctx context.Context) error {
	if t.options.DryRun {
		return nil
	}
	statements := make([]string, len(t.tables))
	for i, table := range t.tables {
		// After one that fails, those that were sent ahead do not wait.
		statements[i] = fmt.Sprintf("SELECT @locked := GET_LOCK('%s%016x', COALESCE(@locked, 1)) AND GET_LOCK(%s, 1)",
			connectors.OwnPrefix, xxh3.HashString(t.control.identity(table.name)), stagingLock(table.staging))
	}
	return t.control.queryEach(ctx, statements, func(i int, rows [][]string, err error) error {
		if err == nil && rows[0][0] != "1" {
			return connectors.Busy(t.plain(t.tables[i].name))
		}
		return err
	})
}

var nextNumber = regexp.MustCompile(`"next":\d+`)

func (t *target) inspect(ctx context.Context, r *relation) (*connectors.Existing, error) {
	if !isTable(r.kind) {
		return nil, connectors.Usagef("it is a %s, not a table; name another with --into", strings.ToLower(r.kind))
	}
	row, err := t.control.value(ctx, "SELECT 1 FROM "+qualified(r.name)+" LIMIT 1")
	if err != nil && (!denied(err) || !t.options.DryRun) { // which lists the missing grant
		return nil, err
	}
	existing := &connectors.Existing{HasRows: row != ""}
	definition, _ := json.Marshal([]any{r.described(t.plain).Columns, r.primaryKey, r.indexes, r.checks, r.comment, r.engine, r.partitioned})
	existing.Definition = nextNumber.ReplaceAllString(string(definition), "")
	for _, key := range r.primaryKey {
		existing.PrimaryKey = append(existing.PrimaryKey, key.Column)
	}
	for _, col := range r.columns {
		domain, err := t.domain(ctx, col)
		if err != nil {
			return nil, err
		}
		existing.Columns = append(existing.Columns, connectors.ExistingColumn{Name: col.name, Domain: domain, Required: col.required})
	}
	return existing, nil
}

func (t *target) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), cleanUpTimeout)
	defer cancel()
	if t.inPlace != nil {
		// The wait is so that the next copy finds no locks; closing rolls back too.
		t.inPlace.exec(ctx, "ROLLBACK")
		t.inPlace.close()
	}
	defer func() { t.control.close() }()
	return t.discard(ctx)
}

func (t *target) Suspend() {
	if t.control.close(); t.inPlace != nil {
		t.inPlace.close()
	}
}

func (t *target) loads() (loads []*connectors.Load) {
	for _, table := range t.tables {
		loads = append(loads, table.load)
	}
	return loads
}

// discard drops what was made and not published.
func (t *target) discard(ctx context.Context) error {
	if t.options.DryRun || t.madeSchemas == nil && !t.untidy && !t.anchored && !slices.ContainsFunc(t.tables, func(table *targetTable) bool { return table.staged }) {
		return nil
	}
	if t.control.exec(ctx, "DO 0") != nil {
		if err := t.reconnect(ctx); err != nil {
			return err
		}
	}
	if t.untidy {
		return t.tidy(ctx)
	}
	// A receipt that waits for its table to be renamed must go before that table does.
	if staged, _ := connectors.Published(t.loads()); t.journaled {
		if err := t.Record(ctx, staged, nil); err != nil && t.anchored {
			return err
		}
	}
	for _, table := range t.tables {
		if !table.staged {
			continue
		}
		names := table.destination()
		if table.plan != nil {
			names += ", " + table.spare()
		}
		if err := t.control.execUnchecked(ctx, "DROP TABLE IF EXISTS "+names); err != nil {
			return err
		}
		table.staged = false
	}
	for _, schema := range t.madeSchemas {
		used, err := t.control.value(ctx, "SELECT 1 FROM information_schema.TABLES WHERE TABLE_SCHEMA = "+literal(schema)+" LIMIT 1")
		if err == nil && used == "" {
			err = t.control.exec(ctx, "DROP DATABASE IF EXISTS "+quote(schema))
		}
		if err != nil {
			return err
		}
	}
	t.madeSchemas = nil
	return nil
}
