//go:build !linux

package wire

import "net"

// limitUnsent leaves the cap to the size of the kernel's send buffer.
func limitUnsent(*net.TCPConn) {}
