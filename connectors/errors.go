package connectors

import (
	"errors"
	"fmt"
)

// Errors are classed by what the caller should do. Test with errors.Is.
var (
	// ErrUsage is a command that cannot work as it was typed.
	ErrUsage = errors.New("wrong usage")
	// ErrGuessedWrong is a value that does not fit a type which the source
	// guessed. The copy starts again with Request.Survey, so only a source that
	// can be read twice returns it.
	ErrGuessedWrong = errors.New("a guessed type was wrong")
	// ErrRowRefused is a row that the database would not store; see Trier.
	ErrRowRefused = errors.New("the database refused a row")
)

// Classed returns err with its own text, as one of the classes above.
func Classed(class, err error) error { return classed{err, class} }

// Usagef returns an error of the class ErrUsage.
func Usagef(format string, args ...any) error { return Classed(ErrUsage, fmt.Errorf(format, args...)) }

type classed struct {
	error
	class error
}

func (c classed) Unwrap() []error { return []error{c.error, c.class} }

// Busy is the error for a table that another copy is loading.
func Busy(table TableName) error {
	return fmt.Errorf("another copy is loading table %s; wait for it to end, or stop it", table)
}

// Shown returns a value for a message: quoted, and cut short if it is long.
func Shown(value []byte) string {
	const most = 80
	if len(value) > most {
		return fmt.Sprintf("%q... (%d bytes)", value[:most], len(value))
	}
	return fmt.Sprintf("%q", value)
}

// Failure is an error and its class, in a form that crosses a link.
type Failure struct {
	Message      string `json:"message"`
	Usage        bool   `json:"usage,omitempty"`
	GuessedWrong bool   `json:"guessed_wrong,omitempty"`
	Stopped      bool   `json:"stopped,omitempty"`
}

// AsFailure returns err as a Failure, and nil for nil.
func AsFailure(err error) *Failure {
	if err == nil {
		return nil
	}
	return &Failure{err.Error(), errors.Is(err, ErrUsage), errors.Is(err, ErrGuessedWrong), errors.Is(err, ErrStopped)}
}

func (f *Failure) Error() string { return f.Message }

// Is reports whether the failure is of that class.
func (f *Failure) Is(class error) bool {
	return f.Usage && class == ErrUsage || f.GuessedWrong && class == ErrGuessedWrong || f.Stopped && class == ErrStopped
}
