package mysql

import (
	"context"
	"fmt"
	"strings"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// Each session of a target holds a lock that is named for its tag and its number.
const mostTagged = 32

func (t *target) tagLock(n int32) string {
	return fmt.Sprintf("'%stag_%08x_%d'", connectors.OwnPrefix, t.options.Tag, n)
}

func (t *target) tag(ctx context.Context, c *conn) error {
	if n := t.sessions.Add(1) - 1; t.options.Tag != 0 && n < mostTagged {
		return c.exec(ctx, "DO GET_LOCK("+t.tagLock(n)+", 1)")
	}
	return nil
}

func (t *target) connect(ctx context.Context) (*conn, error) {
	c, err := t.address.connect(ctx)
	if err != nil {
		return nil, err
	} else if err := t.tag(ctx, c); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// holders is SQL for the ids of the tagged sessions.
func (t *target) holders() string {
	ids := make([]string, mostTagged)
	for n := range ids {
		ids[n] = "IS_USED_LOCK(" + t.tagLock(int32(n)) + ")"
	}
	return strings.Join(ids, ", ")
}

// evictEarlierTries ends their sessions, whose server may never have learnt that they were cut off.
func (t *target) evictEarlierTries(ctx context.Context) error {
	if t.options.Tag == 0 {
		return nil
	}
	rows, err := t.control.query(ctx, "SELECT "+t.holders())
	if err != nil {
		return err
	}
	for _, id := range rows[0] {
		if id != "" {
			t.control.exec(ctx, fmt.Sprint("KILL ", number(id))) // unless it has just ended
		}
	}
	return t.tag(ctx, t.control)
}

// reconnect replaces the control session. The server may still keep the old one, and its locks.
func (t *target) reconnect(ctx context.Context) error {
	c, err := t.connect(ctx)
	if err != nil {
		return err
	}
	old := t.control
	old.close()
	t.control = c
	// After a restart its id may be a stranger's, who holds no tag.
	if alive, _ := c.value(ctx, fmt.Sprintf("SELECT %d IN (%s)", old.id, t.holders())); alive == "1" && old.id != c.id {
		c.exec(ctx, fmt.Sprint("KILL ", old.id)) // unless it has just ended
	}
	return nil
}

func (t *target) Working(ctx context.Context) bool {
	c, err := t.address.connect(ctx)
	if err != nil {
		return refused(err)
	}
	defer c.close()
	busy, _ := c.value(ctx, "SELECT 1 FROM information_schema.PROCESSLIST WHERE COMMAND <> 'Sleep' AND ID IN ("+t.holders()+")")
	return busy != ""
}

// clearLeftovers drops what earlier copies into the same tables have left, except what is taken over.
func (t *target) clearLeftovers(ctx context.Context) error {
	own := map[*targetTable][]connectors.TableName{}
	for _, left := range t.leftovers {
		if table := t.owner(left); table != nil && !strings.HasSuffix(left.Name, spareSuffix) {
			own[table] = append(own[table], left)
		}
	}
	for table, names := range own {
		if len(names) == 1 && table.load.Resume && table.staged {
			if err := t.unlink(ctx, names[0]); err != nil {
				return err
			}
			table.left = names[0]
			continue
		}
		for _, left := range names {
			if err := t.dropLeftover(ctx, left); err != nil {
				return err
			}
		}
	}
	return nil
}

// unlink drops the foreign keys that a staging table got just before it was to be published.
func (t *target) unlink(ctx context.Context, left connectors.TableName) error {
	keys, err := t.control.query(ctx, "SELECT CONSTRAINT_NAME FROM information_schema.REFERENTIAL_CONSTRAINTS WHERE CONSTRAINT_SCHEMA = "+
		literal(left.Schema)+" AND TABLE_NAME = "+literal(left.Name))
	for _, key := range keys {
		if err == nil {
			err = t.control.exec(ctx, "ALTER TABLE "+qualified(left)+" DROP FOREIGN KEY "+quote(key[0]))
		}
	}
	return err
}

// takeOver puts an earlier copy's rows in place of the new staging table. Under
// a new name, they are out of reach of the copy that loaded them.
func (t *target) takeOver(ctx context.Context, table *targetTable) error {
	indexes := func(name string) string {
		return "(SELECT COUNT(*) FROM information_schema.STATISTICS WHERE TABLE_SCHEMA = " + literal(table.name.Schema) + " AND TABLE_NAME = " + literal(name) + ")"
	}
	if err := t.control.exec(ctx, "DROP TABLE IF EXISTS "+table.spare(),
		"RENAME TABLE "+table.destination()+" TO "+table.spare()+", "+qualified(table.left)+" TO "+table.destination()); err != nil {
		return err
	}
	rows, err := t.control.query(ctx, "SELECT COUNT(*), "+indexes(table.staging.Name)+" > "+indexes(table.staging.Name+spareSuffix)+" FROM "+table.destination())
	if err != nil {
		return err
	} else if table.load.Kept = number(rows[0][0]); rows[0][1] == "1" && table.plan != nil {
		table.plan.indexes = nil // one ALTER has built them all
	}
	return t.control.exec(ctx, "DROP TABLE "+table.spare())
}

// readback reads the rows that the copy would publish or, of an upsert, those that it has touched.
func (t *target) readback(table *targetTable) (rows connectors.Readback) {
	name, c := t.holder(table.name)
	read := &sourceTable{relation: &relation{name: table.name, kind: "VIEW"}, sql: name}
	for _, wanted := range table.load.Columns {
		col := table.layout.columns[table.layout.columnIndex(wanted.Name)]
		read.picked, rows.Types = append(read.picked, col), append(rows.Types, col.codecType())
	}
	if key := strings.Join(table.load.KeyNames(quote), ", "); table.upserts() {
		read.condition = "(" + key + ") IN (SELECT " + key + " FROM " + table.destination() + ")"
	}
	rows.Read = func(ctx context.Context, out *codec.Builder) error {
		r := reader{source: &source{tables: []*sourceTable{read}}, session: c}
		return r.Read(ctx, connectors.Chunk{}, out)
	}
	return rows
}
