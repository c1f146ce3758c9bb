package pack

import (
	"math"
	"slices"

	"github.com/penstock/penstock/codec"
)

// choice is a way to encode a column's values.
type choice struct {
	encoding byte
	// back is how far before this one the related column is.
	back int
	// predicts says that a dictionary's codes use asEarlier.
	predicts bool
	// unit divides the related column, for byMultiple.
	unit int64
	cost float64
}

// consider takes other if it wins by more than samples tend to err.
func (c *choice) consider(other choice) {
	if other.cost < c.cost*0.97-0.1 {
		*c = other
	}
}

// choose picks the encoding of a column's Present values.
func (p *Packer) choose(columns []codec.Column, index int, values []int64) choice {
	c, inWords := &columns[index], columns[index].Type.InWords()
	if p.level == Best {
		p.peers.at(index).distinct = 0
	}
	switch {
	case p.level == None || len(values) < fewValues:
		return choice{encoding: direct}
	case p.level == Fast && !inWords && p.intern(c, values, len(values)/8):
		return choice{encoding: byDictionary}
	case p.level == Fast:
		return choice{encoding: direct}
	}
	best := choice{encoding: direct, cost: math.Inf(1)}
	var entryCost float64
	if inWords {
		var form *decimalForm
		if found, ok := p.decimalForm(c.Type, values); ok {
			form = &found
		}
		plain, delta := sequenceCosts(values, form)
		best.cost, entryCost = min(plain, delta), plain
		if c.Type.Kind != codec.Float && best.cost > 1 {
			p.considerRelations(&best, columns, index)
		}
	}
	if p.intern(c, values, min(len(values)*3/4, maxEntries)) {
		if len(p.interner.entries) > 1 {
			p.offerKey(c, index)
		}
		best.consider(p.bestDictionary(c, index, entryCost))
	}
	return best
}

// intern puts the values' ids in p.ids, unless they are too varied.
func (p *Packer) intern(c *codec.Column, values []int64, most int) bool {
	ids := resize(&p.ids, len(values))
	p.interner.reset(most)
	part := func(from, to, most int) bool {
		if c.Type.InWords() {
			return p.interner.internWords(ids[from:to], values[from:to], most)
		}
		return p.interner.internSpans(ids[from:to], values[from:to], c.Heap, most)
	}
	// A start with hardly a repeat spares the rest.
	const start, repeats = 2048, 32
	first := min(start, len(values))
	return part(0, first, min(most, start-repeats)) && part(first, len(values), most)
}

// bestDictionary finds the key, if any, that best predicts the interned values.
func (p *Packer) bestDictionary(c *codec.Column, index int, entryCost float64) choice {
	counts := resize(&p.lastAt, len(p.interner.entries))
	if len(counts) == 1 {
		return choice{encoding: byDictionary}
	}
	clear(counts)
	for _, id := range p.ids {
		counts[id]++
	}
	idCost, distinct := entropy(counts, len(p.ids))
	if distinct > 64 {
		idCost = (idCost + log2(float64(distinct))) / 2 // beyond these, ids share bins
	}
	fresh := float64(distinct) / float64(len(p.ids))
	cost := func(hits float64) float64 {
		misses := max(1-hits-fresh, 0)
		return fresh*entryCost + misses*idCost + surprise(hits) + surprise(fresh) + surprise(misses)
	}
	best := choice{encoding: byDictionary, cost: cost(0)}
	ids := p.peers.at(index).ids
	for back := range min(index, maxBack) + 1 {
		key := p.peers.at(index - back)
		if key.distinct == 0 {
			continue
		}
		hits, tries := 0, 1
		for i, row := range p.peers.sampled {
			earlier := int(key.earlier[i])
			if back == 0 {
				earlier = row - 1
			}
			if c.Marks[row] == codec.Present {
				if tries++; ids[row] == ids[earlier] {
					hits++
				}
			}
		}
		best.consider(choice{encoding: byDictionary, back: back, predicts: true, cost: cost(float64(hits) / float64(tries))})
	}
	return best
}

// surprise is an outcome's share of the entropy.
func surprise(odds float64) float64 { return -odds * log2(odds) }

// considerRelations tries each earlier column as a key, a term and a factor.
func (p *Packer) considerRelations(best *choice, columns []codec.Column, index int) {
	var room [maxSample]int64
	for _, encoding := range [...]byte{byDifference, byDrift, byMultiple} {
		var leader choice
		leastRough := math.MaxInt
		for back := 1; back <= min(index, maxBack); back++ {
			candidate := choice{encoding: encoding, back: back}
			if sample := p.residues(room[:0], columns, index, &candidate); len(sample) >= fewValues/2 {
				if rough := roughCost(sample); rough < leastRough {
					leader, leastRough = candidate, rough
				}
			}
		}
		if leader.back > 0 {
			leader.cost = sampleCost(p.residues(room[:0], columns, index, &leader))
			best.consider(leader)
		}
	}
}

// residues appends what a relation leaves of the sampled rows, if it applies.
func (p *Packer) residues(sample []int64, columns []codec.Column, index int, relation *choice) []int64 {
	c, other, rows := &columns[index], &columns[index-relation.back], p.peers.sampled
	switch key := p.peers.at(index - relation.back); {
	case relation.encoding == byDrift && key.distinct > 0:
		last := int64(0)
		for i, row := range rows {
			if c.Marks[row] == codec.Present {
				if earlier := key.earlier[i]; c.Marks[earlier] == codec.Present {
					last = c.Words[earlier]
				}
				sample = append(sample, c.Words[row]-last)
			}
		}
	case relation.encoding == byDrift || !other.Type.InWords() || other.Type.Kind == codec.Float:
	case relation.encoding == byDifference:
		for _, row := range rows {
			if c.Marks[row] == codec.Present {
				sample = append(sample, c.Words[row]-operandAt(other, row))
			}
		}
	default:
		var unit uint64
		for i := 0; i < len(rows) && unit != 1; i++ {
			operand := operandAt(other, rows[i])
			unit = gcd(uint64(max(operand, -operand)), unit)
		}
		relation.unit = max(int64(unit), 1)
		if !slices.ContainsFunc(rows, func(row int) bool { return operandAt(other, row) != relation.unit }) {
			return nil // everything is a multiple of 1
		}
		for _, row := range rows {
			if c.Marks[row] == codec.Present {
				quotient, remainder := divide(c.Words[row], operandAt(other, row)/relation.unit)
				if remainder != 0 {
					return nil
				}
				sample = append(sample, quotient)
			}
		}
	}
	return sample
}
