package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/connectors/remote"
	"github.com/penstock/penstock/engine"
	"github.com/penstock/penstock/wire"
)

const (
	// The report of a copy whose caller was cut off waits this long for it.
	reportKept = time.Hour
	// A copy holds this many bytes of rejects for a caller that joins it. With more, it waits for one.
	rejectsKept = 4 << 20
)

// running is a copy on this node, which callers may join and leave.
type running struct {
	stop context.CancelCauseFunc
	// ended is closed once the report is final, and collected once a caller has that.
	ended, collected chan struct{}
	collect          func()
	// starter is the caller that started it.
	starter string
	start   time.Time

	mu     sync.Mutex
	report engine.Report
	caller string // the latest to join
	// awaited says that a caller was there when it ended.
	awaited bool
	rejectLog
}

// rejectLog is the rejects from the first that is still held.
type rejectLog struct {
	rows []connectors.Reject
	// resets counts the times that all were voided. Dropped and delivered count rows since then.
	resets, dropped, delivered, bytes int
}

// run runs a whole copy among this node's names and its peers, or joins the same one.
func (s *session) run(ctx context.Context, request *remote.Run) (last remote.Reply, err error) {
	var job engine.Job
	if err := json.Unmarshal(request.Job, &job); err != nil {
		return last, fmt.Errorf("the job is malformed: %w", err)
	} else if len(job.Targets) > mostTargets {
		return last, connectors.Usagef("a copy on a node can have up to %d targets", mostTargets)
	}
	for i, text := range append([]string{job.Source}, job.Targets...) {
		if _, err := s.resolve(request.Self, text, i > 0); err != nil {
			return last, err
		}
	}
	r, rejoined := s.join(job, request)
	if r == nil {
		return last, errors.New("the node no longer knows this copy, which may have ended; look whether its targets were published before you append again, " +
			"and use --run-id to make that safe")
	} else if err := s.follow(ctx, r, rejoined); err != nil {
		return last, err
	}
	s.log = s.log.With("run", r.report.Source, "exit", r.report.Exit)
	report := r.report
	if r.starter != request.Caller {
		report.Joined = r.start.Truncate(time.Second)
	}
	if last.Report, err = json.Marshal(report); err == nil {
		then := s.after
		s.after = func() {
			if errors.Is(s.link.Err(), wire.ErrClosed) { // and not cut
				r.collect()
			}
			if then != nil {
				then()
			}
		}
	}
	return last, err
}

// join starts the job unless it is under way, or has just succeeded unbeknown to its caller.
// It returns nil where starting it could append the same rows again.
func (s *session) join(job engine.Job, request *remote.Run) (r *running, rejoined bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := request.Self + job.Identity()
	if r = s.runs[key]; r != nil {
		r.mu.Lock()
		rejoined, r.caller = r.caller == request.Caller, request.Caller
		unheard := r.report.OK && !r.awaited && !job.Restart && !job.Mode.Repeatable()
		r.mu.Unlock()
		if !isClosed(r.ended) || rejoined || unheard {
			s.log.Info("joined a copy")
			return r, rejoined
		}
		r.collect()
	}
	if request.Again && job.Mode == connectors.Append && job.RunID == "" {
		return nil, false
	}
	ctx, stop := context.WithCancelCause(s.life)
	r = &running{stop: stop, starter: request.Caller, start: time.Now(), caller: request.Caller, ended: make(chan struct{}), collected: make(chan struct{})}
	r.collect = sync.OnceFunc(func() { close(r.collected) })
	s.runs[key] = r
	forgotten := make(chan struct{})
	s.after = func() { <-forgotten }
	owner := *s // whose log the session goes on to change
	go func() {
		defer close(forgotten)
		report := owner.copy(ctx, job, request.Self, r)
		r.mu.Lock()
		r.report = report
		r.mu.Unlock()
		stop(nil)
		close(r.ended)
		select {
		case <-r.collected:
		case <-time.After(reportKept):
		case <-s.draining:
		case <-s.life.Done():
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.runs[key] == r {
			delete(s.runs, key)
		}
	}()
	return r, false
}

func isClosed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (s *session) copy(ctx context.Context, job engine.Job, self string, r *running) engine.Report {
	memory := s.share()
	release, err := s.reserve(ctx, memory, false)
	if err != nil {
		return engine.Failed(err)
	}
	defer release()
	runner := engine.Engine{Drivers: s.config.Drivers, Memory: memory, Keys: s.config.Link.Keys, Rejects: runRejects{ctx, r}}
	if s.config.Keys != nil {
		runner.Keys = s.config.Keys.Current()
	}
	runner.Resolve = func(text string, writing bool) (connectors.Endpoint, error) { return s.resolve(self, text, writing) }
	runner.Dial = func(ctx context.Context, address string, config wire.Config) (*wire.Link, error) {
		if s.config.Link.Rate != nil {
			config.Rate = s.config.Link.Rate // the owner's limit beats the caller's
		}
		return wire.Dial(ctx, address, config)
	}
	return runner.Copy(ctx, job, func(progress engine.Report) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.report = progress
	})
}

