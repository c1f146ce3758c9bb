package wire

import (
	"cmp"
	"fmt"
	"io"

	"github.com/penstock/penstock/flowctl"
)

// receive takes the next bytes from the peer, and may overwrite them. It runs
// on an event loop and never waits: credit has made room for all that may come.
func (l *Link) receive(input []byte) {
	l.received.Add(int64(len(input)))
	select {
	case <-l.done:
		return
	default:
	}
	if err := l.splitter.split(input, l.receiveFrame); err != nil {
		l.fail(err, accusingly)
	}
}

func (l *Link) receiveFrame(sealed []byte) error {
	f := parseFrame(sealed)
	if f.kind == kindData {
		return l.receiveData(f, sealed)
	}
	if err := l.session.in.unseal(f.payload, sealed); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil {
		return l.err
	}
	switch f.kind {
	case kindPing:
		return nil
	case kindClose:
		l.end(closedByPeer(f.payload), abruptly)
		return nil
	case kindOpen:
		return l.receiveOpen(f)
	}
	s, err := l.streamOf(f)
	if s == nil {
		return err
	}
	return s.receiveControl(f)
}

func closedByPeer(reason []byte) error {
	if len(reason) > 0 {
		return violation("the peer reports %q", reason)
	}
	return fmt.Errorf("%w by the peer", ErrClosed)
}

func (l *Link) receiveOpen(f frame) error {
	switch {
	case uint64(f.stream) != l.theirs.next:
		return violation("OPEN of stream %d when %d is next", f.stream, l.theirs.next)
	case f.value >= uint64(classCount):
		return violation("OPEN with unknown class %d", f.value)
	case l.theirs.unfinished == MaxStreams:
		return violation("too many streams: over %d at a time", MaxStreams)
	case l.backlog.len == maxBacklog:
		return violation("too many streams: over %d not yet accepted", maxBacklog)
	}
	l.backlog.push(l.newStream(&l.theirs, Class(f.value)))
	l.arrival.ring()
	return nil
}

// streamOf finds the stream that f is for. A finished one gives nil and no
// error, since frames may have crossed its end.
func (l *Link) streamOf(f frame) (*Stream, error) {
	by := l.ours
	if uint64(f.stream)%2 != by.next%2 {
		by = l.theirs
	}
	s := l.streams[f.stream]
	switch {
	case f.stream == 0 || uint64(f.stream) >= by.next:
		return nil, violation("%v on stream %d, which was never opened", f.kind, f.stream)
	case s == nil || s.finished:
		return nil, nil
	case f.kind == kindSend || f.kind == kindReset:
	case s.in.ended:
		return nil, violation("%v on stream %d after its END", f.kind, f.stream)
	case f.kind != kindData && s.in.missing > 0:
		return nil, violation("%v on stream %d in the middle of a message", f.kind, f.stream)
	case f.kind != kindEnd && f.value > uint64(s.class.MaxMessage()):
		return nil, violation("a message of %d bytes is over the limit of %d", f.value, s.class.MaxMessage())
	}
	return s, nil
}

func (s *Stream) receiveControl(f frame) error {
	switch f.kind {
	case kindReady:
		s.in.window.Want(int(f.value))
		s.grant()
	case kindSend:
		if !s.out.credit.Raise(int64(f.value)) {
			return violation("SEND on stream %d takes credit back", s.id)
		}
		if s.out.phase == needsCredit && s.out.credit.Covers(len(s.out.rest)) {
			s.schedule()
		}
	case kindEnd:
		s.in.ended, s.in.err = true, io.EOF
		s.in.changed.ring()
		if s.out.ended {
			s.finish()
		}
	case kindReset:
		err := &ResetError{string(f.payload)}
		s.stop(err)
		if !s.in.ended {
			s.discard(err)
		}
		s.finish()
	}
	return nil
}

// receiveData decrypts a fragment straight into its message. The header picks
// the place before it is authenticated, but only within credit already granted.
func (l *Link) receiveData(f frame, sealed []byte) error {
	s, message, err := l.admit(f)
	if s == nil {
		// Even a frame that is dropped must be authentic, and uses up a nonce.
		return cmp.Or(l.session.in.unseal(f.payload, sealed), err)
	}
	if message == nil {
		message = flowctl.Get(int(f.value))
	}
	err = l.session.in.unseal(message.B[len(message.B)-int(f.value):], sealed)
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case err != nil || s.in.err != nil:
		flowctl.Put(message)
	case s.in.missing > 0:
		s.in.partial = message
	default:
		s.in.messages.push(message)
		s.in.changed.ring()
	}
	return err
}

// admit checks a fragment against its stream's credit. It takes the message
// under way, if any, from the stream, so that a Reset cannot free it meanwhile.
func (l *Link) admit(f frame) (s *Stream, partial *flowctl.Buffer, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil {
		return nil, nil, l.err
	}
	if s, err = l.streamOf(f); s == nil {
		return nil, nil, err
	}
	in, left, length := &s.in, int(f.value), len(f.payload)
	switch {
	case length > left, length == 0 && left > 0, in.missing > 0 && left != in.missing:
		return nil, nil, violation("malformed DATA on stream %d: the fragment does not fit its message", s.id)
	case in.missing == 0 && !in.window.Admit(left):
		return nil, nil, violation("DATA without credit on stream %d", s.id)
	}
	partial, in.partial, in.missing = in.partial, nil, left-length
	return s, partial, nil
}
