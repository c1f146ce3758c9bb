package sqlite

import (
	"bytes"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/penstock/penstock/codec"
)

// reading is one way to read a column into batches. It takes only values that
// storage.encode gives back with the same bytes and storage class.
type reading struct {
	codec.Type
	// spelled says that the column holds its decimals as text.
	spelled bool
	// mixed makes a Text take every other class too, as an Odd literal.
	mixed bool
}

// mixedReading takes any value.
var mixedReading = reading{Type: textType, mixed: true}

// readings returns the ways to read a column, from the type that it declares
// to one that takes any value.
func readings(declared string) []reading {
	var types []codec.Type
	if t, ok := guess(declared); ok {
		types = append(types, t)
		switch t.Kind {
		case codec.Decimal:
			types = append(types, codec.Type{Kind: codec.Decimal})
		case codec.Time, codec.Instant:
			types = append(types, codec.Type{Kind: t.Kind, Scale: 6})
		case codec.Date, codec.Timestamp:
			types = append(types, codec.Type{Kind: codec.Timestamp, Scale: 6}, codec.Type{Kind: codec.Instant, Scale: 6})
		}
	}
	var all []reading
	for _, t := range append(types, textType, int64Type, float64Type, bytesType) {
		if r := (reading{Type: t, spelled: affinityOf(declared) == textAffinity}); !slices.Contains(all, r) {
			all = append(all, r)
		}
	}
	return append(all, mixedReading)
}

// cell is a value in the form of a batch.
type cell struct {
	mark   codec.Mark
	onHeap bool
	word   int64
	lent
}

func heapCell(b []byte) cell { return cell{onHeap: true, lent: lent{borrow(b)}} }
func oddCell(b []byte) cell  { return cell{mark: codec.Odd, onHeap: true, lent: lent{borrow(b)}} }

// decode returns the cell for a value, if the reading takes it. The cell may
// borrow from the value and from *scratch.
func (r *reading) decode(v value, scratch *[]byte) (c cell, ok bool) {
	switch {
	case v.class == 0:
		return cell{mark: codec.Null}, true
	case v.class == textClass:
		return r.decodeText(v.bytes(), scratch)
	// As Odd, an integer among reals stays an integer in a SQLite target.
	case r.mixed || r.Kind == codec.Float && r.Bits == 64 && v.class == integerClass && -1<<53 <= v.word && v.word <= 1<<53:
		*scratch = v.appendLiteral((*scratch)[:0])
		return oddCell(*scratch), true
	case v.class == blobClass:
		return heapCell(v.bytes()), r.Kind == codec.Bytes && (r.Length == 0 || len(v.bytes()) <= r.Length)
	case r.Kind == codec.Decimal && !r.spelled:
		return r.decodeDecimal(v, scratch)
	case v.class == realClass:
		return cell{word: v.word}, r.Kind == codec.Float && (r.Bits == 64 || float64(float32(v.real())) == v.real())
	case r.Kind == codec.Bool:
		return cell{word: v.word}, v.word == 0 || v.word == 1
	case r.Unsigned:
		return cell{word: v.word}, v.word >= 0
	}
	return cell{word: v.word}, r.Kind == codec.Int && v.word>>(r.Bits-1) == v.word>>63
}

// decodeDecimal reads a real as the shortest decimal that stands for it.
func (r *reading) decodeDecimal(v value, scratch *[]byte) (cell, bool) {
	f := v.real()
	if v.class == integerClass {
		f = float64(v.word)
	}
	if r.InWords() {
		unit := math.Pow10(r.Scale)
		if word := math.RoundToEven(f * unit); math.Abs(word) < math.Pow10(min(r.Precision, realDigits)) && word/unit == f {
			return cell{word: int64(word)}, true
		}
	}
	// Other databases' decimals end at about 30 digits on each side of the point.
	if size := math.Abs(f); r.Precision == 0 && size != 0 && (size < 1e-13 || size >= 1e30) {
		return cell{}, false
	}
	var digits [32]byte
	if v.class == integerClass {
		return r.parseDecimal(strconv.AppendInt(digits[:0], v.word, 10), scratch)
	}
	return r.parseDecimal(strconv.AppendFloat(digits[:0], f, 'g', -1, 64), scratch)
}

func (r *reading) parseDecimal(text []byte, scratch *[]byte) (cell, bool) {
	var err error
	if *scratch, err = codec.AppendParsed((*scratch)[:0], r.Type, text); err != nil || !r.InWords() {
		return heapCell(*scratch), err == nil
	}
	word, err := codec.ParseDecimal(*scratch, r.Scale)
	return cell{word: word}, err == nil
}

func (r *reading) decodeText(text []byte, scratch *[]byte) (cell, bool) {
	switch r.Kind {
	case codec.Text:
		return heapCell(text), r.Length == 0 || len(text) <= r.Length || utf8.RuneCount(text) <= r.Length
	case codec.JSON:
		return heapCell(text), utf8.Valid(text) && json.Valid(text)
	case codec.Bytes:
		return cell{}, false
	case codec.Float:
		return cell{word: realValue(math.NaN()).word}, string(text) == "NaN"
	case codec.Decimal:
		if c, ok := r.parseDecimal(text, scratch); ok {
			return c, r.spelled && bytes.Equal(*scratch, text)
		}
		return oddCell(text), isSpecial(r.Kind, text)
	case codec.UUID:
		id, err := codec.AppendParsed((*scratch)[:0], r.Type, text)
		if err != nil {
			return cell{}, false
		}
		if *scratch = codec.AppendUUID(id, id); bytes.Equal((*scratch)[len(id):], text) {
			return heapCell(id), true
		}
		return oddCell(text), !looksNumeric(text)
	}
	word, ok := r.parseWord(text)
	if !ok {
		return oddCell(text), isSpecial(r.Kind, text)
	}
	*scratch = appendWord((*scratch)[:0], r.Type, word)
	usual := bytes.Equal(*scratch, text)
	switch {
	case r.Kind == codec.Int:
		return cell{word: word}, usual && r.Unsigned && word < 0
	case usual && r.Kind != codec.Bool:
		return cell{word: word}, true
	}
	return oddCell(text), !looksNumeric(text)
}

// parseWord is codec.ParseWord, but loses neither a zone nor part of a second.
func (r *reading) parseWord(text []byte) (word int64, ok bool) {
	var err error
	var hasZone bool
	switch r.Kind {
	case codec.Date, codec.Timestamp, codec.Instant:
		word, hasZone, err = codec.ParseMoment(text)
	default:
		word, err = codec.ParseWord(r.Type, text)
	}
	switch {
	case err != nil || hasZone && r.Kind != codec.Instant:
		return 0, false
	case r.Kind == codec.Date:
		return word / codec.Day, word%codec.Day == 0
	}
	return word, !r.HasSeconds() || word%int64(math.Pow10(6-r.Scale)) == 0
}
