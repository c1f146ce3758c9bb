package connectors

import (
	"context"

	"github.com/penstock/penstock/codec"
)

// Source is a system to read tables from. The engine calls List, then
// Snapshot, then Reader for each reader, and Close once all readers are closed.
type Source interface {
	// List names what can be read.
	List(ctx context.Context) (Listing, error)
	// Snapshot fixes the instant at which the tables are read, describes them
	// and cuts them into chunks.
	Snapshot(ctx context.Context, request Request) (Snapshot, error)
	// Reader opens one of the snapshot's readers. Calls may overlap, and a reader
	// that was closed without an error can be opened again.
	Reader(ctx context.Context) (Reader, error)
	Close() error
}

// Listing is what a source has.
type Listing struct {
	// DefaultSchema is the schema that an empty TableName.Schema stands for.
	DefaultSchema string
	// Tables are copied when the user names none, if in the default schema.
	Tables []TableName
	// Others, such as views and partitions, are copied only by exact name.
	Others []TableName
}

// Request asks a source for a snapshot.
type Request struct {
	Tables []TableName
	// Whole says that the user named no tables, and so expects to hear of all else that is left behind.
	Whole bool
	// Query, if set, is one SELECT that stands for the only table. Where is a
	// condition on the rows of every table. Both are the user's own SQL, and must
	// not be able to write. Only a Driver with a System gets them.
	Query, Where string
	// Limit, if above 0, is the most rows wanted of each table. A source that can
	// should give no more; the engine stops any other with an error from Builder.
	Limit int64
	// Pick narrows a described table to the columns that the user chose, and
	// returns their former indexes. A source that can read just those calls it; for
	// any other, the engine drops the rest. It may be nil.
	Pick func(table *Table) ([]int, error)
	// VisibleRows allows a table of which a security policy may hide rows.
	VisibleRows bool
	// KeepInvalidText has text that is not UTF-8 passed on, for --fix to mend.
	KeepInvalidText bool
	// Reject, if set, takes a row that cannot be read, by the index of its table,
	// in place of an error of Read, which goes on if it returns nil. Calls may overlap.
	Reject func(table int, reject Reject) error
	// Readers is how many the user would have at once.
	Readers int
	// Survey makes a source that guesses types look at every row first.
	Survey bool
	// AsText picks columns whose type the user gave. A source that guesses
	// types reads them as Text instead. It is never nil.
	AsText func(table TableName, column string) bool
}

// Snapshot is the tables of a Request, in its order, as of one instant.
type Snapshot struct {
	Tables []Table
	// Chunks hold each row exactly once, and are handed out in this order.
	Chunks []Chunk
	// Readers is how many can read at once, at most as many as were asked for.
	Readers int
	// Notes tell the user what is not carried over, or why reading is slow.
	Notes []string
	// Caveats say how this reading falls short of one snapshot, if it does.
	Caveats []string
	// FileBytes is the size of the files that are read, if the source is files.
	FileBytes int64
}

// Chunk is a part of a table, about a second's work.
type Chunk struct {
	// Table is an index of Snapshot.Tables.
	Table int
	// Part and the half-open range From to To mean what the source wants them
	// to. An empty end is unbounded.
	Part, From, To string
	// Verbatim, which the engine sets, asks for batches with no columns, whose
	// heap holds the rows in the table's RowFormat.
	Verbatim bool
}

// Reader reads chunks, one at a time.
type Reader interface {
	// Read adds the chunk's rows to out, which the engine flushes. It returns
	// nil only if it saw the chunk's true end, and returns soon after ctx ends.
	Read(ctx context.Context, chunk Chunk, out *codec.Builder) error
	Close() error
}
