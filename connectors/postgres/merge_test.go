package postgres_test

import (
	"fmt"
	"testing"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/engine"
)

func TestReplaceLetsNoForeignKeyAct(t *testing.T) {
	for _, action := range []string{"CASCADE", "SET NULL", "RESTRICT", "NO ACTION"} {
		p := newPair(t, newRows, oldRows+"ALTER TABLE t ADD w int DEFAULT 7; UPDATE t SET w = 0; CREATE TABLE child (id int REFERENCES t ON DELETE "+action+
			"); INSERT INTO child VALUES (1), (2)")
		p.job.Mode = connectors.Replace
		p.Refused(p.job, engine.ExitFailed, "(id)=(2)", "child")
		p.to.Exec("DELETE FROM child WHERE id = 2")
		p.copy(connectors.Replace)
		p.shows("SELECT * FROM t ORDER BY id; SELECT * FROM child", "1|new|7 3|added|7 1")
	}
}

func TestReplaceDoesNotCascadeAnUpdate(t *testing.T) {
	p := newPair(t, newRows, oldRows+`ALTER TABLE t ADD UNIQUE (v); CREATE TABLE first (id int REFERENCES t ON DELETE CASCADE);
		CREATE TABLE child (v text REFERENCES t (v) ON UPDATE CASCADE); INSERT INTO child VALUES ('old')`)
	p.job.Mode = connectors.Replace
	p.Refused(p.job, engine.ExitFailed, "child")
	p.shows("SELECT * FROM child", "old")
}

func TestReplacedRowsMaySwapUniqueValues(t *testing.T) {
	for tables, action := range map[string]string{"*": "CASCADE", "t": "NO ACTION"} {
		schema := "CREATE TABLE t (id int PRIMARY KEY, v text UNIQUE); CREATE TABLE child (id int REFERENCES t ON DELETE " + action + ");"
		p := newPair(t, schema+"INSERT INTO t VALUES (1, 'a'), (2, 'b'); INSERT INTO child VALUES (1)",
			schema+"INSERT INTO t VALUES (1, 'b'), (2, 'a'); INSERT INTO child VALUES (1)")
		p.job.Tables = []string{tables}
		p.copy(connectors.Replace)
		p.same("SELECT * FROM t ORDER BY id; SELECT * FROM child")
	}
}

func TestANewChildWithoutAParentIsNotCascadedAway(t *testing.T) {
	p := newPair(t, newRows+"CREATE TABLE child AS SELECT 2 AS id", oldRows+"CREATE TABLE child (id int REFERENCES t ON DELETE CASCADE); INSERT INTO child VALUES (1)")
	p.job.Mode = connectors.Replace
	p.Refused(p.job, engine.ExitFailed, "(id)=(2)")
}

func TestUpsertOnAKeyWithoutAnIndex(t *testing.T) {
	p := newPair(t, "CREATE TABLE t AS SELECT * FROM (VALUES (1, 'a', '{}'::json), (5, 'b', '[]')) v (n, code, doc)",
		`CREATE TABLE t (n int GENERATED ALWAYS AS IDENTITY, code text, doc json); INSERT INTO t (code, doc) VALUES ('a', '{}'), ('b', '1'), ('b', '2');
		CREATE TRIGGER x BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()`)
	p.job.Mode, p.job.PrimaryKey = connectors.Upsert, []string{"code"}
	p.Refused(p.job, engine.ExitFailed, "GENERATED ALWAYS", "--columns")
	p.job.Columns = []string{"code", "doc"}
	p.Refused(p.job, engine.ExitFailed, "several rows with the same code")
	p.to.Exec("DELETE FROM t WHERE n = 3")
	p.copy(connectors.Upsert)
	p.shows("SELECT * FROM t ORDER BY n", "1|a|{} 2|b|[]")
}

