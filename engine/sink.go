package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/penstock/penstock/codec/digest"
	"github.com/penstock/penstock/connectors"
)

// sink loads one target in this process.
type sink struct {
	engine   *Engine
	at       connectors.Endpoint
	room     connectors.Room
	hostCost float64

	plan     connectors.Plan
	needs    connectors.Needs
	outdated []connectors.Entry
	// inDoubt says that it may have published, so nothing may be cleared.
	inDoubt bool
	dog     watchdog
	closing sync.Once

	mu     sync.Mutex
	target connectors.Target
	status connectors.Status
	// loading is nil if no table is left to load. The others have status.Tables.
	loading *loading
}

// NewSink returns the sink for a target in this process, in a copy of that HostCost.
func (e *Engine) NewSink(at connectors.Endpoint, room connectors.Room, hostCost float64) connectors.Sink {
	return &sink{engine: e, at: at, room: room, hostCost: hostCost}
}

func (s *sink) update(change func(*connectors.Status)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.status)
}

// do runs a stage under the watchdog, and records its failure.
func (s *sink) do(ctx context.Context, stage func(context.Context) error) {
	current := func() (connectors.Target, *loading) {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.target, s.loading
	}
	idle := func() bool {
		_, l := current()
		return l != nil && l.waitsForRows()
	}
	// Rows must keep going in, but a key or a commit may take long.
	working := func(ctx context.Context) bool {
		target, l := current()
		if target == nil {
			return s.at.URL == nil // a server that is slow to let it in is not at work
		}
		prober, isServer := target.(connectors.Prober)
		return (l == nil || !l.hasRuns()) && (!isServer || prober.Working(ctx))
	}
	err := s.dog.guard(ctx, s.plan.Stall, idle, working, stage)
	if err != nil && !s.inDoubt && (ctx.Err() != nil || errors.Is(err, connectors.ErrStopped)) {
		if err = connectors.ErrStopped; errors.Is(context.Cause(ctx), connectors.ErrTransient) {
			err = connectors.Transient(err)
		}
	}
	s.update(func(status *connectors.Status) {
		if status.Failure = cmp.Or(status.Failure, connectors.AsFailure(err)); status.Failure.Is(connectors.ErrStale) {
			status.Stale = s.loading.stale
		}
	})
}

func (s *sink) Prepare(ctx context.Context, plan connectors.Plan) {
	s.plan = plan
	s.do(ctx, s.prepare)
}

func (s *sink) options(driver connectors.Driver) connectors.Options {
	plan := &s.plan
	loaders := cmp.Or(plan.Loaders, defaultLoaders(s.at, driver, s.hostCost, plan.Tables))
	options := connectors.Options{
		Memory: s.room.Endpoint, Lanes: lanesWithin(s.room, loaders), DryRun: plan.DryRun, Patience: plan.Patience, Stdout: s.engine.Stdout,
	}
	if plan.Run != "" && plan.Chore == "" {
		options.Tag = uint32(xxh3.HashString(plan.Run+s.at.String()+s.at.Options.Encode())) | 1
	}
	if slices.Contains(driver.Methods, plan.Method) {
		options.Method = plan.Method
	} else if plan.Method != "" {
		s.note(fmt.Sprintf("--method %s is for another kind of target, so this one uses its default", plan.Method))
	}
	return options
}

func (s *sink) note(notes ...string) {
	s.update(func(status *connectors.Status) { status.Notes = append(slices.Clip(status.Notes), notes...) })
}

func (s *sink) open(ctx context.Context, driver connectors.Driver, options connectors.Options) error {
	if s.target != nil {
		inspected := s.target
		s.update(func(*connectors.Status) { s.target = nil })
		inspected.Close()
	}
	target, err := driver.OpenTarget(ctx, s.at, options)
	if err != nil {
		target = nil
	}
	s.update(func(*connectors.Status) { s.target = target })
	return err
}

