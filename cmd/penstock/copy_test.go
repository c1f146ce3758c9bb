package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/penstock/penstock/engine"
	"github.com/penstock/penstock/internal/testcopy"
	"github.com/penstock/penstock/internal/testdb"
)

func TestOneSourceIntoFourTargetsAndNoOtherFile(t *testing.T) {
	s, source, pg, maria := newShell(t), testdb.Postgres(t), testdb.Postgres(t), testdb.MariaDB(t)
	// A file that is made and removed again still changes its folder's time.
	longAgo := time.Unix(1e9, 0)
	os.Chtimes(s.scratch, longAgo, longAgo)
	s.env = []string{"PG_URL=" + pg.URL}
	node := s.node("--expose", "pg=env:PG_URL", "--expose", "maria="+maria.URL)
	s.run(0, "50,000 rows", "copy", "gen:lineitem?rows=50000", source.URL)
	out := s.run(0, "", "copy", source.URL, node+"pg", node+"maria", "out.db", "out.csv", "-t", "lineitem", "--key-file", "link.key", "--json")

	var report engine.Report
	if err := json.Unmarshal([]byte(out.stdout), &report); err != nil || strings.Count(out.stdout, "\n") != 1 || !report.OK || report.LinkBytes == 0 ||
		strings.Count(out.stdout, `"tables":[{"table":"lineitem","read":50000,"filtered":0,"rejected":0,"loaded":50000}]`) != 4 {
		t.Errorf("the report is %s (%v)", out.stdout, err)
	}
	if info, _ := os.Stat(s.scratch); !info.ModTime().Equal(longAgo) || s.files() != "link.key out.csv out.db" {
		t.Errorf("the temporary folder was last changed at %v, and the working one holds %s", info.ModTime(), s.files())
	}
	s.run(0, "out -> lineitem", "copy", "out.csv", "from-csv.db", "--into", "lineitem")
	const query = "SELECT l_orderkey, l_linenumber, CAST(round(l_extendedprice * 100) AS integer), l_shipdate, l_comment FROM lineitem ORDER BY 1, 2"
	want := source.Query(query)
	for _, target := range []*testdb.DB{pg, maria, testdb.SQLite(t, filepath.Join(s.dir, "out.db")), testdb.SQLite(t, filepath.Join(s.dir, "from-csv.db"))} {
		testcopy.Equal(t, target.Query(query), want)
	}
	s.run(0, "published", "copy", node+"pg", node+"maria", "--into", "again", "--on", strings.Split(node, "/")[2], "--key-file", "link.key")
	testcopy.Equal(t, maria.Query("SELECT count(*) FROM again"), [][]string{{"50000"}})
}

func withPassword(login, password string) string {
	at, _ := url.Parse(login)
	at.User = url.UserPassword(at.User.Username(), password)
	return at.String()
}

func TestMistakesGetTheirStatusAndChangeNothing(t *testing.T) {
	const secret = "hunter2"
	s, pg, maria := newShell(t), testdb.Postgres(t), testdb.MariaDB(t)
	pg.Exec("CREATE TABLE t (n smallint); INSERT INTO t VALUES (1)")
	node := s.node("--expose", "pg="+pg.URL, "--expose", "locked="+withPassword(pg.URL, secret))
	s.write("t.csv", "n\n2\n70000\n")
	s.write("other.key", s.run(0, "", "keygen").stdout)
	for _, c := range []struct {
		exit       int
		says, args string
	}{
		{2, "at least one target", "copy t.csv"},
		{2, "--mdoe", "copy t.csv out.db --mdoe append"},
		{2, "16MiB or more", "copy t.csv out.db --memory 256"},
		{2, "does not parse", "copy t.csv out.db postgres://app:" + secret + "/x@127.0.0.1/db"},
		{2, "sslmode", "copy t.csv out.db " + withPassword(pg.URL, secret) + "?sslmode=maybe&password=" + secret},
		{2, "PENSTOCK_KEY", "copy t.csv out.db " + node + "pg"},
		{2, "key file t.csv", "copy t.csv " + node + "pg --key-file t.csv"},
		{1, "key", "copy t.csv " + node + "pg --key-file other.key"},
		{1, "password", "copy " + withPassword(pg.URL, secret) + " out.db"},
		{1, "password", "copy " + withPassword(maria.URL, secret) + " out.db"},
		{1, "password", "copy t.csv " + node + "locked?key-file=link.key"},
		{1, `"nosuch"; choose from t`, "copy " + pg.URL + " out.db -t nosuch"},
		{1, "missing.csv", "copy missing.csv out.db"},
		{1, "column n (smallint), row 2: the value 70000 is out of range", "copy t.csv " + node + "pg --key-file link.key --mode replace"},
	} {
		text := s.run(c.exit, c.says, strings.Fields(c.args)...)
		asJSON := s.run(c.exit, fmt.Sprintf(`{"ok":false,"exit":%d,`, c.exit), strings.Fields(c.args+" --json")...)
		if all := fmt.Sprint(text, asJSON); strings.Contains(all, secret) || text.stdout != "" || !json.Valid([]byte(asJSON.stdout)) {
			t.Errorf("%s printed %s", c.args, all)
		}
	}
	if testcopy.Equal(t, pg.Query("SELECT * FROM t"), [][]string{{"1"}}); s.files() != "link.key other.key t.csv" {
		t.Errorf("the folder holds %s", s.files())
	}
	s.run(3, "Copied 2 rows to 1 of 2 targets", "copy", "t.csv", pg.URL, "out.db", "--mode", "append")
	if out := s.run(2, "must be a command", withPassword(pg.URL, secret)); strings.Contains(out.stderr, secret) {
		t.Error(out.stderr)
	}
	s.run(2, "keygen", "node", "--expose", "pg="+pg.URL)
	s.run(2, "NAME=URL", "node", "--key-file", "link.key", "--expose", pg.URL)
}

