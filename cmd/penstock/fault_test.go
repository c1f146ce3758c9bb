package main

import (
	"bufio"
	"bytes"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/penstock/penstock/internal/testdb"
	"github.com/penstock/penstock/internal/testproxy"
)

var (
	faultPatience  = flag.Duration("fault-patience", 3*time.Minute, "how long a copy may take")
	faultSeeds     = flag.Int("fault-seeds", 36, "how many seeds TestAnyFaultIsSurvived tries")
	firstFaultSeed = flag.Int("first-fault-seed", 0, "the first of those seeds")
)

// A step is reached when a server is sent a statement that matches, or else after some bytes.
var faultSteps = []struct {
	name      string
	statement *regexp.Regexp
}{
	{"reading", nil}, {"loading", nil},
	{"any statement", regexp.MustCompile(`SELECT|CREATE|DELETE|INSERT|ALTER|DROP|COMMIT|UPDATE`)},
	{"indexing", regexp.MustCompile(`ADD CONSTRAINT|ADD (INDEX|KEY)|CREATE INDEX|ANALYZE`)},
	{"publishing", regexp.MustCompile(`RESET synchronous_commit; COMMIT|RENAME TABLE|\x03COMMIT$`)},
	{"keeping receipts", regexp.MustCompile(`_penstock_journal_\w+\W+ WHERE`)},
}

const faultRows = 12_000

// world is real servers behind proxies, and a node.
type world struct {
	*shell
	source        *testdb.DB
	sourceURL     string
	sourceProxy   *testproxy.Proxy
	link          *testproxy.Proxy
	targets       []*faultTarget
	nodeProcess   *exec.Cmd
	nodeArguments []string
}

// faultTarget holds the tables a and b. Their old rows have n = 0, and their new ones n = 1.
type faultTarget struct {
	name, url string
	db        *testdb.DB
	proxy     *testproxy.Proxy
	// objects lists its tables.
	objects string
}

func newWorld(t *testing.T) *world {
	w := &world{shell: newShell(t), source: testdb.Postgres(t), link: testproxy.New(t, "")}
	w.source.Exec(fmt.Sprintf(`CREATE TABLE a (id int PRIMARY KEY, n int, pad varchar(200)); CREATE INDEX ON a (n, id); CREATE TABLE b (LIKE a INCLUDING ALL);
		INSERT INTO a SELECT g, 1, repeat(md5(g::text), 4) FROM generate_series(1, %d) g; INSERT INTO b SELECT * FROM a WHERE id <= 10`, faultRows))
	w.sourceProxy, w.sourceURL = testproxy.Before(t, w.source.URL)
	w.targets = []*faultTarget{
		{name: "pg", db: testdb.Postgres(t), objects: "SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1"},
		{name: "maria", db: testdb.MariaDB(t), objects: "SHOW TABLES"},
		{name: "sqlite", db: testdb.SQLite(t, filepath.Join(w.dir, "out", "t.db")), objects: "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%' ORDER BY 1"},
		{name: "csv", url: filepath.Join(w.dir, "out", "{table}.csv")},
	}
	w.write("link.key", w.run(0, "", "keygen").stdout)
	w.nodeArguments = []string{"node", "--listen", "127.0.0.1:0", "--key-file", "link.key", "--expose-read", "source=" + w.sourceURL}
	for i, target := range w.targets {
		if i < 2 {
			target.proxy, target.url = testproxy.Before(t, target.db.URL)
		} else if target.db != nil {
			target.url = target.db.URL
		}
		w.nodeArguments = append(w.nodeArguments, "--expose", target.name+"="+target.url)
	}
	w.startNode()
	t.Cleanup(w.killNode)
	return w
}

func (w *world) startNode() {
	w.nodeProcess = w.command(w.nodeArguments...)
	pipe, _ := w.nodeProcess.StderrPipe()
	if err := w.nodeProcess.Start(); err != nil {
		panic(err)
	}
	log := bufio.NewReader(pipe)
	line, _ := log.ReadString('\n')
	go io.Copy(io.Discard, log)
	w.link.Lead(regexp.MustCompile(`address=(\S+)`).FindStringSubmatch(line)[1])
}

