package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/semaphore"

	"github.com/penstock/penstock/connectors"
)

// The server cuts a longer name short, with no error.
const (
	longestName = 63
	nameLimit   = "PostgreSQL's 63 bytes"
)

// path is how a table's rows get to it.
type path uint8

const (
	// staged loads a table of its own, which is then renamed.
	staged path = iota
	// inPlace loads the table itself, in the transaction that publishes.
	inPlace
	// throughTemporary loads a temporary table. All of them are emptied into
	// their tables in one statement, so that foreign keys hold in any order.
	throughTemporary
)

type target struct {
	server     server
	options    connectors.Options
	refusesSQL bool
	// control holds the locks against other copies, and publishes.
	control       *conn
	defaultSchema string
	tables        []*table
	// links are the foreign keys of existing tables, and newLinks those that new ones must meet.
	links, newLinks []link
	// undo drops the schemas, types and sequences made for new tables, in reverse.
	undo []string
	// dropCrutches removes the indexes that only serve to delete parents.
	dropCrutches []string
	// builders counts the connections that may be opened to build indexes.
	builders *semaphore.Weighted
	// inTransaction says that all loading is part of control's transaction.
	inTransaction bool
	// oneLoader says that control does the loading too.
	oneLoader bool
	// journaled says that the user may make tables beside all those of the copy.
	journaled bool
	// needsClearing says that staging tables may have been committed.
	needsClearing bool
}

type table struct {
	// name has its schema. quoted and loadedInto are for SQL.
	name, staging      connectors.TableName
	quoted, loadedInto string
	relation
	columns []column
	load    *connectors.Load
	path    path
	// loaded names the columns that get values, and fields says how each is sent.
	loaded []string
	fields []field
	// matchOn, if set, is the key by which new rows update old ones.
	matchOn []string
	// left is the staging table of an earlier copy, if that is taken over.
	left string
	// canFreeze says that the table is still empty, and has one loader to itself.
	canFreeze bool

	// A staged table gets its judges before the load, its keys and indexes after
	// it, and the rest as it is published.
	judges, keys, indexes, links, numbering, lateDefaults []step
	nameIndexes, goOn                                     []string
	// constraints has the names that are taken, and ownNames each staging name and then its own.
	constraints, ownNames []string
}

// relation is what the catalog says of a table. Kind is empty if it is missing.
type relation struct {
	Kind      string
	HasSchema bool
	// Plain says that a table made LIKE it, with its indexes, is its equal.
	Plain               bool
	Readable, MayCreate bool
	Heirs               []string
	Checks              string
}

