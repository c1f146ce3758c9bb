package sqlite

import (
	"slices"

	"github.com/ncruces/go-sqlite3"
)

// definition is a table or view as the file declares it.
type definition struct {
	name string
	// kind is table, view, virtual or shadow.
	kind    string
	strict  bool
	columns []columnDefinition
	// key holds indexes of columns, in the primary key's order.
	key []int
}

type columnDefinition struct {
	name string
	// declared has the column's affinity also outside a STRICT table.
	declared                       string
	notNull, hasDefault, generated bool
	// isRowid marks an INTEGER PRIMARY KEY, which numbers a NULL.
	isRowid bool
}

// define returns the definition of a table or view, or nil if there is none.
func (db *database) define(name string) (*definition, error) {
	var d *definition
	err := db.each("SELECT name, type, strict FROM pragma_table_list(?) WHERE schema = 'main'", func(row *sqlite3.Stmt) {
		d = &definition{name: row.ColumnText(0), kind: row.ColumnText(1), strict: row.ColumnBool(2)}
	}, name)
	if d == nil || err != nil {
		return nil, err
	}
	var keyPlaces []int
	err = db.each(`SELECT name, type, "notnull", upper(dflt_value) <> 'NULL', hidden, pk,
			pk AND NOT EXISTS (SELECT 1 FROM pragma_index_list(?1) WHERE origin = 'pk')
		FROM pragma_table_xinfo(?1) WHERE hidden <> 1 ORDER BY cid`, func(row *sqlite3.Stmt) {
		c := columnDefinition{
			name: row.ColumnText(0), declared: row.ColumnText(1), notNull: row.ColumnBool(2),
			hasDefault: row.ColumnBool(3), generated: row.ColumnBool(4), isRowid: row.ColumnBool(6),
		}
		if d.strict && c.declared == "ANY" {
			c.declared = ""
		}
		if keyPlaces = append(keyPlaces, row.ColumnInt(5)); row.ColumnBool(5) {
			d.key = append(d.key, len(d.columns))
		}
		d.columns = append(d.columns, c)
	}, name)
	slices.SortFunc(d.key, func(a, b int) int { return keyPlaces[a] - keyPlaces[b] })
	return d, err
}
