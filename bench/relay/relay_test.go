package relay

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"testing"
	"time"
)

// A busy machine can only make it slower, so only the lower bound is checked.
func TestBytesArriveWholeAndNoSoonerThanTheLinkAllows(t *testing.T) {
	echo, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer echo.Close()
	go func() {
		if conn, err := echo.Accept(); err == nil {
			io.Copy(conn, conn)
			conn.Close()
		}
	}()
	r, err := Listen(echo.Addr().String(), Link{BitsPerSecond: 80e6, RoundTrip: 50 * time.Millisecond})
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	sent, start := make([]byte, 1e6), time.Now()
	rand.NewChaCha8([32]byte{}).Read(sent)
	conn, err := net.Dial("tcp", r.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	go func() {
		conn.Write(sent)
		conn.(*net.TCPConn).CloseWrite()
	}()
	if got, _ := io.ReadAll(conn); !bytes.Equal(got, sent) || time.Since(start) < 200*time.Millisecond {
		t.Errorf("%d bytes came back after %v", len(got), time.Since(start))
	}
}
