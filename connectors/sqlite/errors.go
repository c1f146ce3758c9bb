package sqlite

import (
	"errors"
	"fmt"
	"strings"

	"github.com/ncruces/go-sqlite3"
)

// isSQLError reports whether a statement or a value is at fault, and not the file or the machine.
func isSQLError(err error) bool { return errors.Is(err, sqlite3.ERROR) }

// reasonOf returns SQLite's own words, without the name of their class.
func reasonOf(err error) string {
	if e, ok := errors.AsType[*sqlite3.Error](err); ok {
		return strings.TrimPrefix(e.Error(), e.Code().Error()+": ")
	}
	return err.Error()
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
	case errors.Is(err, sqlite3.FULL):
		return fmt.Errorf("make room on the file's disk, and run the copy again: %w", err)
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
