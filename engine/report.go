package engine

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"time"

	"github.com/penstock/penstock/connectors"
)

// The exit statuses of the penstock command.
const (
	ExitDone    = 0
	ExitFailed  = 1
	ExitUsage   = 2
	ExitPartial = 3
	ExitDiffers = 4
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
	// Joined is when another caller started the copy, if this one only joined it on a node.
	Joined time.Time `json:"joined,omitzero"`
	// Notes are about the source, and Caveats say how it falls short of one snapshot.
	Caveats []string `json:"caveats,omitempty"`
	Notes   []string `json:"notes,omitempty"`
	// Retries has the faults after which the copy tried again.
	Retries []string       `json:"retries,omitempty"`
	Targets []TargetReport `json:"targets"`
}

// TargetReport is one target of a Report.
type TargetReport struct {
	Target string `json:"target"`
	// OK says that the target has published all its tables.
	OK bool `json:"ok"`
	// Partly says that it has published only the tables without an Error.
	Partly bool     `json:"partly,omitempty"`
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
	// Kept counts the loaded rows that an earlier try had sent. Earlier says that an earlier run published the table.
	Kept    int64 `json:"kept,omitempty"`
	Earlier bool  `json:"earlier,omitempty"`
	// Error is why --keep-going left the table out.
	Error string `json:"error,omitempty"`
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
		Bytes: c.bytes, Retries: slices.Clone(c.retries),
	}
	trying := map[*destination]TargetReport{}
	if c.fanout != nil {
		statuses, read := c.fanout.Status(), c.fanout.Read()
		r.Bytes = 0
		for _, table := range read {
			r.Bytes += table.Bytes
		}
		for i, d := range slices.Concat(c.groups...) {
			trying[d] = c.describe(d, statuses[i], read)
		}
	}
	for _, d := range c.targets {
		target, now := trying[d]
		if !now {
			target = d.report
			target.Tables = slices.Clone(target.Tables)
		}
		r.Targets = append(r.Targets, target)
	}
	if !r.DryRun && c.plan.Tables != nil {
		r.Bottleneck, r.Advice = bottleneck(&c.job, elapsed, cpuTime()-c.cpuAtStart, traffic, r.Targets)
	}
	return r
}

func (c *copying) describe(d *destination, status connectors.Status, read []TableRead) TargetReport {
	target := TargetReport{
		Target: d.at.String(), OK: status.Ended() && status.Failure == nil, Method: status.Method, Notes: status.Notes,
		Caveats: status.Caveats, Plan: status.Preview, Tables: []TableReport{}, Status: status,
	}
	if status.Failure != nil {
		target.Error = status.Failure.Message
	} else if target.OK && d.without != nil {
		target.OK, target.Partly, target.Error = false, true, d.failures[0]
	}
	if status.Suspended {
		target.Notes = append(slices.Clip(target.Notes),
			"the rows that were loaded are kept under a hidden name: the same command goes on from there, and `penstock unfinished --clear` removes them")
	}
	for i, read := range read {
		table := c.describeTable(i, read, status)
		if at := slices.Index(d.without, c.plan.Tables[i].Name); at >= 0 {
			table.Error, table.Stage = d.failures[at], Waiting
		}
		target.Tables = append(target.Tables, table)
	}
	return target
}

func (c *copying) describeTable(index int, read TableRead, status connectors.Status) TableReport {
	from := c.contents.Tables[index]
	table := TableReport{
		Table: from.Name.String(), Read: read.Rows + read.Rejected, Rejected: read.Rejected, Fixed: read.Fixed,
		Expected: from.EstimatedRows, Stage: Waiting,
	}
	if into := c.plan.Tables[index].Name.String(); into != table.Table {
		table.Into = into
	}
	if read.Ended || table.Expected > 0 && table.Expected < read.Rows {
		table.Expected = read.Rows
	}
	if status.Tables == nil {
		return table
	}
	own := status.Tables[index]
	table.Loaded, table.Rejected, table.Kept, table.Earlier = own.Rows, table.Rejected+own.Rejected, own.Kept, own.Earlier
	switch {
	case own.Receipt:
		table.Read, table.Rejected, table.Stage = own.Rows+own.Rejected, own.Rejected, Finished
	case own.Finished:
		table.Stage = Finished
	case read.Ended && table.Loaded+table.Rejected == table.Read:
		table.Stage = Finishing
	case read.Rows > 0:
		table.Stage = Loading
	}
	return table
}

// A URL that was given in the place of another value is echoed with that value.
var urlPassword = regexp.MustCompile(`(://[^\s/:@]*):[^\s/]*@`)

// ended makes the report final. Err is what stopped the whole copy, if anything.
func (r Report) ended(ctx context.Context, err error) Report {
	published, partly, usage := 0, false, errors.Is(err, connectors.ErrUsage)
	if ctx.Err() != nil {
		r.Error = "the copy was interrupted"
	} else if err != nil {
		r.Error = urlPassword.ReplaceAllString(err.Error(), "$1@")
	}
	for i := range r.Targets {
		target := &r.Targets[i]
		for n := range target.Tables {
			table := &target.Tables[n]
			if table.Stage = ""; !r.DryRun {
				table.Expected = 0
			}
			if !target.OK && !target.Partly {
				table.Loaded, table.Kept = 0, 0
			}
		}
		if target.OK {
			published++
		} else if failure := target.Status.Failure; !target.Partly && (failure == nil || failure.Is(connectors.ErrStopped)) {
			target.Error = connectors.ErrStopped.Error()
		} else if partly, usage = partly || target.Partly, usage || failure.Is(connectors.ErrUsage); r.Error == "" {
			r.Error = "target " + target.Target + ": " + target.Error
		}
	}
	switch {
	case published > 0 && published == len(r.Targets):
		r.OK, r.Error = true, ""
		return r
	case (published > 0 || partly) && !r.DryRun:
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
