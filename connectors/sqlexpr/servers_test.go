package sqlexpr

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/connectors/typemap"
	"github.com/penstock/penstock/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

// server is a database whose sessions are far from UTC, where it has a zone.
type server struct {
	*testdb.DB
	system    string
	dialect   typemap.Dialect
	setZone   string
	collation string
}

func servers(t *testing.T) []server {
	mysql := server{testdb.MariaDB(t), connectors.MySQL, typemap.MySQL, "SET time_zone = '+09:00';", " collate utf8mb4_0900_bin"}
	if strings.Contains(mysql.Query("SELECT version()")[0][0], "MariaDB") {
		mysql.dialect, mysql.collation = typemap.MariaDB, " collate utf8mb4_nopad_bin"
	}
	return []server{
		{testdb.Postgres(t), connectors.Postgres, typemap.Postgres, "SET TimeZone = 'Asia/Tokyo';", ""}, mysql,
		{testdb.SQLite(t, filepath.Join(t.TempDir(), "test.db")), connectors.SQLite, typemap.SQLite, "", ""},
	}
}

func (s server) declare(t codec.Type) string {
	if t.Kind == codec.Text {
		return typemap.Declare(s.dialect, connectors.Column{Type: t}) + s.collation
	}
	return typemap.Declare(s.dialect, connectors.Column{Type: t})
}

