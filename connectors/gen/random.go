package gen

import "math/bits"

// random is a SplitMix64 sequence. Unlike those of math/rand it is inlined, and
// starting one for each row costs next to nothing.
type random uint64

// newRandom starts the sequence that belongs to one row, or other numbered item.
func newRandom(seed uint64, item int64) random {
	r := random(seed)
	r = random(r.next() + uint64(item))
	return random(r.next())
}

func (r *random) next() uint64 {
	*r += 0x9e3779b97f4a7c15
	z := uint64(*r)
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

func (r *random) draw() draw { return draw(r.next()) }

// draw is 64 random bits, to be spent on several choices. They stay even while
// the product of their ranges is far below 2^64.
type draw uint64

// between returns a number from least to most, both included.
func (d *draw) between(least, most int64) int64 {
	choice, rest := bits.Mul64(uint64(*d), uint64(most-least+1))
	*d = draw(rest)
	return least + int64(choice)
}
