// Package testproxy stands between a test's client and its server on loopback,
// so that the test can watch, cut or freeze their connections.
package testproxy

import (
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
)

// Proxy forwards connections to one address.
type Proxy struct {
	// Address is where it listens.
	Address string
	watch   atomic.Pointer[Watcher]

	mu    sync.Mutex
	to    string
	pairs map[*Pair]bool
}

// Watcher sees bytes before they are passed on, and may hold them up.
type Watcher func(on *Pair, toServer bool, data []byte)

// Pair is a client's connection and the server's.
type Pair struct {
	client, server net.Conn
	frozen         atomic.Bool
}

// Cut closes both.
func (p *Pair) Cut() {
	p.client.Close()
	p.server.Close()
}

// Freeze passes on nothing more, not even that one side has closed.
func (p *Pair) Freeze() { p.frozen.Store(true) }

// New starts a proxy that lasts as long as the test.
func New(t testing.TB, to string) *Proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{Address: listener.Addr().String(), to: to, pairs: map[*Pair]bool{}}
	t.Cleanup(func() {
		listener.Close()
		p.Each((*Pair).Cut)
	})
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go p.forward(client)
		}
	}()
	return p
}

// Before starts a proxy for the server of a URL, and returns the URL that leads through it, without TLS.
func Before(t testing.TB, server string) (*Proxy, string) {
	u, err := url.Parse(server)
	if err != nil {
		t.Fatal(err)
	}
	p := New(t, u.Host)
	u.Host, u.RawQuery = p.Address, map[string]string{"postgres": "sslmode=disable", "mysql": "ssl-mode=DISABLED"}[u.Scheme]
	return p, u.String()
}

// Lead has new connections go to another address.
func (p *Proxy) Lead(to string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.to = to
}

// Watch replaces the watcher, which may be nil.
func (p *Proxy) Watch(w Watcher) { p.watch.Store(&w) }

// Each calls do for each open connection.
func (p *Proxy) Each(do func(*Pair)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for pair := range p.pairs {
		do(pair)
	}
}

func (p *Proxy) forward(client net.Conn) {
	p.mu.Lock()
	server, err := net.Dial("tcp", p.to)
	pair := &Pair{client: client, server: server}
	if err == nil {
		p.pairs[pair] = true
	}
	if p.mu.Unlock(); err != nil {
		client.Close()
		return
	}
	go p.carry(pair, server, client)
	p.carry(pair, client, server)
}

func (p *Proxy) carry(pair *Pair, from, to net.Conn) {
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		if w := p.watch.Load(); w != nil && *w != nil && n > 0 && !pair.frozen.Load() {
			(*w)(pair, from == pair.client, buffer[:n])
		}
		if pair.frozen.Load() {
			return
		} else if _, failed := to.Write(buffer[:n]); err != nil || failed != nil {
			break
		}
	}
	pair.Cut()
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.pairs, pair)
}
