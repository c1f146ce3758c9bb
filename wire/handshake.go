package wire

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/flynn/noise"
)

const (
	magic        = "PENSTOCK"
	greetingSize = len(magic) + 4
	// noiseSize is either handshake message: an ephemeral key and a tag.
	noiseSize = 32 + tagSize
)

// status is the listener's verdict, in its greeting.
type status uint8

const (
	statusOK status = iota
	statusWrongKey
	statusOtherVersion
)

var suite = noise.NewCipherSuite(noise.DH25519, noise.CipherAESGCM, noise.HashSHA256)

// session is the outcome of a handshake.
type session struct {
	dialed bool
	// hasty is how many heartbeats less than patience it waits.
	hasty   int
	key     Key // only a listener's
	out, in cipher
}

// greeting ends in CR LF so that a server of a text protocol, dialled by
// mistake, answers at once.
func greeting(s status) []byte { return append([]byte(magic), version, byte(s), '\r', '\n') }

func readGreeting(conn net.Conn) (peerVersion byte, s status, err error) {
	var got [greetingSize]byte
	n, err := io.ReadFull(conn, got[:])
	switch {
	case !bytes.HasPrefix([]byte(magic), got[:min(n, len(magic))]):
		return 0, 0, fmt.Errorf("%w: it speaks another protocol", ErrNotNode)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return 0, 0, fmt.Errorf("%w, or a frozen one: no greeting in %v", ErrNotNode, handshakeTimeout)
	case err != nil:
		return 0, 0, fmt.Errorf("%w: it hung up without a greeting", ErrNotNode)
	}
	return got[len(magic)], status(got[len(magic)+1]), nil
}

func newHandshake(key Key, dialing bool) (*noise.HandshakeState, error) {
	return noise.NewHandshakeState(noise.Config{
		CipherSuite:  suite,
		Pattern:      noise.HandshakeNN,
		Initiator:    dialing,
		Prologue:     greeting(statusOK),
		PresharedKey: key[:],
	})
}

func otherVersion(peerVersion byte) error {
	return fmt.Errorf("%w: the other end speaks version %d and this one %d; run the same release of penstock on both",
		ErrVersion, peerVersion, version)
}

func interrupted(err error) error { return fmt.Errorf("%w in the handshake: %v", ErrLost, err) }

// initiate is the dialer's half of the handshake.
func initiate(conn net.Conn, key Key) (session, error) {
	conn.SetDeadline(time.Now().Add(handshakeTimeout))
	defer conn.SetDeadline(time.Time{})
	state, err := newHandshake(key, true)
	if err != nil {
		return session{}, err
	}
	hello, _, _, err := state.WriteMessage(greeting(statusOK), nil)
	if err != nil {
		return session{}, err
	}
	conn.Write(hello) // If this fails, what can still be read says more about why.
	peerVersion, verdict, err := readGreeting(conn)
	switch {
	case err != nil:
		return session{}, err
	case peerVersion != version:
		return session{}, otherVersion(peerVersion)
	case verdict != statusOK:
		return session{}, fmt.Errorf("%w: the node does not accept it; give both ends the same key file", ErrWrongKey)
	}
	var reply [noiseSize]byte
	if _, err := io.ReadFull(conn, reply[:]); err != nil {
		return session{}, interrupted(err)
	}
	_, out, in, err := state.ReadMessage(nil, reply[:])
	if err != nil {
		return session{}, fmt.Errorf("%w: the node could not prove that it holds the key", ErrWrongKey)
	}
	s := session{dialed: true, out: cipher{out}, in: cipher{in}}
	proof, err := s.out.seal(nil, frame{kind: kindPing})
	if err != nil {
		return session{}, err
	}
	if _, err := conn.Write(proof); err != nil {
		return session{}, interrupted(err)
	}
	return s, nil
}

// respond is the listener's half of the handshake.
func respond(conn net.Conn, keys []Key) (session, error) {
	conn.SetDeadline(time.Now().Add(handshakeTimeout))
	defer conn.SetDeadline(time.Time{})
	peerVersion, _, err := readGreeting(conn)
	if err != nil {
		return session{}, err
	}
	if peerVersion != version {
		refuse(conn, statusOtherVersion)
		return session{}, otherVersion(peerVersion)
	}
	var hello [noiseSize]byte
	if _, err := io.ReadFull(conn, hello[:]); err != nil {
		return session{}, interrupted(err)
	}
	for _, key := range keys {
		state, err := newHandshake(key, false)
		if err != nil {
			return session{}, err
		}
		if _, _, _, err := state.ReadMessage(nil, hello[:]); err == nil {
			s, err := challenge(conn, state)
			s.key = key
			return s, err
		}
	}
	refuse(conn, statusWrongKey)
	return session{}, ErrWrongKey
}

// challenge answers a hello and waits for the first frame. A hello can be
// replayed by anyone; only a holder of the key can seal that frame.
func challenge(conn net.Conn, state *noise.HandshakeState) (session, error) {
	reply, in, out, err := state.WriteMessage(greeting(statusOK), nil)
	if err != nil {
		return session{}, err
	}
	if _, err := conn.Write(reply); err != nil {
		return session{}, interrupted(err)
	}
	var proof [overhead]byte
	if _, err := io.ReadFull(conn, proof[:]); err != nil {
		return session{}, interrupted(err)
	}
	s := session{out: cipher{out}, in: cipher{in}}
	if s.in.unseal(nil, proof[:]) != nil {
		return session{}, fmt.Errorf("%w: the dialer could not prove that it holds the key", ErrWrongKey)
	}
	return s, nil
}

// refuse lets the dialer hang up first, since closing on unread bytes would
// reset the connection and could destroy the verdict.
func refuse(conn net.Conn, verdict status) {
	conn.Write(greeting(verdict))
	io.CopyN(io.Discard, conn, 1024)
}
