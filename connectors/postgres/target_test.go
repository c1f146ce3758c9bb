package postgres_test

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/engine"
	"github.com/penstock/penstock/internal/testcopy"
)

const (
	newRows = "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'new'), (3, 'added');"
	oldRows = "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'old'), (2, 'gone');"
	objects = "SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace ORDER BY 1"
)

func TestANewTableHasItsKeyAndStatistics(t *testing.T) {
	p := newPair(t, newRows, "CREATE TABLE t_pkey ()")
	p.copy(connectors.Create)
	p.shows("SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = 't'::regclass AND contype = 'p'", "t_pkey_2|PRIMARY KEY (id)")
	p.shows("SELECT count(*) FROM pg_stats WHERE tablename = 't'; SELECT reloptions FROM pg_class WHERE relname = 't'", "2 NULL")
}

func TestAPlainTableIsSwappedForItsEqual(t *testing.T) {
	p := newPair(t, newRows, oldRows+`ALTER TABLE t ADD w int DEFAULT 7 CHECK (w > 0), ADD g int GENERATED ALWAYS AS (id * 2) STORED,
		ADD CONSTRAINT "one v" UNIQUE (v); CREATE UNIQUE INDEX "by USING v" ON t (lower(v) DESC) WHERE id > 0; COMMENT ON COLUMN t.v IS 'kept'`)
	const shape = `SELECT indexdef FROM pg_indexes WHERE tablename = 't' ORDER BY 1; SELECT col_description('t'::regclass, 2);
		SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = 't'::regclass ORDER BY 1;` + objects
	before, oid := p.to.Query(shape), p.to.Query("SELECT 't'::regclass::oid")[0][0]
	p.copy(connectors.Replace)
	testcopy.Equal(t, p.to.Query(shape), before)
	p.shows("SELECT * FROM t ORDER BY id; SELECT 't'::regclass::oid = "+oid, "1|new|7|2 3|added|7|6 f")
}

func TestATableThatAnythingDependsOnStaysTheSameTable(t *testing.T) {
	for _, dependent := range []string{
		"CREATE VIEW shown AS SELECT * FROM t", "GRANT SELECT ON t TO public", "GRANT SELECT (v) ON t TO public",
		"CREATE TRIGGER x BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()",
		"CREATE TABLE child (id int REFERENCES t); INSERT INTO child VALUES (1)", "ALTER TABLE t ADD n serial",
		"ALTER TABLE t ALTER id ADD GENERATED ALWAYS AS IDENTITY", "COMMENT ON TABLE t IS 'x'", "ALTER TABLE t SET (fillfactor = 50)",
		"CREATE POLICY x ON t USING (true)", "CREATE STATISTICS x ON id, v FROM t", "CREATE TABLE holder (rows t[])",
		"CREATE PUBLICATION x FOR TABLE t", "CREATE TABLE parent (); ALTER TABLE t INHERIT parent",
	} {
		p := newPair(t, newRows, oldRows+dependent)
		oid := p.to.Query("SELECT 't'::regclass::oid")[0][0]
		p.copy(connectors.Replace)
		p.shows("/* "+dependent+" */ SELECT id, v FROM t ORDER BY id; SELECT 't'::regclass::oid", "1|new 3|added "+oid)
	}
}

func TestForeignKeysHoldInAnyOrderOfTables(t *testing.T) {
	const schema = `CREATE TABLE a (id int PRIMARY KEY, b int); CREATE TABLE b (id int PRIMARY KEY, a int REFERENCES a ON DELETE CASCADE);
		ALTER TABLE a ADD FOREIGN KEY (b) REFERENCES b;`
	p := newPair(t, schema+"INSERT INTO a VALUES (1), (5); INSERT INTO b VALUES (2, 1); UPDATE a SET b = 2",
		schema+"INSERT INTO a VALUES (1), (9); INSERT INTO b VALUES (2, 1), (8, 9)")
	p.copy(connectors.Replace)
	p.same("SELECT * FROM a ORDER BY id; SELECT * FROM b")
}

func TestOnDeleteCascadeSparesTheNewRows(t *testing.T) {
	const schema = `CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (a int REFERENCES a ON DELETE CASCADE);
		INSERT INTO a VALUES (1); INSERT INTO b VALUES (1);`
	p := newPair(t, schema+"INSERT INTO b VALUES (1)", schema)
	p.copy(connectors.Replace)
	p.shows("SELECT * FROM b", "1 1")
}

