package sqlite_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/penstock/penstock/connectors/sqlite"
	"github.com/penstock/penstock/engine"
	"github.com/penstock/penstock/internal/testcopy"
)

// pair is a copy between two files.
type pair struct {
	*testcopy.Rig
	engine.Job
	t  *testing.T
	to string
}

// newPair takes the scripts of both files. An empty one leaves the target missing.
func newPair(t *testing.T, source, target string, job engine.Job) *pair {
	p := &pair{testcopy.New(t), job, t, sqlite.NewPath(t)}
	if target != "" {
		p.to = sqlite.NewFile(t, target)
	}
	p.Source, p.Targets = sqlite.NewFile(t, source), []string{p.to}
	return p
}

func (p *pair) holds(query, want string) {
	p.t.Helper()
	sqlite.Equal(p.t, strings.ReplaceAll(sqlite.Query(p.t, p.to, query), "\n", " "), want)
}

// rejected checks the tables and ids of the rejects.
func (p *pair) rejected(want string) {
	p.t.Helper()
	var got []string
	for _, reject := range p.Rejects() {
		got = append(got, fmt.Sprint(reject.Table, ":", reject.Values["id"]))
	}
	slices.Sort(got)
	sqlite.Equal(p.t, strings.Join(got, " "), want)
}

func TestSchemaStaysItself(t *testing.T) {
	p := newPair(t, `
		CREATE TABLE a (id INTEGER PRIMARY KEY AUTOINCREMENT, b REFERENCES b ON DELETE SET NULL, name TEXT COLLATE NOCASE DEFAULT 'x' CHECK (name <> ''),
			at DEFAULT CURRENT_TIMESTAMP, twice INT AS (id * 2));
		CREATE TABLE b (code TEXT COLLATE NOCASE, a INT NOT NULL REFERENCES a DEFERRABLE INITIALLY DEFERRED, more ANY, PRIMARY KEY (code DESC)) STRICT, WITHOUT ROWID;
		CREATE TABLE c (id INTEGER PRIMARY KEY, a TEXT REFERENCES a);
		CREATE UNIQUE INDEX by_name ON a (name COLLATE BINARY DESC, id + 1) WHERE b IS NOT NULL;
		INSERT INTO a (id, b) VALUES (1, 'K'), (9, NULL); DELETE FROM a WHERE id = 9; INSERT INTO b VALUES ('k', 1, '007'); INSERT INTO c VALUES (5, '1'), (6, 77)`,
		"", engine.Job{})
	p.Must(p.Job)
	for _, query := range []string{
		"SELECT name, wr, strict FROM pragma_table_list WHERE name NOT LIKE 'sqlite%' ORDER BY 1",
		"SELECT t.name, c.name, c.type, c.dflt_value, c.pk FROM sqlite_schema t, pragma_table_xinfo(t.name) c WHERE t.name IN ('a', 'b', 'c') ORDER BY 1, c.cid",
		`SELECT t.name, i.name, i."unique", i.partial, k.* FROM sqlite_schema t, pragma_index_list(t.name) i, pragma_index_xinfo(i.name) k ORDER BY 1, 2, k.seqno`,
		`SELECT t.name, k."table", k."from", k.on_delete FROM sqlite_schema t, pragma_foreign_key_list(t.name) k ORDER BY 1`,
		"SELECT * FROM sqlite_sequence, a, b, c", "SELECT count(*) FROM a WHERE name = 'X'", "PRAGMA integrity_check",
	} {
		sqlite.Equal(t, sqlite.Query(t, p.to, query), sqlite.Query(t, p.Source, query))
	}
	p.holds("SELECT name FROM sqlite_schema WHERE sql LIKE '%CHECK (name <> '''')%' OR sql LIKE '%INITIALLY DEFERRED%' ORDER BY 1", "a b")
	p.holds("INSERT INTO a DEFAULT VALUES RETURNING id", "10")
}

