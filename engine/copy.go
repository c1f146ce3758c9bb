package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/penstock/penstock/codec/digest"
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
	c := e.newCopying(job)
	if err := job.check(e.Drivers); err != nil {
		return Failed(err)
	} else if err := cmp.Or(c.resolveSource(), c.resolveTargets()); err != nil {
		return Failed(err)
	}
	done := make(chan error)
	go func() { done <- c.run(ctx) }()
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

// copying is a copy through all its tries.
type copying struct {
	engine     *Engine
	job        Job
	client     *remote.Client
	token      string
	start      time.Time
	cpuAtStart time.Duration
	source     connectors.Endpoint
	room       connectors.Room
	rejects    keptRejects

	// feed is nil between snapshots.
	feed              connectors.Feed
	surveyed, restart bool
	patience          patience
	// anew has the tables that the next try must not take over.
	anew []connectors.TableName
	// published has the digest of each table that an earlier try gave to some target.
	published map[connectors.TableName]digest.Sum

	mu       sync.Mutex // guards the rest
	targets  []*destination
	contents connectors.Contents
	plan     connectors.Plan
	// fanout has the sinks of groups, in the latest try.
	fanout  *Fanout
	groups  [][]*destination
	retries []string
	// bytes is Report.Bytes, as of the last try.
	bytes int64
}

// destination is a target through all tries.
type destination struct {
	at connectors.Endpoint
	// node and place are zero for one in this process.
	node  remote.Node
	place remote.Place
	// report is as of the end of its last try, and final says that it gets no other.
	report   TargetReport
	final    bool
	patience patience
	// without has the tables that --keep-going gave up on, and failures why.
	without  []connectors.TableName
	failures []string
}

func (e *Engine) newCopying(job Job) *copying {
	c := &copying{
		engine: e, job: job, client: e.Client(&job), token: rand.Text(), start: time.Now(), cpuAtStart: cpuTime(),
		restart: job.Restart, published: map[connectors.TableName]digest.Sum{},
	}
	c.rejects.to = e.Rejects
	return c
}

func (c *copying) resolveSource() (err error) {
	d, err := c.locate(c.job.Source, false)
	c.source = d.at
	return err
}

// resolveTargets finds whatever is wrong with them before anything is opened.
func (c *copying) resolveTargets() error {
	overLink := c.source.Scheme == connectors.NodeScheme
	for _, text := range c.job.Targets {
		d, err := c.locate(text, true)
		if err != nil {
			return err
		} else if slices.ContainsFunc(c.targets, func(other *destination) bool { return other.at.Same(d.at) }) {
			return connectors.Usagef("%s is given twice as a target; leave one out", d.at)
		}
		// Rows that have gone down a pipe cannot be taken back for a second try.
		c.surveyed = c.surveyed || d.at.IsPipe() && !c.source.IsPipe()
		c.targets, overLink = append(c.targets, d), overLink || d.node.Address != ""
	}
	c.room = NewRoom(cmp.Or(c.engine.Memory, DefaultMemory), 1+len(grouped(c.targets)), overLink)
	return nil
}

func (c *copying) locate(text string, isTarget bool) (_ *destination, err error) {
	d := &destination{}
	if d.at, err = c.engine.resolve(text, isTarget); err != nil {
		return d, err
	}
	if d.report = (TargetReport{Target: d.at.String(), Tables: []TableReport{}}); d.at.Scheme != connectors.NodeScheme {
		_, err = c.engine.Drivers.For(d.at)
	} else if d.node, d.place, err = remote.Locate(d.at); err == nil {
		_, err = c.client.KeysFor(d.node)
	}
	return d, err
}

// grouped has a group for each sink: a target in this process, or those behind one node.
func grouped(targets []*destination) (groups [][]*destination) {
	for _, d := range targets {
		at := slices.IndexFunc(groups, func(g []*destination) bool { return g[0].node == d.node && slices.Equal(g[0].without, d.without) })
		if at < 0 || d.node.Address == "" {
			at, groups = len(groups), append(groups, nil)
		}
		groups[at] = append(groups[at], d)
	}
	return groups
}

func (c *copying) newFanout(groups [][]*destination) *Fanout {
	var all []connectors.Endpoint
	for _, d := range c.targets {
		all = append(all, d.at)
	}
	fanout := &Fanout{}
	for _, g := range groups {
		var places []remote.Place
		for _, d := range g {
			places = append(places, d.place)
		}
		if fanout.Without = append(fanout.Without, g[0].without); g[0].node.Address != "" {
			fanout.Sinks = append(fanout.Sinks, c.client.NewSink(g[0].node, places, c.room))
		} else {
			fanout.Sinks = append(fanout.Sinks, c.engine.NewSink(g[0].at, c.room, c.engine.HostCost(c.source, all)))
		}
	}
	return fanout
}

func (c *copying) closeFeed() {
	if c.feed != nil {
		c.feed.Close()
		c.feed = nil
	}
}

