package wire

import (
	"fmt"
	"log/slog"
	"net"
	"runtime"
	"sync"

	"github.com/panjf2000/gnet/v2"

	"github.com/penstock/penstock/flowctl"
)

const (
	readSize = 512 << 10
	maxLoops = 8
)

// startOnSocket runs a link on conn, or closes conn and fails.
//
// gnet's event loops read for all links. Each link writes for itself, because
// gnet buffers writes without bound and never says when they have drained: a
// write that blocks is exact back-pressure, and saves a copy.
func startOnSocket(conn *net.TCPConn, session session, rate *flowctl.Rate) (*Link, error) {
	link := newLink(conn, session, rate)
	stopReading, err := startReading(conn, link)
	if err != nil {
		conn.Close()
		return nil, err
	}
	limitUnsent(conn)
	go link.run(stopReading)
	return link, nil
}

func startReading(conn *net.TCPConn, link *Link) (stop func(), err error) {
	client, err := loops.acquire()
	if err != nil {
		return nil, err
	}
	reader, err := enroll(client, conn, link)
	if err != nil {
		loops.release()
		return nil, err
	}
	return func() {
		closed := make(chan struct{})
		err := reader.CloseWithCallback(func(gnet.Conn, error) error {
			close(closed)
			return nil
		})
		if err == nil {
			<-closed
		}
		loops.release()
	}, nil
}

// enroll has gnet read from conn, and leaves conn open for writing.
func enroll(client *gnet.Client, conn *net.TCPConn, link *Link) (gnet.Conn, error) {
	if runtime.GOOS == "windows" {
		return client.EnrollContext(conn, link)
	}
	// Elsewhere gnet closes the connection that it is given.
	file, err := conn.File()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	duplicate, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	return client.EnrollContext(duplicate, link)
}

// eventLoops run for as long as the process has a link on a socket.
type eventLoops struct {
	mu     sync.Mutex
	client *gnet.Client
	links  int
}

var loops eventLoops

func (e *eventLoops) acquire() (*gnet.Client, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.links == 0 {
		client, err := gnet.NewClient(&events{},
			gnet.WithNumEventLoop(min(runtime.GOMAXPROCS(0), maxLoops)),
			gnet.WithReadBufferCap(readSize),
			gnet.WithLogger(gnetLog{}))
		if err != nil {
			return nil, err
		}
		if err := client.Start(); err != nil {
			return nil, err
		}
		e.client = client
	}
	e.links++
	return e.client, nil
}

func (e *eventLoops) release() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.links--; e.links == 0 {
		e.client.Stop() // A loop that failed has logged why, and ended its links.
		e.client = nil
	}
}

// events passes what gnet reads to the link that it is for.
type events struct{ gnet.BuiltinEventEngine }

func (*events) OnTraffic(conn gnet.Conn) gnet.Action {
	input, _ := conn.Next(-1) // Taking all there is cannot fail.
	conn.Context().(*Link).receive(input)
	return gnet.None
}

func (*events) OnClose(conn gnet.Conn, err error) gnet.Action {
	conn.Context().(*Link).disconnected(err)
	return gnet.None
}

// gnetLog keeps gnet off standard output, which may be carrying a table.
type gnetLog struct{}

func (gnetLog) Debugf(string, ...any)               {}
func (gnetLog) Infof(string, ...any)                {}
func (gnetLog) Warnf(string, ...any)                {}
func (gnetLog) Errorf(format string, args ...any)   { slog.Error(fmt.Sprintf(format, args...)) }
func (g gnetLog) Fatalf(format string, args ...any) { g.Errorf(format, args...) }
