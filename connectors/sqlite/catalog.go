package sqlite

import (
	"cmp"
	"slices"

	"github.com/ncruces/go-sqlite3"

	"github.com/penstock/penstock/connectors"
)

// catalog is the schema of a file, as of one transaction. Its maps have folded names.
type catalog struct {
	db *database
	// texts has the CREATE statement of each table and index, and triggers the
	// names of each table's triggers.
	texts    map[string]string
	triggers map[string][]string
	defined  map[string]*definition
}

// readCatalog scans sqlite_schema once, as it has no index.
func readCatalog(db *database) (*catalog, error) {
	c := &catalog{db, map[string]string{}, map[string][]string{}, map[string]*definition{}}
	return c, db.each("SELECT type, name, tbl_name, sql FROM sqlite_schema", func(row *sqlite3.Stmt) {
		if name, table := row.ColumnText(1), foldName(row.ColumnText(2)); row.ColumnText(0) == "trigger" {
			c.triggers[table] = append(c.triggers[table], name)
		} else {
			c.texts[foldName(name)] = row.ColumnText(3)
		}
	})
}

// define returns the definition of a table or view, or nil if there is none.
func (c *catalog) define(name string) (*definition, error) {
	name = foldName(name)
	text, exists := c.texts[name]
	if d := c.defined[name]; d != nil || !exists {
		return d, nil
	}
	d, err := c.db.define(name)
	if err == nil && d != nil && d.kind == "table" {
		d.clauses, err = d.parseClauses(text)
	}
	c.defined[name] = d
	return d, err
}

// foreignKeys returns those of a table, in the order of its text and with names
// as they are declared. Void names the parents of those that SQLite cannot
// enforce, as they refer to no unique key.
func (c *catalog) foreignKeys(d *definition) (keys []connectors.ForeignKey, void []string, err error) {
	var declared []connectors.ForeignKey
	err = c.db.each(`SELECT seq, "table", "from", "to", nullif(on_delete, 'NO ACTION'), nullif(on_update, 'NO ACTION')
		FROM pragma_foreign_key_list(?) ORDER BY id DESC, seq`, func(row *sqlite3.Stmt) {
		if row.ColumnInt(0) == 0 {
			var key connectors.ForeignKey
			if len(declared) < len(d.references) {
				key = d.references[len(declared)]
			}
			key.Parent.Name, key.OnDelete, key.OnUpdate = row.ColumnText(1), connectors.Action(row.ColumnText(4)), connectors.Action(row.ColumnText(5))
			declared = append(declared, key)
		}
		key := &declared[len(declared)-1]
		if key.Columns = append(key.Columns, row.ColumnText(2)); row.ColumnType(3) != sqlite3.NULL {
			key.ParentColumns = append(key.ParentColumns, row.ColumnText(3))
		}
	}, d.name)
	if err != nil {
		return nil, nil, err
	}
	for _, key := range declared {
		parent, err := c.define(key.Parent.Name)
		if err != nil {
			return nil, nil, err
		}
		parent = cmp.Or(parent, &definition{})
		columns := parent.key
		if key.ParentColumns != nil {
			columns = parent.places(key.ParentColumns)
		}
		if len(columns) != len(key.Columns) || !parent.isKey(columns) {
			void = append(void, key.Parent.Name)
			continue
		}
		key.Parent.Name, key.ParentColumns = parent.name, parent.names(columns)
		keys = append(keys, key)
	}
	return keys, slices.Compact(void), nil
}
