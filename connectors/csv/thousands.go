package csv

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

// thousandsMarks has the spellings of each value of the option thousands.
var thousandsMarks = map[byte][]string{',': {","}, '.': {"."}, ' ': {" ", "\u00a0", "\u202f"}, '\'': {"'", "’"}}

// ungroup appends a number such as 1,234,567.5 without its thousands marks. It
// reports false if there are none, or they do not stand before every three digits.
func ungroup(dst, text []byte, marks []string) ([]byte, bool) {
	digits := bytes.TrimPrefix(text, []byte("-"))
	first := countDigits(digits)
	if first == 0 || first > 3 || digits[0] == '0' {
		return dst, false
	}
	rest := digits[first:]
	dst = append(dst, text[:len(text)-len(rest)]...)
	for {
		at := slices.IndexFunc(marks, func(mark string) bool { return bytes.HasPrefix(rest, []byte(mark)) })
		if at < 0 {
			isGrouped := len(rest) < len(digits)-first
			return append(dst, rest...), isGrouped && (len(rest) == 0 || countDigits(rest[1:]) == len(rest)-1)
		}
		if rest = rest[len(marks[at]):]; countDigits(rest) != 3 {
			return dst, false
		}
		dst, rest = append(dst, rest[:3]...), rest[3:]
	}
}

// points follows a column, in a file that may have decimal commas, for as long as
// every point in it could mark thousands. A target would take 12.000 for twelve.
type points struct {
	example  string // a value with two meanings
	hasComma bool
	ruledOut bool
}

func (p *points) add(text []byte, quoted bool, f *Format) {
	var room [40]byte
	plain, isGrouped := ungroup(room[:0], text, thousandsMarks['.'])
	if !isGrouped {
		plain = text
	}
	n, ok := scanNumber(plain)
	p.ruledOut = !ok || n.mark == '.' || f.thousandsIsGiven || f.point != ',' && !f.guessesCommas()
	p.hasComma = p.hasComma || !p.ruledOut && n.mark == ',' && !quoted
	if isGrouped && p.example == "" && n.mark == 0 && len(plain) == len(text)-1 {
		p.example = string(text)
	}
}

// checkPoints refuses such a column, unless the rest of the table, or the user's
// naming the delimiter, speaks for decimal points.
func (t *Table) checkPoints(first *File) error {
	hasCommas := first.format.point == ',' || slices.ContainsFunc(t.columns, func(c *column) bool { return c.points.hasComma })
	hasPoints := slices.ContainsFunc(t.columns, func(c *column) bool { return c.mark == '.' && c.unlikeThousands && !c.isText() })
	for _, c := range t.columns {
		if value := c.points.example; value != "" && !c.points.ruledOut && (hasCommas || !hasPoints && first.format.detects) {
			return fmt.Errorf("column %s.%s holds %s, whose point may mark thousands; add ?thousands=point if it means %s, "+
				"or else ?thousands=none", t.Name, c.name, value, strings.ReplaceAll(value, ".", ""))
		}
	}
	return nil
}
