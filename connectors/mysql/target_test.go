package mysql

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/internal/testdb"
)

func ids(t *testing.T, name string, values ...string) *data {
	var rows [][]string
	for _, v := range values {
		rows = append(rows, []string{v})
	}
	return textData(t, name, "id", rows...)
}

func TestNothingShowsUntilPublish(t *testing.T) {
	for name, c := range map[string]struct {
		setUp   string
		loaders int
	}{
		"swapped":    {"CREATE TABLE t (id int PRIMARY KEY)", roomy.Lanes},
		"MyISAM":     {"CREATE TABLE t (id int PRIMARY KEY) ENGINE = MyISAM", roomy.Lanes},
		"in place":   {"CREATE TABLE t (id int PRIMARY KEY); CREATE TRIGGER kept BEFORE UPDATE ON t FOR EACH ROW SET NEW.id = 0", 1},
		"few grants": {"CREATE TABLE t (id int PRIMARY KEY); REVOKE TRIGGER ON `DB%`.* FROM DB", 1},
	} {
		t.Run(name, func(t *testing.T) {
			db := testdb.MariaDB(t)
			db.Admin().Exec(strings.ReplaceAll(c.setUp, "DB", databaseOf(db)))
			db.Exec("INSERT INTO t VALUES (9); CREATE VIEW v AS SELECT * FROM t")
			triggers := db.Query("SHOW TRIGGERS")
			for _, publish := range []bool{false, true} {
				l := must(prepare(t, db.URL, how{replace: true}, ids(t, "t", "1", "9"), ids(t, "fresh", "1")))
				wantEqual(t, l.Loaders, c.loaders)
				wantEqual(t, l.fill(t.Context()), nil)
				wantRows(t, db, "SELECT * FROM v; SHOW TABLES LIKE 'fresh'", "9")
				want := "9\nt\nv"
				if publish {
					want = "1\n9\nfresh\nt\nv"
					wantEqual(t, l.Publish(t.Context()), nil)
				}
				wantEqual(t, l.Close(), nil)
				wantRows(t, db, "SELECT * FROM v ORDER BY id; SHOW TABLES", want)
			}
			wantEqual(t, db.Query("SHOW TRIGGERS"), triggers)
		})
	}
}

func TestAppendNeedsTransactions(t *testing.T) {
	db := testdb.MariaDB(t)
	db.Exec("CREATE TABLE t (id int) ENGINE = MyISAM")
	wantError(t, load(t, db, how{}, ids(t, "t", "1")), "ENGINE = InnoDB")
}

func TestForeignKeysHoldAndNeverCascade(t *testing.T) {
	db := testdb.MariaDB(t)
	db.Exec("CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE child (id int, FOREIGN KEY (id) REFERENCES parent (id) ON DELETE CASCADE);" +
		"INSERT INTO parent VALUES (1); INSERT INTO child VALUES (1), (NULL)")
	const both = "SELECT GROUP_CONCAT(id ORDER BY id) FROM parent; SELECT GROUP_CONCAT(id ORDER BY id) FROM child"
	wantError(t, load(t, db, how{replace: true}, ids(t, "parent", "2")), `id = "1"`)
	wantError(t, load(t, db, how{}, ids(t, "child", "7")), "foreign key")
	mustLoad(t, db, how{replace: true}, ids(t, "parent", "1", "2"))
	wantRows(t, db, both, "1,2\n1")
	mustLoad(t, db, how{}, ids(t, "child", "3"), ids(t, "parent", "3"))
	wantRows(t, db, both, "1,2,3\n1,3")
}

func TestAHiddenForeignKeyUndoesASwap(t *testing.T) {
	db, other := testdb.MariaDB(t), testdb.MariaDB(t)
	db.Exec("CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent VALUES (1)")
	other.Admin().Exec("CREATE TABLE child (id int, FOREIGN KEY (id) REFERENCES " + databaseOf(db) + ".parent (id)); INSERT INTO child VALUES (1)")
	wantError(t, load(t, db, how{replace: true}, ids(t, "parent", "2")), "cannot see")
	other.Exec("INSERT INTO child VALUES (1)")
	wantRows(t, db, "SELECT * FROM parent; SHOW TABLES", "1\nparent")
}

func TestRepeatedKeysAreNeverSkipped(t *testing.T) {
	db := testdb.MariaDB(t)
	db.Exec("CREATE TABLE t (id varchar(9) COLLATE utf8mb4_general_ci PRIMARY KEY); INSERT INTO t VALUES ('old')")
	for _, method := range methodsOf(t, db) {
		for _, replace := range []bool{false, true} {
			wantError(t, load(t, db, how{method, replace}, ids(t, "t", "sluice", "SLUICE")), "SLUICE")
			wantRows(t, db, "SELECT * FROM t; SHOW TABLES", "old\nt")
		}
	}
}

