package postgres

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"

	"github.com/penstock/penstock/codec"
)

var (
	// A length or a scale cuts and rounds, except that of a bit string.
	alwaysLossy = regexp.MustCompile(`^(money|name|jsonb|"char"|interval \w.*|(numeric|character|character varying|time|timestamp|interval)\(.*)$`)
	// The server drops a zone from a value of a type that has none.
	zoneless   = regexp.MustCompile(`^time(stamp)? without`)
	zone       = regexp.MustCompile(`:\d\d(\.\d+)? ?([-+][\d:]+|[A-Za-z/_]+)`)
	noShift    = regexp.MustCompile(`(?i)^([-+][0:]+|Z|UTC|GMT|BC|AD|AM|PM)$`)
	hasSeconds = regexp.MustCompile(`^(time|timestamp|interval)\b`)
)

const losesZone codec.Misfit = "would lose its time zone"

// guardText narrows the domain of a column whose values the server parses from
// text, since it would round some of them and not say so.
func (c column) guardText(d *codec.Domain) error {
	if form, _ := c.form(); form != formOther {
		return nil
	}
	if slices.ContainsFunc(c.Parts, alwaysLossy.MatchString) {
		return fmt.Errorf("column %s is %s, which rounds or cuts values without saying so, and the source's is not; "+
			"change its type, or copy into a new table with --into", c.Name, c.Declared)
	}
	seconds, dates := slices.ContainsFunc(c.Parts, hasSeconds.MatchString), slices.Contains(c.Parts, "date")
	floatBits := 0
	if slices.Contains(c.Parts, "real") {
		floatBits = 32
	} else if slices.Contains(c.Parts, "double precision") {
		floatBits = 64
	}
	if !seconds && !dates && floatBits == 0 {
		return nil
	}
	dropsZones := slices.ContainsFunc(c.Parts, zoneless.MatchString)
	d.Check = func(c *codec.Column, row int) error {
		text := c.Bytes(row)
		if dropsZones && zone.Match(text) && slices.ContainsFunc(zone.FindAllSubmatch(text, -1), func(m [][]byte) bool { return !noShift.Match(m[2]) }) {
			return losesZone
		}
		if dates && !seconds && bytes.IndexByte(text, ':') >= 0 {
			return codec.LosesTime
		}
		for number := range bytes.FieldsFuncSeq(text, func(r rune) bool { return (r < '0' || r > '9') && r != '.' }) {
			if _, fraction, _ := bytes.Cut(number, []byte(".")); seconds && len(bytes.TrimRight(fraction, "0")) > 6 {
				return codec.WouldRound
			}
			if floatBits > 0 {
				if _, err := codec.ParseFloat(number, floatBits); err == codec.WouldRound {
					return err
				}
			}
		}
		return nil
	}
	return nil
}
