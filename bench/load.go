package bench

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/engine"
)

const (
	// trialTable is never published. Its name is fixed, so that the next
	// benchmark clears what a killed one left.
	trialTable = "penstock_bench_trial"
	// A run is about this large, unless the user gives its rows.
	trialBytes = 64e6
	probeRows  = 100
)

// Load says which rows to load, and which settings to try. Its zero values choose well.
type Load struct {
	Target string
	// Shape is one of gen's. Like, which beats it, is a table of the target.
	Shape, Like string
	Rows        int64
	Methods     []string
	Loaders     []int
}

// Load times each load path of a target at several numbers of loaders.
func (b *Bench) Load(ctx context.Context, load Load) (result Result, err error) {
	at, err := connectors.ParseEndpoint(load.Target)
	if err != nil {
		return result, err
	} else if at.IsPipe() {
		return result, connectors.Usagef("a pipe cannot be benchmarked; give a database or a file")
	}
	e, what := b.Engine, cmp.Or(load.Shape, "lineitem")
	source := "gen:" + what
	if load.Like != "" {
		like, err := sampleTable(ctx, &e, at, load.Like)
		if err != nil {
			return result, err
		}
		defer like.release()
		e.Drivers, result.Notes = append(slices.Clone(e.Drivers), like.driver()), like.notes
		source, what = likeScheme+"://sample", "rows like "+load.Like
	} else {
		what = "rows of " + what
	}
	trial := func(ctx context.Context, rows int64, method string, loaders int) (engine.Report, float64, error) {
		report := e.Copy(ctx, engine.Job{
			Source: fmt.Sprintf("%s?rows=%d", source, rows), Targets: []string{load.Target}, Into: trialTable,
			Method: method, Loaders: loaders, Rate: b.Rate, Trial: true,
		}, nil)
		if !report.OK {
			return report, 0, failure(report)
		}
		return report, report.Targets[0].Status.Tried.Seconds(), nil
	}

	if len(load.Loaders) == 0 {
		load.Loaders = []int{1, 2, 4}
	}
	probe, _, err := trial(ctx, probeRows, "", slices.Max(load.Loaders))
	if err != nil {
		return result, err
	}
	target := probe.Targets[0].Status
	if load.Rows == 0 {
		load.Rows = max(trialBytes*probeRows/max(probe.Bytes, 1)/1000*1000, probeRows)
	}
	if load.Methods, err = chooseMethods(load.Methods, target); err != nil {
		return result, err
	}
	var settings []setting
	for _, method := range load.Methods {
		for _, loaders := range allowedLoaders(load.Loaders, target.Loaders) {
			flags := fmt.Sprintf("--loaders %d", loaders)
			if method != "" {
				flags = "--method " + method + " " + flags
			}
			settings = append(settings, setting{flags, func(ctx context.Context) (engine.Report, float64, error) {
				return trial(ctx, load.Rows, method, loaders)
			}})
		}
	}
	if target.Loaders < slices.Max(load.Loaders) {
		result.Notes = append(result.Notes, fmt.Sprintf("the target, or --memory, allows no more loaders than %d", target.Loaders))
	}
	result.Title = fmt.Sprintf("Loading %s %s into %s, with key and statistics", humanize.Comma(load.Rows), what, at)
	return b.compare(ctx, result, settings)
}

// chooseMethods returns one empty method for a target that has no choice.
func chooseMethods(asked []string, target connectors.Status) ([]string, error) {
	for _, method := range asked {
		if len(target.Methods) == 0 {
			return nil, connectors.Usagef("the target has only one load path; leave out --method")
		} else if !slices.Contains(target.Methods, method) {
			return nil, connectors.Usagef("the target has no method %q; it has %s", method, strings.Join(target.Methods, ", "))
		}
	}
	switch {
	case len(asked) > 0:
		return asked, nil
	case len(target.Methods) > 0:
		return target.Methods, nil
	}
	return []string{""}, nil
}

func allowedLoaders(asked []int, most int) []int {
	allowed := slices.Sorted(slices.Values(asked))
	for i := range allowed {
		allowed[i] = min(allowed[i], most)
	}
	return slices.Compact(allowed)
}
