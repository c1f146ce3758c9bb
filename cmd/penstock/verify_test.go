package main

import (
	"net/url"
	"strings"
	"testing"

	"github.com/penstock/penstock/internal/testdb"
)

func TestVerifyExpectAndUnfinishedAsTyped(t *testing.T) {
	s := newShell(t)
	s.write("t.csv", "id,v\n1,a\n2,b\n")
	s.run(1, "has 2 rows, and 3 were expected", "copy", "t.csv", "t.db", "--expect", "rows=3")
	s.run(1, "has 13 bytes", "copy", "t.csv", "t.db", "--expect", "rows=2,bytes=14")
	s.run(2, "rows=N", "copy", "t.csv", "t.db", "--expect", "2")
	s.run(0, "published", "copy", "t.csv", "t.db", "--expect", "rows=2,bytes=13", "--primary-key", "id")
	s.run(0, "2 rows, equal", "verify", "t.csv", "t.db")
	s.write("t.csv", "id,v\n1,a\n2,c\n")
	s.run(4, "id = 2: differs in v", "verify", "t.csv", "t.db")
	s.run(4, `"columns":["v"]`, "verify", "t.csv", "t.db", "--json")
	s.run(1, "no database", "verify", "t.csv", "missing.db")
	piped := s.command("verify", "-", "t.db", "--into", "t")
	piped.Stdin = strings.NewReader("id,v\n1,a\n2,c\n")
	if out, _ := piped.CombinedOutput(); piped.ProcessState.ExitCode() != 4 {
		t.Errorf("a pipe that differs gave %s", out)
	}
	s.write("zeros.csv", "id,v\n001,a\n002,b\n")
	s.run(4, "DIFFERS", "verify", "zeros.csv", "t.db", "--into", "t")
	s.run(4, "DIFFERS", "verify", "t.db", "zeros.csv")
	s.run(0, "published", "copy", "t.csv", "id.db", "--run-id", "a")
	s.run(0, "already published", "copy", "t.csv", "id.db", "--run-id", "a", "--expect", "rows=2")
	s.run(1, "give a new copy a new id", "copy", "t.csv", "id.db", "--run-id", "a", "--expect", "rows=9")

	s.run(3, "NOT published", "copy", "t.csv", "new.db", "t.db")
	s.run(0, "t: a receipt for 2 published rows; removed", "unfinished", "new.db", "--clear")
	s.run(0, "Nothing is unfinished", "unfinished", "new.db")
}

func TestAnOddPasswordWorksAndIsNeverShown(t *testing.T) {
	const password = "zq@zq:zq/zq#zq%zq?zq zq"
	s, pg := newShell(t), testdb.Postgres(t)
	login, _ := url.Parse(pg.URL)
	pg.Exec("ALTER ROLE current_user PASSWORD '" + password + "'")
	encoded, raw := withPassword(pg.URL, password), "postgres://"+login.User.Username()+":"+password+"@"+login.Host+login.Path
	for exit, commands := range map[int][][]string{
		0: {{"copy", "gen:narrow?rows=1", encoded, "--dry-run"}, {"copy", "gen:narrow?rows=1", encoded, "--json", "--run-id", "x"}, {"unfinished", encoded}},
		1: {{"copy", encoded + "x", "null:"}, {"verify", encoded, encoded + "x"}},
		2: {{"copy", raw, "null:"}, {"verify", "null:", raw}, {"unfinished", raw}, {"node", "--expose", "pg=" + raw},
			{"copy", "null:", "null:", "--mode", encoded}, {"copy", "null:", "null:", "--parallel", encoded}},
	} {
		for _, args := range commands {
			if out := s.run(exit, "", args...); strings.Contains(out.stdout+out.stderr, "zq") {
				t.Errorf("%s showed it: %s%s", args[0], out.stdout, out.stderr)
			}
		}
	}
}

func TestReceiptsHoldForAnyRerunAndOnlyForTheirRows(t *testing.T) {
	s := newShell(t)
	from, to := testdb.SQLite(t, s.dir+"/s.db"), testdb.SQLite(t, s.dir+"/t.db")
	counts := func(want string) {
		t.Helper()
		if got := strings.Join(to.Query("SELECT (SELECT count(*) FROM a), (SELECT count(*) FROM b), (SELECT count(*) FROM sqlite_schema WHERE name LIKE '%penstock%')")[0], " "); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
	from.Exec("CREATE TABLE a AS SELECT 1 AS n; CREATE TABLE b AS SELECT 'x' AS n")
	to.Exec("CREATE TABLE b (n int CHECK (n <> 'x'))")
	appending := []string{"copy", "s.db", "t.db", "--mode", "append"}
	s.run(1, "999 were expected", append(appending, "--keep-going", "--expect", "rows=999")...)
	s.run(3, "published in part", append(appending, "--keep-going")...)
	from.Exec("UPDATE b SET n = 1")
	s.run(0, "already published", appending...)
	counts("1 1 0")

	failing := append(appending, "missing/u.db")
	s.run(3, "", failing...)
	to.Exec("DROP TABLE a")
	s.run(3, "", failing...)
	counts("1 2 1")
	s.run(3, "already published", "copy", "./s.db", "t.db", "missing/u.db", "--mode", "append", "-t", "b", "--fix", "nul=strip")
	s.run(1, "is read another way", append(appending, "--cast", "b.n=float")...)
	counts("1 2 1")
	to.Exec("DELETE FROM a")
	s.run(1, "table a is empty", appending...)
	s.run(0, "", "copy", "s.db", "t.db", "--mode", "replace")
	counts("1 1 0")

	// As if a run had died while it removed the receipts of a copy that had ended.
	s.run(3, "", failing...)
	to.Exec("UPDATE _penstock_journal SET value = json_set(value, '$.settled', json_array(value ->> 'run'))")
	s.run(0, "", append(appending, "--dry-run")...)
	s.run(0, "", appending...)
	counts("3 3 0")
}
