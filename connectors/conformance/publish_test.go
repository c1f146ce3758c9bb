package conformance

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/engine"
	"github.com/penstock/penstock/internal/testcopy"
)

func TestModes(t *testing.T) {
	eachSubject(t, func(t *testing.T, s subject) {
		s.load(connectors.Append, testcopy.Numbered("t", 0, 0))
		s.holds(testcopy.Numbered("t", 0, 0))
		s.load(connectors.Create, testcopy.Numbered("t", 0, 10))
		job, _ := s.loadJob(connectors.Create, testcopy.Numbered("t", 10, 5))
		s.Refused(job, engine.ExitFailed, "already holds rows", "--mode")
		s.load(connectors.Append, testcopy.Numbered("t", 10, 5))
		s.holds(testcopy.Numbered("t", 0, 15))
		s.load(connectors.Replace, testcopy.Numbered("t", 12, 2500))
		s.holds(testcopy.Numbered("t", 12, 2500))

		job, _ = s.loadJob(connectors.Replace, testcopy.Numbered("t", 0, 0))
		s.Refused(job, engine.ExitFailed, "--allow-empty")
		job.AllowEmpty = true
		s.Must(job)
		s.holds(testcopy.Numbered("t", 0, 0))
	})
}

func TestManyTablesInOneCopy(t *testing.T) {
	tables := []*testcopy.Table{
		testcopy.Numbered("a", 0, 9000), testcopy.Numbered("b", 0, 0), testcopy.Numbered("c", 5, 1), testcopy.Numbered("d", 0, 7000),
	}
	eachSubject(t, func(t *testing.T, s subject) {
		job, _ := s.loadJob(connectors.Create, tables...)
		job.Parallel = 3
		s.Must(job)
		for _, table := range tables {
			s.holds(table)
		}
	})
}

func TestATriggerMayNotAddRowsToAnotherTableOfTheCopy(t *testing.T) {
	const insert = "INSERT INTO b VALUES (new.id + 100, 'logged');"
	triggers := map[string]string{
		"postgres": "CREATE VIEW v AS SELECT * FROM b; CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN " + insert + " RETURN new; END$$;" +
			"CREATE TRIGGER x AFTER INSERT ON a FOR EACH ROW EXECUTE FUNCTION f()",
		"mariadb": "CREATE TRIGGER x AFTER INSERT ON a FOR EACH ROW " + insert,
		"sqlite":  "CREATE TRIGGER x AFTER INSERT ON a BEGIN " + insert + " END",
	}
	tables := []*testcopy.Table{testcopy.Numbered("a", 0, 2), testcopy.Numbered("b", 0, 2)}
	eachTyped(t, func(t *testing.T, s subject) {
		s.load(connectors.Create, tables...)
		s.db.Exec(triggers[s.name])
		job, _ := s.loadJob(connectors.Replace, tables...)
		s.Refused(job, engine.ExitFailed, "table b would hold 4 rows", "trigger")
		s.holds(tables[1])
	})
}

// atRow returns a hook that calls do once, when that many rows have been read.
func atRow(row int64, do func() error) func(context.Context, testcopy.Step) error {
	var rows atomic.Int64
	return func(context.Context, testcopy.Step) error {
		if rows.Add(1) == row {
			return do()
		}
		return nil
	}
}

func TestACopyThatStopsChangesNothing(t *testing.T) {
	old := testcopy.Numbered("old", 0, 10)
	eachSubject(t, func(t *testing.T, s subject) {
		stop := func(mode connectors.Mode) {
			t.Helper()
			before := s.objects()
			job, source := s.loadJob(mode, testcopy.Numbered("new", 0, 3000), testcopy.Numbered("old", 10, 9000))
			source.Hook = atRow(11_000, func() error { return errors.New("the disk fell out") })
			s.Refused(job, engine.ExitFailed, "the disk fell out")

			ctx, interrupt := context.WithCancel(t.Context())
			source.Hook = atRow(11_000, func() error { interrupt(); return nil })
			testcopy.Ended(t, s.Copy(ctx, job, nil), engine.ExitFailed, "interrupted")
			if after := s.objects(); !slices.Equal(after, before) {
				t.Fatalf("%s left %q, where there was %q", mode, after, before)
			}
		}
		stop(connectors.Create)
		s.load(connectors.Create, old)
		stop(connectors.Replace)
		stop(connectors.Append)
		s.holds(old)
	})
}

func TestASecondCopyIsKeptOutAndSeesOnlyOldRows(t *testing.T) {
	old, fresh := testcopy.Numbered("t", 0, 10), testcopy.Numbered("t", 100, 3000)
	eachSubject(t, func(t *testing.T, s subject) {
		s.load(connectors.Create, old)
		second := engine.Job{Source: "mem://second", Targets: []string{s.url + s.path}, Mode: connectors.Replace}
		s.Add("second", testcopy.Numbered("t", 50, 1))
		job, source := s.loadJob(connectors.Replace, fresh)
		halfway, goOn := make(chan struct{}), make(chan struct{})
		source.Hook = atRow(2500, func() error { close(halfway); <-goOn; return nil })

		var first sync.WaitGroup
		var report engine.Report
		first.Go(func() { report = s.Copy(t.Context(), job, nil) })
		func() {
			defer first.Wait()
			defer close(goOn)
			<-halfway
			s.Refused(second, engine.ExitFailed, "another")
			s.holds(old)
		}()
		testcopy.Ended(t, report, engine.ExitDone)
		s.holds(fresh)
	})
}
