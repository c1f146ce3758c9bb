package postgres

import (
	"bufio"
	"bytes"
	"testing"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/flowctl"
)

func message(kind byte, body string) []byte {
	return append(be.AppendUint32([]byte{kind}, uint32(len(body)+4)), body...)
}

func oneRowCopy() []byte {
	row := append(appendNumericText(appendNumericWord(append4([]byte{0, 4}, 7), -150, 2), []byte("12345.678")), "\x00\x00\x00\x03\x01{}"...)
	return bytes.Join([][]byte{message('d', binaryStart+string(row)), message('d', "\xff\xff"), message('c', ""), message('Z', "T")}, nil)
}

// readAll returns the text of every value in a COPY of four columns.
func readAll(t *testing.T, stream []byte) (text []byte, err error) {
	types := []codec.Type{{Kind: codec.Date}, {Kind: codec.Decimal, Precision: 9, Scale: 2}, {Kind: codec.Decimal}, {Kind: codec.JSON}}
	out := codec.NewBuilder(t.Context(), flowctl.NewBudget(1<<20), types, 4096, func(b *codec.Batch) error {
		defer b.Release()
		for row := range b.Rows {
			for i := range b.Columns {
				text = append(b.Columns[i].AppendText(text, row), ' ')
			}
		}
		return nil
	})
	defer out.Discard()
	d := &decoder{forms: []form{formDate, formNumeric, formWideNumeric, formJSONB}, hasWide: true, out: out}
	if err = readCopy(bufio.NewReaderSize(bytes.NewReader(stream), readBufferBytes), d); err == nil {
		err = out.Flush()
	}
	return text, err
}

func TestNoPrefixOfACopyPassesForTheWhole(t *testing.T) {
	stream := oneRowCopy()
	if text, err := readAll(t, stream); err != nil || string(text) != "2000-01-08 -1.50 12345.678 {} " {
		t.Fatalf("got %q, %v", text, err)
	}
	for size := range stream {
		if _, err := readAll(t, stream[:size]); err == nil {
			t.Errorf("the first %d bytes passed", size)
		}
	}
}

func FuzzCopyRow(f *testing.F) {
	stream := oneRowCopy()
	f.Add(stream[5+len(binaryStart) : 1+be.Uint32(stream[1:])])
	f.Fuzz(func(t *testing.T, row []byte) {
		buffers := flowctl.Outstanding()
		if _, err := readAll(t, message('d', binaryStart+string(row))); err == nil || flowctl.Outstanding() != buffers {
			t.Errorf("a COPY with no end gave %v, and kept %d buffers", err, flowctl.Outstanding()-buffers)
		}
	})
}
