package wire

import (
	"cmp"
	"context"
	"strings"

	"github.com/penstock/penstock/flowctl"
)

// Stream carries whole messages both ways, in order. It is finished once both
// ends have called CloseSend, or either has called Reset.
type Stream struct {
	link   *Link
	opener *opener
	id     uint32
	class  Class

	// link.mu guards the rest.
	out      outbound
	in       inbound
	finished bool
}

// inbound is the receiving half of a stream.
type inbound struct {
	window   flowctl.Window
	messages queue[*flowctl.Buffer]
	partial  *flowctl.Buffer // the message under way; nil while receive is filling it
	missing  int             // the bytes that it lacks
	readers  int             // calls waiting in Recv
	changed  bell
	ended    bool  // END has arrived
	err      error // what Recv returns after the messages
}

func (l *Link) newStream(by *opener, class Class) *Stream {
	s := &Stream{
		link: l, opener: by, id: uint32(by.next), class: class,
		out: outbound{turn: make(chan struct{}, 1), changed: newBell()},
		in:  inbound{window: flowctl.NewWindow(), changed: newBell()},
	}
	by.next += 2
	by.unfinished++
	l.streams[s.id] = s
	return s
}

// Class is what the stream was opened as.
func (s *Stream) Class() Class { return s.class }

// SetWindow sets the memory for messages that Recv has yet to return, at first
// flowctl.InitialCredit. The peer is given credit ahead up to this much. A
// larger message passes alone, once Recv is waiting for it.
func (s *Stream) SetWindow(bytes int64) {
	s.link.mu.Lock()
	defer s.link.mu.Unlock()
	s.in.window.Resize(bytes)
	s.grant()
}

// Recv returns the next message, which the caller gives to flowctl.Put. It
// returns io.EOF only after every message before the peer's CloseSend.
func (s *Stream) Recv(ctx context.Context) (*flowctl.Buffer, error) {
	in := &s.in
	s.link.mu.Lock()
	defer s.link.mu.Unlock()
	defer func() {
		if in.readers > 0 {
			in.changed.ring()
		}
	}()
	for in.messages.len == 0 {
		if err := cmp.Or(in.err, context.Cause(ctx)); err != nil {
			return nil, err
		}
		in.readers++
		s.grant()
		s.link.wait(ctx, in.changed)
		in.readers--
	}
	message := in.messages.pop()
	in.window.Free(len(message.B))
	s.grant()
	s.forgetIfDrained()
	return message, nil
}

// Reset ends both directions and frees the messages that were not read. The
// peer's Send and Recv return a *ResetError, except that what came before a
// CloseSend stays readable. So it is harmless after a clean end, and may be deferred.
func (s *Stream) Reset(reason string) {
	s.link.mu.Lock()
	defer s.link.mu.Unlock()
	s.reset(reason)
}

// The methods below need link.mu held.

func (s *Stream) reset(reason string) {
	if len(reason) > maxReason {
		reason = strings.ToValidUTF8(reason[:maxReason], "")
	}
	if !s.finished {
		s.link.enqueue(frame{kind: kindReset, stream: s.id, payload: []byte(reason)})
	}
	err := &ResetError{reason}
	s.stop(err)
	s.discard(err)
	s.finish()
}

// grant sends the peer whatever credit is due.
func (s *Stream) grant() {
	if s.in.err != nil {
		return
	}
	if limit, due := s.in.window.Grant(s.in.readers > 0); due {
		s.link.enqueue(frame{kind: kindSend, stream: s.id, value: uint64(limit)})
	}
}

// stop fails each direction that has not ended already.
func (s *Stream) stop(err error) {
	s.out.err, s.in.err = cmp.Or(s.out.err, err), cmp.Or(s.in.err, err)
	if s.in.partial != nil {
		flowctl.Put(s.in.partial)
		s.in.partial = nil
	}
	s.out.changed.ring()
	s.in.changed.ring()
}

// discard frees the unread messages of a stopped stream. If there were any,
// err takes the place of io.EOF.
func (s *Stream) discard(err error) {
	for s.in.messages.len > 0 {
		flowctl.Put(s.in.messages.pop())
		s.in.err = err
	}
}

// finish gives the stream's place back to the end that opened it.
func (s *Stream) finish() {
	if !s.finished {
		s.finished = true
		s.opener.unfinished--
	}
	s.forgetIfDrained()
}

func (s *Stream) forgetIfDrained() {
	if s.finished && s.in.messages.len == 0 {
		delete(s.link.streams, s.id)
	}
}