func TestAutoIncrementKeepsZeroAndItsCounter(t *testing.T) {
	db := testdb.MariaDB(t)
	db.Exec("CREATE TABLE t (id int AUTO_INCREMENT PRIMARY KEY, needed int NOT NULL, given int NOT NULL DEFAULT 3, twice int AS (2 * needed)) AUTO_INCREMENT = 50")
	for _, method := range methodsOf(t, db) {
		mustLoad(t, db, how{method, true}, textData(t, "t", "twice needed id", []string{"2", "1", "5"}, []string{"4", "2", "0"}))
		wantRows(t, db, "SELECT * FROM t ORDER BY id", "0|2|3|4\n5|1|3|2")
	}
	wantRows(t, db, "INSERT INTO t (needed) VALUES (1); SELECT MAX(id) FROM t", "50")
	l := must(prepare(t, db.URL, how{}, ids(t, "t")))
	defer l.Close()
	for _, c := range l.loads[0].Existing.Columns {
		wantEqual(t, c.Required, c.Name == "needed")
	}
}

func TestOneCopyAtATimeAndAKilledOneIsCleared(t *testing.T) {
	db := testdb.MariaDB(t)
	first := must(prepare(t, db.URL, how{}, ids(t, "t", "1")))
	wantError(t, load(t, db, how{}, ids(t, "t", "2")), "another copy")
	wantEqual(t, first.fill(t.Context()), nil)
	first.Target.(*target).control.close()
	mustLoad(t, db, how{}, ids(t, "t", "3"))
	wantError(t, first.Publish(t.Context()), "lost")
	wantEqual(t, first.Close(), nil)
	wantRows(t, db, "SELECT * FROM t; SHOW TABLES", "3\nt")
}

// cancelling ends its context while the loader waits for a batch.
type cancelling context.CancelFunc

func (cancel cancelling) Next(ctx context.Context) (*codec.Batch, error) {
	cancel()
	return nil, ctx.Err()
}

func TestAStoppedCopyLeavesNoSchema(t *testing.T) {
	db := testdb.MariaDB(t)
	d := ids(t, "t")
	d.Name.Schema = databaseOf(db) + "new"
	l := must(prepare(t, db.URL, how{}, d))
	ctx, cancel := context.WithCancel(t.Context())
	_, err := must(l.Loader(ctx)).Load(ctx, 0, cancelling(cancel))
	wantEqual(t, err, context.Canceled)
	wantEqual(t, l.Close(), nil)
	wantRows(t, db, "SHOW DATABASES LIKE '%new'", "")
	mustLoad(t, db, how{}, d)
	wantRows(t, db, "SHOW TABLES FROM "+d.Name.Schema, "t")
}

func TestNamesThatCannotWorkAreUsageErrors(t *testing.T) {
	db := testdb.MariaDB(t)
	db.Exec("CREATE VIEW v AS SELECT 1 id")
	for _, name := range []string{strings.Repeat("n", 65), "space ", "v"} {
		err := load(t, db, how{}, ids(t, name))
		wantError(t, err, "--into")
		wantEqual(t, errors.Is(err, connectors.ErrUsage), true)
	}
	mustLoad(t, db, how{}, ids(t, strings.Repeat("n", 62)+"`'"))
}

func TestHugeValuesAndThePacketLimit(t *testing.T) {
	db := testdb.MariaDB(t)
	var rows [][]string
	// One of these rows is exactly a full packet.
	for i, size := range []int{3, copiedBytes + 1, readBytes + 1, fullPacket - 8, fullPacket + 99, 3} {
		rows = append(rows, []string{fmt.Sprint(i), strings.Repeat("a\t\\é", size/5) + strings.Repeat("z", size%5)})
	}
	d := textData(t, "t", "id v", rows...)
	check := func(method string) {
		mustLoad(t, db, how{method, true}, d)
		wantEqual(t, read(t, db, "t")[0].texts(), rows)
	}
	methodsOf(t, db)
	check(methodInsert)
	setGlobal(t, db, "max_allowed_packet", "1048576")
	check("")
	setGlobal(t, db, "local_infile", "0")
	wantError(t, load(t, db, how{method: methodLoadData}, d), "local_infile")
	if _, ok := errors.AsType[*codec.ValueError](load(t, db, how{replace: true}, d)); !ok {
		t.Error("a value beyond max_allowed_packet was not refused as a value")
	}
}

func TestMethodFollowsTheServer(t *testing.T) {
	for s, want := range map[server]string{{bulk: true}: methodBulk, {localInfile: true}: methodLoadData, {}: methodInsert} {
		wantEqual(t, must(s.chooseMethod("")), want)
	}
	_, err := server{localInfile: true}.chooseMethod(methodBulk)
	wantEqual(t, errors.Is(err, connectors.ErrUsage), true)
}

func (cancelling) Ledger() *connectors.Entry { return nil }
