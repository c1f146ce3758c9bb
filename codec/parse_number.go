package codec

import (
	"math"
	"strconv"
)

var pow10 = [...]int64{1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}

// The widest decimal is PostgreSQL's. The limits keep 1e999999999 from being
// spelled out.
const (
	maxWholeDigits    = 131_072
	maxFractionDigits = 16_383
)

// number is a decimal as it was written: ±whole.fraction × 10^exponent.
type number struct {
	negative        bool
	whole, fraction []byte
	exponent        int
}

func scanNumber(text []byte) (n number, ok bool) {
	n.negative, text = cutSign(text)
	n.whole, text = cutDigits(text)
	if len(text) > 0 && text[0] == '.' {
		n.fraction, text = cutDigits(text[1:])
	}
	if len(text) > 0 && text[0]|0x20 == 'e' {
		negative, rest := cutSign(text[1:])
		var digits []byte
		if digits, text = cutDigits(rest); len(digits) == 0 || len(digits) > 9 {
			return n, false
		}
		if n.exponent = digitsValue(digits); negative {
			n.exponent = -n.exponent
		}
	}
	return n, len(text) == 0 && len(n.whole)+len(n.fraction) > 0
}

func cutSign(text []byte) (negative bool, rest []byte) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[0] == '-', text[1:]
	}
	return false, text
}

func cutDigits(text []byte) (digits, rest []byte) {
	i := 0
	for i < len(text) && text[i]-'0' <= 9 {
		i++
	}
	return text[:i], text[i:]
}

func digitsValue(digits []byte) (value int) {
	for _, c := range digits {
		value = value*10 + int(c-'0')
	}
	return value
}

// digit returns the digit that counts 10^place.
func (n *number) digit(place int) byte {
	switch i := len(n.whole) - 1 - (place - n.exponent); {
	case i < 0 || i >= len(n.whole)+len(n.fraction):
		return 0
	case i < len(n.whole):
		return n.whole[i] - '0'
	default:
		return n.fraction[i-len(n.whole)] - '0'
	}
}

// places returns the highest and lowest place whose digit is not 0.
func (n *number) places() (high, low int, isZero bool) {
	high, low = len(n.whole)-1+n.exponent, n.exponent-len(n.fraction)
	for high >= low && n.digit(high) == 0 {
		high--
	}
	if high < low {
		return 0, 0, true
	}
	for n.digit(low) == 0 {
		low++
	}
	return high, low, false
}

// scaled returns the number's size × 10^scale.
func (n *number) scaled(scale int) (size uint64, err error) {
	high, low, isZero := n.places()
	if isZero {
		return 0, nil
	}
	if low < -scale {
		return 0, WouldRound
	}
	for place := high; place >= -scale; place-- {
		digit := uint64(n.digit(place))
		if size > (math.MaxUint64-digit)/10 {
			return 0, OutOfRange
		}
		size = size*10 + digit
	}
	return size, nil
}

// fit checks the number against the digits that a Decimal type has.
func (n *number) fit(t Type) error {
	whole, fraction := maxWholeDigits, maxFractionDigits
	if t.Precision > 0 {
		whole, fraction = t.Precision-t.Scale, t.Scale
	}
	switch high, low, isZero := n.places(); {
	case isZero:
	case high >= whole:
		return OutOfRange
	case low < -fraction:
		return WouldRound
	}
	return nil
}

// ParseDecimal returns the number that text spells × 10^scale.
func ParseDecimal(text []byte, scale int) (int64, error) {
	if word, ok := parseShortDecimal(text, scale); ok {
		return word, nil
	}
	n, ok := scanNumber(text)
	if !ok {
		return 0, NotANumber
	}
	switch size, err := n.scaled(scale); {
	case err != nil:
		return 0, err
	case n.negative && size <= 1<<63:
		return -int64(size), nil
	case size <= math.MaxInt64:
		return int64(size), nil
	}
	return 0, OutOfRange
}

// parseShortDecimal is one pass over the usual spelling, too short to overflow.
func parseShortDecimal(text []byte, scale int) (word int64, ok bool) {
	negative, text := cutSign(text)
	point := len(text)
	for i, c := range text {
		if c-'0' <= 9 {
			word = word*10 + int64(c-'0')
		} else if c == '.' && point == len(text) {
			point = i
		} else {
			return 0, false
		}
	}
	missing := scale - max(len(text)-point-1, 0)
	if point == 0 || missing < 0 || point+scale > MaxWordDigits {
		return 0, false
	}
	if word *= pow10[missing]; negative {
		word = -word
	}
	return word, true
}

func parseUint64(text []byte) (int64, error) {
	n, ok := scanNumber(text)
	if !ok {
		return 0, NotANumber
	}
	size, err := n.scaled(0)
	if err == nil && n.negative && size > 0 {
		err = OutOfRange
	}
	return int64(size), err
}

// appendPlainDecimal spells a number without an exponent, with the type's
// scale or, where the type has none, with the scale it was written in.
func appendPlainDecimal(dst []byte, t Type, text []byte) ([]byte, error) {
	n, ok := scanNumber(text)
	if !ok {
		return dst, NotANumber
	}
	if err := n.fit(t); err != nil {
		return dst, err
	}
	scale := t.Scale
	if t.Precision == 0 {
		scale = min(len(n.fraction)-n.exponent, maxFractionDigits)
	}
	high, _, isZero := n.places()
	if n.negative && !isZero {
		dst = append(dst, '-')
	}
	for place := max(high, 0); place >= min(-scale, 0); place-- {
		if place == -1 {
			dst = append(dst, '.')
		}
		dst = append(dst, '0'+n.digit(place))
	}
	return dst, nil
}

// checkPlainDecimal checks the heap form of a Decimal against a type.
func checkPlainDecimal(t Type, text []byte) error {
	n, ok := scanNumber(text)
	plain := len(n.whole) + len(n.fraction)
	if n.negative {
		plain++
	}
	if len(n.fraction) > 0 {
		plain++
	}
	if !ok || len(n.whole) == 0 || plain != len(text) {
		return NotANumber
	}
	if len(n.whole) > maxWholeDigits || len(n.fraction) > maxFractionDigits {
		return TooLong
	}
	return n.fit(t)
}

// ParseFloat returns the float that text spells. A number counts as that float
// if the float, printed with as many digits, gives those digits back: 0.1 does,
// and 9007199254740993 does not.
func ParseFloat(text []byte, bits int) (float64, error) {
	n, isNumber := scanNumber(text)
	f, err := strconv.ParseFloat(borrow(text), bits)
	switch {
	case !isNumber && (err != nil || !math.IsNaN(f) && !math.IsInf(f, 0)):
		return 0, NotANumber
	case !isNumber:
		return f, nil
	case err != nil:
		return 0, OutOfRange
	}
	high, low, isZero := n.places()
	digits := high - low + 1
	if isZero || bits == 64 && digits <= 15 && high > -300 {
		return f, nil // 15 digits always survive a float64
	}
	var scratch [64]byte
	// The shortest spelling is not always the nearest one of its length.
	for _, precision := range [...]int{-1, min(digits, 800) - 1} {
		printed, _ := scanNumber(strconv.AppendFloat(scratch[:0], f, 'e', precision, bits))
		if printed.sameDigits(&n) {
			return f, nil
		}
	}
	return 0, WouldRound
}

func (n *number) sameDigits(other *number) bool {
	high, low, _ := n.places()
	if otherHigh, otherLow, _ := other.places(); high != otherHigh || low != otherLow {
		return false
	}
	for place := high; place >= low; place-- {
		if n.digit(place) != other.digit(place) {
			return false
		}
	}
	return true
}
