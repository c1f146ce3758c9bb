package sqlite

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/connectors/typemap"
)

// newTable is the schema of a table that a copy makes. SQLite cannot add a
// primary key, check or foreign key later, so only indexes wait for the rows.
type newTable struct {
	*connectors.Load
	name string
	// trial is an empty database, where SQLite says what it would take.
	trial *database
	// parts are its columns and constraints, and options follow them.
	parts, options []string
	indexes        []newIndex
	// sequence is the last number that its AUTOINCREMENT has given.
	sequence int64
}

var strictTypes = []string{"", "INT", "INTEGER", "REAL", "TEXT", "BLOB"}

// design settles all of the table but its foreign keys, and returns its definition.
func (t *newTable) design(claimName func(string) bool) (_ *definition, err error) {
	var details []detail
	strict, withoutRowid := true, false
	for i, c := range t.Columns {
		details = append(details, detailOf(c.Native))
		strict = strict && details[i].Strict && isNative(c) && slices.Contains(strictTypes, c.Native.Type)
		withoutRowid = withoutRowid || details[i].WithoutRowid && len(t.PrimaryKey) > 0
	}
	if !strict && slices.ContainsFunc(details, func(d detail) bool { return d.Strict }) {
		t.Note("it is no longer STRICT, as a column has another type")
	}
	var key []string
	for i, c := range t.Columns {
		declared := t.declare(i)
		if strict {
			declared = cmp.Or(declared, "ANY")
		}
		if t.isWholeKey(i) && sameName(declared, "INTEGER") && c.Type.Kind != codec.Int {
			withoutRowid = true // a rowid would take only integers
		}
		t.parts = append(t.parts, t.column(i, declared, details[i]))
		key = append(key, quote(c.Name)+t.collate(details[i].KeyCollation)+direction(details[i].KeyDescending))
		if c.Identity != nil && t.numbers(i, t.isWholeKey(i) && sameName(declared, "INTEGER") && !withoutRowid) && !details[i].Reuses {
			key[i], t.sequence = key[i]+" AUTOINCREMENT", max(c.Identity.Next, 1)-1
		}
	}
	columns := strings.Join(t.parts, ", ")
	if len(t.PrimaryKey) > 0 {
		t.parts = append(t.parts, "PRIMARY KEY ("+strings.Join(pick(key, t.PrimaryKey), ", ")+")")
	}
	if strict {
		t.options = append(t.options, " STRICT")
	}
	if withoutRowid {
		t.options = append(t.options, " WITHOUT ROWID")
	}
	t.addChecks(columns)

	if err := t.trial.Exec("BEGIN"); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, t.trial.Exec("ROLLBACK")) }()
	if err := t.trial.write(t.statement()); err != nil {
		return nil, err
	}
	for _, index := range t.Indexes {
		t.addIndex(index, claimName)
	}
	return t.trial.define(t.name)
}

func (t *newTable) isWholeKey(column int) bool { return slices.Equal(t.PrimaryKey, []int{column}) }

func (t *newTable) declare(column int) string {
	c := t.Columns[column]
	declared := typemap.Declare(typemap.SQLite, c)
	switch {
	case isNative(c):
		return c.Native.Type
	// Only this spelling is the rowid, which needs no index and numbers new rows.
	// An identity's Next shows that unsigned numbers have not outgrown it.
	case t.isWholeKey(column) && c.Type.Kind == codec.Int && (!c.Type.IsUint64() || c.Identity != nil && c.Identity.Next > 0):
		return "INTEGER"
	case c.Type.Kind == codec.Decimal && affinityOf(declared) == textAffinity:
		t.Note("%s may have more digits than SQLite's numbers, so it is stored, and sorts, as text", c.Name)
	}
	return declared
}

