package postgres

import (
	"errors"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/penstock/penstock/connectors"
)

// These are SQLSTATEs.
const (
	uniqueViolation  = "23505"
	deadlock         = "40P01"
	notPermitted     = "42501"
	outOfMemory      = "53200"
	lockNotAvailable = "55P03"
	noSuchFile       = "58P01"
)

// waysOut has what a user can do about an error, by its SQLSTATE.
var waysOut = map[string]string{
	lockNotAvailable: "another session holds a lock on the table; try again once its transaction has ended",
	notPermitted:     "docs/postgres.md says what a login needs",
	uniqueViolation:  "remove the repeated key from the source, or set such rows aside with --max-rejects; if the target holds it already, use --mode upsert, or replace that row too",
	outOfMemory:      "if it is out of shared memory, copy fewer tables at once with -t, or raise max_locks_per_transaction",
	"22P02":          "mend it in the source, set such rows aside with --max-rejects, or change the column's type",
	"22P05":          "use a database whose encoding is UTF8, or set such rows aside with --max-rejects",
	"23503": "copy the missing parents too, mend keys that matched only by ignoring letter case, set such rows aside with --max-rejects, " +
		"or make new tables with --skip foreign-keys",
	"23514": "mend it in the source, set such rows aside with --max-rejects, or make new tables with --skip checks",
	"53100": "make room on the server's disk, and run the copy again",
	"53300": "use fewer connections, with --parallel",
	"40001": "on a standby, turn on hot_standby_feedback",
}

// serverError is what the server said, with the detail that names the value.
type serverError struct{ *pgconn.PgError }

func (e serverError) said() string { return e.Message + when(e.Detail != "", " ("+e.Detail+")") }

func (e serverError) Error() string {
	return e.said() + when(e.Where != "", " ("+e.Where+")") + when(waysOut[e.Code] != "", "; "+waysOut[e.Code])
}

// Is finds the faults that may pass: a lost connection, a server that stops or
// starts or is full, a lock, and a conflict with recovery on a standby.
func (e serverError) Is(class error) bool {
	return class == connectors.ErrTransient &&
		(e.inClass("08", "57P01", "57P02", "57P03", "53300", "40001", deadlock, lockNotAvailable) && e.Code != "08P01")
}

func (e serverError) inClass(classes ...string) bool {
	return slices.ContainsFunc(classes, func(class string) bool { return strings.HasPrefix(e.Code, class) })
}

// cannotMake reports whether a statement names what the server lacks, or asks what it cannot do.
func (e serverError) cannotMake() bool {
	return e.inClass("0A", "22", "3F", "42", "54") && e.Code != notPermitted
}

// isOfARow reports whether a COPY failed for what a row holds: by a type, a constraint or a trigger.
func (e serverError) isOfARow() bool {
	const badSyntax = "42601" // as of a tsquery
	return e.inClass("22", "23", "44", "54", "P0") || e.Code == badSyntax && e.Where != "" || e.Routine == "exec_stmt_raise"
}

// reworded is an error with another text.
type reworded struct {
	cause error
	text  string
}

func (r reworded) Error() string { return r.text }
func (r reworded) Unwrap() error { return r.cause }

func explain(err error) error {
	if fromServer, ok := errors.AsType[*pgconn.PgError](err); ok {
		return serverError{fromServer}
	}
	_, ofNetwork := errors.AsType[net.Error](err)
	if ofNetwork || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || pgconn.SafeToRetry(err) || errors.Is(err, pgconn.ErrConnClosed) {
		return cut(err)
	}
	return err
}

// said is an error of the server without our advice.
func said(err error) string {
	if fromServer, ok := errors.AsType[serverError](err); ok {
		return fromServer.said()
	}
	return err.Error()
}

// hasCode takes a SQLSTATE, or its class.
func hasCode(err error, code string) bool {
	fromServer, ok := errors.AsType[serverError](err)
	return ok && fromServer.inClass(code)
}
