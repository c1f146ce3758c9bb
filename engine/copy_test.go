package engine_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/connectors/remote"
	"github.com/penstock/penstock/engine"
	"github.com/penstock/penstock/flowctl"
	"github.com/penstock/penstock/internal/testcopy"
)

var errBroken = errors.New("broken on purpose")

func failAt(at testcopy.Step) func(context.Context, testcopy.Step) error {
	return func(_ context.Context, step testcopy.Step) error {
		if step == at {
			return errBroken
		}
		return nil
	}
}

func TestAnySettingsGiveTheSameTables(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			buffers, random, r := flowctl.Outstanding(), rand.New(rand.NewPCG(seed, 1)), testcopy.New(t)
			t.Cleanup(func() {
				if leaked := flowctl.Outstanding() - buffers; leaked != 0 {
					t.Errorf("%d pooled buffers were not put back", leaked)
				}
			})
			var tables []*testcopy.Table
			for i := range 1 + random.IntN(12) {
				tables = append(tables, testcopy.Numbered(fmt.Sprint("t", i), i, []int{0, 1, 999, 1000, 6000}[random.IntN(5)]))
			}
			r.Add("from", tables...)
			targets := []*testcopy.Memory{r.Add("a"), r.Add("b"), r.Add("c")}
			node := r.Node("from=mem://from", "a=mem://a", "b=mem://b", "c=mem://c")
			somehow := func(name string) string { return []string{"mem://", node}[random.IntN(2)] + name }
			r.Memory = engine.LeastMemory << random.IntN(4)
			report := r.Must(engine.Job{
				Source: somehow("from"), Targets: []string{somehow("a"), somehow("b"), somehow("c")},
				Parallel: random.IntN(5), Loaders: random.IntN(5), Compress: []remote.Compress{"auto", "none", "fast", "best"}[random.IntN(4)],
			})
			for i, target := range targets {
				for _, table := range tables {
					testcopy.Equal(t, target.Table(table.Name.Name).Sorted(), table.Sorted())
					rows := int64(len(table.Rows))
					if want := (engine.TableReport{Table: table.Name.Name, Read: rows, Loaded: rows}); !slices.Contains(report.Targets[i].Tables, want) {
						t.Errorf("the report lacks %+v: %+v", want, report.Targets[i].Tables)
					}
				}
			}
		})
	}
}

func TestAFailedTargetDoesNotStopTheOthers(t *testing.T) {
	table := testcopy.Numbered("t", 0, 20_000)
	for _, step := range []testcopy.Step{testcopy.BeforeBatch, testcopy.BeforeFinish, testcopy.BeforePublish} {
		for _, way := range []string{"here", "behind a node"} {
			t.Run(string(step)+" "+way, func(t *testing.T) {
				r, at := testcopy.New(t), "mem://"
				r.Add("from", table)
				bad, good := r.Add("bad"), r.Add("good")
				if bad.Hook = failAt(step); way != "here" {
					at = r.Node("bad=mem://bad", "good=mem://good")
				}
				report := r.Refused(testcopy.Job("mem://from", at+"bad", at+"good"), engine.ExitPartial, at+"bad", errBroken.Error())
				testcopy.Equal(t, good.Table("t").Sorted(), table.Sorted())
				if failed := report.Targets[0]; len(bad.Names()) > 0 || failed.OK || failed.Tables[0].Loaded != 0 || !report.Targets[1].OK {
					t.Errorf("the failed target holds %v; report: %+v", bad.Names(), report)
				}
			})
		}
	}
}

func TestTheSourceIsLetGoOnceEveryTargetHasFailed(t *testing.T) {
	r := testcopy.New(t)
	r.Add("bad").Hook = failAt(testcopy.BeforeBatch)
	for _, target := range []string{"mem://bad", r.Node("bad=mem://bad") + "bad"} {
		r.Refused(testcopy.Job("gen:narrow?rows=1e11", target), engine.ExitFailed, errBroken.Error())
	}
}

