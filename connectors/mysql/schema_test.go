package mysql_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/connectors/mysql"
	"github.com/penstock/penstock/engine"
	"github.com/penstock/penstock/internal/testcopy"
	"github.com/penstock/penstock/internal/testdb"
)

// pair is a copy between two databases, each of which is set up by its SQL.
type pair struct {
	*testcopy.Rig
	engine.Job
	from, to *testdb.DB
}

func between(t *testing.T, from *testdb.DB, source, target string) *pair {
	p := &pair{Rig: testcopy.New(t), from: from, to: testdb.MariaDB(t)}
	p.Job = testcopy.Job(from.URL, p.to.URL)
	if from.Exec(source); target != "" {
		p.to.Exec(target)
	}
	return p
}

func within(t *testing.T, source, target string) *pair {
	return between(t, testdb.MariaDB(t), source, target)
}

func notesOf(report engine.Report) []string {
	return slices.Concat(report.Notes, report.Targets[0].Notes)
}

// wantNotes checks that each of the words is in some note.
func wantNotes(t *testing.T, report engine.Report, words ...string) {
	t.Helper()
	for _, word := range words {
		if notes := strings.Join(notesOf(report), "\n"); !strings.Contains(notes, word) {
			t.Errorf("no note has %q:\n%s", word, notes)
		}
	}
}

// grantOnly leaves a database's owner just those privileges.
func grantOnly(db *testdb.DB, privileges string) {
	db.Admin().Exec(fmt.Sprintf("REVOKE ALL ON `%s%%`.* FROM %[1]s; GRANT %s ON %[1]s.* TO %[1]s", mysql.DatabaseOf(db), privileges))
}

const indexes = "SELECT INDEX_NAME, 1 - NON_UNIQUE, GROUP_CONCAT(COLUMN_NAME, COALESCE(SUB_PART, '') ORDER BY SEQ_IN_INDEX) FROM information_schema.STATISTICS " +
	"WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = 't' AND INDEX_NAME <> 'PRIMARY' GROUP BY 1, 2 ORDER BY 1"

