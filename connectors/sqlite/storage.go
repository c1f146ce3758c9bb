package sqlite

import (
	"bytes"
	"cmp"
	"math"
	"unicode/utf8"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// The reasons for which a column refuses a value.
const (
	becomesNumber codec.Misfit = "would become a number that is not spelled the same"
	losesSign     codec.Misfit = "would lose its sign, as SQLite's numbers have no negative zero"
	wrongClass    codec.Misfit = "is not of the column's type"
	notUTF16      codec.Misfit = "would change in a UTF-16 database"
)

// storage is how one column of the batches goes into one column of a table.
// What a SQLite column keeps depends on the value's storage class, so batches
// keep the source's type, and each value is judged as it will be bound.
type storage struct {
	codec.Type
	declared string
	affinity affinity
	notNull  bool
	// classes are those that the column may end up holding.
	classes class
	// special also lets in the text of isSpecial.
	special bool
	// fromSQLite says that Odd values are literals.
	fromSQLite bool
	utf16      bool
	// unit is 10^Scale.
	unit float64
}

// newStorage returns the storage of from in a column. Unless the source is as
// loose as SQLite, a column that is declared for numbers takes nothing else.
func newStorage(from connectors.Column, to columnDefinition, strict, utf16 bool) storage {
	s := storage{
		Type: from.Type, declared: to.declared, affinity: affinityOf(to.declared), notNull: to.notNull || to.isRowid,
		classes: anyClass, fromSQLite: isNative(from), utf16: utf16, unit: math.Pow10(from.Type.Scale),
	}
	guessed, _ := guess(to.declared)
	switch {
	case to.isRowid:
		s.classes = integerClass
	case strict:
		classes := map[codec.Kind]class{codec.Int: integerClass, codec.Float: realClass, codec.Text: textClass, codec.Bytes: blobClass}
		s.classes = cmp.Or(classes[guessed.Kind], anyClass)
	case s.fromSQLite || !s.affinity.makesNumbers():
	case guessed.Kind == codec.Int:
		s.classes = integerClass
	case guessed.Kind == codec.Float || guessed.Kind == codec.Decimal:
		s.classes, s.special = integerClass|realClass, true
	}
	return s
}

func (s *storage) domain() codec.Domain {
	d := codec.Domain{Type: s.Type, Declared: cmp.Or(s.declared, "ANY"), NotNull: s.notNull}
	guessed, _ := guess(s.declared)
	d.TakesOdd = func(text []byte) bool { return s.fromSQLite || guessed.Kind == codec.Text || isSpecial(s.Kind, text) }
	if d.Type.Length = 0; s.fromSQLite && s.Kind == codec.Text {
		d.Type = bytesType // SQLite's text need not be UTF-8
	}
	return d
}

// encode returns what to bind for a value that is not NULL. The result may
// borrow from the batch and from *scratch.
func (s *storage) encode(c *codec.Column, row int, scratch *[]byte) value {
	if c.Marks[row] == codec.Odd {
		if s.fromSQLite {
			if v := parseLiteral(c.Bytes(row), scratch); s.affinity != textAffinity || v.class == blobClass {
				return v
			}
		}
		return textValue(c.Bytes(row))
	}
	word, asNumber := c.Words[row], s.affinity != textAffinity
	switch s.Kind {
	case codec.Text, codec.JSON:
		if s.affinity.makesNumbers() {
			return exactNumber(c.Bytes(row))
		}
		return textValue(c.Bytes(row))
	case codec.Bytes:
		return blobValue(c.Bytes(row))
	case codec.Bool, codec.Int:
		if asNumber && (word >= 0 || !s.Unsigned) {
			return integerValue(word)
		}
	case codec.Float:
		// SQLite would make NULL of a NaN.
		if v := (value{class: realClass, word: word}); asNumber && !math.IsNaN(v.real()) {
			return v
		}
	case codec.Decimal:
		if asNumber {
			return s.encodeDecimal(c, row, scratch)
		}
	case codec.Instant:
		if asNumber || s.fromSQLite {
			*scratch = appendWord((*scratch)[:0], s.Type, word)
			return textValue(*scratch)
		}
	}
	*scratch = c.AppendText((*scratch)[:0], row)
	return textValue(*scratch)
}

// encodeDecimal returns the number whose shortest spelling is the decimal, or
// text if there is none.
func (s *storage) encodeDecimal(c *codec.Column, row int, scratch *[]byte) value {
	if word := c.Words[row]; s.InWords() && -1e15 < word && word < 1e15 {
		f := float64(word) / s.unit
		if n := int64(f); float64(n) == f {
			return integerValue(n)
		}
		return realValue(f)
	}
	*scratch = c.AppendText((*scratch)[:0], row)
	short := *scratch
	if bytes.IndexByte(short, '.') >= 0 {
		short = bytes.TrimSuffix(bytes.TrimRight(short, "0"), []byte("."))
	}
	if v := exactNumber(short); v.class != textClass {
		return v
	}
	return textValue(*scratch)
}

// check refuses a value that the column would change, or must not hold.
func (s *storage) check(v value) error {
	stored := v.class
	switch {
	case v.class == integerClass && s.affinity == realAffinity:
		if f := float64(v.word); f >= 1<<63 || int64(f) != v.word {
			return codec.WouldRound
		}
		stored = realClass
	case v.class == realClass && s.affinity.makesNumbers():
		if v.word == math.MinInt64 {
			return losesSign
		}
		if f := v.real(); s.affinity == numericAffinity && math.Abs(f) < 1<<63 && float64(int64(f)) == f {
			stored = integerClass
		}
	case v.class != textClass:
	case s.affinity.makesNumbers() && looksNumeric(v.bytes()):
		if s.Kind == codec.Decimal || s.Kind == codec.Int {
			return codec.WouldRound
		}
		return becomesNumber
	case s.utf16 && (!utf8.Valid(v.bytes()) || bytes.ContainsAny(v.bytes(), "\ufffe\uffff")):
		return notUTF16
	}
	if stored&s.classes == 0 && !(s.special && stored == textClass && isSpecial(s.Kind, v.bytes())) {
		return wrongClass
	}
	return nil
}
