package sqlite

import (
	"slices"
	"strings"
)

// affinity is how a column changes the values that it is given.
// See https://sqlite.org/datatype3.html.
type affinity uint8

const (
	noAffinity affinity = iota
	// textAffinity turns numbers into text.
	textAffinity
	// numericAffinity turns text that looks like a number into one, and whole
	// reals into integers. INTEGER affinity stores values just the same.
	numericAffinity
	// realAffinity turns integers, and text that looks like a number, into reals.
	realAffinity
)

func affinityOf(declared string) affinity {
	declared = foldName(declared)
	has := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(declared, part) })
	}
	switch {
	case has("INT"):
		return numericAffinity
	case has("CHAR", "CLOB", "TEXT"):
		return textAffinity
	case has("BLOB") || declared == "":
		return noAffinity
	case has("REAL", "FLOA", "DOUB"):
		return realAffinity
	}
	return numericAffinity
}

func (a affinity) makesNumbers() bool { return a >= numericAffinity }

// looksNumeric reports whether an affinity may turn text into a number.
func looksNumeric(text []byte) bool {
	rest := skipSign(skipSpace(text))
	rest, digits := skipDigits(rest)
	if len(rest) > 0 && rest[0] == '.' {
		var fraction int
		rest, fraction = skipDigits(rest[1:])
		digits += fraction
	}
	if digits > 0 && len(rest) > 0 && rest[0]|0x20 == 'e' {
		rest, digits = skipDigits(skipSign(rest[1:]))
	}
	rest = skipSpace(rest)
	return digits > 0 && (len(rest) == 0 || rest[0] == 0)
}

func skipSpace(text []byte) []byte {
	for len(text) > 0 && (text[0] == ' ' || '\t' <= text[0] && text[0] <= '\r') {
		text = text[1:]
	}
	return text
}

func skipSign(text []byte) []byte {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[1:]
	}
	return text
}

func skipDigits(text []byte) (rest []byte, digits int) {
	for digits < len(text) && text[digits]-'0' <= 9 {
		digits++
	}
	return text[digits:], digits
}
