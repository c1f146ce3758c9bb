package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/penstock/penstock/connectors"
)

// sink loads one target in this process.
type sink struct {
	engine   *Engine
	at       connectors.Endpoint
	room     connectors.Room
	hostCost float64

	target  connectors.Target
	trial   bool
	closing sync.Once

	mu      sync.Mutex
	status  connectors.Status
	loading *loading
}

// NewSink returns the sink for a target in this process, in a copy of that HostCost.
func (e *Engine) NewSink(at connectors.Endpoint, room connectors.Room, hostCost float64) connectors.Sink {
	return &sink{engine: e, at: at, room: room, hostCost: hostCost}
}

func (s *sink) Prepare(ctx context.Context, plan connectors.Plan) {
	if err := s.prepare(ctx, plan); err != nil {
		s.fail(ctx, err)
	}
}

func (s *sink) prepare(ctx context.Context, plan connectors.Plan) error {
	driver, err := s.engine.Drivers.For(s.at)
	if err != nil {
		return err
	} else if driver.OpenTarget == nil {
		return connectors.Usagef("%s: can only be a source; the source comes first, then the targets", s.at.Scheme)
	} else if err := checkTakesSQL(s.at, driver, "--target-where", plan.TargetWhere); err != nil {
		return err
	}
	var notes []string
	loaders := cmp.Or(plan.Loaders, defaultLoaders(s.at, driver, s.hostCost))
	options := connectors.Options{Memory: s.room.Endpoint, Lanes: lanesWithin(s.room, loaders), DryRun: plan.DryRun, Stdout: s.engine.Stdout}
	if slices.Contains(driver.Methods, plan.Method) {
		options.Method = plan.Method
	} else if plan.Method != "" {
		notes = append(notes, fmt.Sprintf("--method %s is for another kind of target, so this one uses its default", plan.Method))
	}
	target, err := driver.OpenTarget(ctx, s.at, options)
	if err != nil {
		return err
	}
	s.target = target
	names := make([]connectors.TableName, len(plan.Tables))
	for i, table := range plan.Tables {
		names[i] = table.Name
	}
	existing, err := target.Inspect(ctx, names)
	if err != nil {
		return err
	}
	loads, err := matchTables(plan, existing, driver.System)
	if err != nil {
		return err
	}
	notes = append(notes, fitSchemas(plan.Tables, loads, driver.System, s.at.RefusesSQL)...)
	prepared, err := target.Prepare(ctx, loads)
	if err != nil {
		return err
	}
	for _, load := range loads {
		for i := 0; load.Upsert && i < len(load.PrimaryKey); i++ {
			load.Domains[load.PrimaryKey[i]].NotNull = true
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.status.Method, s.status.Notes, s.status.Caveats = prepared.Method, append(notes, prepared.Notes...), prepared.Caveats
	s.status.Methods, s.status.Loaders, s.trial = driver.Methods, prepared.Loaders, plan.Trial
	s.status.Single = prepared.Loaders < options.Lanes && prepared.Loaders == 1
	s.loading = newLoading(target, loads, prepared.Loaders, plan)
	if plan.DryRun {
		s.status.Preview = preview(loads, prepared, driver.System)
	}
	if missing := prepared.MissingGrants; len(missing) > 0 {
		s.status.Failure = connectors.AsFailure(fmt.Errorf("the copy would fail for want of: %s", strings.Join(missing, "; ")))
	}
	return nil
}

func (s *sink) Load(ctx context.Context, in *connectors.Queue, reject func(int, connectors.Reject) error) {
	if s.loading == nil {
		return
	}
	start := time.Now()
	s.loading.keep = func(row connectors.Reject) error { return reject(0, row) }
	err := s.loading.run(ctx, in)
	if err == nil {
		err = s.loading.sweep(ctx)
	}
	if err == nil && s.trial {
		s.mu.Lock()
		s.status.Tried = max(time.Since(start), 1)
		s.mu.Unlock()
	} else if err == nil {
		start = time.Now()
		err = s.target.Publish(ctx)
		s.mu.Lock()
		s.status.Published, s.status.Behind = err == nil, time.Since(start)
		s.mu.Unlock()
	}
	if err != nil {
		s.fail(ctx, err)
	}
}

func (s *sink) fail(ctx context.Context, err error) {
	if ctx.Err() != nil {
		err = connectors.ErrStopped
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.status.Failure = connectors.AsFailure(err)
}

func (s *sink) Status() []connectors.Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	status := s.status
	if s.loading != nil {
		tables, behind := s.loading.progress()
		status.Tables, status.Behind = tables, status.Behind+behind
		status.Notes = slices.Clip(status.Notes)
		for i := range tables {
			status.Notes = append(status.Notes, s.loading.tables[i].Notes()...)
		}
	}
	return []connectors.Status{status}
}

func (s *sink) Close() {
	s.closing.Do(func() {
		var err error
		if s.target != nil {
			err = s.target.Close()
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if !s.status.Ended() {
			s.status.Failure = connectors.AsFailure(connectors.ErrStopped)
		}
		if err != nil && !s.status.Published {
			s.status.Notes = append(slices.Clone(s.status.Notes),
				fmt.Sprintf("unfinished work may be left under a hidden name, until the next copy into the same tables: %v", err))
		}
	})
}
