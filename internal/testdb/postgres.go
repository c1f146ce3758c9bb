package testdb

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"
)

var postgres = &system{
	scheme: "postgres", admin: "postgres", adminDatabase: "postgres", halt: syscall.SIGQUIT, run: runPostgres,
	newDatabase: func(name, password string) []string {
		return []string{
			fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD '%s'", name, password),
			fmt.Sprintf("CREATE DATABASE %s OWNER %[1]s", name),
		}
	},
}

const postgresFolders = "/usr/lib/postgresql/*/bin"

// StartPostgres starts an empty PostgreSQL server.
func StartPostgres(options Options) (*Server, error) {
	initdb, err := findProgram("initdb", postgresFolders)
	if err != nil {
		return nil, err
	}
	return start(postgres, func(s *Server) (*exec.Cmd, error) {
		if err := os.WriteFile(s.path("password"), []byte(s.password), 0o644); err != nil {
			return nil, err
		}
		args := []string{"-D", s.path("data"), "-h", "127.0.0.1", "-p", s.port, "-k", s.dir}
		if !options.Durable {
			args = append(args, "--fsync=off", "--synchronous_commit=off", "--full_page_writes=off", "--shared_buffers=32MB")
		}
		server := s.command(filepath.Join(filepath.Dir(initdb), "postgres"), append(args, options.Args...)...)
		return server, runToEnd(s.command(initdb, "-D", s.path("data"), "-U", s.admin, "--pwfile", s.path("password"),
			"--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync"))
	})
}

func runPostgres(url, sql string) ([][]string, error) {
	ctx := context.Background()
	conn, err := pgconn.Connect(ctx, url)
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	var rows [][]string
	results := conn.Exec(ctx, sql)
	for results.NextResult() {
		for result := results.ResultReader(); result.NextRow(); {
			rows = append(rows, texts(result.Values()))
		}
	}
	return rows, results.Close()
}
