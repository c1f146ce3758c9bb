package postgres

import (
	"encoding/hex"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// appendText writes a batch as rows of text COPY.
func appendText(out *connectors.Output, b *codec.Batch, fields []field) error {
	for row := range b.Rows {
		for _, f := range fields {
			switch c := &b.Columns[f.column]; {
			case c.Marks[row] == codec.Null:
				out.B = append(out.B, `\N`...)
			case c.Marks[row] == codec.Odd:
				out.B = append(out.B, c.Bytes(row)...)
			case f.form == formDate:
				out.B = appendMoment(out.B, c.Words[row], -1)
			case f.form == formTimestamp:
				days, clock := codec.SplitDay(c.Words[row])
				out.B = appendMoment(out.B, days, clock)
			case c.Type.Kind == codec.Bytes:
				out.B = append(out.B, `\\x`...)
				out.Value(c.Bytes(row), hex.AppendEncode)
			case c.Type.Kind == codec.Text || c.Type.Kind == codec.JSON:
				out.Value(c.Bytes(row), connectors.Backslashed)
			default:
				out.B = c.AppendText(out.B, row)
			}
			out.B = append(out.B, '\t')
		}
		out.B[len(out.B)-1] = '\n'
		if err := out.Spill(); err != nil {
			return err
		}
	}
	return nil
}

// appendMoment appends a date, and a time of day unless that is negative. The
// session's zone is UTC, and the server knows no year 0.
func appendMoment(dst []byte, days, clock int64) []byte {
	year, month, day := codec.Civil(days)
	if year > 0 {
		dst = codec.AppendDate(dst, days)
	} else {
		dst = codec.AppendDate(dst, codec.Days(1-year, 1, day))
		dst[len(dst)-5], dst[len(dst)-4] = '0'+byte(month/10), '0'+byte(month%10) // 1-year may lack that day
	}
	if clock >= 0 {
		dst = codec.AppendTime(append(dst, ' '), clock)
	}
	if year <= 0 {
		dst = append(dst, " BC"...)
	}
	return dst
}
