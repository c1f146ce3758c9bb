package sqlite

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"github.com/penstock/penstock/connectors"
)

// newIndex is an index, or a unique key, of a new table.
type newIndex struct {
	name, table string
	unique      bool
	// keys are its expressions, and where is the condition of a partial one.
	keys      []string
	where     string
	statement string
}

// addIndex needs the table to exist in the trial database.
func (t *newTable) addIndex(from connectors.Index, claimName func(string) bool) {
	index, collations := newIndex{table: t.name, unique: from.Unique}, detailOf(from.Native).Collations
	words, ordered := []string{t.name}, []string(nil)
	for i, key := range from.Keys {
		sql := quote(key.Column)
		if key.Expr != nil {
			sql = "(" + key.Expr.SQL + ")"
		} else if key.Prefix > 0 && from.Unique { // other indexes serve as well with all of the column
			sql = fmt.Sprintf("substr(%s, 1, %d)", sql, key.Prefix)
		}
		sql += t.collate(collations[i])
		index.keys, ordered, words = append(index.keys, sql), append(ordered, sql+direction(key.Descending)), append(words, cmp.Or(key.Column, "expr"))
	}
	verb, ending := "CREATE INDEX", "_idx"
	if from.Unique {
		verb, ending = "CREATE UNIQUE INDEX", "_key"
	}
	wish := from.Name
	if wish == "" || isReserved(wish) {
		wish = "_" + strings.Join(words, "_") + ending
		if !isReserved(wish[1:]) {
			wish = wish[1:]
		}
	}
	index.name = connectors.FreeName(wish, math.MaxInt, claimName)
	index.statement = fmt.Sprintf("%s %s ON %s (%s)", verb, quote(index.name), quote(t.name), strings.Join(ordered, ", "))
	if from.Where != nil {
		index.where = "(" + from.Where.SQL + ")"
		index.statement += " WHERE " + index.where
	}
	if t.takes("index "+wish, index.statement) && t.trial.write(index.statement) == nil {
		t.indexes = append(t.indexes, index)
	}
}

func direction(descending bool) string {
	if descending {
		return " DESC"
	}
	return ""
}

func (index newIndex) build(db *database) error {
	err := db.write(index.statement)
	if isSQLError(err) {
		return fmt.Errorf("index %s cannot be built from its rows: %s; leave it out with --skip indexes", index.name, reasonOf(err))
	} else if !errors.Is(err, sqlite3.CONSTRAINT) {
		return err
	}
	keys := strings.Join(index.keys, ", ")
	repeated, err := db.firstRow(fmt.Sprintf("SELECT %s FROM %s WHERE %s IS NOT NULL AND %s GROUP BY %[1]s HAVING count(*) > 1",
		keys, quote(index.table), strings.Join(index.keys, " IS NOT NULL AND "), cmp.Or(index.where, "1")), len(index.keys))
	return cmp.Or(err, fmt.Errorf("several rows have %s in unique key %s (%s); leave it out with --skip indexes, or set such rows aside with --max-rejects",
		repeated, index.name, keys))
}

// buildIndexes builds those that are not built yet: all of them, or only the unique ones.
func (t *newTable) buildIndexes(db *database, onlyUnique bool) error {
	waits := func(index newIndex) bool { return onlyUnique && !index.unique }
	for _, index := range t.indexes {
		if !waits(index) {
			if err := index.build(db); err != nil {
				return err
			}
		}
	}
	t.indexes = slices.DeleteFunc(t.indexes, func(index newIndex) bool { return !waits(index) })
	return nil
}
