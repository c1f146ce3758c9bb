package pack

import "github.com/penstock/penstock/codec"

// maxBack is how many of the columns before it a column is compared with.
const maxBack = 19

// peer is what the columns after a column know of it, to use it as their key.
type peer struct {
	// distinct is 0 if the column is of no use as a key.
	distinct int
	// ids has an element for each row.
	ids []uint16
	// earlier has, for each sampled row, the last row before it with its id.
	earlier [maxSample]uint16
}

// peers holds the latest columns of a batch, which are all sampled in the same rows.
type peers struct {
	sampled []int
	ring    []peer
	ids     []uint16
}

func (ps *peers) reset(b *codec.Batch, level Level) {
	if level != Best {
		return
	}
	for i := range resize(&ps.sampled, sampleSize(b.Rows-1)) {
		ps.sampled[i] = 1 + samplePlace(i, len(ps.sampled), b.Rows-1)
	}
	ring := resize(&ps.ring, min(len(b.Columns), maxBack+1))
	ids := resize(&ps.ids, len(ring)*b.Rows)
	for i := range ring {
		ring[i].ids = ids[i*b.Rows:][:b.Rows]
	}
}

func (ps *peers) at(index int) *peer { return &ps.ring[index%len(ps.ring)] }

// offerKey makes a column whose values have just been interned a key.
func (p *Packer) offerKey(c *codec.Column, index int) {
	key := p.peers.at(index)
	key.distinct = len(p.interner.entries)
	spread(key.ids, copy(key.ids, p.ids), c, absentID)
	earlier := p.link(key.ids, key.distinct)
	for i, row := range p.peers.sampled {
		key.earlier[i] = earlier[row]
	}
}