func TestTheServerJudgesRejects(t *testing.T) {
	p := newPair(t, "CREATE TABLE t AS SELECT g AS id, CASE WHEN g = 4 THEN 'neap' ELSE 'ebb' END AS v FROM generate_series(1, 9) g",
		`CREATE TYPE tide AS ENUM ('ebb'); CREATE TABLE known AS SELECT generate_series(2, 9) AS id; ALTER TABLE known ADD PRIMARY KEY (id);
		CREATE TABLE t (id int REFERENCES known DEFERRABLE INITIALLY DEFERRED, v tide);
		CREATE FUNCTION picky() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN IF new.id = 7 THEN RAISE 'unlucky'; END IF; RETURN new; END$$;
		CREATE TRIGGER x BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION picky()`)
	p.job.MaxRejects = 3
	p.copy(connectors.Append)
	p.shows("SELECT id FROM t ORDER BY id", "2 3 5 6 8 9")
}

func TestOrphansOfNewTablesAreSetAsideWithTheirChildren(t *testing.T) {
	p := newPair(t, "CREATE TABLE t (id int PRIMARY KEY, up int REFERENCES t); INSERT INTO t VALUES (1, NULL), (2, 1), (3, 2), (4, 3), (5, 1)", "")
	p.job.Where, p.job.MaxRejects = "id <> 2", 2
	p.copy(connectors.Create)
	p.shows("SELECT id FROM t ORDER BY id; SELECT convalidated FROM pg_constraint WHERE contype = 'f'", "1 5 t")
}

func TestAKeyThatIsSpelledAnewDoesNotSetChildrenNull(t *testing.T) {
	p := newPair(t, "CREATE TABLE t AS SELECT 1.00 AS k",
		"CREATE TABLE t (k numeric PRIMARY KEY); CREATE TABLE child (k numeric REFERENCES t ON UPDATE SET NULL); INSERT INTO t VALUES (1.0); INSERT INTO child VALUES (1)")
	p.job.Mode = connectors.Upsert
	p.Refused(p.job, engine.ExitFailed, "child")
	p.copy(connectors.Replace)
	p.shows("TABLE t; TABLE child", "1.00 1")
}

func TestTriggersThatKeepOrDropRowsAreFound(t *testing.T) {
	const softDelete = "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'; CREATE TRIGGER x BEFORE DELETE ON t FOR EACH ROW EXECUTE FUNCTION f();"
	for _, more := range []string{"", "CREATE TABLE child (id int REFERENCES t)"} {
		p := newPair(t, "CREATE TABLE t AS SELECT 3 AS id", oldRows+softDelete+more)
		p.job.Mode, p.job.TargetWhere = connectors.Replace, "id > 1"
		p.Refused(p.job, engine.ExitFailed, "has kept rows")
	}
	p := newPair(t, newRows, `CREATE TABLE t (id int, v text); CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN DELETE FROM t WHERE id = 1; RETURN NULL; END';
		CREATE CONSTRAINT TRIGGER x AFTER INSERT ON t INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION f()`)
	p.Refused(p.job, engine.ExitFailed, "would hold 1 rows")
}

func TestManyParentsAreDeletedWithoutAScanForEach(t *testing.T) {
	const family = `CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE child (id int REFERENCES t);
		INSERT INTO t SELECT generate_series(%d1, %[1]d1 + 9999); INSERT INTO child TABLE t;`
	p := newPair(t, fmt.Sprintf(family, 5000), fmt.Sprintf(family, 0)+`CREATE TABLE scans (n bigint);
		CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN INSERT INTO scans VALUES (pg_stat_get_xact_numscans('child'::regclass)); RETURN NULL; END$$;
		CREATE TRIGGER x AFTER DELETE ON t EXECUTE FUNCTION f()`)
	p.copy(connectors.Replace)
	p.shows("SELECT n < 100 FROM scans; SELECT count(*) FROM pg_indexes WHERE tablename = 'child'; SELECT min(id) FROM child", "t 0 50001")
}
