package pack

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/klauspost/compress/fse"
	"github.com/klauspost/compress/zstd"

	"github.com/penstock/penstock/codec"
)

// maxBatchBytes is what the widest and longest row takes.
const maxBatchBytes = codec.MaxRecord + codec.MaxColumns*codec.CellBytes

var errCutShort = errors.New("it ends too soon")

// Measure returns what codec.NewBatch must be given to hold a packed batch of
// that many columns. It reads only the header.
func Measure(packed []byte, columns int) (rows, heap int, err error) {
	in := input{rest: packed}
	if rows, heap = in.readHeader(columns); in.err != nil {
		return 0, 0, fmt.Errorf("a packed batch is malformed: %w", in.err)
	}
	return rows, heap, nil
}

// Unpacker unpacks batches. The zero value is ready for one goroutine.
type Unpacker struct {
	scratch
	input
	heap []byte
	// room is what is left of the heap bytes that the header gave. Values that
	// share their bytes each count, since every target will write each of them.
	room int
	zstd *zstd.Decoder
	fse  *fse.Scratch
}

// Unpack fills and seals a new batch of the sizes that Measure gave. It trusts
// nothing in packed. After an error the batch is only fit to be released.
func (u *Unpacker) Unpack(packed []byte, into *codec.Batch) error {
	defer func() { u.input, u.heap = input{}, nil }()
	u.input = input{rest: packed}
	rows, heap := u.readHeader(len(into.Columns))
	if u.err != nil {
		return fmt.Errorf("a packed batch is malformed: %w", u.err)
	}
	if heap > cap(into.Heap) || len(into.Columns) > 0 && rows > len(into.Columns[0].Words) {
		return fmt.Errorf("a packed batch of %d rows and %d heap bytes does not fit the batch made for it", rows, heap)
	}
	u.heap, u.room = into.Heap[:0], heap
	for i := 0; i < len(into.Columns) && rows > 0; i++ {
		c := &into.Columns[i]
		c.Words, c.Marks = c.Words[:rows], c.Marks[:rows]
		if u.readColumn(into.Columns, i); u.err != nil {
			return fmt.Errorf("column %d of a packed batch is malformed: %w", i+1, u.err)
		}
	}
	if len(u.rest) > 0 || u.room > 0 {
		return fmt.Errorf("a packed batch is malformed: %d bytes follow its end, and %d heap bytes are missing", len(u.rest), u.room)
	}
	into.Rows, into.Heap = rows, u.heap
	into.Seal()
	return nil
}

// spend takes size bytes of room, and reports whether all is well.
func (u *Unpacker) spend(size int64) bool {
	if size < 0 || size > int64(u.room) {
		u.failf("its values take more heap bytes than its header says")
	} else {
		u.room -= int(size)
	}
	return u.err == nil
}

// input is what is left of a packed batch. After its first error every read
// gives zeros, so only code that indexes by what it has read needs to check.
type input struct {
	rest []byte
	err  error
}

func (in *input) fail(err error) {
	if in.err == nil {
		in.rest, in.err = nil, err
	}
}

func (in *input) failf(format string, args ...any) { in.fail(fmt.Errorf(format, args...)) }

func (in *input) readHeader(columns int) (rows, heap int) {
	if got := in.readByte(); got != version {
		in.failf("its format is version %d, not %d; run the same release of Penstock at both ends", got, version)
	}
	if got := in.readCount("columns", codec.MaxColumns); got != columns {
		in.failf("it has %d columns, and its table has %d", got, columns)
	}
	rows, heap = in.readCount("rows", codec.MaxRows), in.readCount("heap bytes", codec.MaxRecord)
	if size := int64(rows)*int64(columns)*codec.CellBytes + int64(heap); size > maxBatchBytes {
		in.failf("it would take %d bytes, and the limit is 1 GiB", size)
	}
	return rows, heap
}

func (in *input) next(size int) []byte {
	if size > len(in.rest) {
		in.fail(errCutShort)
		return nil
	}
	taken := in.rest[:size]
	in.rest = in.rest[size:]
	return taken
}

func (in *input) readByte() byte {
	if b := in.next(1); b != nil {
		return b[0]
	}
	return 0
}

func (in *input) readUvarint() uint64 {
	n, size := binary.Uvarint(in.rest)
	switch {
	case size == 0:
		in.fail(errCutShort)
	case size < 0:
		in.failf("a number has more than 64 bits")
	default:
		in.rest = in.rest[size:]
	}
	return n
}

func (in *input) readCount(of string, most int) int {
	n := in.readUvarint()
	if n > uint64(most) {
		in.failf("it has %d %s, and the limit is %d", n, of, most)
		return 0
	}
	return int(n)
}

func (in *input) readWord() int64 {
	n := in.readUvarint()
	return int64(n>>1) ^ -int64(n&1)
}
