package connectors

import (
	"context"
	"time"

	"github.com/penstock/penstock/flowctl"
)

// Feed is the chosen tables of a source, as of one instant. The engine makes
// one of a Source in this process, and package remote of a source behind a node.
type Feed interface {
	Contents() Contents
	// Stream pushes the pieces that are needed, and the end of each table after its
	// last one. It does not close out. If ctx ends with a transient cause, it tries
	// to stop in a way that keeps the snapshot.
	Stream(ctx context.Context, needs Needs, out *Queue) error
	// Compare reads tables, and has a Summary for each.
	Compare(ctx context.Context, tables []Comparison) ([]Summary, error)
	// Usable reports whether it can be read again.
	Usable() bool
	Close() error
}

// Selection says what to read from a source.
type Selection struct {
	// Tables and Exclude hold names and globs.
	Tables  []string `json:"tables,omitempty"`
	Exclude []string `json:"exclude,omitempty"`
	// Exact, if set, stands in for both. Those that the source lacks are Contents.Missing.
	Exact []TableName `json:"exact,omitempty"`
	// The flags of the same names. Into only names tables, for the others to mean.
	Query       string   `json:"query,omitempty"`
	Columns     []string `json:"columns,omitempty"`
	Where       string   `json:"where,omitempty"`
	Limit       *int64   `json:"limit,omitempty"`
	VisibleRows bool     `json:"visible_rows,omitempty"`
	Into        string   `json:"into,omitempty"`
	Cast        []string `json:"cast,omitempty"`
	Fix         []string `json:"fix,omitempty"`
	MaxRejects  int64    `json:"max_rejects,omitempty"`
	// Survey is Request.Survey.
	Survey bool `json:"survey,omitempty"`
	// Readers is how many may read at once; 0 leaves that to the source's host.
	Readers int `json:"readers,omitempty"`
	// Stall, if set, is how long the source may give nothing.
	Stall time.Duration `json:"stall,omitempty"`
	// Linger is how long a node keeps the snapshot for a caller that was cut off.
	// That caller asks for it again by the Snapshot of its Contents.
	Linger   time.Duration `json:"linger,omitempty"`
	Snapshot string        `json:"snapshot,omitempty"`
}

// Contents is what a Feed will stream.
type Contents struct {
	DefaultSchema string      `json:"default_schema,omitempty"`
	Tables        []Table     `json:"tables"`
	Notes         []string    `json:"notes,omitempty"`
	Caveats       []string    `json:"caveats,omitempty"`
	Missing       []TableName `json:"missing,omitempty"`
	Snapshot      string      `json:"snapshot,omitempty"`
	// FileBytes is that of the Snapshot.
	FileBytes int64 `json:"file_bytes,omitempty"`
}

// Room is how one copy spends its memory in one process.
type Room struct {
	// Batches is the budget that all batches come from. Running out of it is
	// what makes readers wait for slow targets.
	Batches *flowctl.Budget
	// BatchBytes is the size that batches should have.
	BatchBytes int
	// Endpoint is the memory for the buffers of each source, target or link.
	Endpoint int64
}
