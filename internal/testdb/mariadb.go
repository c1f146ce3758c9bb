package testdb

import (
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"github.com/go-sql-driver/mysql"
)

var mariadb = &system{
	scheme: "mysql", admin: "admin", adminDatabase: "mysql", halt: syscall.SIGKILL, run: runMariaDB,
	// The owner may also make databases whose names start with its own.
	newDatabase: func(name, password string) []string {
		return []string{fmt.Sprintf("CREATE DATABASE %s CHARACTER SET utf8mb4; CREATE USER %[1]s IDENTIFIED BY '%s'; "+
			"GRANT ALL ON `%[1]s%%`.* TO %[1]s", name, password)}
	},
}

// StartMariaDB starts an empty MariaDB server, or in its place the MySQL server
// whose program PENSTOCK_TEST_MYSQLD names.
func StartMariaDB(options Options) (*Server, error) {
	if mysqld := os.Getenv("PENSTOCK_TEST_MYSQLD"); mysqld != "" {
		return startMySQLFamily(options, mysqld, mysqld, []string{"--initialize-insecure"},
			[]string{"--mysqlx=OFF", "--sync-binlog=0", "--performance-schema=OFF", "--log-bin-trust-function-creators"})
	}
	mariadbd, err := findProgram("mariadbd", "/usr/sbin")
	if err != nil {
		return nil, err
	}
	install, err := findProgram("mariadb-install-db", "/usr/bin")
	if err != nil {
		return nil, err
	}
	return startMySQLFamily(options, mariadbd, install, []string{"--skip-test-db"}, []string{"--debug-no-sync", "--innodb-log-file-size=32M"})
}

func startMySQLFamily(options Options, program, install string, installArgs, smallArgs []string) (*Server, error) {
	return start(mariadb, func(s *Server) (*exec.Cmd, error) {
		admin := fmt.Sprintf("CREATE USER %s IDENTIFIED BY '%s';\nGRANT ALL ON *.* TO %[1]s WITH GRANT OPTION;\n", s.admin, s.password)
		if err := os.WriteFile(s.path("admin.sql"), []byte(admin), 0o644); err != nil {
			return nil, err
		}
		// A server that starts deletes the temporary tables in its tmpdir, whoever made them.
		base := []string{"--no-defaults", "--datadir=" + s.path("data"), "--tmpdir=" + s.dir, "--skip-name-resolve"}
		small := append(smallArgs, "--innodb-flush-log-at-trx-commit=0", "--innodb-doublewrite=0", "--innodb-buffer-pool-size=64M")
		args := []string{"--bind-address=127.0.0.1", "--port=" + s.port, "--socket=" + s.path("socket"),
			"--init-file=" + s.path("admin.sql")}
		if !options.Durable {
			args = append(args, small...)
		}
		server := s.command(program, slices.Concat(base, args, options.Args)...)
		return server, runToEnd(s.command(install, slices.Concat(base, small, installArgs)...))
	})
}

func runMariaDB(login, statements string) ([][]string, error) {
	at, err := url.Parse(login)
	if err != nil {
		return nil, err
	}
	config := mysql.NewConfig()
	config.Net, config.Addr, config.DBName, config.User = "tcp", at.Host, at.Path[1:], at.User.Username()
	config.Passwd, _ = at.User.Password()
	config.MultiStatements = true
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	db := sql.OpenDB(connector)
	defer db.Close()
	results, err := db.Query(statements)
	if err != nil {
		return nil, err
	}
	defer results.Close()
	var rows [][]string
	for more := true; more; more = results.NextResultSet() {
		names, err := results.Columns()
		if err != nil {
			return nil, err
		}
		values, places := make([][]byte, len(names)), make([]any, len(names))
		for i := range values {
			places[i] = &values[i]
		}
		for results.Next() {
			if err := results.Scan(places...); err != nil {
				return nil, err
			}
			rows = append(rows, texts(values))
		}
	}
	return rows, results.Err()
}
