package conformance

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/engine"
	"github.com/penstock/penstock/internal/testcopy"
	"github.com/penstock/penstock/internal/testdb"
	"github.com/penstock/penstock/internal/testproxy"
)

const manyRows = "gen:lineitem?rows=150000"

var never = &engine.Duration{}

// cutOnceKept slows the rows into a server until it has committed some, and then calls do, once.
func cutOnceKept(proxy *testproxy.Proxy, pause time.Duration, do func(*testproxy.Pair)) {
	var recording, committing atomic.Pointer[testproxy.Pair]
	var kept, done atomic.Bool
	proxy.Watch(func(on *testproxy.Pair, toServer bool, data []byte) {
		if toServer && strings.Contains(string(data[:min(len(data), 400)]), connectors.StagedKey+"/") {
			recording.CompareAndSwap(nil, on)
		}
		switch {
		case !toServer:
			kept.CompareAndSwap(false, committing.Load() == on)
		case recording.Load() == on && strings.Contains(string(data[max(len(data)-20, 0):]), "COMMIT"):
			committing.Store(on)
		case len(data) < 8000:
		case !kept.Load():
			time.Sleep(pause)
		case !done.Swap(true):
			do(on)
		}
	})
}

func eachServer(t *testing.T, test func(t *testing.T, rig *testcopy.Rig, to client, proxy *testproxy.Proxy, url string)) {
	for i, c := range clients(t)[:2] {
		t.Run(c.name, func(t *testing.T) {
			rig, to := testcopy.New(t), clients(t)[i]
			rig.Memory = 32 << 20
			proxy, url := testproxy.Before(t, to.url)
			test(t, rig, to, proxy, url)
		})
	}
}

func verified(t *testing.T, rig *testcopy.Rig, job engine.Job, to client) {
	t.Helper()
	if v := rig.Verify(t.Context(), job); !v.OK || strings.Contains(fmt.Sprint(to.objects()), connectors.OwnPrefix) {
		t.Errorf("%+v, with %v", v, to.objects())
	}
}

func TestARerunSendsOnlyWhatIsMissing(t *testing.T) {
	eachServer(t, func(t *testing.T, rig *testcopy.Rig, to client, proxy *testproxy.Proxy, url string) {
		node := rig.Node("it="+url) + "it"
		sources := []string{t.TempDir() + "/lineitem.csv", testdb.MariaDB(t).URL}
		if to.name != "postgres" {
			sources = []string{testdb.Postgres(t).URL}
		}
		for _, source := range sources {
			rig.Must(testcopy.Job(manyRows, source))
			job := testcopy.Job(source, node)
			job.RetryFor, job.Compress, job.Verify = never, "none", "checksum"
			whole := rig.Must(job).LinkBytes
			to.db.Exec("DROP TABLE lineitem")
			cutOnceKept(proxy, 20*time.Millisecond, (*testproxy.Pair).Cut)
			rig.Refused(job, engine.ExitFailed)
			left, _ := rig.Unfinished(t.Context(), node, false)
			report := rig.Must(job)
			kept := report.Targets[0].Tables[0].Kept
			if kept == 0 || len(left) != 1 || left[0].Rows != kept || float64(report.LinkBytes) > float64(whole)*(1.02-float64(kept)/150_000) {
				t.Errorf("from %s it kept %d rows of %+v, and sent %d of %d bytes", source, kept, left, report.LinkBytes, whole)
			}
			verified(t, rig, job, to)
			to.db.Exec("DROP TABLE lineitem")
		}
	})
}

func TestWhatWasKeptIsDroppedIfTheSourceHasChanged(t *testing.T) {
	eachServer(t, func(t *testing.T, rig *testcopy.Rig, to client, proxy *testproxy.Proxy, url string) {
		source := clients(t)[2]
		rig.Must(testcopy.Job(manyRows, source.url))
		job := testcopy.Job(source.url, url)
		job.RetryFor = never
		for _, change := range []func(){
			func() { source.db.Exec("UPDATE lineitem SET l_quantity = l_quantity + 1 WHERE rowid % 2000 = 1") },
			func() { job.Restart = true },
			func() {
				rig.Unfinished(t.Context(), url, true)
				to.shows(t, "SELECT "+fmt.Sprint(len(to.objects())), "0")
			},
		} {
			job.Restart = false
			cutOnceKept(proxy, 20*time.Millisecond, (*testproxy.Pair).Cut)
			rig.Refused(job, engine.ExitFailed)
			change()
			if kept := rig.Must(job).Targets[0].Tables[0].Kept; kept != 0 {
				t.Errorf("it kept %d rows", kept)
			}
			verified(t, rig, job, to)
			to.db.Exec("DROP TABLE lineitem")
		}
	})
}

