package connectors

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/penstock/penstock/codec"
)

// Target is a system to load tables into. The engine calls Inspect, Prepare,
// Loader for each loader, then Publish once all loaders are closed, and Close
// in every case. Until Publish, no reader of the target sees any change.
type Target interface {
	// Inspect keeps other copies out of the named tables until Close, and
	// describes those that exist; the others are nil.
	Inspect(ctx context.Context, names []TableName) ([]*Existing, error)
	// Prepare readies a place for the rows of each inspected table, in the
	// same order. It sets the Domains that are nil, and may narrow the others.
	Prepare(ctx context.Context, loads []*Load) (Prepared, error)
	// Loader opens one loader. Calls may overlap.
	Loader(ctx context.Context) (Loader, error)
	// Publish shows all tables to readers, at once where the system can. Once
	// past its point of no return it ignores ctx, so that its result is true.
	Publish(ctx context.Context) error
	// Close discards whatever was not published.
	Close() error
}

// Existing describes a table that a target already has.
type Existing struct {
	// Columns is nil for a target, such as a file, that has no fixed columns.
	Columns []ExistingColumn
	// PrimaryKey names columns.
	PrimaryKey []string
	HasRows    bool
	// Definition changes when a copy of the table, made before, would no longer be its equal.
	Definition string
	// Cascades names the tables whose rows the target could not help deleting or
	// changing, if it replaced this table's rows. A foreign key is no such reason:
	// its children stay, and the copy fails if one would lose its parent.
	Cascades []string
}

// ExistingColumn is a column of an Existing table.
type ExistingColumn struct {
	Name   string
	Domain codec.Domain
	// Required says that the column is NOT NULL and has no default.
	Required bool
}

// Load is one table's worth of work for a target.
type Load struct {
	// Table has the target's names. The columns are in the order of the
	// batches, and may be fewer than those of an Existing table.
	Table
	// Existing is nil for a table that must be made, with all of its schema that
	// the target can hold; the rest gets a Note. An Existing table keeps its own
	// schema, but its identity columns go on from past the loaded values.
	Existing *Existing
	// Replace says that the Existing table's rows go when the new ones come.
	Replace bool
	// TargetWhere, if set, is the user's own SQL: only rows that meet it go.
	TargetWhere string
	// Upsert says that a row whose PrimaryKey the Existing table has updates the
	// loaded columns of that row, and any other is added. That key need not be
	// indexed there, and holds no NULL. A key that comes twice is an error that
	// names it, and so is a collision on another unique key.
	Upsert bool
	// Rejects says that bad rows are set aside, through Trier and Sweeper. So
	// every constraint that Sweep leaves alone must be in force during the load.
	Rejects bool
	// Domains has an entry for each column of Table. The engine converts
	// every batch to them, so a loader gets only values that they allow.
	Domains []codec.Domain
	// TakesVerbatim is set by a target that loads batches in Table.RowFormat too.
	TakesVerbatim bool
	// Resume says that the rows which an earlier copy staged should be taken over.
	// A target that stages rows sets Resumable, and Kept to how many it took over.
	Resume, Resumable bool
	Kept              int64
	// Audit, if set, must be given the table's rows, if Prepared.Audits is set.
	Audit Audit
	// Receipt, if set before Publish, is recorded if and only if the table is published.
	Receipt *Entry
	// Rows is how many were loaded. The engine sets it before Finish.
	Rows int64

	mu    sync.Mutex
	notes []string
}

// Note tells the user, at any step, what of this table was not carried over.
func (l *Load) Note(format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.notes = append(l.notes, "table "+l.Name.String()+": "+fmt.Sprintf(format, args...))
}

// Notes returns what Note was told.
func (l *Load) Notes() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.notes)
}

// MustHoldOnlyItsRows reports whether the table should have just Rows rows once
// it is published.
func (l *Load) MustHoldOnlyItsRows() bool {
	return l.Existing == nil || l.Replace && l.TargetWhere == "" || !l.Existing.HasRows
}

// CheckHolds refuses a table that holds other than the rows that it should. A
// target counts those that it loads in place, since a trigger of any table, or a
// foreign key, may have changed them.
func (l *Load) CheckHolds(rows, want int64) error {
	if rows != want {
		return fmt.Errorf("table %s would hold %d rows in place of %d; look for a trigger or another session that writes to it, "+
			"or load another table with --into", l.Name, rows, want)
	}
	return nil
}

// Prepared is how a target will be loaded.
type Prepared struct {
	// Loaders is how many can work at once, at most Options.Lanes. A single
	// loader gets each chunk's rows in their order.
	Loaders int
	// Method names the load path, as Options.Method would.
	Method string
	// Journaled says that the user may keep a Journal for all the tables.
	Journaled bool
	Audits    bool
	// Notes tell the user what is not carried over, or why loading is slow.
	Notes []string
	// Caveats say how publishing falls short of all tables at once, if it does.
	Caveats []string
	// Statements and MissingGrants are set by a dry run: the DDL that would give
	// the target its tables, under their final names, and each grant that it lacks.
	Statements, MissingGrants []string
}

// Loader is one connection to a target. It may be given any tables in any
// order, and the same table many times. Its methods return soon after ctx ends.
type Loader interface {
	// Load stores batches of the table at that index of Prepare's loads until
	// Next returns nil, and returns how many rows the target says it stored
	// (or holds for an upsert).
	// It may refuse a value of the latest batch with a *codec.ValueError.
	Load(ctx context.Context, table int, batches Batches) (rows int64, err error)
	// Finish builds a table's key, indexes and statistics. One loader is called once
	// for each table, even an empty one, after every Load of it has returned.
	Finish(ctx context.Context, table int) error
	Close() error
}

// Batches is a run of batches of one table.
type Batches interface {
	// Next waits for a batch, and lends it until the next call or until Load
	// returns. It returns nil at the end of the run, and gives up when ctx ends.
	// After an error the run must not be stored as if it were whole.
	Next(ctx context.Context) (*codec.Batch, error)
	// Ledger is nil, or an entry for the rows so far, which must be committed only
	// together with it, and only once. Only a Resumable table has any.
	Ledger() *Entry
}
