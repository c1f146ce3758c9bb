package engine

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// cast is one value of --cast.
type cast struct {
	// from is a column, or a type as the source or Penstock names it.
	from string
	to   codec.Type
	used bool
}

type casts []cast

func parseCasts(texts []string) (casts, error) {
	all := make(casts, len(texts))
	for i, text := range texts {
		at := strings.LastIndex(text, "=")
		if at <= 0 {
			return nil, connectors.Usagef("--cast takes table.column=TYPE or TYPE=TYPE, not %q", text)
		}
		to, err := codec.ParseType(text[at+1:])
		if err != nil {
			return nil, connectors.Usagef("--cast %s: %w", text, err)
		}
		all[i] = cast{from: strings.TrimSpace(text[:at]), to: to}
	}
	return all, nil
}

// displayWidth is what MariaDB adds to the name of an integer type.
var displayWidth = regexp.MustCompile(`int\(\d+\)`)

func (c cast) namesType(column connectors.Column) bool {
	named, err := codec.ParseType(c.from)
	return strings.EqualFold(c.from, column.Native.Type) || strings.EqualFold(c.from, displayWidth.ReplaceAllString(column.Native.Type, "int")) || err == nil && named == column.Type
}

// namesColumn takes a bare name for a column's unless it is a type's.
func (c cast) namesColumn(table aliases, column string) bool {
	_, notAType := codec.ParseType(c.from)
	return table.qualify(c.from, column) || notAType != nil && fold(c.from) == fold(column)
}

// of returns the type that the user gave a column. Its name beats its type.
func (all casts) of(table aliases, column connectors.Column) (to codec.Type, found bool) {
	byName := false
	for i, c := range all {
		if named := c.namesColumn(table, column.Name); named || c.namesType(column) {
			if all[i].used = true; named || !byName {
				to, found, byName = c.to, true, named
			}
		}
	}
	return to, found
}

func (all casts) checkUsed(example connectors.Table) error {
	if at := slices.IndexFunc(all, func(c cast) bool { return !c.used }); at >= 0 {
		return connectors.Usagef("--cast %q matches no column and no type; name a column as in %s.%s", all[at].from, example.Name, example.Columns[0].Name)
	}
	return nil
}

// castDomain holds the values of a type, and leaves those that only some
// systems have, such as NaN or a zero date, for each target to judge.
func castDomain(to codec.Type) codec.Domain {
	return codec.Domain{Type: to, Declared: to.String(), TakesOdd: func(text []byte) bool {
		infinite := bytes.EqualFold(bytes.TrimPrefix(text, []byte("-")), []byte("infinity"))
		return to.Kind == codec.Decimal && (infinite || string(text) == "NaN") || hasDay(to) && (infinite || isZeroDate(text))
	}}
}
