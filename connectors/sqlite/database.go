package sqlite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/url"
	"strings"
	"time"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/ext/fts5"
	"github.com/ncruces/go-sqlite3/ext/rtree"

	"github.com/penstock/penstock/connectors"
)

// SQLite runs in an address space of its own, of 256 MiB unless told otherwise,
// and holds a row twice to store it. Only what it touches takes memory.
const addressSpace = min(4<<30, math.MaxInt/4)

// lockTimeout is how long a lock is waited for. Tests shorten it.
var lockTimeout = 10 * time.Second

// database is one connection to a file, used by one goroutine at a time.
type database struct {
	*sqlite3.Conn
	// ctx is that of the call in progress.
	ctx       context.Context
	waitStart time.Time
	// waitedOut says that a wait for a lock has timed out.
	waitedOut bool
}

// accessMode is the query of a SQLite URI.
type accessMode string

const (
	readOnly  accessMode = "mode=ro"
	readWrite accessMode = "mode=rw"
	create    accessMode = "mode=rwc"
	inMemory  accessMode = "mode=memory"
	// guarded is for a file that the caller has locked.
	guarded accessMode = "mode=rw&nolock=1"
)

// openFile opens a file, without reading or locking it.
func openFile(ctx context.Context, path string, mode accessMode) (*sqlite3.Conn, error) {
	return sqlite3.OpenContext(sqlite3.WithMaxMemory(ctx, addressSpace), "file:"+url.PathEscape(path)+"?"+string(mode))
}

func openDatabase(ctx context.Context, path string, mode accessMode) (*database, error) {
	conn, err := openFile(ctx, path, mode)
	if err != nil {
		return nil, err
	}
	db := &database{Conn: conn}
	db.watch(ctx)
	// The file's own views and triggers may use "text" for 'text', and these modules.
	_, err = conn.Config(sqlite3.DBCONFIG_DQS_DML, true)
	if err = cmp.Or(err, conn.BusyHandler(db.waitForLock), fts5.Register(conn), rtree.Register(conn)); err != nil {
		return nil, errors.Join(db.explain(err), conn.Close())
	}
	return db, nil
}

// watch makes statements and lock waits stop when ctx ends.
func (db *database) watch(ctx context.Context) {
	db.ctx = ctx
	db.SetInterrupt(ctx)
}

func (db *database) waitForLock(_ context.Context, tries int) (retry bool) {
	if tries == 0 {
		db.waitStart = time.Now()
	}
	if db.waitedOut = db.waitedOut || time.Since(db.waitStart) > lockTimeout; db.waitedOut {
		return false
	}
	time.Sleep(5 * time.Millisecond)
	return db.ctx.Err() == nil
}

// limitCache gives the page cache half of memory, up to most bytes.
func (db *database) limitCache(memory, most int64) error {
	return db.Exec(fmt.Sprintf("PRAGMA cache_size = -%d", max(min(memory/2, most)>>10, 256)))
}

// write runs statements that change the file, each of which must be only one.
func (db *database) write(statements ...string) error {
	for _, sql := range statements {
		statement, err := db.compile(sql)
		if err == nil {
			err = cmp.Or(statement.Exec(), statement.Close())
		}
		if err := db.wrote(err); err != nil {
			return err
		}
	}
	return nil
}

func (db *database) compile(sql string) (*sqlite3.Stmt, error) {
	statement, tail, err := db.Prepare(sql)
	if err == nil && tail != "" {
		return nil, errors.Join(errors.New("it is several statements"), statement.Close())
	}
	return statement, err
}

// compiles returns why SQLite would not run a statement.
func (db *database) compiles(sql string) error {
	statement, err := db.compile(sql)
	return cmp.Or(err, statement.Close())
}

// wrote returns the outcome of a change. When a reader keeps SQLite from
// writing its cache out, it reports nothing and lets the cache grow.
func (db *database) wrote(err error) error {
	if err == nil && db.waitedOut {
		return sqlite3.BUSY
	}
	return err
}

// each runs a query with text arguments, and calls row for each row.
func (db *database) each(query string, row func(*sqlite3.Stmt), arguments ...string) error {
	statement, _, err := db.Prepare(query)
	if err != nil {
		return err
	}
	defer statement.Close()
	for i, argument := range arguments {
		if err := statement.BindText(i+1, argument); err != nil {
			return err
		}
	}
	for statement.Step() {
		row(statement)
	}
	return statement.Err()
}

// number runs a query for one integer. No row or NULL is 0.
func (db *database) number(query string, arguments ...string) (n int64, err error) {
	err = db.each(query, func(row *sqlite3.Stmt) { n = row.ColumnInt64(0) }, arguments...)
	return n, err
}

// names runs a query for one column of text.
func (db *database) names(query string, arguments ...string) (names []string, err error) {
	err = db.each(query, func(row *sqlite3.Stmt) { names = append(names, row.ColumnText(0)) }, arguments...)
	return names, err
}

// firstRow shows the first values of a query's first row, for a message. It is empty if there is none.
func (db *database) firstRow(query string, values int) (string, error) {
	var shown []string
	err := db.each(query+" LIMIT 1", func(row *sqlite3.Stmt) {
		for i := range values {
			shown = append(shown, connectors.Shown(row.ColumnRawText(i)))
		}
	})
	return strings.Join(shown, ", "), err
}
