package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/connectors/remote"
)

// WatchInterval is how often a copy of that many tables reports its progress.
func WatchInterval(tables int) time.Duration {
	return max(200*time.Millisecond, time.Duration(tables)*time.Millisecond)
}

// Copy runs a job. Until it returns the final report, it passes reports of its
// progress to watch, which may be nil. When ctx ends, the targets that have not
// published are left as they were.
func (e *Engine) Copy(ctx context.Context, job Job, watch func(Report)) Report {
	c := &copying{engine: e, job: job, client: e.Client(&job), start: time.Now(), cpuAtStart: cpuTime()}
	if err := c.resolve(); err != nil {
		return Failed(err)
	}
	done := make(chan error)
	go func() {
		// Rows that have gone down a pipe cannot be taken back for a second try.
		err := c.try(ctx, slices.ContainsFunc(c.targets, connectors.Endpoint.IsPipe) && !c.source.IsPipe())
		if errors.Is(err, connectors.ErrGuessedWrong) && !c.surveyed {
			if err = c.voidRejects(); err == nil {
				err = c.try(ctx, true)
			}
		}
		done <- err
	}()
	for interval := WatchInterval(0); ; {
		select {
		case err := <-done:
			return c.report().ended(ctx, err)
		case <-time.After(interval):
			if watch != nil {
				report := c.report()
				interval = WatchInterval(len(report.Targets[0].Tables))
				watch(report)
			}
		}
	}
}

type copying struct {
	engine     *Engine
	job        Job
	client     *remote.Client
	start      time.Time
	cpuAtStart time.Duration
	source     connectors.Endpoint
	targets    []connectors.Endpoint
	groups     []group
	surveyed   bool
	rejected   atomic.Bool

	mu       sync.Mutex // guards the rest, which each try sets anew
	contents connectors.Contents
	plan     connectors.Plan
	fanout   *Fanout
}

// group is the targets of one sink: one in this process, or all behind a node.
type group struct {
	targets []int
	node    remote.Node
	places  []remote.Place
}

// resolve finds whatever is wrong with a job before anything is opened.
func (c *copying) resolve() (err error) {
	if err := c.job.check(c.engine.Drivers); err != nil {
		return err
	}
	if c.source, _, _, err = c.locate(c.job.Source, false); err != nil {
		return err
	}
	for i, text := range c.job.Targets {
		at, node, place, err := c.locate(text, true)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(c.targets, at.Same) {
			return connectors.Usagef("%s is given twice as a target; leave one out", at)
		}
		c.targets = append(c.targets, at)
		g := slices.IndexFunc(c.groups, func(g group) bool { return g.node == node })
		if g < 0 || at.Scheme != connectors.NodeScheme {
			g, c.groups = len(c.groups), append(c.groups, group{node: node})
		}
		c.groups[g].targets, c.groups[g].places = append(c.groups[g].targets, i), append(c.groups[g].places, place)
	}
	return nil
}

// locate parses an endpoint. Its node and place are zero if it is in this process.
func (c *copying) locate(text string, isTarget bool) (at connectors.Endpoint, node remote.Node, place remote.Place, err error) {
	if at, err = c.engine.resolve(text, isTarget); err != nil {
		return at, node, place, err
	}
	if at.Scheme != connectors.NodeScheme {
		_, err = c.engine.Drivers.For(at)
	} else if node, place, err = remote.Locate(at); err == nil {
		_, err = c.client.KeysFor(node)
	}
	return at, node, place, err
}

// try runs the copy from its start. Its error is the source's, or the job's.
func (c *copying) try(ctx context.Context, survey bool) error {
	c.surveyed = survey
	overLink := c.source.Scheme == connectors.NodeScheme ||
		slices.ContainsFunc(c.groups, func(g group) bool { return g.node.Address != "" })
	room := NewRoom(cmp.Or(c.engine.Memory, DefaultMemory), 1+len(c.groups), overLink)
	feed, err := c.engine.openFeed(ctx, c.client, c.source, c.job.selection(survey), room)
	if err != nil {
		return c.inSource(err)
	}
	defer feed.Close()
	plan, err := makePlan(&c.job, feed.Contents())
	if err != nil {
		return err
	}
	fanout := &Fanout{Reject: c.keep}
	for _, g := range c.groups {
		if g.node.Address != "" {
			fanout.Sinks = append(fanout.Sinks, c.client.NewSink(g.node, g.places, room))
		} else {
			fanout.Sinks = append(fanout.Sinks, c.engine.NewSink(c.targets[g.targets[0]], room, c.engine.HostCost(c.source, c.targets)))
		}
	}
	defer fanout.Close()
	c.mu.Lock()
	c.contents, c.plan, c.fanout = feed.Contents(), plan, fanout
	c.mu.Unlock()
	if !fanout.Prepare(ctx, plan) {
		return nil
	}
	passVerbatim(feed, fanout.Sinks)
	return c.inSource(fanout.Load(ctx, StreamAndClose(feed)))
}

// passVerbatim spares the decoding of each table that every target would only
// encode again as it was. A link needs columns, to pack them.
func passVerbatim(from connectors.Feed, sinks []connectors.Sink) {
	f, local := from.(*feed)
	for i := 0; local && f.selection.Limit == nil && f.selection.MaxRejects == 0 && i < len(f.verbatim); i++ {
		f.verbatim[i] = !f.shapes[i].changes && !slices.ContainsFunc(sinks, func(to connectors.Sink) bool {
			s, local := to.(*sink)
			return !local || s.loading != nil && (!s.loading.tables[i].TakesVerbatim || s.loading.tables[i].Upsert)
		})
	}
}

// StreamAndClose returns a producer that lets go of its source before any
// target publishes, since the two may be one database.
func StreamAndClose(feed connectors.Feed) func(context.Context, *connectors.Queue) error {
	return func(ctx context.Context, out *connectors.Queue) error {
		defer feed.Close()
		return feed.Stream(ctx, out)
	}
}

// keep is Fanout.Reject.
func (c *copying) keep(target int, reject connectors.Reject) error {
	if c.engine.Rejects == nil {
		return nil
	}
	for _, g := range c.groups {
		if 0 <= target && target < len(g.targets) {
			reject.Target = c.targets[g.targets[target]].String()
		}
		target -= len(g.targets)
	}
	c.rejected.Store(true)
	return c.engine.Rejects.Add(reject)
}

func (c *copying) voidRejects() error {
	if c.rejected.Swap(false) {
		return c.engine.Rejects.Reset()
	}
	return nil
}

func (c *copying) inSource(err error) error {
	if err == nil || c.source.URL == nil && strings.Contains(err.Error(), c.source.String()) {
		return err
	}
	return fmt.Errorf("source %s: %w", c.source, err)
}