func TestReplaceNeverEmptiesATableOutsideTheCopy(t *testing.T) {
	for _, target := range []string{
		oldRows + "CREATE TABLE other () INHERITS (t); INSERT INTO other VALUES (7)",
		`CREATE TABLE t (id int PRIMARY KEY, v text) PARTITION BY RANGE (id); CREATE TABLE part PARTITION OF t DEFAULT; INSERT INTO t VALUES (7);
			CREATE TABLE other (id int REFERENCES part ON DELETE CASCADE); INSERT INTO other VALUES (7)`,
	} {
		p := newPair(t, newRows, target)
		p.job.Mode = connectors.Replace
		p.Refused(p.job, engine.ExitFailed, "other")
		p.shows("SELECT id FROM other", "7")
	}
}

func TestATriggerThatDropsRowsStopsTheCopy(t *testing.T) {
	for _, more := range []string{"", "CREATE TABLE child (id int REFERENCES t)"} {
		p := newPair(t, newRows, oldRows+`CREATE FUNCTION picky() RETURNS trigger LANGUAGE plpgsql AS
			'BEGIN RETURN CASE WHEN new.id = 1 THEN new END; END'; CREATE TRIGGER x BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION picky();`+more)
		p.job.Mode = connectors.Replace
		p.Refused(p.job, engine.ExitFailed, "stored 1", "trigger")
		p.shows("SELECT * FROM t ORDER BY id", "1|old 2|gone")
	}
}

func TestARepeatedKeyIsNamedAndLeavesNothing(t *testing.T) {
	p := newPair(t, "", "")
	p.Add("from", testcopy.NewTable("t", []string{"id bigint"}, []string{"42"}, []string{"42"}))
	p.Refused(engine.Job{Source: "mem://from", Targets: []string{p.to.URL}, Into: "fresh.t"}, engine.ExitFailed, "(id)=(42)")
	p.shows("SELECT count(*) FROM pg_namespace WHERE nspname = 'fresh'", "0")
}

func TestWhatAKilledCopyLeftIsCleared(t *testing.T) {
	p := newPair(t, newRows, "CREATE TABLE "+connectors.TableName{Name: "t"}.NewStaging().Name+" AS SELECT 1")
	p.copy(connectors.Create)
	p.shows(objects, "t t_pkey")
}

func TestRowsThatCameToAnEmptyTableMeanwhileAreNotLost(t *testing.T) {
	p := newPair(t, "", "CREATE TABLE t (id int, label text)")
	p.Add("from", testcopy.Numbered("t", 0, 1)).Hook = func(context.Context, testcopy.Step) error {
		p.to.Exec("INSERT INTO t VALUES (9, 'theirs')")
		return nil
	}
	p.Refused(testcopy.Job("mem://from", p.to.URL), engine.ExitFailed, "got rows during the copy")
	p.shows("SELECT * FROM t;"+objects, "9|theirs t")
}

func TestPublishingWaitsInShortTriesForALongTransaction(t *testing.T) {
	p := newPair(t, newRows, oldRows)
	holder, err := pgconn.Connect(t.Context(), p.to.URL)
	if err == nil {
		err = holder.Exec(t.Context(), "BEGIN; SELECT FROM t").Close()
	}
	if err != nil {
		t.Fatal(err)
	}
	p.job.Mode = connectors.Replace
	done := make(chan engine.Report, 1)
	go func() { done <- p.Copy(t.Context(), p.job, nil) }()
	for len(done) == 0 && len(p.to.Query("SELECT pg_sleep(0.02); SELECT FROM pg_locks WHERE relation = 't'::regclass AND NOT granted")) == 1 {
	}
	p.shows("SELECT * FROM t ORDER BY id", "1|old 2|gone") // which queues behind the copy, for one try
	holder.Close(t.Context())
	testcopy.Ended(t, <-done, engine.ExitDone)
	p.shows("SELECT * FROM t ORDER BY id", "1|new 3|added")
}

func TestATableCanReplaceItself(t *testing.T) {
	p := newPair(t, "", newRows)
	p.job.Source = p.to.URL
	p.copy(connectors.Replace)
	p.shows("SELECT * FROM t ORDER BY id", "1|new 3|added")
}
