package wire

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"
)

// parting is how long an ended link keeps its connection, for the peer to read
// the CLOSE frame and hang up. Closing first could destroy bytes on their way.
type parting time.Duration

const (
	abruptly   parting = 0
	accusingly         = parting(time.Second)
	gracefully         = parting(patience * heartbeat)

	// closeWait is how much of a parting Close sits through.
	closeWait = 3 * time.Second
)

var (
	errSilent     = fmt.Errorf("%w: nothing heard from the peer", ErrLost)
	errNotReading = fmt.Errorf("%w: the peer has stopped reading", ErrLost)
)

// Close ends the link and frees the messages that were not read. Whatever a
// Send had finished sending still arrives. Close waits a round trip for the
// peer to hang up, and fails if that takes more than a few seconds. It cannot
// tell that from a cut, so only a reply proves that a message was read.
func (l *Link) Close() error {
	l.mu.Lock()
	l.end(ErrClosed, gracefully)
	l.backlog = queue[*Stream]{}
	for _, s := range l.streams {
		s.discard(l.err)
	}
	clear(l.streams)
	l.mu.Unlock()
	select {
	case <-l.released:
		return nil
	case <-time.After(closeWait):
		return fmt.Errorf("%w: the peer did not confirm the close in %v", ErrLost, closeWait)
	}
}

// end stops the link, unless it has stopped already. Whole messages that have
// arrived stay readable. The caller holds mu.
func (l *Link) end(err error, how parting) {
	if l.err != nil {
		return
	}
	l.err, l.parting = err, how
	switch how {
	case gracefully:
		l.control.push(frame{kind: kindClose})
	case accusingly:
		reason := strings.TrimPrefix(err.Error(), ErrProtocol.Error()+": ")
		l.control = queue[frame]{}
		l.control.push(frame{kind: kindClose, payload: []byte(reason)})
	}
	l.work.ring()
	for _, s := range l.streams {
		s.stop(err)
	}
	close(l.done)
}

// fail is end for a caller that does not hold mu.
func (l *Link) fail(err error, how parting) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.end(err, how)
}

// disconnected is called once, after the last call of receive.
func (l *Link) disconnected(cause error) {
	// The cause is not wrapped: a cut link must never look like io.EOF.
	if cause == nil || errors.Is(cause, io.EOF) {
		cause = errors.New("the connection was cut")
	}
	l.fail(fmt.Errorf("%w: %v", ErrLost, cause), abruptly)
	close(l.hungUp)
}

// run lasts as long as the connection. Once stopReading returns, receive is
// not called again.
func (l *Link) run(stopReading func()) {
	ctx, stopWriting := context.WithCancel(context.Background())
	var writer sync.WaitGroup
	writer.Go(func() { l.writeFrames(ctx) })
	l.keepAlive()
	select {
	case <-l.hungUp:
	case <-time.After(time.Duration(l.parting)):
	}
	stopWriting()
	l.conn.Close()
	stopReading()
	writer.Wait()
	close(l.released)
}

// keepAlive sends heartbeats and listens for the peer's, until the link ends.
// Any byte is a sign of life, so a slow frame is not taken for silence.
func (l *Link) keepAlive() {
	ticker := time.NewTicker(heartbeat)
	defer ticker.Stop()
	var heard int64
	for silentBeats := 0; ; {
		select {
		case <-l.done:
			return
		case <-ticker.C:
		}
		silentBeats++
		if received := l.received.Load(); received != heard {
			heard, silentBeats = received, 0
		}
		l.mu.Lock()
		if silentBeats == patience-l.session.hasty {
			l.end(fmt.Errorf("%w for %v", errSilent, time.Duration(silentBeats)*heartbeat), abruptly)
		} else if l.control.len == 0 {
			l.enqueue(frame{kind: kindPing})
		}
		l.mu.Unlock()
	}
}