// catalog returns what a query of the catalog gives. MySQL escapes an expression once more there.
func (s server) catalog(query string) connectors.Expr {
	sql := s.Query(query)[0][0]
	if s.dialect == typemap.MySQL {
		sql = strings.NewReplacer(`\'`, `'`, `\\`, `\`).Replace(sql)
	}
	return connectors.Expr{System: s.system, SQL: sql}
}

// probes are values of each column, at and around the bounds that the checks set.
var probes = map[string][]string{
	"n":    {"0", "1", "-1", "2", "7", "46341", "-2147483648"},
	"m":    {"3", "0", "7", "-2", "1"},
	"d":    {"0", "0.01", "-0.01", "9.99", "10.00", "0.30"},
	"f":    {"0.5", "0", "-1.5", "0.10000000149011612"},
	"s":    {"''", "' '", "'a'", "'A'", "'a '", "'é🦦'", "'it''s'", "'x@y'", `'\'`, "'abcd'", "'B'", "'b'", "'%'"},
	"ok":   {"true", "false"},
	"day":  {"'2020-01-01'", "'2019-12-31'", "'2020-01-02'"},
	"wall": {"'2020-01-01 00:00:00'", "'2020-01-01 00:00:00.5'", "'2019-12-31 23:59:59.999999'", "'2020-01-01 09:00:00'"},
	"at":   {"'2020-01-01 00:00:00+00:00'", "'2020-01-01 00:00:00.5+00:00'", "'2019-12-31 23:00:00+00:00'"},
	"u":    {"'0f1e2d3c-4b5a-4978-8796-a5b4c3d2e1f0'", "'00000000-0000-0000-0000-000000000000'"},
}

func (s server) definitions() string {
	definitions := "id int"
	for _, c := range testColumns {
		if probes[c.From] != nil {
			definitions += ", " + c.From + " " + s.declare(c.Type)
		}
	}
	return definitions
}

const probeRows = 90

func (s server) makeProbes() {
	var rows []string
	for id := range probeRows {
		row := fmt.Sprint(id)
		for _, c := range testColumns {
			if values := probes[c.From]; values != nil {
				row += ", " + append(slices.Clip(values), "NULL")[id%(len(values)+1)]
			}
		}
		if s.system == connectors.MySQL {
			row = strings.NewReplacer(`\`, `\\`, "+00:00", "").Replace(row)
		}
		rows = append(rows, "("+row+")")
	}
	s.Exec("CREATE TABLE probe (" + s.definitions() + "); INSERT INTO probe VALUES " + strings.Join(rows, ", "))
}

// accepted makes a table with a check, and returns the probes that it takes.
func (s server) accepted(table, check string) []string {
	fill := map[string]string{
		connectors.Postgres: "DO $$DECLARE r probe; BEGIN FOR r IN TABLE probe LOOP BEGIN INSERT INTO %s SELECT r.*; " +
			"EXCEPTION WHEN check_violation THEN END; END LOOP; END$$",
		connectors.MySQL:  "INSERT IGNORE INTO %s SELECT * FROM probe",
		connectors.SQLite: "INSERT OR IGNORE INTO %s SELECT * FROM probe",
	}[s.system]
	return slices.Concat(s.Query(fmt.Sprintf("%sCREATE TABLE %s (%s, CHECK (%s)); %s; SELECT id FROM %[2]s ORDER BY id",
		s.setZone, table, s.definitions(), check, fmt.Sprintf(fill, table)))...)
}

func TestACheckTakesTheSameRows(t *testing.T) {
	// Each check is valid in the systems with those initials, and carries over between them.
	checks := [][2]string{
		{"pms", "n > 0 AND (m <= 3 OR NOT n = m) OR n IS NULL AND m IS NOT NULL"},
		{"pms", "n BETWEEN -1 AND 2 OR m NOT BETWEEN 0 AND 3"},
		{"pms", "n IN (1, 7, -1) OR m NOT IN (0, 1, 3)"},
		{"pms", "m - (m - 2) * -m < 5 - -1"},
		{"ms", "n * n > 4 AND abs(n) < 50000"},
		{"pms", "abs(m) = 2 OR coalesce(n, m, 0) > 1.5"},
		{"pms", "(n IS NULL) <> (m IS NULL)"},
		{"pms", "d >= 0.01 AND d < 10 AND d <> 0.3 AND d > m"},
		{"pm", "d * 3 + m = 0.9 OR d - 0.01 > 0"},
		{"pms", "f > 0.1 AND f <> 0.5"},
		{"pms", "f IN (0.1, 0.5)"},
		{"pms", "s IN ('a', 'it''s', 'b') OR s = ''"},
		{"ps", `s NOT IN ('\', 'é🦦')`},
		{"pms", "length(trim(s)) > 0"},
		{"pm", "char_length(s) = 2"},
		{"ps", "length(s) = 2"},
		{"pms", "octet_length(s) = 6"},
		{"pms", "s LIKE '%@_' OR s NOT LIKE '_'"},
		{"pm", "s LIKE 'a%'"},
		{"pm", "s = lower(s) AND upper(s) <> 'B'"},
		{"pms", "ok"},
		{"pms", "NOT ok OR n = 1"},
		{"pms", "ok = true AND (n > 0) IS NOT TRUE"},
		{"ms", "ok IN (0) OR NOT n"},
		{"ms", "(n > 0) + (m > 0) = 1"},
		{"p", "(n > 0)::int + ok::int = 1"},
		{"pms", "day >= '2020-01-01'"},
		{"pms", "wall > '2020-01-01 00:00:00' AND wall <> '2020-01-01 00:00:00.5'"},
		{"p", "at > '2020-01-01 09:00:00+09'"},
		{"ps", "u <> '0f1e2d3c-4b5a-4978-8796-a5b4c3d2e1f0'"},
	}
	all := servers(t)
	for _, s := range all {
		s.makeProbes()
	}
	for _, from := range all {
		columns := slices.Clone(testColumns)
		for i, c := range columns {
			if from.system == connectors.MySQL {
				columns[i].Native.Type = from.declare(c.Type)
			}
		}
		for i, check := range checks {
			if !strings.Contains(check[0], from.system[:1]) {
				continue
			}
			if from.dialect == typemap.MySQL && check[1] == "ok" {
				check[1] = "ok <> 0" // it takes only a test
			}
			table := fmt.Sprint("check_", i)
			want, e := from.accepted(table, check[1]), connectors.Expr{System: from.system, SQL: check[1]}
			if len(want) == 0 || len(want) == probeRows {
				t.Errorf("%s takes %d rows, and so shows nothing", check[1], len(want))
			}
			switch from.system {
			case connectors.Postgres:
				e = from.catalog(from.setZone + "SELECT pg_get_expr(conbin, conrelid) FROM pg_constraint WHERE conrelid = '" + table + "'::regclass")
			case connectors.MySQL:
				e = from.catalog("SELECT check_clause FROM information_schema.check_constraints WHERE constraint_schema = database() AND " +
					map[typemap.Dialect]string{typemap.MariaDB: "table_name", typemap.MySQL: "substring_index(constraint_name, '_chk_', 1)"}[from.dialect] + " = '" + table + "'")
			}
			for _, to := range all {
				sql, err := Translate(e, to.system, columns)
				if err != nil && (check[0] != "pm" || to.system != connectors.SQLite) {
					t.Errorf("from %s to %s, %s is left out, since %v", from.system, to.system, e.SQL, err)
				} else if err == nil {
					if got := to.accepted(table+"_from_"+from.system, sql); !slices.Equal(got, want) {
						t.Errorf("%s in %s takes %v,\nbut %s in %s takes %v", e.SQL, from.system, want, sql, to.system, got)
					}
				}
			}
		}
	}
}

// newValue makes a table with a default, and returns what a new row gets.
func (s server) newValue(table string, of codec.Type, declared, sql string) string {
	shown := "v"
	if of.Kind == codec.Bytes && s.system != connectors.Postgres {
		shown = "concat('\\\\x', hex(v))"
	} else if of.Kind == codec.Float {
		shown = map[string]string{connectors.Postgres: "v::float8", connectors.MySQL: "v + 0e0", connectors.SQLite: "format('%!.17g', v)"}[s.system]
	}
	text := s.Query(fmt.Sprintf("%sCREATE TABLE %s (id int, v %s DEFAULT (%s)); INSERT INTO %[2]s (id) VALUES (1); SELECT %[5]s FROM %[2]s", s.setZone, table, declared, sql, shown))[0][0]
	if of.Kind == codec.Bytes {
		return strings.ToLower(text[strings.Index(text, "x"):])
	} else if of.Kind == codec.Float {
		of.Bits = 64
	}
	if same, err := canonical(text, of); err == nil {
		return same
	}
	return text
}

func TestADefaultGivesTheSameValue(t *testing.T) {
	// The sessions' local time is 9 hours ahead, and SQLite's is that of the test.
	const local, utc, random = "local", "utc", "random"
	defaults := []struct{ system, typeName, sql, want string }{
		{pg, "integer", "-5", "-5"}, {pg, "bigint", "-9223372036854775808", "-9223372036854775808"}, {pg, "boolean", "true", "true"},
		{pg, "decimal(6,2)", "4.9", "4.90"}, {pg, "decimal(40,20)", "-0.12345678901234567891", "-0.12345678901234567891"},
		{pg, "real", "0.1", "0.10000000149011612"}, {pg, "double", "-1e-7", "-1e-07"},
		{pg, "varchar(20)", `'it''s \n é🦦'`, `it's \n é🦦`}, {pg, "text", "''", ""}, {pg, "bytes", `'\x00ff5c'`, "x00ff5c"},
		{pg, "date", "'2020-02-29'", "2020-02-29"}, {pg, "time", "'08:15:00.5'", "08:15:00.5"},
		{pg, "timestamp", "'2020-01-01'", "2020-01-01 00:00:00"}, {pg, "timestamptz", "'2020-01-01 09:00+09'", "2020-01-01T00:00:00Z"},
		{pg, "json", `'{"a": 1.10}'`, `{"a": 1.10}`}, {pg, "uuid", "'0F1E2D3C4B5A49788796A5B4C3D2E1F0'", "0f1e2d3c-4b5a-4978-8796-a5b4c3d2e1f0"},
		{pg, "timestamptz", "now()", utc}, {pg, "timestamptz(0)", "CURRENT_TIMESTAMP(0)", utc}, {pg, "timestamp", "now()", local},
		{pg, "timestamp(3)", "now() at time zone 'utc'", utc}, {pg, "timestamp", "timezone('utc', now())", utc},
		{pg, "date", "'now'::text::date", local}, {pg, "date", "now()", local}, {pg, "uuid", "gen_random_uuid()", random},
		{my, "integer", "-5", "-5"}, {my, "decimal(6,2)", "4.9", "4.90"}, {my, "double", "1e100", "1e+100"},
		{my, "text", `'it''s \\ \n'`, "it's \\ \n"}, {my, "bytes", "x'00ff'", "x00ff"}, {my, "timestamp(3)", "now(3)", local},
		{my, "timestamp", "utc_timestamp(6)", utc}, {my, "date", "curdate()", local},
		{lite, "boolean", "1", "true"}, {lite, "boolean", "FALSE", "false"}, {lite, "bigint", "'12'", "12"}, {lite, "text", "007", "7"},
		{lite, "timestamp", "CURRENT_TIMESTAMP", utc}, {lite, "timestamptz", "datetime('now')", utc}, {lite, "text", "CURRENT_TIMESTAMP", utc},
		{lite, "date", "CURRENT_DATE", utc}, {lite, "timestamp", "datetime('now', 'localtime')", local},
	}
	version4 := regexp.MustCompile(`^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`)
	all := servers(t)
	for i, d := range defaults {
		of, table := mustType(d.typeName), fmt.Sprint("t", i)
		gives := func(s server, table, sql string) {
			zone, layout := time.UTC, time.DateTime
			if d.want == local {
				if zone = time.FixedZone("", 9*3600); s.system == lite {
					zone = time.Local
				}
			}
			if of.Kind == codec.Date {
				layout = time.DateOnly
			}
			before := time.Now().In(zone).Format(layout)
			got := s.newValue(table, of, s.declare(of), sql)
			ok := got == d.want || d.want == random && version4.MatchString(got)
			if d.want == local || d.want == utc {
				moment := strings.Replace(got, "T", " ", 1)
				ok = before <= moment && moment <= time.Now().Add(time.Second).In(zone).Format(layout)+"~"
			}
			if !ok {
				t.Errorf("%s of %s is %s in %s, which gives %q; want %q", d.sql, d.system, sql, s.system, got, d.want)
			}
		}
		from := all[slices.IndexFunc(all, func(s server) bool { return s.system == d.system })]
		gives(from, table, d.sql)
		e := connectors.Expr{System: d.system, SQL: d.sql}
		if d.system == pg {
			e = from.catalog("SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = '" + table + "'::regclass")
		} else if d.system == my {
			e = from.catalog("SELECT column_default FROM information_schema.columns WHERE table_schema = database() AND column_name = 'v' AND table_name = '" + table + "'")
		}
		for _, to := range all {
			if sql, err := Default(e, to.system, of); err != nil {
				t.Errorf("from %s to %s, %s is left out, since %v", d.system, to.system, e.SQL, err)
			} else {
				gives(to, table+"_copy", sql)
			}
		}
	}
}