const relationsQuery = `
SELECT coalesce(relkind::text, ''), EXISTS (SELECT FROM pg_namespace WHERE nspname = t.schema),
	coalesce(relkind = 'r' AND relpersistence = 'p' AND relacl IS NULL AND reloptions IS NULL AND reltablespace = 0
		AND reloftype = 0 AND relreplident = 'd' AND pg_get_userbyid(relowner) = current_user
		AND NOT (relhastriggers OR relhasrules OR relrowsecurity OR relforcerowsecurity OR relispartition)
		AND relam = (SELECT oid FROM pg_am WHERE amname = current_setting('default_table_access_method'))
		AND has_schema_privilege(relnamespace, 'CREATE') AND obj_description(c.oid, 'pg_class') IS NULL
		AND NOT EXISTS (SELECT FROM pg_default_acl WHERE defaclrole = relowner AND defaclobjtype = 'r')
		AND NOT EXISTS (SELECT FROM pg_publication_tables WHERE (schemaname, tablename) = (t.schema, t.name))
		AND NOT EXISTS (SELECT FROM pg_subscription_rel WHERE srrelid = c.oid)
		AND NOT EXISTS (SELECT FROM pg_seclabel WHERE objoid = c.oid)
		AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND (attacl IS NOT NULL OR attoptions IS NOT NULL OR attstattarget > 0))
		AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND refobjid <> c.oid
			AND refclassid IN ('pg_class'::regclass, 'pg_extension'::regclass))
		AND NOT EXISTS (SELECT FROM pg_depend WHERE refclassid = 'pg_type'::regclass AND deptype <> 'i'
			AND refobjid IN (reltype, (SELECT typarray FROM pg_type WHERE oid = reltype)))
		AND NOT EXISTS (SELECT FROM pg_depend d WHERE refclassid = 'pg_class'::regclass AND refobjid = c.oid AND NOT (
			classid = 'pg_type'::regclass AND objid = reltype
			OR classid = 'pg_attrdef'::regclass AND objid IN (SELECT oid FROM pg_attrdef WHERE adrelid = c.oid)
			OR classid = 'pg_class'::regclass AND objid IN (c.oid, reltoastrelid)
			OR classid = 'pg_class'::regclass AND objid IN (SELECT indexrelid FROM pg_index WHERE indrelid = c.oid)
			OR classid = 'pg_constraint'::regclass AND objid IN (SELECT oid FROM pg_constraint
				WHERE conrelid = c.oid AND contype <> 'f' AND convalidated AND obj_description(oid, 'pg_constraint') IS NULL)))
		AND NOT EXISTS (SELECT FROM pg_index JOIN pg_class i ON i.oid = indexrelid WHERE indrelid = c.oid AND (indisclustered
			OR NOT indisvalid OR i.reltablespace <> 0 OR i.reloptions IS NOT NULL OR obj_description(i.oid, 'pg_class') IS NOT NULL)), false),
	coalesce(has_any_column_privilege(c.oid, 'SELECT'), false),
	coalesce((SELECT has_schema_privilege(oid, 'CREATE') FROM pg_namespace WHERE nspname = t.schema), true),
	ARRAY (SELECT DISTINCT CASE WHEN nspname = $3 THEN child.relname::text ELSE nspname || '.' || child.relname END
		FROM pg_class child JOIN pg_namespace n ON n.oid = child.relnamespace
		WHERE NOT child.relispartition AND child.oid = ANY (members[2:])),
	coalesce((SELECT string_agg(pg_get_constraintdef(oid), ', ' ORDER BY oid) FROM pg_constraint WHERE conrelid = c.oid AND contype = 'c'), '')
FROM unnest($1::text[], $2::text[]) WITH ORDINALITY t(schema, name, place)
LEFT JOIN pg_class c ON c.oid = to_regclass(format('%I.%I', t.schema, t.name)),
LATERAL (WITH RECURSIVE tree AS (SELECT c.oid UNION SELECT inhrelid FROM tree JOIN pg_inherits ON inhparent = tree.oid)
	SELECT array_agg(oid ORDER BY oid <> c.oid) AS members FROM tree) m
ORDER BY place`

func openTarget(ctx context.Context, at connectors.Endpoint, options connectors.Options) (connectors.Target, error) {
	server, err := newServer(at)
	if err != nil {
		return nil, err
	}
	server.tag = options.Tag
	t := &target{server: server, options: options, refusesSQL: at.RefusesSQL}
	if t.control, err = server.connect(ctx, append(loaderSettings, "SET jit = off", when(options.DryRun, "SET default_transaction_read_only = on"))...); err != nil {
		return nil, err
	} else if err := t.start(ctx); err != nil {
		t.control.close()
		return nil, err
	}
	return t, nil
}

func (t *target) Inspect(ctx context.Context, names []connectors.TableName) (_ []*connectors.Existing, err error) {
	var schemas, bare, quoted []string
	for _, name := range names {
		if name.Schema == "" {
			name.Schema = t.defaultSchema
		}
		if len(name.Name) > longestName || len(name.Schema) > longestName {
			return nil, connectors.LongName(name, "", nameLimit)
		}
		table := &table{name: name, staging: name.NewStaging(), quoted: qualified(name, "")}
		if slices.Contains(quoted, table.quoted) {
			return nil, connectors.Usagef("two tables would both be copied into %s; tell them apart with --into", name)
		}
		t.tables = append(t.tables, table)
		schemas, bare, quoted = append(schemas, name.Schema), append(bare, name.Name), append(quoted, table.quoted)
	}
	if err := t.lock(ctx); err != nil {
		return nil, err
	}
	relations, err := collect[relation](ctx, t.control, relationsQuery, schemas, bare, t.defaultSchema)
	if err != nil {
		return nil, err
	}
	columns, err := t.control.columnsOf(ctx, quoted)
	if err != nil {
		return nil, err
	}
	existing := make([]*connectors.Existing, len(names))
	for i, table := range t.tables {
		if table.relation, table.columns = relations[i], columns[i]; table.Kind == "" {
			continue
		} else if table.Kind != "r" && table.Kind != "p" {
			return nil, fmt.Errorf("%s exists, and is not a table; give another name with --into", names[i])
		}
		existing[i] = &connectors.Existing{Cascades: table.Heirs, Columns: []connectors.ExistingColumn{}}
		for _, c := range table.columns {
			existing[i].Columns = append(existing[i].Columns,
				connectors.ExistingColumn{Name: c.Name, Domain: c.domain(), Required: c.NotNull && !c.Defaulted})
		}
		for _, c := range table.columns {
			c.Table = 0
			existing[i].Definition += fmt.Sprint(c)
		}
		existing[i].Definition += table.Checks
		for _, key := range keyOf(table.columns) {
			existing[i].PrimaryKey = append(existing[i].PrimaryKey, table.columns[key].Name)
		}
		if !table.Readable {
			continue // Prepare will name the grant
		} else if existing[i].HasRows, err = t.control.hasRows(ctx, table.quoted); err != nil {
			return nil, err
		}
	}
	return existing, nil
}