func (w *world) killNode() {
	w.nodeProcess.Process.Kill()
	w.nodeProcess.Wait()
}

// reset gives a target no tables, or its old rows. Some of those are in the way of the new ones.
func (w *world) reset(target *faultTarget, mode string, keyed bool) {
	key := map[bool]string{true: " PRIMARY KEY"}[keyed]
	for _, table := range []string{"a", "b"} {
		if target.db == nil && mode != "create" {
			w.write("out/"+table+".csv", "id,n,pad\n1,0,old\n-1,0,old\n")
		} else if target.db != nil && mode != "create" {
			target.db.Exec(fmt.Sprintf("CREATE TABLE %s (id int%s, n int, pad varchar(200)); INSERT INTO %[1]s VALUES (1, 0, 'old'), (-1, 0, 'old')", table, key))
		}
	}
}

func (w *world) tables(target *faultTarget) (names []string) {
	if _, err := os.Stat(target.url); target.proxy == nil && target.db != nil && err != nil {
		return nil
	} else if target.db != nil {
		return slices.Concat(target.db.Query(target.objects)...)
	}
	files, _ := filepath.Glob(filepath.Join(w.dir, "out", "*.csv"))
	for _, file := range files {
		names = append(names, strings.TrimSuffix(filepath.Base(file), ".csv"))
	}
	return names
}

// state gives each table's old rows, new rows and sum of new ids, or "none".
func (w *world) state(target *faultTarget) (states [2]string) {
	for i, table := range []string{"a", "b"} {
		if states[i] = "none"; !slices.Contains(w.tables(target), table) {
			continue
		} else if target.db != nil {
			states[i] = strings.Join(target.db.Query("SELECT count(*) - coalesce(sum(n), 0), coalesce(sum(n), 0), coalesce(sum(n * id), 0) FROM " + table)[0], " ")
			continue
		}
		text, _ := os.ReadFile(filepath.Join(w.dir, "out", table+".csv"))
		var old, fresh, sum int
		for _, line := range strings.Split(strings.TrimSpace(string(text)), "\n")[1:] {
			var id, n int
			fmt.Sscanf(line, "%d,%d", &id, &n)
			old, fresh, sum = old+1-n, fresh+n, sum+n*id
		}
		states[i] = fmt.Sprint(old, fresh, sum)
	}
	return states
}

// wanted is the state after that many copies.
func wanted(mode string, copies int) (states [2]string) {
	old := map[string]int{"append": 2, "upsert": 1}[mode]
	for i, rows := range []int{faultRows, 10} {
		if states[i] = fmt.Sprint(old, copies*rows, copies*rows*(rows+1)/2); copies == 0 {
			states[i] = map[bool]string{true: "none", false: "2 0 0"}[mode == "create"]
		}
	}
	return states
}

// trial is one seed's copy and its fault.
type trial struct {
	*world
	mode, fault string
	step        int
	// after is how many statements or bytes pass first. Late lets the last of them be answered.
	after     int
	late      bool
	runID     bool
	chosen    []*faultTarget
	arguments []string
}

