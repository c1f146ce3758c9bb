package csv

import (
	"context"
	"io"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/flowctl"
)

// lane spells one part of a batch beside other lanes. It holds its text back
// until the lanes before it are done, and waits for them if that gets too much.
type lane struct {
	*encoder
	to io.Writer
	// turn brings the outcome of the lanes before. It is nil once they are done.
	turn <-chan error
	done chan error
	held []byte
	err  error
}

func (l *lane) run(ctx context.Context, b *codec.Batch, from, to int, startsFile bool) {
	buffer := flowctl.Get(heldBytes)
	l.held = buffer.B[:0]
	err := connectors.Encoder(func(_ context.Context, out *connectors.Output) error {
		return l.rows(out, b, from, to, startsFile)
	}).Run(ctx, l)
	if l.awaitTurn(); l.err == nil {
		l.err = err
	}
	flowctl.Put(buffer)
	l.done <- l.err
}

func (l *lane) Write(text []byte) (int, error) {
	if l.turn != nil && len(l.held)+len(text) <= cap(l.held) {
		l.held = append(l.held, text...)
		return len(text), nil
	}
	if l.awaitTurn(); l.err != nil {
		return 0, l.err
	}
	return l.to.Write(text)
}

func (l *lane) awaitTurn() {
	if l.turn == nil {
		return
	}
	if l.err, l.turn = <-l.turn, nil; l.err == nil {
		_, l.err = l.to.Write(l.held)
	}
}
