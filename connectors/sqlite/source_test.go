package sqlite

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/penstock/penstock/connectors"
)

func TestListsAndDescribes(t *testing.T) {
	path := newFile(t, `
		CREATE TABLE counted (id INTEGER PRIMARY KEY AUTOINCREMENT, twice INT AS (id * 2), as_text INT);
		INSERT INTO counted (as_text) SELECT i FROM `+series("5000")+`;
		CREATE TABLE pairs (a TEXT, b INT, c ANY NOT NULL, PRIMARY KEY (b, a)) WITHOUT ROWID, STRICT;
		INSERT INTO pairs VALUES ('x', 1, '007');
		CREATE VIRTUAL TABLE words USING fts5(line); INSERT INTO words VALUES ('a weir');
		CREATE VIEW shown AS SELECT b + 0.5 AS half, "legacy" AS word FROM pairs; ANALYZE`)
	before, err := os.ReadFile(path)
	must(t, err)
	source, snapshot := snapshotOf(t, path, requestFor(false, "counted", "pairs", "words", "shown"))
	listing, err := source.List(t.Context())
	must(t, err)
	equal(t, fmt.Sprint(listing), "{main [counted pairs words] [shown words_config words_content words_data words_docsize words_idx]}")
	for i, want := range []string{
		"[0] 5000 id:int64:true:INTEGER twice:int32:false:INT as_text:text:false:",
		"[1 0] 1 a:text:true:TEXT b:int32:true:INT c:text:true:",
	} {
		got := fmt.Sprint(snapshot.Tables[i].PrimaryKey, snapshot.Tables[i].EstimatedRows)
		for _, c := range snapshot.Tables[i].Columns {
			got += fmt.Sprintf(" %s:%s:%t:%s", c.Name, c.Type, c.NotNull, c.Native.Type)
		}
		equal(t, got, want)
	}
	for i, want := range []string{"x|1|007", "a weir", "1.5|legacy"} {
		table, err := readChunk(t, source, snapshot, i+1)
		must(t, err)
		equal(t, table.String(), want)
	}
	must(t, source.Close())
	after, err := os.ReadFile(path)
	must(t, err)
	equal(t, string(after) == string(before), true)
	equal(t, filesBeside(t, path), "a.db")
}

func TestUnreadableVirtualTableIsNotCopiedUnasked(t *testing.T) {
	source, _ := snapshotOf(t, newFile(t, `CREATE TABLE t (v); PRAGMA writable_schema = ON;
		INSERT INTO sqlite_schema VALUES ('table', 'far', 'far', 0, 'CREATE VIRTUAL TABLE far USING unknown(a)')`), requestFor(false))
	listing, err := source.List(t.Context())
	must(t, err)
	equal(t, fmt.Sprint(listing), "{main [t] [far]}")
}

func TestLateMisfitAsksForASurvey(t *testing.T) {
	for _, last := range []string{"('k', 'umpteen')", "(NULL, 1)"} {
		path := newFile(t, "CREATE TABLE t (k TEXT PRIMARY KEY, v INT); INSERT INTO t SELECT i, i FROM "+series("3000")+"; INSERT INTO t VALUES "+last)
		source, snapshot := snapshotOf(t, path, requestFor(false, "t"))
		_, err := readChunk(t, source, snapshot, 0)
		equal(t, errors.Is(err, connectors.ErrGuessedWrong), true)

		source, snapshot = snapshotOf(t, path, requestFor(true, "t"))
		equal(t, len(snapshot.Notes), 1)
		table, err := readChunk(t, source, snapshot, 0)
		must(t, err)
		to := newPath(t)
		must(t, load(t, to, connectors.Create, table))
		sameInSQLite(t, path, to)
	}
}

func TestSnapshotIgnoresLaterWrites(t *testing.T) {
	path := newFile(t, "PRAGMA journal_mode = WAL; CREATE TABLE a (v); CREATE TABLE b (v); INSERT INTO b VALUES (1)")
	source, snapshot := snapshotOf(t, path, requestFor(false, "a", "b"))
	must(t, connect(t, path).Exec("UPDATE b SET v = 2"))
	table, err := readChunk(t, source, snapshot, 1)
	must(t, err)
	equal(t, table.String(), "1")
}

func TestEndlessViewStopsWithContext(t *testing.T) {
	source, snapshot := snapshotOf(t, newFile(t, "CREATE VIEW t AS SELECT * FROM "+series("-1")), requestFor(false, "t"))
	reader, err := source.Reader(t.Context())
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	table := contents{Table: snapshot.Tables[0]}
	equal(t, reader.Read(ctx, snapshot.Chunks[0], table.builder()), context.Canceled)
}

func TestBadEndpoints(t *testing.T) {
	path := newPath(t)
	_, err := Driver.OpenSource(t.Context(), at(path), testOptions)
	fails(t, err, "there is no database at")
	equal(t, filesBeside(t, path), "")
	_, err = Driver.OpenTarget(t.Context(), at(filepath.Join(path, "b.db")), testOptions)
	fails(t, err, "there is no folder")

	must(t, os.WriteFile(path, []byte("id,name\n1,this is not a database at all\n"), 0o600))
	_, err = Driver.OpenSource(t.Context(), at(path), testOptions)
	fails(t, err, "not a SQLite database")
	fails(t, load(t, path, connectors.Create, oneColumn(t, textType)), "not a SQLite database")

	root, err := os.OpenRoot(filepath.Dir(path))
	must(t, err)
	defer root.Close()
	_, err = Driver.OpenTarget(t.Context(), connectors.Endpoint{Path: "a.db", Root: root}, testOptions)
	fails(t, err, "expose the database file itself")
}

func TestAPathIsOnlyAPath(t *testing.T) {
	for _, name := range []string{":memory:", "file:a.db?mode=memory#b", "100%25 é.db"} {
		t.Chdir(t.TempDir())
		must(t, load(t, name, connectors.Create, oneColumn(t, textType, "kept")))
		equal(t, filesBeside(t, name), name)
		equal(t, read(t, name, "t").String(), "kept")
	}
}
