package sqlite

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

func numbers(t testing.TB, values ...string) *contents { return oneColumn(t, int64Type, values...) }

// overCache returns more rows than the page cache holds.
func overCache(t testing.TB) *contents {
	return oneColumn(t, textType, strings.Fields(strings.Repeat(strings.Repeat("x", 1<<20)+" ", 12))...)
}

func TestNewFileAppearsOnlyWhenPublished(t *testing.T) {
	path := newPath(t)
	first, err := stage(t, path, connectors.Create, overCache(t))
	must(t, err)
	fails(t, load(t, path, connectors.Create, numbers(t, "1")), "another copy is loading table t")
	equal(t, filesBeside(t, path), ".a.db.penstock")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	equal(t, first.Publish(ctx), context.Canceled)
	must(t, first.Close())
	equal(t, filesBeside(t, path), "")

	table := numbers(t, "5", "3")
	table.PrimaryKey = []int{0}
	must(t, load(t, path, connectors.Create, table))
	equal(t, filesBeside(t, path), "a.db")
	equal(t, query(t, path, "SELECT rowid, v FROM t"), "3|3\n5|5")
	equal(t, query(t, path, "SELECT tbl, stat FROM sqlite_stat1"), "t|2")
}

func TestSecondCopyIsKeptOutFromInspect(t *testing.T) {
	for _, path := range []string{newPath(t), newFile(t, "CREATE TABLE other (v)")} {
		first, err := Driver.OpenTarget(t.Context(), at(path), testOptions)
		must(t, err)
		_, err = first.Inspect(t.Context(), []connectors.TableName{{Name: "t"}})
		must(t, err)
		fails(t, load(t, path, connectors.Create, numbers(t, "1")), "another copy is loading table t")
		must(t, first.Close())
		must(t, load(t, path, connectors.Create, numbers(t, "1")))
	}
}

func TestNewFileReplacesNoOther(t *testing.T) {
	path := newPath(t)
	target, err := stage(t, path, connectors.Create, numbers(t, "1"))
	must(t, err)
	must(t, connect(t, path).Exec("CREATE TABLE theirs (v)"))
	fails(t, target.Publish(t.Context()), "another program made the database")
	must(t, target.Close())
	equal(t, filesBeside(t, path), "a.db")
	equal(t, query(t, path, "SELECT name FROM sqlite_schema"), "theirs")
}

func TestLeftoversAreCleared(t *testing.T) {
	path := newPath(t)
	for _, name := range []string{draftPath(path), path + "-journal", path + "-wal"} {
		must(t, os.WriteFile(name, []byte("half written"), 0o600))
	}
	must(t, load(t, path, connectors.Create, numbers(t, "1")))
	equal(t, filesBeside(t, path), "a.db")

	// A copy that is killed while it publishes leaves a second name of the database.
	must(t, os.Link(path, draftPath(path)))
	must(t, load(t, path, connectors.Append, numbers(t, "2")))
	equal(t, filesBeside(t, path), "a.db")
	equal(t, query(t, path, quoted), "1,2")
}

func TestExistingFileIsUnchangedWithoutPublish(t *testing.T) {
	for _, journal := range []string{"DELETE", "WAL"} {
		path := newFile(t, "PRAGMA journal_mode = "+journal+"; CREATE TABLE t (v); INSERT INTO t VALUES (9)")
		target, err := stage(t, path, connectors.Replace, overCache(t))
		must(t, errors.Join(err, target.Close()))
		equal(t, filesBeside(t, path), "a.db")
		equal(t, query(t, path, quoted), "9")
	}
}

func TestSameFileAsSourceAndTarget(t *testing.T) {
	path := newFile(t, "CREATE TABLE old (v)")
	source, _ := snapshotOf(t, path, requestFor(false, "old"))
	_, err := stage(t, path, connectors.Create, numbers(t, "1"))
	must(t, errors.Join(err, source.Close()))

	path = newFile(t, "CREATE TABLE old (v)")
	snapshotOf(t, path, requestFor(false, "old"))
	_, err = stage(t, path, connectors.Create, overCache(t))
	fails(t, err, "journal_mode=WAL")

	path = newFile(t, "PRAGMA journal_mode = WAL; CREATE TABLE old (v)")
	snapshotOf(t, path, requestFor(false, "old"))
	must(t, load(t, path, connectors.Create, overCache(t)))
}

func TestInspect(t *testing.T) {
	path := newFile(t, `CREATE TABLE T (id INTEGER NOT NULL PRIMARY KEY, a NOT NULL, b NOT NULL DEFAULT 1, c AS (a), d);
		CREATE TABLE child (id REFERENCES t ON DELETE CASCADE); CREATE TABLE notes (id); CREATE TABLE log (id);
		CREATE TRIGGER tidy AFTER DELETE ON t BEGIN DELETE FROM notes WHERE id = old.id; INSERT INTO log VALUES (old.id); END;
		INSERT INTO t (a) VALUES (1)`)
	target, err := Driver.OpenTarget(t.Context(), at(path), testOptions)
	must(t, err)
	defer target.Close()
	existing, err := target.Inspect(t.Context(), []connectors.TableName{{Name: "t"}, {Name: "log"}, {Name: "missing"}})
	must(t, err)
	got := fmt.Sprint(existing[0].HasRows, existing[0].Cascades, existing[1].HasRows, existing[2])
	for _, c := range existing[0].Columns {
		got += fmt.Sprintf(" %s:%t:%t", c.Name, c.Required, c.Domain.NotNull)
	}
	equal(t, got, "true [notes] false <nil> id:false:true a:true:true b:false:true d:false:false")
}

