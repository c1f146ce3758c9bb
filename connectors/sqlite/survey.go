package sqlite

import (
	"fmt"
	"slices"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// sampleRows are always looked at, which spares most copies a second start.
const sampleRows = 2000

// sourceTable is a table, and how each of its columns is read.
type sourceTable struct {
	connectors.Table
	rows     selection
	readings []reading
}

// survey gives the columns their types, by their declarations and their values:
// all of them if the request says so, and otherwise the first.
func (s *source) survey(t *sourceTable, d *definition) error {
	candidates := make([][]reading, len(t.Columns))
	for i, c := range t.Columns {
		if s.request.AsText(t.Name, c.Name) {
			candidates[i], t.Columns[i].Native = []reading{mixedReading}, connectors.Native{}
		} else {
			candidates[i] = readings(c.Native.Type)
		}
	}
	limit := s.limit()
	if !s.request.Survey && (limit == noLimit || limit > sampleRows) {
		limit = sampleRows
	}
	var scratch []byte
	err := s.db.scan(t.rows, limit, func(row []value) error {
		t.EstimatedRows++
		for i, v := range row {
			if v.class == 0 {
				s.allowNull(t, i)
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
		return err
	}
	for i := range t.Columns {
		s.choose(t, i, candidates[i][0], d.kind != "view")
	}
	if t.EstimatedRows == limit && limit != s.limit() {
		if t.EstimatedRows = s.request.Limit; t.EstimatedRows == 0 && s.request.Where == "" {
			t.EstimatedRows = estimateRows(s.db, d)
		}
	}
	return nil
}

// allowNull gives up a primary key that holds NULL, as only SQLite's can.
func (s *source) allowNull(t *sourceTable, column int) {
	t.Columns[column].NotNull = false
	if slices.Contains(t.PrimaryKey, column) {
		t.Indexes = append(t.Indexes, connectors.Index{Unique: true, Constraint: true})
		for _, name := range t.KeyNames(asIs) {
			index := &t.Indexes[len(t.Indexes)-1]
			index.Keys = append(index.Keys, connectors.IndexKey{Column: name})
		}
		t.PrimaryKey = nil
		s.Omit("primary keys that hold NULL become unique keys", t.Name.String())
	}
}

// choose settles how a column is read. Stored says that its values have been
// through its affinity, as those of a view or a query may not have.
func (s *source) choose(t *sourceTable, column int, r reading, stored bool) {
	c := &t.Columns[column]
	c.Type, t.readings = r.Type, append(t.readings, r)
	guessed, ok := guess(c.Native.Type)
	switch {
	case c.Native.System == "":
	case r.mixed:
		s.Omit("columns that hold values of several types are text outside SQLite", t.Name.String()+"."+c.Name)
	case ok && guessed != r.Type:
		s.Omit("columns whose values do not fit their declared types get others", fmt.Sprintf("%s.%s (%s as %s)", t.Name, c.Name, c.Native.Type, r.Type))
	}
	if plain := slices.Contains([]codec.Type{textType, int64Type, float64Type, bytesType}, r.Type); !stored && plain && (r.mixed || guessed.Kind != r.Kind) {
		c.Native.Type = ""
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