func (s *sink) prepare(ctx context.Context) error {
	driver, err := s.engine.Drivers.For(s.at)
	if err != nil {
		return err
	} else if driver.OpenTarget == nil {
		return connectors.Usagef("%s: can only be a source; the source comes first, then the targets", s.at.Scheme)
	} else if err := checkTakesSQL(s.at, driver, "--target-where", s.plan.TargetWhere); err != nil {
		return err
	}
	options := s.options(driver)
	if s.plan.Chore != "" {
		return s.chore(ctx, driver, options)
	}
	var left []int
	for i, table := range s.plan.Tables {
		if !slices.Contains(s.plan.Without, table.Name) {
			left = append(left, i)
		}
	}
	needs, progress := make(connectors.Needs, len(s.plan.Tables)), make([]connectors.Progress, len(s.plan.Tables))
	// Receipts can be trusted only under the locks, which a target takes for all its tables at once.
	for len(left) > 0 {
		plan := s.plan
		plan.Tables = pick(plan.Tables, left)
		if err := s.open(ctx, driver, options); err != nil {
			return err
		}
		existing, err := s.target.Inspect(ctx, tableNames(plan.Tables))
		s.update(func(status *connectors.Status) { status.Reached = !errors.Is(err, connectors.ErrBusy) })
		if err != nil {
			return err
		}
		var entries []connectors.Entry
		if journal, keeps := s.target.(connectors.Journal); keeps && !plan.Trial {
			if entries, err = journal.Recall(ctx, tableNames(plan.Tables)); err != nil {
				return err
			}
		}
		receipts, err := standing(receiptsOf(plan, entries), plan, existing)
		if err != nil {
			return err
		}
		if plan.Mode.Repeatable() {
			s.outdated = outdated(entries)
		}
		if len(receipts) == 0 {
			if err := s.prepareLoads(ctx, driver, options, plan, existing, entries, left, needs); err != nil {
				return err
			}
			break
		}
		left = slices.DeleteFunc(left, func(i int) bool {
			r, published := receipts[s.plan.Tables[i].Name]
			if published {
				needs[i] = connectors.Need{Published: []digest.Sum{r.Digest}, Unsure: !plan.Lasting && r.Run != plan.Run, Verbatim: r.Verbatim}
				progress[i] = connectors.Progress{Rows: r.Rows, Rejected: r.Rejected, Receipt: true, Earlier: r.Run != plan.Run, Finished: true}
				s.update(func(status *connectors.Status) {
					status.Runs, status.Settled, status.Repeatable = union(status.Runs, r.Run), union(status.Settled, r.Settled...), true
				})
			}
			return published
		})
	}
	s.update(func(status *connectors.Status) { status.Tables, s.needs = progress, needs })
	return nil
}

func union(some []string, more ...string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(some, more))))
}

func pick[T any](all []T, places []int) []T {
	picked := make([]T, len(places))
	for i, at := range places {
		picked[i] = all[at]
	}
	return picked
}

func (s *sink) chore(ctx context.Context, driver connectors.Driver, options connectors.Options) error {
	err := s.open(ctx, driver, options)
	var found []connectors.Unfinished
	if journal, keeps := s.target.(connectors.Journal); keeps {
		found, err = doChore(ctx, journal, s.plan)
	}
	s.update(func(status *connectors.Status) { status.Chored, status.Unfinished = err == nil, found })
	return err
}

// prepareLoads readies the tables of plan, which are at those places of the sink's own.
func (s *sink) prepareLoads(ctx context.Context, driver connectors.Driver, options connectors.Options, plan connectors.Plan,
	existing []*connectors.Existing, entries []connectors.Entry, places []int, needs connectors.Needs,
) error {
	loads, err := matchTables(plan, existing, driver.System)
	if err != nil {
		return err
	}
	s.note(fitSchemas(plan.Tables, loads, driver.System, s.at.RefusesSQL)...)
	l := newLoading(s.target, loads, places, plan, &s.dog)
	signatures := make([]string, len(loads))
	for i := 0; plan.Ledger && i < len(loads); i++ {
		signatures[i] = signature(loads[i])
	}
	if plan.Resume {
		markResumable(loads, entries, plan.Anew)
	}
	prepared, err := s.target.Prepare(ctx, loads)
	if err != nil {
		return err
	}
	l.mostLoaders, l.receipts = max(prepared.Loaders, 1), plan.Receipt != "" && prepared.Journaled && !plan.OneStep
	s.note(prepared.Notes...)
	s.update(func(status *connectors.Status) {
		status.Method, status.Methods, status.Loaders = prepared.Method, driver.Methods, prepared.Loaders
		status.Single = prepared.Loaders < options.Lanes && prepared.Loaders == 1
		status.Repeatable = l.receipts || plan.Mode.Repeatable()
		status.Caveats, s.loading = prepared.Caveats, l
	})
	for i, load := range loads {
		if audit := l.tables[i].audit; audit != nil {
			audit.sourceFields() // before loaders share them
		}
		for i := 0; load.Upsert && i < len(load.PrimaryKey); i++ {
			load.Domains[load.PrimaryKey[i]].NotNull = true
		}
	}
	if err := s.checkPromises(prepared, loads, driver); err != nil {
		return err
	}
	if plan.Ledger && prepared.Journaled {
		if err := l.openLedgers(ctx, s.target.(connectors.Journal), signatures); err != nil {
			return err
		}
	}
	for i, at := range places {
		t := &l.tables[i]
		needs[at] = connectors.Need{Rows: true, Held: t.ledger.held, Digests: t.ledgered || l.receipts, Verbatim: t.verbatim()}
	}
	return nil
}

