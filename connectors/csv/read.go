package csv

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"math"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/flowctl"
)

const (
	// ReaderBytes is the memory that reading a file takes, batches aside.
	ReaderBytes = readBytes + 2*sniffBytes
	readBytes   = 1 << 20
	// One splitter keeps no more parsers busy.
	mostParsers = 8
	uuidBytes   = 16
	// Parsers load whole words, also at the end of the text.
	slackBytes = 16
)

// Read emits the rows of the file that was sampled, in order, parsing on up to
// lanes goroutines. For a value that does not fit the type that was guessed, it
// returns an error of the class connectors.ErrGuessedWrong. When it fails, it calls
// interrupt, which must end any read of raw that is waiting.
func (f *File) Read(ctx context.Context, raw io.Reader, interrupt func(), out *codec.Builder, lanes int) error {
	if f.fields == nil || f.table.wanted() == 0 {
		return nil
	}
	return f.format.split(f.name, raw, readBytes, func(s *splitter) error {
		if s.header {
			if _, err := s.next(1, 0, 0); err == io.EOF {
				return s.from.errorf("the file was emptied while it was being read")
			} else if err != nil {
				return err
			}
		}
		shared := &parsing{file: f, splitter: s, out: out, absent: f.absent(), interrupt: interrupt}
		for _, c := range f.table.columns {
			if shared.cellBytes += codec.CellBytes; c.kind.Kind == codec.UUID {
				shared.heapBytes += uuidBytes
			}
		}
		if f.isWhole && f.Rows*int64(shared.cellBytes) < sampleBlockBytes {
			lanes = 1 // a small file is not worth more goroutines
		}
		workers := make([]flowctl.Worker, min(max(lanes, 1), mostParsers))
		for i := range workers {
			workers[i] = &parser{parsing: shared, spans: make([]int64, len(f.fields))}
		}
		// Under a limit, further rounds make up for records that were blank or bad.
		for shared.quota == 0 && f.table.wanted() > 0 {
			shared.quota = f.table.wanted()
			if err := flowctl.InOrder(ctx, workers); err != nil {
				return err
			}
		}
		return nil
	})
}

// wanted returns how many more rows the table's limit allows.
func (t *Table) wanted() int64 { return cmp.Or(t.Limit, math.MaxInt64) - t.emitted }

// parsing is what the parsers of a file share.
type parsing struct {
	file      *File
	out       *codec.Builder
	absent    []*column
	interrupt func()
	// What each row takes in a batch, besides its text.
	cellBytes, heapBytes int

	// These belong to the parser whose turn it is to take.
	splitter *splitter
	quota    int64 // records left to take
}

// parser makes a batch of each block that it takes. The block's text is the
// batch's heap, so no text value is copied on its own.
type parser struct {
	*parsing
	batch   *codec.Batch
	from    place
	spans   []int64
	scratch []byte
	bad     []badRow
}

func (p *parser) Take(ctx context.Context) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	} else if p.quota == 0 {
		return io.EOF
	}
	defer context.AfterFunc(ctx, p.interrupt)()
	// Short of the full size, so that the last record seldom takes the batch to the next size class.
	b, err := p.splitter.next(int(min(p.quota, codec.MaxRows)), p.out.BatchBytes()/32*31, p.cellBytes+p.heapBytes)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	p.quota -= int64(b.records)
	// An odd number of rows keeps the columns from sharing cache sets.
	if p.batch, err = p.out.Blank(ctx, b.records|1, b.size+b.records*p.heapBytes+slackBytes); err != nil {
		return err
	}
	p.batch.Heap, p.from = b.moveTo(p.batch.Heap), b.from
	return nil
}

// Work first finds all fields, then parses them a column at a time.
func (p *parser) Work() error {
	s := newScanner(p.splitter.dialect, p.batch.Heap, p.from, p.file.table.KeepInvalidText)
	if err := p.scatter(&s); err != nil {
		return err
	}
	for _, c := range p.absent {
		for row := range p.batch.Rows {
			p.batch.SetNull(c.index, row)
		}
	}
	for _, c := range p.file.fields {
		if c.index < 0 || c.kind.Kind == codec.Text {
			continue
		}
		if span, ok := p.parseColumn(c); !ok {
			return p.misfit(&s, c, span, "is not "+c.kind.String()+" like those before it")
		}
	}
	return nil
}

// scatter gives each cell of the batch the span of its field, or makes it NULL.
func (p *parser) scatter(s *scanner) error {
	b, fields, markLength := p.batch, p.file.fields, uint32(len(s.null))
	onBad := refuse
	if p.file.table.Reject != nil {
		onBad = func(bad badRow) error {
			p.bad = append(p.bad, bad)
			return nil
		}
	}
	for row := 0; ; row++ {
		if found, err := s.row(p.spans, onBad); !found {
			b.Rows = row
			return err
		}
		for i, span := range p.spans {
			switch at, length := fields[i].index, uint32(span); {
			case (length == 0 || length == markLength) && s.isNull(span):
				if at >= 0 {
					b.SetNull(at, row)
				}
			case at < 0:
				return p.misfit(s, fields[i], span, "is the first of a column that has no name in the header")
			default:
				b.Columns[at].Words[row] = span
			}
		}
	}
}

func (p *parser) misfit(s *scanner, c *column, span int64, reason string) error {
	way := "add --cast " + p.file.table.Name + "." + c.name + "=text"
	if c.index < 0 {
		way = "name the column"
	}
	return connectors.Classed(connectors.ErrGuessedWrong, s.placeOf(int(span>>32)).errorf(
		"the value %s in column %s %s; %s", connectors.Shown(s.field(span)), c.name, reason, way))
}

// Give also reports the block's bad rows, so that they come in the file's order.
func (p *parser) Give(context.Context) error {
	t, b := p.file.table, p.batch
	for _, bad := range p.bad {
		if p.splitter.charset.encoding != nil {
			bad.raw = bytes.ReplaceAll(bad.raw, []byte{invalidByte}, replacement)
		}
		reject := connectors.Reject{Table: t.Name, Place: bad.place.String(), Reason: bad.fullReason(), Raw: connectors.RawValue(bad.raw)}
		if err := t.Reject(reject); err != nil {
			return err
		}
	}
	clear(p.bad)
	p.batch, p.bad = nil, p.bad[:0]
	t.emitted += int64(b.Rows)
	return p.out.Emit(b)
}

func (p *parser) Drop() {
	if p.batch != nil {
		p.batch.Release()
	}
}
