package remote

import (
	"context"
	"encoding/json"
	"fmt"
	"time"
)

// Run has a node run a job, and passes its latest report to watch, at that
// interval and once at the end. Final says that the last one tells how the job
// ended. The error is what stopped the session, if anything did.
func (c *Client) Run(ctx context.Context, node Node, run Run, keep func(Reject) error,
	interval time.Duration, watch func(json.RawMessage),
) (final bool, err error) {
	s, err := c.open(ctx, node, Request{Run: &run}, keep)
	if err != nil {
		return false, err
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
			s.close(nil)
		}
		if report := s.latest().Report; report != nil {
			watch(report)
		}
	}
	reply := s.latest()
	if !reply.Last {
		err = fmt.Errorf("%w; if the node still runs, so does the copy, and the same command joins it", s.failure())
	} else if reply.Failure != nil || reply.Report == nil {
		err = s.failure()
	}
	return reply.Last && reply.Report != nil, err
}
