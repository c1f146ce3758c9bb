package wire

import (
	"context"
	"errors"
	"fmt"
	"net"
	"syscall"
)

// Dial links to the node at address, a host and a port. ctx bounds only the
// dialling. The caller must Close the link, however it ends.
func Dial(ctx context.Context, address string, config Config) (*Link, error) {
	link, err := dial(ctx, address, config)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return nil, fmt.Errorf("link to %s: %w; is `penstock node` listening there?", address, syscall.ECONNREFUSED)
	}
	if err != nil {
		return nil, fmt.Errorf("link to %s: %w", address, err)
	}
	return link, nil
}

func dial(ctx context.Context, address string, config Config) (*Link, error) {
	if err := checkKeys(config.Keys); err != nil {
		return nil, err
	}
	dialer := net.Dialer{Timeout: handshakeTimeout}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	session, err := initiate(conn, config.Keys[0])
	if !stop() {
		err = context.Cause(ctx)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	if config.Silence > 0 {
		session.hasty = patience - min(max(int(config.Silence/heartbeat), 2), patience)
	}
	return startOnSocket(conn.(*net.TCPConn), session, config.Rate)
}
