package mysql

import (
	"context"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/penstock/penstock/codec"
)

// fullCharsets have all of Unicode.
var fullCharsets = []string{"utf8mb4", "utf16", "utf16le", "utf32", "gb18030"}

// charsetCheck returns the rule that text fits a character set, or nil if all
// text does. The server is asked which characters survive it, since its tables
// differ from the standards': its latin1 is neither ISO 8859-1 nor quite cp1252.
func (t *target) charsetCheck(ctx context.Context, charset string) (check, error) {
	if charset == "" || charset == "binary" || slices.Contains(fullCharsets, charset) {
		return nil, nil
	}
	if known := t.charsets[charset]; known != nil {
		return known, nil
	}
	// The other character sets lie within Unicode's first plane.
	const plane, step = 1 << 16, 1 << 13
	var survives [plane]bool
	for first := rune(0); first < plane; first += step {
		var sent []rune
		for r := first; r < first+step; r++ {
			if utf8.ValidRune(r) {
				sent = append(sent, r)
			}
		}
		text, err := t.control.value(ctx, fmt.Sprintf("SELECT CONVERT(CONVERT(_utf8mb4 X'%x' USING %s) USING utf8mb4)", string(sent), charset))
		back := []rune(text)
		if err != nil {
			return nil, err
		} else if len(back) != len(sent) {
			return nil, fmt.Errorf("the server does not show which characters %s has; convert the column to utf8mb4", charset)
		}
		for i, r := range sent {
			survives[r] = back[i] == r
		}
	}
	misfit := codec.Misfit("holds a character that " + charset + " lacks")
	t.charsets[charset] = func(c *codec.Column, row int) error {
		for text := c.Bytes(row); len(text) > 0; {
			r, size := utf8.DecodeRune(text)
			if text = text[size:]; r >= plane || !survives[r] {
				return misfit
			}
		}
		return nil
	}
	return t.charsets[charset], nil
}
