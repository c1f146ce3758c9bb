package remote

import (
	"context"
	"errors"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/wire"
)

type feed struct {
	*session
	contents connectors.Contents
	room     connectors.Room
	// streamed says that the data stream is used up, and unanswered that the node is still busy with it.
	streamed, unanswered bool
}

// OpenFeed starts to read a source behind a node.
func (c *Client) OpenFeed(ctx context.Context, node Node, from Place, selection connectors.Selection, room connectors.Room) (connectors.Feed, error) {
	s, err := c.open(ctx, node, Request{Read: &Read{
		From: from, Selection: selection, BatchBytes: room.BatchBytes, Compress: c.Compress, Rate: c.Rate,
	}}, nil)
	if err != nil {
		return nil, err
	}
	contents := s.latest().Contents
	if contents == nil {
		s.close(nil)
		return nil, s.failure()
	}
	for _, table := range contents.Tables {
		if err := table.Check(); err != nil {
			s.close(nil)
			return nil, err
		}
	}
	return &feed{session: s, contents: *contents, room: room}, nil
}

func (f *feed) Contents() connectors.Contents { return f.contents }

// ask waits for the answer to the last request, if that was left behind, and sends another.
func (f *feed) ask(ctx context.Context, request Request) error {
	if f.unanswered {
		if _, err := f.answer(ctx); err != nil {
			return err
		}
	}
	if err := Say(ctx, f.commands, request); err != nil {
		return f.explain(ctx, err)
	}
	f.unanswered = true
	return nil
}

func (f *feed) answer(ctx context.Context) (Answer, error) {
	select {
	case answer := <-f.answers:
		f.unanswered = false
		return answer, nil
	case <-f.ended:
		return Answer{}, f.failure()
	case <-ctx.Done():
		return Answer{}, context.Cause(ctx)
	}
}

func (f *feed) explain(ctx context.Context, err error) error {
	if _, reset := errors.AsType[*wire.ResetError](err); reset || err != nil && f.link.Err() != nil {
		f.wait(ctx) // the reason follows as a reply
		return f.failure()
	}
	return err
}

func (f *feed) Stream(ctx context.Context, needs connectors.Needs, out *connectors.Queue) error {
	if f.streamed {
		data, err := f.link.Open(wire.Data)
		if err != nil {
			return f.explain(ctx, err)
		}
		f.mu.Lock()
		f.data = data
		f.mu.Unlock()
	}
	f.streamed = true
	err := f.ask(ctx, Request{Stream: needs})
	if err == nil {
		err = Receive(ctx, f.data, f.contents.Tables, f.room, out)
	}
	if ctx.Err() != nil {
		f.data.Reset("the targets have stopped")
		return context.Cause(ctx)
	}
	return f.explain(ctx, err)
}

func (f *feed) Compare(ctx context.Context, tables []connectors.Comparison) ([]connectors.Summary, error) {
	if err := f.ask(ctx, Request{Compare: tables}); err != nil {
		return nil, err
	}
	answer, err := f.answer(ctx)
	if err == nil && len(answer.Summaries) != len(tables) {
		err = malformed(errors.New("it has not compared every table"))
	}
	return answer.Summaries, err
}

func (f *feed) Usable() bool {
	select {
	case <-f.ended:
		return false
	default:
		return true
	}
}

func (f *feed) Close() error {
	f.close(nil)
	return nil
}
