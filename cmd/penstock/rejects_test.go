package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/penstock/penstock/internal/testcopy"
	"github.com/penstock/penstock/internal/testdb"
)

func TestTheRejectsFileHoldsJustTheLastCopysRows(t *testing.T) {
	s := newShell(t)
	s.write("t.csv", "id,n\n1,5\n2,<five>\n")
	for range 2 {
		s.run(0, "1 row, 1 rejected", "copy", "t.csv", "null:", "--cast", "n=integer", "--max-rejects", "1", "--rejects", "bad.jsonl")
	}
	const want = `{"table":"t","place":"row 2","column":"n","reason":"the value is not a number (int32)","values":{"id":"2","n":"<five>"}}` + "\n"
	if got, _ := os.ReadFile(filepath.Join(s.dir, "bad.jsonl")); string(got) != want {
		t.Errorf("the file holds %s", got)
	}
	s.write("notes.txt", "precious")
	s.run(2, "something other than rejects", "copy", "t.csv", "null:", "--max-rejects", "1", "--rejects", "notes.txt")
	s.run(2, "also the source or a target", "copy", "t.csv", "out.csv", "--max-rejects", "1", "--rejects", "./out.csv")
}

func TestADryRunShowsTheDDLAndMakesNothing(t *testing.T) {
	s, pg := newShell(t), testdb.Postgres(t)
	s.write("t.csv", "id,note\n1,x\n")
	before := s.files()
	for _, words := range []string{"t: make the table", "CREATE TABLE", "t.note (text): NUL characters", "all or nothing: holds"} {
		s.run(0, words, "copy", "t.csv", pg.URL, "out.db", "out/{table}.csv", "--dry-run", "--rejects", "bad.jsonl")
	}
	if testcopy.Equal(t, pg.Query("SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace"), nil); s.files() != before {
		t.Errorf("the folder holds %s", s.files())
	}
}

func TestANodeRunsACallersSQLOnlyWhereAllowed(t *testing.T) {
	s, pg := newShell(t), testdb.Postgres(t)
	pg.Exec("CREATE TABLE t (id int PRIMARY KEY, v text DEFAULT md5('x'), n int DEFAULT 7 CHECK (n > 0)); INSERT INTO t VALUES (1), (2)")
	node := s.node("--expose", "closed="+pg.URL, "--expose", "open="+pg.URL, "--allow-sql", "open")
	copyWith := func(exit int, says string, args ...string) {
		t.Helper()
		s.run(exit, says, append([]string{"copy", "--key-file", "link.key"}, args...)...)
	}
	copyWith(1, "--allow-sql", node+"closed", "null:", "--where", "id = 1")
	copyWith(1, "--allow-sql", node+"closed", "null:", "--query", "SELECT 1")
	copyWith(1, "--allow-sql", pg.URL, node+"closed", "--mode", "replace", "--target-where", "id = 1")
	copyWith(0, "1 row", node+"open", "null:", "--where", "id = 1")
	copyWith(0, "the default of column v was left out", pg.URL, node+"closed", "-t", "t", "--into", "a")
	copyWith(0, "published", pg.URL, node+"open", "-t", "t", "--into", "b")
	testcopy.Equal(t, pg.Query("SELECT table_name, column_name FROM information_schema.columns WHERE table_name IN ('a', 'b') AND column_default > '' ORDER BY 1, 2"),
		[][]string{{"a", "n"}, {"b", "n"}, {"b", "v"}})
}
