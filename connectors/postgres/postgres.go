// Package postgres reads and loads PostgreSQL through COPY.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"

	"github.com/penstock/penstock/connectors"
)

// Driver serves postgres:// and postgresql://.
var Driver = connectors.Driver{
	Schemes:    []string{"postgres", "postgresql"},
	System:     system,
	Cost:       connectors.Cost{Read: 0.75, Load: 1},
	Methods:    []string{methodBinary, methodText},
	SortsKeys:  true,
	OpenSource: openSource,
	OpenTarget: openTarget,
}

const (
	// system is the name under which this package's types travel as Native.
	system         = connectors.Postgres
	connectTimeout = 15 * time.Second
	lockTimeout    = time.Minute
)

// settings override those of the user and the database, which could otherwise
// change what values mean, hide rows, or end a long copy.
var settings = map[string]string{
	"client_encoding": "UTF8", "datestyle": "ISO, YMD", "intervalstyle": "postgres", "timezone": "UTC",
	"extra_float_digits": "3", "bytea_output": "hex", "lc_monetary": "C", "xmloption": "content",
	"array_nulls": "on", "standard_conforming_strings": "on", "row_security": "off",
	"default_transaction_isolation": "read committed", "statement_timeout": "0",
	"idle_in_transaction_session_timeout": "0", "lock_timeout": strconv.Itoa(int(lockTimeout.Milliseconds())),
}

// laterTimeouts are lifted on the major versions that have them.
var laterTimeouts = map[string]int{"idle_session_timeout": 14, "transaction_timeout": 17}

// server is a database to open connections to.
type server struct {
	config *pgx.ConnConfig
	// tag is Options.Tag.
	tag uint32
}

func newServer(at connectors.Endpoint) (server, error) {
	config, err := pgx.ParseConfig(at.URL.String())
	if bad, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		bad.ConnString = at.String()
	}
	if err != nil {
		return server{}, connectors.Classed(connectors.ErrUsage, err)
	}
	maps.DeleteFunc(config.RuntimeParams, func(name, _ string) bool { return settings[strings.ToLower(name)] != "" })
	maps.Copy(config.RuntimeParams, settings)
	// These free the locks of a copy whose host has gone, in about a minute.
	for name, value := range map[string]string{"tcp_keepalives_idle": "30", "tcp_keepalives_interval": "10", "tcp_keepalives_count": "3"} {
		config.RuntimeParams[name] = cmp.Or(config.RuntimeParams[name], value)
	}
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "penstock"
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	// Merely closing the socket would leave an index build running, and locking.
	config.BuildContextWatcherHandler = func(c *pgconn.PgConn) ctxwatch.Handler {
		return &pgconn.CancelRequestContextWatcherHandler{Conn: c, DeadlineDelay: 2 * time.Second}
	}
	return server{config: config}, nil
}

// connect opens a connection and runs the statements on it.
func (s server) connect(ctx context.Context, statements ...string) (*conn, error) {
	raw, err := pgx.ConnectConfig(ctx, s.config)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && strings.Contains(refusal.Message, "startup parameter") {
		return nil, errPooler
	} else if ok && errors.Is(explain(err), connectors.ErrTransient) {
		return nil, explain(err)
	} else if ok {
		return nil, fmt.Errorf("PostgreSQL refused the login: %s; check the URL's user, password, database and options", refusal.Message)
	} else if err != nil {
		// The driver reports each try, with TLS and without, on a line.
		lines := strings.Split(errors.Unwrap(err).Error(), "\n")
		return nil, connectors.Transient(fmt.Errorf("cannot reach PostgreSQL: %s; check the host and port, and that the server runs", lines[len(lines)-1]))
	}
	c := &conn{Conn: raw}
	fmt.Sscanf(raw.PgConn().ParameterStatus("server_version"), "%d", &c.major)
	// A pooler that took the settings at login has dropped them, and would pass on ours to others.
	own := []string{"SELECT 1 / (current_setting('row_security') = 'off' AND current_setting('xmloption') = 'content')::int"}
	for name, since := range laterTimeouts {
		own = append(own, when(c.major >= since, "SET "+name+" = 0"))
	}
	if s.tag != 0 {
		own = append(own, fmt.Sprintf("SELECT pg_advisory_lock_shared(%d, %d)", tagClass, s.tag>>1))
	}
	// This ends a killed copy's index build, and so its locks. Not every system can.
	own = append(own, when(c.major >= 14, "SELECT set_config('client_connection_check_interval', '250', false) WHERE version() ~* 'linux|bsd|darwin'"))
	ctx, cancel := context.WithTimeout(ctx, s.config.ConnectTimeout)
	defer cancel()
	if err := c.run(ctx, append(own, statements...)...); err != nil {
		if c.close(); hasCode(err, "22012") {
			return nil, errPooler
		}
		return nil, err
	}
	return c, nil
}

var errPooler = errors.New("this is a connection pooler, which cannot hold a copy's snapshot, settings and locks; connect directly to the server")

type conn struct {
	*pgx.Conn
	major int
}

// knowsEncoding is false for SQL_ASCII, where text is any bytes and lengths count them.
func (c *conn) knowsEncoding() bool {
	return c.PgConn().ParameterStatus("server_encoding") != "SQL_ASCII"
}

// run sends the statements in one round trip.
func (c *conn) run(ctx context.Context, statements ...string) error {
	if len(statements) == 0 {
		return nil
	}
	return explain(c.PgConn().Exec(ctx, strings.Join(statements, "; ")).Close())
}

func (c *conn) close() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	return c.Close(ctx)
}

// collect returns the rows of a query as structs, matched by position.
func collect[Row any](ctx context.Context, c *conn, query string, args ...any) ([]Row, error) {
	rows, _ := c.Query(ctx, query, args...) // an error comes out of rows too
	all, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Row])
	return all, explain(err)
}

func quote(name string) string { return pgx.Identifier{name}.Sanitize() }

func literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// when returns a piece of SQL, or nothing.
func when(wanted bool, sql string) string {
	if wanted {
		return sql
	}
	return ""
}

// qualified returns a table's name for SQL.
func qualified(name connectors.TableName, defaultSchema string) string {
	if name.Schema == "" {
		name.Schema = defaultSchema
	}
	return pgx.Identifier{name.Schema, name.Name}.Sanitize()
}
