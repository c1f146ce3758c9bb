package testdb

import (
	"net/url"
	"os"
	"sync"
	"testing"
)

const null = "NULL"

// DB is a database of one test. Each call uses a connection of its own.
type DB struct {
	// URL names the database as an endpoint.
	URL string

	t      testing.TB
	run    func(url, sql string) ([][]string, error)
	server *Server
}

// Exec runs statements, and fails the test on an error.
func (db *DB) Exec(sql string) {
	db.t.Helper()
	db.Query(sql)
}

// Try runs statements, and returns their error.
func (db *DB) Try(sql string) error {
	_, err := db.run(db.URL, sql)
	return err
}

// Query runs statements, and returns their rows in the database's own text,
// with NULL as "NULL".
func (db *DB) Query(sql string) [][]string {
	db.t.Helper()
	rows, err := db.run(db.URL, sql)
	if err != nil {
		db.t.Fatalf("%v\nin: %.500s", err, sql)
	}
	return rows
}

// Admin returns the same database of a server, as the superuser.
func (db *DB) Admin() *DB {
	at, _ := url.Parse(db.URL) // made by Server.login
	return &DB{URL: db.server.URL(at.Path[1:]), t: db.t, run: db.run, server: db.server}
}

// Database returns a fresh database, owned by an ordinary user.
func (s *Server) Database(t testing.TB) *DB {
	t.Helper()
	login, err := s.NewDatabase()
	if err != nil {
		t.Fatal(err)
	}
	return &DB{URL: login, t: t, run: s.run, server: s}
}

// shared is a server that starts when a test first asks for it.
type shared struct {
	once   sync.Once
	server *Server
	err    error
}

var sharedPostgres, sharedMariaDB shared

func (s *shared) database(t testing.TB, start func(Options) (*Server, error), args ...string) *DB {
	t.Helper()
	s.once.Do(func() { s.server, s.err = start(Options{Args: args}) })
	if s.err != nil {
		t.Fatal(s.err)
	}
	return s.server.Database(t)
}

// Postgres returns a fresh database on the shared PostgreSQL server.
func Postgres(t testing.TB) *DB {
	t.Helper()
	return sharedPostgres.database(t, StartPostgres)
}

// MariaDB returns a fresh database on the shared MariaDB server, which takes
// values of up to 256 MiB.
func MariaDB(t testing.TB) *DB {
	t.Helper()
	return sharedMariaDB.database(t, StartMariaDB, "--max-allowed-packet=256M")
}

// SQLite returns the database in a file, which its first statement makes.
func SQLite(t testing.TB, path string) *DB { return &DB{URL: path, t: t, run: runSQLite} }

// Main runs the tests, stops the shared servers and exits. TestMain calls it.
func Main(m *testing.M) {
	status := m.Run()
	for _, server := range []*Server{sharedPostgres.server, sharedMariaDB.server} {
		if server != nil {
			server.Stop()
		}
	}
	os.Exit(status)
}

func texts(values [][]byte) []string {
	row := make([]string, len(values))
	for i, value := range values {
		if row[i] = null; value != nil {
			row[i] = string(value)
		}
	}
	return row
}
