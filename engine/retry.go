package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/penstock/penstock/connectors"
)

const (
	firstPause, longestPause = 100 * time.Millisecond, 10 * time.Second
	// A report lists this many of the faults that were got over.
	mostRetriesShown = 20
	// A try that follows at once gets rid of one stale or failed table. This many more are allowed for.
	mostStaleTries = 100
)

// patience is how long a source or a target has failed without getting further.
type patience struct {
	// reached is false until it has answered once. A wrong address is not worth a wait.
	reached  bool
	furthest int64
	since    time.Time
}

func (p *patience) allows(progress int64, limit time.Duration) bool {
	if progress > p.furthest || p.since.IsZero() {
		p.furthest, p.since = max(progress, p.furthest), time.Now()
	}
	return p.reached && time.Since(p.since) < limit
}

// promise adds to a plan what lets a later try, or a later run, finish it.
func (c *copying) promise(plan *connectors.Plan) {
	job := &c.job
	plan.Checksum, plan.Stall, plan.Patience = job.Verify == verifyChecksum, job.stall(), job.retryFor()
	if job.Trial {
		return
	}
	// Rows that are kept would not be set aside again, and a pipe could not start anew.
	plan.Run, plan.Ledger = c.token, !job.DryRun && job.MaxRejects == 0 && !c.source.IsPipe()
	// One local file appears in one step, and this process knows whether it did.
	oneStep := len(c.targets) == 1 && c.targets[0].at.URL == nil && (len(plan.Tables) == 1 || c.targets[0].at.Scheme != "file")
	if job.RunID != "" {
		plan.Receipt, plan.Lasting = hashOf(job.RunID), true
	} else if !job.Mode.Repeatable() {
		plan.OneStep, plan.Receipt = oneStep && !job.KeepGoing, commandHash(job, c.source)
	}
}

// run tries until every target is final. Its error is what stopped the whole copy.
func (c *copying) run(ctx context.Context) error {
	defer c.closeFeed()
	for pause, hurried := firstPause, 0; ; {
		err := c.try(ctx)
		progress := c.endTry()
		if ctx.Err() != nil {
			return err
		}
		fault, again := c.judgeTargets()
		if err != nil {
			if fault, again = c.judgeSource(ctx, err, progress); !again {
				return err
			}
		}
		if !again || !slices.ContainsFunc(c.targets, func(d *destination) bool { return !d.final }) {
			c.conclude(ctx)
			return nil
		} else if err := c.rejects.restart(len(c.published) > 0); err != nil {
			return err
		}
		if fault == nil {
			if hurried++; hurried > mostStaleTries+2*len(c.plan.Tables)*len(c.targets) {
				return errors.New("the copy keeps starting again; run it with --restart")
			}
			continue
		}
		c.noteRetry(fault)
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(min(pause, c.job.retryFor())):
			pause = min(2*pause, longestPause)
		}
	}
}

func (c *copying) noteRetry(fault error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if text := fault.Error(); len(c.retries) < mostRetriesShown && !slices.Contains(c.retries, text) {
		c.retries = append(c.retries, text)
	}
}

// endTry gives each target of the try its report, and returns how many rows were read.
func (c *copying) endTry() (rows int64) {
	report := c.report()
	reports := report.Targets
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fanout == nil {
		return 0
	}
	read := c.fanout.Read()
	for i, d := range c.targets {
		d.report, d.patience.reached = reports[i], d.patience.reached || reports[i].Status.Reached
	}
	published := slices.ContainsFunc(c.fanout.Status(), func(s connectors.Status) bool { return s.Published })
	c.bytes = report.Bytes
	for i, table := range read {
		if rows += table.Rows; published && table.Rows > 0 {
			c.published[c.plan.Tables[i].Name] = table.Digest
		}
	}
	c.fanout = nil
	return rows
}

// judgeTargets settles which targets of the last try get another. A fault is a reason to pause first.
func (c *copying) judgeTargets() (fault error, again bool) {
	for _, d := range slices.Concat(c.groups...) {
		failure, progress := d.report.Status.Failure, int64(0)
		for _, table := range d.report.Status.Tables {
			progress += table.Rows
		}
		switch {
		case failure.Is(connectors.ErrStopped): // by the source, or by another target's wrong usage
		case failure == nil || c.source.IsPipe() || d.at.IsPipe() || c.job.Trial || c.job.DryRun || failure.Is(connectors.ErrUsage):
			d.final = true
		case failure.Is(connectors.ErrStale):
			c.anew, again = append(c.anew, d.report.Status.Stale...), true
		case !failure.Is(connectors.ErrTransient):
			d.final = !c.giveUpTable(failure, d)
			again = again || !d.final
		case failure.Is(connectors.ErrWaitedEnough) || !d.patience.allows(progress, c.job.retryFor()):
			d.final = true
		default:
			fault, again = fmt.Errorf("target %s: %w", d.at, failure), true
		}
	}
	wrong := slices.ContainsFunc(c.targets, func(d *destination) bool { return d.report.Status.Failure.Is(connectors.ErrUsage) })
	c.groups = nil
	return fault, again && !wrong
}

