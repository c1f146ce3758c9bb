// Package wire carries messages of any size on multiplexed streams over an
// authenticated, encrypted link, under credit flow control. It knows bytes,
// not rows. docs/wire.md specifies the protocol.
package wire

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/penstock/penstock/flowctl"
)

// Config is one end's settings.
type Config struct {
	// Keys are the link keys: Dial uses the first, and Listen accepts any.
	Keys []Key
	// Accepts, if set, stands in for Keys at each handshake of a Listener.
	Accepts func() []Key
	// Silence, if set, shortens the time after which a dialer takes a silent peer
	// for lost, to no less than two heartbeats.
	Silence time.Duration
	// Rate limits the bytes that this end sends, framing included. It may be nil.
	Rate *flowctl.Rate
	// Log is told of the connections that a Listener refuses. It may be nil.
	Log *slog.Logger
}

// Class is a stream's priority: Commands are sent ahead of Data.
type Class uint8

const (
	Commands Class = iota
	Data
	classCount
)

// MaxMessage is the size of the largest message on a stream of this class.
func (c Class) MaxMessage() int {
	if c == Commands {
		return 64 << 20
	}
	return 1<<30 + 64<<20
}

// MaxStreams is how many unfinished streams each end of a link may have opened.
const MaxStreams = 1024

const (
	// maxBacklog counts streams that were reset before Accept, too.
	maxBacklog = 4 * MaxStreams
	// maxControl is far more queued frames than a peer that reads can cause.
	maxControl = 1 << 16
	maxReason  = 4096

	handshakeTimeout = 10 * time.Second
	heartbeat        = 5 * time.Second
	// Patience is counted in heartbeats, not read off the clock, so that a
	// process that was itself suspended does not blame its peer.
	patience = 6
)

var (
	// ErrWrongKey is a dial to a node that does not hold the dialer's key.
	ErrWrongKey = errors.New("wrong link key")
	// ErrVersion is a dial to a node that speaks another version of the protocol.
	ErrVersion = errors.New("other protocol version")
	// ErrNotNode is a dial to something that does not answer as a node does.
	ErrNotNode = errors.New("not a Penstock node")
	// ErrClosed is a link, or a listener, that was closed on purpose.
	ErrClosed = errors.New("link closed")
	// ErrLost is a link that was cut, or whose peer froze. Dialling again may help.
	ErrLost = errors.New("link lost")
	// ErrProtocol is a link that one end broke off because of what the other sent.
	ErrProtocol = errors.New("link protocol violation")
)

// ResetError is the error of a stream that either end has Reset.
type ResetError struct{ Reason string }

func (e *ResetError) Error() string { return "stream reset: " + e.Reason }

func violation(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrProtocol, fmt.Sprintf(format, args...))
}
