package wire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"
)

const (
	// maxStrangers caps the connections that have yet to prove a key.
	maxStrangers = 256
	// acceptPause follows a failed accept, such as for want of descriptors.
	acceptPause = 100 * time.Millisecond
)

// Listener accepts links from dialers that hold one of its keys.
type Listener struct {
	socket  net.Listener
	config  Config
	links   chan *Link
	open    context.Context // ends at Close
	close   context.CancelFunc
	workers sync.WaitGroup

	mu        sync.Mutex
	strangers []net.Conn // oldest first
}

// Listen listens on address, a host and a port. Port 0 picks a free one.
func Listen(address string, config Config) (*Listener, error) {
	if err := checkKeys(config.Keys); err != nil {
		return nil, err
	}
	socket, err := net.Listen("tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("listen on %s: %w; stop what listens there, or choose another port", address, syscall.EADDRINUSE)
	}
	if err != nil {
		return nil, err
	}
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	l := &Listener{socket: socket, config: config, links: make(chan *Link)}
	l.open, l.close = context.WithCancel(context.Background())
	l.workers.Go(l.serve)
	return l, nil
}

// Addr is the address listened on.
func (l *Listener) Addr() net.Addr { return l.socket.Addr() }

// Accept waits for an authenticated link, which the caller must Close however
// it ends. Once the listener is closed, it returns ErrClosed.
func (l *Listener) Accept(ctx context.Context) (*Link, error) {
	select {
	case link := <-l.links:
		return link, nil
	case <-l.open.Done():
		return nil, ErrClosed
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// Close stops listening. Links that Accept has returned stay open.
func (l *Listener) Close() error {
	l.close()
	err := l.socket.Close()
	l.workers.Wait()
	if errors.Is(err, net.ErrClosed) {
		return nil
	}
	return err
}

func (l *Listener) serve() {
	for {
		conn, err := l.socket.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			l.config.Log.Warn("cannot accept a connection", "error", err)
			time.Sleep(acceptPause)
			continue
		}
		l.addStranger(conn)
		l.workers.Go(func() { l.admit(conn) })
	}
}

// addStranger makes room by dropping the oldest, so that idle connections
// cannot lock out a dialer that has the key.
func (l *Listener) addStranger(conn net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.strangers) == maxStrangers {
		l.strangers[0].Close()
		l.strangers = slices.Delete(l.strangers, 0, 1)
	}
	l.strangers = append(l.strangers, conn)
}

func (l *Listener) removeStranger(conn net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.strangers = slices.DeleteFunc(l.strangers, func(c net.Conn) bool { return c == conn })
}

func (l *Listener) admit(conn net.Conn) {
	link, err := l.authenticate(conn)
	if err != nil {
		level := slog.LevelWarn
		if errors.Is(err, ErrNotNode) {
			level = slog.LevelDebug // Health checks and port scans are routine.
		}
		l.config.Log.Log(l.open, level, "refused a connection", "from", conn.RemoteAddr().String(), "error", err)
		return
	}
	select {
	case l.links <- link:
	case <-l.open.Done():
		link.Close()
	}
}

func (l *Listener) authenticate(conn net.Conn) (*Link, error) {
	stop := context.AfterFunc(l.open, func() { conn.Close() })
	keys := l.config.Keys
	if l.config.Accepts != nil {
		keys = l.config.Accepts()
	}
	session, err := respond(conn, keys)
	stop()
	l.removeStranger(conn)
	if err != nil {
		conn.Close()
		return nil, err
	}
	return startOnSocket(conn.(*net.TCPConn), session, l.config.Rate)
}
