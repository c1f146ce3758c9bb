package main

import (
	"fmt"
	"runtime"
	"strings"
)

// contender is a script that leaves table t, with its key and statistics, in
// each target. What prepare does is not timed.
type contender struct {
	name, prepare, script string
	// packaged marks a tool that is shown, but sets no target.
	packaged bool
}

// route is a way from a source to targets. Must and goal are ratios to the first peer.
type route struct {
	name       string
	must, goal float64
	penstock   string
	targets    []string
	peers      []contender
}

// half is one end of a hand-made pipe, whose rows are COPY's text.
type half struct{ prepare, script string }

const (
	psql = "psql -Xq -v ON_ERROR_STOP=1 "
	// A CSV file has no key or types, so Penstock is given them in this way too.
	emptyTable = "pg_dump $PG_SRC -t t --schema-only | " + psql + "$PG_DST"
)

func (t *table) intoPostgres(options string) half {
	h := half{"pg_dump $PG_SRC -t t --section pre-data | " + psql + "$PG_DST", psql + `$PG_DST -c "COPY t FROM STDIN ` + options + `"`}
	if t.key != "" {
		h.script += ` -c "SET maintenance_work_mem = '256MB'" -c "ALTER TABLE t ADD PRIMARY KEY ` + t.key + `"`
	}
	h.script += " -c 'ANALYZE t'"
	return h
}

// fromPostgres spells values so that MariaDB and SQLite can read them.
func (t *table) fromPostgres(options string) string {
	return psql + `$PG_SRC -c "COPY (SELECT ` + t.each("%s", map[string]string{
		"boolean": "%s::int", "bytea": "encode(%s, 'hex')", "timestamp with time zone": "%s::timestamp",
	}) + ` FROM t) TO STDOUT ` + options + `"`
}

func (t *table) intoMaria() half {
	columns, unhex := t.each("%s", map[string]string{"bytea": "@%s"}), t.each("", map[string]string{"bytea": "%s = UNHEX(@%[1]s)"})
	if unhex != "" {
		unhex = " SET " + unhex
	}
	return half{"maria dst <<'SQL'\n" + t.mariaDDL + "\nSQL",
		`maria dst -e "LOAD DATA LOCAL INFILE '/dev/stdin' INTO TABLE t CHARACTER SET utf8mb4 (` + columns + `)` + unhex + `; ANALYZE TABLE t"`}
}

// intoSQLite takes tab-separated text. The shell has no mark for NULL and no
// bytes, so for a table with those its rows are not equal, and are not checked.
func (t *table) intoSQLite() half {
	return half{"sqlite3 t.db 'PRAGMA page_size = 16384' \"$(cat <<'SQL'\n" + t.sqliteDDL + "\nSQL\n)\"",
		`sqlite3 t.db 'PRAGMA cache_size = -131072' '.mode ascii' '.separator "\t" "\n"' '.import /dev/stdin t' ANALYZE`}
}

func pipe(name, from string, to half) contender {
	return contender{name: name, prepare: to.prepare, script: from + " | " + to.script}
}

func pgloader(source string) contender {
	return contender{name: "pgloader", packaged: true, script: "cat > t.load <<EOF\n" + source + "\nEOF\n" +
		"pgloader --dynamic-space-size 8192 --root-dir $PWD/pgloader --on-error-stop t.load; " + psql + "$PG_DST -c 'ANALYZE t'"}
}

