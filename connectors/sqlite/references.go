package sqlite

import (
	"errors"
	"fmt"

	"github.com/ncruces/go-sqlite3"
)

// references are the tables whose foreign keys a copy may break.
type references []reference

type reference struct {
	table string
	// orphans is how many rows lacked a parent before. Many programs never turn
	// foreign keys on, and their orphans are not the copy's fault.
	orphans int64
}

// findReferences is called before any table is changed.
func findReferences(db *database, loaded []*targetTable) (found references, err error) {
	replaced := map[string]bool{}
	for _, t := range loaded {
		if t.definition != nil {
			replaced[foldName(t.name)] = t.load.Replace
		}
	}
	children, err := db.names(`SELECT DISTINCT t.name FROM sqlite_schema t, pragma_foreign_key_list(t.name) WHERE t.type = 'table'`)
	if err != nil {
		return nil, err
	}
	for _, child := range children {
		emptied, affected := replaced[foldName(child)]
		err := db.each(`SELECT "table" FROM pragma_foreign_key_list(?)`, func(row *sqlite3.Stmt) {
			affected = affected || replaced[foldName(row.ColumnText(0))]
		}, child)
		if err != nil {
			return nil, err
		}
		if !affected {
			continue
		}
		orphans, _, err := countOrphans(db, child)
		switch {
		case errors.Is(err, sqlite3.ERROR): // a key that names no unique columns, which SQLite cannot enforce
		case err != nil:
			return nil, err
		case emptied:
			found = append(found, reference{child, 0})
		default:
			found = append(found, reference{child, orphans})
		}
	}
	return found, nil
}

func (rs references) check(db *database) error {
	for _, r := range rs {
		orphans, parent, err := countOrphans(db, r.table)
		if err != nil {
			return err
		}
		if orphans > r.orphans {
			return fmt.Errorf("the copy would break a foreign key: %d rows of table %s would refer to none of %s; "+
				"copy both tables together", orphans-r.orphans, r.table, parent)
		}
	}
	return nil
}

func countOrphans(db *database, table string) (orphans int64, parents string, err error) {
	err = db.each("SELECT count(*), group_concat(DISTINCT parent) FROM pragma_foreign_key_check(?)", func(row *sqlite3.Stmt) {
		orphans, parents = row.ColumnInt64(0), row.ColumnText(1)
	}, table)
	return orphans, parents, err
}
