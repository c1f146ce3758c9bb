package connectors

import (
	"github.com/penstock/penstock/codec/digest"
)

// Comparison asks a Feed for the digest of one table.
type Comparison struct {
	Table int `json:"table"`
	// A row's Key puts it in a bucket, and its Fields are hashed. Without a Key, they do both.
	Fields []digest.Field `json:"fields"`
	Key    []digest.Field `json:"key,omitempty"`
	// List, if set, asks for the rows of those buckets, out of that many.
	List  []int `json:"list,omitempty"`
	Among int   `json:"among,omitempty"`
}

// Summary answers a Comparison.
type Summary struct {
	Rows int64 `json:"rows"`
	// Buckets has the bytes of a digest for each. Their number is a power of two, and
	// a row is in that of the low bits of its key's hash.
	Buckets []byte      `json:"buckets,omitempty"`
	Listed  []ListedRow `json:"listed,omitempty"`
	// Cut says that the buckets had more rows than are listed.
	Cut bool `json:"cut,omitempty"`
}

// ListedRow stands for a row, without its values.
type ListedRow struct {
	Key  digest.Sum `json:"key"`
	Hash digest.Sum `json:"hash"`
	// Shown is its key, for a person. Fields has two bytes of a hash of each value.
	Shown  string `json:"shown"`
	Fields []byte `json:"fields,omitempty"`
}
