package connectors

import (
	"context"
	"encoding/hex"
	"unicode/utf8"

	"github.com/penstock/penstock/codec"
)

// Reject is a row that was set aside, as a line of the rejects file has it.
type Reject struct {
	Table string `json:"table"`
	// Target is empty for a row that no target got.
	Target string `json:"target,omitempty"`
	// Place finds the row in the source: by its key, its number, or its file and line.
	Place  string `json:"place"`
	Column string `json:"column,omitempty"`
	Reason string `json:"reason"`
	// Values has the row's values by column, each as RawValue gives it.
	Values map[string]any `json:"values,omitempty"`
	// Raw stands in for Values where the row could not be split into them.
	Raw any `json:"raw,omitempty"`
}

// RawValue returns text for JSON: nil for nil, a string, or {"hex": "..."} for
// bytes that are not UTF-8.
func RawValue(text []byte) any {
	if text == nil {
		return nil
	} else if utf8.Valid(text) {
		return string(text)
	}
	return map[string]string{"hex": hex.EncodeToString(text)}
}

// Trier is a Loader that can have the database judge rows. Under Load.Rejects
// the engine calls Try in place of Load, and halves a batch that is refused
// until it has found the rows.
type Trier interface {
	// Try stores all rows of a batch or none. If that is because of what some row
	// holds (a repeated key, a check, a trigger's error, text that a type does not
	// take), its error is of the class ErrRowRefused, and the loader can go on.
	Try(ctx context.Context, table int, b *codec.Batch) error
}

// Sweeper is a Target with constraints that can be judged only once all tables
// are loaded, as foreign keys among them are.
type Sweeper interface {
	// Sweep is called under Load.Rejects, just before Publish. It removes the
	// loaded rows that break such constraints, and those that then lose their
	// parents, and passes each to reject: its values in the order of the Load's
	// columns, as text, with nil for NULL. Reject lowers that table's Load.Rows.
	Sweep(ctx context.Context, reject func(table int, values [][]byte, reason string) error) error
}
