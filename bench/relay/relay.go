// Package relay makes a loopback connection behave like a long, slow link.
package relay

import (
	"net"
	"sync"
	"time"
)

// Link is the rate, in each direction, and the round trip of a link.
type Link struct {
	BitsPerSecond int64
	RoundTrip     time.Duration
}

const (
	packetBytes = 64 << 10
	// A router queues about this much before its senders have to slow down.
	queueTime = 20 * time.Millisecond
)

// Relay forwards connections to one address. They share the link's rate.
type Relay struct {
	net.Listener
	up, down direction
}

// Listen starts a relay on a free loopback port.
func Listen(to string, link Link) (*Relay, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	r := &Relay{Listener: listener, up: direction{Link: link}, down: direction{Link: link}}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go r.forward(near.(*net.TCPConn), to)
		}
	}()
	return r, nil
}

func (r *Relay) forward(near *net.TCPConn, to string) {
	defer near.Close()
	time.Sleep(r.up.RoundTrip) // TCP's own handshake
	conn, err := net.Dial("tcp", to)
	if err != nil {
		return
	}
	far := conn.(*net.TCPConn)
	defer far.Close()
	var both sync.WaitGroup
	both.Go(func() { r.up.carry(near, far) })
	both.Go(func() { r.down.carry(far, near) })
	both.Wait()
}

type direction struct {
	Link
	mu sync.Mutex
	// free is when the link will have sent all that it was given.
	free time.Time
}

type packet struct {
	buffer *[packetBytes]byte
	size   int
	due    time.Time
}

var buffers = sync.Pool{New: func() any { return new([packetBytes]byte) }}

// send returns when that many more bytes will have left.
func (d *direction) send(size int) time.Time {
	d.mu.Lock()
	defer d.mu.Unlock()
	if now := time.Now(); d.free.Before(now) {
		d.free = now
	}
	d.free = d.free.Add(time.Duration(int64(size) * 8 * int64(time.Second) / d.BitsPerSecond))
	return d.free
}

func (d *direction) carry(from, to *net.TCPConn) {
	// Loopback's own megabytes of buffer would hide the link from the sender.
	from.SetReadBuffer(4 * packetBytes)
	inFlight := make(chan packet, 4096)
	go func() {
		defer close(inFlight)
		for {
			buffer := buffers.Get().(*[packetBytes]byte)
			size, err := from.Read(buffer[:])
			if err != nil {
				return
			}
			left := d.send(size)
			inFlight <- packet{buffer, size, left.Add(d.RoundTrip / 2)}
			time.Sleep(time.Until(left) - queueTime)
		}
	}()
	for p := range inFlight {
		time.Sleep(time.Until(p.due))
		if _, err := to.Write(p.buffer[:p.size]); err != nil {
			from.Close()
		}
		buffers.Put(p.buffer)
	}
	to.CloseWrite()
}
