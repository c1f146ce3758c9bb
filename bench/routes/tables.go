package main

import (
	"bufio"
	"fmt"
	"log"
	"path/filepath"
	"strings"

	"github.com/zeebo/xxh3"
)

// shape is a table to copy, and where its rows come from.
type shape struct{ name, source string }

func (l *lab) lineitem(rows int) shape {
	return shape{"lineitem", fmt.Sprintf("gen:lineitem?rows=%d", rows)}
}

// otherShapes each take about half as long as lineitem.
func (l *lab) otherShapes() (shapes []shape) {
	for _, s := range []struct {
		name  string
		share float64
	}{{"narrow", 1.5}, {"wide", 0.04}, {"text", 0.01}, {"blobs", 0.0005}} {
		shapes = append(shapes, shape{s.name, fmt.Sprintf("gen:%s?rows=%d", s.name, int(s.share*float64(l.rows)))})
	}
	if l.csv != "" {
		shapes = append(shapes, shape{strings.Split(filepath.Base(l.csv), ".")[0], must(filepath.Abs(l.csv))})
	}
	return shapes
}

// table is a shape that stands in every source as "t", with what the hand-made
// pipes must know of it.
type table struct {
	shape
	columns []column
	// key is the primary key's columns, or empty.
	key    string
	digest uint64
	// The statements with which Penstock makes it in MariaDB and SQLite.
	mariaDDL, sqliteDDL string
}

type column struct{ name, postgresType string }

// setUp loads a shape into PostgreSQL and, if asked, into MariaDB and t.csv too.
func (l *lab) setUp(s shape, everywhere bool) *table {
	log.Println("setting up", s.name)
	t := &table{shape: s}
	l.shell(`psql -X $PG_SRC -c 'DROP TABLE IF EXISTS t'; maria src -e 'DROP TABLE IF EXISTS t'; rm -f t.csv t.db
		penstock copy '` + s.source + `' $PG_SRC --into t --parallel 1; psql -X $PG_SRC -c 'VACUUM (FREEZE, ANALYZE) t'`)
	for line := range strings.Lines(l.shell(`psql -XAt $PG_SRC -c "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
		WHERE attrelid = 't'::regclass AND attnum > 0 ORDER BY attnum"`)) {
		name, postgresType, _ := strings.Cut(strings.TrimSpace(line), "|")
		t.columns = append(t.columns, column{name, postgresType})
	}
	t.key = l.shell(`psql -XAt $PG_SRC -c "SELECT substr(pg_get_constraintdef(oid), 13) FROM pg_constraint WHERE conrelid = 't'::regclass AND contype = 'p'"`)
	if t.digest = l.digest(t, "$PG_SRC"); everywhere {
		l.shell(`penstock copy $PG_SRC $MY_SRC t.csv t.db --parallel 1`)
		_, t.mariaDDL, _ = strings.Cut(l.shell(`maria src -Nr -e 'SHOW CREATE TABLE t'`), "\t")
		l.shell(`maria src -e 'ALTER TABLE t CONVERT TO CHARACTER SET utf8mb4 COLLATE utf8mb4_bin'`) // pgloader knows no NO PAD collation
		t.sqliteDDL = l.shell(`sqlite3 t.db '.schema t'; rm t.db`)
	}
	return t
}

// digest sums the hashes of a table's lines as CSV, in the types of the source.
func (l *lab) digest(t *table, endpoint string) (sum uint64) {
	script := "penstock copy " + endpoint + " - -t t"
	for _, c := range t.columns {
		if to := map[string]string{"boolean": "boolean", "timestamp with time zone": "timestamptz"}[c.postgresType]; to != "" {
			script += " --cast 't." + c.name + "=" + to + "'"
		}
	}
	var stderr strings.Builder
	command := l.command(script)
	command.Stderr = &stderr
	lines := bufio.NewScanner(must(command.StdoutPipe()))
	lines.Buffer(nil, 1<<30)
	check(command.Start())
	for lines.Scan() {
		sum += xxh3.Hash(lines.Bytes())
	}
	if command.Wait() != nil {
		panic(stderr.String())
	}
	return sum
}

// each lists the columns, passing those of the given PostgreSQL types through a
// format, in which %[1]s is the name.
func (t *table) each(plain string, formats map[string]string) string {
	var list []string
	for _, c := range t.columns {
		format, special := formats[c.postgresType]
		if !special {
			format = plain
		}
		if format != "" {
			list = append(list, fmt.Sprintf(format, c.name))
		}
	}
	return strings.Join(list, ", ")
}
