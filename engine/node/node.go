// Package node is the daemon that stands beside databases and folders, holds
// their credentials, and serves them by name to callers that have its key.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/connectors/remote"
	"github.com/penstock/penstock/engine"
	"github.com/penstock/penstock/flowctl"
	"github.com/penstock/penstock/wire"
)

const (
	// Further callers wait until one of these has ended.
	mostSessions = 1024
	// A caller that has logged in must say what it wants within this time.
	requestTimeout = 30 * time.Second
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
	// Memory is the budget of all sessions together.
	Memory int64
	Log    *slog.Logger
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
}

// New returns a node.
func New(config Config) *Node {
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	memory := cmp.Or(config.Memory, engine.DefaultMemory)
	least := min(engine.LeastMemory, memory/2)
	return &Node{
		config: config, engine: engine.Engine{Drivers: config.Drivers},
		memory: flowctl.NewBudget(memory), reading: flowctl.NewBudget(memory - least), least: least,
	}
}

// Serve serves a listener's links until ctx ends, and then stops their
// sessions, whose targets stay as they were.
func (n *Node) Serve(ctx context.Context, listener *wire.Listener) error {
	var sessions errgroup.Group
	sessions.SetLimit(mostSessions)
	defer sessions.Wait()
	for {
		link, err := listener.Accept(ctx)
		if ctx.Err() != nil && err != nil {
			return nil
		} else if err != nil {
			return err
		}
		sessions.Go(func() error {
			n.ServeLink(ctx, link)
			return nil
		})
	}
}

// session is one request of one caller.
type session struct {
	*Node
	commands, data *wire.Stream
	log            *slog.Logger
	memory         int64
}

var errShuttingDown = errors.New("the node is shutting down")

// ServeLink serves the session of one link, and closes it.
func (n *Node) ServeLink(ctx context.Context, link *wire.Link) {
	defer link.Close()
	s := &session{Node: n, log: n.config.Log.With("caller", link.RemoteAddr())}
	request, err := s.accept(ctx, link)
	if err != nil {
		s.log.Warn("no request", "error", err)
		return
	}
	working, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		// The caller has nothing more to say, but to stop by closing its side.
		remote.Hear[remote.Request](working, s.commands)
		stop()
	}()
	start := time.Now()
	last, err := s.serve(working, request)
	if ctx.Err() != nil {
		err = errShuttingDown
	} else if working.Err() != nil && err != nil {
		err = connectors.ErrStopped
	}
	last.Last, last.Failure = true, connectors.AsFailure(err)
	s.say(last)
	sent, received := link.Traffic()
	s.log = s.log.With("seconds", time.Since(start).Round(time.Millisecond).Seconds(), "link_bytes", sent+received)
	if err != nil && !errors.Is(err, connectors.ErrGuessedWrong) { // after which the caller reads again
		s.log.Warn("session failed", "error", err)
	} else {
		s.log.Info("session ended")
	}
	// Rows may still be on their way to the caller, who hangs up when it has them.
	select {
	case <-link.Done():
	case <-ctx.Done():
	}
}

func (s *session) accept(ctx context.Context, link *wire.Link) (request remote.Request, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if s.commands, err = link.Accept(ctx); err != nil {
		return request, err
	}
	if s.data, err = link.Accept(ctx); err != nil {
		return request, err
	}
	if s.commands.Class() != wire.Commands || s.data.Class() != wire.Data {
		return request, errors.New("the caller did not open a command stream and then a data stream")
	}
	s.commands.SetWindow(remote.CommandWindow)
	return remote.Hear[remote.Request](ctx, s.commands)
}

func (s *session) serve(ctx context.Context, request remote.Request) (last remote.Reply, err error) {
	waiting, cancel := context.WithTimeout(ctx, memoryTimeout)
	defer cancel()
	budgets := []*flowctl.Budget{s.reading, s.Node.memory}
	if request.Write != nil {
		budgets = budgets[1:]
	}
	s.memory = max(s.Node.memory.Free()/2, s.least)
	for _, budget := range budgets {
		if budget.Free() < s.memory {
			s.log.Info("waiting for other copies to free memory; more --memory would let more run at once")
		}
		if budget.Acquire(waiting, s.memory) != nil {
			return last, fmt.Errorf("the node had no memory free for %v; try later, or start it with more --memory", memoryTimeout)
		}
		defer budget.Release(s.memory)
	}
	switch {
	case request.Read != nil:
		return s.read(ctx, request.Read)
	case request.Write != nil:
		return s.write(ctx, request.Write)
	case request.Run != nil:
		return s.run(ctx, request.Run)
	case request.Echo > 0:
		return last, s.echo(ctx, request.Echo)
	}
	return last, errors.New("the node does not know this request; check that both ends run the same version of penstock")
}

// say sends a reply. If the link is gone, the session hears of that anyway.
func (s *session) say(reply remote.Reply) {
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	remote.Say(ctx, s.commands, reply)
}

// sayWhile sends progress at intervals for as long as work runs.
func (s *session) sayWhile(tables int, progress func() remote.Reply, work func() error) error {
	done := make(chan error)
	go func() { done <- work() }()
	for {
		select {
		case err := <-done:
			return err
		case <-time.After(engine.WatchInterval(tables)):
			s.say(progress())
		}
	}
}
