package sqlite

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/penstock/penstock/connectors"
)

// describe returns a table with its schema, but without the types of its
// columns, which depend on their values.
func (s *source) describe(name connectors.TableName, d *definition) (t connectors.Table, err error) {
	t = connectors.Table{Name: name, PrimaryKey: slices.Clone(d.key), Checks: d.checks}
	for i := range d.columns {
		column, err := s.describeColumn(d, i)
		if err != nil {
			return t, err
		}
		t.Columns = append(t.Columns, column)
	}
	s.Omit("triggers are not carried over", s.catalog.triggers[foldName(d.name)]...)
	if d.kind == "virtual" {
		s.Omit("virtual tables arrive as plain ones", d.name)
	}
	if d.kind != "table" {
		return t, nil
	}
	if d.resolves {
		s.Omit("the ON CONFLICT clauses of these tables are not carried over", d.name)
	}
	for _, index := range d.indexes {
		if index.origin != "pk" {
			described, err := s.describeIndex(d, index)
			if err != nil {
				return t, err
			}
			t.Indexes = append(t.Indexes, described)
		}
	}
	t.ForeignKeys, err = s.describeForeignKeys(d)
	return t, err
}

const ownCollations = "only SQLite keeps the collations of"

func (s *source) describeColumn(d *definition, place int) (column connectors.Column, err error) {
	c := d.columns[place]
	column = connectors.Column{Name: c.name, NotNull: c.notNull || slices.Contains(d.key, place)}
	more := detail{Collation: c.collation, Strict: d.strict, WithoutRowid: d.withoutRowid, Reuses: c.isRowid && !c.autoincrement}
	for _, index := range d.indexes {
		for _, key := range index.keys {
			if index.origin == "pk" && key.column == place {
				more.KeyCollation, more.KeyDescending = key.collation, key.descending
			}
		}
	}
	column.Native = connectors.Native{System: system, Type: c.declared, Detail: more.String()}
	if cmp.Or(more.Collation, more.KeyCollation) != "" {
		s.Omit(ownCollations, d.name+"."+c.name)
	}
	switch {
	case c.generated:
		s.Omit("generated columns arrive as plain ones, with their values", d.name+"."+c.name)
	case c.isRowid:
		column.Identity, err = s.identity(d.name, c)
	default:
		column.Default, err = parseDefault(c.defaultSQL)
	}
	return column, err
}

// identity follows https://sqlite.org/autoinc.html.
func (s *source) identity(table string, c columnDefinition) (*connectors.Identity, error) {
	last, err := s.db.number(fmt.Sprintf("SELECT max(%s) FROM %s", quote(c.name), quote(table)))
	if err == nil && c.autoincrement {
		var given int64
		given, err = s.db.number("SELECT seq FROM sqlite_sequence WHERE name = ?", table)
		last = max(last, given)
	}
	if last < 0 || last == math.MaxInt64 {
		return &connectors.Identity{}, err
	}
	return &connectors.Identity{Next: last + 1}, err
}

func (s *source) describeIndex(d *definition, from indexDefinition) (index connectors.Index, err error) {
	index = connectors.Index{Unique: from.unique, Constraint: from.origin == "u"}
	var expressions []*connectors.Expr
	if !index.Constraint {
		index.Name = from.name
		if expressions, index.Where, err = d.parseIndex(s.catalog.texts[foldName(from.name)]); err != nil || len(expressions) != len(from.keys) {
			return index, fmt.Errorf("the text of index %s cannot be read; make the index anew", from.name)
		}
	}
	collations := map[int]string{}
	for i, k := range from.keys {
		key := connectors.IndexKey{Descending: k.descending}
		if k.column < 0 {
			key.Expr = expressions[i]
		} else {
			key.Column = d.columns[k.column].name
		}
		if index.Keys = append(index.Keys, key); k.collation != "" {
			collations[i] = k.collation
		}
	}
	if len(collations) > 0 {
		index.Native = connectors.Native{System: system, Detail: detail{Collations: collations}.String()}
		s.Omit(ownCollations, "index "+from.name)
	}
	return index, nil
}

// describeForeignKeys looks at the rows, since SQLite enforces foreign keys
// only for the programs that ask for it.
func (s *source) describeForeignKeys(d *definition) ([]connectors.ForeignKey, error) {
	keys, void, err := s.catalog.foreignKeys(d)
	if err != nil {
		return nil, err
	}
	for _, parent := range void {
		s.Omit("foreign keys that refer to no unique key are not carried over", d.name+" to "+parent)
	}
	for i, key := range keys {
		if !slices.ContainsFunc(s.request.Tables, func(t connectors.TableName) bool { return t.Name == key.Parent.Name }) {
			continue
		}
		broken, err := s.db.number("SELECT EXISTS (SELECT 1" + orphansOf(d.name, key) + ")")
		if keys[i].NotValid = broken != 0 || err != nil; err != nil && !isSQLError(err) { // such as a collation that only its program has
			return nil, err
		} else if broken != 0 {
			s.Omit("rows without a parent already break the foreign keys of", d.name+" to "+key.Parent.Name)
		}
	}
	return keys, nil
}
