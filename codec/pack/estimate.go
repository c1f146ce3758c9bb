package pack

import (
	"math"
	"math/bits"
)

// Costs are estimates, in bits for each value.

const maxSample = 256

func sampleSize(n int) int { return min(max(n/16, fewValues), maxSample, n) }

// samplePlace returns the place, below n, of sample i of count. The places
// ascend unevenly, so that they do not fall in step with a cycle in the data.
func samplePlace(i, count, n int) int {
	jitter := uint64(i+1) * 0x9e3779b97f4a7c15
	jitter = (jitter ^ jitter>>29) * 0xbf58476d1ce4e5b9 >> 48
	return int((uint64(i)<<16 | jitter) * uint64(n) / uint64(count) >> 16)
}

// log2 is within 0.005 of math.Log2, and several times faster.
func log2(x float64) float64 {
	word := math.Float64bits(x)
	fraction := float64(word&(1<<52-1)) / (1 << 52)
	return float64(int(word>>52)-1023) + fraction + fraction*(1-fraction)*(0.4228-0.1592*fraction)
}

// entropy is the cost of symbols with those counts, which add up to total.
func entropy(counts []int32, total int) (cost float64, symbols int) {
	for _, count := range counts {
		if count > 0 {
			cost -= float64(count) * log2(float64(count))
			symbols++
		}
	}
	return cost/float64(total) + log2(float64(total)), symbols
}

// entropyBytes is about the size of a piece under FSE, with its table.
func entropyBytes(piece []byte) int {
	// Two tables, so that a run does not wait on one counter.
	var counts, others [256]int32
	rest := piece
	for ; len(rest) >= 2; rest = rest[2:] {
		counts[rest[0]]++
		others[rest[1]]++
	}
	for symbol, count := range others {
		counts[symbol] += count
	}
	cost, symbols := entropy(counts[:], len(piece)-len(rest))
	return int(cost*float64(len(piece))/8) + symbols
}

// sampleCost is the cost of binning numbers like these, of which there are some.
func sampleCost(sample []int64) float64 {
	const precision = 2
	least, most := bounds(sample)
	if least == most {
		return 0
	}
	centre, divisor := centreOf(sample), int64(min(commonDivisor(sample, least), math.MaxInt64))
	var counts [512]int32
	noise := uint(0)
	for _, v := range sample {
		if v -= centre; divisor > 1 {
			v /= divisor
		}
		bin, open := binOf(v, precision)
		counts[bin+256]++
		noise += open
	}
	cost, symbols := entropy(counts[:], len(sample))
	// A sample understates entropy by about this much for each symbol.
	return cost + (float64(noise)+0.72*float64(symbols-1))/float64(len(sample))
}

// sequenceCosts returns the cost of two or more values as they are and as
// deltas. With a form, it is the cost of their digits.
func sequenceCosts(values []int64, form *decimalForm) (plain, delta float64) {
	var sample, steps [maxSample]int64
	count := sampleSize(len(values) - 1)
	for i := range count {
		at := samplePlace(i, count, len(values)-1)
		before, value := values[at], values[at+1]
		if form != nil {
			before, value = form.digits(before), form.digits(value)
		}
		sample[i], steps[i] = value, value-before
	}
	return sampleCost(sample[:count]), sampleCost(steps[:count])
}

// roughCost ranks samples for a fraction of the work of sampleCost.
func roughCost(sample []int64) (total int) {
	for i, v := range sample[1:] {
		step := v - sample[i]
		total += bits.Len64(uint64(step<<1 ^ step>>63))
	}
	return total
}
