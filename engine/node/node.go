// Package node is the daemon that stands beside databases and folders, holds
// their credentials, and serves them by name to callers that have its key.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/engine"
	"github.com/penstock/penstock/flowctl"
	"github.com/penstock/penstock/wire"
)

const (
	// Further callers are hung up on, and so try again.
	mostSessions = 1024
	// A session waits this long for its share of the memory.
	memoryTimeout = 5 * time.Minute
)

// Config is what a node serves, and with what.
type Config struct {
	Drivers connectors.Drivers
	Exposed []Exposed
	// Peers are the nodes that it may dial, as HOST:PORT.
	Peers []string
	// Link is used for the links to peers.
	Link wire.Config
	// Keys, if set, limits some keys to some names, and stands in for those of Link.
	Keys *KeyFile
	// Memory is the budget of all sessions together.
	Memory int64
	// Drain is how long sessions may go on once the node is told to stop.
	Drain time.Duration
	Log   *slog.Logger
}

// Node serves sessions, each on a link of its own.
type Node struct {
	config Config
	engine engine.Engine
	memory *flowctl.Budget
	// reading is the most of it that sessions may hold which can be waiting for
	// a write on this very node. A write can always get the rest.
	reading *flowctl.Budget
	least   int64
	metrics *metrics
	// draining is closed when the node takes no more callers.
	draining chan struct{}

	mu        sync.Mutex
	snapshots map[string]*snapshot
	runs      map[string]*running
}

// New returns a node.
func New(config Config) *Node {
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	memory := cmp.Or(config.Memory, engine.DefaultMemory)
	least := min(engine.LeastMemory, memory/2)
	n := &Node{
		config: config, engine: engine.Engine{Drivers: config.Drivers},
		memory: flowctl.NewBudget(memory), reading: flowctl.NewBudget(memory - least), least: least,
		draining: make(chan struct{}), snapshots: map[string]*snapshot{}, runs: map[string]*running{},
	}
	n.metrics = newMetrics(n.memory)
	return n
}

var errShuttingDown = connectors.Transient(errors.New("the node is shutting down"))

// Serve serves a listener's links until ctx ends. It then closes the listener,
// and stops the sessions that outlast Config.Drain, whose targets stay as they were.
func (n *Node) Serve(ctx context.Context, listener *wire.Listener) error {
	serving, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	defer stop(nil)
	sessions := semaphore.NewWeighted(mostSessions)
	link, err := listener.Accept(ctx)
	for ; err == nil; link, err = listener.Accept(ctx) {
		if !sessions.TryAcquire(1) {
			n.config.Log.Warn("refused a caller", "caller", link.RemoteAddr(), "error", "there are too many sessions")
			link.Close()
			continue
		}
		go func(link *wire.Link) {
			defer sessions.Release(1)
			n.ServeLink(serving, link)
		}(link)
	}
	listener.Close()
	close(n.draining)
	if !sessions.TryAcquire(mostSessions) {
		n.config.Log.Info("draining", "seconds", n.config.Drain.Seconds())
		defer time.AfterFunc(n.config.Drain, func() { stop(errShuttingDown) }).Stop()
		sessions.Acquire(context.Background(), mostSessions)
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// share is the memory for a session that starts now.
func (n *Node) share() int64 { return max(n.memory.Free()/2, n.least) }

// reserve waits for that much of the node's memory.
func (s *session) reserve(ctx context.Context, bytes int64, writing bool) (release func(), err error) {
	waiting, cancel := context.WithTimeout(ctx, memoryTimeout)
	defer cancel()
	budgets := []*flowctl.Budget{s.reading, s.memory}
	if writing {
		budgets = budgets[1:]
	}
	held := 0
	release = sync.OnceFunc(func() {
		for _, budget := range budgets[:held] {
			budget.Release(bytes)
		}
	})
	for _, budget := range budgets {
		if budget.Free() < bytes {
			s.log.Info("waiting for other copies to free memory; more --memory would let more run at once")
		}
		if budget.Acquire(waiting, bytes) != nil {
			release()
			return nil, connectors.Transient(fmt.Errorf("the node had no memory free for %v; try later, or start it with more --memory", memoryTimeout))
		}
		held++
	}
	return release, nil
}
