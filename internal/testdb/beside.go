package testdb

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// beside starts a server that takes the logins of db's, and returns db as reached through it.
func (db *DB) beside(setUp func(*Server) (*exec.Cmd, error)) *DB {
	db.t.Helper()
	s, err := start(postgres, func(s *Server) (*exec.Cmd, error) {
		s.password = db.server.password
		return setUp(s)
	})
	if err != nil {
		db.t.Fatal(err)
	}
	db.t.Cleanup(s.Stop)
	at, _ := url.Parse(db.URL) // made by Server.login
	at.Host = "127.0.0.1:" + s.port
	return &DB{URL: at.String(), t: db.t, run: db.run, server: s}
}

// PostgresWithStandby returns a database of a server of its own, and the same on a
// standby that cancels at once any query which is in the way of recovery.
func PostgresWithStandby(t testing.TB) (primary, standby *DB) {
	server, err := StartPostgres(Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	primary = server.Database(t)
	return primary, primary.beside(func(s *Server) (*exec.Cmd, error) {
		initdb, _ := findProgram("initdb", postgresFolders) // as it just was
		program := func(name string) string { return filepath.Join(filepath.Dir(initdb), name) }
		return s.command(program("postgres"), "-D", s.path("data"), "-h", "127.0.0.1", "-p", s.port, "-k", s.dir, "--fsync=off", "--max_standby_streaming_delay=0"),
			runToEnd(s.command(program("pg_basebackup"), "-d", server.URL(""), "-D", s.path("data"), "-R", "-c", "fast", "--no-sync"))
	})
}

// Pooled returns a PostgreSQL database behind PgBouncer in transaction mode, with more of its settings.
func (db *DB) Pooled(settings string) *DB {
	if os.Getenv("PENSTOCK_TEST_WITHOUT_POOLER") != "" {
		db.t.Skip("scripts/test cannot install PgBouncer for this user")
	}
	return db.beside(func(s *Server) (*exec.Cmd, error) {
		program, err := findProgram("pgbouncer", "/usr/sbin")
		if err != nil {
			return nil, err
		}
		at, _ := url.Parse(db.URL)
		password, _ := at.User.Password()
		config := fmt.Sprintf("[databases]\n* = host=127.0.0.1 port=%s\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = %s\nunix_socket_dir =\n"+
			"auth_type = plain\nauth_file = users\npool_mode = transaction\n%s\n", db.server.port, s.port, settings)
		users := fmt.Sprintf("%q %q\n%q %q\n", s.admin, s.password, at.User.Username(), password)
		if err := os.WriteFile(s.path("users"), []byte(users), 0o644); err != nil {
			return nil, err
		}
		return s.command(program, s.path("config")), os.WriteFile(s.path("config"), []byte(config), 0o644)
	})
}
