package engine

import (
	"context"
	"errors"
	"time"

	"github.com/penstock/penstock/connectors"
)

// The exit statuses of the penstock command.
const (
	ExitDone    = 0
	ExitFailed  = 1
	ExitUsage   = 2
	ExitPartial = 3
)

// Report is how far a copy has come or, once it has ended, how it went.
type Report struct {
	OK   bool `json:"ok"`
	Exit int  `json:"exit"`
	// Error is what stopped the copy or, failing that, the first target that failed.
	Error     string  `json:"error,omitempty"`
	Seconds   float64 `json:"seconds"`
	LinkBytes int64   `json:"link_bytes"`
	// Bytes is the size of the values read, with 8 for each number, date or time.
	Bytes int64 `json:"bytes"`
	// Bottleneck is what the copy waited for most, and Advice what would help.
	Bottleneck string `json:"bottleneck"`
	Advice     string `json:"advice,omitempty"`
	Source     string `json:"source,omitempty"`
	DryRun     bool   `json:"dry_run,omitempty"`
	// Notes are about the source, and Caveats say how it falls short of one snapshot.
	Caveats []string       `json:"caveats,omitempty"`
	Notes   []string       `json:"notes,omitempty"`
	Targets []TargetReport `json:"targets"`
}

// TargetReport is one target of a Report.
type TargetReport struct {
	Target string `json:"target"`
	// OK says that the target has published all its tables.
	OK     bool     `json:"ok"`
	Error  string   `json:"error,omitempty"`
	Method string   `json:"method,omitempty"`
	Notes  []string `json:"notes,omitempty"`
	// Caveats say how it falls short of publishing all tables at once.
	Caveats []string `json:"caveats,omitempty"`
	// Plan is set by a dry run, where OK says that the copy could start.
	Plan   *connectors.Preview `json:"plan,omitempty"`
	Tables []TableReport       `json:"tables"`

	// Status is all that the target said of itself.
	Status connectors.Status `json:"-"`
}

// Failed reports whether the target failed for a reason of its own.
func (t TargetReport) Failed() bool { return t.Error != "" && t.Error != connectors.ErrStopped.Error() }

// TableReport is one table of one target.
type TableReport struct {
	// Table is its name in the source, and Into in the target, if that differs.
	Table    string `json:"table"`
	Into     string `json:"into,omitempty"`
	Read     int64  `json:"read"`
	Filtered int64  `json:"filtered"`
	Rejected int64  `json:"rejected"`
	// Loaded is 0 in the end, unless the target has published.
	Loaded int64 `json:"loaded"`
	// Fixed counts the values that --fix changed.
	Fixed int64 `json:"fixed,omitempty"`
	// Expected and Stage are set only while the copy runs, or in a dry run. Expected is 0 if unknown.
	Expected int64 `json:"expected,omitempty"`
	Stage    Stage `json:"stage,omitempty"`
}

// Stage is what is being done to a table.
type Stage string

// A table goes through these in turn.
const (
	Waiting   Stage = "waiting"
	Loading   Stage = "loading"
	Finishing Stage = "finishing"
	Finished  Stage = "finished"
)

// Failed returns the report of a copy that could not start.
func Failed(err error) Report {
	return Report{Targets: []TargetReport{}}.ended(context.Background(), err)
}

func (c *copying) report() Report {
	c.mu.Lock()
	defer c.mu.Unlock()
	elapsed, traffic := time.Since(c.start), c.client.Traffic()
	r := Report{
		Seconds: elapsed.Round(time.Millisecond).Seconds(), LinkBytes: traffic.Bytes,
		Source: c.source.String(), DryRun: c.job.DryRun, Notes: c.contents.Notes, Caveats: c.contents.Caveats,
		Targets: make([]TargetReport, len(c.targets)),
	}
	for i, at := range c.targets {
		r.Targets[i] = TargetReport{Target: at.String(), Tables: []TableReport{}}
	}
	if c.fanout == nil {
		return r
	}
	statuses := c.fanout.Status()
	read, bytes := c.fanout.Read()
	for _, g := range c.groups {
		for _, i := range g.targets {
			c.describe(&r.Targets[i], statuses[0], read)
			statuses = statuses[1:]
		}
	}
	if r.Bytes = bytes; !r.DryRun {
		r.Bottleneck, r.Advice = bottleneck(&c.job, elapsed, cpuTime()-c.cpuAtStart, traffic, r.Targets)
	}
	return r
}

func (c *copying) describe(target *TargetReport, status connectors.Status, read []connectors.Progress) {
	target.OK, target.Method, target.Notes = status.Ended() && status.Failure == nil, status.Method, status.Notes
	target.Caveats, target.Plan = status.Caveats, status.Preview
	if target.Status = status; status.Failure != nil {
		target.Error = status.Failure.Message
	}
	for i, read := range read {
		from := c.contents.Tables[i]
		table := TableReport{
			Table: from.Name.String(), Read: read.Rows + read.Rejected, Rejected: read.Rejected, Fixed: read.Fixed,
			Expected: from.EstimatedRows, Stage: Waiting,
		}
		if into := c.plan.Tables[i].Name.String(); into != table.Table {
			table.Into = into
		}
		if read.Finished || table.Expected > 0 && table.Expected < read.Rows {
			table.Expected = read.Rows
		}
		if status.Tables != nil {
			table.Rejected += status.Tables[i].Rejected
			switch table.Loaded = status.Tables[i].Rows; {
			case status.Tables[i].Finished:
				table.Stage = Finished
			case read.Finished && table.Loaded+table.Rejected == table.Read:
				table.Stage = Finishing
			case read.Rows > 0:
				table.Stage = Loading
			}
		}
		target.Tables = append(target.Tables, table)
	}
}

// ended makes the report final. Err is what stopped the whole copy, if anything.
func (r Report) ended(ctx context.Context, err error) Report {
	published, usage := 0, errors.Is(err, connectors.ErrUsage)
	if ctx.Err() != nil {
		r.Error = "the copy was interrupted"
	} else if err != nil {
		r.Error = err.Error()
	}
	for i := range r.Targets {
		target := &r.Targets[i]
		for n := range target.Tables {
			table := &target.Tables[n]
			if table.Stage = ""; !r.DryRun {
				table.Expected = 0
			}
			if !target.OK {
				table.Loaded = 0
			}
		}
		if target.OK {
			published++
		} else if failure := target.Status.Failure; failure == nil || failure.Stopped {
			target.Error = connectors.ErrStopped.Error()
		} else if usage = usage || failure.Usage; r.Error == "" {
			r.Error = "target " + target.Target + ": " + target.Error
		}
	}
	switch {
	case published > 0 && published == len(r.Targets):
		r.OK, r.Error = true, ""
		return r
	case published > 0 && !r.DryRun:
		r.Exit = ExitPartial
	case usage:
		r.Exit, r.Bottleneck, r.Advice = ExitUsage, "", ""
	default:
		r.Exit, r.Bottleneck, r.Advice = ExitFailed, "", ""
	}
	if r.Error == "" {
		r.Error = connectors.ErrStopped.Error()
	}
	return r
}
