package node

import (
	"context"
	"crypto/rand"
	"errors"
	"sync/atomic"
	"time"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/connectors/remote"
	"github.com/penstock/penstock/engine"
	"github.com/penstock/penstock/flowctl"
)

// A snapshot holds locks in its source, so it waits no longer than this for a caller that was cut off.
const longestLinger = 5 * time.Minute

// snapshot is an open source, which can pass from one session to the next.
type snapshot struct {
	connectors.Feed
	token, name string
	memory      int64
	room        connectors.Room
	// evict stops the session that has it, which then sends on handOver or closes gone.
	evict          atomic.Pointer[context.CancelCauseFunc]
	handOver, gone chan struct{}
}

// read opens a source, and then reads it as often as the caller asks.
func (s *session) read(ctx context.Context, request *remote.Read) (err error) {
	s.log = s.log.With("read", request.From.Name)
	at, err := s.endpoint(request.From, false)
	if err != nil {
		return err
	}
	snap := s.takeOver(ctx, request)
	if snap == nil {
		snap = &snapshot{token: rand.Text(), name: request.From.Name, memory: s.share(), handOver: make(chan struct{}), gone: make(chan struct{})}
		snap.room = engine.NewRoom(snap.memory, 2, true)
		snap.room.BatchBytes = min(snap.room.BatchBytes, max(request.BatchBytes, 64<<10))
	}
	snap.evict.Store(&s.stop)
	defer func() {
		s.leave(snap, errors.Is(context.Cause(ctx), errCutOff), min(request.Selection.Linger, longestLinger))
	}()
	release, err := s.reserve(ctx, snap.memory, false)
	if err != nil {
		return err
	}
	defer release()
	if snap.Feed == nil {
		if snap.Feed, err = s.engine.OpenFeed(ctx, at, request.Selection, snap.room); err != nil {
			return err
		}
		s.mu.Lock()
		s.snapshots[snap.token] = snap
		s.mu.Unlock()
	}
	contents := snap.Contents()
	contents.Snapshot = snap.token
	s.say(remote.Reply{Contents: &contents})
	return s.answer(ctx, snap, remote.Pacing{Compress: request.Compress, Rate: flowctl.NewRate(request.Rate), Waits: new(atomic.Pointer[remote.Waits])})
}

func (s *session) takeOver(ctx context.Context, request *remote.Read) *snapshot {
	s.mu.Lock()
	snap := s.snapshots[request.Selection.Snapshot]
	s.mu.Unlock()
	if snap == nil || snap.name != request.From.Name {
		return nil
	}
	(*snap.evict.Load())(errCutOff) // it may not know yet that its link is dead
	select {
	case <-snap.handOver:
		s.log.Info("took up a snapshot again")
		return snap
	case <-snap.gone:
	case <-ctx.Done():
	}
	return nil
}

// leave closes a snapshot or, if its caller was cut off, has it wait for that caller.
func (s *session) leave(snap *snapshot, cutOff bool, linger time.Duration) {
	end := func() {
		s.mu.Lock()
		delete(s.snapshots, snap.token)
		s.mu.Unlock()
		if close(snap.gone); snap.Feed != nil {
			snap.Close()
		}
	}
	if !cutOff || snap.Feed == nil || !snap.Usable() {
		end()
		return
	}
	waited := make(chan struct{})
	s.after = func() { <-waited }
	go func() {
		defer close(waited)
		select {
		case snap.handOver <- struct{}{}:
			return
		case <-time.After(linger):
		case <-s.draining:
		case <-s.life.Done():
		}
		end()
	}()
}

func (s *session) answer(ctx context.Context, snap *snapshot, pacing remote.Pacing) (err error) {
	pacing.Waits.Store(&remote.Waits{})
	for streams := 0; ; {
		var request remote.Request
		select {
		case request = <-s.more:
		case <-ctx.Done():
			if errors.Is(context.Cause(ctx), connectors.ErrTransient) {
				return context.Cause(ctx)
			}
			return nil
		}
		var answer remote.Answer
		if request.Stream == nil {
			answer.Summaries, err = snap.Compare(ctx, request.Compare)
		} else {
			if streams++; streams > 1 {
				s.data, err = s.link.Accept(ctx)
			}
			if err == nil {
				err = s.stream(ctx, snap, request.Stream, pacing)
			}
		}
		if err != nil {
			return err
		}
		s.say(remote.Reply{Answer: &answer, Waits: *pacing.Waits.Load()})
	}
}

// stream returns the source's error. A caller that stops the rows may ask for them again.
func (s *session) stream(ctx context.Context, snap *snapshot, needs connectors.Needs, pacing remote.Pacing) error {
	progress := func() remote.Reply { return remote.Reply{Waits: *pacing.Waits.Load()} }
	err := s.sayWhile(0, progress, func() error {
		return engine.Pump(ctx, func(ctx context.Context, out *connectors.Queue) error { return snap.Stream(ctx, needs, out) },
			func(ctx context.Context, in *connectors.Queue) error {
				return connectors.Transient(remote.Send(ctx, s.data, in, snap.room, pacing))
			})
	})
	if err == nil && !snap.Usable() {
		err = connectors.Transient(errors.New("the source's snapshot was lost when its reading was stopped"))
	}
	if err != nil {
		s.data.Reset("the source failed")
	}
	return err
}
