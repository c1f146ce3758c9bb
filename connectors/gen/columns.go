package gen

import (
	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

var (
	boolean   = codec.Type{Kind: codec.Bool}
	smallint  = codec.Type{Kind: codec.Int, Bits: 16}
	integer   = codec.Type{Kind: codec.Int, Bits: 32}
	bigint    = codec.Type{Kind: codec.Int, Bits: 64}
	double    = codec.Type{Kind: codec.Float, Bits: 64}
	money     = codec.Type{Kind: codec.Decimal, Precision: 15, Scale: 2}
	date      = codec.Type{Kind: codec.Date}
	timestamp = codec.Type{Kind: codec.Timestamp, Scale: 6}
	anyText   = codec.Type{Kind: codec.Text}
	anyBytes  = codec.Type{Kind: codec.Bytes}
)

func varchar(length int) codec.Type { return codec.Type{Kind: codec.Text, Length: length} }

func required(name string, t codec.Type) connectors.Column {
	return connectors.Column{Name: name, Type: t, NotNull: true}
}

func setText(b *codec.Batch, column, row int, text string) {
	b.Columns[column].Words[row] = codec.Span(len(b.Heap), len(text))
	b.Heap = append(b.Heap, text...)
}

// setProse needs room on the heap for length bytes and proseSlack.
func setProse(b *codec.Batch, column, row int, r *random, length int) {
	b.Columns[column].Words[row] = codec.Span(len(b.Heap), length)
	b.Heap = appendProse(b.Heap, r, length)
}
