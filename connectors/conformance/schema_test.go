package conformance

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/engine"
	"github.com/penstock/penstock/internal/testcopy"
)

// shows checks rows, written as "1|a 2|b".
func (c client) shows(t *testing.T, query, want string) {
	t.Helper()
	var rows []string
	for _, row := range c.db.Query(query) {
		rows = append(rows, strings.Join(row, "|"))
	}
	if got := strings.Join(rows, " "); got != want {
		t.Errorf("%s: %s\n got %s\nwant %s", c.name, query, got, want)
	}
}

// eachClient runs a test on a fresh database of each system, in a job with a SQLite source.
func eachClient(t *testing.T, test func(t *testing.T, rig *testcopy.Rig, from, to client, job engine.Job)) {
	for i, to := range clients(t) {
		t.Run(to.name, func(t *testing.T) {
			from, to := clients(t)[2], clients(t)[i]
			test(t, testcopy.New(t), from, to, testcopy.Job(from.url, to.url))
		})
	}
}

var (
	numbered = map[string]string{"postgres": "serial PRIMARY KEY", "mariadb": "int AUTO_INCREMENT PRIMARY KEY", "sqlite": "INTEGER PRIMARY KEY AUTOINCREMENT"}
	enforced = map[string]string{"sqlite": "PRAGMA foreign_keys = on;"}
)

func TestASchemaWorksInEveryOtherSystem(t *testing.T) {
	rig := testcopy.New(t)
	for _, from := range clients(t) {
		// The two tables refer to each other, and the last number given is that of a deleted row.
		script := `CREATE TABLE staff (id ` + numbered[from.name] + `, shop int, mail varchar(20) UNIQUE, pay int DEFAULT 7 NOT NULL, CHECK (pay > 0) /*key*/);
			CREATE TABLE shop (id int PRIMARY KEY, boss int, FOREIGN KEY (boss) REFERENCES staff (id) ON DELETE CASCADE);`
		if key := "FOREIGN KEY (shop) REFERENCES shop (id)"; from.name == "sqlite" {
			script = strings.Replace(script, "/*key*/", ", "+key, 1)
		} else {
			script += "ALTER TABLE staff ADD " + key + ";"
		}
		from.db.Exec(script + `INSERT INTO staff (mail) VALUES ('a'), ('b'), ('c'); DELETE FROM staff WHERE id = 3;
			INSERT INTO shop VALUES (1, 1), (2, 2); UPDATE staff SET shop = 1 WHERE id = 1`)
		for _, way := range []string{"direct", "node"} {
			for _, to := range clients(t) {
				url := to.url
				if way == "node" {
					url = rig.Node("it="+url) + "it"
				}
				rig.Must(testcopy.Job(from.url, url))
				to.db.Exec(enforced[to.name] + "INSERT INTO staff (mail) VALUES ('d'); DELETE FROM staff WHERE id = 2")
				for _, bad := range []string{"(mail) VALUES ('a')", "(pay) VALUES (0)", "(pay) VALUES (NULL)", "(shop) VALUES (9)", "(id) VALUES (1)"} {
					if to.db.Try(enforced[to.name]+"INSERT INTO staff "+bad) == nil {
						t.Errorf("from %s to %s (%s), the target took %s", from.name, to.name, way, bad)
					}
				}
				to.shows(t, "SELECT id, mail, pay FROM staff ORDER BY id; SELECT * FROM shop", "1|a|7 4|d|7 1|1")
			}
		}
	}
}

const family = `CREATE TABLE parent (id int PRIMARY KEY, label varchar(9) UNIQUE, zone int CHECK (zone > 0));
	CREATE TABLE child (id int PRIMARY KEY, parent int, FOREIGN KEY (parent) REFERENCES parent (id) ON DELETE CASCADE);`

