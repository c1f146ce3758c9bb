package connectors

import (
	"context"
	"errors"
	"io"
	"iter"
	"sync"

	"github.com/penstock/penstock/flowctl"
)

const (
	// OutputBytes is the memory that an Output takes.
	OutputBytes = 4 * spillBytes
	spillBytes  = 64 << 10
	// Longer values are escaped a piece at a time, so that none is held twice.
	pieceBytes = 16 << 10
)

// Output gathers rows in a bulk format, and passes them on in pieces.
type Output struct {
	// B is appended to by the encoder.
	B   []byte
	to  io.Writer
	err error
}

// Escape appends a value, or any piece of one, as a format spells it.
type Escape func(dst, piece []byte) []byte

// Verbatim is the Escape of a format that needs none.
func Verbatim(dst, piece []byte) []byte { return append(dst, piece...) }

var backslashed = [256]byte{'\\': '\\', '\t': 't', '\n': 'n', '\r': 'r'}

// Backslashed is the Escape of the tab-separated text that databases load.
func Backslashed(dst, piece []byte) []byte {
	start := 0
	for i, c := range piece {
		if letter := backslashed[c]; letter != 0 {
			dst, start = append(append(dst, piece[start:i]...), '\\', letter), i+1
		}
	}
	return append(dst, piece[start:]...)
}

// Value appends a value of any size.
func (o *Output) Value(value []byte, escape Escape) {
	for len(value) > pieceBytes {
		o.B, value = escape(o.B, value[:pieceBytes]), value[pieceBytes:]
		if o.Spill() != nil {
			return
		}
	}
	o.B = escape(o.B, value)
}

// Pass writes whole rows that are in the format already, without copying them.
func (o *Output) Pass(rows []byte) error {
	if o.flush(); o.err == nil {
		_, o.err = o.to.Write(rows)
	}
	return o.err
}

// Spill passes B on if enough has gathered. An encoder calls it after each
// row, and stops on an error.
func (o *Output) Spill() error {
	if len(o.B) >= spillBytes {
		o.flush()
	}
	return o.err
}

func (o *Output) flush() {
	if o.err == nil && len(o.B) > 0 {
		_, o.err = o.to.Write(o.B)
	}
	o.B = o.B[:0]
}

// Encoder writes a run of batches to out.
type Encoder func(ctx context.Context, out *Output) error

// Run writes the encoder's output to w.
func (encode Encoder) Run(ctx context.Context, w io.Writer) error {
	buffer := flowctl.Get(OutputBytes)
	defer flowctl.Put(buffer)
	out := Output{B: buffer.B[:0], to: w}
	if err := encode(ctx, &out); err != nil {
		return err
	}
	out.flush()
	return out.err
}

// Reader returns the encoder's output for a driver that pulls its input. The
// encoder runs only inside Read.
func (encode Encoder) Reader(ctx context.Context) *EncoderReader {
	r := &EncoderReader{}
	ctx, r.cancel = context.WithCancelCause(ctx)
	r.next, r.stop = iter.Pull(func(yield func([]byte) bool) {
		r.err = encode.Run(ctx, yieldWriter(yield))
	})
	return r
}

// EncoderReader is the result of Encoder.Reader. It must be stopped.
type EncoderReader struct {
	cancel context.CancelCauseFunc

	mu     sync.Mutex // a driver may still be in Read when its call has failed
	next   func() ([]byte, bool)
	stop   func()
	unread []byte
	err    error
	failed bool // err came out of Read
}

func (r *EncoderReader) Read(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := 0
	for n < len(p) {
		if len(r.unread) == 0 {
			var more bool
			if r.unread, more = r.next(); !more && r.err != nil {
				r.failed = true
				return n, r.err
			} else if !more {
				return n, io.EOF
			}
		}
		copied := copy(p[n:], r.unread)
		n, r.unread = n+copied, r.unread[copied:]
	}
	return n, nil
}

// Stop ends the encoder, and returns the error with which it failed a Read.
// Drivers pass such an error on as text, if at all.
func (r *EncoderReader) Stop() error {
	r.cancel(io.ErrClosedPipe)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stop()
	r.unread = nil
	if r.failed && !errors.Is(r.err, io.ErrClosedPipe) { // which is only the echo of this call
		return r.err
	}
	r.err = io.ErrClosedPipe // a late Read must not see a clean end
	return nil
}

type yieldWriter func([]byte) bool

func (yield yieldWriter) Write(p []byte) (int, error) {
	if !yield(p) {
		return 0, io.ErrClosedPipe
	}
	return len(p), nil
}