// follow passes on progress and rejects until the copy ends. A caller that is
// cut off leaves it running, and one that says stop stops it.
func (s *session) follow(ctx context.Context, r *running, rejoined bool) error {
	r.mu.Lock()
	resets, next := r.resets, r.dropped
	if rejoined && r.dropped == 0 && r.rows != nil {
		resets-- // the caller has some of them, and will get all anew
	}
	r.mu.Unlock()
	for stopped, tables := ctx.Done(), 0; ; {
		select {
		case <-stopped:
			if stopped = nil; errors.Is(context.Cause(ctx), errCutOff) {
				return errCutOff
			} else if s.life.Err() == nil {
				r.stop(nil)
			}
		case <-r.ended:
		case <-time.After(engine.WatchInterval(tables)):
		}
		ended := isClosed(r.ended)
		r.mu.Lock()
		var replies []remote.Reply
		if resets != r.resets {
			replies, resets, next = append(replies, remote.Reply{Reject: &remote.Reject{}}), r.resets, 0
		}
		for i := range r.rows[max(next-r.dropped, 0):] {
			replies = append(replies, remote.Reply{Reject: &remote.Reject{Row: &r.rows[max(next-r.dropped, 0)+i]}})
		}
		next = r.dropped + len(r.rows)
		report := r.report
		r.mu.Unlock()
		if len(report.Targets) > 0 {
			tables = len(report.Targets[0].Tables)
		}
		if text, err := json.Marshal(report); err == nil && !ended {
			replies = append(replies, remote.Reply{Report: text})
		}
		for _, reply := range replies {
			if err := remote.Say(s.life, s.commands, reply); err != nil && s.life.Err() == nil {
				return errCutOff
			}
		}
		r.mu.Lock()
		if r.awaited = ended; resets == r.resets {
			r.delivered = max(r.delivered, next)
		}
		r.mu.Unlock()
		if ended {
			return nil
		}
	}
}

// runRejects keeps the rejects of a copy for its callers.
type runRejects struct {
	ctx context.Context
	*running
}

func (r runRejects) Add(row connectors.Reject) error {
	text, err := json.Marshal(row)
	for err == nil {
		r.mu.Lock()
		if r.bytes > rejectsKept && r.delivered == r.dropped+len(r.rows) {
			r.rows, r.bytes, r.dropped = nil, 0, r.delivered
		}
		full := r.bytes > rejectsKept
		if !full {
			r.rows, r.bytes = append(r.rows, row), r.bytes+len(text)
		}
		if r.mu.Unlock(); !full {
			break
		}
		time.Sleep(engine.WatchInterval(0) / 4)
		err = context.Cause(r.ctx)
	}
	return err
}

func (r runRejects) Reset() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.rejectLog = rejectLog{resets: r.resets + 1}
	return nil
}

// resolve takes from a caller only this node's names, and those of its peers.
func (s *session) resolve(self, text string, writing bool) (connectors.Endpoint, error) {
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
		local, err := s.endpoint(place, writing)
		return local.Named(at.String()), err
	case s.limitedTo() != nil: // since the node would dial with a key that is not
		return at, fmt.Errorf("a key that is limited to some names cannot have the node dial %s; use one that is not, or leave out --on", node.Address)
	case !slices.Contains(s.config.Peers, node.Address):
		return at, fmt.Errorf("the node at %s may not dial %s; start it with --peer %[2]s", self, node.Address)
	}
	return at, nil
}
