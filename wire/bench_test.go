package wire

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/penstock/penstock/flowctl"
)

// BenchmarkLoopback sends the same messages down one stream of a link and down
// one crypto/tls connection.
func BenchmarkLoopback(b *testing.B) {
	for _, size := range []int{64 << 10, 256 << 10, 1 << 20} {
		b.Run(fmt.Sprintf("%dKiB/wire", size>>10), func(b *testing.B) { benchmarkLink(b, size) })
		b.Run(fmt.Sprintf("%dKiB/tls", size>>10), func(b *testing.B) { benchmarkTLS(b, size) })
	}
}

func benchmarkLink(b *testing.B, size int) {
	near, far := socketPair(b)
	out, in := streamPair(b, near, far, Data)
	in.SetWindow(8 << 20)
	measure(b, size, func(message []byte) error { return out.Send(b.Context(), message) }, func() error {
		message, err := in.Recv(b.Context())
		if err == nil {
			flowctl.Put(message)
		}
		return err
	})
}

func benchmarkTLS(b *testing.B, size int) {
	public, private, err := ed25519.GenerateKey(nil)
	must(b, err)
	template := &x509.Certificate{DNSNames: []string{"bench"}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(b, err)
	certificate, err := x509.ParseCertificate(der)
	must(b, err)
	roots := x509.NewCertPool()
	roots.AddCert(certificate)
	near, far := tcpPair(b)
	out := tls.Client(near, &tls.Config{RootCAs: roots, ServerName: "bench"})
	in := tls.Server(far, &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}})
	received := make([]byte, size)
	measure(b, size, func(message []byte) error {
		_, err := out.Write(message)
		return err
	}, func() error {
		_, err := io.ReadFull(in, received)
		return err
	})
}

func measure(b *testing.B, size int, send func([]byte) error, receive func() error) {
	message := pattern(1, size)
	b.SetBytes(int64(size))
	b.ReportAllocs()
	b.ResetTimer()
	sent := inBackground(func() (err error) {
		for i := 0; i < b.N && err == nil; i++ {
			err = send(message)
		}
		return err
	})
	for range b.N {
		must(b, receive())
	}
	must(b, <-sent)
}