func TestASchemaStaysItself(t *testing.T) {
	p := within(t, `SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO';
		CREATE TABLE t (id int AUTO_INCREMENT PRIMARY KEY COMMENT 'it''s \\ é', boss int, word varchar(20) NOT NULL DEFAULT 'NULL',
			odd varchar(9) DEFAULT 'a''\\é', raw varbinary(4) NOT NULL DEFAULT 0xFF0061, flags bit(3) DEFAULT 5, price decimal(5,2) DEFAULT -1.5,
			seen timestamp(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3) ON UPDATE CURRENT_TIMESTAMP(3), born timestamp NULL DEFAULT '2020-01-01 05:00:00',
			day date DEFAULT (CURDATE()), body text DEFAULT ('it''s é'), hidden int INVISIBLE DEFAULT 7, place point NOT NULL, doc json,
			UNIQUE KEY by_word (word(3), boss DESC), KEY by_boss (boss), SPATIAL KEY by_place (place), FULLTEXT KEY by_body (body), FULLTEXT KEY by_odd (odd),
			CONSTRAINT sane CHECK (word <> 'é''\\x')) ROW_FORMAT = DYNAMIC COMMENT 'a "table"';
		CREATE TABLE u (id int PRIMARY KEY, t int, KEY by_t (t), CONSTRAINT to_t FOREIGN KEY (t) REFERENCES t (id) ON DELETE CASCADE ON UPDATE SET NULL) ROW_FORMAT = DYNAMIC;
		ALTER TABLE t ADD CONSTRAINT t_ibfk_1 FOREIGN KEY (boss) REFERENCES u (id);
		INSERT INTO t (id, place) VALUES (0, POINT(1, 2)), (40, POINT(1, 2)); DELETE FROM t WHERE id = 40; INSERT INTO u VALUES (1, 0); UPDATE t SET boss = 1`, "")
	if !mysql.IsMariaDB(p.from) {
		p.from.Exec("CREATE INDEX by_sum ON t ((CONCAT(word, 'é''x')) DESC); ALTER TABLE u ADD g point SRID 4326, ADD v vector(2), ADD s text, ADD FULLTEXT (s) WITH PARSER ngram")
	}
	grantOnly(p.from, "SELECT")
	mysql.SetGlobal(t, p.to, "time_zone", "'+03:00'")
	p.Parallel = 1
	report := p.Must(p.Job)
	mysql.WantEqual(t, slices.DeleteFunc(notesOf(report), func(note string) bool { return strings.Contains(note, "local_infile") }), notesOf(report)[:0])
	lines := func(db *testdb.DB, table string) []string {
		text := strings.NewReplacer(",\n", "\n", " CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_ai_ci", "").Replace(db.Query("SHOW CREATE TABLE " + table)[0][1])
		return slices.Sorted(strings.Lines(text))
	}
	for _, table := range []string{"t", "u"} {
		if got, want := lines(p.to, table), lines(p.from, table); !slices.Equal(got, want) {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
	mysql.WantRows(t, p.to, "INSERT INTO t (place) VALUES (POINT(0, 0)); SELECT id, hidden FROM t ORDER BY id; SHOW TABLES", "0|7\n41|7\nt\nu")
}

func TestDefaultsThatTheCatalogGarbles(t *testing.T) {
	p := within(t, "CREATE TABLE t (id int, a varchar(5) NOT NULL DEFAULT '🦦?', b text DEFAULT ('🦦'), f float DEFAULT 16777215, CHECK (a <> '🦦'), KEY (id));"+
		"INSERT INTO t (id) VALUES (1)", "")
	p.Must(p.Job)
	mysql.WantRows(t, p.to, "INSERT IGNORE INTO t (id, a) VALUES (2, DEFAULT), (3, '🦦'); SELECT a, b, f = 16777215 FROM t WHERE id > 1", "🦦?|🦦|1")
}

func TestWhatIsNotCarriedOverIsListed(t *testing.T) {
	p := within(t, `CREATE TABLE t (id int PRIMARY KEY, twice int AS (2 * id)) PARTITION BY HASH (id) PARTITIONS 3; INSERT INTO t (id) VALUES (1), (2);
		CREATE VIEW seen AS SELECT * FROM t; CREATE TRIGGER guard BEFORE UPDATE ON t FOR EACH ROW SET NEW.id = 0; CREATE PROCEDURE tidy() DO 0`, "")
	if mysql.IsMariaDB(p.from) {
		p.from.Exec(`CREATE TABLE past (id int PRIMARY KEY, n int UNIQUE, s timestamp(6) AS ROW START, e timestamp(6) AS ROW END, PERIOD FOR SYSTEM_TIME (s, e))
			WITH SYSTEM VERSIONING; INSERT INTO past (id, n) VALUES (1, 1); UPDATE past SET n = 2`)
		defer mysql.WantRows(t, p.to, "INSERT IGNORE INTO past VALUES (1, 3, NOW(), NOW()), (2, 2, NOW(), NOW()); SELECT id, n FROM past", "1|2")
	}
	wantNotes(t, p.Must(p.Job), "views: seen", "triggers: t.guard", "procedures: tidy", "partitioning: t", "plain values: ", "t.twice")
	mysql.WantRows(t, p.to, "SELECT * FROM t", "1|2\n2|4")
}

func TestPartsThatTheServerRefusesAreLeftOut(t *testing.T) {
	db, rig := testdb.MariaDB(t), testcopy.New(t)
	table := testcopy.NewTable("t", []string{"id int", "a int", "b int"}, []string{"1", "2", "3"})
	own := func(sql string) *connectors.Expr { return &connectors.Expr{System: connectors.MySQL, SQL: sql} }
	for i, sql := range []string{"no_such_function()", "5"} {
		table.Columns[i+1].Default, table.Columns[i+1].Native = own(sql), connectors.Native{System: connectors.MySQL, Type: "int", Detail: ", injected int"}
	}
	table.Checks = []connectors.Check{{Name: "odd", Expr: *own("no_such_function(a)")}, {Name: "fine", Expr: *own("a > 0")}}
	table.Indexes = []connectors.Index{
		{Name: "words", Keys: []connectors.IndexKey{{Column: "a"}}, Native: connectors.Native{System: connectors.MySQL, Type: "fulltext"}},
		{Name: "PRIMARY", Keys: []connectors.IndexKey{{Column: "b"}}},
	}
	rig.Add("from", table)
	wantNotes(t, rig.Must(testcopy.Job("mem://from", db.URL)), "column a was left out", "check odd was left out", "index words was left out")
	mysql.WantRows(t, db, "INSERT IGNORE INTO t (id, a) VALUES (2, 0), (3, 1); SELECT * FROM t ORDER BY id; SHOW TABLES;"+indexes, "1|2|3\n3|1|5\nt\nPRIMARY_2|0|b")
}

func TestKeysFromAnotherSystem(t *testing.T) {
	p := between(t, testdb.Postgres(t), `
		CREATE TABLE t (code text PRIMARY KEY, n bigint GENERATED BY DEFAULT AS IDENTITY (START 70), mail text CONSTRAINT one_mail UNIQUE, live int, note text);
		CREATE UNIQUE INDEX one_live ON t (live) WHERE live > 0; CREATE INDEX by_note ON t (note, live);
		CREATE TABLE pairs (a bigint, b int, PRIMARY KEY (a, b));
		CREATE TABLE child (id serial PRIMARY KEY, code varchar(5) REFERENCES t, a smallint, b bigint, FOREIGN KEY (b, a) REFERENCES pairs (b, a));
		INSERT INTO t (code, mail, live) VALUES ('a', repeat('m', 900) || 'x', 0), ('A', repeat('m', 900) || 'X', 0), ('a ', NULL, 1);
		INSERT INTO pairs VALUES (1, 2); INSERT INTO child (code, a, b) VALUES ('a ', 1, 2)`, "")
	wantNotes(t, p.Must(p.Job), "unique key one_live is a plain index", "index by_note has only the start")
	mysql.WantRows(t, p.to, `INSERT INTO t (code) VALUES ('new'); INSERT IGNORE INTO t (code, mail) VALUES ('twin', CONCAT(REPEAT('m', 900), 'x'));
		INSERT IGNORE INTO child (code, a, b) VALUES ('b', 1, 2), ('a', 2, 1); SELECT code, n FROM t ORDER BY n; SELECT COUNT(*) FROM child`, "a|70\nA|71\na |72\nnew|73\n1")
}

func TestRowsThatBreakANewConstraintAreNamed(t *testing.T) {
	for _, c := range []struct {
		skip   string
		change func(*testcopy.Table)
		words  []string
	}{
		{"indexes", func(t *testcopy.Table) {
			t.Columns[1].Type, t.Indexes = codec.Type{Kind: codec.Text}, []connectors.Index{{Name: "long_n", Unique: true, Keys: []connectors.IndexKey{{Column: "n"}}}}
		}, []string{"long_n", "777"}},
		{"indexes", func(t *testcopy.Table) {
			t.Indexes = []connectors.Index{{Name: "one_n", Unique: true, Keys: []connectors.IndexKey{{Column: "n"}}}}
		}, []string{"one_n", "777"}},
		{"checks", func(t *testcopy.Table) {
			t.Checks = []connectors.Check{{Name: "small", Expr: connectors.Expr{System: connectors.MySQL, SQL: "n < 9"}}}
		}, []string{"small", "id = 2", `n = "777"`}},
		{"foreign-keys", func(t *testcopy.Table) {
			t.ForeignKeys = []connectors.ForeignKey{{Name: "up", Columns: []string{"n"}, Parent: t.Name, ParentColumns: []string{"id"}}}
		}, []string{"foreign key up", "777"}},
	} {
		db, rig := testdb.MariaDB(t), testcopy.New(t)
		table := testcopy.NewTable("crates", []string{"id int", "n int"}, []string{"1", "1"}, []string{"2", "777"}, []string{"3", "777"})
		c.change(table)
		rig.Add("from", table)
		job := testcopy.Job("mem://from", db.URL)
		for _, job.Method = range mysql.MethodsOf(t, db) {
			report := rig.Refused(job, 1, append(c.words, "table crates", "--skip "+c.skip, "--max-rejects")...)
			mysql.WantEqual(t, strings.Contains(report.Error, connectors.OwnPrefix), false)
		}
		mysql.WantRows(t, db, "SHOW TABLES", "")
	}
}

func TestConstraintNamesAreFreeInTheDatabase(t *testing.T) {
	p := within(t, "CREATE TABLE t (id int PRIMARY KEY, up int, n int, CONSTRAINT up FOREIGN KEY (up) REFERENCES t (id), CONSTRAINT sane CHECK (n > 0))", "")
	p.Must(p.Job)
	p.Into = "again"
	p.Must(p.Job)
	mysql.WantRows(t, p.to, "SELECT CONSTRAINT_NAME, REFERENCED_TABLE_NAME FROM information_schema.REFERENTIAL_CONSTRAINTS "+
		"WHERE CONSTRAINT_SCHEMA = DATABASE() ORDER BY 1", "up|t\nup_2|again")
}

func TestANewChildOfAnExistingParent(t *testing.T) {
	const source = `CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE child (id int, FOREIGN KEY (id) REFERENCES parent (id));
		SET foreign_key_checks = 0; INSERT INTO parent VALUES (1); INSERT INTO child VALUES (1), (2), (3)`
	for mode, want := range map[connectors.Mode]string{connectors.Append: "1\n2", connectors.Upsert: "1\n2", connectors.Replace: "1"} {
		p := within(t, source, "CREATE TABLE parent (id bigint PRIMARY KEY); INSERT INTO parent VALUES (2)")
		p.Mode = mode
		if mode == connectors.Upsert {
			p.PrimaryKey = []string{"id"}
		}
		p.Refused(p.Job, 1, "child_ibfk_1")
		p.MaxRejects = 2
		p.Must(p.Job)
		mysql.WantRows(t, p.to, "INSERT IGNORE INTO child VALUES (9); SELECT * FROM child ORDER BY id; SHOW TABLES", want+"\nchild\nparent")
	}
}

func TestAServerThatRequiresPrimaryKeys(t *testing.T) {
	p := within(t, "CREATE TABLE t (n int); INSERT INTO t VALUES (1), (1)", "")
	mysql.SetGlobal(t, p.to, map[bool]string{true: "innodb_force_primary_key", false: "sql_require_primary_key"}[mysql.IsMariaDB(p.to)], "1")
	wantNotes(t, p.Must(p.Job), "invisible column")
	mysql.WantRows(t, p.to, "SELECT * FROM t", "1\n1")
}

func TestALongColumnNameIsRefused(t *testing.T) {
	db, rig := testdb.MariaDB(t), testcopy.New(t)
	rig.Add("from", testcopy.NewTable("t", []string{strings.Repeat("n", 65) + " int"}))
	rig.Refused(testcopy.Job("mem://from", db.URL), 2, "--rename 't.nnn")
}
