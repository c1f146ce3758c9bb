package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	protocol "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// unfitKey is the codes of a foreign key that the server cannot have. The numbers are MySQL's:
// types that differ, a virtual column, a column that a check names, and no unique key.
var unfitKey = []uint16{
	protocol.ER_CANT_CREATE_TABLE, protocol.ER_CANNOT_ADD_FOREIGN, protocol.ER_FK_NO_INDEX_CHILD, protocol.ER_FK_NO_INDEX_PARENT,
	protocol.ER_FK_COLUMN_NOT_NULL, protocol.ER_FK_INCORRECT_OPTION, protocol.ER_FOREIGN_KEY_ON_PARTITIONED, protocol.ER_FK_CANNOT_OPEN_PARENT,
	protocol.ER_BLOB_KEY_WITHOUT_LENGTH, protocol.ER_TOO_LONG_KEY, errorColumnNotAllowed, 3780, 3733, 3823, 6125,
}

// errorColumnNotAllowed is MariaDB's code for a column that both a check and an action name.
const errorColumnNotAllowed = 1901

// link is a foreign key that the copy makes.
type link struct {
	connectors.ForeignKey
	child, parent *targetTable
}

// late says that the key must wait for the commit, which frees its parent's definition.
func (l *link) late() bool { return !l.parent.staged }

func linkParts(links []*link, published bool) (parts []part) {
	for _, l := range links {
		parent := l.parent.destination()
		if published {
			parent = qualified(l.parent.name)
		}
		parts = append(parts, part{"foreign key " + l.Name, "ADD CONSTRAINT " + quote(l.Name) + " " + l.Clause(parent, quote)})
	}
	return parts
}

// planLinks gives the new tables their foreign keys, and the types that keys need.
func (t *target) planLinks(planned []*targetTable) {
	var links []*link
	for _, table := range planned {
		table.plan.fitKey(table.load.PrimaryKey)
		for _, key := range table.load.ForeignKeys {
			l := &link{key, table, t.find(t.resolve(key.Parent))}
			l.simplify()
			table.links, links = append(table.links, l), append(links, l)
		}
	}
	for _, l := range links {
		if l.child.plan.fitKey(l.child.plan.columnIndexes(l.Columns)); l.parent.plan != nil {
			l.parent.plan.fitKey(l.parent.plan.columnIndexes(l.ParentColumns))
			l.followParent()
		}
	}
	// A parent may be a child too, so its type may change in turn.
	for round, changed := 0, true; changed && round <= len(links); round++ {
		changed = false
		for _, l := range links {
			changed = l.matchTypes() || changed
		}
	}
}

func (p *tablePlan) columnIndexes(names []string) (places []int) {
	for _, name := range names {
		places = append(places, p.columnIndex(name))
	}
	return places
}

// simplify drops what InnoDB's keys cannot do.
func (l *link) simplify() {
	var lost []string
	for _, action := range []*connectors.Action{&l.OnDelete, &l.OnUpdate} {
		if *action == connectors.SetDefault {
			*action, lost = "", append(lost, "SET DEFAULT")
		} else if *action == connectors.SetNull && slices.ContainsFunc(l.child.load.Columns, func(c connectors.Column) bool {
			return c.NotNull && slices.Contains(l.Columns, c.Name)
		}) {
			*action, lost = "", append(lost, "SET NULL on a NOT NULL column")
		}
	}
	if l.Deferrable {
		lost = append(lost, "DEFERRABLE")
	}
	if l.MatchFull && len(l.Columns) > 1 {
		lost = append(lost, "MATCH FULL")
	}
	if lost != nil {
		l.child.load.Note("foreign key %s is without %s, which InnoDB lacks", l.Name, strings.Join(slices.Compact(lost), " and "))
	}
}

