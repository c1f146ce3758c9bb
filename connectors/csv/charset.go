package csv

import (
	"bufio"
	"bytes"
	"io"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// charset is a file's character encoding. The zero value is UTF-8.
type charset struct {
	name     string
	encoding encoding.Encoding // nil for UTF-8, which needs no work
	mark     string            // the byte order mark that starts a file
}

const (
	byteOrderMark = "\ufeff"
	invalidByte   = 0xfe // never in UTF-8
)

var (
	replacement = []byte("\ufffd")

	markedUTF8 = charset{mark: byteOrderMark}
	utf16LE    = charset{"utf-16le", unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), "\xff\xfe"}
	utf16BE    = charset{"utf-16be", unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), "\xfe\xff"}
)

func findCharset(name string) (charset, bool) {
	switch strings.ReplaceAll(strings.ToLower(name), "-", "") {
	case "utf8":
		return charset{}, true
	case "utf8bom", "utf8sig":
		return markedUTF8, true
	case "utf16", "utf16le":
		return utf16LE, true
	case "utf16be":
		return utf16BE, true
	}
	// The web's list has more of the names in use, but takes latin1 for windows-1252.
	found, _ := ianaindex.IANA.Encoding(name)
	if found == nil {
		found, _ = htmlindex.Get(name)
	}
	return charset{name: name, encoding: found}, found != nil && found != encoding.Replacement
}

// decode returns the text of in as UTF-8, with invalidByte for what is not of
// its encoding. A byte order mark overrules c.
func (c *charset) decode(in *bufio.Reader) (io.Reader, error) {
	start, err := in.Peek(len(byteOrderMark))
	if err != nil && err != io.EOF {
		return nil, err
	}
	for _, marked := range [...]charset{markedUTF8, utf16LE, utf16BE} {
		if bytes.HasPrefix(start, []byte(marked.mark)) {
			*c = marked
			in.Discard(len(marked.mark))
		}
	}
	switch {
	case c.encoding == nil:
		return in, nil
	case c.mark != "":
		return transform.NewReader(in, utf16Decoder{bigEndian: c.mark == utf16BE.mark}), nil
	}
	spelled, _ := c.encoding.NewEncoder().Bytes(replacement)
	return transform.NewReader(in, strictDecoder{c.encoding.NewDecoder(), spelled}), nil
}

// strictDecoder turns the U+FFFD that decoders put for bad bytes into invalidByte.
type strictDecoder struct {
	transform.Transformer
	spelled []byte // a true U+FFFD, in an encoding that has it
}

func (d strictDecoder) Transform(dst, src []byte, atEOF bool) (made, used int, err error) {
	line := src
	if end := bytes.IndexAny(src, "\r\n"); end >= 0 && len(d.spelled) > 0 && bytes.Contains(src, d.spelled) {
		line = src[:end+1] // so that a true one is not blamed for another line's bytes
	}
	made, used, err = d.Transformer.Transform(dst, line, atEOF && len(line) == len(src))
	if n := bytes.Count(dst[:made], replacement); n > 0 && (len(d.spelled) == 0 || n != bytes.Count(src[:used], d.spelled)) {
		made = copy(dst, bytes.ReplaceAll(dst[:made], replacement, []byte{invalidByte}))
	}
	if err == nil && used < len(src) {
		err = transform.ErrShortDst
	}
	return made, used, err
}

// repertoire tells which text an encoding gives back unchanged.
type repertoire struct {
	encoder, decoder transform.Transformer
	encoded, decoded []byte
}

// repertoire returns nil if the encoding holds all of Unicode.
func (c *charset) repertoire() *repertoire {
	if c.encoding == nil || c.mark != "" {
		return nil
	}
	return &repertoire{encoder: c.encoding.NewEncoder(), decoder: c.encoding.NewDecoder()}
}

func (r *repertoire) holds(text []byte) bool {
	const most = 16 << 10 // a huge value is not held again
	for len(text) > 0 {
		n := min(len(text), most)
		for n < len(text) && text[n]&0xc0 == 0x80 {
			n++
		}
		r.encoded, _, _ = transform.Append(r.encoder, r.encoded[:0], text[:n])
		r.decoded, _, _ = transform.Append(r.decoder, r.decoded[:0], r.encoded)
		if !bytes.Equal(r.decoded, text[:n]) {
			return false
		}
		text = text[n:]
	}
	return true
}
