package testcopy

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/connectors/all"
	"github.com/penstock/penstock/engine"
	"github.com/penstock/penstock/engine/node"
	"github.com/penstock/penstock/wire"
)

// Rig is an engine that knows every connector, and the test's own databases.
type Rig struct {
	engine.Engine
	Memories Memories
	t        testing.TB
	rejects  rejects
}

// New returns a rig.
func New(t testing.TB) *Rig {
	r := &Rig{Memories: Memories{}, t: t}
	r.Drivers, r.Keys = append(slices.Clone(all.Drivers), r.Memories.Driver()), []wire.Key{wire.NewKey()}
	r.Engine.Rejects = &r.rejects
	return r
}

type rejects struct {
	mu   sync.Mutex
	rows []connectors.Reject
}

func (r *rejects) Add(row connectors.Reject) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.rows = append(r.rows, row)
	return nil
}

func (r *rejects) Reset() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.rows = nil
	return nil
}

// Rejects returns the rows that the last copy set aside.
func (r *Rig) Rejects() []connectors.Reject { return r.rejects.rows }

// Copy runs a job.
func (r *Rig) Copy(ctx context.Context, job engine.Job, watch func(engine.Report)) engine.Report {
	r.rejects.Reset()
	return r.Engine.Copy(ctx, job, watch)
}

// Add makes a database in memory, to be named as mem://NAME.
func (r *Rig) Add(name string, tables ...*Table) *Memory {
	r.Memories[name] = NewMemory(tables...)
	return r.Memories[name]
}

// NewNode returns a node with the rig's key and memory, and each NAME=URL exposed.
// One whose name starts with "sql" runs its callers' SQL.
func (r *Rig) NewNode(config node.Config, exposes ...string) *node.Node {
	r.t.Helper()
	config.Drivers, config.Memory, config.Link.Keys = r.Drivers, r.Memory, r.Keys
	for _, text := range exposes {
		exposed, err := node.Expose(r.Drivers, text, false)
		if err != nil {
			r.t.Fatal(err)
		}
		exposed.At.RefusesSQL = !strings.HasPrefix(text, "sql")
		config.Exposed = append(config.Exposed, exposed)
	}
	return node.New(config)
}

// Serve has a node listen on loopback until the test ends, and returns its address.
func (r *Rig) Serve(n *node.Node) string {
	r.t.Helper()
	listener, err := wire.Listen("127.0.0.1:0", wire.Config{Keys: r.Keys})
	if err != nil {
		r.t.Fatal(err)
	}
	var serving sync.WaitGroup
	serving.Go(func() { n.Serve(r.t.Context(), listener) })
	r.t.Cleanup(func() {
		serving.Wait()
		listener.Close()
	})
	return listener.Addr().String()
}

// Node serves each NAME=URL, and returns "penstock://HOST:PORT/".
func (r *Rig) Node(exposes ...string) string {
	r.t.Helper()
	return "penstock://" + r.Serve(r.NewNode(node.Config{}, exposes...)) + "/"
}

// PipeTo makes every address lead to a node, over links in memory.
func (r *Rig) PipeTo(n *node.Node) {
	var serving sync.WaitGroup
	r.t.Cleanup(serving.Wait)
	r.Dial = func(_ context.Context, _ string, config wire.Config) (*wire.Link, error) {
		near, far, err := wire.Pipe(config, wire.Config{Keys: r.Keys})
		if err == nil {
			serving.Go(func() { n.ServeLink(r.t.Context(), far) })
		}
		return near, err
	}
}

// Job returns a job with default settings.
func Job(source string, targets ...string) engine.Job {
	return engine.Job{Source: source, Targets: targets}
}

// Must runs a job that has to succeed.
func (r *Rig) Must(job engine.Job) engine.Report {
	r.t.Helper()
	report := r.Copy(r.t.Context(), job, nil)
	if !report.OK {
		r.t.Fatalf("the copy failed: %s", report.Error)
	}
	return report
}

// Refused runs a job that has to end with that status, and those words in its error.
func (r *Rig) Refused(job engine.Job, exit int, words ...string) engine.Report {
	r.t.Helper()
	report := r.Copy(r.t.Context(), job, nil)
	Ended(r.t, report, exit, words...)
	return report
}

// Ended checks a report's status, and that its error has those words.
func Ended(t testing.TB, report engine.Report, exit int, words ...string) {
	t.Helper()
	if report.Exit != exit || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(report.Error, word) }) {
		t.Fatalf("got exit %d and %q, want exit %d and the words %q", report.Exit, report.Error, exit, words)
	}
}

// Equal fails the test at the first row in which two results differ.
func Equal(t testing.TB, got, want [][]string) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if !slices.Equal(got[i], want[i]) {
			t.Fatalf("row %d:\n got %.200q\nwant %.200q", i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("got %d rows, want %d", len(got), len(want))
	}
}
