package node_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/connectors/remote"
	"github.com/penstock/penstock/engine"
	"github.com/penstock/penstock/engine/node"
	"github.com/penstock/penstock/internal/testcopy"
	"github.com/penstock/penstock/wire"
)

func TestAStalledLoaderStopsTheReaderAndNothingElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := testcopy.New(t)
		r.Memory = 64 << 20
		r.Add("small", testcopy.Numbered("t", 0, 10))
		other := r.Add("other")
		r.Add("stalled").Hook = func(ctx context.Context, _ testcopy.Step) error { <-ctx.Done(); return ctx.Err() }
		r.PipeTo(r.NewNode(node.Config{}, "stalled=mem://stalled", "other=mem://other"))

		var mu sync.Mutex
		var latest engine.Report
		progress := func() engine.Report {
			time.Sleep(10 * time.Minute)
			synctest.Wait()
			mu.Lock()
			defer mu.Unlock()
			return latest
		}
		ctx, interrupt := context.WithCancel(t.Context())
		final := make(chan engine.Report)
		go func() {
			job := engine.Job{Source: "gen:narrow?rows=1e11", Targets: []string{"penstock://node/stalled"}, Compress: "none", StallTimeout: &engine.Duration{}}
			final <- r.Copy(ctx, job, func(report engine.Report) { mu.Lock(); latest = report; mu.Unlock() })
		}()
		first, second := progress(), progress()
		if read := first.Targets[0].Tables[0].Read; read == 0 || read != second.Targets[0].Tables[0].Read || first.LinkBytes > r.Memory {
			t.Errorf("the reader did not stop: %+v, and later %+v", first, second)
		}
		// The bottleneck is known only from replies that pass the stalled rows.
		if second.Bottleneck != "target penstock://node/stalled" || second.Targets[0].Error != "" {
			t.Errorf("the node's replies were held up: %+v", second)
		}
		r.Must(testcopy.Job("mem://small", "penstock://node/other"))
		testcopy.Equal(t, other.Table("t").Sorted(), testcopy.Numbered("t", 0, 10).Sorted())

		start := time.Now()
		interrupt()
		if testcopy.Ended(t, <-final, engine.ExitFailed, "interrupted"); time.Since(start) > time.Second {
			t.Errorf("the command to stop took %v of virtual time", time.Since(start))
		}
	})
}

func TestASlowLinkIsNamedAndPackedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := testcopy.New(t)
		r.PipeTo(r.NewNode(node.Config{}, "null=null:", "gen=gen:lineitem?rows=100000"))
		for _, job := range []engine.Job{testcopy.Job("gen:lineitem?rows=100000", "penstock://node/null"), testcopy.Job("penstock://node/gen", "null:")} {
			job.Rate = 100_000
			report := r.Must(job)
			if rate := float64(report.LinkBytes) / report.Seconds; report.Bottleneck != "the link" || rate > 105_000 || report.LinkBytes > 2_200_000 {
				t.Errorf("%.0f bytes a second: %+v", rate, report)
			}
		}
	})
}