func (t *newTable) column(column int, declared string, more detail) string {
	c := t.Columns[column]
	part := strings.TrimSpace(quote(c.Name)+" "+typeSQL(declared)) + t.collate(more.Collation)
	if c.NotNull || slices.Contains(t.PrimaryKey, column) {
		part += " NOT NULL"
	}
	if c.Default != nil {
		// CREATE TABLE does not look up a default's functions.
		clause := " DEFAULT (" + c.Default.SQL + ")"
		if t.takes("the default of "+c.Name, "CREATE TABLE t (c"+clause+")", "SELECT ("+c.Default.SQL+")") {
			part += clause
		}
	}
	return part
}

// numbers reports whether an identity column will number new rows, and notes how it differs.
func (t *newTable) numbers(column int, isRowid bool) bool {
	switch c := t.Columns[column]; {
	case !isRowid:
		t.Note("%s does not number new rows, as in SQLite only an integer that is the whole primary key can", c.Name)
	case c.Identity.Step != 0 && c.Identity.Step != 1:
		t.Note("%s goes up by 1, as SQLite has no step of %d", c.Name, c.Identity.Step)
	}
	return isRowid
}

func (t *newTable) addChecks(columns string) {
	for _, check := range t.Checks {
		clause, what := named(check.Name)+"CHECK ("+check.Expr.SQL+")", "check "+cmp.Or(check.Name, check.Expr.SQL)
		if check.NotValid {
			t.Note("%s was left out, since its source does not vouch for the rows, and SQLite would hold them to it", what)
		} else if t.takes(what, fmt.Sprintf("CREATE TABLE %s (%s, %s)", quote(t.name), columns, clause)) {
			t.parts = append(t.parts, clause)
		}
	}
}

// addForeignKeys is called once the catalog defines all tables of the copy. It
// returns the keys that the rows must meet.
func (t *newTable) addForeignKeys(c *catalog) (vouched []connectors.ForeignKey, err error) {
	for _, key := range t.ForeignKeys {
		key.Parent = connectors.TableName{Name: flatName(key.Parent)}
		parent, err := c.define(key.Parent.Name)
		if err != nil {
			return nil, err
		}
		if parent == nil || !parent.isKey(parent.places(key.ParentColumns)) {
			t.Note("%s was left out, since it refers to no unique key, as SQLite's must", describeKey(key))
			continue
		}
		clause := named(key.Name) + key.Clause(quote(parent.name), quote)
		if key.Deferred {
			clause += " DEFERRABLE INITIALLY DEFERRED"
		} else if key.Deferrable {
			clause += " DEFERRABLE"
		}
		if key.MatchFull && len(key.Columns) > 1 {
			t.Note("%s is not MATCH FULL, which SQLite ignores", describeKey(key))
		}
		if t.parts = append(t.parts, clause); !key.NotValid {
			vouched = append(vouched, key)
		}
	}
	return vouched, nil
}

func (t *newTable) statement() string {
	return "CREATE TABLE " + quote(t.name) + " (\n  " + strings.Join(t.parts, ",\n  ") + "\n)" + strings.Join(t.options, ",")
}

// takes reports whether SQLite can compile the statements, and if not notes that what is left out.
func (t *newTable) takes(what string, statements ...string) bool {
	for _, statement := range statements {
		if err := t.trial.compiles(statement); err != nil {
			t.Note("%s was left out, since SQLite says: %s", what, reasonOf(err))
			return false
		}
	}
	return true
}

// collate leaves out a collation that only the source's own program has.
func (t *newTable) collate(collation string) string {
	clause := " COLLATE " + quote(collation)
	if collation == "" || !t.takes("collation "+collation, "SELECT '' = ''"+clause) {
		return ""
	}
	return clause
}

func named(constraint string) string {
	if constraint == "" {
		return ""
	}
	return "CONSTRAINT " + quote(constraint) + " "
}

func pick(all []string, places []int) (picked []string) {
	for _, place := range places {
		picked = append(picked, all[place])
	}
	return picked
}

// isNative reports whether a column is as a SQLite source would have read it.
func isNative(c connectors.Column) bool {
	return c.Native.System == system && slices.ContainsFunc(readings(c.Native.Type), func(r reading) bool { return r.Type == c.Type })
}
