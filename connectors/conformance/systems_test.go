package conformance

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/connectors/mysql"
	"github.com/penstock/penstock/connectors/postgres"
	"github.com/penstock/penstock/engine"
	"github.com/penstock/penstock/flowctl"
	"github.com/penstock/penstock/internal/testcopy"
	"github.com/penstock/penstock/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

// store is an empty instance of a system.
type store struct {
	// url is a database, or a folder in which path names the files.
	url, path string
	// objects lists all that it holds, hidden or not, by the system's own means.
	objects func() []string
	// db is nil for a folder.
	db *testdb.DB
}

type system struct {
	name    string
	methods []string
	// typed says that its tables keep their types and keys.
	typed bool
	open  func(t *testing.T) store
}

var systems = []system{
	{"postgres", postgres.Driver.Methods, true, func(t *testing.T) store {
		return database(testdb.Postgres(t), "SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace ORDER BY 1")
	}},
	{"mariadb", mysql.Driver.Methods, true, func(t *testing.T) store { return database(testdb.MariaDB(t), "SHOW TABLES") }},
	{"sqlite", nil, true, func(t *testing.T) store {
		dir := t.TempDir()
		db := testdb.SQLite(t, filepath.Join(dir, "test.db"))
		return store{db: db, url: db.URL, objects: func() []string {
			if names := files(t, dir); !slices.Equal(names, []string{"test.db"}) {
				return names
			}
			return slices.Concat(db.Query("SELECT name FROM sqlite_schema ORDER BY 1")...)
		}}
	}},
	{"csv", nil, false, folder(".csv")},
	{"csv.zst", nil, false, folder(".csv.zst")},
	{"tsv.gz", nil, false, folder(".tsv.gz")},
}

func database(db *testdb.DB, listing string) store {
	return store{db: db, url: db.URL, objects: func() []string { return slices.Concat(db.Query(listing)...) }}
}

func folder(ending string) func(*testing.T) store {
	return func(t *testing.T) store {
		dir := t.TempDir()
		return store{url: dir, path: "/{table}" + ending, objects: func() []string { return files(t, dir) }}
	}
}

func files(t *testing.T, dir string) (names []string) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// subject is one store, as one test reaches it.
type subject struct {
	*testcopy.Rig
	system
	store
	t      *testing.T
	method string
}

// eachSubject runs a test on every system: with each load path, and behind a node.
func eachSubject(t *testing.T, test func(t *testing.T, s subject)) { each(t, systems, test) }

func each(t *testing.T, systems []system, test func(t *testing.T, s subject)) {
	for _, system := range systems {
		for _, way := range slices.Concat([]string{"default", "node"}, system.methods[min(1, len(system.methods)):]) {
			t.Run(system.name+"/"+way, func(t *testing.T) {
				buffers := flowctl.Outstanding()
				t.Cleanup(func() {
					if leaked := flowctl.Outstanding() - buffers; leaked != 0 {
						t.Errorf("%d pooled buffers were not put back", leaked)
					}
				})
				s := subject{Rig: testcopy.New(t), system: system, store: system.open(t), t: t}
				if !s.allows(way) {
					t.Skipf("this server does not allow --method %s", way)
				} else if way == "node" {
					s.url = s.Node("it="+s.url) + "it"
				} else if way != "default" {
					s.method = way
				}
				test(t, s)
			})
		}
	}
}

// allows is false for the load paths that MySQL lacks, or has off by default.
func (s subject) allows(method string) bool {
	needs := map[string]string{"load-data": "@@local_infile", "bulk": "@@version LIKE '%MariaDB%'"}[method]
	return s.name != "mariadb" || needs == "" || s.db.Query("SELECT " + needs)[0][0] == "1"
}

// loadJob copies tables into the store.
func (s subject) loadJob(mode connectors.Mode, tables ...*testcopy.Table) (engine.Job, *testcopy.Memory) {
	return engine.Job{Source: "mem://from", Targets: []string{s.url + s.path}, Mode: mode, Method: s.method}, s.Add("from", tables...)
}

func (s subject) load(mode connectors.Mode, tables ...*testcopy.Table) {
	s.t.Helper()
	job, _ := s.loadJob(mode, tables...)
	s.Must(job)
}

func (s subject) readJob(table, target string) engine.Job {
	return engine.Job{Source: s.url + strings.ReplaceAll(s.path, "{table}", table), Targets: []string{target}, Tables: []string{table}}
}

// holds checks that the store's table reads back as want, in want's own types.
func (s subject) holds(want *testcopy.Table) {
	s.t.Helper()
	back := s.Add("back", want.Emptied())
	s.Must(s.readJob(want.Name.Name, "mem://back"))
	testcopy.Equal(s.t, back.Table(want.Name.Name).Sorted(), want.Sorted())
}
