package codec

import (
	"context"
	"fmt"
	"sync/atomic"
	"unsafe"

	"github.com/penstock/penstock/flowctl"
)

const (
	// MaxRecord is the most heap bytes of one row, and so of a batch.
	MaxRecord = 1 << 30
	// MaxRows is the most rows of a batch.
	MaxRows = 1 << 16
	// MaxColumns is the most columns of a table.
	MaxColumns = 4096
	// CellBytes is what each value takes in a batch, besides its heap bytes.
	CellBytes = 9
)

// Mark says how to read one value of a column.
type Mark uint8

const (
	// Present is a value in its type's own form.
	Present Mark = iota
	// Null is SQL's NULL. Its word is 0.
	Null
	// Odd is a value kept as text on the heap, because its type's form cannot
	// hold it (NaN in a decimal, an infinite or zero date) or would lose its
	// spelling. A Converter parses it, passes it on or refuses it.
	Odd
)

// Column is one column of a batch.
type Column struct {
	Type Type
	// Words has a word for each row: the value, or a Span of Heap.
	Words []int64
	Marks []Mark
	// HasNull and HasOdd are false when no row has that mark.
	HasNull, HasOdd bool
	// Heap is set once the batch is sealed.
	Heap []byte
}

// Span is the word for length bytes of the heap, starting at offset.
func Span(offset, length int) int64 { return int64(offset)<<32 | int64(length) }

// OnHeap reports whether a value is one that Bytes returns.
func (c *Column) OnHeap(row int) bool {
	return c.Marks[row] == Odd || c.Marks[row] == Present && !c.Type.InWords()
}

// Bytes lends a heap or Odd value until the batch is released.
func (c *Column) Bytes(row int) []byte {
	word := uint64(c.Words[row])
	start := word >> 32
	return c.Heap[start : start+uint64(uint32(word))]
}

// Batch is some rows of one table, column by column, in one pooled buffer.
// Once sealed it does not change, so any number of targets can share it.
type Batch struct {
	Columns []Column
	Rows    int
	// Heap holds the bytes of all columns. Appending past its capacity works,
	// but takes memory that the budget does not know of.
	Heap []byte

	holders atomic.Int32
	buffer  *flowctl.Buffer
	budget  *flowctl.Budget
}

// NewBatch waits until the budget has room for rows rows with heap bytes in
// all. Every mark starts as Present; the caller must set every word.
func NewBatch(ctx context.Context, budget *flowctl.Budget, types []Type, rows, heap int) (*Batch, error) {
	if heap > MaxRecord {
		return nil, fmt.Errorf("a row holds %d bytes, and the limit is 1 GiB; leave it out, or split its largest value", heap)
	}
	cells := rows * len(types)
	size := flowctl.Capacity(cells*CellBytes + heap)
	if err := budget.Acquire(ctx, int64(size)); err != nil {
		return nil, err
	}
	b := &Batch{Columns: make([]Column, len(types)), buffer: flowctl.Get(size), budget: budget}
	b.holders.Store(1)
	memory := b.buffer.B
	words := unsafe.Slice((*int64)(unsafe.Pointer(&memory[0])), cells)
	marks := unsafe.Slice((*Mark)(unsafe.SliceData(memory[cells*8:])), cells)
	clear(marks)
	for i, t := range types {
		from, to := i*rows, (i+1)*rows
		b.Columns[i] = Column{Type: t, Words: words[from:to:to], Marks: marks[from:to:to]}
	}
	b.Heap = memory[cells*CellBytes : cells*CellBytes]
	return b, nil
}

// SetNull makes a value NULL.
func (b *Batch) SetNull(column, row int) {
	c := &b.Columns[column]
	c.Words[row], c.Marks[row], c.HasNull = 0, Null, true
}

// SetBytes copies a value to the heap.
func (b *Batch) SetBytes(column, row int, value []byte) {
	b.Columns[column].Words[row] = Span(len(b.Heap), len(value))
	b.Heap = append(b.Heap, value...)
}

// SetOdd copies the text form of an Odd value to the heap.
func (b *Batch) SetOdd(column, row int, text []byte) {
	b.SetBytes(column, row, text)
	c := &b.Columns[column]
	c.Marks[row], c.HasOdd = Odd, true
}

// Seal ends the filling of a batch whose Rows is set.
func (b *Batch) Seal() {
	for i := range b.Columns {
		c := &b.Columns[i]
		c.Words, c.Marks, c.Heap = c.Words[:b.Rows], c.Marks[:b.Rows], b.Heap
	}
}

// Size is the memory that the batch's rows use.
func (b *Batch) Size() int { return b.Rows*len(b.Columns)*CellBytes + len(b.Heap) }

// ValueBytes counts 8 bytes for each word, and the length of each heap value.
// A batch without columns has whole rows on its heap.
func (b *Batch) ValueBytes() (total int64) {
	if len(b.Columns) == 0 {
		return int64(len(b.Heap))
	}
	for i := range b.Columns {
		if c := &b.Columns[i]; c.Type.InWords() {
			total += 8 * int64(b.Rows)
		} else {
			for _, word := range c.Words {
				total += int64(uint32(word))
			}
		}
	}
	return total
}

// Retain adds a holder, who must call Release.
func (b *Batch) Retain() { b.holders.Add(1) }

// Release drops a holder. The last one returns the memory to the budget.
func (b *Batch) Release() {
	if b.holders.Add(-1) > 0 {
		return
	}
	buffer, size := b.buffer, cap(b.buffer.B)
	b.buffer, b.Columns, b.Heap = nil, nil, nil
	flowctl.Put(buffer)
	b.budget.Release(int64(size))
}
