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
		s.close()
		return nil, s.failure()
	}
	for _, table := range contents.Tables {
		if err := table.Check(); err != nil {
			s.close()
			return nil, err
		}
	}
	return &feed{s, *contents, room}, nil
}

func (f *feed) Contents() connectors.Contents { return f.contents }

func (f *feed) Stream(ctx context.Context, out *connectors.Queue) error {
	err := Receive(ctx, f.data, f.contents.Tables, f.room, out)
	if _, reset := errors.AsType[*wire.ResetError](err); reset {
		f.wait(ctx) // the reason follows as a reply
		return f.failure()
	} else if err != nil && f.link.Err() != nil {
		return f.lost(err)
	}
	return err
}

func (f *feed) Close() error {
	f.close()
	return nil
}
