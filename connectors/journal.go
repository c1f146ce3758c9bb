package connectors

import (
	"context"
	"time"

	"github.com/penstock/penstock/codec"
)

// Entry is one thing that a target remembers of a table, from one copy to the next.
// The engine gives it meaning. A Key has only lower-case letters, digits and slashes.
type Entry struct {
	Table      TableName
	Key, Value string
}

// StagedKey starts the keys of the entries about rows that are loaded but not
// published. A target erases those as it publishes or discards the rows.
const StagedKey = "staged"

// Journal is a Target that keeps entries. Its methods need no Inspect.
type Journal interface {
	// Recall returns the entries of those tables or, for nil, of all.
	Recall(ctx context.Context, tables []TableName) ([]Entry, error)
	// Record erases the entries whose keys start with those of erase, and then adds
	// or replaces those of put. It may be called between Prepare and Loader.
	Record(ctx context.Context, erase, put []Entry) error
	// Leftovers lists hidden work and, if asked, removes what is not in use.
	Leftovers(ctx context.Context, remove bool) ([]Leftover, error)
}

// Leftover is a hidden table or file.
type Leftover struct {
	Name  string `json:"name"`
	Bytes int64  `json:"bytes"`
	InUse bool   `json:"in_use,omitempty"`
}

// Suspender is a Target whose loaded rows can outlast it.
type Suspender interface {
	// Suspend stands in for Close, and leaves the rows that a later copy can take over.
	Suspend()
}

// Prober is a Target that can tell a long step from one that hangs.
type Prober interface {
	// Working asks the server, on a new connection, whether it is at work on a
	// statement of this target. It may be called at any time.
	Working(ctx context.Context) bool
}

// Audit takes a table's rows as its target reads them back.
type Audit interface {
	// Staying is for the old rows, if Stored will get them too. It is called in Prepare.
	Staying(ctx context.Context, rows Readback) error
	// Stored is called in Publish, before any reader could see a change, and its error stops that.
	Stored(ctx context.Context, rows Readback) error
}

// Readback is rows with the loaded columns, in the order of the Load unless they have Names.
type Readback struct {
	Names []string
	Types []codec.Type
	Read  func(ctx context.Context, out *codec.Builder) error
}

// Outlasting returns a context for a commit, whose answer is worth a last wait once ctx has ended.
func Outlasting(ctx context.Context) (context.Context, context.CancelFunc) {
	const lastWait = 10 * time.Second
	final, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		select {
		case <-time.After(lastWait):
			cancel()
		case <-final.Done():
		}
	})
	return final, func() { stop(); cancel() }
}
