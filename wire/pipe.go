package wire

import (
	"cmp"
	"net"

	"github.com/penstock/penstock/flowctl"
)

// Pipe returns the two ends of a link in memory. It runs the whole protocol
// with no socket, so it works inside testing/synctest.
func Pipe(dialer, listener Config) (*Link, *Link, error) {
	if err := cmp.Or(checkKeys(dialer.Keys), checkKeys(listener.Keys)); err != nil {
		return nil, nil, err
	}
	near, far := net.Pipe()
	var farSession session
	responded := make(chan error)
	go func() {
		var err error
		farSession, err = respond(far, listener.Keys)
		responded <- err
	}()
	nearSession, err := initiate(near, dialer.Keys[0])
	if err != nil {
		near.Close()
	}
	if err := cmp.Or(err, <-responded); err != nil {
		return nil, nil, err
	}
	return startOnPipe(near, nearSession, dialer.Rate), startOnPipe(far, farSession, listener.Rate), nil
}

func startOnPipe(conn net.Conn, session session, rate *flowctl.Rate) *Link {
	link := newLink(conn, session, rate)
	go func() {
		input := make([]byte, maxFrame)
		for {
			n, err := conn.Read(input)
			link.receive(input[:n])
			if err != nil {
				link.disconnected(err)
				return
			}
		}
	}()
	go link.run(func() { <-link.hungUp })
	return link
}
