package engine_test

import (
	"errors"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/engine"
	"github.com/penstock/penstock/engine/node"
	"github.com/penstock/penstock/internal/testcopy"
	"github.com/penstock/penstock/internal/testdb"
)

// A row may fail the cast, our check of the target's column, or the database's own.
func TestEveryRowIsLoadedOrRejectedOnce(t *testing.T) {
	for seed, route := range []string{"direct", "from a node", "to a node", "on a node"} {
		t.Run(route, func(t *testing.T) {
			random, from := rand.New(rand.NewPCG(uint64(seed), 1)), testcopy.NewTable("t", []string{"id bigint", "n text"})
			var good [][]string
			bad := map[string]string{}
			for id := range 6000 {
				row := []string{strconv.Itoa(id), "5"}
				if random.IntN(300) == 0 || 2000 <= id && id < 2100 {
					row[1] = []string{"five", null, "-5"}[random.IntN(3)]
					bad["the row with id = "+row[0]] = row[1]
				} else {
					good = append(good, row)
				}
				from.Rows = append(from.Rows, row)
			}
			r, db := testcopy.New(t), testdb.SQLite(t, filepath.Join(t.TempDir(), "t.db"))
			db.Exec("CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER NOT NULL CHECK (n > 0))")
			r.Add("from", from)
			address := r.Serve(r.NewNode(node.Config{}, "from=mem://from", "to="+db.URL))
			job := engine.Job{Source: "mem://from", Targets: []string{db.URL}, Cast: []string{"n=integer"}, MaxRejects: int64(len(bad)) - 1}
			if route == "from a node" || route == "on a node" {
				job.Source = "penstock://" + address + "/from"
			}
			if route == "to a node" || route == "on a node" {
				job.Targets[0] = "penstock://" + address + "/to"
			}
			copyOnce := func() engine.Report {
				if r.Engine.Rejects.Reset(); route == "on a node" {
					return r.CopyOn(t.Context(), address, job, nil)
				}
				return r.Copy(t.Context(), job, nil)
			}
			testcopy.Ended(t, copyOnce(), engine.ExitFailed, "one bad row more than --max-rejects")
			testcopy.Equal(t, db.Query("SELECT id FROM t"), nil)

			job.MaxRejects++
			report := copyOnce()
			testcopy.Ended(t, report, engine.ExitDone)
			testcopy.Equal(t, db.Query("SELECT id, n FROM t ORDER BY id"), good)
			if table := report.Targets[0].Tables[0]; table.Read != 6000 || table.Rejected != int64(len(bad)) || table.Loaded != int64(len(good)) {
				t.Errorf("the report has %+v", table)
			}
			for _, reject := range r.Rejects() {
				value, isText := reject.Values["n"].(string)
				if !isText {
					value = null
				}
				if bad[reject.Place] != value || (reject.Target == "") != (value == "five") || strings.Contains(reject.Reason, "CHECK") != (value == "-5") {
					t.Errorf("got %+v for the value %q", reject, bad[reject.Place])
				}
				delete(bad, reject.Place)
			}
			if len(bad) > 0 {
				t.Errorf("these are not among the rejects: %q", bad)
			}
		})
	}
}

func nulls(rows int) *testcopy.Table {
	table := testcopy.Numbered("t", 0, rows)
	for _, row := range table.Rows {
		row[1] = null
	}
	return table
}

func strict(rows int) *testcopy.Table {
	table := testcopy.Numbered("t", 100, rows)
	table.Columns[1].NotNull = true
	return table
}

func TestRejectsAreCountedForEachTarget(t *testing.T) {
	r := testcopy.New(t)
	r.Add("from", nulls(3))
	r.Add("lax")
	r.Add("strict", strict(0))
	at := r.Node("lax=mem://lax", "strict=mem://strict")
	report := r.Must(engine.Job{Source: "mem://from", Targets: []string{at + "lax", "null:", at + "strict"}, MaxRejects: 3})
	var rejected []int64
	for _, target := range report.Targets {
		rejected = append(rejected, target.Tables[0].Rejected)
	}
	if !slices.Equal(rejected, []int64{0, 0, 3}) || r.Rejects()[0].Target != at+"strict" {
		t.Errorf("rejected %v rows, such as %+v", rejected, r.Rejects())
	}
}

func TestRejectingEveryRowDoesNotEmptyATable(t *testing.T) {
	r := testcopy.New(t)
	r.Add("from", nulls(3))
	to := r.Add("to", strict(2))
	r.Refused(engine.Job{Source: "mem://from", Targets: []string{"mem://to"}, Mode: connectors.Replace, MaxRejects: 9}, engine.ExitFailed, "--allow-empty")
	testcopy.Equal(t, to.Table("t").Rows, strict(2).Rows)
}

type fullDisk struct{ engine.Rejects }

func (fullDisk) Add(connectors.Reject) error { return errors.New("no space left") }

func TestARejectThatCannotBeKeptStopsTheCopy(t *testing.T) {
	for _, casts := range [][]string{nil, {"label=date"}} {
		r, from := testcopy.New(t), testcopy.Numbered("t", 0, 3)
		from.Rows[1][1] = null
		r.Add("from", from)
		to := r.Add("to", strict(0))
		r.Engine.Rejects = fullDisk{}
		r.Refused(engine.Job{Source: "mem://from", Targets: []string{"mem://to"}, Cast: casts, MaxRejects: 9}, engine.ExitFailed, "no space left")
		testcopy.Equal(t, to.Table("t").Rows, nil)
	}
}
