package wire

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"sync"
	"sync/atomic"

	"github.com/penstock/penstock/flowctl"
)

// Link is an authenticated connection to a peer. Either end may open streams.
// Its methods, and those of its streams, are safe for concurrent use.
type Link struct {
	conn           net.Conn // only for writing: input comes through receive
	rate           *flowctl.Rate
	session        session // out belongs to the writer, and in to receive
	splitter       splitter
	sent, received atomic.Int64

	work     bell          // the writer has frames to send
	arrival  bell          // the backlog has a stream
	done     chan struct{} // closed when err is set
	hungUp   chan struct{} // closed when no more input will come
	released chan struct{} // closed when the connection and goroutines are gone

	// mu guards the rest, and every stream. It is never held over I/O or
	// over encryption.
	mu           sync.Mutex
	err          error
	parting      parting
	streams      map[uint32]*Stream // those unfinished, or with messages unread
	ours, theirs opener
	backlog      queue[*Stream]
	control      queue[frame]               // every frame but DATA, in order
	sendable     [classCount]queue[*Stream] // streams with a message and its credit
}

// opener counts the streams that one end has opened.
type opener struct {
	next       uint64 // odd for the dialer, even for the listener
	unfinished int
}

func newLink(conn net.Conn, session session, rate *flowctl.Rate) *Link {
	l := &Link{
		conn: conn, rate: rate, session: session,
		work: newBell(), arrival: newBell(),
		done: make(chan struct{}), hungUp: make(chan struct{}), released: make(chan struct{}),
		streams: map[uint32]*Stream{},
		ours:    opener{next: 2}, theirs: opener{next: 1},
	}
	if session.dialed {
		l.ours, l.theirs = l.theirs, l.ours
	}
	return l
}

// Open starts a stream without waiting for the peer, which accepts streams in
// the order in which they were opened.
func (l *Link) Open(class Class) (*Stream, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.err != nil:
		return nil, l.err
	case class >= classCount:
		return nil, fmt.Errorf("no stream class %d", class)
	case l.ours.unfinished == MaxStreams:
		return nil, fmt.Errorf("too many streams: a link carries %d at a time", MaxStreams)
	case l.ours.next > math.MaxUint32:
		return nil, errors.New("the link has used all its stream numbers; dial again")
	}
	s := l.newStream(&l.ours, class)
	l.enqueue(frame{kind: kindOpen, stream: s.id, value: uint64(class)})
	return s, nil
}

// Accept waits for the next stream that the peer opens.
func (l *Link) Accept(ctx context.Context) (*Stream, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.backlog.len == 0 {
		if l.err != nil {
			return nil, l.err
		}
		if err := l.wait(ctx, l.arrival); err != nil {
			return nil, err
		}
	}
	if l.backlog.len > 1 {
		l.arrival.ring()
	}
	return l.backlog.pop(), nil
}

// Done is closed once the link has ended, for whatever reason.
func (l *Link) Done() <-chan struct{} { return l.done }

// Err is nil until Done, and then matches ErrClosed, ErrLost or ErrProtocol.
func (l *Link) Err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err
}

// Key is the one that the dialer of an accepted link holds.
func (l *Link) Key() Key { return l.session.key }

// RemoteAddr is the peer's address.
func (l *Link) RemoteAddr() string { return l.conn.RemoteAddr().String() }

// Traffic counts the bytes of all frames since the handshake.
func (l *Link) Traffic() (sent, received int64) { return l.sent.Load(), l.received.Load() }

// wait lets go of mu until b rings, the link ends or ctx does.
func (l *Link) wait(ctx context.Context, b bell) error {
	l.mu.Unlock()
	defer l.mu.Lock()
	select {
	case <-b:
	case <-l.done:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	return nil
}

// enqueue sends a frame ahead of all DATA. The caller holds mu.
func (l *Link) enqueue(f frame) {
	switch {
	case l.err != nil:
	case l.control.len == maxControl:
		l.end(errNotReading, abruptly)
	default:
		l.control.push(f)
		l.work.ring()
	}
}
