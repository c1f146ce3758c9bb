package connectors

import (
	"context"
	"time"

	"github.com/penstock/penstock/codec"
)

// Sink is one or more targets that take one stream of rows. The engine makes
// one of a Target in this process, and package remote of all the targets behind
// a node. Targets fail one by one, so their errors are in Status.
type Sink interface {
	// Prepare checks the plan against each target and readies it for loading.
	Prepare(ctx context.Context, plan Plan)
	// Load stores the items of in and, if that is whole, publishes them. It
	// returns once every target has published or failed.
	Load(ctx context.Context, in *Queue)
	// Status has an entry for each target. It may be called at any time.
	Status() []Status
	// Close discards what was not published.
	Close()
}

// Mode says what becomes of the rows that a target's table already holds.
type Mode string

// Every mode makes a missing table.
const (
	Create  Mode = "create"
	Replace Mode = "replace"
	Append  Mode = "append"
	Upsert  Mode = "upsert"
)

// Plan is what a Sink is to load.
type Plan struct {
	// Tables have the names and types that they should have in the targets.
	Tables []Table `json:"tables"`
	// Forms has the types of each table's batches, which differ under --cast.
	Forms      [][]codec.Type `json:"forms"`
	Mode       Mode           `json:"mode"`
	AllowEmpty bool           `json:"allow_empty,omitempty"`
	Method     string         `json:"method,omitempty"`
	// Loaders is the most for each target; 0 leaves that to the target's host.
	Loaders int `json:"loaders,omitempty"`
	// Trial does all the work, and then discards it in place of publishing.
	Trial bool `json:"trial,omitempty"`
}

// Status is how far one target has come.
type Status struct {
	// Tables is empty until the target is prepared.
	Tables []Progress `json:"tables,omitempty"`
	Method string     `json:"method,omitempty"`
	// Methods are all the target's load paths, and Loaders how many it takes at most.
	Methods []string `json:"methods,omitempty"`
	Loaders int      `json:"loaders,omitempty"`
	// Single says that it could not have taken more than one.
	Single    bool     `json:"single,omitempty"`
	Notes     []string `json:"notes,omitempty"`
	Published bool     `json:"published,omitempty"`
	Failure   *Failure `json:"failure,omitempty"`
	// Tried is how long a trial took to load and finish. It stands for Published.
	Tried time.Duration `json:"tried,omitempty"`
	// Behind is how long the target has had work waiting for it.
	Behind time.Duration `json:"behind,omitempty"`
}

// Progress is how far one table of one target has come.
type Progress struct {
	Rows int64 `json:"rows,omitempty"`
	// Finished says that the rows are counted and the key is built.
	Finished bool `json:"finished,omitempty"`
}

// Ended reports whether nothing more will happen to the target.
func (s Status) Ended() bool { return s.Published || s.Tried > 0 || s.Failure != nil }
