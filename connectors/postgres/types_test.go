package postgres_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/engine"
	"github.com/penstock/penstock/internal/testcopy"
	"github.com/penstock/penstock/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

// pair is a source and a target, and a job from one to the other.
type pair struct {
	*testcopy.Rig
	t        *testing.T
	from, to *testdb.DB
	job      engine.Job
}

func newPair(t *testing.T, source, target string) *pair {
	p := &pair{Rig: testcopy.New(t), t: t, from: testdb.Postgres(t), to: testdb.Postgres(t)}
	p.from.Exec(source)
	p.to.Exec(target)
	p.job = testcopy.Job(p.from.URL, p.to.URL)
	return p
}

func (p *pair) copy(mode connectors.Mode) engine.Report {
	p.t.Helper()
	p.job.Mode = mode
	return p.Must(p.job)
}

// same checks that a query gives the same text on both sides.
func (p *pair) same(query string) {
	p.t.Helper()
	query = "SET datestyle = iso; SET intervalstyle = postgres; SET extra_float_digits = 1; SET timezone = utc; " + query
	testcopy.Equal(p.t, p.to.Query(query), p.from.Query(query))
}

// shows checks the target's rows, written as "1|a 2|b".
func (p *pair) shows(query, want string) {
	p.t.Helper()
	var rows []string
	for _, row := range p.to.Query(query) {
		rows = append(rows, strings.Join(row, "|"))
	}
	if got := strings.Join(rows, " "); got != want {
		p.t.Errorf("%s\n got %s\nwant %s", query, got, want)
	}
}

const declaredTypes = "SELECT attname, format_type(atttypid, atttypmod), attnotnull FROM pg_attribute WHERE attrelid = 't'::regclass AND attnum > 0"

func TestEveryTypeStaysItself(t *testing.T) {
	binary := map[string][]string{
		"numeric(10,2)": {"NaN", "-0.5"}, "numeric": {"Infinity", "-Infinity", "1.500", "1e-40", "-1e300", "0"},
		"float8": {"NaN", "-Infinity", "-0", "5e-324"}, "real": {"0.1", "1e-45", "NaN"},
		"date":         {"infinity", "-infinity", "4714-11-24 BC", "0001-02-29 BC", "5874897-12-31"},
		"timestamp(3)": {"infinity", "0333-11-05 01:02:03.456 BC"}, "timestamptz": {"-infinity", "20456-01-02 03:04:05+02"},
		"time(0)": {"24:00:00"}, "char(4)": {"ab"}, "json": {`{"b":1,  "b":2.50}`}, "jsonb": {`{"a": {"a": [1e400, {"a": ":"}]}}`},
	}
	others := map[string][]string{
		"int[]": {"[0:1][1:2]={{1,NULL},{3,4}}"}, "text[]": {`{"a,b","NULL",NULL,"","\\"}`}, "interval": {"-1 mon -2 days +30:00:00"},
		"inet": {"10.0.0.1"}, "bit(3)": {"101"}, "money": {"12.34"}, `"char"`: {"x"}, "timetz": {"01:02:03+04"}, "point": {"(0.1,2)"},
		"tstzrange": {"[2020-01-01,)"}, "numeric(3,-2)": {"12300"}, "xml": {"<a/>b"}, "tsvector": {"a:1"}, "numeric(5,1)[]": {"{1.5}"},
	}
	for way, types := range map[string]map[string][]string{"verbatim": binary, "decoded": binary, "text": binary, "others": others} {
		setup := "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT generate_series(0, 6);"
		for typeName, values := range types {
			column := `"` + strings.ReplaceAll(typeName, `"`, `""`) + `"`
			setup += fmt.Sprintf("ALTER TABLE t ADD %s %s;", column, typeName)
			for id, value := range values {
				setup += fmt.Sprintf("UPDATE t SET %s = '%s' WHERE id = %d;", column, value, id)
			}
		}
		p := newPair(t, setup, "")
		for db, styles := range map[*testdb.DB][]string{
			p.from: {"datestyle = sql, dmy", "intervalstyle = sql_standard", "extra_float_digits = -5", "timezone = 'Asia/Kolkata'"},
			p.to:   {"datestyle = german", "timezone = 'America/Lima'", "array_nulls = off"},
		} {
			for _, style := range styles {
				db.Exec("ALTER ROLE current_user SET " + style)
			}
		}
		if way == "text" {
			p.job.Method = way
		} else if way == "decoded" {
			p.job.Targets = append(p.job.Targets, "null:")
		}
		for _, mode := range []connectors.Mode{connectors.Create, connectors.Replace} {
			p.copy(mode)
			p.same("SELECT * FROM t ORDER BY id")
			p.same(declaredTypes)
		}
	}
}

