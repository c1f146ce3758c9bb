package mysql_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/connectors/mysql"
	"github.com/penstock/penstock/engine"
)

func TestReplaceWithinTargetWhere(t *testing.T) {
	p := within(t, "CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (2, 20), (4, 40)",
		`CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 1), (2, 2), (3, 3);
		CREATE TABLE child (id int, FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE); INSERT INTO child VALUES (1), (2)`)
	p.Mode, p.TargetWhere = connectors.Replace, "id > 0"
	p.Refused(p.Job, 1, "child_ibfk_1", `id = "1"`)
	p.TargetWhere = "id > 1; -- the rest"
	p.Must(p.Job)
	mysql.WantRows(t, p.to, "SELECT * FROM t; SELECT * FROM child", "1|1\n2|20\n4|40\n1\n2")
}

func TestUpsertChangesOnlyItsOwn(t *testing.T) {
	for _, key := range []string{"varchar(9) PRIMARY KEY", "text"} {
		p := within(t, "CREATE TABLE t (code varchar(9) PRIMARY KEY, v int); INSERT INTO t VALUES ('A', NULL), ('c', 3), ('same', 4)",
			"CREATE TABLE t (code "+key+", v int, remark varchar(9) DEFAULT 'none')")
		p.Mode = connectors.Upsert
		for _, p.Method = range mysql.MethodsOf(t, p.to) {
			p.to.Exec("DELETE FROM t; INSERT INTO t VALUES ('a', 1, 'mine'), ('b', 2, 'mine'), ('same', 4, 'mine')")
			mysql.WantEqual(t, p.Must(p.Job).Targets[0].Tables[0].Loaded, int64(3))
			mysql.WantRows(t, p.to, "SELECT * FROM t ORDER BY code; SHOW TABLES", "A|NULL|mine\nb|2|mine\nc|3|none\nsame|4|mine\nt")
		}
	}
}

func TestUpsertRefusesRepeatsAndCollisions(t *testing.T) {
	for rows, words := range map[string][]string{
		"('new', 5), ('NEW', 6)": {"twice", "NEW"}, "('a', 5), ('a', 6)": {"twice", "'a'"},
		"('new', 2)": {"collides", "one_n"}, "('a', 2)": {"collides", "one_n"},
	} {
		p := within(t, "CREATE TABLE t (code varchar(9), n int); INSERT INTO t VALUES "+rows,
			"CREATE TABLE t (code varchar(9) PRIMARY KEY, n int, UNIQUE one_n (n)); INSERT INTO t VALUES ('a', 1), ('b', 2)")
		p.Mode = connectors.Upsert
		for _, p.Method = range mysql.MethodsOf(t, p.to) {
			p.Refused(p.Job, 1, words...)
		}
		mysql.WantRows(t, p.to, "SELECT * FROM t ORDER BY code", "a|1\nb|2")
	}
}

func wantRejected(t *testing.T, p *pair, report engine.Report, want string) {
	t.Helper()
	var got []string
	for _, reject := range p.Rejects() {
		got = append(got, reject.Table+reject.Values["id"].(string))
	}
	slices.Sort(got)
	mysql.WantEqual(t, strings.Join(got, " "), want)
	for _, table := range report.Targets[0].Tables {
		mysql.WantEqual(t, table.Loaded+table.Rejected, table.Read)
	}
}

func TestTheServerJudgesRejects(t *testing.T) {
	p := within(t, "CREATE TABLE t (id int, n int, up int); INSERT INTO t SELECT n + 10, n + 10, NULL FROM "+mysql.Numbers(500)+
		"; INSERT INTO t VALUES (1, 10, NULL), (2, -1, NULL), (3, 3, 99), (4, 999, NULL), (11, 5, NULL), (6, 6, 1)",
		`CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent VALUES (1);
		CREATE TABLE t (id int PRIMARY KEY, n int UNIQUE CHECK (n > 0), up int, FOREIGN KEY (up) REFERENCES parent (id));
		CREATE TRIGGER guard BEFORE INSERT ON t FOR EACH ROW IF NEW.n = 999 THEN SIGNAL SQLSTATE '45000'; END IF`)
	p.MaxRejects = 5
	for _, p.Mode = range []connectors.Mode{connectors.Append, connectors.Replace, connectors.Upsert} {
		for _, p.Method = range mysql.MethodsOf(t, p.to) {
			p.to.Exec("DELETE FROM t; INSERT INTO t VALUES (7, 7, NULL)")
			wantRejected(t, p, p.Must(p.Job), "t1 t11 t2 t3 t4")
			mysql.WantRows(t, p.to, "SELECT COUNT(*) FROM t WHERE id <> 7", "501")
		}
	}
}

