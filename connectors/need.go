package connectors

import (
	"slices"

	"github.com/penstock/penstock/codec/digest"
)

// Piece names a batch by its rows and its place in the source, so that a later
// reading of the same rows gives the same ID.
type Piece struct {
	ID   uint64
	Rows int
}

// Need is what some targets want of one table.
type Need struct {
	// Rows says that they want its rows, except those of the Held pieces, which are sorted.
	Rows bool     `json:"rows,omitempty"`
	Held []uint64 `json:"held,omitempty"`
	// Published has the digest of each earlier reading that a target has published.
	Published []digest.Sum `json:"published,omitempty"`
	// Unsure says that one of those may have been of another run, and so must be checked.
	Unsure bool `json:"unsure,omitempty"`
	// Digests says that pieces need their IDs, and the table its digest.
	Digests bool `json:"digests,omitempty"`
	// Verbatim says that the rows should pass undecoded.
	Verbatim bool `json:"-"`
}

// Wanted reports whether the table must be read at all.
func (n Need) Wanted() bool { return n.Rows || n.Unsure }

// Holds reports whether a piece's rows need not be sent.
func (n Need) Holds(piece Piece) bool {
	_, held := slices.BinarySearch(n.Held, piece.ID)
	return held || !n.Rows
}

// Needs has a Need for each table. Nil wants nothing.
type Needs []Need

// AllRows wants every row of that many tables.
func AllRows(tables int) Needs { return slices.Repeat(Needs{{Rows: true}}, tables) }

// With returns what two sets of targets need together.
func (ns Needs) With(others Needs) Needs {
	if ns == nil {
		return slices.Clone(others)
	}
	both := slices.Clone(ns)
	for i, other := range others {
		n := &both[i]
		if !n.Rows {
			n.Held = other.Held
		} else if other.Rows {
			n.Held = slices.DeleteFunc(slices.Clone(n.Held), func(id uint64) bool { return !other.Holds(Piece{ID: id}) })
		}
		n.Rows, n.Unsure, n.Verbatim = n.Rows || other.Rows, n.Unsure || other.Unsure, n.Verbatim && other.Verbatim
		n.Digests, n.Published = n.Digests || other.Digests, slices.Concat(n.Published, other.Published)
	}
	return both
}
