package digest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/penstock/penstock/codec"
)

// Form is how the values of two columns are made alike before they are hashed.
type Form struct {
	// Type is what both are converted to. A value that it cannot hold stays text.
	Type codec.Type `json:"type"`
	// AnySpelling lets text such as 007 stand for a number.
	AnySpelling bool `json:"any_spelling,omitempty"`
	// Document ignores JSON's spacing, its order of keys and its spelling of strings and numbers.
	Document bool `json:"document,omitempty"`
	// Padded ignores trailing spaces.
	Padded bool `json:"padded,omitempty"`
}

// Field is a column of a batch, and its form.
type Field struct {
	Column int `json:"column"`
	Form
}

func (h *Hasher) canonicalOf(from *codec.Column, form Form) *codec.Column {
	c := h.converter.Coerce(from, form.Type, !form.AnySpelling)
	kind, inWords := form.Type.Kind, form.Type.InWords()
	if kind != codec.Float && (inWords || kind != codec.Decimal && !form.Padded && !form.Document) {
		return c
	}
	words, heap := append(h.canonical.Words[:0], c.Words...), []byte(nil)
	h.canonical = *c
	h.canonical.Words = words
	for row, word := range words {
		if c.Marks[row] == codec.Null || inWords && c.Marks[row] == codec.Odd {
			continue
		} else if kind == codec.Float {
			if math.IsNaN(math.Float64frombits(uint64(word))) {
				words[row] = int64(math.Float64bits(math.NaN()))
			}
			continue
		}
		value := c.Bytes(row)
		if form.Document {
			value = document(value)
			words[row], heap = codec.Span(len(heap), len(value)), append(heap, value...)
			h.canonical.Heap = heap
			continue
		}
		short := bytes.TrimRight(value, " ")
		if kind == codec.Decimal && bytes.IndexByte(value, '.') >= 0 {
			short = bytes.TrimSuffix(bytes.TrimRight(value, "0"), []byte("."))
		}
		words[row] -= int64(len(value) - len(short))
	}
	return &h.canonical
}

// document spells equal JSON alike, and leaves other text as it is.
func document(text []byte) []byte {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(text))
	if decoder.UseNumber(); !json.Valid(text) || decoder.Decode(&value) != nil {
		return text
	}
	spelled, _ := json.Marshal(plainNumbers(value)) // it has just been decoded
	return spelled
}

func plainNumbers(value any) any {
	switch v := value.(type) {
	case map[string]any:
		for key, member := range v {
			v[key] = plainNumbers(member)
		}
	case []any:
		for i, member := range v {
			v[i] = plainNumbers(member)
		}
	case json.Number:
		mantissa, power, _ := strings.Cut(strings.ToLower(string(v)), "e")
		exponent, _ := strconv.Atoi(power)
		unsigned := strings.TrimPrefix(mantissa, "-")
		whole, fraction, _ := strings.Cut(unsigned, ".")
		all := strings.TrimLeft(whole+fraction, "0")
		if digits := strings.TrimRight(all, "0"); digits != "" {
			return json.Number(fmt.Sprintf("%s%se%d", mantissa[:len(mantissa)-len(unsigned)], digits, exponent-len(fraction)+len(all)-len(digits)))
		}
		return json.Number("0")
	}
	return value
}
