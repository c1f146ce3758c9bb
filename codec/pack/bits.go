package pack

import "encoding/binary"

// bitSlack follows every buffer of bits, so that whole words can be moved.
const bitSlack = 16

func bytesOfBits(n uint) int { return int((n + 7) / 8) }

// bitWriter fills a buffer from the lowest bit of each byte. It is passed by
// value so that it stays in registers.
type bitWriter struct {
	pending uint64
	at      uint
}

// put adds a field that has no bit set beyond its width.
func (w bitWriter) put(buffer []byte, field uint64, width uint) bitWriter {
	used := w.at % 64
	if w.pending |= field << used; used+width >= 64 {
		binary.LittleEndian.PutUint64(buffer[w.at/64*8:], w.pending)
		w.pending = field >> 1 >> (63 - used)
	}
	w.at += width
	return w
}

func (w bitWriter) finish(buffer []byte) []byte {
	binary.LittleEndian.PutUint64(buffer[w.at/64*8:], w.pending)
	return buffer[:bytesOfBits(w.at)]
}

// bitsAt returns the 64 bits that start at that bit.
func bitsAt(buffer []byte, at uint) uint64 {
	nine := buffer[at/8 : at/8+9]
	return binary.LittleEndian.Uint64(nine)>>(at%8) | uint64(nine[8])<<1<<(63-at%8)
}

func packBits(buffer []byte, values []int64, base int64, width uint) []byte {
	var w bitWriter
	if shift := width % 64; width <= 16 {
		for ; len(values) >= 4; values = values[4:] {
			low, high := values[0]-base|(values[1]-base)<<shift, values[2]-base|(values[3]-base)<<shift
			w = w.put(buffer, uint64(low|high<<(2*shift%64)), 4*width)
		}
	}
	for _, v := range values {
		w = w.put(buffer, uint64(v-base), width)
	}
	return w.finish(buffer)
}

func unpackBits(values []int64, buffer []byte, base int64, width uint) {
	mask, at := uint64(1)<<width-1, uint(0)
	if shift := width % 64; width <= 16 {
		for ; len(values) >= 4; values, at = values[4:], at+4*width {
			low := bitsAt(buffer, at)
			high := low >> (2 * shift % 64)
			values[0], values[1] = base+int64(low&mask), base+int64(low>>shift&mask)
			values[2], values[3] = base+int64(high&mask), base+int64(high>>shift&mask)
		}
	}
	for i := range values {
		values[i] = base + int64(bitsAt(buffer, at)&mask)
		at += width
	}
}

// readBits lends n bits, and the slack that bitsAt needs.
func (u *Unpacker) readBits(n uint) []byte {
	buffer := resize(&u.bits, bytesOfBits(n)+bitSlack)
	u.readBytes(buffer[:bytesOfBits(n)])
	return buffer
}
