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
	likeDate   = regexp.MustCompile(`^\w+[-./ ]\w+,?[-./ ]\d+( \d.*)?$`)
)

// usualDates are the values of date-format that a note may propose.
var usualDates = []string{
	"%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y", "%Y.%m.%d",
	"%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y",
}

// dateOptions returns the options that would read value as a date.
func dateOptions(value string) (options []string) {
	if !likeDate.MatchString(value) {
		return nil
	}
	for _, day := range usualDates {
		for _, clock := range [...]string{"", " %I:%M %p", " %I:%M:%S %p"} {
			format, _ := newDateFormat(day + clock)
			if _, _, ok := format.parse([]byte(value)); ok {
				options = append(options, "?date-format="+day+clock)
			}
		}
	}
	return options
}

// numberOptions returns the options that would read value as a number.
func numberOptions(value string, f *Format) (options []string) {
	for _, name := range [...]string{"comma", "point", "space", "apostrophe"} {
		plain, isGrouped := ungroup(nil, []byte(value), thousandsMarks[characterNames[name][0]])
		if _, ok := scanNumber(plain); isGrouped && ok && f.thousands == nil && characterNames[name][0] != f.point {
			options = append(options, "?thousands="+name)
		}
	}
	if likeComma.MatchString(value) && f.point == 0 {
		options = append(options, "?decimal=comma")
	}
	return options
}

// doubt names the option that would give the column another type, if a user
// may well have expected one.
func (g *guess) doubt(f *Format) string {
	switch {
	case !g.isText() && g.mark == ',' && f.point == 0:
		return "is read as numbers with a decimal comma; add ?decimal=point to keep it as text"
	case !g.isText():
		return ""
	case g.was != unseen && g.breaker == "":
		return `is text, as it holds ""; if that means NULL, add ?null=""`
	}
	for _, value := range [...]string{g.breaker, g.first} {
		numbers, dates := numberOptions(value, f), dateOptions(value)
		switch _, isNumeral := scanNumber([]byte(value)); {
		case likeNull.MatchString(value) && f.null == "":
			return fmt.Sprintf("is text, as it holds %s; if that means NULL, add ?null=%[1]s", value)
		case g.was == formattedDate || g.was == formattedTimestamp:
			return fmt.Sprintf("is text, as it holds %q, which is unlike the dates before it; mend that value, or check date-format=", value)
		case numbers != nil:
			return fmt.Sprintf("is text, as it holds %s; to read numbers, add %s", value, strings.Join(numbers, " or "))
		case dates != nil:
			return fmt.Sprintf("is text, as it holds %s; to read dates, add %s", value, strings.Join(dates, " or "))
		case likeNumber.MatchString(value) && strings.Trim(value, "0123456789.") != "" && !isNumeral:
			return fmt.Sprintf("is text, as it holds %q; to read numbers, save them without spaces, units or brackets", value)
		case likeTotal.MatchString(value) && g.was != unseen:
			return fmt.Sprintf("is text, as it holds %q; if that starts a row of totals, take the row out", value)
		case g.was == numeral && (g.mark == ',' || f.thousands != nil):
			return fmt.Sprintf("is text, as it holds %q among numbers; mend that value, or name it with ?null=", value)
		}
	}
	return ""
}

// fileNotes says each thing once, of however many files it is true.
func (t *Table) fileNotes() (notes []string) {
	var order []string
	files := map[string][]string{}
	for _, f := range t.files {
		for _, note := range f.notes() {
			if files[note] = append(files[note], f.name); len(files[note]) == 1 {
				order = append(order, note)
			}
		}
	}
	for _, note := range order {
		subject := files[note][0]
		if others := len(files[note]) - 1; others > 0 {
			subject += fmt.Sprintf(", like %d more of the files,", others)
		}
		notes = append(notes, subject+" "+note)
	}
	return notes
}

// notes returns what completes the file's name.
func (f *File) notes() (notes []string) {
	if f.fields == nil {
		return []string{"is empty"}
	}
	if f.dialect.padded {
		notes = append(notes, "has a space after each delimiter, which is not read as part of the value")
	}
	if f.hasBlankRow && f.format.blankRows == unsaid {
		notes = append(notes, "has rows of only delimiters, which are copied as rows of NULLs; add ?blank-rows=skip to leave them out")
	}
	for i, c := range f.fields {
		if c.unnamed && c.index >= 0 {
			notes = append(notes, fmt.Sprintf("has no name for its column %d, which becomes %s; "+
				"if the header is further down, add ?skip=", i+1, c.name))
			break
		}
	}
	for _, c := range f.absent() {
		notes = append(notes, fmt.Sprintf("has no column %s, so its rows hold NULL there", c.name))
	}
	return notes
}
