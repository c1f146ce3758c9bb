package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/flowctl"
	"github.com/penstock/penstock/internal/testdb"
)

func TestListingAndDescription(t *testing.T) {
	db := testdb.MariaDB(t)
	db.Exec("CREATE TABLE `a``b` (x int, y int NOT NULL, hidden int INVISIBLE DEFAULT 7, twice int AS (2 * y), PRIMARY KEY (y, x));" +
		"INSERT INTO `a``b` (x, y) VALUES (1, 2); CREATE VIEW v AS SELECT COUNT(*) n, AVG(x) mean, NULL nothing, 'a' word FROM `a``b`")
	source, snapshot := snapshotOf(t, Driver, db.URL, 1, "a`b", "v")
	schema := databaseOf(db)
	wantEqual(t, must(source.List(t.Context())), connectors.Listing{
		DefaultSchema: schema, Tables: []connectors.TableName{{Schema: schema, Name: "a`b"}}, Others: []connectors.TableName{{Schema: schema, Name: "v"}},
	})
	tables := must(readAll(t, source, snapshot))
	wantEqual(t, tables[0].PrimaryKey, []int{1, 0})
	wantEqual(t, tables[0].texts(), [][]string{{"1", "2", "7", "4"}})
	wantEqual(t, tables[1].texts(), [][]string{{"1", "1.0000", "NULL", "a"}})
}

func TestChunksHoldEachRowOnceInOrder(t *testing.T) {
	db := testdb.MariaDB(t)
	for i, key := range []struct{ declared, value string }{
		{"bigint", "CASE n WHEN 0 THEN -9223372036854775808 WHEN 2999 THEN 9223372036854775807 ELSE n - 1000 END"},
		{"bigint unsigned", "18446744073709551615 - n * n"},
		{"varchar(20) charset latin1", "CONCAT(ELT(n % 3 + 1, 'é''', 'E', 'z'), n)"},
		{"varbinary(32)", "UNHEX(SHA2(n, 256))"},
		{"decimal(30,2)", "100000000000000000000 + n / 100"},
		{"datetime(3)", "'2020-01-01' + INTERVAL n * 1000 MICROSECOND"},
	} {
		name := fmt.Sprint("t", i)
		db.Exec(fmt.Sprintf("CREATE TABLE %s (k %s PRIMARY KEY, n int); INSERT INTO %[1]s SELECT %[3]s, n FROM %s; ANALYZE TABLE %[1]s", name, key.declared, key.value, numbers(3000)))
		opened := must(openSource(t.Context(), must(connectors.ParseEndpoint(db.URL)), roomy)).(*source)
		opened.request.Tables = []connectors.TableName{{Name: name}}
		described := must(opened.describe(t.Context()))
		table := opened.tables[0]
		table.rowBytes = 128 << 10 // for chunks of about 500 rows
		if err := table.findBounds(t.Context(), opened.sessions[0], 2); err != nil || len(table.bounds) < 4 || len(table.bounds) > 20 {
			t.Fatalf("%s: %v, with the bounds %v", key.declared, err, table.bounds)
		}
		var got, want []string
		snapshot := connectors.Snapshot{Tables: described, Chunks: table.chunks(0), Readers: 1}
		for _, row := range must(readAll(t, opened, snapshot))[0].texts() {
			got = append(got, row[1])
		}
		want = slices.Concat(db.Query("SELECT n FROM " + name + " ORDER BY k")...)
		wantEqual(t, got, want)
		_, err := table.selection(connectors.Chunk{From: "0 UNION SELECT 1, 2"})
		wantError(t, err, "has no chunk")
	}
}

func TestReadersShareOneInstant(t *testing.T) {
	db := testdb.MariaDB(t)
	db.Exec("CREATE TABLE a (n int); CREATE TABLE b (n int); INSERT INTO a VALUES (0); INSERT INTO b VALUES (0)")
	writer, done := session(t, db), make(chan error)
	ctx, stop := context.WithCancel(t.Context())
	go func() {
		var err error
		for err == nil || refused(err) {
			if err = writer.exec(ctx, "BEGIN", "UPDATE a SET n = n + 1", "UPDATE b SET n = n + 1", "COMMIT"); err != nil {
				writer.exec(ctx, "ROLLBACK")
			}
		}
		done <- err
	}()
	shared := 0
	for range 30 {
		source, snapshot := snapshotOf(t, Driver, db.URL, 2, "a", "b")
		tables := must(readAll(t, source, snapshot))
		wantEqual(t, tables[0].texts(), tables[1].texts())
		shared += snapshot.Readers - 1
	}
	stop()
	wantEqual(t, <-done, context.Canceled)
	if shared == 0 {
		t.Error("no snapshot had two readers")
	}
}

