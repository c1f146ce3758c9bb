package csv

import "github.com/penstock/penstock/codec"

var (
	bigint = codec.Type{Kind: codec.Int, Bits: 64}
	double = codec.Type{Kind: codec.Float, Bits: 64}
)

const (
	// narrowDigits is the widest decimal that even SQLite stores as a number.
	narrowDigits = 15
	// floatScale is so many places that only printing a float would give them.
	floatScale = 10
	// The widest decimal that every database has.
	wideDigits = 38
	wideScale  = 30
)

// guess is what the values of one column have in common so far.
type guess struct {
	spelling spelling
	was      spelling // before breaker came
	// first is the start of the first value, and breaker that of the first one
	// with another spelling.
	first, breaker string

	// Of numerals:
	whole, scale        int // the most digits
	mark                byte
	scalesDiffer        bool
	floating            bool
	notBigint, notFloat bool
	unlikeThousands     bool // some mark cannot be one as in 1,234
	points              points
	scratch             []byte
}

// add takes in a value that is not NULL.
func (g *guess) add(text []byte, quoted bool, f *Format) {
	const kept = 40
	if !g.points.ruledOut {
		g.points.add(text, quoted, f)
	}
	if g.spelling == anyText {
		return
	}
	plain := text
	if f.thousands != nil {
		var isGrouped bool
		if g.scratch, isGrouped = ungroup(g.scratch[:0], text, f.thousands); isGrouped {
			plain = g.scratch
		}
	}
	isFirst := g.spelling == unseen
	if isFirst {
		g.first, g.spelling = string(text[:min(len(text), kept)]), spellingOf(plain, f.dates)
	}
	var ok bool
	if g.spelling == numeral {
		ok = g.addNumber(plain, isFirst, f.point == ',' || f.guessesCommas() && !quoted, f.point != ',')
	} else {
		_, ok = g.spelling.read(text, f.dates)
	}
	if !ok {
		g.was, g.spelling, g.breaker = g.spelling, anyText, string(text[:min(len(text), kept)])
	}
}

func (g *guess) addNumber(text []byte, isFirst, takesComma, takesPoint bool) bool {
	n, ok := scanNumber(text)
	if !ok || n.mark == ',' && (!takesComma || g.mark == '.') || n.mark == '.' && (!takesPoint || g.mark == ',') {
		return false
	}
	if n.mark != 0 {
		g.mark = n.mark
		g.unlikeThousands = g.unlikeThousands || !takesPoint || n.scale != 3 || n.whole > 3 || text[n.markAt-n.whole] == '0'
	}
	g.scalesDiffer = g.scalesDiffer || !isFirst && n.scale != g.scale
	g.whole, g.scale, g.floating = max(g.whole, n.whole), max(g.scale, n.scale), g.floating || n.floating
	if n.whole > codec.MaxWordDigits && !g.notBigint {
		_, ok := n.parse(bigint, text)
		g.notBigint = !ok
	}
	if (n.floating || n.whole+n.scale > 15) && !g.notFloat {
		_, ok := n.parse(double, text)
		g.notFloat = !ok
	}
	return true
}

// columnType returns a type that holds every value seen, with room to spare.
// If isFinal, unseen values may follow and the guess cannot be made again.
func (g *guess) columnType(isFinal bool) codec.Type {
	switch digits := g.whole + g.scale; {
	case g.spelling != numeral:
		return spelledTypes[g.spelling]
	case g.mark == ',' && !g.unlikeThousands || g.floating && g.notFloat:
	case g.floating || g.scalesDiffer && g.scale >= floatScale && !g.notFloat:
		return double
	case g.scale == 0 && !g.notBigint:
		return bigint
	case g.scale > wideScale || digits > wideDigits:
	case g.scalesDiffer && (isFinal || digits >= codec.MaxWordDigits):
		return codec.Type{Kind: codec.Decimal}
	case digits < narrowDigits:
		return codec.Type{Kind: codec.Decimal, Precision: narrowDigits, Scale: g.scale}
	case digits < codec.MaxWordDigits:
		return codec.Type{Kind: codec.Decimal, Precision: codec.MaxWordDigits, Scale: g.scale}
	default:
		return codec.Type{Kind: codec.Decimal, Precision: wideDigits, Scale: g.scale}
	}
	return spelledTypes[anyText]
}

func (g *guess) isText() bool { return g.columnType(false).Kind == codec.Text }