// snapshot opens the source and makes the plan, unless those of the last try still hold.
func (c *copying) snapshot(ctx context.Context) error {
	if c.feed != nil && c.feed.Usable() {
		return nil
	}
	c.closeFeed()
	selection := c.job.selection(c.surveyed)
	selection.Snapshot = c.contents.Snapshot
	feed, err := c.engine.openFeed(ctx, c.client, c.source, selection, c.room)
	if err != nil {
		return c.inSource(err)
	}
	c.feed, c.patience.reached = feed, true
	plan, err := makePlan(&c.job, feed.Contents())
	c.promise(&plan)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.contents, c.plan = feed.Contents(), plan
	return err
}

// try loads the targets that are not final. Its error is the source's, or the job's.
func (c *copying) try(ctx context.Context) (err error) {
	if err := c.snapshot(ctx); err != nil {
		return err
	}
	plan := c.plan
	plan.Anew, c.anew = c.anew, nil
	if plan.Resume = plan.Ledger && !c.restart; c.restart {
		c.chore(ctx, connectors.Forget, nil) // a target that cannot be reached will say so next
	}
	groups := grouped(slices.DeleteFunc(slices.Clone(c.targets), func(d *destination) bool { return d.final }))
	fanout, targets := c.newFanout(groups), slices.Concat(groups...)
	fanout.Reject = func(target int, reject connectors.Reject) error {
		if target >= 0 {
			reject.Target = targets[target].at.String()
		}
		return c.rejects.add(reject)
	}
	c.mu.Lock()
	c.fanout, c.groups = fanout, groups
	c.mu.Unlock()
	defer func() { fanout.Close(cmp.Or(context.Cause(ctx), err)) }()
	if c.restart = false; !fanout.Prepare(ctx, plan) {
		return nil
	} else if slices.ContainsFunc(fanout.Status(), func(s connectors.Status) bool { return s.Settled != nil }) {
		return errSettled
	}
	needs := c.needs(fanout.Needs())
	fanout.Gate = func(table int, end connectors.End) error { return c.checkUnchanged(needs[table], table, end) }
	var releasing sync.WaitGroup
	defer releasing.Wait()
	return fanout.Load(ctx, func(ctx context.Context, out *connectors.Queue) error {
		if err := c.feed.Stream(ctx, needs, out); err != nil {
			return c.inSource(err)
		}
		releasing.Go(func() { c.release(ctx, fanout) })
		return nil
	}, func(read []TableRead) error {
		if slices.ContainsFunc(needs, connectors.Need.Wanted) {
			return c.job.Expect.check(c.contents, read)
		}
		return c.job.Expect.checkReceipts(fanout.Status())
	})
}

// release lets go of a source that has been read. A server's snapshot is kept for
// a target that must be tried again, but only until one is about to publish, since
// the source may be that target's own database and hold it up.
func (c *copying) release(ctx context.Context, fanout *Fanout) {
	finished := func(s connectors.Status) bool { return s.Failure == nil && s.Finished }
	for c.source.URL != nil && !slices.ContainsFunc(fanout.Status(), finished) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(WatchInterval(len(c.plan.Tables)) / 10):
		}
	}
	if !fanout.Interrupted() {
		c.feed.Close()
	}
}

// needs adds the copy's own to those of the targets.
func (c *copying) needs(needs connectors.Needs) connectors.Needs {
	counting := c.job.Expect != Expect{} && slices.ContainsFunc(needs, connectors.Need.Wanted)
	for i := range needs {
		n := &needs[i]
		n.Unsure = n.Unsure || counting // and so read, for the totals
		if sum, published := c.published[c.plan.Tables[i].Name]; published {
			n.Published = append(n.Published, sum)
		}
		// The digest of rows that are not decoded is of no use to another target.
		n.Verbatim = n.Verbatim && len(c.targets) == 1 && !c.job.KeepGoing && c.job.Expect.Bytes == nil
		n.Digests = n.Digests || n.Published != nil || len(c.targets) > 1
	}
	return needs
}

var (
	errSettled = connectors.Transient(errors.New("an earlier run has ended, but left receipts that cannot be removed"))
	errChanged = errors.New("the source has changed")
)

func (c *copying) checkUnchanged(need connectors.Need, table int, end connectors.End) error {
	if !need.Wanted() || !slices.ContainsFunc(need.Published, func(sum digest.Sum) bool { return sum != end.Digest }) {
		return nil
	}
	return connectors.Classed(errChanged, fmt.Errorf("the source's table %s has changed, or is read another way, since a try of this command that did not end published it to some target; "+
		"to make the targets equal, use --mode replace or upsert; to add today's rows to all, add --restart; or load only the others, and run `penstock unfinished --clear` on the rest",
		c.contents.Tables[table].Name))
}

func (c *copying) inSource(err error) error {
	if err == nil || c.source.URL == nil && strings.Contains(err.Error(), c.source.String()) {
		return err
	}
	return fmt.Errorf("source %s: %w", c.source, err)
}