func (w *world) newTrial(seed int) *trial {
	random := rand.New(rand.NewPCG(uint64(seed), 5))
	faults := []string{"kill the sender", "kill the node", "cut a connection", "freeze a connection", "cut the link", "fill the disk"}
	x := &trial{
		world: w, fault: faults[seed%len(faults)], step: seed / len(faults) % len(faultSteps), late: random.IntN(2) == 0, runID: random.IntN(4) == 0,
		mode: []string{"create", "replace", "append", "upsert"}[random.IntN(4)], chosen: []*faultTarget{w.targets[random.IntN(2)]},
	}
	if seed%97 == 33 { // it takes many seconds to notice
		x.fault = "freeze the link"
	}
	x.after = random.IntN([]int{1_500_000, 1_200_000, 40, 3, 3, 4}[x.step])
	for i, target := range w.targets {
		if target != x.chosen[0] && (random.IntN(3) == 0 || x.fault == "fill the disk" && i == 2) && (x.mode != "upsert" || target.db != nil) {
			x.chosen = append(x.chosen, target)
		}
	}
	behindNode := func(name, url string, must bool) string {
		if x.fault != "fill the disk" && (must || random.IntN(3) == 0) {
			return "penstock://" + w.link.Address + "/" + name
		}
		return url
	}
	linked := strings.Contains(x.fault, "node") || strings.Contains(x.fault, "link")
	x.arguments = []string{"copy", behindNode("source", w.sourceURL, linked && x.step == 0)}
	for i, target := range x.chosen {
		x.arguments = append(x.arguments, behindNode(target.name, target.url, linked && i == 0))
	}
	x.arguments = append(x.arguments, "--mode", x.mode, "--key-file", "link.key", "--memory", "32MiB",
		"--retry-for", []string{"0", "30s", "30s"}[random.IntN(3)], "--verify", []string{"count", "checksum"}[random.IntN(2)])
	if strings.HasPrefix(x.fault, "freeze") {
		x.arguments = append(x.arguments, "--stall-timeout", "2s")
	}
	if x.runID {
		x.arguments = append(x.arguments, "--run-id", fmt.Sprint("seed ", seed))
	}
	return x
}

// copyWithFault reports whether the fault fired.
func (x *trial) copyWithFault() (fired bool, exit int, output string) {
	var said bytes.Buffer
	sender := x.command(x.arguments...)
	if x.fault == "fill the disk" { // in blocks of 512 bytes
		sender.Path, sender.Args = "/bin/sh", slices.Concat([]string{"sh", "-c", fmt.Sprintf(`ulimit -f %d; exec "$@"`, 200+x.after%2000), "sh"}, sender.Args)
	}
	sender.Stdout, sender.Stderr = &said, &said
	var passed atomic.Int64
	var struck atomic.Bool
	var awaited atomic.Pointer[testproxy.Pair]
	var striking sync.Mutex
	strike := func(on *testproxy.Pair) {
		striking.Lock()
		defer striking.Unlock()
		if struck.Swap(true) {
			return
		}
		switch x.fault {
		case "kill the sender":
			sender.Process.Kill()
			on.Cut()
		case "kill the node":
			x.killNode()
			on.Cut()
			x.startNode()
		case "cut a connection":
			on.Cut()
		case "freeze a connection":
			on.Freeze()
		case "cut the link":
			x.link.Each((*testproxy.Pair).Cut)
		case "freeze the link":
			x.link.Each((*testproxy.Pair).Freeze)
		}
	}
	watched, step := x.chosen[0].proxy, faultSteps[x.step]
	if step.name == "reading" {
		watched = x.sourceProxy
	}
	striking.Lock()
	watched.Watch(func(on *testproxy.Pair, toServer bool, data []byte) {
		switch {
		case step.statement == nil:
			if toServer != (step.name == "reading") && passed.Add(int64(len(data))) > int64(x.after) {
				strike(on)
			}
		case !toServer && awaited.Load() == on:
			strike(on)
		case toServer && step.statement.Match(data) && passed.Add(1) == int64(x.after)+1:
			if awaited.Store(on); !x.late {
				strike(on)
			}
		}
	})
	sender.Start()
	striking.Unlock()
	hung := time.AfterFunc(*faultPatience, func() { sender.Process.Signal(syscall.SIGQUIT) }) // for its stacks
	sender.Wait()
	if watched.Watch(nil); !hung.Stop() {
		x.t.Fatalf("%s at %s: %q hung: %s", x.fault, step.name, x.arguments, &said)
	}
	striking.Lock()
	defer striking.Unlock()
	if fired = struck.Swap(true); x.fault == "fill the disk" {
		fired = sender.ProcessState.ExitCode() != 0
	}
	return fired, sender.ProcessState.ExitCode(), said.String()
}

