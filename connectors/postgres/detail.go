package postgres

import (
	"encoding/json"
	"slices"

	"github.com/penstock/penstock/connectors"
)

// detail is the Native.Detail of a column: what another PostgreSQL needs to make it again.
type detail struct {
	// Domain is its type, where Native.Type is that domain's base.
	Domain    string `json:"domain,omitempty"`
	Collation string `json:"collation,omitempty"`
	// Locale is set for an ICU collation that a user made.
	Locale string `json:"locale,omitempty"`
	// Nondeterministic is read by sqlexpr too.
	Nondeterministic bool `json:"nondeterministic,omitempty"`
	// Types are the user's own that it needs, each after those that it uses, and
	// Parts tells them from others of the same names.
	Types []userType `json:"types,omitempty"`
	Parts []string   `json:"parts,omitempty"`
	// Sequences are those of its identity or its default.
	Sequences []sequence `json:"sequences,omitempty"`
	// Extensions are those that its table needs, each with a schema unless that is on the search path.
	Extensions []connectors.TableName `json:"extensions,omitempty"`
	// Key is set on the first column of a primary key that is out of the ordinary.
	Key *keyDetail `json:"key,omitempty"`
}

type keyDetail struct {
	Name                 string
	Deferrable, Deferred bool
}

func (d detail) String() string {
	if text, _ := json.Marshal(d); string(text) != "{}" {
		return string(text)
	}
	return ""
}

func detailOf(c connectors.Column) (d detail) {
	if c.Native.System != system || json.Unmarshal([]byte(c.Native.Detail), &d) != nil {
		return detail{}
	}
	return d
}

// hasTypeOf reports whether the column holds just the values of a source's column.
func (c column) hasTypeOf(from connectors.Column) bool {
	parts := detailOf(from).Parts
	return from.Native.System == system && from.Native.Type == c.Declared &&
		(parts == nil || slices.Equal(parts, slices.Sorted(slices.Values(c.Parts))))
}
