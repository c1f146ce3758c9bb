package bench_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/penstock/penstock/bench"
	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/internal/testcopy"
	"github.com/penstock/penstock/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

const postgresTables = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"

// tried checks that a benchmark timed just these settings, and picked the fastest.
func tried(t *testing.T, result bench.Result, err error, want ...string) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	var flags []string
	best := result.Entries[slices.IndexFunc(result.Entries, func(e bench.Entry) bool { return e.Flags == result.Best })]
	for _, e := range result.Entries {
		if flags = append(flags, e.Flags); e.RowsPerSecond <= 0 || e.BytesPerSecond <= e.RowsPerSecond || e.RowsPerSecond > best.RowsPerSecond {
			t.Errorf("%+v, beside the best %+v", e, best)
		}
	}
	if !slices.Equal(flags, want) {
		t.Errorf("tried %q", flags)
	}
}

func TestLoadTriesEveryPathAndLeavesNothing(t *testing.T) {
	r, pg, maria, dir := testcopy.New(t), testdb.Postgres(t), testdb.MariaDB(t), t.TempDir()
	b := bench.Bench{Engine: r.Engine, Runs: 2}
	for target, want := range map[string][]string{
		pg.URL:                       {"--method binary --loaders 2", "--method text --loaders 2"},
		r.Node("m="+maria.URL) + "m": {"--method bulk --loaders 2", "--method load-data --loaders 2", "--method insert --loaders 2"},
		filepath.Join(dir, "a.db"):   {"--loaders 1"},
		filepath.Join(dir, "a.csv"):  {"--loaders 1"},
	} {
		result, err := b.Load(t.Context(), bench.Load{Target: target, Rows: 3000, Loaders: []int{2}})
		tried(t, result, err, want...)
	}
	if _, err := b.Load(t.Context(), bench.Load{Target: pg.URL, Methods: []string{"bulk"}}); !errors.Is(err, connectors.ErrUsage) {
		t.Errorf("another system's method gave %v", err)
	}
	ctx, interrupt := context.WithCancel(t.Context())
	b.Starting = func(string, int) { time.AfterFunc(100*time.Millisecond, interrupt) }
	if _, err := b.Load(ctx, bench.Load{Target: pg.URL, Rows: 1e10}); err == nil || !strings.Contains(err.Error(), "interrupted") {
		t.Errorf("an interrupted benchmark gave %v", err)
	}
	files, _ := os.ReadDir(dir)
	if left := fmt.Sprint(pg.Query(postgresTables), maria.Query("SHOW TABLES"), files); left != "[] [] []" {
		t.Errorf("it left %s", left)
	}
}

func TestLoadLikeATableRepeatsItsRowsUnderNewKeys(t *testing.T) {
	b := bench.Bench{Engine: testcopy.New(t).Engine, Runs: 1}
	for key, value := range map[string]string{"int": "1", "uuid": "gen_random_uuid()", "text": "'a'", "date": "now()", "inet": "'10.0.0.1'"} {
		pg := testdb.Postgres(t)
		pg.Exec(fmt.Sprintf("CREATE TABLE mine (id %s PRIMARY KEY, n numeric, tags text[], gap int); INSERT INTO mine VALUES (%s, 'NaN', '{a}')", key, value))
		before := pg.Query("SELECT xmin, * FROM mine;" + postgresTables)
		result, err := b.Load(t.Context(), bench.Load{Target: pg.URL, Like: "mine", Rows: 5000, Methods: []string{"text"}, Loaders: []int{1}})
		if tried(t, result, err, "--method text --loaders 1"); (len(result.Notes) > 0) != (key == "date" || key == "inet") {
			t.Errorf("with a key of %s, the notes are %q", key, result.Notes)
		}
		testcopy.Equal(t, pg.Query("SELECT xmin, * FROM mine;"+postgresTables), before)
	}
}

func TestReadStopsInTime(t *testing.T) {
	b := bench.Bench{Engine: testcopy.New(t).Engine, Runs: 1}
	for _, rows := range []string{"100", "1e12"} {
		result, err := b.Read(t.Context(), bench.Read{Source: "gen:narrow?rows=" + rows, Parallel: []int{1, 3}, For: 500 * time.Millisecond})
		tried(t, result, err, "--parallel 1", "--parallel 3")
	}
}

func TestLinkNeedsNothingExposed(t *testing.T) {
	r := testcopy.New(t)
	b := bench.Bench{Engine: r.Engine, Runs: 1}
	result, err := b.Link(t.Context(), bench.Link{Node: strings.Split(r.Node(), "/")[2], For: 50 * time.Millisecond})
	tried(t, result, err, "--compress none", "--compress fast", "--compress best", "--compress auto")
	rowBytes := func(e bench.Entry) float64 { return e.LinkBytesPerSecond / e.RowsPerSecond }
	if result.RoundTripMS <= 0 || rowBytes(result.Entries[2]) >= rowBytes(result.Entries[0]) {
		t.Errorf("%+v", result)
	}
}

func TestLoadLikeATableWhoseRowsCouldPassUndecoded(t *testing.T) {
	pg := testdb.Postgres(t)
	pg.Exec("CREATE TABLE mine (id int PRIMARY KEY); INSERT INTO mine VALUES (1)")
	b := bench.Bench{Engine: testcopy.New(t).Engine, Runs: 1}
	result, err := b.Load(t.Context(), bench.Load{Target: pg.URL, Like: "mine", Rows: 5000, Methods: []string{"binary"}, Loaders: []int{1}})
	tried(t, result, err, "--method binary --loaders 1")
}
