package mysql

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	protocol "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/penstock/penstock/connectors"
)

const (
	connectTimeout  = 20 * time.Second
	lockWaitSeconds = "60"

	// Every setting that could change a value, hide a row or cut a slow copy.
	// The sql_mode lets zero dates through, and keeps 0 in an AUTO_INCREMENT.
	sessionSettings = "SET NAMES utf8mb4, time_zone = '+00:00', " +
		"sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION', sql_notes = 1, " +
		"explicit_defaults_for_timestamp = 1, autocommit = 1, completion_type = 0, unique_checks = 1, foreign_key_checks = 1, " +
		"sql_select_limit = 18446744073709551615, sql_big_selects = 1, sql_safe_updates = 0, sql_auto_is_null = 0, sql_quote_show_create = 1, " +
		"wait_timeout = 2147483, net_read_timeout = 2147483, net_write_timeout = 2147483, " +
		"lock_wait_timeout = " + lockWaitSeconds + ", innodb_lock_wait_timeout = " + lockWaitSeconds
	mariadbSettings = ", max_statement_time = 0, idle_transaction_timeout = 0, idle_readonly_transaction_timeout = 0, " +
		"idle_write_transaction_timeout = 0, check_constraint_checks = 1, system_versioning_asof = DEFAULT"
	mysqlSettings = ", max_execution_time = 0, information_schema_stats_expiry = 0" +
		" /*!80030 , show_gipk_in_create_table_and_information_schema = 1 */ /*!80400 , restrict_fk_on_non_standard_key = 0 */"
)

// conn is one session, used by one goroutine at a time.
type conn struct {
	packets
	server
	socket net.Conn
	id     uint32
	// broken says that the socket was closed in the middle of an exchange.
	broken bool
	// ignoresKeys says that foreign_key_checks is off.
	ignoresKeys bool
}

// server is what a session needs to know of its server.
type server struct {
	mariadb, bulk, localInfile bool
	// foldsNames says that table names differ by more than their case.
	foldsNames bool
	// lateTimestamps says that a TIMESTAMP reaches 2106, not 2038.
	lateTimestamps bool
	maxPacket      int
}

func (a *address) connect(ctx context.Context) (*conn, error) { return a.open(ctx, "READ WRITE") }

func (a *address) open(ctx context.Context, access string) (*conn, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, connectTimeout, errors.New("it does not answer; check the host and port"))
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, a.network, a.host)
	if err != nil {
		return nil, connectors.Transient(fmt.Errorf("cannot connect: %w", err))
	}
	c := &conn{socket: socket}
	err = c.during(ctx, func() error {
		stream, offered, err := a.logIn(ctx, socket)
		if err != nil {
			return err
		}
		c.in, c.out, c.bulk = bufio.NewReaderSize(stream, readBytes), bufio.NewWriterSize(stream, writeBytes), offered.bulk
		c.id = offered.session
		return c.setUp(access)
	})
	if err != nil {
		socket.Close()
		if err = fmt.Errorf("cannot log in at %s: %w", a.host, err); !refused(err) {
			err = connectors.Transient(err)
		}
		return nil, err
	}
	return c, nil
}

func (c *conn) setUp(access string) error {
	rows, err := c.run("SELECT @@version, @@local_infile, @@lower_case_table_names, FROM_UNIXTIME(4294967295), @@max_allowed_packet LIMIT 1")
	if err != nil {
		return err
	} else if len(rows) != 1 || len(rows[0]) != 5 {
		return errMalformed
	}
	facts := rows[0]
	c.mariadb, c.localInfile, c.foldsNames = strings.Contains(facts[0], "MariaDB"), facts[1] == "1", facts[2] != "0"
	c.lateTimestamps, c.maxPacket = c.mariadb && facts[3] != "", int(number(facts[4]))
	settings := mysqlSettings
	if c.mariadb {
		settings = mariadbSettings
	}
	if _, err := c.run(sessionSettings + settings); err != nil {
		return err
	}
	_, err = c.run("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, " + access)
	return err
}

// during runs exchanges with the server, and cuts the connection if ctx ends
// first or they stop halfway.
func (c *conn) during(ctx context.Context, exchanges func() error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	stop := context.AfterFunc(ctx, func() { c.socket.Close() })
	err := exchanges()
	if !stop() {
		err = context.Cause(ctx)
	}
	if err != nil && (!refused(err) || ctx.Err() != nil) {
		c.broken = true
		c.socket.Close()
	}
	return err
}

// query returns a statement's rows as text, in which NULL is empty.
func (c *conn) query(ctx context.Context, sql string) (rows [][]string, err error) {
	err = c.during(ctx, func() error {
		rows, err = c.run(sql)
		return err
	})
	return rows, err
}

// queryEach sends statements ahead of their answers, to spare round trips.
func (c *conn) queryEach(ctx context.Context, statements []string, take func(i int, rows [][]string, err error) error) error {
	const ahead = 32 // few enough for the socket's buffer
	return c.during(ctx, func() (failure error) {
		for sent, answered := 0, 0; answered < sent || failure == nil && sent < len(statements); answered++ {
			for ; failure == nil && sent < min(answered+ahead, len(statements)); sent++ {
				if err := c.ask(statements[sent]); err != nil {
					return err
				}
			}
			if rows, err := c.readTexts(); err != nil && !refused(err) {
				return err
			} else if failure == nil {
				failure = take(answered, rows, err)
			}
		}
		return failure
	})
}

// value returns the first value of a statement's result, or "" if it has none.
func (c *conn) value(ctx context.Context, sql string) (string, error) {
	rows, err := c.query(ctx, sql)
	if err != nil || len(rows) == 0 {
		return "", err
	}
	return rows[0][0], nil
}

func (c *conn) exec(ctx context.Context, statements ...string) error {
	for _, sql := range statements {
		if _, err := c.query(ctx, sql); err != nil {
			return err
		}
	}
	return nil
}

// close ends the session, which rolls back its transaction and drops its locks.
func (c *conn) close() {
	if !c.broken {
		c.socket.SetDeadline(time.Now().Add(time.Second))
		c.command([]byte{protocol.COM_QUIT}) // spares the server's log a warning
	}
	c.broken = true
	c.socket.Close()
}

// number reads a count from the server, where NULL is 0.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}
