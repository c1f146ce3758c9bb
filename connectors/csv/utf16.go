package csv

import (
	"encoding/binary"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/transform"
)

// utf16Decoder is several times as fast as that of x/text, and tells half a
// surrogate pair from a true U+FFFD.
type utf16Decoder struct {
	transform.NopResetter
	bigEndian bool
}

func (d utf16Decoder) Transform(dst, src []byte, atEOF bool) (made, used int, err error) {
	low, notASCII := 0, uint64(0xff80ff80ff80ff80)
	if d.bigEndian {
		low, notASCII = 1, 0x80ff80ff80ff80ff
	}
	unit := func(at int) rune { return rune(src[at+low]) | rune(src[at+1-low])<<8 }
	for used < len(src) {
		for ; used+8 <= len(src) && made+4 <= len(dst); made, used = made+4, used+8 {
			four := binary.LittleEndian.Uint64(src[used:])
			if four&notASCII != 0 {
				break
			}
			four >>= low * 8 & 8
			four = (four | four>>8) & 0x0000ffff0000ffff
			binary.LittleEndian.PutUint32(dst[made:], uint32(four|four>>16))
		}
		left := len(src) - used
		switch {
		case left == 0:
		case made+utf8.UTFMax > len(dst):
			return made, used, transform.ErrShortDst
		case left >= 2 && !utf16.IsSurrogate(unit(used)):
			made, used = made+utf8.EncodeRune(dst[made:], unit(used)), used+2
		case left < 4 && !atEOF:
			return made, used, transform.ErrShortSrc
		case left >= 4 && utf16.DecodeRune(unit(used), unit(used+2)) != utf8.RuneError:
			made, used = made+utf8.EncodeRune(dst[made:], utf16.DecodeRune(unit(used), unit(used+2))), used+4
		default:
			dst[made] = invalidByte
			made, used = made+1, used+min(left, 2)
		}
	}
	return made, used, nil
}
