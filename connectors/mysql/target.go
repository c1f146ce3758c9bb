package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/zeebo/xxh3"

	"github.com/penstock/penstock/connectors"
)

const (
	maxNameLength  = 64
	cleanUpTimeout = 2 * time.Minute
)

type target struct {
	*address
	options connectors.Options
	method  string
	// control holds the copy's locks, and runs its DDL.
	control *conn
	// inPlace, if set, holds the transaction in which existing tables change.
	inPlace *conn

	tables      []*targetTable
	foreignKeys []foreignKey
	// unchecked are the foreign keys that inPlace does not enforce as it goes.
	unchecked []foreignKey
	// madeSchemas are dropped again unless the copy is published.
	madeSchemas []string
	charsets    map[string]check
}

// targetTable is one table of a copy.
type targetTable struct {
	name, staging connectors.TableName
	load          *connectors.Load
	// existing is nil for a new table.
	existing *relation
	// staged says that the rows go to staging, which may now exist.
	staged  bool
	replace bool
	// columns are those that are loaded, and picks their places in a batch.
	columns []column
	picks   []int
	// insertInto starts an INSERT, and loadData is a whole command.
	insertInto string
	loadData   []byte
}

// destination is the table that loaders write to.
func (t *targetTable) destination() string {
	if t.staged {
		return qualified(t.staging)
	}
	return qualified(t.name)
}

// retired is the name of a replaced table between its swap and its drop.
func (t *targetTable) retired() string {
	name := t.staging
	name.Name += "_old"
	return qualified(name)
}

func openTarget(ctx context.Context, at connectors.Endpoint, options connectors.Options) (connectors.Target, error) {
	a, err := parseAddress(at)
	if err != nil {
		return nil, err
	}
	t := &target{address: a, options: options, charsets: make(map[string]check)}
	if t.control, err = a.connect(ctx); err != nil {
		return nil, err
	}
	if t.method, err = t.control.chooseMethod(options.Method); err != nil {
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
	found := make([]*connectors.Existing, len(names))
	for i, name := range names {
		table := &targetTable{name: t.resolve(name), staging: t.resolve(name).NewStaging()}
		if err := t.checkName(table.name); err != nil {
			return nil, err
		}
		if locked, err := t.control.lock(ctx, table.name); err != nil {
			return nil, err
		} else if !locked {
			return nil, connectors.Busy(name)
		}
		t.tables = append(t.tables, table)
		var err error
		if table.existing, err = t.control.describe(ctx, table.name); err == nil && table.existing != nil {
			found[i], err = t.inspect(ctx, table.existing)
		}
		if err != nil {
			return nil, fmt.Errorf("table %s: %w", name, err)
		}
	}
	return found, nil
}

func (t *target) checkName(name connectors.TableName) error {
	if t.confined && name.Schema != t.database {
		return fmt.Errorf("%s is in another database than the one that the node exposes; leave the schema out of --into", name)
	}
	for _, part := range []string{name.Schema, name.Name} {
		if length := utf8.RuneCountInString(part); length > maxNameLength {
			return connectors.Usagef("the name %q has %d characters, and MySQL allows %d; give a shorter one with --into", part, length, maxNameLength)
		}
		if strings.HasSuffix(part, " ") || strings.ContainsFunc(part, func(r rune) bool { return r == 0 || r > 0xffff }) {
			return connectors.Usagef("MySQL does not allow the name %q; give another with --into", part)
		}
	}
	if slices.ContainsFunc(t.tables, func(other *targetTable) bool { return t.control.identity(other.name) == t.control.identity(name) }) {
		return connectors.Usagef("two tables would both be %s on this server; tell them apart with --into", name)
	}
	return nil
}

// lock keeps other copies out of a table while the session lasts. It waits a
// little, since the server may not yet have seen the last copy's session end.
func (c *conn) lock(ctx context.Context, name connectors.TableName) (bool, error) {
	got, err := c.value(ctx, fmt.Sprintf("SELECT GET_LOCK('%s%016x', 1)", connectors.OwnPrefix, xxh3.HashString(c.identity(name))))
	return got == "1", err
}

func (t *target) inspect(ctx context.Context, r *relation) (*connectors.Existing, error) {
	if !isTable(r.kind) {
		return nil, connectors.Usagef("it is a %s, not a table; name another with --into", strings.ToLower(r.kind))
	}
	row, err := t.control.value(ctx, "SELECT 1 FROM "+qualified(r.name)+" LIMIT 1")
	if err != nil {
		return nil, err
	}
	existing := &connectors.Existing{HasRows: row != ""}
	for _, col := range r.columns {
		domain, err := t.domain(ctx, col)
		if err != nil {
			return nil, err
		}
		existing.Columns = append(existing.Columns, connectors.ExistingColumn{Name: col.name, Domain: domain, Required: col.required})
	}
	if t.foreignKeys == nil {
		if t.foreignKeys, err = t.control.listForeignKeys(ctx); err != nil {
			return nil, err
		}
	}
	existing.Cascades, err = t.cascades(ctx, r.name)
	return existing, err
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

// discard drops what was made and not published.
func (t *target) discard(ctx context.Context) error {
	if t.madeSchemas == nil && !slices.ContainsFunc(t.tables, func(table *targetTable) bool { return table.staged }) {
		return nil
	}
	if t.control.exec(ctx, "DO 0") != nil {
		c, err := t.connect(ctx)
		if err != nil {
			return err
		}
		t.control.close()
		t.control = c
	}
	for _, table := range t.tables {
		if !table.staged {
			continue
		}
		if err := t.control.exec(ctx, "DROP TABLE IF EXISTS "+table.destination()); err != nil {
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