func TestANodeServesOnlyWhatWasExposed(t *testing.T) {
	r, outer := testcopy.New(t), t.TempDir()
	folder := filepath.Join(outer, "shared")
	for _, err := range []error{
		os.Mkdir(folder, 0o700), os.WriteFile(filepath.Join(outer, "private.csv"), []byte("a\n1\n"), 0o600),
		os.Symlink(outer, filepath.Join(folder, "up")),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	r.Add("from", testcopy.Numbered("t", 0, 3))
	readOnly, err := node.Expose(r.Drivers, "ro=mem://from", true)
	if err != nil {
		t.Fatal(err)
	}
	at := "penstock://" + r.Serve(r.NewNode(node.Config{Exposed: []node.Exposed{readOnly}}, "files="+folder)) + "/"
	r.Must(testcopy.Job(at+"ro", at+"files/sub/{table}.csv?delimiter=;"))
	if text, _ := os.ReadFile(filepath.Join(folder, "sub", "t.csv")); !strings.HasPrefix(string(text), "id;label\n0;") {
		t.Errorf("the file holds %q", text)
	}
	r.Refused(testcopy.Job("mem://from", at+"ro"), engine.ExitFailed, "only for reading")
	r.Refused(testcopy.Job("mem://from", at+"pg"), engine.ExitFailed, `does not expose "pg"`, "ro, files")
	r.Refused(testcopy.Job(at+"ro/t", "null:"), engine.ExitUsage, "not a folder")
	for _, way := range []string{"../", "up/", outer + "/"} {
		r.Refused(testcopy.Job(at+"files/"+way+"private.csv", "null:"), engine.ExitFailed)
		r.Refused(testcopy.Job("mem://from", at+"files/"+way+"new.csv"), engine.ExitFailed)
	}
	if entries, _ := os.ReadDir(outer); len(entries) != 2 {
		t.Errorf("the outer folder now holds %v", entries)
	}
	r.Keys = []wire.Key{wire.NewKey()}
	r.Refused(testcopy.Job(at+"ro", "null:"), engine.ExitFailed, "key")
}

func TestOnRunsACopyFromNodeToNode(t *testing.T) {
	r, table := testcopy.New(t), testcopy.Numbered("t", 0, 30_000)
	r.Add("from", table)
	near, far := r.Add("near"), r.Add("far")
	peer := r.Serve(r.NewNode(node.Config{}, "far=mem://far"))
	runner := r.Serve(r.NewNode(node.Config{Peers: []string{peer}}, "from=mem://from", "near=mem://near"))
	var dialled []string
	r.Dial = func(ctx context.Context, address string, config wire.Config) (*wire.Link, error) {
		dialled = append(dialled, address)
		return wire.Dial(ctx, address, config)
	}
	job := testcopy.Job("penstock://"+runner+"/from", "penstock://"+peer+"/far", "penstock://"+runner+"/near")
	report := r.CopyOn(t.Context(), runner, job, nil)
	testcopy.Ended(t, report, engine.ExitDone)
	testcopy.Equal(t, far.Table("t").Sorted(), table.Sorted())
	testcopy.Equal(t, near.Table("t").Sorted(), table.Sorted())
	if len(dialled) != 1 || report.Targets[0].Tables[0].Loaded != 30_000 {
		t.Errorf("the caller dialled %v, and was told %+v", dialled, report)
	}
	testcopy.Ended(t, r.CopyOn(t.Context(), runner, job, nil), engine.ExitFailed, "already holds rows")
	testcopy.Ended(t, r.CopyOn(t.Context(), peer, job, nil), engine.ExitFailed, "--peer "+runner)
	testcopy.Ended(t, r.CopyOn(t.Context(), runner, testcopy.Job(job.Source, "mem://near"), nil), engine.ExitUsage, "behind a node")
}

// rawSession sends a request and row messages as they are, and returns the last reply.
func rawSession(t *testing.T, r *testcopy.Rig, request remote.Request, rows ...[]byte) (last remote.Reply) {
	t.Helper()
	link, err := r.Dial(t.Context(), "node", wire.Config{Keys: r.Keys})
	if err != nil {
		t.Fatal(err)
	}
	defer link.Close()
	commands, _ := link.Open(wire.Commands)
	data, _ := link.Open(wire.Data)
	remote.Say(t.Context(), commands, request)
	for _, message := range rows {
		data.Send(t.Context(), message)
	}
	for data.CloseSend(); !last.Last; {
		if last, err = remote.Hear[remote.Reply](t.Context(), commands); err != nil {
			t.Fatal(err)
		}
	}
	return last
}

func TestAMalformedSessionPublishesNothing(t *testing.T) {
	r := testcopy.New(t)
	to := r.Add("to")
	r.PipeTo(r.NewNode(node.Config{}, "to=mem://to"))
	write := func(change func(*connectors.Plan)) remote.Request {
		table := testcopy.Numbered("t", 0, 0).Table
		plan := connectors.Plan{Tables: []connectors.Table{table}}
		change(&plan)
		return remote.Request{Write: &remote.Write{To: []remote.Place{{Name: "to"}}, Plan: plan}}
	}
	run := func(source string) remote.Request {
		job, _ := json.Marshal(testcopy.Job(source, "penstock://node:1/to"))
		return remote.Request{Run: &remote.Run{Self: "node:1", Job: job}}
	}
	sound, end := write(func(*connectors.Plan) {}), func(rows byte) []byte { return fmt.Appendf([]byte{0: 2, 4: 0}, `{"rows":%d}`, rows) }
	t.Setenv("SECRET_URL", "gen:narrow?rows=1")
	for _, c := range []struct {
		says    string
		request remote.Request
		rows    [][]byte
	}{
		{"does not know this request", remote.Request{}, nil},
		{"no tables", write(func(p *connectors.Plan) { p.Tables = nil }), nil},
		{"foreign key is not valid", write(func(p *connectors.Plan) { p.Tables[0].ForeignKeys = []connectors.ForeignKey{{OnDelete: "CASCADE; --"}} }), nil},
		{"not valid", write(func(p *connectors.Plan) { p.Tables[0].Columns[0].Type.Kind = 99 }), nil},
		{"primary key", write(func(p *connectors.Plan) { p.Tables[0].PrimaryKey = []int{2} }), nil},
		{"before the end of every table", sound, nil},
		{"too short", sound, [][]byte{{1}}},
		{"table 7", sound, [][]byte{{1, 7, 0, 0, 0}}},
		{"malformed", sound, [][]byte{{1, 0, 0, 0, 0, 0xff, 0xff, 0xff}}},
		{"table 0 is not", sound, [][]byte{end(0), end(0)}},
		{"read 3 rows, but 0 arrived", sound, [][]byte{end(3)}},
		{"only penstock://", run("gen:narrow?rows=1"), nil},
		{"only penstock://", run("env:SECRET_URL"), nil},
		{"no key-file", run("penstock://node:1/to?key-file=other.key"), nil},
	} {
		if said, _ := json.Marshal(rawSession(t, r, c.request, c.rows...)); !strings.Contains(string(said), c.says) || len(to.Names()) > 0 {
			t.Errorf("want %q and nothing published; the node said %s, and published %v", c.says, said, to.Names())
		}
	}
	if last := rawSession(t, r, sound, end(0)); !last.Statuses[0].Published {
		t.Errorf("a sound session got %+v", last)
	}
}

func TestManyCopiesFromANodeToItselfAllEnd(t *testing.T) {
	r := testcopy.New(t)
	r.Memory = 24 << 20
	at := r.Node("gen=gen:narrow?rows=500000", "null=null:")
	var copies sync.WaitGroup
	for range 8 {
		copies.Go(func() {
			if report := r.Copy(t.Context(), testcopy.Job(at+"gen", at+"null"), nil); !report.OK {
				t.Error(report.Error)
			}
		})
	}
	copies.Wait()
}

func TestANodeThatShutsDownLeavesItsTargetAsItWas(t *testing.T) {
	r := testcopy.New(t)
	ctx, shutDown := context.WithCancel(t.Context())
	to := r.Add("to")
	to.Hook = func(context.Context, testcopy.Step) error { shutDown(); return nil }
	listener, err := wire.Listen("127.0.0.1:0", wire.Config{Keys: r.Keys})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	served := make(chan error)
	go func() { served <- r.NewNode(node.Config{}, "to=mem://to").Serve(ctx, listener) }()
	job := testcopy.Job("gen:narrow?rows=1e11", "penstock://"+listener.Addr().String()+"/to")
	job.RetryFor = &engine.Duration{}
	r.Refused(job, engine.ExitFailed, "shutting down")
	if err := <-served; err != nil || len(to.Names()) > 0 {
		t.Errorf("Serve gave %v, and the target holds %v", err, to.Names())
	}
}
