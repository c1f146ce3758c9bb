package sqlite

import (
	"errors"
	"fmt"
	"slices"

	"github.com/penstock/penstock/connectors"
)

// sampleRows are always looked at, which spares most copies a second start.
const sampleRows = 2000

// sourceTable is a table, and how each of its columns is read.
type sourceTable struct {
	connectors.Table
	readings []reading
	notes    []string
}

// surveyTable describes a table by its declaration and its values: all of them
// if the request says so, and otherwise the first.
func surveyTable(db *database, name connectors.TableName, request connectors.Request) (*sourceTable, error) {
	d, err := db.define(name.Name)
	if err != nil {
		return nil, err
	}
	if d == nil || name.Schema != "" && name.Schema != mainSchema {
		return nil, errors.New("the database has no such table")
	}
	t := &sourceTable{Table: connectors.Table{Name: name, PrimaryKey: d.key}}
	candidates := make([][]reading, len(d.columns))
	for i, c := range d.columns {
		t.Columns = append(t.Columns, connectors.Column{Name: c.name, NotNull: c.notNull || slices.Contains(d.key, i)})
		if request.AsText(name, c.name) {
			candidates[i] = []reading{mixedReading}
		} else {
			candidates[i], t.Columns[i].Native = readings(c.declared), connectors.Native{System: system, Type: c.declared}
		}
	}

	limit := int64(sampleRows)
	if request.Survey {
		limit = noLimit
	}
	var scratch []byte
	err = db.scan(name.Name, limit, func(row []value) error {
		t.EstimatedRows++
		for i, v := range row {
			if v.class == 0 {
				t.allowNull(i)
			}
			candidates[i] = slices.DeleteFunc(candidates[i], func(r reading) bool {
				if r.mixed {
					return false
				}
				_, ok := r.decode(v, &scratch)
				return !ok
			})
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for i, c := range d.columns {
		t.choose(i, candidates[i][0], c.declared)
	}
	if t.EstimatedRows == limit {
		t.EstimatedRows = estimateRows(db, d)
	}
	return t, nil
}

// allowNull gives up a primary key that holds NULL, as only SQLite's can.
func (t *sourceTable) allowNull(column int) {
	t.Columns[column].NotNull = false
	if slices.Contains(t.PrimaryKey, column) {
		t.PrimaryKey = nil
		t.notes = append(t.notes, fmt.Sprintf("the primary key of %s is left out, because %s holds NULL", t.Name, t.Columns[column].Name))
	}
}

func (t *sourceTable) choose(column int, r reading, declared string) {
	c := &t.Columns[column]
	c.Type, t.readings = r.Type, append(t.readings, r)
	switch guessed, ok := guess(declared); {
	case c.Native.System == "":
	case r.mixed:
		t.notes = append(t.notes, fmt.Sprintf("%s.%s holds values of several types, which are text outside SQLite", t.Name, c.Name))
	case ok && guessed != r.Type:
		t.notes = append(t.notes, fmt.Sprintf("%s.%s holds values that are not %s, and is read as %s", t.Name, c.Name, declared, r.Type))
	}
}

// estimateRows reads no rows. It takes the span of the rowids if the file could
// hold as many, and otherwise the statistics. Either may be missing.
func estimateRows(db *database, d *definition) int64 {
	if d.kind != "table" {
		return 0
	}
	span, err := db.number(fmt.Sprintf(`SELECT span FROM pragma_page_count, pragma_page_size,
			(SELECT (SELECT max(_rowid_) FROM %s) - (SELECT min(_rowid_) FROM %[1]s) + 1 AS span)
		WHERE span < page_count * page_size / %d`, quote(d.name), len(d.columns)+5))
	if err == nil && span > 0 {
		return span
	}
	rows, _ := db.number("SELECT max(CAST(stat AS INTEGER)) FROM sqlite_stat1 WHERE tbl = ?", d.name)
	return rows
}
