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

// write runs a statement that changes the file.
func (db *database) write(statement string) error { return db.wrote(db.Exec(statement)) }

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

// explain adds the way out to an error of SQLite's.
func (db *database) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case db.ctx.Err() != nil:
		return db.ctx.Err()
	case errors.Is(err, sqlite3.BUSY):
		return fmt.Errorf("the database stayed locked for %v; end the transaction that holds it or, if this copy both "+
			"reads and writes the file, first run PRAGMA journal_mode=WAL on it: %w", lockTimeout, err)
	case errors.Is(err, sqlite3.NOTADB):
		return fmt.Errorf("the file is not a SQLite database, or is encrypted; check its path: %w", err)
	case errors.Is(err, sqlite3.READONLY_ROLLBACK):
		return fmt.Errorf("a writer died and left a journal; open the database once with sqlite3 to roll it back: %w", err)
	case errors.Is(err, sqlite3.READONLY):
		return fmt.Errorf("SQLite needs permission to write the file and its folder: %w", err)
	case errors.Is(err, sqlite3.TOOBIG):
		return fmt.Errorf("a row of SQLite holds at most 1,000,000,000 bytes; split its largest value: %w", err)
	}
	return err
}

// quote is not sqlite3.QuoteIdentifier, which panics on a NUL. Here a NUL ends
// the statement inside the quotes, which is a syntax error.
func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// foldName returns a name as SQLite compares it, which ignores the case of
// ASCII letters only.
func foldName(name string) string {
	folded := []byte(name)
	for i, c := range folded {
		if 'a' <= c && c <= 'z' {
			folded[i] = c - 'a' + 'A'
		}
	}
	return string(folded)
}
