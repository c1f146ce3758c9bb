package csv

import (
	"bytes"
	"regexp"
	"strings"
	"time"
	"unsafe"

	"github.com/penstock/penstock/codec"
)

// dateFormat is the option date-format, as layouts of the time package. One
// without a time of day also serves timestamps, which then end in 15:04:05.
type dateFormat struct {
	reading, writing string
	hasClock         bool
}

var (
	// Other literals could be taken for parts of a layout.
	dateFormatSyntax = regexp.MustCompile(`^(%[YymbBdHIpMS]|[-/.,: T]|[^\x00-\x7f])+$`)
	paddedLayout     = strings.NewReplacer("%Y", "2006", "%y", "06", "%m", "01", "%b", "Jan", "%B", "January",
		"%d", "02", "%H", "15", "%I", "03", "%p", "PM", "%M", "04", "%S", "05")
	unpaddedLayout = strings.NewReplacer("%m", "1", "%d", "2", "%I", "3")
	adjacentParts  = regexp.MustCompile(`%[YymdHIMS]%[YymdHIMS]`)
)

func newDateFormat(pattern string) (*dateFormat, bool) {
	f := &dateFormat{writing: paddedLayout.Replace(pattern), hasClock: strings.ContainsAny(pattern, "HI")}
	if f.reading = f.writing; !adjacentParts.MatchString(pattern) {
		f.reading = paddedLayout.Replace(unpaddedLayout.Replace(pattern))
	}
	has := func(letters string) bool { return strings.ContainsAny(pattern, letters) }
	return f, dateFormatSyntax.MatchString(pattern) && has("Yy") && has("mbB") && has("d") && has("I") == has("p")
}

// parse returns a Timestamp word, and whether text had a time of day.
func (f *dateFormat) parse(text []byte) (micros int64, hasClock, ok bool) {
	var clock int64
	hasClock = f.hasClock
	if space := bytes.LastIndexByte(text, ' '); !hasClock && space >= 0 && bytes.IndexByte(text[space:], ':') >= 0 {
		var err error
		if clock, err = codec.ParseTime(text[space+1:]); err != nil || clock < 0 || clock >= codec.Day {
			return 0, false, false
		}
		text, hasClock = text[:space], true
	}
	t, err := time.Parse(f.reading, unsafe.String(unsafe.SliceData(text), len(text)))
	return t.UnixMicro() + clock, hasClock, err == nil && t.Nanosecond()%1000 == 0
}

// spells reports whether values of that kind are written in this format.
func (f *dateFormat) spells(kind codec.Kind) bool {
	return f != nil && (kind == codec.Timestamp || kind == codec.Date && !f.hasClock)
}

// append spells a Date or Timestamp word, and reports whether it reads back.
func (f *dateFormat) append(dst []byte, kind codec.Kind, word int64) ([]byte, bool) {
	days, clock := word, int64(0)
	if kind == codec.Timestamp {
		days, clock = codec.SplitDay(word)
	}
	start := len(dst)
	dst = time.Unix(days*(codec.Day/codec.Second), clock*1000).UTC().AppendFormat(dst, f.writing)
	if kind == codec.Timestamp && !f.hasClock {
		dst = codec.AppendTime(append(dst, ' '), clock)
	}
	micros, _, ok := f.parse(dst[start:])
	daysRead, clockRead := codec.SplitDay(micros)
	return dst, ok && daysRead == days && clockRead == clock
}
