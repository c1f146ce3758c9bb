package mysql

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// An upsert loads a temporary table whose primary key has the target's collation,
// and so refuses a key that comes twice. From there an UPDATE and an INSERT
// merge the rows, and both fail on a collision with another unique key.

// merged is the temporary table's mark on a row that the target has.
const merged = connectors.OwnPrefix + "merged"

func (t *targetTable) upserts() bool { return t.load.Upsert && !t.staged }

// planUpsert returns the statement that makes the temporary table, and narrows the
// domains of keys that are too long for it.
func (t *targetTable) planUpsert() (string, error) {
	types, key := make([]columnType, len(t.columns)), make([]int, len(t.load.PrimaryKey))
	for i, c := range t.columns {
		types[i] = c.columnType
	}
	for i, column := range t.load.PrimaryKey {
		if key[i] = slices.Index(t.picks, column); key[i] < 0 {
			return "", fmt.Errorf("the target computes column %s, so rows cannot be matched on it; name others with --primary-key", t.load.Columns[column].Name)
		}
	}
	for _, i := range fitKey(types, key) {
		domain := &t.load.Domains[t.picks[i]]
		domain.Declared = fmt.Sprintf("%s, of which an upsert's key may have a length of %d", domain.Declared, types[i].length())
		if domain.Type.Kind != codec.JSON {
			domain.Type.Length = types[i].length()
		}
	}
	items := []string{merged + " BOOLEAN NOT NULL DEFAULT FALSE"}
	for i, c := range t.columns {
		if items = append(items, quote(c.name)+" "+types[i].String()); slices.Contains(key, i) {
			items[len(items)-1] += " NOT NULL"
		}
	}
	if items = append(items, "PRIMARY KEY ("+strings.Join(t.load.KeyNames(quote), ", ")+")"); t.load.Rejects {
		items = append(items, "KEY ("+merged+")") // since each batch is merged by itself
	}
	return "CREATE TEMPORARY TABLE " + t.destination() + " (" + strings.Join(items, ", ") + ") ENGINE = InnoDB ROW_FORMAT = DYNAMIC", nil
}

// merge moves the rows that have come since the last merge. It runs inside conn.during.
func (t *targetTable) merge(c *conn) error {
	var matches []string
	changes := []string{"s." + merged + " = TRUE"}
	for i, col := range t.columns {
		equal, inKey := "t."+quote(col.name)+" = s."+quote(col.name), slices.Contains(t.load.PrimaryKey, t.picks[i])
		if inKey {
			matches = append(matches, equal)
		}
		if !inKey || col.collation != "" { // text that is equal may be spelled otherwise
			changes = append(changes, equal)
		}
	}
	if err := t.checkOneMatch(c, strings.Join(matches, " AND ")); err != nil {
		return err
	}
	names := t.columnList(func(_ int, c column) string { return quote(c.name) })
	statements := []string{
		fmt.Sprintf("UPDATE %s s JOIN %s t ON %s SET %s WHERE s.%s = FALSE",
			t.destination(), qualified(t.name), strings.Join(matches, " AND "), strings.Join(changes, ", "), merged),
		fmt.Sprintf("INSERT INTO %s%s SELECT %s FROM %s WHERE %s = FALSE", qualified(t.name), names, strings.Trim(names, " ()"), t.destination(), merged),
	}
	if t.load.Rejects {
		statements = append(statements, fmt.Sprintf("UPDATE %s SET %s = TRUE WHERE %[2]s = FALSE", t.destination(), merged))
	}
	for _, sql := range statements {
		if err := c.store(sql); repeats(err) {
			return collision{err}
		} else if err != nil {
			return err
		}
	}
	return nil
}

// checkOneMatch refuses a row that would update several, as it could where the target's key is not unique.
func (t *targetTable) checkOneMatch(c *conn, matches string) error {
	key := t.load.KeyNames(strings.Clone)
	within := func(keys []connectors.IndexKey) bool {
		return keys != nil && !slices.ContainsFunc(keys, func(part connectors.IndexKey) bool { return !slices.Contains(key, part.Column) })
	}
	if within(t.existing.primaryKey) || slices.ContainsFunc(t.existing.indexes, func(x connectors.Index) bool { return x.Unique && within(x.Keys) }) {
		return nil
	}
	own := connectors.QuoteAll(key, func(name string) string { return "s." + quote(name) })
	rows, err := c.run(fmt.Sprintf("SELECT %s FROM %s s JOIN %s t ON %s WHERE s.%s = FALSE GROUP BY %[1]s HAVING COUNT(*) > 1 LIMIT 1",
		own, t.destination(), qualified(t.name), matches, merged))
	if len(rows) > 0 {
		return fmt.Errorf("it has several rows with %s = %s; choose a key that is unique there with --primary-key",
			strings.Join(key, ", "), connectors.Shown([]byte(strings.Join(rows[0], ", "))))
	}
	return err
}

// reworded explains a repeated key that came from the temporary table.
func (t *targetTable) reworded(err error) error {
	if _, merging := errors.AsType[collision](err); repeats(err) && t.upserts() && !merging {
		return fmt.Errorf("the source has a key (%s) twice, as the target compares it: %w", strings.Join(t.load.KeyNames(strings.Clone), ", "), t.named(err))
	}
	return t.named(err)
}

// collision is a row that is new or changed by its own key, and equal to another by some other.
type collision struct{ error }

func (c collision) Error() string {
	return "a row collides with another on a unique key: " + c.error.Error()
}
func (c collision) Unwrap() error { return c.error }