// judgeSource says whether to try again after an error that stopped all targets.
func (c *copying) judgeSource(ctx context.Context, err error, progress int64) (fault error, again bool) {
	toPipe := slices.ContainsFunc(c.targets, func(d *destination) bool { return d.at.IsPipe() && !d.final })
	switch {
	case err == errSettled:
		// That run was published everywhere, so this is a new copy.
		var runs []string
		for _, d := range c.targets {
			runs = union(runs, d.report.Status.Settled...)
		}
		return nil, c.settle(ctx, runs) == nil
	case c.source.IsPipe() || toPipe:
		return nil, false
	case errors.Is(err, connectors.ErrGuessedWrong) && !c.surveyed:
		c.closeFeed()
		c.surveyed, c.contents.Snapshot = true, ""
		return nil, true
	case errors.Is(err, errChanged) && c.job.Mode.Repeatable():
		// Running again everywhere is harmless, and leaves all targets with one snapshot.
		clear(c.published)
		for _, d := range c.targets {
			d.final = d.final && (!d.report.Status.Published || d.at.IsPipe())
		}
		return nil, c.chore(ctx, connectors.Forget, nil) == nil
	case errors.Is(err, connectors.ErrTransient):
		return err, c.patience.allows(progress, c.job.retryFor())
	}
	return nil, !errors.Is(err, errChanged) && c.giveUpTable(err, c.targets...)
}

// giveUpTable leaves the table that an error names out of those targets, under
// --keep-going, and reports whether that leaves them something to try.
func (c *copying) giveUpTable(err error, targets ...*destination) (goOn bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	at := blamedTable(err.Error(), c.plan.Tables)
	for _, d := range targets {
		if c.job.KeepGoing && at >= 0 && !d.final && len(d.without)+1 < len(c.plan.Tables) && !slices.Contains(d.without, c.plan.Tables[at].Name) {
			d.without, d.failures, goOn = append(d.without, c.plan.Tables[at].Name), append(d.failures, err.Error()), true
		}
	}
	return goOn
}

// blamedTable returns the first table that a message names, or -1. Every error
// about a table calls it "table NAME", whichever connector or node it comes from.
func blamedTable(message string, tables []connectors.Table) (blamed int) {
	blamed, first, longest := -1, len(message), 0
	for i, table := range tables {
		for _, name := range []string{table.Name.String(), table.SourceName()} {
			for _, after := range []string{":", ",", " "} {
				if at := strings.Index(message, "table "+name+after); at >= 0 && (at < first || at == first && len(name) > longest) {
					blamed, first, longest = i, at, len(name)
				}
			}
		}
	}
	return blamed
}

// conclude removes the receipts, once every target has published every table.
func (c *copying) conclude(ctx context.Context) {
	c.closeFeed()
	if c.plan.Lasting || slices.ContainsFunc(c.targets, func(d *destination) bool { return !d.report.Status.Published || d.without != nil }) {
		return
	}
	var err error
	runs := []string{c.token}
	for _, d := range c.targets {
		runs = union(runs, d.report.Status.Runs...)
	}
	for deadline := time.Now().Add(min(c.job.retryFor(), longestPause)); ; time.Sleep(firstPause) {
		err = c.settle(ctx, runs)
		if !errors.Is(err, connectors.ErrTransient) || ctx.Err() != nil || time.Now().After(deadline) {
			break
		}
	}
	if err != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.contents.Notes = append(c.contents.Notes, fmt.Sprintf("the copy's receipts could not be removed, so give --restart to its next run: %v", err))
	}
}

// settle removes the receipts of runs that, between them, have published to every target.
func (c *copying) settle(ctx context.Context, runs []string) error {
	if len(c.targets) > 1 {
		if err := c.chore(ctx, connectors.Settle, runs); err != nil {
			return err
		}
	}
	return c.chore(ctx, connectors.Forget, runs)
}

// chore has every target work on the copy's receipts, and returns the first failure.
func (c *copying) chore(ctx context.Context, chore connectors.Chore, runs []string) error {
	if c.plan.Receipt == "" || c.job.DryRun {
		return nil
	}
	plan := connectors.Plan{Chore: chore, Runs: runs, Receipt: c.plan.Receipt, Stall: c.plan.Stall}
	for _, table := range c.plan.Tables {
		plan.Tables = append(plan.Tables, connectors.Table{Name: table.Name})
	}
	for d, status := range c.choreStatuses(ctx, plan) {
		if status.Failure != nil {
			return fmt.Errorf("target %s: %w", d.at, status.Failure)
		}
	}
	return nil
}

func (c *copying) choreStatuses(ctx context.Context, plan connectors.Plan) map[*destination]connectors.Status {
	groups := grouped(c.targets)
	fanout := c.newFanout(groups)
	fanout.Prepare(ctx, plan)
	fanout.Close(nil)
	statuses, all := map[*destination]connectors.Status{}, fanout.Status()
	for i, d := range slices.Concat(groups...) {
		statuses[d] = all[i]
	}
	return statuses
}

// Unfinished lists what copies have left in a target and, if asked, removes what is not in use.
func (e *Engine) Unfinished(ctx context.Context, target string, remove bool) ([]connectors.Unfinished, error) {
	c := e.newCopying(Job{Targets: []string{target}})
	if err := c.resolveTargets(); err != nil {
		return nil, err
	}
	plan := connectors.Plan{Chore: connectors.List, Stall: c.job.stall()}
	if remove {
		plan.Chore = connectors.Clear
	}
	status := c.choreStatuses(ctx, plan)[c.targets[0]]
	if status.Failure != nil {
		return nil, status.Failure
	}
	return status.Unfinished, nil
}