func (t *table) routes() []route {
	cores := fmt.Sprint(runtime.NumCPU())
	pgText, maria, sqlite := t.intoPostgres(""), t.intoMaria(), t.intoSQLite()
	csvLoader := pgloader("LOAD CSV FROM 't.csv' INTO $PG_DST TARGET TABLE t WITH skip header = 1, keep unquoted blanks, fields escaped by double-quote, fields terminated by ',';")
	csvLoader.prepare = emptyTable
	return []route{
		{"PostgreSQL to PostgreSQL", 1.0, 1.15, "$PG_SRC $PG_DST", []string{"$PG_DST"}, []contender{
			pipe("`psql` binary pipe", psql+"$PG_SRC -c 'COPY t TO STDOUT (FORMAT binary)'", t.intoPostgres("(FORMAT binary)")),
			{name: "pg_dump", packaged: true, script: "pg_dump $PG_SRC -t t | " + psql + "$PG_DST; " + psql + "$PG_DST -c 'ANALYZE t'"},
			{name: "pgcopydb", packaged: true, prepare: "rm -rf pgcopydb",
				script: "pgcopydb clone --dir $PWD/pgcopydb --source $PG_SRC --target $PG_DST --table-jobs " + cores + " --index-jobs " + cores},
			pgloader("LOAD DATABASE FROM $PG_SRC INTO $PG_DST;"),
		}},
		{"MariaDB to PostgreSQL", 1.3, 1.5, "$MY_SRC $PG_DST", []string{"$PG_DST"}, []contender{
			pipe("`mariadb --quick` into `psql`", `maria src --quick -N -e "SELECT `+
				t.each("%s", map[string]string{"bytea": "CONCAT(CHAR(92), 'x', HEX(%s))"})+` FROM t"`, t.intoPostgres("(NULL 'NULL')")),
			pgloader("LOAD DATABASE FROM $MY_SRC INTO $PG_DST ALTER SCHEMA 'src' RENAME TO 'public';"),
		}},
		{"PostgreSQL to MariaDB", 1.2, 2, "$PG_SRC $MY_DST", []string{"$MY_DST"}, []contender{
			pipe("`psql` into `LOAD DATA`", t.fromPostgres(""), maria),
		}},
		{"MariaDB to MariaDB", 1.3, 2, "$MY_SRC $MY_DST", []string{"$MY_DST"}, []contender{
			{name: "mydumper and myloader", prepare: "rm -rf dump", script: `login="-h 127.0.0.1 -P $MY_PORT -u $MY_USER -p $MYSQL_PWD -t ` + cores + `"
				mydumper $login -B src -o dump -r 250000; myloader $login -B dst -d dump; maria dst -e 'ANALYZE TABLE t'`},
			{name: "mariadb-dump", packaged: true, script: "mariadb-dump --no-defaults -h127.0.0.1 -P$MY_PORT -u$MY_USER --single-transaction src t | " +
				"maria dst; maria dst -e 'ANALYZE TABLE t'"},
		}},
		{"CSV to PostgreSQL", 1.5, 2, "t.csv $PG_DST", []string{"$PG_DST"}, []contender{
			{name: "`\\copy`", prepare: pgText.prepare, script: t.intoPostgres("(FORMAT csv, HEADER)").script + " < t.csv"},
			csvLoader,
		}},
		{"PostgreSQL to SQLite", 2, 3, "$PG_SRC t.db", []string{"t.db"}, []contender{
			pipe("`psql` into `.import`", t.fromPostgres(""), sqlite),
		}},
		{"PostgreSQL to PostgreSQL, MariaDB and SQLite", 1.25, 2, "$PG_SRC $PG_DST $MY_DST t.db", []string{"$PG_DST", "$MY_DST", "t.db"}, []contender{{
			name: "`tee`", prepare: strings.Join([]string{pgText.prepare, maria.prepare, sqlite.prepare, "rm -f a b; mkfifo a b"}, "\n"),
			script: fmt.Sprintf("cat a | %s & a=$!; cat b | %s & b=$!; %s | tee a b | %s; wait $a; wait $b",
				maria.script, sqlite.script, t.fromPostgres(""), pgText.script),
		}}},
		{"PostgreSQL to PostgreSQL, 50 Mbit/s and 40 ms", 1.5, 2, "$PG_SRC penstock://$SLOW_NODE/pg", []string{"$PG_DST"}, []contender{
			{name: "`psql`, `zstd -7` and `socat`", prepare: pgText.prepare, script: fmt.Sprintf(
				"(socat -u TCP-LISTEN:$SOCAT_PORT,bind=127.0.0.1,reuseaddr - | zstd -d | %s) & %s | zstd -7 | socat -u - TCP:$SLOW_SOCAT; wait $!",
				pgText.script, psql+"$PG_SRC -c 'COPY t TO STDOUT'")},
			{name: "pg_dump", packaged: true, script: "pg_dump $PG_SRC -t t | " + psql + "$SLOW_PG_DST; " + psql + "$SLOW_PG_DST -c 'ANALYZE t'"},
		}},
	}
}
