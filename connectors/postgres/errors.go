package postgres

import (
	"errors"

	"github.com/jackc/pgx/v5/pgconn"
)

const lockNotAvailable = "55P03"

// waysOut has what a user can do about an error, by its SQLSTATE.
var waysOut = map[string]string{
	lockNotAvailable: "another session holds a lock on the table; try again once its transaction has ended",
	"42501":          "docs/postgres.md lists the grants that a copy needs",
	"23505":          "remove the repeated key from the source, or use --mode replace if the target holds it already",
	"53200":          "if it is out of shared memory, copy fewer tables at once with -t, or raise max_locks_per_transaction",
	"53300":          "use fewer connections, with --parallel",
	"40001":          "on a standby, turn on hot_standby_feedback",
}

// serverError is what the server said, with the detail that names the value.
type serverError struct{ *pgconn.PgError }

func (e serverError) Error() string {
	text := e.Message
	for _, more := range []string{e.Detail, e.Where} {
		if more != "" {
			text += " (" + more + ")"
		}
	}
	if wayOut := waysOut[e.Code]; wayOut != "" {
		text += "; " + wayOut
	}
	return text
}

func explain(err error) error {
	if fromServer, ok := errors.AsType[*pgconn.PgError](err); ok {
		return serverError{fromServer}
	}
	return err
}

func hasCode(err error, code string) bool {
	fromServer, ok := errors.AsType[serverError](err)
	return ok && fromServer.Code == code
}