func TestOrphansAreSweptWithTheirChildren(t *testing.T) {
	const schema = `CREATE TABLE a (id int PRIMARY KEY, up int, n int CHECK (n > 0), FOREIGN KEY (up) REFERENCES a (id) ON DELETE CASCADE);
		CREATE TABLE b (id int PRIMARY KEY, a int, FOREIGN KEY (a) REFERENCES a (id));`
	const rows = `SET foreign_key_checks = 0; INSERT INTO a VALUES (1, 2, 1), (2, NULL, 1), (3, 99, 1), (4, 3, 1); INSERT INTO b VALUES (1, 1), (2, 4), (3, NULL)`
	for target, old := range map[string]string{"": "", schema + "INSERT INTO a VALUES (8, NULL, 1); INSERT INTO b VALUES (8, 8)": ",8"} {
		p := within(t, schema+rows, target)
		p.Mode, p.MaxRejects = connectors.Append, 2
		p.Refused(p.Job, 1, "--max-rejects 2")
		p.MaxRejects = 3
		wantRejected(t, p, p.Must(p.Job), "a3 a4 b2")
		mysql.WantRows(t, p.to, "SELECT GROUP_CONCAT(id ORDER BY id) FROM a; SELECT GROUP_CONCAT(id ORDER BY id) FROM b; SHOW TABLES", "1,2"+old+"\n1,3"+old+"\na\nb")
	}
	// A row that the target had is never swept.
	p := within(t, schema+rows, schema+"SET foreign_key_checks = 0; INSERT INTO b VALUES (8, 77)")
	p.Mode, p.MaxRejects = connectors.Append, 9
	p.Refused(p.Job, 1, "b_ibfk_1")
	mysql.WantRows(t, p.to, "SELECT * FROM b", "8|77")
}

func TestNewUniqueKeysJudgeRejects(t *testing.T) {
	p := within(t, "CREATE TABLE t (id int PRIMARY KEY, mail varchar(9) UNIQUE, n int, KEY by_n (n)); INSERT INTO t (id, mail) VALUES (3, '01'), (4, '1')", "")
	p.Cast, p.MaxRejects = []string{"t.mail=int"}, 1
	wantRejected(t, p, p.Must(p.Job), "t4")
	mysql.WantRows(t, p.to, indexes, "by_n|0|n\nmail|1|mail")
}

func TestADryRunChangesNothing(t *testing.T) {
	p := within(t, `CREATE TABLE old (id int PRIMARY KEY); INSERT INTO old VALUES (1);
		CREATE TABLE t (id int AUTO_INCREMENT PRIMARY KEY, up int, n int DEFAULT 3, UNIQUE (n), FOREIGN KEY (up) REFERENCES t (id))`,
		"CREATE TABLE old (id int PRIMARY KEY); INSERT INTO old VALUES (9)")
	p.Mode, p.DryRun = connectors.Upsert, true
	mysql.WantEqual(t, p.Must(p.Job).Targets[0].Plan.MissingGrants, []string(nil))
	grantOnly(p.to, "SELECT, INSERT, CREATE, ALTER, REFERENCES")
	target, name := p.Refused(p.Job, 1).Targets[0], "`"+mysql.DatabaseOf(p.to)+"`"
	mysql.WantEqual(t, target.Plan.MissingGrants, []string{"UPDATE ON " + name + ".`old`", "CREATE TEMPORARY TABLES ON " + name + ".*", "DROP ON " + name + ".*"})
	mysql.WantEqual(t, len(target.Caveats), 1)
	mysql.WantRows(t, p.to, "SELECT * FROM old; SHOW TABLES", "9\nold")
	mysql.WantRows(t, p.to, strings.Join(target.Plan.Statements, ";")+";"+indexes, "n|1|n\nup|0|up")
}