func TestRowsThatBreakANewSchema(t *testing.T) {
	const source = `CREATE TABLE p (id INTEGER PRIMARY KEY, v TEXT UNIQUE, n CONSTRAINT small CHECK (n < 10)); CREATE TABLE c (id INTEGER PRIMARY KEY, v REFERENCES p, n);
		INSERT INTO p VALUES (1, '7', 1), (2, '7.0', 1); INSERT INTO c VALUES (1, 2, 0);`
	for _, c := range []struct {
		more  string
		job   engine.Job
		words []string
	}{
		{"", engine.Job{Cast: []string{"p.v=double"}}, []string{"table p", "p_v_key", `"7.0"`, "--skip indexes"}},
		{"", engine.Job{Where: "id = 1"}, []string{"table c", "foreign key (v) to p", `"2"`, "--skip foreign-keys"}},
		{"PRAGMA ignore_check_constraints = ON; UPDATE p SET n = 12", engine.Job{}, []string{"table p", "small", "12", "--skip checks"}},
		{"", engine.Job{Rename: []string{"p.v=N"}}, []string{"letter case", "--rename 'p.n=NAME'"}},
	} {
		p := newPair(t, source+c.more, "", c.job)
		report := p.Copy(t.Context(), p.Job, nil)
		testcopy.Ended(t, report, max(report.Exit, 1), c.words...)
		sqlite.Equal(t, sqlite.FilesBeside(t, p.to), "")
	}
}

const threeRows = "CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT, n INT); INSERT INTO t VALUES (1, 'a;', 5), (2, 'b', 'many'), (3, 'c', 7);"

func TestChoosesRows(t *testing.T) {
	two := int64(2)
	for want, job := range map[string]engine.Job{
		"1|a;|5":   {Where: `"v" = 'a;'; -- only`},
		"a;|1 b|2": {Columns: []string{"v", "id"}, Limit: &two},
		"c|8 a;|6": {Query: "WITH q AS (SELECT * FROM t WHERE id <> 2) SELECT v, n + 1 AS m FROM q ORDER BY id DESC ; /* done", Into: "t"},
	} {
		p := newPair(t, threeRows, "", job)
		p.Must(p.Job)
		p.holds("SELECT * FROM t", want)
	}
	p := newPair(t, threeRows, "", engine.Job{Query: "SELECT v FROM t WHERE id = 2 UNION ALL SELECT 5", Into: "t"})
	p.Must(p.Job)
	p.holds("SELECT quote(v) FROM t", "'b' 5")
}

func TestUsersSQLOnlyReads(t *testing.T) {
	p := newPair(t, threeRows, "", engine.Job{Into: "t"})
	for _, query := range []string{"DELETE FROM t RETURNING *", "SELECT 1; SELECT 2", "ATTACH '" + p.Source + "2' AS o", "VACUUM INTO '" + p.Source + "2'",
		"PRAGMA user_version = 1", "SELECT 1) UNION SELECT (2", "SELECT ?", "SELECT id, id FROM t", `SELECT "typo" FROM t`, "-- nothing"} {
		p.Query = query
		p.Refused(p.Job, 2, "--query")
	}
	for _, where := range []string{"1; DELETE FROM t", "0) OR (1", `"typo" <> 'x'`, "id = :id"} {
		p.Query, p.Where = "", where
		p.Refused(p.Job, 2, "--where")
	}
	sqlite.Equal(t, sqlite.FilesBeside(t, p.Source)+sqlite.Query(t, p.Source, "SELECT count(*) FROM t"), "a.db3")
}

func TestInvalidTextCanBeFixed(t *testing.T) {
	p := newPair(t, "CREATE TABLE t (v TEXT); INSERT INTO t VALUES (CAST(x'61e9' AS TEXT))", "", engine.Job{Fix: []string{"invalid-utf8=replace"}})
	p.Must(p.Job)
	p.holds("SELECT v FROM t", "a\ufffd")
}

