package csv

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"github.com/penstock/penstock/connectors"
)

// badRow is a record that cannot be read, though those after it can.
type badRow struct {
	place
	raw []byte // lent by the scanner
	// reason names the cause, and the option that may mend it.
	reason      string
	invalidText bool
}

// fullReason adds the way out that only a source has.
func (b badRow) fullReason() string {
	if b.invalidText {
		return b.reason + ", or replace such bytes with --fix invalid-utf8=replace"
	}
	return b.reason
}

// refuse is the error for a bad row of a source that sets none aside.
func refuse(bad badRow) error {
	return bad.errorf("%s; --max-rejects sets such rows aside", bad.fullReason())
}

// row reads the next record that is a row, which fills fields. Each bad one on
// the way goes to onBad, whose error ends the reading.
func (s *scanner) row(fields []int64, onBad func(badRow) error) (found bool, err error) {
	for s.more() {
		count := s.record(fields)
		if count != len(fields) || s.stray != 0 || s.holdsInvalid || uint32(fields[0]) == 0 {
			if isRow, err := s.judge(count, len(fields), onBad); err != nil {
				return false, err
			} else if !isRow {
				continue
			}
		}
		s.undouble(fields)
		return true, nil
	}
	return false, nil
}

// judge looks closely at the latest record. In a file of one column, a blank
// line is a row.
func (s *scanner) judge(count, want int, onBad func(badRow) error) (isRow bool, err error) {
	bad := badRow{raw: s.raw()}
	switch isBlank := want > 1 && s.isBlank(); {
	case s.stray != 0 && !s.endIsSure():
		return false, s.placeOf(s.start).errorf("%s; the row cannot be set aside, since it is unclear where it ends", s.strayReason())
	case s.stray != 0:
		bad.reason = s.strayReason()
	case isBlank && (count != want || s.blankRows == skipBlank):
		return false, nil
	case isBlank && s.blankRows == unsaid && s.fromSpreadsheet():
		bad.reason = "the row holds only delimiters; add ?blank-rows=skip to leave such rows out, or ?blank-rows=keep for rows of NULLs"
	case count != want:
		bad.reason = fmt.Sprintf("a row should have %d fields when split at %q, and this one has %d; quote values that hold the "+
			"delimiter, or add ?delimiter= to name another or ?skip= to pass over title lines", want, s.delimiter, count)
	case s.holdsInvalid && !utf8.Valid(bad.raw):
		bad.reason, bad.invalidText = s.encodingReason(), true
	default:
		return true, nil
	}
	bad.place = s.placeOf(s.start)
	return false, onBad(bad)
}

// raw lends the latest record as it was written, until undouble is called.
func (s *scanner) raw() []byte { return bytes.TrimRight(s.text[s.start:s.at-1], "\r") }

// isBlank reports whether the latest record is only delimiters, or only spaces.
func (s *scanner) isBlank() bool {
	raw := s.raw()
	for i, c := range raw {
		if c != s.delimiter && !(s.padded && c == ' ' && i > 0 && raw[i-1] != ' ') {
			return bytes.IndexByte(raw, s.delimiter) < 0 && len(bytes.Trim(raw, " \t")) == 0
		}
	}
	return true
}

// endIsSure reports whether a record with a stray quote is one row. If it goes on
// past that line, it may have swallowed rows; if the line leaves a quote open, the
// next lines may be the rest of a value.
func (s *scanner) endIsSure() bool {
	rest := s.raw()[s.stray>>32-1-int64(s.start):]
	after := rest[bytes.LastIndexByte(rest, s.quote)+1:]
	closed := len(after) == 0 || after[0] == s.delimiter || bytes.Count(rest, []byte{s.quote})%2 == 0
	return closed && bytes.IndexByte(rest, s.eol) < 0
}

func (s *scanner) strayReason() string {
	return fmt.Sprintf("text follows the closing quote of %s; a quote may be missing or not doubled, or add ?quote=none "+
		"if quotes are plain text here", connectors.Shown(s.field(s.stray)))
}

// encodingReason is for a record that is not UTF-8.
func (s *scanner) encodingReason() string {
	if s.charset.encoding != nil {
		return fmt.Sprintf("the text is not valid %s; name the file's true encoding with ?encoding=", s.charset.name)
	}
	raw, at := s.raw(), 0
	for {
		r, size := utf8.DecodeRune(raw[at:])
		if r == utf8.RuneError && size == 1 {
			break
		}
		at += size
	}
	line, _ := firstLine(raw[max(bytes.LastIndexByte(raw[:at], s.eol)+1, at-40):])
	return connectors.Shown(line) + " is not UTF-8; name the file's encoding, as in ?encoding=windows-1252"
}
