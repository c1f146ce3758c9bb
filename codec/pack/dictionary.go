package pack

import "github.com/penstock/penstock/codec"

// The codes of a column with a dictionary.
const (
	nextEntry = iota
	// asEarlier repeats the value that came with the same key the last time.
	asEarlier
	firstEntry
)

// writeDictionary follows choose, which has left the entries in the interner
// and the values' ids in p.ids.
func (p *Packer) writeDictionary(c *codec.Column, index int, chosen choice, codes []int64) {
	ids, known := p.ids[:len(codes)], uint16(0)
	for i, id := range ids {
		if codes[i] = firstEntry + int64(id); id == known {
			codes[i] = nextEntry
			known++
		}
	}
	if chosen.predicts {
		for i, earlier := range p.linkPeer(c, index, chosen.back, len(codes)) {
			if ids[i] == ids[earlier] && i > 0 {
				codes[i] = asEarlier
			}
		}
	}
	p.writeCount(chosen.back)
	p.writeCount(int(known))
	if p.level == Best && known > 32 && !chosen.predicts {
		p.writeBinnedAround(codes, 0, 0, firstEntry+int64(known))
	} else {
		p.writeNumbers(codes)
	}
	p.writeDirect(c, codes[:copy(codes, p.interner.entries)])
}

func (u *Unpacker) readDictionary(columns []codec.Column, index int, values []int64) {
	c := &columns[index]
	earlier := u.readLinks(columns, index, len(values))
	entries := u.take(u.readCount("dictionary entries", min(len(values), maxEntries)))
	defer u.giveBack()
	u.readNumbers(values, anyNumbers)
	if u.readDirect(c, entries); u.err != nil {
		return
	}
	known := 0
	for i, code := range values {
		switch {
		case uint64(code-firstEntry) < uint64(known):
			values[i] = entries[code-firstEntry]
		case code == asEarlier && i > 0:
			values[i] = values[earlier[i]]
		case code == nextEntry && known < len(entries):
			values[i] = entries[known]
			known++
		default:
			u.failf("%d is not a code of its dictionary", code)
			return
		}
	}
	if known < len(entries) {
		u.failf("its dictionary has entries that are not used")
	} else if !c.Type.InWords() {
		u.spend(int64(totalLength(values) - totalLength(entries)))
	}
}
