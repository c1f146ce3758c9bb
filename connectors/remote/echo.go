package remote

import (
	"context"
	"time"

	"github.com/penstock/penstock/flowctl"
)

// RoundTrips times that many empty messages to a node and back.
func (c *Client) RoundTrips(ctx context.Context, node Node, count int) ([]time.Duration, error) {
	s, err := c.open(ctx, node, Request{Echo: count}, nil)
	if err != nil {
		return nil, err
	}
	defer s.close(nil)
	if reply := s.latest(); reply.Last || reply.Failure != nil {
		return nil, s.failure()
	}
	trips := make([]time.Duration, count)
	for i := range trips {
		start := time.Now()
		if err := s.data.Send(ctx, nil); err != nil {
			return nil, s.lost(err)
		}
		answer, err := s.data.Recv(ctx)
		if err != nil {
			return nil, s.lost(err)
		}
		trips[i] = time.Since(start)
		flowctl.Put(answer)
	}
	return trips, nil
}
