package wire

import (
	"bytes"
	"context"
	"io"
	"net"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

// dialImpostor dials a server that reads the hello, sends answer and hangs up.
func dialImpostor(t *testing.T, answer []byte) error {
	server, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer server.Close()
	served := inBackground(func() error {
		conn, err := server.Accept()
		if err != nil {
			return err
		}
		defer conn.Close()
		io.CopyN(io.Discard, conn, int64(greetingSize+noiseSize))
		_, err = conn.Write(answer)
		return err
	})
	_, err = Dial(t.Context(), server.Addr().String(), testConfig)
	must(t, <-served)
	return err
}

func connectTo(t *testing.T, listener *Listener) net.Conn {
	conn, err := net.Dial("tcp", listener.Addr().String())
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func TestDialTellsWhatAnswered(t *testing.T) {
	wantError(t, dialImpostor(t, []byte("HTTP/1.1 400 Bad Request\r\n")), ErrNotNode, "another protocol")
	wantError(t, dialImpostor(t, []byte("PENSTOCK\x02\x02\r\n")), ErrVersion, "version 2")
	forged := append(greeting(statusOK), pattern(1, noiseSize)...)
	wantError(t, dialImpostor(t, forged), ErrWrongKey, "could not prove")
	for cut := range len(forged) {
		want := ErrLost
		if cut < greetingSize {
			want = ErrNotNode
		}
		wantError(t, dialImpostor(t, forged[:cut]), want, "")
	}
}

func TestDialRefused(t *testing.T) {
	// The port of a connected socket of ours has no listener, and cannot gain one.
	conn, _ := tcpPair(t)
	_, err := Dial(t.Context(), conn.LocalAddr().String(), testConfig)
	wantError(t, err, syscall.ECONNREFUSED, "penstock node")
}

func TestDialEndsWithItsContext(t *testing.T) {
	mute, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer mute.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err = Dial(ctx, mute.Addr().String(), testConfig)
	wantError(t, err, context.DeadlineExceeded, "")
}

func TestAddressInUse(t *testing.T) {
	_, err := Listen(listen(t, testConfig).Addr().String(), testConfig)
	wantError(t, err, syscall.EADDRINUSE, "another port")
}

func TestOnlyHeldKeysAreAccepted(t *testing.T) {
	first, second, other := NewKey(), NewKey(), NewKey()
	held := Config{Keys: []Key{first, second}}
	listener := listen(t, held)
	_, err := Dial(t.Context(), listener.Addr().String(), Config{Keys: []Key{other, first}})
	wantError(t, err, ErrWrongKey, "same key file")
	_, _, err = Pipe(Config{Keys: []Key{other}}, held)
	wantError(t, err, ErrWrongKey, "same key file")

	near, err := Dial(t.Context(), listener.Addr().String(), Config{Keys: []Key{second}})
	must(t, err)
	far, err := listener.Accept(t.Context())
	must(t, err)
	closeAtEnd(t, near, far)
	must(t, listener.Close())
	_, err = listener.Accept(t.Context())
	wantError(t, err, ErrClosed, "")
	streamPair(t, near, far, Commands) // The link outlives its listener.

	if _, err := Listen("127.0.0.1:0", Config{}); err == nil {
		t.Fatal("listened without a key")
	}
}

func TestListenerStatesItsVersion(t *testing.T) {
	conn := connectTo(t, listen(t, testConfig))
	_, err := conn.Write([]byte("PENSTOCK\x09\x00\r\nand the hello of a later version"))
	must(t, err)
	got, verdict, err := readGreeting(conn)
	if got != version || verdict != statusOtherVersion || err != nil {
		t.Fatalf("got version %d, status %d, %v", got, verdict, err)
	}
}

type recordingConn struct {
	net.Conn
	written bytes.Buffer
}

func (c *recordingConn) Write(b []byte) (int, error) {
	c.written.Write(b)
	return c.Conn.Write(b)
}

func TestReplayedHandshakeIsRefused(t *testing.T) {
	answer := func(conn net.Conn) <-chan error {
		return inBackground(func() error {
			_, err := respond(conn, testConfig.Keys)
			return err
		})
	}
	near, far := tcpPair(t)
	recorder, answered := &recordingConn{Conn: near}, answer(far)
	_, err := initiate(recorder, testConfig.Keys[0])
	must(t, err)
	must(t, <-answered)

	near, far = tcpPair(t)
	_, err = near.Write(recorder.written.Bytes())
	must(t, err)
	wantError(t, <-answer(far), ErrWrongKey, "could not prove")
}

func TestHandshakeTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		conn, _ := net.Pipe()
		_, err := initiate(conn, testConfig.Keys[0])
		wantError(t, err, ErrNotNode, "no greeting")
		_, err = respond(conn, testConfig.Keys)
		wantError(t, err, ErrNotNode, "no greeting")
		if took := time.Since(start); took != 2*handshakeTimeout {
			t.Fatalf("two handshakes gave up after %v", took)
		}
	})
}

func TestIdleStrangersCannotLockOutADialer(t *testing.T) {
	listener := listen(t, testConfig)
	oldest := connectTo(t, listener)
	for range maxStrangers {
		connectTo(t, listener)
	}
	near, err := Dial(t.Context(), listener.Addr().String(), testConfig)
	must(t, err)
	far, err := listener.Accept(t.Context())
	must(t, err)
	closeAtEnd(t, near, far)
	_, err = oldest.Read(make([]byte, 1))
	wantError(t, err, io.EOF, "")
	listener.mu.Lock()
	defer listener.mu.Unlock()
	if n := len(listener.strangers); n != maxStrangers-1 {
		t.Fatalf("%d strangers are held", n)
	}
}