func TestReplacesSomeRows(t *testing.T) {
	p := newPair(t, threeRows, `CREATE TABLE t (id INTEGER PRIMARY KEY, v, n); INSERT INTO t VALUES (0, 'kept', 0), (3, 'old', 0), (4, 'gone', 0);
		CREATE TABLE child (id REFERENCES t ON DELETE CASCADE); INSERT INTO child VALUES (3), (0), (99);
		CREATE TABLE log (id); CREATE TRIGGER x AFTER DELETE ON t BEGIN INSERT INTO log VALUES (old.id); END`,
		engine.Job{Mode: "replace", Where: "id > 2", TargetWhere: `"typo" <> 'x'`})
	p.Refused(p.Job, 2, "--target-where", "typo")
	p.TargetWhere = "id >= 0"
	p.Refused(p.Job, 1, "table child", `"0"`)
	p.TargetWhere = "id > 2; -- later ones"
	p.Must(p.Job)
	p.holds("SELECT id, v FROM t", "0|kept 3|c")
	p.holds("SELECT id FROM child UNION ALL SELECT id FROM log", "3 0 99 3 4")
}

func TestUpsert(t *testing.T) {
	const old = "INSERT INTO t (code, n, mine) VALUES ('a', 1, 'x'), ('z', 26, 'y');"
	const plain, watched = "CREATE TABLE t (code TEXT, n, mine DEFAULT '-');", "CREATE TRIGGER x BEFORE UPDATE ON t BEGIN SELECT "
	for _, c := range []struct{ target, rows, want, says string }{
		{plain + old, "('a', 5), ('b', 6)", "a|5|x z|26|y b|6|-", ""},
		{plain + old + watched + "1; END", "('a', 5), ('b', 6)", "a|5|x z|26|y b|6|-", ""},
		{"CREATE TABLE t (code TEXT COLLATE NOCASE PRIMARY KEY, n, mine NOT NULL DEFAULT '-') WITHOUT ROWID;" + old, "('A', 5)", "A|5|x z|26|y", ""},
		{"CREATE TABLE t (code TEXT COLLATE NOCASE, n, mine);" + old, "('b', 5), ('B', 6)", "", `"B" is the key of an earlier row`},
		{plain + old, "('a', 5), ('a', 6)", "", `"a" is the key of an earlier row`},
		{plain + old + old, "('a', 5)", "", "several rows of the target"},
		{plain + old + watched + "RAISE(IGNORE); END", "('a', 5)", "", "a trigger skipped"},
		{"CREATE TABLE t (code UNIQUE, n UNIQUE ON CONFLICT REPLACE, mine);" + old, "('a', 26)", "", "UNIQUE constraint failed: t.n"},
		{"CREATE TABLE t (code UNIQUE, n UNIQUE ON CONFLICT REPLACE, mine);" + old, "('b', 26)", "", "UNIQUE constraint failed: t.n"},
		{"CREATE TABLE t (code, n UNIQUE, mine); CREATE TABLE c (n REFERENCES t (n)); INSERT INTO c VALUES (1);" + old, "('a', 5)", "", "table c"},
	} {
		p := newPair(t, "CREATE TABLE t (code TEXT, n INT); INSERT INTO t VALUES "+c.rows, c.target, engine.Job{Mode: "upsert", PrimaryKey: []string{"code"}})
		if c.says == "" {
			p.Must(p.Job)
		} else {
			c.want = strings.ReplaceAll(sqlite.Query(t, p.to, "SELECT * FROM t"), "\n", " ")
			p.Refused(p.Job, 1, c.says)
		}
		p.holds("SELECT * FROM t", c.want)
		p.holds("SELECT name FROM sqlite_schema WHERE name LIKE '%penstock%'", "")
	}
}

func TestUpsertTakesTheTargetsKey(t *testing.T) {
	p := newPair(t, "CREATE TABLE t (b, a); INSERT INTO t VALUES (1, 2), (2, 1)", "CREATE TABLE t (a, b, PRIMARY KEY (a, b)); INSERT INTO t VALUES (1, 2)", engine.Job{Mode: "upsert"})
	p.Must(p.Job)
	p.holds("SELECT * FROM t", "1|2 2|1")
}

