package csv

import (
	"fmt"
	"regexp"
	"strings"
)

var (
	likeTotal  = regexp.MustCompile(`^(?i:(grand )?totals?|sum):?$`)
	likeNumber = regexp.MustCompile(`^[ ($€£¥−-]*(\d{1,3}([.,' \x{a0}\x{202f}]\d{3})+|\pN+)([.,．]\pN+)?[ )%€-]*$`)
	likeNull   = regexp.MustCompile(`^(?i:na|n/a|null|none|\\N)$`)
	likeComma  = regexp.MustCompile(`^-?\d+,\d+$`)
	likeDate   = regexp.MustCompile(`^(\d\d?[-./]\d\d?[-./]\d{4}|\d\d?/\d\d?/\d\d|\d\d?[- ][A-Za-z]{3,9}[- ]\d{4}|[A-Za-z]{3,9} \d\d?, \d{4})( \d.*)?$`)
)

// doubt names the option that would give the column another type, if a user
// may well have expected one.
func (g *guess) doubt(f *Format) string {
	if !g.isText() {
		if g.mark == ',' && f.point == 0 {
			return "is read as numbers with a decimal comma; add ?decimal=point to keep it as text"
		}
		return ""
	}
	for _, value := range [...]string{g.breaker, g.first} {
		switch _, isNumeral := scanNumber([]byte(value)); {
		case likeNull.MatchString(value) && f.null == "":
			return fmt.Sprintf("is text, as it holds %s; if that means NULL, add ?null=%[1]s", value)
		case likeComma.MatchString(value) && f.point == 0:
			return fmt.Sprintf("is text, as it holds %s; if that is a decimal comma, add ?decimal=comma", value)
		case likeDate.MatchString(value):
			return fmt.Sprintf("is text, as it holds %s; to read dates, give their form, as in ?date-format=%%d/%%m/%%Y", value)
		case likeNumber.MatchString(value) && strings.Trim(value, "0123456789.") != "" && !isNumeral:
			return fmt.Sprintf("is text, as it holds %q; to read numbers, save them without spaces, units or thousands marks", value)
		case likeTotal.MatchString(g.breaker):
			return fmt.Sprintf("is text, as it holds %q; if that starts a row of totals, take the row out", g.breaker)
		}
	}
	return ""
}

func (f *File) notes() (notes []string) {
	if f.fields == nil {
		return []string{f.name + " is empty"}
	}
	if f.dialect.padded {
		notes = append(notes, f.name+" has a space after each delimiter, which is not read as part of the value")
	}
	if f.hasNullRow && len(f.fields) > 1 {
		notes = append(notes, f.name+" has rows without any value, which are copied as rows of NULLs")
	}
	for i, c := range f.fields {
		if c.unnamed && c.index >= 0 {
			notes = append(notes, fmt.Sprintf("%s has no name for its column %d, which becomes %s; "+
				"if the header is further down, add ?skip=", f.name, i+1, c.name))
			break
		}
	}
	for _, c := range f.absent() {
		notes = append(notes, fmt.Sprintf("%s has no column %s, so its rows hold NULL there", f.name, c.name))
	}
	return notes
}