func TestOneReaderWhereTheLockCannotBeHad(t *testing.T) {
	db := testdb.MariaDB(t)
	db.Exec("CREATE TABLE a (n int); CREATE TABLE b (n int)")
	check := func(cause string) {
		source, snapshot := snapshotOf(t, Driver, db.URL, 2, "a", "b")
		if snapshot.Readers != 1 || len(snapshot.Notes) != 1 || !strings.Contains(snapshot.Notes[0], cause) {
			t.Errorf("got %d readers and the notes %q", snapshot.Readers, snapshot.Notes)
		}
		wantEqual(t, len(must(readAll(t, source, snapshot))[0].texts()), 0)
	}
	wantEqual(t, session(t, db).exec(t.Context(), "BEGIN", "INSERT INTO a VALUES (1)"), nil)
	check("timeout")
	db.Admin().Exec(fmt.Sprintf("REVOKE LOCK TABLES ON `%s%%`.* FROM %[1]s", databaseOf(db)))
	check("denied")
}

func TestTablesWithoutSnapshotsAreLocked(t *testing.T) {
	db := testdb.MariaDB(t)
	db.Exec("CREATE TABLE a (n int) ENGINE = MyISAM; CREATE TABLE b (n int); INSERT INTO a VALUES (1); INSERT INTO b VALUES (1)")
	source, snapshot := snapshotOf(t, Driver, db.URL, 2, "a", "b")
	db.Exec("INSERT INTO b VALUES (2)")
	wantError(t, session(t, db).exec(t.Context(), "SET lock_wait_timeout = 1", "UPDATE a SET n = 2"), "timeout")
	wantEqual(t, len(snapshot.Notes), 1)
	for _, table := range must(readAll(t, source, snapshot)) {
		wantEqual(t, table.texts(), [][]string{{"1"}})
	}
}

func TestBytesThatAreNoCharactersAreRefused(t *testing.T) {
	db := testdb.MariaDB(t)
	db.Exec("CREATE TABLE t (v varchar(5) charset cp1250); INSERT INTO t VALUES ('?'), (_cp1250 X'6181')")
	source, snapshot := snapshotOf(t, Driver, db.URL, 1, "t")
	_, err := readAll(t, source, snapshot)
	wantError(t, err, `column v holds the bytes "a\x81"`)
}

func TestAHeldReaderOutlastsTimeoutsButNotACut(t *testing.T) {
	db := testdb.MariaDB(t)
	db.Exec("CREATE TABLE t (v text); INSERT INTO t SELECT REPEAT('x', 8000) FROM " + numbers(3000))
	readWith := func(hold func()) (rows int, err error) {
		opened, snapshot := snapshotOf(t, Driver, db.URL, 1, "t")
		out := codec.NewBuilder(t.Context(), flowctl.NewBudget(1<<30), snapshot.Tables[0].Types(), 1<<16, func(b *codec.Batch) error {
			if rows == 0 {
				hold()
			}
			rows += b.Rows
			b.Release()
			return nil
		})
		err = must(opened.Reader(t.Context())).Read(t.Context(), snapshot.Chunks[0], out)
		out.Flush()
		opened.Close()
		return rows, err
	}
	setGlobal(t, db, "net_write_timeout", "1")
	setGlobal(t, db, "sql_select_limit", "100")
	wantEqual(t, must(readWith(func() { time.Sleep(1500 * time.Millisecond) })), 3000)
	_, err := readWith(func() {
		db.Exec("KILL " + db.Query("SELECT ID FROM information_schema.PROCESSLIST WHERE INFO LIKE 'SELECT `v`%'")[0][0])
	})
	if err == nil {
		t.Error("a cut connection passed for the end of the table")
	}
}