func TestAnExposedDatabaseDoesNotLeadToOthersOnItsServer(t *testing.T) {
	s, exposed, other := newShell(t), testdb.MariaDB(t), testdb.MariaDB(t)
	other.Exec("CREATE TABLE t (n int)")
	node, table := s.node("--expose", "db="+exposed.Admin().URL), other.Query("SELECT database()")[0][0]+".t"
	s.run(1, "no table matches", "copy", node+"db", "null:", "-t", table, "--key-file", "link.key")
	s.run(1, "another database", "copy", "gen:narrow?rows=1", node+"db", "--into", table, "--key-file", "link.key")
}

func TestPipesCarryOnlyRows(t *testing.T) {
	s := newShell(t)
	s.stdin = "a,b\n1,\"x,y\"\n"
	if out := s.run(0, "", "copy", "-", "stdout:tsv"); out.stdout != "a\tb\n1\tx,y\n" || !strings.Contains(out.stderr, "Copied 1 row") {
		t.Errorf("got %q", out)
	}
}

func TestCtrlCLeavesTargetsAsTheyWere(t *testing.T) {
	s, pg, maria := newShell(t), testdb.Postgres(t), testdb.MariaDB(t)
	node := s.node("--expose", "maria="+maria.URL)
	s.write("out.csv", "old\n1\n")
	var stderr bytes.Buffer
	command := s.command("copy", "gen:lineitem?rows=1e10", pg.URL, node+"maria", "out.csv", "out.db", "--mode", "replace", "--key-file", "link.key")
	if command.Stderr = &stderr; command.Start() != nil {
		t.Fatal("cannot start the copy")
	}
	const loading = "SELECT pg_sleep(0.02); SELECT FROM pg_stat_progress_copy WHERE tuples_processed > 0 AND datname = current_database()"
	for deadline := time.Now().Add(time.Minute); len(pg.Query(loading)) == 1 && time.Now().Before(deadline); {
	}
	command.Process.Signal(os.Interrupt)
	command.Wait()
	left := fmt.Sprint(pg.Query("SELECT tablename FROM pg_tables WHERE schemaname = 'public'"), maria.Query("SHOW TABLES"))
	text, _ := os.ReadFile(filepath.Join(s.dir, "out.csv"))
	if command.ProcessState.ExitCode() != 1 || !strings.Contains(stderr.String(), "interrupted") ||
		left != "[] []" || s.files() != "link.key out.csv" || string(text) != "old\n1\n" {
		t.Errorf("%v: %s\ntables: %s; files: %s; out.csv: %.20q", command.ProcessState, &stderr, left, s.files(), text)
	}
}

func TestHelpAndVersion(t *testing.T) {
	s := newShell(t)
	s.run(0, "penstock keygen", "--help")
	s.run(2, "penstock keygen")
	s.run(0, "Examples:", "copy", "-h")
	s.run(0, "--expose NAME=URL", "help", "node")
	s.run(0, "(go1.", "version")
}

func TestProgressGivesRowsRateAndTimeLeft(t *testing.T) {
	m := meter{samples: []sample{{}}}
	for second, rows := range []int64{9000, 9100, 9200, 9300, 9400, 9500, 9600, 9700} {
		m.update(engine.TableReport{Loaded: rows, Expected: 15_650, Stage: engine.Loading}, float64(second+1))
	}
	if got := *m.text.Load(); got != "9,700 of 15,650, 100 rows/s, 1m0s left" {
		t.Errorf("got %q", got)
	}
}
