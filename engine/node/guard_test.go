package node_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/connectors/remote"
	"github.com/penstock/penstock/engine"
	"github.com/penstock/penstock/engine/node"
	"github.com/penstock/penstock/flowctl"
	"github.com/penstock/penstock/internal/testcopy"
	"github.com/penstock/penstock/internal/testproxy"
	"github.com/penstock/penstock/wire"
)

// checkNoLeaks waits, once the test's nodes have ended, for its goroutines and buffers to go.
func checkNoLeaks(t *testing.T) {
	goroutines, buffers := runtime.NumGoroutine(), flowctl.Outstanding()
	t.Cleanup(func() {
		for start := time.Now(); runtime.NumGoroutine() > goroutines || flowctl.Outstanding() != buffers; time.Sleep(10 * time.Millisecond) {
			if stacks := make([]byte, 1<<16); time.Since(start) > time.Minute {
				t.Fatalf("%d buffers are out, and these run:\n%s", flowctl.Outstanding()-buffers, stacks[:runtime.Stack(stacks, true)])
			}
		}
	})
}

func TestFiftyCopiesEndExactBesideBadCallers(t *testing.T) {
	checkNoLeaks(t)
	r, rows := testcopy.New(t), testcopy.Numbered("t", 0, 5000)
	r.Add("from", rows)
	var exposed []string
	for i := range 51 {
		r.Add(fmt.Sprint("to", i))
		exposed = append(exposed, fmt.Sprintf("to%d=mem://to%[1]d", i))
	}
	n := r.NewNode(node.Config{}, exposed...)
	address := r.Serve(n)
	for range 1000 {
		idle, err := net.Dial("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		defer idle.Close()
	}
	var copies sync.WaitGroup
	for i := range 50 {
		copies.Go(func() {
			report := r.Copy(t.Context(), testcopy.Job("mem://from", fmt.Sprintf("penstock://%s/to%d", address, i)), nil)
			if got := r.Memories[fmt.Sprint("to", i)].Table("t"); !report.OK || fmt.Sprint(got.Sorted()) != fmt.Sprint(rows.Sorted()) {
				t.Errorf("copy %d: %s", i, report.Error)
			}
		})
	}
	if _, err := wire.Dial(t.Context(), address, wire.Config{Keys: []wire.Key{wire.NewKey()}}); !errors.Is(err, wire.ErrWrongKey) {
		t.Errorf("a wrong key got %v", err)
	}
	// A bit that flips on the way ends the link, and the copy heals.
	link, altered := testproxy.New(t, address), atomic.Int64{}
	link.Watch(func(_ *testproxy.Pair, toServer bool, data []byte) {
		if toServer && len(data) > 2000 && altered.Add(1) == 1 {
			data[1500] ^= 1
		}
	})
	job := testcopy.Job("mem://from", "penstock://"+link.Address+"/to50")
	job.Mode = connectors.Replace
	if report := r.Copy(t.Context(), job, nil); !report.OK || len(report.Retries) != 1 {
		t.Errorf("got %+v", report)
	}
	copies.Wait()
	page := httptest.NewRecorder()
	n.Metrics().ServeHTTP(page, httptest.NewRequest("GET", "/metrics", nil))
	if !strings.Contains(page.Body.String(), `penstock_published_rows_total{name="to7"} 5000`) {
		t.Errorf("the metrics are\n%s", page.Body)
	}
}

func TestASmallMessageCannotClaimAGreatBatch(t *testing.T) {
	r := testcopy.New(t)
	r.Add("to")
	r.PipeTo(r.NewNode(node.Config{}, "to=mem://to"))
	plan := connectors.Plan{Tables: []connectors.Table{testcopy.Numbered("t", 0, 0).Table}}
	bomb := binary.AppendUvarint(binary.AppendUvarint([]byte{0: 1, 13: 1, 14: 2}, 60_000), 900<<20)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	last := rawSession(t, r, remote.Request{Write: &remote.Write{To: []remote.Place{{Name: "to"}}, Plan: plan}}, bomb)
	if runtime.ReadMemStats(&after); !strings.Contains(fmt.Sprint(last.Failure), "malformed") || after.TotalAlloc-before.TotalAlloc > 64<<20 {
		t.Errorf("it said %v, and took %d bytes", last.Failure, after.TotalAlloc-before.TotalAlloc)
	}
}

func TestKeysCanBeLimitedAndChangedWhileANodeRuns(t *testing.T) {
	r, path := testcopy.New(t), filepath.Join(t.TempDir(), "link.key")
	r.Add("open")
	r.Add("closed")
	old, limited := r.Keys[0], wire.NewKey()
	keys := node.NewKeyFile(path, []wire.Grant{{Key: old}}, slog.New(slog.DiscardHandler))
	listener, err := wire.Listen("127.0.0.1:0", wire.Config{Keys: r.Keys, Accepts: keys.Current})
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	served := make(chan error)
	go func() {
		served <- r.NewNode(node.Config{Keys: keys, Peers: []string{"127.0.0.1:1"}}, "open=mem://open", "closed=mem://closed").Serve(ctx, listener)
	}()
	defer func() { stop(); <-served }()
	at := "penstock://" + listener.Addr().String() + "/"
	r.Must(testcopy.Job("gen:narrow?rows=1", at+"closed"))

	os.WriteFile(path, []byte(limited.Text()+" open, other # a partner"), 0o600)
	r.Refused(testcopy.Job("gen:narrow?rows=1", at+"open"), engine.ExitFailed, "wrong link key")
	r.Keys = []wire.Key{limited}
	r.Must(testcopy.Job("gen:narrow?rows=1", at+"open"))
	if report := r.Refused(testcopy.Job(at+"closed", "null:"), engine.ExitFailed, "to this key"); !strings.HasSuffix(report.Error, "are: open") {
		t.Error(report.Error)
	}
	testcopy.Ended(t, r.CopyOn(t.Context(), listener.Addr().String(), testcopy.Job(at+"open", "penstock://127.0.0.1:1/x"), nil), engine.ExitFailed, "limited")
}

func TestACopyOnANodeOutlivesItsCallerAndIsJoined(t *testing.T) {
	checkNoLeaks(t)
	for _, retries := range []time.Duration{0, time.Minute} {
		r := testcopy.New(t)
		from, to := r.Add("from", testcopy.Numbered("t", 0, 10)), r.Add("to")
		from.Table("t").Rows[3][1] = "7"
		link, at := testproxy.Before(t, r.Node("from=mem://from", "to=mem://to"))
		heard, publishes := make(chan struct{}), atomic.Int64{}
		to.Hook = func(_ context.Context, step testcopy.Step) error {
			if step == testcopy.BeforePublish && publishes.Add(1) == 1 {
				<-heard
				link.Each((*testproxy.Pair).Cut)
				time.Sleep(300 * time.Millisecond)
			}
			return nil
		}
		job := testcopy.Job(at+"from", at+"to")
		job.Mode, job.RetryFor, job.Cast, job.MaxRejects = connectors.Append, &engine.Duration{Duration: retries}, []string{"label=integer"}, 9
		once := sync.OnceFunc(func() { close(heard) })
		report := r.CopyOn(t.Context(), link.Address, job, func(engine.Report) { once() })
		if retries == 0 {
			testcopy.Ended(t, report, engine.ExitFailed, "joins it")
			r.Engine.Rejects.Reset()
			report = r.CopyOn(t.Context(), link.Address, job, nil)
		}
		if !report.OK || report.Joined.IsZero() != (retries > 0) || publishes.Load() != 1 || len(to.Table("t").Rows) != 1 || len(r.Rejects()) != 9 {
			t.Errorf("published %d times, with %d rejects: %+v", publishes.Load(), len(r.Rejects()), report)
		}
	}
}

func TestADrainingNodeLetsACopyEnd(t *testing.T) {
	r := testcopy.New(t)
	ctx, shutDown := context.WithCancel(t.Context())
	to := r.Add("to")
	to.Hook = func(context.Context, testcopy.Step) error { shutDown(); return nil }
	listener, err := wire.Listen("127.0.0.1:0", wire.Config{Keys: r.Keys})
	if err != nil {
		t.Fatal(err)
	}
	served := make(chan error)
	go func() { served <- r.NewNode(node.Config{Drain: time.Hour}, "to=mem://to").Serve(ctx, listener) }()
	job := testcopy.Job("gen:narrow?rows=100000", "penstock://"+listener.Addr().String()+"/to")
	job.Mode = connectors.Replace
	r.Must(job)
	if err := <-served; err != nil || len(to.Table("narrow").Rows) != 100_000 {
		t.Errorf("Serve gave %v", err)
	}
}
