package remote

import (
	"context"
	"encoding/json"
	"time"
)

// Run has a node run a job, and passes its latest report to watch, at that
// interval and once at the end. It returns nil if the last one is final.
func (c *Client) Run(ctx context.Context, node Node, job json.RawMessage, interval time.Duration, watch func(json.RawMessage)) error {
	s, err := c.open(ctx, node, Request{Run: &Run{Self: node.Address, Job: job}})
	if err != nil {
		return err
	}
	for running := true; running; {
		select {
		case <-time.After(interval):
		case <-s.ended:
			running = false
		case <-ctx.Done():
			running = false
		}
		if !running {
			s.close()
		}
		if report := s.latest().Report; report != nil {
			watch(report)
		}
	}
	if reply := s.latest(); reply.Failure != nil || reply.Report == nil {
		return s.failure()
	}
	return nil
}
