package postgres

import (
	"bytes"
	"encoding/binary"

	"github.com/penstock/penstock/codec"
)

// A binary numeric is four 16-bit fields (the count of groups, the weight of
// the first, the sign, and the digits shown after the point), then groups of
// four decimal digits.
const (
	numericHeader = 8
	signNegative  = 0x4000
	signNaN       = 0xC000
)

var specialNumerics = map[string]uint16{"NaN": signNaN, "Infinity": 0xD000, "-Infinity": 0xF000}

var be = binary.BigEndian

var pow10 = [...]uint64{1, 10, 100, 1000, 10_000}

type numeric []byte

func (n numeric) valid() bool {
	return len(n) >= numericHeader && len(n) == numericHeader+2*int(be.Uint16(n))
}
func (n numeric) weight() int  { return int(int16(be.Uint16(n[2:]))) }
func (n numeric) sign() uint16 { return be.Uint16(n[4:]) }
func (n numeric) scale() int   { return int(be.Uint16(n[6:])) }

// group returns the digits that stand for 10000^power.
func (n numeric) group(power int) uint64 {
	if at := numericHeader + 2*(n.weight()-power); at >= numericHeader && at+2 <= len(n) {
		return uint64(be.Uint16(n[at:]))
	}
	return 0
}

// word returns a finite value of a column of at most 18 digits, times 10^scale.
func (n numeric) word(scale int) int64 {
	var size uint64
	for power := max(n.weight(), 0); power >= -(scale / 4); power-- {
		size = size*10_000 + n.group(power)
	}
	if rest := scale % 4; rest > 0 {
		size = size*pow10[rest] + uint64(uint16(n.group(-(scale/4)-1))/uint16(pow10[4-rest]))
	}
	if n.sign() == signNegative {
		return -int64(size)
	}
	return int64(size)
}

// textBytes is at least the length of the value's text.
func (n numeric) textBytes() int { return 4*max(n.weight()+1, 1) + n.scale() + len("-Infinity") }

func (n numeric) appendText(dst []byte) []byte {
	if n.sign() >= signNaN {
		for text, sign := range specialNumerics {
			if sign == n.sign() {
				dst = append(dst, text...)
			}
		}
		return dst
	}
	if n.sign() == signNegative {
		dst = append(dst, '-')
	}
	first := max(n.weight(), 0)
	dst = codec.AppendDecimal(dst, int64(n.group(first)), 0)
	for power := first - 1; 4*-(power+1) < n.scale(); power-- {
		if power == -1 {
			dst = append(dst, '.')
		}
		g := n.group(power)
		dst = append(dst, '0'+byte(g/1000), '0'+byte(g/100%10), '0'+byte(g/10%10), '0'+byte(g%10))
	}
	return dst[:len(dst)-(-n.scale()&3)]
}

func appendNumericHeader(dst []byte, groups, weight int, sign uint16, scale int) []byte {
	dst = be.AppendUint32(dst, uint32(numericHeader+2*groups))
	return be.AppendUint64(dst, uint64(groups)<<48|uint64(uint16(weight))<<32|uint64(sign)<<16|uint64(scale))
}

// appendNumericWord appends word / 10^scale as a field of binary COPY. The
// server strips groups of zeros from either end.
func appendNumericWord(dst []byte, word int64, scale int) []byte {
	size, sign := uint64(word), uint16(0)
	if word < 0 {
		size, sign = -size, signNegative
	}
	var groups [6]uint16
	n := 0
	switch scale % 4 { // constant divisors are several times faster
	case 1:
		groups[0], size, n = uint16(size%10*1000), size/10, 1
	case 2:
		groups[0], size, n = uint16(size%100*100), size/100, 1
	case 3:
		groups[0], size, n = uint16(size%1000*10), size/1000, 1
	}
	for ; size > 0; n++ {
		groups[n], size = uint16(size%10_000), size/10_000
	}
	dst = appendNumericHeader(dst, n, n-1-(scale+3)/4, sign, scale)
	for ; n > 0; n-- {
		dst = be.AppendUint16(dst, groups[n-1])
	}
	return dst
}

// appendNumericText does the same for plain digits, such as -12.50.
func appendNumericText(dst, text []byte) []byte {
	sign := uint16(0)
	if text[0] == '-' {
		text, sign = text[1:], signNegative
	}
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	before, after := (len(whole)+3)/4, (len(fraction)+3)/4
	dst = appendNumericHeader(dst, before+after, before-1, sign, len(fraction))
	dst = appendGroups(dst, whole, len(whole)-4*before, before)
	return appendGroups(dst, fraction, 0, after)
}

// appendGroups appends groups of the digits from at on, with 0 outside them.
func appendGroups(dst, digits []byte, at, groups int) []byte {
	for range groups {
		var group uint16
		for end := at + 4; at < end; at++ {
			if group *= 10; 0 <= at && at < len(digits) {
				group += uint16(digits[at] - '0')
			}
		}
		dst = be.AppendUint16(dst, group)
	}
	return dst
}

// checkNumericDigits refuses more digits than any numeric has.
func checkNumericDigits(c *codec.Column, row int) error {
	whole, fraction, _ := bytes.Cut(bytes.TrimPrefix(c.Bytes(row), []byte("-")), []byte("."))
	if len(whole) > 131_072 || len(fraction) > 16_383 {
		return codec.OutOfRange
	}
	return nil
}
