package wire

import (
	"net"
	"syscall"
)

const (
	tcpNotSentLowat = 25 // TCP_NOTSENT_LOWAT, which package syscall lacks
	// maxUnsent keeps 1 Gbit/s busy while the writer waits 8 ms for a CPU.
	maxUnsent = 1 << 20
)

// limitUnsent caps what waits in the kernel ahead of a command. Unlike a small
// send buffer, it does not limit the bytes in flight. A link works without it.
func limitUnsent(conn *net.TCPConn) {
	if raw, err := conn.SyscallConn(); err == nil {
		raw.Control(func(fd uintptr) {
			syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, tcpNotSentLowat, maxUnsent)
		})
	}
}
