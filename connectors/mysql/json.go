package mysql

import (
	"bytes"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/penstock/penstock/codec"
)

const (
	repeatsKey   codec.Misfit = "repeats a key, of which a JSON column keeps one"
	roundsNumber codec.Misfit = "holds a number that a JSON column would round"
)

// checkBinaryJSON refuses valid JSON that would mean something else in MySQL's
// binary form. That form also has its own spacing and order of keys.
func checkBinaryJSON(text []byte) error {
	// keys holds the hashes of the open objects' keys; starts, where each begins.
	keys, starts := make([]uint64, 0, 128), make([]int, 0, 32)
	var lastString []byte
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			start := i
			for i++; text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
			lastString = text[start:i]
		case c == ':':
			keys = append(keys, xxh3.Hash(lastString))
		case c == '{':
			starts = append(starts, len(keys))
		case c == '}':
			start := starts[len(starts)-1]
			if slices.Sort(keys[start:]); len(slices.Compact(keys[start:])) < len(keys)-start {
				return repeatsKey
			}
			keys, starts = keys[:start], starts[:len(starts)-1]
		case c == '-' || c-'0' <= 9:
			size := len(text) - i - len(bytes.TrimLeft(text[i:], "+-.0123456789eE"))
			if !keepsNumber(text[i : i+size]) {
				return roundsNumber
			}
			i += size - 1
		}
	}
	return nil
}

// keepsNumber reports whether a number is a 64-bit integer or a double.
func keepsNumber(text []byte) bool {
	form := codec.Type{Kind: codec.Int, Bits: 64, Unsigned: text[0] != '-'}
	if _, err := codec.ParseWord(form, text); err == nil && !bytes.ContainsAny(text, ".eE") {
		return true
	}
	_, err := codec.ParseFloat(text, 64)
	return err == nil
}
