package node

import (
	"context"
	"fmt"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/connectors/remote"
	"github.com/penstock/penstock/engine"
)

// mostTargets bounds what one session may open.
const mostTargets = 64

// write loads the caller's rows into targets.
func (s *session) write(ctx context.Context, request *remote.Write, memory int64) (last remote.Reply, err error) {
	if err := engine.CheckPlan(request.Plan); err != nil {
		return last, err
	}
	if len(request.To) == 0 || len(request.To) > mostTargets {
		return last, connectors.Usagef("a copy can have 1 to %d targets behind one node", mostTargets)
	}
	// A long link needs its share for credit, however many targets there are.
	linkRoom, fanout := engine.NewRoom(memory, 2, true), &engine.Fanout{}
	room := linkRoom
	room.Endpoint /= int64(len(request.To))
	fanout.Reject = func(target int, reject connectors.Reject) error {
		if target < 0 {
			return nil // the caller has it
		}
		if err := remote.Say(ctx, s.commands, remote.Reply{Reject: &remote.Reject{Target: target, Row: &reject}}); err != nil {
			return connectors.Transient(fmt.Errorf("cannot send a rejected row to the caller: %w", err))
		}
		return nil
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
		s.say(remote.Reply{Statuses: fanout.Status(), Needs: fanout.Needs()})
		receive := func(ctx context.Context, out *connectors.Queue) error {
			err := remote.Receive(ctx, s.data, request.Plan.Tables, linkRoom, out)
			if s.link.Err() != nil {
				return connectors.Transient(err)
			}
			return err
		}
		err = s.sayWhile(len(request.Plan.Tables), progress, func() error { return fanout.Load(ctx, receive, nil) })
	}
	fanout.Close(context.Cause(ctx))
	last = progress()
	for i, status := range last.Statuses {
		if request.Plan.Chore != "" {
			break
		} else if refusals[i] == nil { // a caller's own names would make labels without end
			s.metrics.loaded(request.To[i].Name, status)
		}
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

// refused is the sink of a place that the caller may not write to.
type refused struct{ err error }

func (refused) Prepare(context.Context, connectors.Plan)                                    {}
func (refused) Load(context.Context, *connectors.Queue, func(int, connectors.Reject) error) {}
func (refused) Needs() connectors.Needs                                                     { return nil }
func (refused) Close(error)                                                                 {}
func (r refused) Status() []connectors.Status {
	return []connectors.Status{{Failure: connectors.AsFailure(r.err)}}
}
