// Package bench times the load paths of a target, the readers of a source and a
// link, with the very code that a copy uses.
package bench

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/engine"
)

// Bench runs benchmarks on an engine.
type Bench struct {
	Engine engine.Engine
	// Runs is how often each setting is timed.
	Runs int
	// Rate limits links, in bytes a second.
	Rate int64
	// Starting, if set, is told of each run before it starts.
	Starting func(flags string, run int)
}

// Result is the outcome of one benchmark.
type Result struct {
	OK    bool   `json:"ok"`
	Title string `json:"title"`
	// RoundTripMS is set for a link.
	RoundTripMS float64 `json:"round_trip_ms,omitempty"`
	Entries     []Entry `json:"results"`
	// Best is the Flags of the fastest entry.
	Best  string   `json:"best"`
	Notes []string `json:"notes,omitempty"`
}

// Entry is the median run of one setting.
type Entry struct {
	// Flags are those that make `penstock copy` use the setting.
	Flags              string  `json:"flags"`
	RowsPerSecond      float64 `json:"rows_per_second"`
	BytesPerSecond     float64 `json:"bytes_per_second"`
	LinkBytesPerSecond float64 `json:"link_bytes_per_second,omitempty"`
	// Spread is the gap between the fastest run and the slowest, as a share of the median.
	Spread float64 `json:"spread"`
	// Error says why the setting does not work.
	Error string `json:"error,omitempty"`
}

// setting is one way to do the work. Its run returns the report and its seconds.
type setting struct {
	flags string
	run   func(ctx context.Context) (engine.Report, float64, error)
}

var errInterrupted = errors.New("the benchmark was interrupted")

// compare takes the settings in turn, round after round, so that a machine whose
// speed drifts favours none.
func (b *Bench) compare(ctx context.Context, result Result, settings []setting) (Result, error) {
	runs, failures := make([][]Entry, len(settings)), make([]error, len(settings))
	for round := range b.Runs {
		for i, s := range settings {
			if failures[i] != nil {
				continue
			} else if b.Starting != nil {
				b.Starting(s.flags, round+1)
			}
			report, seconds, err := s.run(ctx)
			if failures[i] = err; ctx.Err() != nil {
				return result, errInterrupted
			} else if err == nil {
				runs[i] = append(runs[i], Entry{
					RowsPerSecond: float64(rowsRead(report)) / seconds, BytesPerSecond: float64(report.Bytes) / seconds,
					LinkBytesPerSecond: float64(report.LinkBytes) / seconds,
				})
			}
		}
	}
	if !slices.Contains(failures, nil) {
		return result, failures[0]
	}
	byRate := func(a, b Entry) int { return cmp.Compare(a.RowsPerSecond, b.RowsPerSecond) }
	for i, s := range settings {
		var entry Entry
		if failures[i] != nil {
			entry.Error = failures[i].Error()
		} else {
			slices.SortFunc(runs[i], byRate)
			entry = runs[i][b.Runs/2]
			entry.Spread = (runs[i][b.Runs-1].RowsPerSecond - runs[i][0].RowsPerSecond) / max(entry.RowsPerSecond, 1)
		}
		entry.Flags = s.flags
		result.Entries = append(result.Entries, entry)
	}
	result.OK, result.Best = true, slices.MaxFunc(result.Entries, byRate).Flags
	return result, nil
}

func rowsRead(report engine.Report) (rows int64) {
	for _, table := range report.Targets[0].Tables {
		rows += table.Read
	}
	return rows
}

// failure returns a report's error, in its class.
func failure(report engine.Report) error {
	if report.OK {
		return nil
	}
	if report.Exit == engine.ExitUsage {
		return connectors.Usagef("%s", report.Error)
	}
	return errors.New(report.Error)
}
