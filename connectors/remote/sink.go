package remote

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/penstock/penstock/connectors"
)

// sink is all of a copy's targets behind one node, so rows cross its link once.
type sink struct {
	client *Client
	node   Node
	places []Place
	room   connectors.Room

	mu        sync.Mutex
	session   *session
	tables    int
	err       error // why there is no session
	wholeSent bool
	reject    func(int, connectors.Reject) error
}

// NewSink returns the sink for targets behind a node.
func (c *Client) NewSink(node Node, places []Place, room connectors.Room) connectors.Sink {
	return &sink{client: c, node: node, places: places, room: room}
}

func (s *sink) Prepare(ctx context.Context, plan connectors.Plan) {
	session, err := s.client.open(ctx, s.node, Request{Write: &Write{To: s.places, Plan: plan}}, s.keep)
	if ctx.Err() != nil && err != nil {
		err = connectors.ErrStopped
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.session, s.err, s.tables = session, err, len(plan.Tables)
}

func (s *sink) Needs() connectors.Needs {
	if s.session == nil || len(s.session.latest().Needs) != s.tables {
		return nil
	}
	return s.session.latest().Needs
}

func (s *sink) keep(r Reject) error {
	s.mu.Lock()
	reject := s.reject
	s.mu.Unlock()
	if reject == nil || r.Row == nil || r.Target < 0 || r.Target >= len(s.places) {
		return malformed(errors.New("a reject is of no target"))
	}
	return reject(r.Target, *r.Row)
}

func (s *sink) Load(ctx context.Context, in *connectors.Queue, reject func(int, connectors.Reject) error) {
	if s.session == nil {
		return
	}
	s.mu.Lock()
	s.reject = reject
	s.mu.Unlock()
	sending, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		<-s.session.ended
		stop()
	}()
	if Send(sending, s.session.data, in, s.room, Pacing{Compress: s.client.Compress}) != nil {
		s.session.close(context.Cause(ctx))
		return
	}
	s.mu.Lock()
	s.wholeSent = true
	s.mu.Unlock()
	s.session.wait(ctx)
}

func (s *sink) Status() []connectors.Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	statuses, err := make([]connectors.Status, len(s.places)), s.err
	var stoppedBy *connectors.Failure
	inDoubt := false
	if s.session != nil {
		reply := s.session.latest()
		stoppedBy = reply.Failure
		copy(statuses, reply.Statuses)
		if reply.Last || reply.Failure != nil {
			err = s.session.failure()
		}
		for i := range statuses {
			statuses[i].Reached = statuses[i].Reached || !reply.Last && !statuses[i].Ended()
		}
		inDoubt = err != nil && !reply.Last && s.wholeSent
	}
	for i := range statuses {
		if len(statuses[i].Tables) != s.tables {
			statuses[i].Tables = nil
		}
		// What stopped the session is the better reason for a target that it stopped.
		if status := &statuses[i]; !status.Ended() && inDoubt && !status.Repeatable {
			status.Failure = &connectors.Failure{Message: err.Error() + "; the node had every row, so look whether it published them before you append again"}
		} else if !status.Ended() || status.Failure.Is(connectors.ErrStopped) && stoppedBy != nil {
			status.Failure = connectors.AsFailure(err)
		} else if status.Published && stoppedBy != nil && !stoppedBy.Is(connectors.ErrTransient) {
			status.Notes = append(slices.Clip(status.Notes), "it was published, but then: "+stoppedBy.Message)
		}
	}
	return statuses
}

func (s *sink) Close(cause error) {
	if s.session != nil {
		s.session.close(cause)
	}
}
