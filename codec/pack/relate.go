package pack

import "github.com/penstock/penstock/codec"

// absentID is the id, in a key column, of every row that is not Present.
const absentID = maxEntries

// link gives, for each of the ids, the place of the last equal one before it,
// or else the place just before it. All but absentID are less than distinct.
func (s *scratch) link(ids []uint16, distinct int) []uint16 {
	lastAt := resize(&s.lastAt, absentID+1)
	clear(lastAt[:distinct])
	lastAt[absentID] = 0
	earlier := resize(&s.earlier, len(ids))
	for i, id := range ids {
		after := lastAt[id]
		if after == 0 {
			after = int32(max(i, 1))
		}
		earlier[i], lastAt[id] = uint16(after-1), int32(i+1)
	}
	return earlier
}

// linkToPrevious is link for n ids that are all the same.
func (s *scratch) linkToPrevious(n int) []uint16 {
	earlier := resize(&s.earlier, n)
	for i := range earlier {
		earlier[i] = uint16(max(i-1, 0))
	}
	return earlier
}

// linkPeer links the n Present values of c by the key column back before it.
func (p *Packer) linkPeer(c *codec.Column, index, back, n int) []uint16 {
	if back == 0 {
		return p.linkToPrevious(n)
	}
	key := p.peers.at(index - back)
	return p.link(pick(resize(&p.earlier, len(key.ids)), key.ids, c, codec.Present), key.distinct)
}

// readLinks is the counterpart of linkPeer. The strings of a key column have a
// dictionary, so equal ones have equal spans.
func (u *Unpacker) readLinks(columns []codec.Column, index, n int) []uint16 {
	back := u.readCount("columns to go back", index)
	if back == 0 {
		return u.linkToPrevious(n)
	}
	key := &columns[index-back]
	words, ids := pick(u.take(len(key.Words)), key.Words, key, codec.Present), resize(&u.ids, len(key.Words))
	defer u.giveBack()
	if u.interner.reset(min(len(words), maxEntries)); !u.interner.internWords(ids, words, maxEntries) {
		u.failf("its key column has more than %d distinct values", maxEntries)
		return nil
	}
	spread(ids, len(words), key, absentID)
	return u.link(pick(ids, ids, &columns[index], codec.Present), len(u.interner.entries))
}

// operandAt is a row of a column that another is related to.
func operandAt(other *codec.Column, row int) int64 {
	if other.Marks[row] != codec.Present {
		return 0
	}
	return other.Words[row]
}

// operands fills room with other's words in the rows where c is Present.
func operands(room []int64, other, c *codec.Column) []int64 {
	if !hasMarks(other) {
		return pick(room, other.Words, c, codec.Present)
	}
	for row := range room {
		room[row] = operandAt(other, row)
	}
	return pick(room, room, c, codec.Present)
}

// divide is division with a remainder that is also defined for 0.
func divide(value, factor int64) (quotient, remainder int64) {
	if factor == 0 {
		return 0, value
	}
	return value / factor, value % factor
}

func (p *Packer) writeRelated(columns []codec.Column, index int, chosen choice, values []int64) {
	c := &columns[index]
	p.writeCount(chosen.back)
	if chosen.encoding == byDrift {
		earlier := p.linkPeer(c, index, chosen.back, len(values))
		p.writeWord(values[0])
		for i := len(values) - 1; i > 0; i-- {
			values[i] -= values[earlier[i]]
		}
		p.writeNumbers(values[1:])
		return
	}
	others := operands(p.take(len(c.Words)), &columns[index-chosen.back], c)
	defer p.giveBack()
	if chosen.encoding == byDifference {
		for i, other := range others {
			values[i] -= other
		}
		p.writeNumbers(values)
		return
	}
	for i, other := range others {
		values[i], others[i] = divide(values[i], other/chosen.unit)
	}
	p.writeWord(chosen.unit)
	p.writeNumbers(values)
	p.writeNumbers(others)
}

func (u *Unpacker) readRelated(columns []codec.Column, index int, encoding byte, values []int64) {
	if encoding == byDrift {
		earlier := u.readLinks(columns, index, len(values))
		values[0] = u.readWord()
		u.readNumbers(values[1:], anyNumbers)
		for i := 1; i < len(earlier); i++ {
			values[i] += values[earlier[i]]
		}
		return
	}
	c, back := &columns[index], u.readCount("columns to go back", index)
	if back == 0 || !columns[index-back].Type.InWords() {
		u.failf("it is related to a column that is not an earlier one of words")
		return
	}
	others := operands(u.take(len(c.Words)), &columns[index-back], c)
	defer u.giveBack()
	if encoding == byMultiple {
		unit := u.readWord()
		if unit <= 0 {
			u.failf("it is a multiple of units of %d", unit)
			return
		}
		u.readNumbers(values, anyNumbers)
		for i, other := range others {
			others[i] = values[i] * (other / unit)
		}
	}
	u.readNumbers(values, anyNumbers)
	for i, other := range others {
		values[i] += other
	}
}
