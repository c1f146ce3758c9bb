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
	// Needs is what the prepared targets want, and nil if all have failed.
	Needs() Needs
	// Load stores the items of in and, if that is whole, publishes them. It
	// returns once every target has published or failed.
	// It passes each row that a target sets aside to reject, with the target's index.
	Load(ctx context.Context, in *Queue, reject func(target int, reject Reject) error)
	// Status has an entry for each target. It may be called at any time.
	Status() []Status
	// Close discards what was not published, except where a later try can take it
	// over: after a transient failure, or if cause, which may be nil, is transient.
	Close(cause error)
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

// Repeatable reports whether a target that is loaded twice is as if loaded once.
func (m Mode) Repeatable() bool { return m == Replace || m == Upsert }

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
	// Checksum has each table read back before it is published.
	Checksum bool `json:"checksum,omitempty"`
	// Without names tables to leave out.
	Without []TableName `json:"without,omitempty"`

	// Run is the same in all tries of one process.
	Run string `json:"run,omitempty"`
	// Receipt, if set, is the same for all runs of one command. A table with that
	// receipt is not loaded again. Lasting says that it stands for a --run-id.
	Receipt string `json:"receipt,omitempty"`
	Lasting bool   `json:"lasting,omitempty"`
	// OneStep says that no new receipts are needed, since the copy cannot end halfway.
	OneStep bool `json:"one_step,omitempty"`
	// Ledger has loaded rows kept for a later try, and Resume takes over those of an earlier one.
	Ledger bool `json:"ledger,omitempty"`
	Resume bool `json:"resume,omitempty"`
	// Anew names the tables of which it takes over nothing.
	Anew []TableName `json:"anew,omitempty"`
	// Stall, if set, is how long a target may make no progress. Patience is Options.Patience.
	Stall    time.Duration `json:"stall,omitempty"`
	Patience time.Duration `json:"patience,omitempty"`
	// Chore, if set, is all that is done. Runs, if set, limits it to the receipts of those.
	Runs  []string `json:"runs,omitempty"`
	Chore Chore    `json:"chore,omitempty"`
}

// Chore is work on a target's journal.
type Chore string

// Receipts go in two steps, so that a copy which dies between two targets
// leaves proof in the second that the first has published too.
const (
	Settle Chore = "settle" // marks receipts as those of a copy that all targets have published
	Forget Chore = "forget" // erases them
	List   Chore = "list"   // finds unfinished work, in any table
	Clear  Chore = "clear"  // lists and removes it
)

// Unfinished is what a copy has left in a target.
type Unfinished struct {
	Leftover
	// Table is empty if unknown. Rows are those that a rerun would keep, or else published ones.
	Table string `json:"table,omitempty"`
	Rows  int64  `json:"rows"`
	// Receipt says that the table was published, by a copy that did not end.
	Receipt bool `json:"receipt,omitempty"`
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
	// Reached says that the target has answered, and Suspended that it keeps rows for a later try.
	Reached   bool `json:"reached,omitempty"`
	Suspended bool `json:"suspended,omitempty"`
	// Repeatable says that a try which is cut off, even as it publishes, can be made again.
	Repeatable bool `json:"repeatable,omitempty"`
	// Finished says that all that is left is to publish.
	Finished bool `json:"finished,omitempty"`
	// Stale names the tables that made it fail with ErrStale.
	Stale []TableName `json:"stale,omitempty"`
	// Runs are those whose receipts it has. Settled are those of a copy that all targets have published.
	Runs    []string `json:"runs,omitempty"`
	Settled []string `json:"settled,omitempty"`
	// Chored says that the plan's chore is done.
	Chored     bool         `json:"chored,omitempty"`
	Unfinished []Unfinished `json:"unfinished,omitempty"`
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
	// Kept counts those of the Rows that an earlier try had loaded.
	Kept int64 `json:"kept,omitempty"`
	// Receipt says that the counts are those of a table that was published before, and Earlier that another run did so.
	Receipt bool `json:"receipt,omitempty"`
	Earlier bool `json:"earlier,omitempty"`
	// Finished says that the rows are counted and the key is built.
	Finished bool `json:"finished,omitempty"`
}

// Ended reports whether nothing more will happen to the target.
func (s Status) Ended() bool {
	return s.Published || s.Chored || s.Tried > 0 || s.Preview != nil || s.Failure != nil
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
