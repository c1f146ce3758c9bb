// Package csv converts between delimited text and batches. It knows streams of
// bytes, and nothing of where they are stored or how they are compressed.
package csv

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/penstock/penstock/connectors"
)

// Options names the options of an endpoint that NewFormat reads.
var Options = []string{"delimiter", "encoding", "header", "null", "skip", "quote", "decimal", "thousands", "date-format", "blank-rows"}

// noQuote is the quote of quote=none. It is no quote where a file holds that byte.
const noQuote = 0xff

// blankRows is what becomes of a row that holds only delimiters.
type blankRows string

const (
	unsaid    blankRows = ""
	skipBlank blankRows = "skip"
	keepBlank blankRows = "keep"
)

// Format is what the user said about a file's form.
type Format struct {
	delimiter byte
	detects   bool // delimiter is only the usual one for the file's ending
	quote     byte
	null      string
	header    bool
	skip      int
	point     byte // the decimal mark, or 0 if it was not given
	thousands []string
	dates     *dateFormat
	charset   charset
	blankRows blankRows

	// Even as 0 or none, these options settle a doubt.
	skipIsGiven, thousandsIsGiven bool
	quotedEmptyIsNull             bool
}

// NewFormat reads an endpoint's options, for files that usually have that
// delimiter. Its errors are of the class connectors.ErrUsage.
func NewFormat(delimiter byte, options url.Values) (Format, error) {
	f := Format{delimiter: delimiter, detects: true, quote: '"', header: true}
	for _, name := range slices.Sorted(maps.Keys(options)) {
		if advice := f.set(name, options.Get(name)); advice != "" {
			return f, connectors.Usagef("the option %s=%s is not valid; use %s", name, options.Get(name), advice)
		}
	}
	if f.quotedEmptyIsNull = f.null == string([]byte{f.quote, f.quote}); f.quotedEmptyIsNull {
		f.null = ""
	}
	if f.point == 0 && len(f.thousands) == 1 { // a point or a comma, which leaves the other
		f.point = '.' + ',' - f.thousands[0][0]
	}
	reserved := "\r\n" + string([]byte{f.delimiter})
	switch {
	case f.quote == f.delimiter:
		return f, connectors.Usagef("the delimiter and the quote are both %q; change delimiter= or quote=", f.quote)
	case slices.Contains(f.thousands, string(f.point)):
		return f, connectors.Usagef("the decimal mark and the thousands mark are both %q; change decimal= or thousands=", f.point)
	case strings.ContainsAny(f.null, reserved) || strings.IndexByte(f.null, f.quote) >= 0:
		return f, connectors.Usagef("the option null=%q holds the delimiter, the quote or a line break; use another mark", f.null)
	}
	return f, nil
}

var characterNames = map[string]string{
	"tab": "\t", `\t`: "\t", "comma": ",", "semicolon": ";", "bar": "|", "pipe": "|", "space": " ", "point": ".",
	"apostrophe": "'",
}

// set applies one option, or says what to use instead.
func (f *Format) set(name, value string) (advice string) {
	var character byte
	if named, ok := characterNames[strings.ToLower(value)]; ok {
		character = named[0]
	} else if len(value) == 1 && value[0] < 0x80 && value != "\r" && value != "\n" {
		character = value[0]
	}
	var ok bool
	switch name {
	case "delimiter":
		f.delimiter, f.detects = character, false
		ok, advice = character != 0, "one ASCII character, or tab"
	case "quote":
		if f.quote = character; value == "none" {
			f.quote = noQuote
		}
		ok, advice = f.quote > ' ' && !strings.ContainsRune(candidates, rune(f.quote)), `a character such as " or ', or none`
	case "decimal":
		f.point = character
		ok, advice = character == '.' || character == ',', "point or comma"
	case "thousands":
		f.thousands, f.thousandsIsGiven = thousandsMarks[character], true
		ok, advice = f.thousands != nil || value == "none", "comma, point, space, apostrophe or none"
	case "blank-rows":
		f.blankRows = blankRows(value)
		ok, advice = f.blankRows == skipBlank || f.blankRows == keepBlank, "skip or keep"
	case "header":
		header, err := strconv.ParseBool(value)
		f.header, ok, advice = header, err == nil, "true or false"
	case "skip":
		skip, err := strconv.ParseUint(value, 10, 24)
		f.skip, f.skipIsGiven, ok, advice = int(skip), true, err == nil, "a number of lines"
	case "encoding":
		f.charset, ok = findCharset(value)
		advice = "a name such as utf-8, utf-16le, windows-1252, latin1, gbk or shift_jis"
	case "date-format":
		f.dates, ok = newDateFormat(value)
		advice = "a pattern with year, month and day, such as %d/%m/%Y, made of punctuation and %Y %y %m %b %B %d %H %I %p %M %S"
	case "null":
		f.null, ok = value, true
	default:
		ok = true
	}
	if ok {
		return ""
	}
	return advice
}

// emptyIsNull is false only where a bare empty field is the one way to spell
// empty text.
func (f *Format) emptyIsNull() bool { return f.quote != noQuote || f.null == "" }

// guessesCommas reports whether a bare 12,50 is taken for a number unasked.
func (f *Format) guessesCommas() bool {
	return f.point == 0 && f.delimiter == ';' && f.quote != noQuote
}

// place is a line of a file, for messages.
type place struct {
	file string
	line int64
}

func (p place) String() string { return fmt.Sprintf("%s, line %d", p.file, p.line) }

func (p place) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", p, fmt.Errorf(format, args...))
}