func TestACutLinkHealsWithTheSameSnapshot(t *testing.T) {
	eachServer(t, func(t *testing.T, rig *testcopy.Rig, to client, proxy *testproxy.Proxy, url string) {
		from := clients(t)[slices.Index([]string{"mariadb", "postgres"}, to.name)]
		rig.Must(testcopy.Job(manyRows, from.url))
		rig.Memory = 256 << 20
		link, node := testproxy.Before(t, rig.Node("from="+from.url, "to="+url))
		rig.Memory = 32 << 20
		for _, job := range []engine.Job{testcopy.Job(from.url, node+"to"), testcopy.Job(node+"from", url)} {
			const total = "SELECT count(*), sum(l_quantity) FROM lineitem"
			before := from.db.Query(total)
			cutOnceKept(proxy, 0, func(*testproxy.Pair) {
				from.db.Exec("UPDATE lineitem SET l_quantity = l_quantity + 1 WHERE l_orderkey = 1")
				link.Each((*testproxy.Pair).Cut)
			})
			job.Compress, job.Rate = "none", 2_500_000 // so that rows are still to come
			if report := rig.Must(job); report.Targets[0].Tables[0].Kept == 0 || len(report.Retries) == 0 {
				t.Errorf("got %+v", report)
			}
			testcopy.Equal(t, to.db.Query(total), before)
			to.db.Exec("DROP TABLE lineitem")
		}
	})
}

func TestAServerThatStopsAnsweringIsGivenUpAndNamed(t *testing.T) {
	eachServer(t, func(t *testing.T, rig *testcopy.Rig, to client, proxy *testproxy.Proxy, url string) {
		var bytes atomic.Int64
		proxy.Watch(func(on *testproxy.Pair, _ bool, data []byte) {
			if bytes.Add(int64(len(data))) > 1<<20 {
				on.Freeze()
			}
		})
		job := testcopy.Job(manyRows, url, "null:")
		job.RetryFor, job.StallTimeout = never, &engine.Duration{Duration: 2 * time.Second}
		rig.Refused(job, engine.ExitPartial, "target "+url[:5], "--stall-timeout")

		proxy.Each((*testproxy.Pair).Cut)
		rig.Must(testcopy.Job(manyRows, to.url))
		bytes.Store(0)
		job.Source, job.Targets = url, []string{"null:"}
		rig.Refused(job, engine.ExitFailed, "source "+url[:5], "--stall-timeout")
	})
}

func TestAllTablesAreOfOneInstantWhileTheSourceTakesWrites(t *testing.T) {
	eachClient(t, func(t *testing.T, rig *testcopy.Rig, _, db client, _ engine.Job) {
		rig.Must(engine.Job{Source: "gen:narrow?rows=600000", Targets: []string{db.url}, Into: "a"})
		db.db.Exec(map[string]string{"sqlite": "PRAGMA journal_mode = WAL;"}[db.name] + "CREATE TABLE b (n int); INSERT INTO b VALUES (600000)")
		var stop atomic.Bool
		var writer sync.WaitGroup
		writer.Go(func() {
			for id := 2; !stop.Load(); { // from both ends of the table
				if db.db.Try(fmt.Sprintf("BEGIN; DELETE FROM a WHERE id IN (%d, %d); UPDATE b SET n = n - 2; COMMIT", id, 600_000-id)) == nil {
					id++
				}
			}
		})
		defer writer.Wait()
		defer stop.Store(true)
		for seen, copies := map[string]bool{}, 0; len(seen) < 2; copies++ {
			if copies == 20 {
				t.Fatal("the source took no writes")
			}
			out := t.TempDir() + "/out.db"
			rig.Must(engine.Job{Source: db.url, Targets: []string{out}, Parallel: 3, Columns: []string{"a.id"}})
			row := testdb.SQLite(t, out).Query("SELECT (SELECT count(*) FROM a), n FROM b")[0]
			if seen[row[0]] = true; row[0] != row[1] {
				t.Fatalf("table a has %s rows, and table b says %s", row[0], row[1])
			}
		}
	})
}