func TestNoRowIsLostSilently(t *testing.T) {
	const trigger = "CREATE TABLE t (v); CREATE TRIGGER x "
	for script, says := range map[string]string{
		"CREATE TABLE t (v UNIQUE ON CONFLICT REPLACE)":                                                  "row 3 was refused: UNIQUE constraint failed: t.v",
		"CREATE TABLE t (v UNIQUE ON CONFLICT IGNORE); CREATE TRIGGER x INSERT ON t BEGIN SELECT 1; END": "row 3 was refused",
		"CREATE TABLE t (v CHECK (v <> 2))":                                                              "row 2 was refused: CHECK",
		trigger + "BEFORE INSERT ON t WHEN new.v = 2 BEGIN SELECT RAISE(IGNORE); END":                    "a trigger skipped the row",
		trigger + "BEFORE INSERT ON t WHEN new.v = 2 BEGIN SELECT RAISE(ROLLBACK, 'no twos'); END":       "no twos",
		trigger + "BEFORE INSERT ON t BEGIN DELETE FROM t WHERE v = new.v; END":                          "would hold 2 rows",
		"CREATE TABLE p (id INTEGER PRIMARY KEY); CREATE TABLE t (v REFERENCES p)":                       "foreign key",
	} {
		path := newFile(t, script)
		fails(t, load(t, path, connectors.Append, numbers(t, strings.Fields("1 2"+strings.Repeat(" 1", statementValues))...)), says)
		equal(t, query(t, path, quoted), "")
	}
}

func TestReplaceKeepsDependents(t *testing.T) {
	path := newFile(t, `CREATE TABLE t (v INTEGER PRIMARY KEY); INSERT INTO t VALUES (1), (2);
		CREATE INDEX by_v ON t (-v); CREATE VIEW shown AS SELECT * FROM t;
		CREATE TABLE child (v REFERENCES t ON DELETE CASCADE); INSERT INTO child VALUES (1), (77);
		CREATE TABLE odd (v REFERENCES t (missing));
		CREATE TABLE seen (v UNIQUE); CREATE VIRTUAL TABLE words USING fts5(v);
		CREATE TRIGGER x AFTER INSERT ON t BEGIN INSERT OR IGNORE INTO seen VALUES (0); INSERT INTO words VALUES (new.v); END`)
	const schema = "SELECT sql FROM sqlite_schema WHERE name NOT LIKE 'sqlite%'"
	before := query(t, path, schema)
	fails(t, load(t, path, connectors.Replace, numbers(t, "3")), `table child: the copy would break foreign key (v) to t, which would have no row for "1"`)
	must(t, load(t, path, connectors.Replace, numbers(t, "1", "3")))
	equal(t, query(t, path, schema), before)
	equal(t, query(t, path, "SELECT v FROM shown UNION ALL SELECT v FROM child UNION ALL SELECT v FROM seen ORDER BY 1"), "0\n1\n1\n3\n77")
	equal(t, query(t, path, "PRAGMA integrity_check"), "ok")
}

func TestKeys(t *testing.T) {
	table := numbers(t, "1", "NULL")
	table.PrimaryKey = []int{0}
	equal(t, errors.Is(load(t, newPath(t), connectors.Create, table), codec.NullRefused), true)

	from, to := newFile(t, "CREATE TABLE t (v INTEGER PRIMARY KEY) WITHOUT ROWID; INSERT INTO t VALUES (1), ('one')"), newPath(t)
	must(t, load(t, to, connectors.Create, read(t, from, "t")))
	sameInSQLite(t, from, to)
}

func TestNames(t *testing.T) {
	named := func(schema, name string) *contents {
		table := numbers(t, "1")
		table.Name, table.Columns[0].Name = connectors.TableName{Schema: schema, Name: name}, `a "b"`
		return table
	}
	path := newFile(t, "CREATE VIEW shown AS SELECT 1")
	must(t, load(t, path, connectors.Create, named("sales", "t"), named("main", "t"), named("", `"; --`)))
	equal(t, query(t, path, "SELECT tbl FROM sqlite_stat1 ORDER BY 1"), "\"; --\nsales.t\nt")
	fails(t, load(t, path, connectors.Create, named("a", "b"), named("", "A.B")), "--into")
	fails(t, load(t, path, connectors.Create, named("", "SQLite_x")), "--into")
	fails(t, load(t, path, connectors.Create, named("", "shown")), "--into")
}

// The value and SQLite's copies of it exceed its default address space.
func TestHugeValue(t *testing.T) {
	path, huge := newPath(t), strings.Repeat("0123456789", 14_000_000)
	must(t, load(t, path, connectors.Create, oneColumn(t, textType, "a", huge, "b")))
	batches := read(t, path, "t").batches
	equal(t, len(batches), 3)
	equal(t, string(batches[1].Columns[0].Bytes(0)) == huge, true)
}