// watchReaders has a reader of each server check that it only ever sees old rows or new rows.
func (x *trial) watchReaders() (stop func()) {
	var stopped atomic.Bool
	var readers sync.WaitGroup
	for _, target := range x.chosen {
		readers.Go(func() {
			for ; target.proxy != nil && x.mode != "create" && !stopped.Load(); time.Sleep(40 * time.Millisecond) {
				seen := target.db.Query("SELECT (SELECT sum(n) FROM a), (SELECT sum(n) FROM b)")[0]
				if !slices.Equal(seen, []string{"0", "0"}) && !slices.Equal(seen, []string{fmt.Sprint(faultRows), "10"}) {
					x.t.Errorf("a reader of %s saw %v new rows", target.name, seen)
				}
			}
		})
	}
	return func() {
		stopped.Store(true)
		readers.Wait()
	}
}

func (x *trial) clear() {
	for _, proxy := range []*testproxy.Proxy{x.link, x.sourceProxy, x.targets[0].proxy, x.targets[1].proxy} {
		proxy.Each((*testproxy.Pair).Cut) // those that were frozen
	}
}

func (x *trial) setUp() {
	os.RemoveAll(filepath.Join(x.dir, "out"))
	os.Mkdir(filepath.Join(x.dir, "out"), 0o700)
	for _, target := range x.chosen {
		for _, table := range x.tables(target) {
			target.db.Exec("DROP TABLE " + table)
		}
		x.reset(target, x.mode, x.mode != "append")
	}
}

func (x *trial) try() {
	var exit int
	var output string
	for fired := false; !fired; x.after /= 2 {
		x.setUp()
		stop := x.watchReaders()
		fired, exit, output = x.copyWithFault()
		x.clear()
		if stop(); !fired && x.after == 0 && faultSteps[x.step].name == "any statement" {
			x.t.Fatalf("the fault never fired: %s", output)
		} else if !fired && x.after == 0 { // this copy lacks the step
			x.step, x.after = 2, 40
		}
	}
	x.t.Logf("%s at %s, after %d, exit %d: %q\n%s", x.fault, faultSteps[x.step].name, x.after, exit, x.arguments[1:], output)
	time.Sleep(20 * time.Millisecond)
	published := 0
	for _, target := range x.chosen {
		state, before, after := x.state(target), wanted(x.mode, 0), wanted(x.mode, 1)
		// Files appear one by one, and a commit may still have been under way.
		if state[0] != before[0] && state[0] != after[0] || state[1] != before[1] && state[1] != after[1] || exit == 0 && state != after {
			x.t.Fatalf("the fault left %s with %q", target.name, state)
		} else if state == after {
			published++
		}
	}
	copies := 1
	// A copy that ended, or was killed as it ended, is followed by a new one.
	if exit != 0 && (exit > 0 || published < len(x.chosen) || x.runID || x.mode == "replace" || x.mode == "upsert") || exit == 0 && x.runID {
		x.run(0, "published", x.arguments...)
	} else if exit != 0 || strings.Contains(output, "receipts could not be removed") {
		if x.command(x.arguments...).Run(); x.state(x.chosen[0]) == wanted(x.mode, 2) {
			copies = 2
		}
	}
	x.checkExactAndTidy(copies)
}

func (x *trial) checkExactAndTidy(copies int) {
	for _, target := range x.chosen {
		if state := x.state(target); state != wanted(x.mode, copies) {
			x.t.Fatalf("in the end %s has %q, not %q", target.name, state, wanted(x.mode, copies))
		}
		tables := slices.DeleteFunc(x.tables(target), func(name string) bool { return x.runID && strings.HasPrefix(name, "_penstock_journal") })
		if !slices.Equal(tables, []string{"a", "b"}) {
			x.t.Fatalf("in the end %s holds %q", target.name, tables)
		}
	}
	hidden, _ := filepath.Glob(filepath.Join(x.dir, "out", ".*"))
	if hidden = slices.DeleteFunc(hidden, func(name string) bool { return x.runID && strings.HasSuffix(name, ".journal") }); len(hidden) > 0 {
		x.t.Fatalf("in the end there is %q", hidden)
	}
}

func TestAnyFaultIsSurvived(t *testing.T) {
	w := newWorld(t)
	for seed := *firstFaultSeed; seed < *firstFaultSeed+*faultSeeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w.t = t
			w.newTrial(seed).try()
		})
	}
}
