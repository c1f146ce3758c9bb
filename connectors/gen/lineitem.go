package gen

import (
	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// lineitem follows the TPC-H table of that name. Its parts and suppliers are
// those of scale factor 1, whatever the number of rows.
var lineitem = shape{
	columns: []connectors.Column{
		required("l_orderkey", bigint), required("l_partkey", integer), required("l_suppkey", integer),
		required("l_linenumber", integer), required("l_quantity", money), required("l_extendedprice", money),
		required("l_discount", money), required("l_tax", money), required("l_returnflag", varchar(1)),
		required("l_linestatus", varchar(1)), required("l_shipdate", date), required("l_commitdate", date),
		required("l_receiptdate", date), required("l_shipinstruct", varchar(25)), required("l_shipmode", varchar(10)),
		required("l_comment", varchar(44)),
	},
	primaryKey: []int{0, 3}, defaultRows: 1_000_000, chunkRows: 250_000, write: writeLineitem,
}

const (
	partCount     = 200_000
	supplierCount = 10_000
	// A group is seven orders, of one to seven lines in a random order, so any
	// row can be found without making those before it.
	groupOrders = 7
	groupRows   = 28
	lineHeap    = 1 + 1 + 17 + 7 + 43 + proseSlack
)

var (
	firstOrderDay = codec.Days(1992, 1, 1)
	lastOrderDay  = codec.Days(1998, 8, 2)
	today         = codec.Days(1995, 6, 17)
	instructions  = [...]string{"DELIVER IN PERSON", "COLLECT COD", "NONE", "TAKE BACK RETURN"}
	shipModes     = [...]string{"REG AIR", "AIR", "RAIL", "SHIP", "TRUCK", "MAIL", "FOB"}
)

func writeLineitem(out *codec.Builder, seed uint64, from, to int64) error {
	for group := from / groupRows; group*groupRows < to; group++ {
		r := newRandom(^seed, group)
		d := r.draw()
		var lineCounts [groupOrders]int64
		for i := range int64(groupOrders) {
			j := d.between(0, i)
			lineCounts[i] = lineCounts[j]
			lineCounts[j] = i + 1
		}
		number := group * groupRows
		for i, lines := range lineCounts {
			order := group*groupOrders + int64(i) + 1
			d = r.draw()
			ordered := d.between(firstOrderDay, lastOrderDay)
			for line := int64(1); line <= lines; line, number = line+1, number+1 {
				if number < from || number >= to {
					continue
				}
				b, row, err := out.Row(lineHeap)
				if err != nil {
					return err
				}
				// Only the first 8 of every 32 keys are in use.
				writeLine(b, row, newRandom(seed, number), order/8*32+order%8, line, ordered)
			}
		}
	}
	return nil
}

func writeLine(b *codec.Batch, row int, r random, orderKey, line, ordered int64) {
	c := (*[16]codec.Column)(b.Columns)
	d := r.draw()
	part, quantity := d.between(1, partCount), d.between(1, 50)
	c[0].Words[row] = orderKey
	c[1].Words[row] = part
	c[2].Words[row] = (part+d.between(0, 3)*(supplierCount/4+(part-1)/supplierCount))%supplierCount + 1
	c[3].Words[row] = line
	c[4].Words[row] = quantity * 100
	c[5].Words[row] = quantity * (90_000 + part/10%20_001 + 100*(part%1000))
	c[6].Words[row] = d.between(0, 10)
	c[7].Words[row] = d.between(0, 8)

	d = r.draw()
	shipped := ordered + d.between(1, 121)
	received := shipped + d.between(1, 30)
	flag, status := "RA"[d.between(0, 1)], byte('F')
	if received > today {
		flag = 'N'
	}
	if shipped > today {
		status = 'O'
	}
	c[8].Words[row], c[9].Words[row] = codec.Span(len(b.Heap), 1), codec.Span(len(b.Heap)+1, 1)
	b.Heap = append(b.Heap, flag, status)
	c[10].Words[row] = shipped
	c[11].Words[row] = ordered + d.between(30, 90)
	c[12].Words[row] = received
	setText(b, 13, row, instructions[d.between(0, int64(len(instructions)-1))])
	setText(b, 14, row, shipModes[d.between(0, int64(len(shipModes)-1))])
	setProse(b, 15, row, &r, int(d.between(10, 43)))
}
