package testdb

import (
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func TestMain(m *testing.M) { Main(m) }

func TestEachSystemAnswersInText(t *testing.T) {
	for _, db := range []*DB{Postgres(t), MariaDB(t), SQLite(t, filepath.Join(t.TempDir(), "a.db"))} {
		db.Exec("CREATE TABLE t (n int, s text); INSERT INTO t VALUES (1, ''), (2, NULL), (3, 'é');")
		want := [][]string{{"1", ""}, {"2", "NULL"}, {"3", "é"}}
		if got := db.Query("SELECT * FROM t ORDER BY n"); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %q", db.URL, got)
		}
		if _, err := db.run(db.URL, "SELECT 1; SELECT * FROM missing"); err == nil {
			t.Errorf("%s: a later statement failed unseen", db.URL)
		}
	}
}

func TestOwnersAreOrdinaryUsers(t *testing.T) {
	for _, db := range []*DB{Postgres(t), MariaDB(t)} {
		if _, err := db.run(db.URL, "CREATE USER someone"); err == nil {
			t.Errorf("%s made a user", db.URL)
		}
		db.Admin().Exec("CREATE USER someone; DROP USER someone")
	}
}

func TestMissingProgramNamesTheWayOut(t *testing.T) {
	if _, err := findProgram("no-such-server", t.TempDir()); err == nil || !strings.Contains(err.Error(), "scripts/test") {
		t.Errorf("got %v", err)
	}
}
