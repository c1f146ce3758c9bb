package node

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"time"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/connectors/remote"
	"github.com/penstock/penstock/engine"
	"github.com/penstock/penstock/flowctl"
	"github.com/penstock/penstock/wire"
)

// A caller that has logged in must say what it wants within this time.
const requestTimeout = 30 * time.Second

// session is the request of one caller.
type session struct {
	*Node
	link           *wire.Link
	commands, data *wire.Stream
	log            *slog.Logger
	// life is the node's. The session's own context ends with stop.
	life context.Context
	stop context.CancelCauseFunc
	// more has the commands that follow the request.
	more chan remote.Request
	// after, if set, is what is left to do once the link is closed.
	after func()
}

// errCutOff stops a session whose caller may come back for what it leaves.
var errCutOff = connectors.Transient(connectors.ErrStopped)

// ServeLink serves the session of one link, and closes it.
func (n *Node) ServeLink(ctx context.Context, link *wire.Link) {
	s := &session{Node: n, link: link, life: ctx, log: n.config.Log.With("caller", link.RemoteAddr()), more: make(chan remote.Request, 1)}
	if request, err := s.accept(ctx); err != nil {
		s.log.Warn("no request", "error", err)
	} else {
		s.serve(request)
	}
	if link.Close(); s.after != nil {
		s.after()
	}
}

func (s *session) accept(ctx context.Context) (request remote.Request, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if s.commands, err = s.link.Accept(ctx); err != nil {
		return request, err
	}
	if s.data, err = s.link.Accept(ctx); err != nil {
		return request, err
	}
	if s.commands.Class() != wire.Commands || s.data.Class() != wire.Data {
		return request, errors.New("the caller did not open a command stream and then a data stream")
	}
	s.commands.SetWindow(remote.CommandWindow)
	return remote.Hear[remote.Request](ctx, s.commands)
}

func (s *session) serve(request remote.Request) {
	var ctx context.Context
	ctx, s.stop = context.WithCancelCause(s.life)
	defer s.stop(nil)
	go s.listen(ctx)
	start, ended := time.Now(), s.metrics.begin(s.link)
	kind, last, err := s.dispatch(ctx, request)
	if s.life.Err() != nil {
		err = errShuttingDown
	} else if ctx.Err() != nil && err != nil {
		err = context.Cause(ctx)
	}
	last.Last, last.Failure = true, connectors.AsFailure(err)
	ended(kind, err)
	s.say(last)
	sent, received := s.link.Traffic()
	log := s.log.With("seconds", time.Since(start).Round(time.Millisecond).Seconds(), "link_bytes", sent+received)
	if err != nil && !errors.Is(err, connectors.ErrGuessedWrong) { // after which the caller reads again
		log.Warn("session failed", "error", err, "link", s.link.Err())
	} else if kind != "chore" {
		log.Info("session ended")
	}
	// Rows may still be on their way to the caller, who hangs up when it has them.
	if s.after == nil || !errors.Is(err, connectors.ErrTransient) {
		select {
		case <-s.link.Done():
		case <-s.life.Done():
		}
	}
}

// listen stops the session when the caller closes its side, or is cut off.
func (s *session) listen(ctx context.Context) {
	for {
		request, err := remote.Hear[remote.Request](ctx, s.commands)
		if err == io.EOF {
			s.stop(connectors.ErrStopped)
			return
		} else if err != nil || request.Suspend {
			s.stop(errCutOff)
			return
		}
		select {
		case s.more <- request:
		default:
			s.stop(errors.New("the caller sent a command out of turn"))
			return
		}
	}
}

func (s *session) dispatch(ctx context.Context, request remote.Request) (kind string, last remote.Reply, err error) {
	switch {
	case request.Read != nil:
		return "read", last, s.read(ctx, request.Read)
	case request.Write != nil && request.Write.Plan.Chore != "":
		last, err = s.write(ctx, request.Write, s.least)
		return "chore", last, err
	case request.Write != nil:
		memory := s.share()
		release, err := s.reserve(ctx, memory, true)
		if err == nil {
			defer release()
			last, err = s.write(ctx, request.Write, memory)
		}
		return "write", last, err
	case request.Run != nil:
		last, err = s.run(ctx, request.Run)
		return "run", last, err
	case request.Echo > 0:
		return "echo", last, s.echo(ctx, request.Echo)
	}
	return "unknown", last, errors.New("the node does not know this request; check that both ends run the same version of penstock")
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

// echo lets the caller time round trips.
func (s *session) echo(ctx context.Context, messages int) error {
	s.say(remote.Reply{})
	for range messages {
		message, err := s.data.Recv(ctx)
		if err != nil {
			return err
		}
		flowctl.Put(message)
		if err := s.data.Send(ctx, nil); err != nil {
			return err
		}
	}
	return nil
}
