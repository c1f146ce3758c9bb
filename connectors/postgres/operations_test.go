package postgres_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/engine"
	"github.com/penstock/penstock/internal/testcopy"
	"github.com/penstock/penstock/internal/testdb"
)

func TestAPoolerIsRefusedAndKeepsNothingOfOurs(t *testing.T) {
	const ours = "intervalstyle,extra_float_digits,bytea_output,lc_monetary,xmloption,array_nulls,row_security,default_transaction_isolation," +
		"statement_timeout,idle_in_transaction_session_timeout,lock_timeout,tcp_keepalives_idle,tcp_keepalives_interval,tcp_keepalives_count"
	for _, settings := range []string{"", "ignore_startup_parameters = " + ours} {
		p := newPair(t, newRows, "")
		pooled := p.from.Pooled(settings)
		p.Refused(testcopy.Job(pooled.URL, p.to.URL), engine.ExitFailed, "connect directly")
		p.Refused(testcopy.Job("gen:narrow?rows=1", pooled.URL), engine.ExitFailed, "connect directly")
		testcopy.Equal(t, pooled.Query("SELECT count(*) FROM pg_settings WHERE source = 'session' AND name <> 'application_name' AND name !~* 'encoding|style|zone|conforming'; "+
			"SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"), [][]string{{"0"}, {"0"}})
	}
}

func TestAStandbyThatCancelsAReadIsReadAgain(t *testing.T) {
	primary, standby := testdb.PostgresWithStandby(t)
	primary.Exec(bigTable)
	for standby.Try("SELECT FROM a LIMIT 0") != nil {
		time.Sleep(20 * time.Millisecond)
	}
	for _, retryFor := range []time.Duration{0, time.Minute} {
		r := testcopy.New(t)
		conflict := sync.OnceFunc(func() {
			primary.Exec("BEGIN; LOCK a; UPDATE a SET id = id WHERE id = 1; COMMIT")
			const reading = "SELECT FROM pg_locks WHERE relation = 'a'::regclass AND mode = 'AccessShareLock'"
			for len(standby.Query(reading)) > 0 {
				time.Sleep(20 * time.Millisecond)
			}
		})
		to := r.Add("to")
		r.Memory, to.Hook = engine.LeastMemory, func(context.Context, testcopy.Step) error {
			go conflict()
			time.Sleep(50 * time.Millisecond)
			return nil
		}
		report := r.Copy(t.Context(), engine.Job{Source: standby.URL, Targets: []string{"mem://to"}, RetryFor: &engine.Duration{Duration: retryFor}}, nil)
		if conflict(); retryFor == 0 {
			testcopy.Ended(t, report, engine.ExitFailed, "hot_standby_feedback")
		} else if !report.OK || len(report.Retries) == 0 || len(to.Table("a").Rows) != 100_000 {
			t.Errorf("got %+v", report)
		}
	}
}

func TestALockThatOutlastsTheRetriesLeavesTheOldRowsAndTheWork(t *testing.T) {
	p := newPair(t, newRows, oldRows)
	holder, err := pgconn.Connect(t.Context(), p.to.URL)
	if err == nil {
		err = holder.Exec(t.Context(), "BEGIN; SELECT FROM t").Close()
	}
	if err != nil {
		t.Fatal(err)
	}
	p.job.Mode, p.job.RetryFor = connectors.Replace, &engine.Duration{Duration: time.Second}
	if notes := p.Refused(p.job, engine.ExitFailed, "another session holds a lock").Targets[0].Notes; !strings.Contains(strings.Join(notes, ""), "the same command") {
		t.Errorf("notes: %q", notes)
	}
	p.shows("SELECT * FROM t ORDER BY id", "1|old 2|gone")
	if err := holder.Exec(t.Context(), "COMMIT").Close(); err != nil {
		t.Errorf("the other session was ended: %v", err)
	}
	holder.Close(t.Context())
	if kept := p.copy(connectors.Replace).Targets[0].Tables[0].Kept; kept != 2 {
		t.Errorf("it kept %d rows", kept)
	}
	p.shows("SELECT * FROM t ORDER BY id;"+objects, "1|new 3|added t t_pkey")
}

func TestALongKeyIsNotAStall(t *testing.T) {
	p := newPair(t, newRows, `CREATE FUNCTION slow(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(1); RETURN $1; END';
		CREATE TABLE t (id int, v text); CREATE INDEX ON t (slow(id))`)
	p.job.StallTimeout, p.job.RetryFor = &engine.Duration{Duration: 1500 * time.Millisecond}, &engine.Duration{}
	p.copy(connectors.Create)
	p.shows("SELECT count(*) FROM t", "2")
}