// checkPromises ends a dry run, and tells of what this target cannot do.
func (s *sink) checkPromises(prepared connectors.Prepared, loads []*connectors.Load, driver connectors.Driver) error {
	_, stores := s.target.(connectors.Journal)
	stores = stores && !s.at.IsPipe()
	if s.plan.Checksum && !prepared.Audits {
		s.note("it cannot be read back, so it is verified only by its counts")
	}
	if s.plan.Receipt != "" && stores && !prepared.Journaled {
		if s.plan.Lasting {
			return errors.New("--run-id keeps its receipts in a table of its own, which this user may not create; grant that, or leave out --run-id")
		}
		s.update(func(status *connectors.Status) {
			status.Caveats = append(status.Caveats, "the user may not create a table for receipts, so after a partial failure a rerun would add these rows again")
		})
	}
	if s.plan.DryRun {
		s.update(func(status *connectors.Status) { status.Preview = preview(loads, prepared, driver.System) })
	}
	if missing := prepared.MissingGrants; len(missing) > 0 {
		return fmt.Errorf("the copy would fail for want of: %s", strings.Join(missing, "; "))
	}
	return nil
}

func (s *sink) Needs() connectors.Needs { return s.needs }

func (s *sink) Load(ctx context.Context, in *connectors.Queue, reject func(int, connectors.Reject) error) {
	if s.needs == nil {
		return
	}
	s.do(ctx, func(ctx context.Context) error {
		start, l := time.Now(), s.loading
		if l == nil {
			return s.awaitWhole(ctx, in)
		}
		l.keep = func(row connectors.Reject) error { return reject(0, row) }
		if err := l.run(ctx, in); err != nil {
			return err
		}
		s.update(func(status *connectors.Status) { status.Finished = true })
		if err := l.sweep(ctx); err != nil {
			return err
		} else if s.plan.Trial {
			s.update(func(status *connectors.Status) { status.Tried = max(time.Since(start), 1) })
			return nil
		}
		return s.publish(ctx)
	})
}

// awaitWhole is all that is left to do for a target that has every table.
func (s *sink) awaitWhole(ctx context.Context, in *connectors.Queue) error {
	for {
		item, err := in.Pop(ctx)
		if item.Release(); err == io.EOF {
			s.update(func(status *connectors.Status) { status.Published = true })
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (s *sink) publish(ctx context.Context) error {
	for i := 0; s.loading.receipts && i < len(s.loading.tables); i++ {
		t := &s.loading.tables[i]
		entry := receipt{Digest: t.end.Digest, Verbatim: t.verbatim(), Rows: t.Rows, Rejected: t.rejected + t.unread, Run: s.plan.Run, Lasting: s.plan.Lasting}.entry(t.Name, s.plan)
		t.Receipt = &entry
	}
	start := time.Now()
	err := s.target.Publish(ctx)
	if err == nil && len(s.outdated) > 0 {
		s.target.(connectors.Journal).Record(ctx, s.outdated, nil) // if they stay, `penstock unfinished` shows them
	}
	s.update(func(status *connectors.Status) {
		status.Published, status.Behind = err == nil, time.Since(start)
		if s.inDoubt = errors.Is(err, connectors.ErrInDoubt); s.inDoubt && !status.Repeatable {
			status.Failure = &connectors.Failure{Message: err.Error() + "; look whether the rows are there before you append again"}
		}
	})
	return err
}

func (s *sink) Status() []connectors.Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	status := s.status
	if s.loading != nil && status.Tables != nil {
		status.Tables, status.Notes = slices.Clone(status.Tables), slices.Clip(status.Notes)
		status.Behind += s.loading.progress(status.Tables)
	}
	for i := 0; s.loading != nil && i < len(s.loading.tables); i++ {
		status.Notes = append(slices.Clip(status.Notes), s.loading.tables[i].Notes()...)
	}
	return []connectors.Status{status}
}

func (s *sink) Close(cause error) {
	s.closing.Do(func() {
		status := s.Status()[0]
		if !status.Ended() {
			status.Failure = connectors.AsFailure(connectors.ErrStopped)
			if errors.Is(cause, connectors.ErrTransient) {
				status.Failure = connectors.AsFailure(connectors.Transient(connectors.ErrStopped))
			}
			s.update(func(own *connectors.Status) { own.Failure = status.Failure })
		}
		if suspender, can := s.target.(connectors.Suspender); can && (s.inDoubt || s.plan.Ledger && status.Failure.Is(connectors.ErrTransient)) {
			suspender.Suspend()
			s.update(func(own *connectors.Status) { own.Suspended = s.loading != nil && s.loading.hasLedgers() })
		} else if s.target == nil {
			return
		} else if err := s.target.Close(); err != nil && !status.Published {
			s.note(fmt.Sprintf("unfinished work may be left under a hidden name, until the next copy into the same tables: %v", err))
		}
	})
}
