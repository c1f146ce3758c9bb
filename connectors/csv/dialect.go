package csv

import (
	"bufio"
	"bytes"
	"io"
	"strings"
)

const (
	// candidates are the delimiters that are detected. Of two that fit alike the
	// earlier wins, since commas are the likeliest to stand in values.
	candidates   = "\t;|,"
	sniffBytes   = 64 << 10
	sniffRecords = 50
)

// dialect is a Format with what the start of one file adds to it.
type dialect struct {
	Format
	lineEnd string // of the first record
	eol     byte   // ends each record; any CR before it is dropped
	padded  bool   // a space follows each delimiter
	hasSep  bool   // Excel's line that names the delimiter
}

// fromSpreadsheet reports whether the file is unlike those that a Writer or a
// database makes, in which a row of only delimiters is a row of NULLs.
func (d *dialect) fromSpreadsheet() bool { return d.lineEnd != "\n" || d.hasSep }

// choices returns the characters that may be the delimiter.
func (d *dialect) choices() string {
	if d.detects {
		return candidates
	}
	return string(d.delimiter)
}

func (f Format) dialect() *dialect { return &dialect{Format: f, lineEnd: "\n", eol: '\n'} }

// sniff passes over all that comes before the first record, and finds out how
// the records are written. It returns the number of lines passed.
func (d *dialect) sniff(in *bufio.Reader) (passed int64, err error) {
	for ; ; passed++ {
		head, err := in.Peek(sniffBytes)
		if err != nil && err != io.EOF {
			return passed, err
		}
		line, size := firstLine(head)
		switch {
		case size == 0:
			return passed, nil
		case passed < int64(d.skip):
			if len(line) == sniffBytes {
				passed-- // the line goes on
			}
		case d.header && len(bytes.Trim(line, " ")) == 0:
		case d.header && strings.IndexByte(d.choices(), line[0]) >= 0 && bytes.Count(line, line[:1]) == len(line):
		case d.header && len(line) == 5 && bytes.HasPrefix(line, []byte("sep=")) && line[4] != d.quote && line[4] < 0x80:
			if d.hasSep = true; d.detects {
				d.delimiter, d.detects = line[4], false
			}
		default:
			d.detect(head)
			return passed, nil
		}
		in.Discard(size)
	}
}

// firstLine returns a line, and its size with its line end.
func firstLine(text []byte) (line []byte, size int) {
	end := bytes.IndexAny(text, "\r\n")
	if end < 0 {
		return text, len(text)
	}
	if rest := bytes.TrimLeft(text[end:], "\r"); len(rest) > 0 && rest[0] == '\n' {
		return text[:end], len(text) - len(rest) + 1
	}
	return text[:end], end + 1
}

// tally counts, for each candidate, how often it stands outside quotes in one
// record, and how often a space or the start of a bare value follows it there.
type tally struct{ all, padded, tight [len(candidates)]int32 }

func (d *dialect) detect(head []byte) {
	choices := d.choices()
	records := d.tallies(head, choices)
	if len(records) == 0 {
		return
	}
	// The best choice splits the most records as it splits the first.
	first, best, bestAlike := records[0], -1, 0
	for i := range len(choices) {
		n := alike(records, i, first.all[i])
		if first.all[i] > 0 && (n > bestAlike || n == bestAlike && first.all[i] > first.all[best]) {
			best, bestAlike = i, n
		}
	}
	if d.delimiter == '\t' && first.all[0] > 0 {
		best = 0
	}
	if best < 0 {
		d.detectBelowTitle(head, records[1:], choices)
		return
	}
	d.delimiter = choices[best]
	d.padded = d.header && d.delimiter > ' ' && first.padded[best] == first.all[best]
	for _, record := range records {
		d.padded = d.padded && record.tight[best] == 0
	}
}

// detectBelowTitle keeps a table below a title from passing for one column.
func (d *dialect) detectBelowTitle(head []byte, below []tally, choices string) {
	const digits = "0123456789"
	title, size := firstLine(head)
	header, _ := firstLine(bytes.TrimLeft(head[size:], "\r\n"))
	// One word is more likely a column's name, unless names follow it, and then numbers.
	isTitle := bytes.ContainsRune(title, ' ') || !d.skipIsGiven && !bytes.ContainsAny(header, digits) && bytes.ContainsAny(head[size:], digits)
	if len(below) < 2 || !d.header || d.quote == noQuote || !isTitle {
		return
	}
	for i := range len(choices) {
		if n := below[len(below)-1].all[i]; n > 0 && alike(below, i, n) > max(len(below)/2, 1) {
			d.delimiter = choices[i]
			return
		}
	}
}

func alike(records []tally, choice int, count int32) (n int) {
	for _, record := range records {
		if record.all[choice] == count {
			n++
		}
	}
	return n
}

// tallies looks at the first records that are not empty, and sets the line end.
func (d *dialect) tallies(head []byte, choices string) (records []tally) {
	var record tally
	var isChoice [256]int8 // its index and 1
	for i := range len(choices) {
		isChoice[choices[i]] = int8(i + 1)
	}
	records = make([]tally, 0, sniffRecords)
	inside, mayOpen, start := false, true, 0
	for at := 0; at < len(head) && len(records) < sniffRecords; at++ {
		switch c, choice := head[at], isChoice[head[at]]-1; {
		case c == d.quote && c != noQuote && (inside || mayOpen):
			inside, mayOpen = !inside, true
		case inside:
		case c == '\r' || c == '\n':
			_, size := firstLine(head[at:])
			if start == 0 && at+size < sniffBytes { // else an LF may be just out of sight
				d.lineEnd, d.eol = string(head[at:at+size]), head[at+size-1]
			}
			if at > start {
				records = append(records, record)
			}
			record, mayOpen, start = tally{}, true, at+size
			at = start - 1
		case choice >= 0:
			switch next := head[min(at+1, len(head)-1)]; next {
			case c, d.quote, '\r', '\n':
			case ' ':
				record.padded[choice]++
				at++
			default:
				record.tight[choice]++
			}
			record.all[choice]++
			mayOpen = true
		default:
			mayOpen = false
		}
	}
	if start < len(head) && (len(records) == 0 || len(head) < sniffBytes) {
		records = append(records, record)
	}
	return records
}
