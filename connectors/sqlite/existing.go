package sqlite

import (
	"errors"
	"slices"

	"github.com/ncruces/go-sqlite3"

	"github.com/penstock/penstock/connectors"
)

// inspect describes the table, or returns nil if the file does not have it.
func (t *targetTable) inspect(c *catalog) (_ *connectors.Existing, err error) {
	if t.definition, err = c.define(t.name); err != nil {
		return nil, err
	} else if _, taken := c.texts[foldName(t.name)]; t.definition == nil && taken {
		return nil, errors.New("an index has that name; give the table another with --into")
	} else if t.definition == nil {
		return nil, nil
	}
	db, d := c.db, t.definition
	if d.kind != "table" {
		return nil, errors.New("it is a view, a virtual table or part of one, and cannot be loaded; name a table with --into")
	}
	existing := &connectors.Existing{PrimaryKey: d.names(d.key)}
	for _, c := range d.columns {
		if !c.generated {
			byDefault, _ := parseDefault(c.defaultSQL)
			s := newStorage(connectors.Column{Type: readings(c.declared)[0].Type}, c, d.strict, false)
			existing.Columns = append(existing.Columns, connectors.ExistingColumn{
				Name: c.name, Domain: s.domain(), Required: c.notNull && byDefault == nil && !c.isRowid,
			})
		}
	}
	if t.triggered = len(c.triggers[foldName(d.name)]) > 0; t.triggered {
		if existing.Cascades, err = cascades(db, d.name); err != nil {
			return nil, err
		}
	}
	hasRows, err := db.number("SELECT EXISTS (SELECT 1 FROM " + quote(d.name) + ")")
	existing.HasRows = hasRows != 0
	return existing, err
}

// cascades names the other tables that the triggers of a DELETE would change
// or delete from. Foreign keys are off, so they change none.
func cascades(db *database, table string) ([]string, error) {
	var written []string
	err := db.SetAuthorizer(func(action sqlite3.AuthorizerActionCode, name, _, _, _ string) sqlite3.AuthorizerReturnCode {
		if (action == sqlite3.AUTH_DELETE || action == sqlite3.AUTH_UPDATE) && name != table {
			written = append(written, name)
		}
		return sqlite3.AUTH_OK
	})
	if err != nil {
		return nil, err
	}
	if err := errors.Join(db.compiles("DELETE FROM "+quote(table)), db.SetAuthorizer(nil)); err != nil {
		return nil, err
	}
	// A virtual table that triggers keep up is an index, not data.
	tables, err := db.names("SELECT name FROM pragma_table_list WHERE type = 'table' ORDER BY name")
	return slices.DeleteFunc(tables, func(name string) bool { return isReserved(name) || !slices.Contains(written, name) }), err
}
