package node

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/connectors/remote"
	"github.com/penstock/penstock/engine"
	"github.com/penstock/penstock/flowctl"
	"github.com/penstock/penstock/wire"
)

// mostTargets bounds what one session may open.
const mostTargets = 64

// read streams a source to the caller.
func (s *session) read(ctx context.Context, request *remote.Read) (last remote.Reply, err error) {
	s.log = s.log.With("read", request.From.Name)
	at, err := s.endpoint(request.From, false)
	if err != nil {
		return last, err
	}
	room := engine.NewRoom(s.memory, 2, true)
	room.BatchBytes = min(room.BatchBytes, max(request.BatchBytes, 64<<10))
	feed, err := s.engine.OpenFeed(ctx, at, request.Selection, room)
	if err != nil {
		return last, err
	}
	contents := feed.Contents()
	s.say(remote.Reply{Contents: &contents})
	pacing := remote.Pacing{Compress: request.Compress, Rate: flowctl.NewRate(request.Rate), Waits: new(atomic.Pointer[remote.Waits])}
	pacing.Waits.Store(&remote.Waits{})
	progress := func() remote.Reply { return remote.Reply{Waits: *pacing.Waits.Load()} }
	var sendErr error
	err = s.sayWhile(0, progress, func() error {
		return engine.Pump(ctx, engine.StreamAndClose(feed), func(ctx context.Context, in *connectors.Queue) {
			sendErr = remote.Send(ctx, s.data, in, room, pacing)
		})
	})
	if err == nil {
		err = sendErr
	}
	if err != nil {
		s.data.Reset("the source failed")
	}
	return progress(), err
}

// write loads the caller's rows into targets.
func (s *session) write(ctx context.Context, request *remote.Write) (last remote.Reply, err error) {
	if err := engine.CheckPlan(request.Plan); err != nil {
		return last, err
	}
	if len(request.To) == 0 || len(request.To) > mostTargets {
		return last, connectors.Usagef("a copy can have 1 to %d targets behind one node", mostTargets)
	}
	// A long link needs its share for credit, however many targets there are.
	linkRoom, fanout := engine.NewRoom(s.memory, 2, true), &engine.Fanout{}
	room := linkRoom
	room.Endpoint /= int64(len(request.To))
	fanout.Reject = func(target int, reject connectors.Reject) error {
		if target < 0 {
			return nil // the caller has it
		}
		return rejects{ctx, s}.say(remote.Reject{Target: target, Row: &reject})
	}
	targets, refusals := make([]connectors.Endpoint, len(request.To)), make([]error, len(request.To))
	for i, place := range request.To {
		targets[i], refusals[i] = s.endpoint(place, true)
	}
	for i, at := range targets {
		if refusals[i] != nil {
			fanout.Sinks = append(fanout.Sinks, refused{refusals[i]})
		} else {
			fanout.Sinks = append(fanout.Sinks, s.engine.NewSink(at, room, s.engine.HostCost(connectors.Endpoint{}, targets)))
		}
	}
	progress := func() remote.Reply { return remote.Reply{Statuses: fanout.Status()} }
	if fanout.Prepare(ctx, request.Plan) {
		s.say(progress())
		err = s.sayWhile(len(request.Plan.Tables), progress, func() error {
			return fanout.Load(ctx, func(ctx context.Context, out *connectors.Queue) error {
				return remote.Receive(ctx, s.data, request.Plan.Tables, linkRoom, out)
			})
		})
	}
	fanout.Close()
	last = progress()
	for i, status := range last.Statuses {
		if log := s.log.With("write", request.To[i].Name, "tables", len(request.Plan.Tables)); status.Published {
			log.Info("published")
		} else if status.Failure == nil {
			log.Info("tried")
		} else {
			log.Warn("not published", "error", status.Failure)
		}
	}
	return last, err
}

// rejects sends rows that were set aside to the caller, who keeps them.
type rejects struct {
	ctx context.Context
	*session
}

func (r rejects) say(reject remote.Reject) error {
	if err := remote.Say(r.ctx, r.commands, remote.Reply{Reject: &reject}); err != nil {
		return fmt.Errorf("cannot send a rejected row to the caller: %w", err)
	}
	return nil
}

func (r rejects) Add(row connectors.Reject) error { return r.say(remote.Reject{Row: &row}) }
func (r rejects) Reset() error                    { return r.say(remote.Reject{}) }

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

// refused is the sink of a place that the caller may not write to.
type refused struct{ err error }

func (refused) Prepare(context.Context, connectors.Plan)                                    {}
func (refused) Load(context.Context, *connectors.Queue, func(int, connectors.Reject) error) {}
func (refused) Close()                                                                      {}
func (r refused) Status() []connectors.Status {
	return []connectors.Status{{Failure: connectors.AsFailure(r.err)}}
}

// run runs a whole copy among this node's names and its peers.
func (s *session) run(ctx context.Context, request *remote.Run) (last remote.Reply, err error) {
	var job engine.Job
	if err := json.Unmarshal(request.Job, &job); err != nil {
		return last, fmt.Errorf("the job is malformed: %w", err)
	}
	if len(job.Targets) > mostTargets {
		return last, connectors.Usagef("a copy on a node can have up to %d targets", mostTargets)
	}
	runner := engine.Engine{Drivers: s.config.Drivers, Memory: s.memory, Keys: s.config.Link.Keys, Rejects: rejects{ctx, s}}
	runner.Resolve = func(text string, writing bool) (connectors.Endpoint, error) {
		return s.resolve(request.Self, text, writing)
	}
	runner.Dial = func(ctx context.Context, address string, config wire.Config) (*wire.Link, error) {
		if s.config.Link.Rate != nil {
			config.Rate = s.config.Link.Rate // the owner's limit beats the caller's
		}
		return wire.Dial(ctx, address, config)
	}
	report := runner.Copy(ctx, job, func(progress engine.Report) {
		if text, err := json.Marshal(progress); err == nil {
			s.say(remote.Reply{Report: text})
		}
	})
	s.log = s.log.With("run", report.Source, "exit", report.Exit)
	last.Report, err = json.Marshal(report)
	return last, err
}

// resolve takes from a caller only this node's names, and those of its peers.
func (n *Node) resolve(self, text string, writing bool) (connectors.Endpoint, error) {
	at, err := connectors.ParseNodeURL(text)
	if err != nil {
		return at, err
	}
	node, place, err := remote.Locate(at)
	switch {
	case err != nil:
		return at, err
	case node.KeyFile != "":
		return at, connectors.Usagef("a node takes no key-file= from a caller")
	case node.Address == self:
		local, err := n.endpoint(place, writing)
		return local.Named(at.String()), err
	case !slices.Contains(n.config.Peers, node.Address):
		return at, fmt.Errorf("the node at %s may not dial %s; start it with --peer %[2]s", self, node.Address)
	}
	return at, nil
}
