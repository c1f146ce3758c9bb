package wire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/penstock/penstock/flowctl"
)

var errSendClosed = errors.New("send on a stream after CloseSend")

// phase is what a stream's Send is waiting for.
type phase uint8

const (
	idle phase = iota
	needsCredit
	needsLink
	phaseCount
)

// outbound is the sending half of a stream.
type outbound struct {
	turn    chan struct{} // held for the whole of a Send or CloseSend
	credit  flowctl.Credit
	rest    []byte // of the caller's message
	begun   bool   // part of the message has gone
	listed  bool   // in link.sendable
	lent    bool   // the writer is sealing from the caller's message
	changed bell
	ended   bool // END is queued or sent
	err     error

	phase phase
	since time.Time
	spent [phaseCount]time.Duration
}

func (o *outbound) enter(next phase) {
	now := time.Now()
	if o.phase != idle {
		o.spent[o.phase] += now.Sub(o.since)
	}
	o.phase, o.since = next, now
}

// Send waits for credit and sends message, which is the caller's again on
// return. If ctx ends once part of the message has gone, the stream is reset;
// before that, nothing is sent and the stream stays usable.
func (s *Stream) Send(ctx context.Context, message []byte) error {
	if len(message) > s.class.MaxMessage() {
		return fmt.Errorf("a message of %d bytes is over the link's limit of %d", len(message), s.class.MaxMessage())
	}
	l, out := s.link, &s.out
	select {
	case out.turn <- struct{}{}:
		defer func() { <-out.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := cmp.Or(out.err, context.Cause(ctx)); err != nil {
		return err
	}
	out.rest, out.begun = message, false
	if out.credit.Covers(len(message)) {
		s.schedule()
	} else {
		out.enter(needsCredit)
		l.enqueue(frame{kind: kindReady, stream: s.id, value: uint64(len(message))})
	}
	err := s.awaitSent(ctx)
	for out.lent {
		l.mu.Unlock()
		<-out.changed
		l.mu.Lock()
	}
	out.rest = nil
	return err
}

// CloseSend tells the peer that no more messages follow. It comes after a Send
// that is under way.
func (s *Stream) CloseSend() error {
	out := &s.out
	out.turn <- struct{}{}
	defer func() { <-out.turn }()
	s.link.mu.Lock()
	defer s.link.mu.Unlock()
	if out.ended {
		return nil
	}
	if out.err != nil {
		return out.err
	}
	out.ended, out.err = true, errSendClosed
	s.link.enqueue(frame{kind: kindEnd, stream: s.id})
	if s.in.ended {
		s.finish()
	}
	return nil
}

// Waited is how long Send has waited so far: for the receiver's credit, and
// for the link, which is its Rate, its socket and its encryption.
func (s *Stream) Waited() (forCredit, forLink time.Duration) {
	s.link.mu.Lock()
	defer s.link.mu.Unlock()
	s.out.enter(s.out.phase)
	return s.out.spent[needsCredit], s.out.spent[needsLink]
}

// The methods below need link.mu held.

// awaitSent waits until the writer has taken the last fragment, or withdraws
// the message.
func (s *Stream) awaitSent(ctx context.Context) error {
	out := &s.out
	for out.phase != idle {
		if err := cmp.Or(out.err, context.Cause(ctx)); err != nil {
			out.enter(idle)
			if out.begun && out.err == nil {
				s.reset("the sender gave up in the middle of a message")
			}
			return err
		}
		s.link.wait(ctx, out.changed)
	}
	return nil
}

// schedule offers the writer a message that has its credit.
func (s *Stream) schedule() {
	s.out.enter(needsLink)
	if !s.out.listed {
		s.out.listed = true
		s.link.sendable[s.class].push(s)
	}
	s.link.work.ring()
}

// lendFragment cuts the next frame from the caller's message.
func (s *Stream) lendFragment(most int) frame {
	out := &s.out
	if !out.begun {
		out.begun = true
		out.credit.Spend(len(out.rest))
	}
	n := min(len(out.rest), most)
	f := frame{kind: kindData, stream: s.id, value: uint64(len(out.rest)), payload: out.rest[:n]}
	out.rest, out.lent = out.rest[n:], true
	if len(out.rest) == 0 {
		out.enter(idle)
	}
	return f
}

// returnFragment follows lendFragment, once the frame is sealed.
func (s *Stream) returnFragment() {
	s.out.lent = false
	if s.out.phase == idle {
		s.out.changed.ring()
	}
}
