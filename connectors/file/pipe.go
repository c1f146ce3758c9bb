package file

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
)

const pipeBytes = 256 << 10

// inPipe is input that comes only once. A goroutine of its own reads it, since
// a read of standard input cannot be interrupted.
type inPipe struct {
	start   func()
	r       *io.PipeReader
	w       *io.PipeWriter
	peeked  net.Buffers
	started bool
	used    bool
}

var errPipeUsed = errors.New("a pipe cannot be read twice; run the command again, or save the input to a file first")

func newInPipe(open func() (io.ReadCloser, error)) *inPipe {
	p := &inPipe{}
	p.r, p.w = io.Pipe()
	p.start = func() {
		in, err := open()
		if err == nil {
			defer in.Close()
			_, err = io.CopyBuffer(p.w, struct{ io.Reader }{in}, make([]byte, pipeBytes))
		}
		p.w.CloseWithError(err)
	}
	return p
}

// peek lets look read the start of the input, and keeps that for consume.
func (p *inPipe) peek(ctx context.Context, look func(io.Reader) error) error {
	if p.started {
		return errPipeUsed
	}
	p.started = true
	go p.start()
	defer p.endWith(ctx)()
	return look(io.TeeReader(p.r, p))
}

// Write keeps what peek has read.
func (p *inPipe) Write(b []byte) (int, error) {
	p.peeked = append(p.peeked, bytes.Clone(b))
	return len(b), nil
}

// consume lets read have the whole input.
func (p *inPipe) consume(ctx context.Context, read func(io.Reader) error) error {
	if p.used {
		return errPipeUsed
	}
	p.used = true
	defer p.endWith(ctx)()
	return read(io.MultiReader(&p.peeked, p.r))
}

func (p *inPipe) endWith(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, func() { p.w.CloseWithError(context.Cause(ctx)) })
}

func (p *inPipe) close() { p.r.Close() }

// writePipe lets write send to a pipe, and returns soon after ctx ends even if
// nobody reads that pipe.
func writePipe(ctx context.Context, to io.Writer, write func(io.Writer) error) error {
	r, w := io.Pipe()
	defer context.AfterFunc(ctx, func() { r.CloseWithError(context.Cause(ctx)) })()
	sent := make(chan error, 1)
	go func() {
		_, err := io.CopyBuffer(struct{ io.Writer }{to}, r, make([]byte, pipeBytes))
		r.CloseWithError(err)
		sent <- err
	}()
	err := write(w)
	w.Close()
	select {
	case sendErr := <-sent:
		if err == nil {
			err = sendErr
		}
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