func TestUpsertAndBoundedReplace(t *testing.T) {
	eachClient(t, func(t *testing.T, rig *testcopy.Rig, from, to client, job engine.Job) {
		const rows = "SELECT * FROM parent ORDER BY id; SELECT * FROM child"
		to.db.Exec(family + "INSERT INTO parent VALUES (1, 'a', 1), (2, 'b', 1), (3, 'c', 2); INSERT INTO child VALUES (7, 1)")
		load := func(values string) {
			from.db.Exec("DROP TABLE IF EXISTS parent; CREATE TABLE parent (id int, label text, zone int); INSERT INTO parent VALUES " + values)
		}
		job.Mode = connectors.Upsert
		load("(4, 'x', 1), (4, 'y', 1)")
		rig.Refused(job, engine.ExitFailed, "4")
		load("(4, 'c', 1)")
		rig.Refused(job, engine.ExitFailed, "parent")
		load("(1, 'A1', 1), (3, 'c', 2), (4, 'd', 1)")
		rig.Must(job)
		to.shows(t, rows, "1|A1|1 2|b|1 3|c|2 4|d|1 7|1")

		job.Mode, job.TargetWhere = connectors.Replace, "zone = 1"
		load("(2, 'b', 1)")
		rig.Refused(job, engine.ExitFailed, "child")
		load("(1, 'a', 1), (3, 'twice', 1)")
		rig.Refused(job, engine.ExitFailed, "parent")
		load("(1, 'b', 1), (5, 'e', 1)")
		rig.Must(job)
		to.shows(t, rows, "1|b|1 3|c|2 5|e|1 7|1")
	})
}

func TestEachKindOfBadRowIsSetAside(t *testing.T) {
	for _, mode := range []connectors.Mode{connectors.Create, connectors.Append, connectors.Replace, connectors.Upsert} {
		eachClient(t, func(t *testing.T, rig *testcopy.Rig, from, to client, job engine.Job) {
			from.db.Exec(`CREATE TABLE parent (id int, label text, zone int); CREATE TABLE child (id int, parent int);
				WITH RECURSIVE n (i) AS (SELECT 10 UNION ALL SELECT i + 1 FROM n WHERE i < 3009) INSERT INTO parent SELECT i, 'n' || i, 1 FROM n;
				INSERT INTO parent VALUES (10, 'twin', 1), (4000, 'n11', 1), (4001, 'low', 0), (4002, 'old', 1);
				INSERT INTO child VALUES (1, 10), (2, 4001), (3, 9999), (4, NULL)`)
			want := []string{"child 2", "child 3", "parent 10", "parent 4000", "parent 4001"}
			if to.db.Exec(family); mode != connectors.Create {
				to.db.Exec("INSERT INTO parent VALUES (1, 'old', 1)")
			}
			if mode == connectors.Append || mode == connectors.Upsert {
				want = append(want, "parent 4002")
			}
			job.Mode, job.MaxRejects, job.Parallel = mode, int64(len(want))-1, 1
			rig.Refused(job, engine.ExitFailed, "--max-rejects")
			job.MaxRejects++
			for _, table := range rig.Must(job).Targets[0].Tables {
				if table.Read != table.Rejected+table.Loaded {
					t.Errorf("%s: %+v", mode, table)
				}
			}
			var got []string
			for _, reject := range rig.Rejects() {
				got = append(got, fmt.Sprint(reject.Table, " ", reject.Values["id"]))
			}
			if slices.Sort(got); !slices.Equal(got, want) {
				t.Errorf("%s set aside %v, want %v", mode, got, want)
			}
			to.shows(t, "SELECT count(*) FROM parent; SELECT id FROM child ORDER BY id", "3001 1 4")
		})
	}
}

func TestADryRunShowsDDLAndChangesNothing(t *testing.T) {
	eachClient(t, func(t *testing.T, rig *testcopy.Rig, from, to client, job engine.Job) {
		from.db.Exec(family + "INSERT INTO parent VALUES (1, 'a', 1)")
		job.DryRun = true
		ddl := strings.Join(rig.Must(job).Targets[0].Plan.Statements, "\n")
		for _, part := range []string{"CREATE TABLE", "PRIMARY KEY", "UNIQUE", "CHECK", "ON DELETE CASCADE"} {
			if !strings.Contains(ddl, part) || strings.Contains(ddl, connectors.OwnPrefix) {
				t.Errorf("want %s, and no staging name, in:\n%s", part, ddl)
			}
		}
		if left := to.objects(); len(left) > 0 && to.name != "sqlite" {
			t.Errorf("it made %v", left)
		}
		to.db.Exec(family + "INSERT INTO parent VALUES (2, 'b', 1)")
		job.Mode = connectors.Replace
		rig.Must(job)
		to.shows(t, "SELECT id FROM parent", "2")
	})
}

