package bench

import (
	"context"
	"fmt"
	"time"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/engine"
)

// Read says what to read, and with how many readers.
type Read struct {
	Source   string
	Tables   []string
	Parallel []int
	// For ends a run early, so that a huge source takes no longer.
	For time.Duration
}

// Read times a source at several numbers of readers.
func (b *Bench) Read(ctx context.Context, read Read) (Result, error) {
	at, err := connectors.ParseEndpoint(read.Source)
	if err != nil {
		return Result{}, err
	} else if at.IsPipe() {
		return Result{}, connectors.Usagef("a pipe cannot be read twice; give a database or a file")
	}
	run := func(ctx context.Context, readers int) (engine.Report, float64, error) {
		ctx, cancel := context.WithTimeout(ctx, read.For)
		defer cancel()
		start := time.Now()
		report := b.Engine.Copy(ctx, engine.Job{Source: read.Source, Targets: []string{"null:"}, Tables: read.Tables, Parallel: readers, Rate: b.Rate}, nil)
		if ctx.Err() != nil && !report.OK {
			return report, read.For.Seconds(), nil
		}
		return report, time.Since(start).Seconds(), failure(report)
	}
	// The first reading fills the source's caches, and would count against one setting.
	if _, _, err := run(ctx, 0); err != nil {
		return Result{}, err
	}
	var settings []setting
	for _, readers := range read.Parallel {
		settings = append(settings, setting{fmt.Sprintf("--parallel %d", readers), func(ctx context.Context) (engine.Report, float64, error) {
			return run(ctx, readers)
		}})
	}
	return b.compare(ctx, Result{Title: "Reading " + at.String()}, settings)
}
