package pack

import (
	"math/bits"
	"slices"
)

// A binned number is its distance from a centre, as a tiny float would hold
// it, and the bits that this drops. Bins follow the shape of the data and are
// entropy coded; the dropped bits are noise, and are stored as they are.

// With more precision, an even spread has bins too rare for the FSE library.
const maxPrecision = 5

// binOf returns a distance's bin, and how many low bits the bin leaves open.
// Bins grow with the distance, and are negative where it is.
func binOf(distance int64, precision uint) (bin int64, open uint) {
	sign := distance >> 63
	size := uint64(distance ^ sign)
	open = uint(bits.Len64(size>>(precision%64)|1)) - 1
	return int64(uint64(open)<<(precision%64)+size>>(open%64)) ^ sign, open
}

// binStart is the inverse of binOf: the least distance of a bin.
func binStart(bin int64, precision uint) (distance int64, open uint) {
	sign := bin >> 63
	size := bin ^ sign
	open = uint(min(max(size>>precision, 1)-1, 63))
	return (size - int64(open)<<precision ^ sign) << open, open
}

// centreOf returns a value that stands out as common, or else the median.
func centreOf(values []int64) int64 {
	var room [48]int64
	sample := room[:min(len(room), len(values)/4+1)]
	for i := range sample {
		sample[i] = values[samplePlace(i, len(sample), len(values))]
	}
	slices.Sort(sample)
	centre, longest, run := sample[len(sample)/2], 2, 1
	for i, v := range sample[1:] {
		if run++; v != sample[i] {
			run = 1
		} else if run > longest {
			centre, longest = v, run
		}
	}
	return centre
}

func (p *Packer) writeBinned(values []int64, least, most int64) {
	centre := centreOf(values)
	if most-least < 0 {
		centre = 0 // from any other, a distance could overflow
	}
	p.writeBinnedAround(values, centre, least, most)
}

func (p *Packer) writeBinnedAround(values []int64, centre, least, most int64) {
	// Each bin costs about a byte of table, which a short sequence must repay.
	precision, mostBins := uint(maxPrecision), int64(min(len(values)/4, 256))
	var first int64
	for ; ; precision-- {
		first, _ = binOf(least-centre, precision)
		if last, _ := binOf(most-centre, precision); last-first < mostBins || precision == 0 {
			break
		}
	}
	p.writeByte(binned)
	p.writeWord(centre)
	p.writeCount(int(precision))
	p.writeWord(first)
	tokens := resize(&p.tokens, len(values))
	buffer := resize(&p.bits, bytesOfBits(uint(len(values)*bits.Len64(uint64(most-least))))+bitSlack)
	noise := splitBins(tokens, buffer, values, centre, first, precision)
	p.writeBytes(tokens, holdsSymbols)
	p.writeBytes(noise, holdsNumbers)
}

func splitBins(tokens, buffer []byte, values []int64, centre, first int64, precision uint) (noise []byte) {
	var w bitWriter
	tokens = tokens[:len(values)]
	for i, v := range values {
		bin, open := binOf(v-centre, precision)
		tokens[i] = byte(bin - first)
		w = w.put(buffer, uint64(v-centre)&(1<<(open%64)-1), open)
	}
	return w.finish(buffer)
}

func (u *Unpacker) readBinned(values []int64) {
	centre, precision, first := u.readWord(), uint(u.readCount("bits of precision", 7)), u.readWord()
	var starts [256]int64
	var opens [256]uint8
	for token := range starts {
		start, open := binStart(first+int64(token), precision)
		starts[token], opens[token] = centre+start, uint8(open)
	}
	tokens := resize(&u.tokens, len(values))
	u.readBytes(tokens)
	var total, at uint
	for _, token := range tokens {
		total += uint(opens[token])
	}
	noise := u.readBits(total)
	for i, token := range tokens {
		open := uint(opens[token])
		values[i] = starts[token] + int64(bitsAt(noise, at)&(1<<(open%64)-1))
		at += open
	}
}
