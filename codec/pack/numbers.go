package pack

import "math/bits"

// How a sequence of numbers is encoded. The last three hold further sequences,
// each of an encoding that is listed before their own.
const (
	constant = iota
	fixedWidth
	binned
	scaled
	deltas
	decimals
	anyNumbers
)

// Fewer values than this repay no table and no search.
const fewValues = 32

// writeNumbers overwrites values, unless the level is None.
func (p *Packer) writeNumbers(values []int64) {
	if len(values) == 0 {
		return
	}
	least, most := bounds(values)
	if p.level != None && least != most && p.deltasPay(values, uint64(most-least)) {
		p.writeByte(deltas)
		p.writeWord(values[0])
		for i, next := range values[1:] {
			values[i] = next - values[i]
		}
		values = values[:len(values)-1]
		least, most = bounds(values)
	}
	if least == most {
		p.writeByte(constant)
		p.writeWord(least)
		return
	}
	if p.level != None {
		if divisor := commonDivisor(values, least); divisor > 1 {
			p.writeByte(scaled)
			p.writeWord(least)
			p.writeWord(int64(divisor))
			for i, v := range values {
				values[i] = int64(uint64(v-least) / divisor)
			}
			least, most = 0, int64(uint64(most-least)/divisor)
		}
	}
	if p.level == Best && len(values) >= fewValues {
		p.writeBinned(values, least, most)
	} else {
		p.writeFixedWidth(values, least, most)
	}
}

func (p *Packer) deltasPay(values []int64, spread uint64) bool {
	if p.level == Best && len(values) >= fewValues {
		plain, delta := sequenceCosts(values, nil)
		return delta < plain*0.95
	}
	least, most := values[1]-values[0], values[1]-values[0]
	for i, next := range values[1:] {
		least, most = min(least, next-values[i]), max(most, next-values[i])
		if uint64(most-least) > spread/2 {
			return false
		}
	}
	return true
}

func bounds(values []int64) (least, most int64) {
	least, most = values[0], values[0]
	for _, v := range values {
		least, most = min(least, v), max(most, v)
	}
	return least, most
}

// commonDivisor returns the greatest divisor of all distances from least, or 0
// if there are none.
func commonDivisor(values []int64, least int64) (divisor uint64) {
	for _, v := range values {
		if divisor = gcd(uint64(v-least), divisor); divisor == 1 {
			break
		}
	}
	return divisor
}

func gcd(a, b uint64) uint64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

func (p *Packer) writeFixedWidth(values []int64, least, most int64) {
	width := uint(bits.Len64(uint64(most - least)))
	p.writeByte(fixedWidth)
	p.writeWord(least)
	p.writeCount(int(width))
	buffer := resize(&p.bits, bytesOfBits(uint(len(values))*width)+bitSlack)
	p.writeBytes(packBits(buffer, values, least, width), holdsNumbers)
}

// readNumbers fills values from a sequence whose encoding is less than below.
func (u *Unpacker) readNumbers(values []int64, below byte) {
	if len(values) == 0 {
		return
	}
	encoding := u.readByte()
	if encoding >= below {
		u.failf("%d is not an encoding that these numbers may have", encoding)
	}
	if u.err != nil {
		return
	}
	switch encoding {
	case constant:
		value := u.readWord()
		for i := range values {
			values[i] = value
		}
	case fixedWidth:
		base, width := u.readWord(), uint(u.readCount("bits in a number", 64))
		unpackBits(values, u.readBits(uint(len(values))*width), base, width)
	case binned:
		u.readBinned(values)
	case scaled:
		base, factor := u.readWord(), u.readWord()
		u.readNumbers(values, scaled)
		for i, v := range values {
			values[i] = base + v*factor
		}
	case deltas:
		values[0] = u.readWord()
		u.readNumbers(values[1:], deltas)
		var sum int64
		for i, v := range values {
			sum += v
			values[i] = sum
		}
	case decimals:
		u.readDecimals(values)
	}
}
