package pack

import "github.com/penstock/penstock/codec"

// The flags that start a column.
const (
	onHeap = 1 << iota
	marked
)

// How a column's Present values are encoded.
const (
	direct = iota
	byDictionary
	byDrift
	byDifference
	byMultiple
)

func hasMarks(c *codec.Column) bool { return c.HasNull || c.HasOdd }

// heapBytes adds up the lengths of a column's heap and Odd values.
func heapBytes(c *codec.Column) (total int) {
	switch inWords := c.Type.InWords(); {
	case inWords && !c.HasOdd:
	case !hasMarks(c):
		return totalLength(c.Words)
	default:
		for row, mark := range c.Marks {
			if mark == codec.Odd || mark == codec.Present && !inWords {
				total += spanLength(c.Words[row])
			}
		}
	}
	return total
}

// columnBound is the most that a column takes at level None.
func columnBound(rows, heap int) int { return rows*codec.CellBytes + heap + heap/1024 + 96 }

// pick copies the elements of from whose row of c has that mark to the start of to.
func pick[T any](to, from []T, c *codec.Column, mark codec.Mark) []T {
	if !hasMarks(c) && mark == codec.Present {
		return to[:copy(to, from)]
	}
	n := 0
	for row, m := range c.Marks {
		if to[n] = from[row]; m == mark {
			n++
		}
	}
	return to[:n]
}

// spread undoes pick for n Present values, in place. Other rows get absent.
func spread[T any](values []T, n int, c *codec.Column, absent T) {
	for row := len(c.Marks) - 1; row >= n; row-- {
		if c.Marks[row] == codec.Present {
			n--
			values[row] = values[n]
		} else {
			values[row] = absent
		}
	}
}

func (p *Packer) writeColumn(columns []codec.Column, index int) {
	c, start := &columns[index], len(p.out)
	var flags byte
	if !c.Type.InWords() {
		flags |= onHeap
	}
	if hasMarks(c) {
		flags |= marked
	}
	p.writeByte(flags)
	values := p.take(len(c.Words))
	if hasMarks(c) {
		for row, mark := range c.Marks {
			values[row] = int64(mark)
		}
		p.writeNumbers(values)
	}
	if p.level == None && !hasMarks(c) {
		p.writeValues(columns, index, c.Words) // which None leaves as they are
	} else {
		p.writeValues(columns, index, pick(values, c.Words, c, codec.Present))
	}
	if c.HasOdd {
		p.writeStrings(pick(values, c.Words, c, codec.Odd), c.Heap)
	}
	p.giveBack()
	// Encodings are chosen from samples, which can mislead.
	if level, size := p.level, len(p.out)-start; level != None && size > columnBound(len(c.Words), 0) &&
		size > columnBound(len(c.Words), heapBytes(c)) {
		p.level, p.out = None, p.out[:start]
		p.writeColumn(columns, index)
		if p.level = level; level == Best {
			p.peers.at(index).distinct = 0 // without its dictionary it is no key
		}
	}
}

func (p *Packer) writeValues(columns []codec.Column, index int, values []int64) {
	c, chosen := &columns[index], p.choose(columns, index, values)
	if len(values) == 0 {
		return
	}
	p.writeByte(chosen.encoding)
	switch chosen.encoding {
	case direct:
		p.writeDirect(c, values)
	case byDictionary:
		p.writeDictionary(c, index, chosen, values)
	default:
		p.writeRelated(columns, index, chosen, values)
	}
}

func (p *Packer) writeDirect(c *codec.Column, values []int64) {
	if !c.Type.InWords() {
		p.writeStrings(values, c.Heap)
	} else if form, ok := p.decimalForm(c.Type, values); ok {
		p.writeDecimals(values, form)
	} else {
		p.writeNumbers(values)
	}
}

func (u *Unpacker) readColumn(columns []codec.Column, index int) {
	c, flags := &columns[index], u.readByte()
	if flags > onHeap|marked || (flags&onHeap == 0) != c.Type.InWords() {
		u.failf("its flags %#x do not suit the type %s", flags, c.Type)
	}
	counts := [codec.Odd + 1]int{codec.Present: len(c.Words)}
	if flags&marked != 0 {
		counts = u.readMarks(c)
	}
	c.HasNull, c.HasOdd = counts[codec.Null] > 0, counts[codec.Odd] > 0
	values := c.Words[:counts[codec.Present]]
	if u.readValues(columns, index, values); u.err != nil {
		return
	}
	if c.Type.Kind == codec.UUID {
		for _, span := range values {
			if spanLength(span) != 16 {
				u.failf("a UUID has %d bytes", spanLength(span))
				return
			}
		}
	}
	spread(c.Words, len(values), c, 0)
	if c.HasOdd {
		spans := u.take(counts[codec.Odd])
		defer u.giveBack()
		u.readStrings(spans)
		for row, mark := range c.Marks {
			if mark == codec.Odd {
				c.Words[row], spans = spans[0], spans[1:]
			}
		}
	}
}

func (u *Unpacker) readMarks(c *codec.Column) (counts [codec.Odd + 1]int) {
	u.readNumbers(c.Words, anyNumbers)
	var nulls, odds int64
	for row, mark := range c.Words {
		if uint64(mark) > uint64(codec.Odd) {
			u.failf("%d is not a mark", mark)
			break
		}
		c.Marks[row] = codec.Mark(mark)
		nulls, odds = nulls+mark&1, odds+mark>>1
	}
	return [...]int{codec.Present: len(c.Words) - int(nulls+odds), codec.Null: int(nulls), codec.Odd: int(odds)}
}

func (u *Unpacker) readValues(columns []codec.Column, index int, values []int64) {
	if len(values) == 0 || u.err != nil {
		return
	}
	switch c, encoding := &columns[index], u.readByte(); {
	case encoding == direct:
		u.readDirect(c, values)
	case encoding == byDictionary:
		u.readDictionary(columns, index, values)
	case encoding <= byMultiple && c.Type.InWords():
		u.readRelated(columns, index, encoding, values)
	default:
		u.failf("%d is not an encoding of the type %s", encoding, c.Type)
	}
}

func (u *Unpacker) readDirect(c *codec.Column, values []int64) {
	if c.Type.InWords() {
		u.readNumbers(values, anyNumbers)
	} else {
		u.readStrings(values)
	}
}
