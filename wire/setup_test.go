package wire

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"net"
	"strings"
	"testing"

	"github.com/penstock/penstock/flowctl"
)

var testConfig = Config{Keys: []Key{{1, 2, 3}}}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want %q with %q", err, kind, text)
	}
}

func inBackground(work func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- work() }()
	return result
}

func pattern(seed byte, size int) []byte {
	message := make([]byte, size)
	rand.NewChaCha8([32]byte{seed}).Read(message)
	return message
}

// closeAtEnd closes links after the test, and checks that no buffer has leaked.
func closeAtEnd(t testing.TB, links ...*Link) {
	before := flowctl.Outstanding()
	t.Cleanup(func() {
		for _, link := range links {
			link.Close()
			<-link.released
		}
		if leaked := flowctl.Outstanding() - before; leaked != 0 {
			t.Errorf("%d buffers leaked", leaked)
		}
	})
}

func listen(t testing.TB, config Config) *Listener {
	listener, err := Listen("127.0.0.1:0", config)
	must(t, err)
	t.Cleanup(func() { must(t, listener.Close()) })
	return listener
}

func socketPair(t testing.TB) (near, far *Link) {
	listener := listen(t, testConfig)
	near, err := Dial(t.Context(), listener.Addr().String(), testConfig)
	must(t, err)
	far, err = listener.Accept(t.Context())
	must(t, err)
	closeAtEnd(t, near, far)
	return near, far
}

func pipePair(t testing.TB) (near, far *Link) { return pacedPair(t, nil) }

func pacedPair(t testing.TB, rate *flowctl.Rate) (near, far *Link) {
	near, far, err := Pipe(Config{Keys: testConfig.Keys, Rate: rate}, testConfig)
	must(t, err)
	closeAtEnd(t, near, far)
	return near, far
}

func tcpPair(t testing.TB) (near, far net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	near, err = net.Dial("tcp", listener.Addr().String())
	must(t, err)
	t.Cleanup(func() { near.Close() })
	far, err = listener.Accept()
	must(t, err)
	t.Cleanup(func() { far.Close() })
	return near, far
}

func streamPair(t testing.TB, near, far *Link, class Class) (opened, accepted *Stream) {
	opened, err := near.Open(class)
	must(t, err)
	accepted, err = far.Accept(t.Context())
	must(t, err)
	return opened, accepted
}

func wantMessage(t testing.TB, s *Stream, want []byte) {
	t.Helper()
	got, err := s.Recv(t.Context())
	must(t, err)
	defer flowctl.Put(got)
	if !bytes.Equal(got.B, want) {
		t.Fatalf("a message of %d bytes differs from the %d sent", len(got.B), len(want))
	}
}
