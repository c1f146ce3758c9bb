package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/flowctl"
	"github.com/penstock/penstock/wire"
)

// How long a node may take to clear up after it was told to stop.
const stopTimeout = time.Minute

// Client opens the sessions of one copy.
type Client struct {
	// Keys are used for a node that has no KeyFile.
	Keys     []wire.Key
	Compress Compress
	// Rate is the most bytes a second, in each direction; 0 is no limit.
	Rate int64
	// Silence is wire.Config.Silence.
	Silence time.Duration
	// Dial is wire.Dial, or stands in for it.
	Dial func(ctx context.Context, address string, config wire.Config) (*wire.Link, error)

	mu       sync.Mutex
	pace     *flowctl.Rate
	sessions []*session
}

// Traffic is what a copy's links have done.
type Traffic struct {
	// Bytes went over all links, in both directions.
	Bytes int64
	// Waits are the longest of any sender.
	Waits
}

// Traffic may be called at any time.
func (c *Client) Traffic() (total Traffic) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.sessions {
		sent, received := s.link.Traffic()
		forCredit, forLink := s.dataStream().Waited()
		total.Bytes += sent + received
		far := s.latest().Waits
		total.Waits = Waits{max(total.ForLink, forLink, far.ForLink), max(total.ForCredit, forCredit, far.ForCredit)}
	}
	return total
}

// KeysFor returns the keys to dial a node with.
func (c *Client) KeysFor(node Node) ([]wire.Key, error) {
	if node.KeyFile != "" {
		grants, err := ReadGrants(node.KeyFile)
		return wire.KeysOf(grants), err
	} else if len(c.Keys) == 0 {
		return nil, connectors.Usagef("the node at %s needs its link key; give --key-file FILE, or set PENSTOCK_KEY", node.Address)
	}
	return c.Keys, nil
}

// session is one request to a node, on a link of its own.
type session struct {
	node     Node
	link     *wire.Link
	commands *wire.Stream
	// answered is closed by the first reply, and ended by the last.
	answered, ended chan struct{}
	answers         chan Answer
	closing         sync.Once
	keep            func(Reject) error

	mu    sync.Mutex
	data  *wire.Stream
	reply Reply // the latest value of each field
	// unkept is why keep failed, after which the node is told to stop.
	unkept error
}

// open takes a nil keep for a request that gives no rejects.
func (c *Client) open(ctx context.Context, node Node, request Request, keep func(Reject) error) (*session, error) {
	keys, err := c.KeysFor(node)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	if c.pace == nil {
		c.pace = flowctl.NewRate(c.Rate)
	}
	config := wire.Config{Keys: keys, Rate: c.pace, Silence: c.Silence}
	c.mu.Unlock()
	link, err := c.Dial(ctx, node.Address, config)
	if errors.Is(err, wire.ErrWrongKey) || errors.Is(err, wire.ErrVersion) {
		return nil, err
	} else if err != nil {
		return nil, connectors.Transient(err)
	}
	s := &session{answers: make(chan Answer, 1), node: node, link: link, keep: keep, answered: make(chan struct{}), ended: make(chan struct{})}
	if s.commands, err = link.Open(wire.Commands); err == nil {
		s.commands.SetWindow(CommandWindow)
		s.data, err = link.Open(wire.Data)
	}
	if err == nil {
		err = Say(ctx, s.commands, request)
	}
	if err != nil {
		link.Close()
		return nil, s.lost(err)
	}
	c.mu.Lock()
	c.sessions = append(c.sessions, s)
	c.mu.Unlock()
	go s.listen()
	select {
	case <-s.answered:
		return s, nil
	case <-ctx.Done():
		s.close(context.Cause(ctx))
		return nil, context.Cause(ctx)
	}
}

func (s *session) lost(err error) error {
	return connectors.Transient(fmt.Errorf("lost the link to the node at %s: %w", s.node.Address, err))
}

func (s *session) dataStream() *wire.Stream {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.data
}

func (s *session) listen() {
	defer close(s.ended)
	answer := sync.OnceFunc(func() { close(s.answered) })
	for last := false; !last; answer() {
		reply, err := Hear[Reply](context.Background(), s.commands)
		if reply.Reject != nil && s.keep != nil {
			s.passOn(*reply.Reject)
			continue
		}
		s.mu.Lock()
		if err != nil {
			s.reply.Failure = connectors.AsFailure(s.lost(err))
		} else {
			s.reply.update(reply)
		}
		s.mu.Unlock()
		if reply.Answer != nil && len(s.answers) == 0 {
			s.answers <- *reply.Answer
		}
		last = err != nil || reply.Last
	}
}

func (s *session) passOn(reject Reject) {
	if err := s.keep(reject); err != nil {
		s.mu.Lock()
		s.unkept = err
		s.mu.Unlock()
		s.commands.CloseSend()
	}
}

func (r *Reply) update(with Reply) {
	if with.Contents == nil {
		with.Contents = r.Contents
	}
	if with.Statuses == nil {
		with.Statuses = r.Statuses
	}
	with.Waits = cmp.Or(with.Waits, r.Waits)
	if with.Needs == nil {
		with.Needs = r.Needs
	}
	if with.Report == nil {
		with.Report = r.Report
	}
	*r = with
}

func (s *session) latest() Reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	reply := s.reply
	if s.unkept != nil {
		reply.Failure = connectors.AsFailure(s.unkept)
	}
	return reply
}

// wait returns after the node's last reply. When ctx ends, the node is told to
// stop, and its last reply still says what it published.
func (s *session) wait(ctx context.Context) {
	select {
	case <-s.ended:
	case <-ctx.Done():
		s.close(context.Cause(ctx))
	}
}

// close has the node keep what it loaded, if the cause is transient.
func (s *session) close(cause error) {
	s.closing.Do(func() { s.stop(cause) })
}

func (s *session) stop(cause error) {
	if errors.Is(cause, connectors.ErrTransient) {
		ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
		defer cancel()
		Say(ctx, s.commands, Request{Suspend: true}) // a lost link says the same
	}
	s.commands.CloseSend()
	select {
	case <-s.ended:
	case <-time.After(stopTimeout):
	}
	s.link.Close()
	<-s.ended
}

// failure returns why a session that has ended did not give what was asked.
func (s *session) failure() error {
	if failure := s.latest().Failure; failure != nil {
		return failure
	}
	return fmt.Errorf("the node at %s ended the session without an answer; check that it runs this version of penstock", s.node.Address)
}
