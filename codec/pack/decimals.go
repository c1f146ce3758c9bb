package pack

import (
	"math"
	"slices"

	"github.com/penstock/penstock/codec"
)

// decimalForm spells a float as digits / 10^scale, as most were first written.
// A correction to the bits, nearly always 0, makes any float exact.
type decimalForm struct {
	scale int
	// single rounds the quotient to 32 bits.
	single bool
}

// Up to here, powers of ten are exact.
const maxScale = 22

func (f decimalForm) word(digits int64) int64 {
	value := float64(digits) / math.Pow10(f.scale)
	if f.single {
		value = float64(float32(value))
	}
	return int64(math.Float64bits(value))
}

func (f decimalForm) digits(word int64) int64 {
	if digits := math.RoundToEven(math.Float64frombits(uint64(word)) * math.Pow10(f.scale)); math.Abs(digits) < 1<<53 {
		return int64(digits)
	}
	return 0
}

// shortestScale returns the least scale that spells a float in fewer bits than
// it has, but for the last bit or two that arithmetic may have disturbed.
func shortestScale(word int64, single bool) (scale int, ok bool) {
	longest := int64(1e13)
	if single {
		longest = 1e7
	}
	for f := (decimalForm{single: single}); f.scale <= maxScale; f.scale++ {
		digits := f.digits(word)
		if max(digits, -digits) >= longest {
			break
		}
		if correction := word - f.word(digits); -2 <= correction && correction <= 2 {
			return f.scale, true
		}
	}
	return 0, false
}

// decimalForm reports whether most values are short decimals, and of what form.
func (p *Packer) decimalForm(t codec.Type, values []int64) (form decimalForm, ok bool) {
	if t.Kind != codec.Float || p.level == None || len(values) < fewValues {
		return form, false
	}
	form.single = t.Bits == 32
	scales := make([]int, 0, fewValues)
	for i := range fewValues {
		if scale, ok := shortestScale(values[samplePlace(i, fewValues, len(values))], form.single); ok {
			scales = append(scales, scale)
		}
	}
	// At a fixed width, one large correction widens them all.
	if len(scales) < fewValues*3/4 || p.level == Fast && len(scales) < fewValues {
		return form, false
	}
	slices.Sort(scales)
	if form.scale = scales[len(scales)-1]; p.level == Best {
		form.scale = scales[len(scales)-2]
	}
	return form, true
}

func (p *Packer) writeDecimals(values []int64, form decimalForm) {
	p.writeByte(decimals)
	p.writeCount(form.scale)
	if form.single {
		p.writeByte(1)
	} else {
		p.writeByte(0)
	}
	corrections := p.take(len(values))
	defer p.giveBack()
	for i, word := range values {
		values[i] = form.digits(word)
		corrections[i] = word - form.word(values[i])
	}
	p.writeNumbers(values)
	p.writeNumbers(corrections)
}

func (u *Unpacker) readDecimals(values []int64) {
	form := decimalForm{scale: u.readCount("decimal places", maxScale), single: u.readCount("in its flag for 32-bit floats", 1) == 1}
	corrections := u.take(len(values))
	defer u.giveBack()
	u.readNumbers(values, decimals)
	u.readNumbers(corrections, decimals)
	for i, digits := range values {
		values[i] = form.word(digits) + corrections[i]
	}
}