func (c *conn) hasRows(ctx context.Context, table string) (has bool, err error) {
	err = c.QueryRow(ctx, "SELECT EXISTS (SELECT FROM "+table+")").Scan(&has)
	return has, explain(err)
}

func lockKey(schema, stagingPrefix string) int64 {
	return int64(xxh3.HashString(schema + stagingPrefix))
}

// lock keeps other copies out of the tables for as long as control lives. It
// waits a moment, since the server frees a killed copy's locks a little late.
func (t *target) lock(ctx context.Context) error {
	if t.options.DryRun {
		return nil
	}
	keys := make([]int64, len(t.tables))
	for i, table := range t.tables {
		keys[i] = lockKey(table.name.Schema, table.name.StagingPrefix())
	}
	for tries := 0; ; tries++ {
		busy, err := collect[struct{ Place int }](ctx, t.control,
			"SELECT place - 1 FROM unnest($1::bigint[]) WITH ORDINALITY t(key, place) WHERE NOT pg_try_advisory_lock(key)", keys)
		if err != nil || len(busy) == 0 {
			return err
		} else if tries == 10 {
			return connectors.Busy(t.tables[busy[0].Place].name)
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func (t *target) quotedNames() []string {
	quoted := make([]string, len(t.tables))
	for i, table := range t.tables {
		quoted[i] = table.quoted
	}
	return quoted
}

func (t *table) columnList() string { return connectors.QuoteAll(t.loaded, quote) }

func (t *table) loads(columns ...string) bool {
	return !slices.ContainsFunc(columns, func(name string) bool { return !slices.Contains(t.loaded, name) })
}

// published is the table that readers will see, by its name before the renaming.
func (t *table) published() string {
	if t.path == staged {
		return t.loadedInto
	}
	return t.quoted
}

// ownRows is an existing table, with its partitions but without its heirs.
func (t *table) ownRows() string { return when(t.Kind != "p", "ONLY ") + t.quoted }

// scope is the condition on the old rows that may go.
func (t *table) scope() string { return enclosed(cmp.Or(t.load.TargetWhere, "true")) }

func (t *target) Close() error {
	defer func() { t.control.close() }()
	if !t.needsClearing {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	if t.control.run(ctx, "ROLLBACK") != nil {
		t.control.close()
		again, err := t.server.connect(ctx)
		if err != nil {
			return err
		}
		t.control = again
	}
	var drops []string
	for _, table := range t.tables {
		if table.path == staged {
			drops = append(drops, "DROP TABLE IF EXISTS "+table.loadedInto+when(table.left != "", ", "+table.left))
		}
	}
	slices.Reverse(t.undo)
	staged, _ := connectors.Published(t.loads())
	for some := range slices.Chunk(drops, 100) { // within the server's limit on locks
		if err := t.control.run(ctx, some...); err != nil {
			return err
		}
	}
	if err := t.Record(ctx, staged, nil); err != nil {
		return err
	}
	return t.control.run(ctx, t.undo...)
}

func (t *target) Suspend() { t.control.close() }

func (t *target) loads() (loads []*connectors.Load) {
	for _, table := range t.tables {
		loads = append(loads, table.load)
	}
	return loads
}