func TestAFailedSourceBehindANodeIsNamed(t *testing.T) {
	r := testcopy.New(t)
	r.Add("from", testcopy.Numbered("t", 0, 5)).Hook = failAt(testcopy.BeforeRow)
	to, source := r.Add("to"), r.Node("from=mem://from")+"from"
	if r.Refused(testcopy.Job(source, "mem://to"), engine.ExitFailed, source, errBroken.Error()); len(to.Names()) > 0 {
		t.Error("the target was published")
	}
}

func TestCountsMustReconcile(t *testing.T) {
	r := testcopy.New(t)
	r.Add("from", testcopy.Numbered("t", 0, 10))
	to := r.Add("to")
	to.Miscount = -1
	if r.Refused(testcopy.Job("mem://from", "mem://to"), engine.ExitFailed, "10 rows were read", "stored 9"); len(to.Names()) > 0 {
		t.Error("the target was published")
	}
}

func TestRowsAreReadOnceAndCrossALinkOnce(t *testing.T) {
	r := testcopy.New(t)
	var read atomic.Int64
	r.Add("from", testcopy.Numbered("t", 0, 50_000)).Hook = func(context.Context, testcopy.Step) error { read.Add(1); return nil }
	node := r.Node("a=null:", "b=null:", "c=null:")
	one := r.Must(engine.Job{Source: "mem://from", Targets: []string{node + "a"}, Compress: "none"})
	three := r.Must(engine.Job{Source: "mem://from", Targets: []string{node + "a", "null:", node + "b", node + "c"}, Compress: "none"})
	if read.Load() != 100_000 || one.LinkBytes < 500_000 || three.LinkBytes > one.LinkBytes*11/10 {
		t.Errorf("read %d rows in two copies; sent %d bytes for one target and %d for three", read.Load(), one.LinkBytes, three.LinkBytes)
	}
}

func TestWrongUsageOfOneTargetStopsAll(t *testing.T) {
	r := testcopy.New(t)
	r.Add("from", testcopy.Numbered("t", 0, 1))
	to := r.Add("to")
	if r.Refused(testcopy.Job("mem://from", "mem://to", "null:?colour=red"), engine.ExitUsage, "colour"); len(to.Names()) > 0 {
		t.Error("the other target was published")
	}
}

func TestAWrongGuessStartsAgainAndDoublesNothing(t *testing.T) {
	text := "n\n" + strings.Repeat("1234567\n", 1_000_000) + "n/a\n"
	path := filepath.Join(t.TempDir(), "t.csv")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	r := testcopy.New(t)
	for _, source := range []string{path, r.Node("t="+path) + "t"} {
		copied := filepath.Join(t.TempDir(), "out.csv")
		r.Must(testcopy.Job(source, copied))
		var piped bytes.Buffer
		r.Stdout = &piped
		r.Must(testcopy.Job(source, "-"))
		if got, _ := os.ReadFile(copied); string(got) != text || piped.String() != text {
			t.Errorf("%s: the file has %d bytes and the pipe %d, want %d", source, len(got), piped.Len(), len(text))
		}
	}
}

func TestAHundredMegabyteValueCrossesALinkInLittleMemory(t *testing.T) {
	table, value := testcopy.Numbered("t", 0, 2001), make([]byte, 100_000_000)
	rand.NewChaCha8([32]byte{}).Read(value)
	for i := range value {
		value[i] = '0' + value[i]%64
	}
	table.Rows[1500][1] = string(value)
	r := testcopy.New(t)
	r.Memory = 32 << 20
	r.Add("from", table)
	to := r.Add("to")
	r.Must(engine.Job{Source: "mem://from", Targets: []string{r.Node("to=mem://to") + "to"}, Mode: connectors.Create})
	testcopy.Equal(t, to.Table("t").Sorted(), table.Sorted())
}
