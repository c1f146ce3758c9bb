package codec

import (
	"encoding/hex"
	"math"
	"strconv"
)

// AppendText appends the text form of a value that is not NULL.
func (c *Column) AppendText(dst []byte, row int) []byte {
	switch {
	case c.Marks[row] == Odd:
	case c.Type.InWords():
		return AppendWord(dst, c.Type, c.Words[row])
	case c.Type.Kind == Bytes:
		return hex.AppendEncode(append(dst, `\x`...), c.Bytes(row))
	case c.Type.Kind == UUID:
		return AppendUUID(dst, c.Bytes(row))
	}
	return append(dst, c.Bytes(row)...)
}

// AppendWord appends the text form of a word, which ParseWord reads back.
func AppendWord(dst []byte, t Type, word int64) []byte {
	switch t.Kind {
	case Bool:
		return strconv.AppendBool(dst, word != 0)
	case Int:
		if t.Unsigned {
			return strconv.AppendUint(dst, uint64(word), 10)
		}
		return strconv.AppendInt(dst, word, 10)
	case Float:
		return AppendFloat(dst, math.Float64frombits(uint64(word)), t.Bits)
	case Decimal:
		return AppendDecimal(dst, word, t.Scale)
	case Date:
		return AppendDate(dst, word)
	case Time:
		return AppendTime(dst, word)
	case Timestamp:
		return AppendTimestamp(dst, word)
	}
	days, clock := SplitDay(word)
	return append(AppendTime(append(AppendDate(dst, days), 'T'), clock), 'Z')
}

// AppendFloat appends the fewest digits that read back as f.
func AppendFloat(dst []byte, f float64, bits int) []byte {
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size == 0 || 1e-6 <= size && size < 1e15:
		return strconv.AppendFloat(dst, f, 'f', -1, bits)
	}
	return strconv.AppendFloat(dst, f, 'e', -1, bits)
}

// AppendDecimal appends word / 10^scale, with scale digits after the point.
func AppendDecimal(dst []byte, word int64, scale int) []byte {
	size := uint64(word)
	if word < 0 {
		dst, size = append(dst, '-'), -size
	}
	var digits [24]byte
	i := len(digits)
	for range scale {
		i--
		digits[i], size = '0'+byte(size%10), size/10
	}
	dst = strconv.AppendUint(dst, size, 10)
	if scale == 0 {
		return dst
	}
	return append(append(dst, '.'), digits[i:]...)
}

// AppendDate appends 2006-01-02. As in ISO 8601, year 0 is 1 BC.
func AppendDate(dst []byte, days int64) []byte {
	year, month, day := Civil(days)
	if year < 0 {
		dst, year = append(dst, '-'), -year
	}
	if year > 9999 {
		dst, year = strconv.AppendInt(dst, int64(year/10000), 10), year%10000
	}
	y, m, d := uint32(year), uint8(month), uint8(day)
	century, rest := uint8(y/100), uint8(y%100)
	return append(dst, '0'+century/10, '0'+century%10, '0'+rest/10, '0'+rest%10,
		'-', '0'+m/10, '0'+m%10, '-', '0'+d/10, '0'+d%10)
}

// AppendTime appends 15:04:05, and a fraction without trailing zeros.
func AppendTime(dst []byte, micros int64) []byte {
	size := uint64(micros)
	if micros < 0 {
		dst, size = append(dst, '-'), -size
	}
	seconds, fraction := size/Second, uint32(size%Second)
	hours := seconds / 3600
	if hours > 99 {
		dst = strconv.AppendUint(dst, hours/100, 10)
	}
	h, m, s := uint8(hours%100), uint8(seconds/60%60), uint8(seconds%60)
	dst = append(dst, '0'+h/10, '0'+h%10, ':', '0'+m/10, '0'+m%10, ':', '0'+s/10, '0'+s%10)
	if fraction > 0 {
		dst = append(dst, '.')
	}
	for ; fraction > 0; fraction = fraction % 100_000 * 10 {
		dst = append(dst, '0'+byte(fraction/100_000))
	}
	return dst
}

// AppendTimestamp appends 2006-01-02 15:04:05, and a fraction as AppendTime.
func AppendTimestamp(dst []byte, micros int64) []byte {
	days, clock := SplitDay(micros)
	return AppendTime(append(AppendDate(dst, days), ' '), clock)
}

// AppendUUID appends 16 bytes in the usual five groups of lower-case digits.
func AppendUUID(dst, id []byte) []byte {
	for _, size := range [...]int{4, 2, 2, 2} {
		dst, id = append(hex.AppendEncode(dst, id[:size]), '-'), id[size:]
	}
	return hex.AppendEncode(dst, id)
}
