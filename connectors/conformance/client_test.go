package conformance

import (
	"cmp"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// class says when two values are equal. Nothing here uses Penstock's own readers or text forms.
type class int

const (
	text class = iota
	bytes
	number
	float
	date
	clock
	moment
)

// client reaches a database through its own driver.
type client struct {
	store
	name string
	// server is a name and a version, and initial is its letter in builtin.hard.
	server, initial string
	// session starts each script, so that times are in UTC and a backslash is a character.
	session string
}

// clients returns a fresh database of each system.
func clients(t *testing.T) (all []client) {
	for _, system := range systems {
		if builtins[system.name] == nil {
			continue
		}
		c := client{store: system.open(t), name: system.name, initial: system.name[:1]}
		switch c.name {
		case "postgres":
			c.session = "SET TimeZone = UTC;"
		case "mariadb":
			c.session = "SET time_zone = '+00:00', sql_mode = 'STRICT_ALL_TABLES,ANSI_QUOTES,NO_BACKSLASH_ESCAPES';"
			if version := c.db.Query("SELECT version()")[0][0]; strings.Contains(version, "MariaDB") {
				c.server = "MariaDB " + version
			} else {
				c.server, c.initial = "MySQL "+version, "y"
			}
		}
		all = append(all, c)
	}
	return all
}

// builtins returns the types that this server has.
func (c client) builtins() []builtin {
	return slices.DeleteFunc(slices.Clone(builtins[c.name]), func(b builtin) bool { return !strings.HasPrefix(c.server, b.only) })
}

// sample is a table of a source. Its rows are numbered by one more column, id.
type sample struct {
	name    string
	columns []sampleColumn
	rows    int
	// key is SQL for the columns of the primary key, if there is one.
	key string
}

// sampleColumn has NULL in the rows past its values.
type sampleColumn struct {
	name string
	builtin
	notNull bool
}

func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func (c client) create(s sample) {
	parts := []string{"id int NOT NULL"}
	for _, column := range s.columns {
		parts = append(parts, quote(column.name)+" "+column.declared+map[bool]string{false: " NULL", true: " NOT NULL"}[column.notNull])
	}
	if s.key != "" {
		parts = append(parts, "PRIMARY KEY ("+s.key+")")
	}
	script := "CREATE TABLE " + quote(s.name) + " (" + strings.Join(parts, ", ") + ");BEGIN;"
	for row := range s.rows {
		script += fmt.Sprintf("INSERT INTO %s VALUES (%d", quote(s.name), row)
		for _, column := range s.columns {
			if row < len(column.values) {
				script += ", " + column.values[row]
			} else {
				script += ", NULL"
			}
		}
		script += ");"
	}
	c.db.Exec(c.session + script + "COMMIT")
}

// shown has the SQL that shows a class without loss, where the bare column does not.
var shown = map[string]map[class]string{
	"postgres": {float: "?::float8", bytes: "encode(?, 'hex')"},
	"mariadb": {float: "CAST(? AS double)", bytes: "lower(hex(?))",
		// A decimal that is too wide for the server is text, which + would make a float.
		number: "if(charset(?) = 'binary', concat(? + 0), ?)"},
	"sqlite": {float: "quote(?)", bytes: "lower(hex(?))", number: "iif(typeof(?) = 'real', 'real ' || quote(?), ?)"},
}

// read returns the values of a table in forms that are the same in every database.
func (c client) read(s sample) [][]string {
	selected := "id"
	for _, column := range s.columns {
		sql := cmp.Or(shown[c.name][column.class], "?")
		selected += strings.ReplaceAll(", CASE WHEN ? IS NULL THEN 0 ELSE 1 END, "+sql, "?", quote(column.name))
	}
	var rows [][]string
	for _, got := range c.db.Query(c.session + "SELECT " + selected + " FROM " + quote(s.name) + " ORDER BY id") {
		row := got[:1:1]
		for i, column := range s.columns {
			if row = append(row, "no value"); got[1+2*i] == "1" {
				row[i+1] = "=" + column.class.normal(got[2+2*i])
			}
		}
		rows = append(rows, row)
	}
	return rows
}

var (
	needless     = regexp.MustCompile(`(?:(\.\d*[1-9])0*|\.0*)?(?:\+00(?::00)?)?( BC)?$`)
	beforeChrist = regexp.MustCompile(`^(\d+)(.*) BC$`)
)

func (c class) normal(value string) string {
	switch c {
	case number:
		// A real stands for the shortest decimal that gives it, which is not always what SQLite prints.
		if digits, isReal := strings.CutPrefix(value, "real "); isReal {
			value = float.normal(digits)
		}
		if exact, ok := new(big.Rat).SetString(cmp.Or(map[string]string{"t": "1", "f": "0"}[value], value)); ok {
			return exact.RatString()
		}
	case float:
		if f, err := strconv.ParseFloat(strings.Trim(value, "'"), 64); err == nil || f != 0 { // SQLite shows infinity as a number out of range
			return strconv.FormatFloat(f, 'g', -1, 64)
		}
	case date, clock, moment:
		value = needless.ReplaceAllString(value, "$1$2")
		if parts := beforeChrist.FindStringSubmatch(value); parts != nil {
			year, _ := strconv.Atoi(parts[1])
			return fmt.Sprintf("%.4d%s", 1-year, parts[2])
		}
	}
	return value
}

// differences describes each value of a table that is not the same in two databases.
func differences(s sample, from, to client) (found []string) {
	want, got := from.read(s), to.read(s)
	if len(got) != s.rows || len(want) != s.rows {
		return []string{fmt.Sprintf("of %d rows, the source has %d and the target %d", s.rows, len(want), len(got))}
	}
	for row := range want {
		for i, column := range append([]sampleColumn{{name: "id"}}, s.columns...) {
			if got[row][i] != want[row][i] {
				found = append(found, fmt.Sprintf("table %s, row %d, column %s %s: %.90q became %.90q", s.name, row, column.name, column.declared, want[row][i], got[row][i]))
			}
		}
	}
	return found
}
