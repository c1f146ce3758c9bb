package connectors

import (
	"context"
	"time"
)

// Sink is one or more targets that take one stream of rows. The engine makes
// one of a Target in this process, and package remote of all the targets behind
// a node. Targets fail one by one, so their errors are in Status.
type Sink interface {
	// Prepare checks the plan against each target and readies it for loading.
	Prepare(ctx context.Context, plan Plan)
	// Load stores the items of in and, if that is whole, publishes them. It
	// returns once every target has published or failed.
	// It passes each row that a target sets aside to reject, with the target's index.
	Load(ctx context.Context, in *Queue, reject func(target int, reject Reject) error)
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
	Tables      []Table `json:"tables"`
	Mode        Mode    `json:"mode"`
	TargetWhere string  `json:"target_where,omitempty"`
	AllowEmpty  bool    `json:"allow_empty,omitempty"`
	// MaxRejects bounds the rejects of the source and of one target together.
	MaxRejects int64  `json:"max_rejects,omitempty"`
	Method     string `json:"method,omitempty"`
	// Loaders is the most for each target; 0 leaves that to the target's host.
	Loaders int `json:"loaders,omitempty"`
	// Trial does all the work, and then discards it in place of publishing.
	Trial bool `json:"trial,omitempty"`
	// DryRun ends each target with a Preview once it is prepared.
	DryRun bool `json:"dry_run,omitempty"`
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
	Caveats   []string `json:"caveats,omitempty"`
	Preview   *Preview `json:"preview,omitempty"`
	Published bool     `json:"published,omitempty"`
	Failure   *Failure `json:"failure,omitempty"`
	// Tried is how long a trial took to load and finish. It stands for Published.
	Tried time.Duration `json:"tried,omitempty"`
	// Behind is how long the target has had work waiting for it.
	Behind time.Duration `json:"behind,omitempty"`
}

// Progress is how far one table of one target has come.
type Progress struct {
	// Rows does not count the Rejected ones.
	Rows     int64 `json:"rows,omitempty"`
	Rejected int64 `json:"rejected,omitempty"`
	Fixed    int64 `json:"fixed,omitempty"`
	// Finished says that the rows are counted and the key is built.
	Finished bool `json:"finished,omitempty"`
}

// Ended reports whether nothing more will happen to the target.
func (s Status) Ended() bool {
	return s.Published || s.Tried > 0 || s.Preview != nil || s.Failure != nil
}

// Preview is what a copy would do to one target.
type Preview struct {
	// Actions has a line for each table.
	Actions       []string `json:"actions"`
	Statements    []string `json:"statements,omitempty"`
	Risks         []Risk   `json:"risks,omitempty"`
	MissingGrants []string `json:"missing_grants,omitempty"`
}

// Risk is a target's column that would refuse some values of the source's type.
type Risk struct {
	Table   string   `json:"table"`
	Column  string   `json:"column"`
	Type    string   `json:"type"`
	Refuses []string `json:"refuses"`
}