func TestRejectsInNewTables(t *testing.T) {
	p := newPair(t, `CREATE TABLE p (id INTEGER PRIMARY KEY, v TEXT UNIQUE, n CHECK (n > 0)); CREATE TABLE c (id INTEGER PRIMARY KEY, p REFERENCES p, up REFERENCES c);
		PRAGMA ignore_check_constraints = ON; INSERT INTO p SELECT i, iif(i = 4000, '7.0', i), i <> 2500 FROM `+sqlite.Series("5000")+`;
		INSERT INTO c VALUES (1, 1, 2), (2, 1, 3), (3, 2500, NULL), (4, 1, NULL)`, "", engine.Job{Cast: []string{"p.v=double"}, MaxRejects: 4})
	p.Refused(p.Job, 1, "--max-rejects 4")
	sqlite.Equal(t, sqlite.FilesBeside(t, p.to), "")
	p.MaxRejects = 5
	p.Must(p.Job)
	p.rejected("c:1 c:2 c:3 p:2500 p:4000")
	p.holds("SELECT count(*) FROM p UNION ALL SELECT id FROM c UNION ALL SELECT * FROM pragma_integrity_check", "4998 4 ok")
	sqlite.Equal(t, sqlite.FilesBeside(t, p.to), "a.db")
}

func TestRejectsLeaveOldRowsAsTheyWere(t *testing.T) {
	const source = "CREATE TABLE t (id INT, p INT); INSERT INTO t VALUES (1, 8), (2, 1), (3, 9), (4, -1), (5, 1), (5, NULL)"
	for _, shape := range []string{";", " WITHOUT ROWID;", "; CREATE TRIGGER x AFTER INSERT ON t WHEN new.p < 0 BEGIN SELECT RAISE(ABORT, 'no'); END;"} {
		p := newPair(t, source, "CREATE TABLE p (id INTEGER PRIMARY KEY); INSERT INTO p VALUES (-1), (1), (2); CREATE TABLE t (id INT PRIMARY KEY, p REFERENCES p"+
			map[bool]string{false: " CHECK (p > 0)"}[strings.Contains(shape, "RAISE")]+")"+shape+"INSERT INTO t VALUES (0, 77), (1, 2), (2, 2)",
			engine.Job{Mode: "append", Where: "id <> 5", MaxRejects: 9})
		p.Must(p.Job)
		p.rejected("t:1 t:2 t:3 t:4")
		p.holds("SELECT * FROM t ORDER BY id", "0|77 1|2 2|2")
		p.Mode, p.Where = "upsert", ""
		p.Must(p.Job)
		p.rejected("t:1 t:3 t:4 t:5")
		p.holds("SELECT * FROM t ORDER BY id", "0|77 1|2 2|1 5|1")
	}
}

func TestRollbackByATriggerIsNoReject(t *testing.T) {
	p := newPair(t, threeRows, "CREATE TABLE t (id, v, n); CREATE TRIGGER x INSERT ON t WHEN new.id = 2 BEGIN SELECT RAISE(ROLLBACK, 'no twos'); END", engine.Job{MaxRejects: 9})
	p.Refused(p.Job, 1, "no twos")
	p.holds("SELECT * FROM t", "")
}

func TestDryRunChangesNothing(t *testing.T) {
	for target, files := range map[string]string{"": "", "PRAGMA journal_mode = WAL; CREATE TABLE old (v); INSERT INTO old VALUES (1)": "a.db"} {
		p := newPair(t, threeRows+"CREATE INDEX by_v ON t (v); CREATE TABLE old (v); INSERT INTO old VALUES (2)", target, engine.Job{DryRun: true, Mode: "replace"})
		before, _ := os.ReadFile(p.to)
		plan := p.Must(p.Job).Targets[0].Plan
		after, _ := os.ReadFile(p.to)
		sqlite.Equal(t, fmt.Sprint(slices.Equal(before, after), plan.MissingGrants, sqlite.FilesBeside(t, p.to)), fmt.Sprint(true, []string{}, files))

		p.DryRun = false
		p.Must(p.Job)
		made := sqlite.Query(t, p.to, "SELECT sql FROM sqlite_schema WHERE sql LIKE '%\"%' ORDER BY tbl_name, type DESC")
		sqlite.Equal(t, strings.Join(plan.Statements, "\n"), made)
	}
}
