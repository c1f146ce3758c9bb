package sqlite

import (
	"encoding/json"

	"github.com/penstock/penstock/connectors"
)

// detail is what only SQLite can keep of a column or an index, as the JSON of
// its Native.Detail. It holds no SQL.
type detail struct {
	Collation string `json:"collation,omitempty"`
	// Strict and WithoutRowid are the table's, and each of its columns has them.
	Strict       bool `json:"strict,omitempty"`
	WithoutRowid bool `json:"without_rowid,omitempty"`
	// Reuses marks an identity without AUTOINCREMENT.
	Reuses bool `json:"reuses,omitempty"`
	// KeyCollation and KeyDescending are the column's in the primary key.
	KeyCollation  string `json:"key_collation,omitempty"`
	KeyDescending bool   `json:"key_descending,omitempty"`
	// Collations has, by place, those of an index's keys that are not their columns' own.
	Collations map[int]string `json:"collations,omitempty"`
}

func (d detail) String() string {
	if text, _ := json.Marshal(d); string(text) != "{}" {
		return string(text)
	}
	return ""
}

// detailOf returns none for another system's, or for one that it cannot read.
func detailOf(native connectors.Native) (d detail) {
	if native.System != system || native.Detail == "" || json.Unmarshal([]byte(native.Detail), &d) != nil {
		return detail{}
	}
	return d
}
