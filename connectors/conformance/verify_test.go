package conformance

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/engine"
	"github.com/penstock/penstock/internal/testcopy"
)

func TestEveryTypeVerifiesInEverySystem(t *testing.T) {
	rig := testcopy.New(t)
	for _, from := range clients(t) {
		s := sample{name: "t", rows: 12, key: "id"}
		for i, b := range from.builtins() {
			s.columns = append(s.columns, sampleColumn{name: fmt.Sprint("c", i, " ", b.declared), builtin: b})
		}
		from.create(s)
		targets := []string{t.TempDir() + "/t.csv"}
		for _, to := range clients(t) {
			targets = append(targets, to.url)
		}
		for _, target := range targets {
			job := testcopy.Job(from.url, target)
			rig.Must(job)
			if v := rig.Verify(t.Context(), job); !v.OK {
				t.Errorf("from %s to %s: %+v", from.name, target, v)
			}
			job.Mode, job.Verify = connectors.Replace, "checksum"
			rig.Must(job)
		}
	}
}

func differing(t *testing.T, v engine.Verdict) (found []string) {
	t.Helper()
	if v.Exit != engine.ExitDiffers {
		t.Fatalf("got %+v", v)
	}
	for _, d := range v.Targets[0].Tables[0].Differences {
		found = append(found, fmt.Sprint(d.Key, " ", d.Kind, d.Columns))
	}
	return found
}

func TestVerifyNamesKeysAndColumns(t *testing.T) {
	eachSubject(t, func(t *testing.T, s subject) {
		s.load(connectors.Create, testcopy.Numbered("t", 0, 50_000))
		changed := testcopy.Numbered("t", 1, 50_000)
		changed.Rows[776][1] = "label 0"
		job, _ := s.loadJob("", changed)
		want := []string{"id = 0 extra[]", "id = 777 changed[label]", "id = 50000 missing[]"}
		if got := differing(t, s.Verify(t.Context(), job)); !slices.Equal(got, want) {
			t.Errorf("got %q", got)
		}
		job, _ = s.loadJob("", testcopy.Numbered("t", 0, 50_000), testcopy.Numbered("u", 0, 1))
		v := s.Verify(t.Context(), job)
		if differing(t, v); !v.Targets[0].Tables[0].Equal || v.Targets[0].Tables[1].Lacks != "the table u" || v.LinkBytes > 6000 {
			t.Errorf("got %+v", v)
		}
	})
}

func TestVerifyCountsTwinRowsOfATableWithoutAKey(t *testing.T) {
	eachClient(t, func(t *testing.T, rig *testcopy.Rig, from, to client, job engine.Job) {
		from.db.Exec("CREATE TABLE t (a int, b text); INSERT INTO t VALUES (1, 'x'), (1, 'x'), (2, NULL), (3, 'ab')")
		to.db.Exec("CREATE TABLE t (b varchar(5), a bigint); INSERT INTO t VALUES ('x', 1), ('', 2), ('ab', 3)")
		want := []string{`a = 2, b = "" extra[]`, `a = 1, b = "x" missing[]`, "a = 2, b = NULL missing[]"}
		if got := differing(t, rig.Verify(t.Context(), job)); !slices.Equal(got, want) {
			t.Errorf("got %q", got)
		}
	})
}

func TestAChecksumGatesWhatATriggerChanges(t *testing.T) {
	triggers := map[string]string{
		"postgres": "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN new.label = upper(new.label); RETURN new; END$$;" +
			"CREATE TRIGGER x BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()",
		"mariadb": "CREATE TRIGGER x BEFORE INSERT ON t FOR EACH ROW SET new.label = upper(new.label)",
		"sqlite":  "CREATE TRIGGER x AFTER INSERT ON t BEGIN UPDATE t SET label = upper(label) WHERE id = new.id; END",
	}
	eachTyped(t, func(t *testing.T, s subject) {
		s.load(connectors.Create, testcopy.Numbered("t", 0, 5))
		for first, mode := range []connectors.Mode{connectors.Append, connectors.Upsert, connectors.Replace} {
			job, _ := s.loadJob(mode, testcopy.Numbered("t", 5+3*first, 5))
			job.Verify = "checksum"
			s.Must(job)
		}
		s.db.Exec(triggers[s.name])
		for _, mode := range []connectors.Mode{connectors.Append, connectors.Upsert, connectors.Replace} {
			job, _ := s.loadJob(mode, testcopy.Numbered("t", 100, 5))
			job.Verify = "checksum"
			s.Refused(job, engine.ExitFailed, "table t", "checksum")
		}
		s.holds(testcopy.Numbered("t", 11, 5))
	})
}

func TestARerunFinishesTheFailedTargetAndDoublesNothing(t *testing.T) {
	eachSubject(t, func(t *testing.T, s subject) {
		rows := testcopy.Numbered("t", 0, 3000)
		rows.PrimaryKey = nil
		job, _ := s.loadJob(connectors.Append, rows)
		job.Targets = append(job.Targets, "mem://other")
		s.Add("other").Miscount = 1
		s.Refused(job, engine.ExitPartial)
		if left, err := s.Unfinished(t.Context(), job.Targets[0], false); len(left) != 1 || !left[0].Receipt || left[0].Rows != 3000 {
			t.Errorf("unfinished: %+v, %v", left, err)
		}

		other := s.Add("other")
		s.Add("from", testcopy.Numbered("t", 1, 3000))
		s.Refused(job, engine.ExitFailed, "has changed", "--restart")
		s.Add("from", rows)
		if report := s.Must(job); !report.Targets[0].Tables[0].Earlier || len(other.Table("t").Rows) != 3000 {
			t.Errorf("got %+v", report)
		}
		s.holds(rows)
		if left := strings.Join(s.objects(), " "); strings.Contains(left, connectors.OwnPrefix) {
			t.Errorf("it left %s", left)
		}

		job.RunID, job.Targets = "night", job.Targets[:1]
		s.Must(job)
		s.Add("from", testcopy.Numbered("t", 0, 1))
		s.Must(job)
		rows.Rows = slices.Concat(rows.Rows, rows.Rows)
		s.holds(rows)
	})
}

func TestKeepGoingPublishesTheSoundTablesOnce(t *testing.T) {
	eachTyped(t, func(t *testing.T, s subject) {
		good, bad := testcopy.Numbered("good", 0, 10), testcopy.Numbered("good too", 0, 10)
		good.PrimaryKey, bad.Rows[9][0] = nil, "0"
		job, _ := s.loadJob(connectors.Append, good, bad)
		s.Refused(job, engine.ExitFailed, "good too")
		job.KeepGoing = true
		if target := s.Refused(job, engine.ExitPartial, "good too").Targets[0]; target.Tables[0].Loaded != 10 || target.Tables[1].Error == "" {
			t.Errorf("got %+v", target)
		}
		bad.Rows[9][0] = "9"
		s.Must(job)
		s.holds(good)
		s.holds(bad)
	})
}
