package sqlite

import (
	"cmp"
	"slices"

	"github.com/ncruces/go-sqlite3"
)

// definition is a table or view as the file declares it.
type definition struct {
	name string
	// kind is table, view, virtual or shadow.
	kind                 string
	strict, withoutRowid bool
	columns              []columnDefinition
	// key holds indexes of columns, in the primary key's order.
	key     []int
	indexes []indexDefinition
	clauses
}

type columnDefinition struct {
	name string
	// declared has the column's affinity also outside a STRICT table.
	declared string
	// collation is empty for BINARY.
	collation, defaultSQL string
	notNull, generated    bool
	// isRowid marks an INTEGER PRIMARY KEY, which numbers a NULL.
	isRowid, autoincrement bool
}

type indexDefinition struct {
	// origin is pk or u for the index of a constraint, and otherwise c.
	name, origin    string
	unique, partial bool
	keys            []keyDefinition
}

type keyDefinition struct {
	// column is below 0 for an expression.
	column     int
	descending bool
	// collation is empty if it is the column's own.
	collation string
}

const binaryCollation = "BINARY"

// rowidNames name the rowid, unless they name a column.
var rowidNames = []string{"_ROWID_", "ROWID", "OID"}

// define returns what pragmas say of a table or view, or nil if there is none.
func (db *database) define(name string) (*definition, error) {
	var d *definition
	err := db.each("SELECT name, type, strict, wr FROM pragma_table_list(?) WHERE schema = 'main'", func(row *sqlite3.Stmt) {
		d = &definition{name: row.ColumnText(0), kind: row.ColumnText(1), strict: row.ColumnBool(2), withoutRowid: row.ColumnBool(3)}
	}, name)
	if d == nil || err != nil {
		return nil, err
	}
	var keyPlaces []int
	err = db.each(`SELECT name, type, "notnull", dflt_value, hidden, pk,
			pk AND NOT EXISTS (SELECT 1 FROM pragma_index_list(?1) WHERE origin = 'pk')
		FROM pragma_table_xinfo(?1) WHERE hidden <> 1 ORDER BY cid`, func(row *sqlite3.Stmt) {
		c := columnDefinition{
			name: row.ColumnText(0), declared: row.ColumnText(1), notNull: row.ColumnBool(2),
			defaultSQL: row.ColumnText(3), generated: row.ColumnBool(4), isRowid: row.ColumnBool(6),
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
	if err != nil || d.kind != "table" {
		return d, err
	}
	for i := range d.columns {
		c := &d.columns[i]
		if _, c.collation, _, _, c.autoincrement, err = db.TableColumnMetadata(mainSchema, d.name, c.name); err != nil {
			return nil, err
		} else if sameName(c.collation, binaryCollation) {
			c.collation = ""
		}
	}
	return d, db.defineIndexes(d)
}

func (db *database) defineIndexes(d *definition) error {
	return db.each(`SELECT k.seqno, i.name, i.origin, i."unique", i.partial, k.cid, k."desc", k.coll
		FROM pragma_index_list(?) i, pragma_index_xinfo(i.name) k WHERE k.key ORDER BY i.seq DESC, k.seqno`, func(row *sqlite3.Stmt) {
		if row.ColumnInt(0) == 0 {
			d.indexes = append(d.indexes, indexDefinition{
				name: row.ColumnText(1), origin: row.ColumnText(2), unique: row.ColumnBool(3), partial: row.ColumnBool(4),
			})
		}
		index, key := &d.indexes[len(d.indexes)-1], keyDefinition{row.ColumnInt(5), row.ColumnBool(6), row.ColumnText(7)}
		if key.column < 0 || sameName(key.collation, cmp.Or(d.columns[key.column].collation, binaryCollation)) {
			key.collation = ""
		}
		index.keys = append(index.keys, key)
	}, d.name)
}

// column returns the place of a column, or -1.
func (d *definition) column(name string) int {
	return slices.IndexFunc(d.columns, func(c columnDefinition) bool { return sameName(c.name, name) })
}

func (d *definition) places(names []string) (places []int) {
	for _, name := range names {
		places = append(places, d.column(name))
	}
	return places
}

func (d *definition) names(places []int) (names []string) {
	for _, place := range places {
		names = append(names, d.columns[place].name)
	}
	return names
}

// isKey reports whether columns, in any order, are those of a unique key that
// compares as they do.
func (d *definition) isKey(columns []int) bool {
	if len(columns) == 1 && columns[0] >= 0 && d.columns[columns[0]].isRowid {
		return true
	}
	other := func(k keyDefinition) bool {
		return k.column < 0 || k.collation != "" || !slices.Contains(columns, k.column)
	}
	return slices.ContainsFunc(d.indexes, func(index indexDefinition) bool {
		return index.unique && !index.partial && len(index.keys) == len(columns) && !slices.ContainsFunc(index.keys, other)
	})
}

// rowID names columns that tell the rows of a table apart.
func (d *definition) rowID() []string {
	if free := slices.IndexFunc(rowidNames, func(name string) bool { return d.column(name) < 0 }); free >= 0 && !d.withoutRowid {
		return []string{rowidNames[free]}
	}
	return d.names(d.key)
}
