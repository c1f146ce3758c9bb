package csv

import (
	"bufio"
	"bytes"
	"io"
	"sync"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/flowctl"
)

// splitter cuts text into blocks of whole records. It looks only for quotes and
// line ends, which is fast enough to keep many scanners busy.
type splitter struct {
	*dialect
	in   io.Reader
	from place // of the next block

	// buf[start:cut] is whole records, and buf[cut:at] has been looked at.
	buf            []byte
	start, cut, at int
	inside         bool // at is within quotes
	opens          int  // a quote here opens a field, or is the second of a pair
	nextQuote      int  // stale if less than at
	// spilled is the start of a record that outgrew buf.
	spilled      [][]byte
	spilledBytes int

	read         int64
	ended        bool
	unterminated bool // the last line has no line end
}

// block is some records, each with its line end. It is lent until the
// splitter's next call.
type block struct {
	pieces        [][]byte
	size, records int
	from          place
}

// moveTo appends the block's text to dst, and lets go of it.
func (b *block) moveTo(dst []byte) []byte {
	for _, piece := range b.pieces {
		dst = append(dst, piece...)
	}
	clear(b.pieces)
	return dst
}

// Sniffing readers are kept, since a table may have thousands of small files.
var sniffers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, sniffBytes) }}

// split lets use have the records of a file, read through a buffer of that size.
func (f Format) split(name string, raw io.Reader, bufferBytes int, use func(*splitter) error) error {
	buffer, encoded, decoded := flowctl.Get(bufferBytes), sniffers.Get().(*bufio.Reader), sniffers.Get().(*bufio.Reader)
	defer func() {
		flowctl.Put(buffer)
		for _, in := range [...]*bufio.Reader{encoded, decoded} {
			in.Reset(nil)
			sniffers.Put(in)
		}
	}()
	s := &splitter{dialect: f.dialect(), in: decoded, from: place{name, 1}, buf: buffer.B[:0]}
	encoded.Reset(raw)
	text, err := s.charset.decode(encoded)
	if err != nil {
		return s.from.errorf("%w", err)
	}
	decoded.Reset(text)
	passed, err := s.sniff(decoded)
	if s.from.line += passed; err != nil {
		return s.from.errorf("%w", err)
	}
	return use(s)
}

// next returns from one to most records, until they weigh limit, or io.EOF. A
// record weighs its text and overhead.
func (s *splitter) next(most, limit, overhead int) (block, error) {
	s.start, s.spilled, s.spilledBytes = s.cut, s.spilled[:0], 0
	records := 0
	for records == 0 || records < most && s.spilledBytes+s.cut-s.start+records*overhead < limit {
		if s.passRecord() {
			records++
		} else if records > 0 && (s.ended || s.start == 0 && s.isFull()) {
			break
		} else if err := s.fill(); err != nil {
			return block{}, err
		}
	}
	s.spilled = append(s.spilled, s.buf[s.start:s.cut])
	b := block{pieces: s.spilled, size: s.spilledBytes + s.cut - s.start, records: records, from: s.from}
	for _, piece := range b.pieces {
		s.from.line += int64(bytes.Count(piece, []byte{s.eol}))
	}
	return b, nil
}

// passRecord moves cut past the next record, if buf holds its end.
func (s *splitter) passRecord() bool {
	for buf := s.buf; ; {
		if s.nextQuote < s.at {
			s.nextQuote = len(buf)
			if i := bytes.IndexByte(buf[s.at:], s.quote); i >= 0 && s.quote != noQuote {
				s.nextQuote = s.at + i
			}
		}
		quote := s.nextQuote
		if !s.inside {
			if i := bytes.IndexByte(buf[s.at:quote], s.eol); i >= 0 {
				s.at += i + 1
				s.cut, s.opens = s.at, s.at
				return true
			}
		}
		if quote == len(buf) {
			s.at = quote
			return false
		}
		if s.at = quote + 1; s.inside {
			s.inside, s.opens = false, s.at
		} else {
			// Within a bare field, as in 6" nail, a quote is a character like any other.
			s.inside = quote == s.opens || buf[quote-1] == s.delimiter ||
				s.padded && quote >= 2 && buf[quote-1] == ' ' && buf[quote-2] == s.delimiter
		}
	}
}

// isFull keeps room for the line end that the last line may lack.
func (s *splitter) isFull() bool { return len(s.buf) >= cap(s.buf)-1 }

// fill adds to buf, all of which has been looked at.
func (s *splitter) fill() error {
	s.nextQuote = -1
	switch {
	case s.ended && s.inside:
		return s.from.errorf("a quote in this row never closes, so the rows after it cannot be told apart; close it, or add ?quote=none if quotes are plain text here")
	case s.ended && s.cut == len(s.buf):
		return io.EOF
	case s.ended:
		s.buf, s.unterminated = append(s.buf, s.eol), true
		return nil
	case s.isFull() && s.start > 0:
		s.drop(s.start)
	case s.isFull():
		n := len(s.buf) - 2 // passRecord looks back that far
		if s.spilledBytes += n; s.spilledBytes > codec.MaxRecord {
			return s.from.errorf("this row is longer than 1 GiB, the limit; look for a quote in it that never closes")
		}
		s.spilled = append(s.spilled, bytes.Clone(s.buf[:n]))
		s.drop(n)
	}
	n, err := s.in.Read(s.buf[len(s.buf) : cap(s.buf)-1])
	s.buf, s.read, s.ended = s.buf[:len(s.buf)+n], s.read+int64(n), err == io.EOF
	if err != nil && !s.ended {
		end := s.from
		end.line += int64(bytes.Count(s.buf[s.start:], []byte{s.eol}))
		return end.errorf("%w", err)
	}
	return nil
}

func (s *splitter) drop(n int) {
	s.buf = s.buf[:copy(s.buf, s.buf[n:])]
	s.start, s.cut, s.at, s.opens = 0, max(s.cut-n, 0), s.at-n, s.opens-n
}
