package wire

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/penstock/penstock/flowctl"
)

// shakeHands runs the handshake over the two ends of a connection.
func shakeHands(t testing.TB, near, far net.Conn) (dialer, listener session) {
	responded := inBackground(func() (err error) {
		listener, err = respond(far, testConfig.Keys)
		return err
	})
	dialer, err := initiate(near, testConfig.Keys[0])
	must(t, err)
	must(t, <-responded)
	return dialer, listener
}

// barePeer is a dialer that holds the key and does only what a test tells it.
type barePeer struct {
	net.Conn
	session
}

func bareOnPipe(t testing.TB) (barePeer, *Link) {
	near, far := net.Pipe()
	dialer, listener := shakeHands(t, near, far)
	link := startOnPipe(far, listener, nil)
	closeAtEnd(t, link)
	t.Cleanup(func() { near.Close() })
	return barePeer{near, dialer}, link
}

func bareOnSocket(t testing.TB) (barePeer, *Link) {
	near, far := tcpPair(t)
	dialer, listener := shakeHands(t, near, far)
	link, err := startOnSocket(far.(*net.TCPConn), listener, nil)
	must(t, err)
	closeAtEnd(t, link)
	t.Cleanup(func() { near.Close() })
	return barePeer{near, dialer}, link
}

func (p barePeer) sealed(t testing.TB, frames ...frame) (out []byte) {
	for _, f := range frames {
		var err error
		out, err = p.out.seal(out, f)
		must(t, err)
	}
	return out
}

func (p barePeer) send(t testing.TB, frames ...frame) {
	_, err := p.Write(p.sealed(t, frames...))
	must(t, err)
}

// closeReason reads up to the link's CLOSE frame.
func (p barePeer) closeReason(t testing.TB) (reason string) {
	var s splitter
	for input, closed := make([]byte, maxFrame), false; !closed; {
		n, err := p.Read(input)
		must(t, err)
		must(t, s.split(input[:n], func(sealed []byte) error {
			f := parseFrame(sealed)
			err := p.in.unseal(f.payload, sealed)
			reason, closed = string(f.payload), f.kind == kindClose
			return err
		}))
	}
	return reason
}

// delayedPair is a link in memory whose bytes take delay to cross, each way.
func delayedPair(t testing.TB, delay time.Duration, rate *flowctl.Rate) (near, far *Link) {
	nearConn, nearRelay := net.Pipe()
	farConn, farRelay := net.Pipe()
	go relay(farRelay, nearRelay, delay)
	go relay(nearRelay, farRelay, delay)
	dialer, listener := shakeHands(t, nearConn, farConn)
	near, far = startOnPipe(nearConn, dialer, rate), startOnPipe(farConn, listener, nil)
	t.Cleanup(func() { time.Sleep(2 * delay) }) // for the relays to empty
	closeAtEnd(t, near, far)
	return near, far
}

func relay(to io.WriteCloser, from io.Reader, delay time.Duration) {
	type packet struct {
		bytes []byte
		due   time.Time
	}
	inFlight := make(chan packet, 1<<12)
	defer close(inFlight)
	go func() {
		defer to.Close()
		for p := range inFlight {
			time.Sleep(time.Until(p.due))
			to.Write(p.bytes)
		}
	}()
	for input := make([]byte, largestBatch); ; {
		n, err := from.Read(input)
		if err != nil {
			return
		}
		inFlight <- packet{append([]byte(nil), input[:n]...), time.Now().Add(delay)}
	}
}
