package postgres

import (
	"math"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// field is a column of the batches that is sent to the server.
type field struct {
	column int
	form   form
}

// appendBinary writes a batch as rows of binary COPY.
func appendBinary(out *connectors.Output, b *codec.Batch, fields []field) error {
	if len(b.Columns) == 0 { // verbatim
		return out.Pass(b.Heap)
	}
	for row := range b.Rows {
		dst := be.AppendUint16(out.B, uint16(len(fields)))
		for _, f := range fields {
			c := &b.Columns[f.column]
			if mark := c.Marks[row]; mark == codec.Null {
				dst = be.AppendUint32(dst, math.MaxUint32)
				continue
			} else if mark == codec.Odd {
				dst = appendOdd(dst, f.form, c.Bytes(row))
				continue
			}
			switch word := c.Words[row]; f.form {
			case formBool:
				dst = append(dst, 0, 0, 0, 1, byte(word))
			case formInt2:
				dst = append(dst, 0, 0, 0, 2, byte(word>>8), byte(word))
			case formInt4:
				dst = append4(dst, uint32(word))
			case formInt8, formFloat8:
				dst = append8(dst, word)
			case formFloat4:
				dst = append4(dst, math.Float32bits(float32(math.Float64frombits(uint64(word)))))
			case formDate:
				dst = append4(dst, uint32(word-epochDays))
			case formTimestamp:
				dst = append8(dst, word-epochMicros)
			case formNumeric:
				dst = appendNumericWord(dst, word, c.Type.Scale)
			case formWideNumeric:
				dst = appendNumericText(dst, c.Bytes(row))
			default:
				value := c.Bytes(row)
				if f.form == formJSONB {
					dst = append(be.AppendUint32(dst, uint32(len(value)+1)), 1) // its version
				} else {
					dst = be.AppendUint32(dst, uint32(len(value)))
				}
				if len(value) < 256 {
					dst = append(dst, value...)
				} else {
					out.B = dst
					out.Value(value, connectors.Verbatim)
					dst = out.B
				}
			}
		}
		out.B = dst
		if err := out.Spill(); err != nil {
			return err
		}
	}
	return nil
}

func append4(dst []byte, value uint32) []byte { return be.AppendUint64(dst, 4<<32|uint64(value)) }

func append8(dst []byte, value int64) []byte {
	return be.AppendUint64(be.AppendUint32(dst, 8), uint64(value))
}

// appendOdd appends a value that the column's Domain.TakesOdd let through.
func appendOdd(dst []byte, form form, text []byte) []byte {
	switch negative := text[0] == '-'; {
	case form == formDate && negative:
		return append4(dst, 1<<31)
	case form == formDate:
		return append4(dst, math.MaxInt32)
	case form == formTimestamp && negative:
		return append8(dst, math.MinInt64)
	case form == formTimestamp:
		return append8(dst, math.MaxInt64)
	}
	return appendNumericHeader(dst, 0, 0, specialNumerics[string(text)], 0)
}
