package postgres_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/engine"
	"github.com/penstock/penstock/internal/testcopy"
)

// bigTable is several chunks, and more than the least memory holds.
const bigTable = "CREATE TABLE a AS SELECT g AS id, repeat('x', 400) AS pad FROM generate_series(1, 100000) g;"

// whileReading runs a copy into memory, and calls do once its first rows have arrived.
func (p *pair) whileReading(do func()) (*testcopy.Memory, engine.Report) {
	to, once := p.Add("to"), sync.OnceFunc(do)
	to.Hook = func(context.Context, testcopy.Step) error { once(); return nil }
	p.Memory = engine.LeastMemory
	return to, p.Copy(p.t.Context(), engine.Job{Source: p.from.URL, Targets: []string{"mem://to"}, Parallel: 3}, nil)
}

func TestAllReadersSeeOneInstant(t *testing.T) {
	p := newPair(t, bigTable+"CREATE TABLE b AS SELECT 1 AS id", "")
	to, report := p.whileReading(func() {
		p.from.Exec("UPDATE a SET id = -id WHERE id % 10 = 0; DELETE FROM b; INSERT INTO a VALUES (0)")
	})
	testcopy.Ended(t, report, engine.ExitDone)
	seen := map[string]bool{}
	for _, row := range to.Table("a").Rows {
		seen[row[0]] = true
	}
	for id := 1; id <= 100_000; id++ {
		if !seen[fmt.Sprint(id)] {
			t.Fatalf("row %d is missing", id)
		}
	}
	if len(to.Table("a").Rows) != 100_000 || len(to.Table("b").Rows) != 1 {
		t.Errorf("got %d and %d rows", len(to.Table("a").Rows), len(to.Table("b").Rows))
	}
}

func TestACutConnectionIsNotTheEndOfTheTable(t *testing.T) {
	p := newPair(t, bigTable, "")
	to, report := p.whileReading(func() {
		p.from.Exec("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = current_user AND application_name = 'penstock'")
	})
	if testcopy.Ended(t, report, engine.ExitDone); len(to.Table("a").Rows) != 100_000 || len(report.Retries) == 0 {
		t.Errorf("the target has %d rows, after %q", len(to.Table("a").Rows), report.Retries)
	}
}

func TestTheUsersTimeoutsDoNotEndACopy(t *testing.T) {
	p := newPair(t, bigTable, "")
	p.from.Exec("ALTER ROLE current_user SET statement_timeout = 100; ALTER ROLE current_user SET idle_in_transaction_session_timeout = 100")
	_, report := p.whileReading(func() { p.to.Exec("SELECT pg_sleep(0.4)") })
	testcopy.Ended(t, report, engine.ExitDone)
}

func TestPartitionsAndChildrenGiveEachRowOnce(t *testing.T) {
	p := newPair(t, `
		CREATE TABLE parts (id int, zone int, pad text DEFAULT repeat('x', 100)) PARTITION BY LIST (zone);
		CREATE TABLE parts_one PARTITION OF parts FOR VALUES IN (1); CREATE TABLE parts_rest PARTITION OF parts DEFAULT;
		INSERT INTO parts SELECT g, nullif(g % 4, 0) FROM generate_series(1, 80000) g;
		CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE child (extra int) INHERITS (parent);
		INSERT INTO parent VALUES (1); INSERT INTO child VALUES (1, 2);
		CREATE VIEW shown AS SELECT id FROM parent`, "")
	p.job.Parallel = 4
	p.copy(connectors.Create)
	p.same("SELECT count(*), count(DISTINCT id), count(zone) FROM parts")
	p.shows("SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1", "child parent parts")
	p.shows("SELECT count(*) FROM parent; SELECT * FROM child", "1 1|2")

	p.job.Tables, p.job.Into = []string{"parent", "shown"}, "alone.{table}"
	p.copy(connectors.Create)
	p.shows("SELECT count(*) FROM alone.parent; SELECT count(*) FROM alone.shown", "2 2")
}

func TestRowsHiddenByAPolicyAreNotSilentlyLeftOut(t *testing.T) {
	p := newPair(t, "CREATE TABLE t AS SELECT 1 AS id; ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY", "")
	p.from.Exec("CREATE POLICY few ON t USING (id > 0); CREATE POLICY adding ON t FOR INSERT WITH CHECK (true); INSERT INTO t VALUES (0); CREATE VIEW shown AS TABLE t")
	for _, name := range []string{"t", "shown"} {
		p.job.Tables, p.job.VisibleRows = []string{name}, false
		p.Refused(p.job, engine.ExitFailed, "row-level security", "--visible-rows")
		p.job.VisibleRows = true
		p.copy(connectors.Create)
		p.shows("TABLE "+name, "1")
	}
}

func TestFewerReadersDoWhereConnectionsAreShort(t *testing.T) {
	p := newPair(t, bigTable, "")
	p.from.Admin().Exec("ALTER ROLE " + p.from.Query("SELECT current_user")[0][0] + " CONNECTION LIMIT 3")
	p.job.Parallel = 6
	p.copy(connectors.Create)
	p.shows("SELECT count(DISTINCT id) FROM a", "100000")
}