func TestChoosingRowsAndColumns(t *testing.T) {
	eachClient(t, func(t *testing.T, rig *testcopy.Rig, _, db client, _ engine.Job) {
		db.db.Exec(family + "INSERT INTO parent VALUES (1, 'a', 1), (2, 'b', 2), (3, 'c', 2)")
		read := func(job engine.Job, want ...[]string) {
			t.Helper()
			back := rig.Add("back")
			job.Source, job.Targets, job.Into = db.url, []string{"mem://back"}, "t"
			rig.Must(job)
			testcopy.Equal(t, back.Table("t").Sorted(), want)
		}
		one, parent := int64(1), []string{"parent"}
		read(engine.Job{Tables: parent, Columns: []string{"label", "id"}, Where: "zone = 2 OR id = 9 -- why"}, []string{"b", "2"}, []string{"c", "3"})
		read(engine.Job{Tables: parent, Columns: []string{"zone"}, Where: "id > 1", Limit: &one}, []string{"2"})
		read(engine.Job{Query: "SELECT zone, count(*) AS n FROM parent GROUP BY zone;"}, []string{"1", "1"}, []string{"2", "2"})
		for _, job := range []engine.Job{
			{Query: "DELETE FROM parent"}, {Query: "SELECT 1; DELETE FROM parent"}, {Query: "SELECT 1) a; COMMIT; DELETE FROM parent; SELECT * FROM (SELECT 1"},
			{Query: "WITH gone AS (DELETE FROM parent RETURNING id) SELECT * FROM gone"}, {Tables: parent, Where: "true) OR (true"},
		} {
			if job.Source, job.Targets = db.url, []string{"null:"}; rig.Copy(t.Context(), job, nil).OK {
				t.Errorf("%q ran", job.Query+job.Where)
			}
		}
		db.shows(t, "SELECT count(*) FROM parent", "3")
	})
}

func TestAnUpsertChangesNoRowButItsOwn(t *testing.T) {
	eachClient(t, func(t *testing.T, rig *testcopy.Rig, from, to client, job engine.Job) {
		to.db.Exec(`CREATE TABLE t (id int DEFAULT 0 PRIMARY KEY, code varchar(5) UNIQUE, zone int); INSERT INTO t VALUES (1, 'a', 7), (2, 'b', 7);
			CREATE TABLE child (code varchar(5), FOREIGN KEY (code) REFERENCES t (code) ON UPDATE CASCADE); INSERT INTO child VALUES ('a')`)
		from.db.Exec("CREATE TABLE t AS SELECT 1 AS id, 'new' AS code, 7 AS zone")
		job.Mode = connectors.Upsert
		rig.Refused(job, engine.ExitFailed, "child")
		job.PrimaryKey, job.Columns = []string{"zone"}, []string{"zone"}
		rig.Refused(job, engine.ExitFailed, "several rows")
		to.shows(t, "SELECT code FROM t ORDER BY id; SELECT * FROM child", "a b a")
	})
}

func TestTheCurrentTimeStaysADefaultThroughEverySystem(t *testing.T) {
	rig, first, second := testcopy.New(t), clients(t), clients(t)
	first[1].db.Exec("CREATE TABLE t (id int, kind enum('a'), at datetime(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3) ON UPDATE CURRENT_TIMESTAMP(3))")
	if notes := strings.Join(rig.Must(testcopy.Job(first[1].url, first[2].url)).Targets[0].Notes, "\n"); !strings.Contains(notes, "ON UPDATE") || !strings.Contains(notes, "t.kind") {
		t.Errorf("notes: %s", notes)
	}
	rig.Must(testcopy.Job(first[2].url, second[0].url))
	second[0].shows(t, "INSERT INTO t (id) VALUES (1) RETURNING at > '2020-01-01'", "t")
}
