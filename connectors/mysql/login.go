package mysql

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"net"

	"github.com/go-mysql-org/go-mysql/client"
	protocol "github.com/go-mysql-org/go-mysql/mysql"
)

const (
	// MariaDB's own capabilities lie in bytes that MySQL leaves empty.
	mariadbBulkCapability = 1 << 2
	mariadbCapabilitiesAt = headerBytes + 28 // in the client's first packet
)

var errNotMySQL = errors.New("it does not answer as MySQL or MariaDB; check the host and port")

// greeting is what a server says it can do.
type greeting struct {
	tls, bulk bool
	session   uint32
}

func parseGreeting(payload []byte) (greeting, error) {
	if len(payload) > 0 && payload[0] == protocol.ERR_HEADER {
		return greeting{}, parseError(payload)
	}
	_, rest, _ := bytes.Cut(payload, []byte{0}) // the version
	if len(rest) < 31 || payload[0] != protocol.ClassicProtocolVersion {
		return greeting{}, errNotMySQL
	}
	capabilities := uint32(le.Uint16(rest[13:]))
	return greeting{
		tls:  capabilities&protocol.CLIENT_SSL != 0,
		bulk: capabilities&protocol.CLIENT_LONG_PASSWORD == 0 && rest[27]&mariadbBulkCapability != 0,
	}, nil
}

// loginConn lets the greeting be seen before the library reads it, and asks for
// array binding, which the library has no option for.
type loginConn struct {
	net.Conn
	in         *bufio.Reader
	askForBulk bool
}

func (l *loginConn) Read(p []byte) (int, error) { return l.in.Read(p) }

func (l *loginConn) Write(p []byte) (int, error) {
	if l.askForBulk {
		l.askForBulk, p = false, bytes.Clone(p)
		p[mariadbCapabilitiesAt] |= mariadbBulkCapability
	}
	return l.Conn.Write(p)
}

func (l *loginConn) greeting() (greeting, error) {
	header, err := l.in.Peek(headerBytes)
	if err != nil {
		return greeting{}, err
	}
	size := headerBytes + int(le.Uint32(header)) // its sequence number is 0
	if size < 0 || size > l.in.Size() {
		return greeting{}, errNotMySQL
	}
	packet, err := l.in.Peek(size)
	if err != nil {
		return greeting{}, err
	}
	return parseGreeting(packet[headerBytes:])
}

// logIn returns the stream on which commands go, which may be encrypted.
func (a *address) logIn(ctx context.Context, socket net.Conn) (stream net.Conn, offered greeting, err error) {
	login := &loginConn{Conn: socket, in: bufio.NewReaderSize(socket, 1024)}
	if offered, err = login.greeting(); err != nil {
		return nil, offered, err
	}
	if a.tls != nil && !a.tlsOptional && !offered.tls {
		return nil, offered, errors.New("the server has no TLS, which ssl-mode asks for")
	}
	login.askForBulk = offered.bulk
	defer func() {
		if recover() != nil { // the library indexes the server's packets unchecked
			err = errNotMySQL
		}
	}()
	dial := func(context.Context, string, string) (net.Conn, error) { return login, nil }
	session, err := client.ConnectWithDialer(ctx, a.network, a.host, a.user, a.password, a.database, dial, func(c *client.Conn) error {
		if offered.tls {
			c.SetTLSConfig(a.tls)
		}
		if offered.bulk {
			c.UnsetCapability(protocol.CLIENT_LONG_PASSWORD) // to MariaDB, "I am MySQL's client"
		}
		c.UnsetCapability(protocol.CLIENT_QUERY_ATTRIBUTES | protocol.CLIENT_DEPRECATE_EOF)
		return errors.Join(c.SetCapability(protocol.CLIENT_LOCAL_FILES), c.SetCollation("utf8mb4_general_ci"))
	})
	if refusal, ok := errors.AsType[*protocol.MyError](err); ok {
		return nil, offered, &serverError{code: refusal.Code, message: refusal.Message}
	} else if err != nil {
		return nil, offered, err
	}
	offered.session = session.GetConnectionID()
	return session.Conn.Conn, offered, nil
}