// followParent puts the columns in the order of the parent's key, as InnoDB needs.
func (l *link) followParent() {
	for _, x := range append([]connectors.Index{indexOn(l.parent.load.KeyNames(strings.Clone)...)}, l.parent.load.Indexes...) {
		var own, theirs []string
		for _, key := range x.Keys {
			if at := slices.Index(l.ParentColumns, key.Column); at >= 0 {
				own, theirs = append(own, l.Columns[at]), append(theirs, key.Column)
			}
		}
		if len(theirs) == len(x.Keys) && len(theirs) == len(l.ParentColumns) {
			l.Columns, l.ParentColumns = own, theirs
			return
		}
	}
}

// matchTypes gives the child's columns the types of the parent's, which hold every
// value that has a parent. Strings may differ in length.
func (l *link) matchTypes() (changed bool) {
	parent := l.parent.existing
	if parent == nil {
		parent = l.parent.plan.layout()
	}
	isExact := func(t columnType) bool { return t.family().kind == codec.Int || t.family().kind == codec.Decimal }
	for i, at := range l.child.plan.columnIndexes(l.Columns) {
		own, theirs := &l.child.plan.types[at], parent.columns[parent.columnIndex(l.ParentColumns[i])].columnType
		switch sameKind := own.family().kind == theirs.family().kind; {
		case sameKind && own.isString() && theirs.isString():
			own.collation, changed = theirs.collation, changed || own.collation != theirs.collation
		case own.members != nil || theirs.members != nil || own.codecType() == theirs.codecType():
		case sameKind || isExact(*own) && isExact(theirs) || own.isString() && theirs.family().kind == codec.UUID:
			*own, changed = theirs, true
		}
	}
	return changed
}

// addLinks makes the foreign keys that are late, or the others. The server is told not to
// check rows, for which it would copy each table; they are among the unchecked keys.
func (t *target) addLinks(ctx context.Context, late bool) error {
	for _, table := range t.tables {
		links := slices.DeleteFunc(slices.Clone(table.links), func(l *link) bool { return l.late() != late })
		if len(links) == 0 {
			continue
		}
		name := table.destination()
		if late {
			name = qualified(table.name)
		}
		parts := linkParts(links, late)
		err := t.control.execUnchecked(ctx, table.plan.alter(name, parts...))
		if refused(err, unfitKey...) {
			err = nil
			for i := 0; i < len(parts) && err == nil; i++ {
				if err = t.control.execUnchecked(ctx, table.plan.alter(name, parts[i])); refused(err, unfitKey...) {
					table.load.Note("%s was left out, since the server refuses it: %v", parts[i].what, table.named(err))
					table.links, err = slices.DeleteFunc(table.links, func(l *link) bool { return l == links[i] }), nil
				}
			}
		}
		if err != nil {
			return fmt.Errorf("table %s: making its foreign keys, which --skip foreign-keys leaves out: %w", table.load.Name, table.named(err))
		}
	}
	return nil
}

// tie makes the new foreign keys, once, and adds them to those that have yet to be checked.
func (t *target) tie(ctx context.Context) error {
	if t.tied {
		return nil
	}
	t.tied = true
	if err := t.addLinks(ctx, false); err != nil {
		return err
	}
	for _, table := range t.tables {
		for _, l := range table.links {
			if key := l.ForeignKey; !key.NotValid {
				key.Parent = l.parent.name
				t.unchecked = append(t.unchecked, foreignKey{ForeignKey: key, child: table.name, sweepable: true})
			}
		}
	}
	return nil
}

// execUnchecked runs a statement that foreign keys neither stop nor follow.
func (c *conn) execUnchecked(ctx context.Context, sql string) error {
	if err := c.checkForeignKeys(ctx, false); err != nil {
		return err
	}
	return c.exec(ctx, sql)
}

func (c *conn) checkForeignKeys(ctx context.Context, on bool) error {
	if c.ignoresKeys != on {
		return nil
	}
	c.ignoresKeys = !on
	return c.exec(ctx, fmt.Sprint("SET foreign_key_checks = ", on))
}
