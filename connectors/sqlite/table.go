package sqlite

import (
	"fmt"

	"github.com/penstock/penstock/connectors"
)

// targetTable is a table that a copy loads.
type targetTable struct {
	// name is the table's name in the file, and number its place in the copy.
	name   string
	number int
	// definition is nil for a new table until it is designed, and made for one that exists.
	definition *definition
	made       *newTable
	triggered  bool
	load       *connectors.Load
	storages   []storage
	// targetWhere is the load's, ready for a statement.
	targetWhere string
	// tracked says that a temporary table tells its loaded rows from its old ones.
	tracked bool
	// kept is how many old rows of a triggered table stay as they are.
	kept int64
}

// flatName makes a schema part of its table's name, as in "sales.orders".
func flatName(name connectors.TableName) string {
	if name.Schema == mainSchema {
		return name.Name
	}
	return name.String()
}

func nameTables(names []connectors.TableName) ([]*targetTable, error) {
	var tables []*targetTable
	taken := map[string]connectors.TableName{}
	for i, name := range names {
		t := &targetTable{name: flatName(name), number: i}
		if isReserved(t.name) {
			return nil, connectors.Usagef("SQLite keeps names such as %s for itself; give another with --into", t.name)
		}
		if other, ok := taken[foldName(t.name)]; ok {
			return nil, connectors.Usagef("%s and %s would be one table in SQLite, which has no schemas and ignores letter case; "+
				"give one another name with --rename '%s=NAME', or with --into", other, name, name)
		}
		taken[foldName(t.name)], tables = name, append(tables, t)
	}
	return tables, nil
}

func (t *targetTable) wrap(err error) error { return fmt.Errorf("table %s: %w", t.name, err) }

// temporary names, for SQL, one of the table's companions that last only as long as the connection.
func (t *targetTable) temporary(purpose string) string {
	return fmt.Sprint(connectors.OwnPrefix, purpose, "_", t.number)
}

// checkColumnNames refuses columns that SQLite cannot tell apart.
func (t *targetTable) checkColumnNames() error {
	taken := map[string]string{}
	for _, c := range t.load.Columns {
		if other, ok := taken[foldName(c.Name)]; ok {
			return connectors.Usagef("%s and %s would be one column in SQLite, which ignores letter case; give one another name with --rename '%s.%s=NAME'",
				other, c.Name, t.load.Name.Name, c.Name)
		}
		taken[foldName(c.Name)] = c.Name
	}
	return nil
}

// setDomains sets those of an existing table anew, now that the source's types are known.
func (t *targetTable) setDomains(utf16 bool) error {
	t.load.Domains = nil
	for _, from := range t.load.Columns {
		to := t.definition.column(from.Name)
		if to < 0 {
			return fmt.Errorf("it has no column %s", from.Name)
		}
		s := newStorage(from, t.definition.columns[to], t.definition.strict, utf16)
		t.storages, t.load.Domains = append(t.storages, s), append(t.load.Domains, s.domain())
	}
	return nil
}

func (t *targetTable) create(db *database) error {
	if err := db.write(t.made.statement()); err != nil {
		return err
	}
	if t.made.sequence > 0 {
		if err := db.write(fmt.Sprintf("INSERT INTO sqlite_sequence VALUES (%s, %d)", quoteText(t.name), t.made.sequence)); err != nil {
			return err
		}
	}
	if t.load.Rejects {
		return t.made.buildIndexes(db, true)
	}
	return nil
}

// deletion is the statement that removes the rows that are replaced.
func (t *targetTable) deletion() string {
	if t.targetWhere == "" {
		return "DELETE FROM " + quote(t.name)
	}
	return "DELETE FROM " + quote(t.name) + " WHERE (" + t.targetWhere + ")"
}

// makeRoom readies an existing table for its rows.
func (t *targetTable) makeRoom(db *database) (err error) {
	if t.triggered {
		if t.kept, err = t.count(db); err != nil {
			return err
		}
	}
	if t.load.Replace {
		if err := db.write(t.deletion()); err != nil {
			return err
		}
		if t.kept -= db.Changes(); t.targetWhere == "" {
			t.kept = 0
		}
	}
	if t.upserts() {
		return t.prepareUpsert(db)
	} else if t.tracked {
		return t.trackInserts(db)
	}
	return nil
}

func (t *targetTable) count(db *database) (int64, error) {
	return db.number("SELECT count(*) FROM " + quote(t.name))
}

// reconcile makes sure that triggers have neither lost nor added rows.
func (t *targetTable) reconcile(db *database) error {
	if !t.triggered && !t.load.MustHoldOnlyItsRows() {
		return nil
	}
	rows, err := t.count(db)
	if err != nil {
		return t.wrap(err)
	}
	return t.load.CheckHolds(rows, t.kept+t.load.Rows)
}
