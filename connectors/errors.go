package connectors

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Errors are classed by what the caller should do. Test with errors.Is.
var (
	// ErrUsage is a command that cannot work as it was typed.
	ErrUsage = errors.New("wrong usage")
	// ErrGuessedWrong is a value that does not fit a type which the source
	// guessed. The copy starts again with Request.Survey, so only a source that
	// can be read twice returns it.
	ErrGuessedWrong = errors.New("a guessed type was wrong")
	// ErrTransient is a fault that may pass, such as a cut connection. What was
	// loaded is kept, and the copy tries again.
	ErrTransient = errors.New("a fault that may pass")
	// ErrWaitedEnough is transient, but has had the time that the copy would wait for it.
	ErrWaitedEnough = Classed(ErrTransient, errors.New("waited long enough"))
	// ErrBusy is the class of Busy.
	ErrBusy = Classed(ErrTransient, errors.New("another copy is at work"))
	// ErrInDoubt is transient: the connection was cut as the target published.
	ErrInDoubt = Classed(ErrTransient, errors.New("it may have been published"))
	// ErrStale is transient: what an earlier try left turned out to be of no use.
	ErrStale = Classed(ErrTransient, errors.New("earlier work is stale"))
	// ErrRowRefused is a row that the database would not store; see Trier.
	ErrRowRefused = errors.New("the database refused a row")
)

// Classed returns err with its own text, as one of the classes above.
func Classed(class, err error) error { return classed{err, class} }

// Transient returns err, and nil for nil, as of the class ErrTransient.
func Transient(err error) error {
	if err == nil {
		return nil
	}
	return Classed(ErrTransient, err)
}

// Usagef returns an error of the class ErrUsage.
func Usagef(format string, args ...any) error { return Classed(ErrUsage, fmt.Errorf(format, args...)) }

type classed struct {
	error
	class error
}

func (c classed) Unwrap() []error { return []error{c.error, c.class} }

// Busy is the error for a table that another copy is loading. That may be an
// earlier try whose end the server has yet to see.
func Busy(table TableName) error {
	return Classed(ErrBusy, fmt.Errorf("another copy is loading table %s; wait for it to end, or stop it", table))
}

// Shown returns a value for a message: quoted, and cut short if it is long.
func Shown(value []byte) string {
	const most = 80
	if len(value) > most {
		return fmt.Sprintf("%q... (%d bytes)", value[:most], len(value))
	}
	return fmt.Sprintf("%q", value)
}

// Failure is an error and its classes, in a form that crosses a link.
type Failure struct {
	Message string   `json:"message"`
	Classes []string `json:"classes,omitempty"`
}

var classNames = map[string]error{
	"usage": ErrUsage, "guessed_wrong": ErrGuessedWrong, "stopped": ErrStopped,
	"transient": ErrTransient, "waited_enough": ErrWaitedEnough, "stale": ErrStale,
}

// AsFailure returns err as a Failure, and nil for nil.
func AsFailure(err error) *Failure {
	if err == nil {
		return nil
	}
	f := &Failure{Message: err.Error()}
	for _, name := range slices.Sorted(maps.Keys(classNames)) {
		if errors.Is(err, classNames[name]) {
			f.Classes = append(f.Classes, name)
		}
	}
	return f
}

func (f *Failure) Error() string { return f.Message }

// Is reports whether the failure, which may be nil, is of that class.
func (f *Failure) Is(class error) bool {
	return f != nil && slices.ContainsFunc(f.Classes, func(name string) bool { return classNames[name] == class })
}