// The server is the judge of both directions: text in and binary out, then the reverse.
func TestNumericsOfAnyShape(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	digits := func(n int) string {
		text := make([]byte, n)
		for i := range text {
			text[i] = "0000123456789999"[random.IntN(16)]
		}
		return string(text)
	}
	columns, rows := []string{"id bigint"}, make([][]string, 200)
	for i := range rows {
		rows[i] = []string{fmt.Sprint(1000 + i)}
	}
	for _, precision := range []int{1, 5, 17, 18, 19, 40} {
		for scale := range min(precision, 19) + 1 {
			columns = append(columns, fmt.Sprintf("n%d_%d decimal(%[1]d,%d)", precision, scale))
			for i := range rows {
				value := strings.TrimLeft(digits(random.IntN(precision-scale+1)), "0")
				if value == "" {
					value = "0"
				}
				if scale > 0 {
					value += "." + digits(scale)
				}
				if strings.Trim(value, "0.") != "" && random.IntN(2) == 0 {
					value = "-" + value
				}
				rows[i] = append(rows[i], value)
			}
		}
	}
	r, db := testcopy.New(t), testdb.Postgres(t)
	r.Add("from", testcopy.NewTable("t", columns, rows...))
	r.Must(testcopy.Job("mem://from", db.URL))
	testcopy.Equal(t, db.Query("SELECT * FROM t ORDER BY id"), rows)
	back := r.Add("back")
	r.Must(testcopy.Job(db.URL, "mem://back"))
	testcopy.Equal(t, back.Table("t").Sorted(), rows)
}

func TestWhatTheServerWouldChangeIsRefused(t *testing.T) {
	for _, c := range []struct{ from, value, to, says string }{
		{"numeric", "71.8264", "numeric(10,2)", "would be rounded"},
		{"text", "71.8264", "cents", "would be rounded"},
		{"float8", "0.1234567890123", "real", "would be rounded"},
		{"timestamp", "2020-01-01 00:00:00.5", "timestamp(0)", "would be rounded"},
		{"timestamp", "2020-01-01 12:00", "date", "time of day"},
		{"text", "abc  ", "varchar(3)", "too long"},
		{"json", `{"a": [{"k": 1, "b": {}, "\u006b": 2}]}`, "jsonb", "repeats a key"},
		{"numeric", "1.234", "money", "rounds or cuts"},
		{"numeric[]", "{1.25}", "numeric(5,1)[]", "rounds or cuts"},
		{"text", "{1.239}", "money[]", "rounds or cuts"},
		{"text", "{1.23456789012}", "real[]", "would be rounded"},
		{"text", "00:00:00.1234567", "interval", "would be rounded"},
		{"text", "[2020-01-01 00:00:00.1234567,)", "tsrange", "would be rounded"},
		{"text", "{2020-01-01 12:00}", "date[]", "time of day"},
		{"text", "{2020-01-01 10:00+05}", "timestamp[]", "time zone"},
		{"json[]", "{1}", "jsonb[]", "rounds or cuts"},
		{"text", "soon", "interval", "soon"},
	} {
		p := newPair(t, fmt.Sprintf("CREATE TABLE t (v %s); INSERT INTO t VALUES ('%s')", c.from, c.value),
			"CREATE DOMAIN cents AS numeric(10,2); CREATE TABLE t (v "+c.to+")")
		p.Refused(p.job, engine.ExitFailed, "table t", "column v", c.says)
		p.shows("SELECT count(*) FROM t", "0")
	}
}

func TestATypeThatCannotBeMadeBecomesTextWithANote(t *testing.T) {
	p := newPair(t, "CREATE TABLE other (a int, b int); CREATE TABLE t (v other); INSERT INTO t VALUES ((NULL, NULL))", "")
	p.job.Tables = []string{"t"}
	p.noted(p.copy(connectors.Create), "no type other")
	p.shows("SELECT v, pg_typeof(v) FROM t", "(,)|text")
}

func TestATypeFromElsewhereCannotCarrySQL(t *testing.T) {
	for _, native := range []string{"int); CREATE TABLE extra (a int", "int DEFAULT pg_backend_pid()", "int --", "int, extra int"} {
		r, db, table := testcopy.New(t), testdb.Postgres(t), testcopy.Numbered("t", 0, 1)
		table.Columns[0].Native = connectors.Native{System: "postgres", Type: native}
		r.Add("from", table)
		r.Copy(t.Context(), testcopy.Job("mem://from", db.URL), nil)
		if made := db.Query(`SELECT table_name, column_name, column_default FROM information_schema.columns
			WHERE table_schema = 'public' AND (table_name = 'extra' OR column_name = 'extra' OR column_default IS NOT NULL)`); len(made) > 0 {
			t.Errorf("%q made %v", native, made)
		}
	}
}
