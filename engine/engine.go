// Package engine runs one copy: it chooses the tables, reads them once, fans
// their batches out to the targets, and publishes those whose counts reconcile.
package engine

import (
	"context"
	"io"
	"math/bits"
	"runtime"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/connectors/remote"
	"github.com/penstock/penstock/flowctl"
	"github.com/penstock/penstock/wire"
)

const (
	// DefaultMemory and LeastMemory are values of Engine.Memory.
	DefaultMemory = 256 << 20
	LeastMemory   = 16 << 20
)

// Engine is what copies can reach and use. Only Drivers is required.
type Engine struct {
	Drivers connectors.Drivers
	// Memory is the budget of one copy's buffers.
	Memory int64
	// Keys open links to nodes.
	Keys   []wire.Key
	Stdin  io.Reader
	Stdout io.Writer
	// Rejects may be nil, and then they are only counted.
	Rejects Rejects
	// Resolve stands in for connectors.ParseEndpoint, and Dial for wire.Dial.
	Resolve func(text string, isTarget bool) (connectors.Endpoint, error)
	Dial    func(ctx context.Context, address string, config wire.Config) (*wire.Link, error)
}

func (e *Engine) resolve(text string, isTarget bool) (connectors.Endpoint, error) {
	if e.Resolve != nil {
		return e.Resolve(text, isTarget)
	}
	return connectors.ParseEndpoint(text)
}

// Client returns a client for the links of one job.
func (e *Engine) Client(job *Job) *remote.Client {
	client := &remote.Client{Keys: e.Keys, Compress: job.Compress, Rate: job.Rate, Silence: job.stall(), Dial: e.Dial}
	if client.Dial == nil {
		client.Dial = wire.Dial
	}
	return client
}

// NewRoom divides memory among the batches and the endpoints of one copy.
func NewRoom(memory int64, endpoints int, overLink bool) connectors.Room {
	batchBytes := int64(1 << 20)
	if overLink {
		batchBytes = 4 << 20 // larger batches pack better
	}
	batches := memory / 2
	batchBytes = min(batchBytes, 1<<(bits.Len64(uint64(batches/16))-1))
	// A longer queue than this only pushes batches out of the caches.
	batches = min(batches, batchBytes*int64(max(32, 8*runtime.GOMAXPROCS(0))))
	return connectors.Room{
		Batches: flowctl.NewBudget(batches), BatchBytes: int(batchBytes), Endpoint: (memory - batches) / int64(endpoints),
	}
}
