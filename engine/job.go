package engine

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/connectors/remote"
)

// Job is one copy, as its user gave it. Its JSON names are those of the flags,
// and its zero values are their defaults.
type Job struct {
	Source  string   `json:"source"`
	Targets []string `json:"targets"`

	Tables      []string `json:"tables,omitempty"`
	Exclude     []string `json:"exclude,omitempty"`
	Query       string   `json:"query,omitempty"`
	Columns     []string `json:"columns,omitempty"`
	Where       string   `json:"where,omitempty"`
	Limit       *int64   `json:"limit,omitempty"`
	VisibleRows bool     `json:"visible-rows,omitempty"`

	Into   string   `json:"into,omitempty"`
	Names  string   `json:"names,omitempty"`
	Rename []string `json:"rename,omitempty"`
	Skip   []string `json:"skip,omitempty"`
	Cast   []string `json:"cast,omitempty"`
	Fix    []string `json:"fix,omitempty"`

	Mode        connectors.Mode `json:"mode,omitempty"`
	PrimaryKey  []string        `json:"primary-key,omitempty"`
	TargetWhere string          `json:"target-where,omitempty"`
	AllowEmpty  bool            `json:"allow-empty,omitempty"`
	MaxRejects  int64           `json:"max-rejects,omitempty"`
	DryRun      bool            `json:"dry-run,omitempty"`

	// Verify is "count" or "checksum".
	Verify       string    `json:"verify,omitempty"`
	Expect       Expect    `json:"expect,omitzero"`
	RetryFor     *Duration `json:"retry-for,omitempty"`
	StallTimeout *Duration `json:"stall-timeout,omitempty"`
	RunID        string    `json:"run-id,omitempty"`
	Restart      bool      `json:"restart,omitempty"`
	KeepGoing    bool      `json:"keep-going,omitempty"`

	Parallel int    `json:"parallel,omitempty"`
	Loaders  int    `json:"loaders,omitempty"`
	Method   string `json:"method,omitempty"`
	// Rate is in bytes a second.
	Rate     int64           `json:"rate,omitempty"`
	Compress remote.Compress `json:"compress,omitempty"`
	// Trial loads the targets but publishes nothing, in order to time them.
	Trial bool `json:"-"`
}

// The defaults of a Job.
const (
	DefaultRetryFor     = 5 * time.Minute
	DefaultStallTimeout = 10 * time.Minute
)

const verifyChecksum = "checksum"

// Duration is written as in 90s or 5m.
type Duration struct{ time.Duration }

// MarshalText spells it.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads it.
func (d *Duration) UnmarshalText(text []byte) (err error) {
	d.Duration, err = time.ParseDuration(string(text))
	return err
}

func (j *Job) retryFor() time.Duration {
	return cmp.Or(j.RetryFor, &Duration{DefaultRetryFor}).Duration
}
func (j *Job) stall() time.Duration {
	return cmp.Or(j.StallTimeout, &Duration{DefaultStallTimeout}).Duration
}

// Identity is equal for two jobs that differ only in their tuning.
func (j Job) Identity() string {
	j.Parallel, j.Loaders, j.Method, j.Rate, j.Compress, j.RetryFor, j.StallTimeout, j.Restart = 0, 0, "", 0, "", nil, nil, false
	return hashOf(j)
}

func (j *Job) check(drivers connectors.Drivers) error {
	var methods []string
	for _, d := range drivers {
		methods = append(methods, d.Methods...)
	}
	switch {
	case len(j.Targets) == 0:
		return connectors.Usagef("a copy needs a source and at least one target, as in: penstock copy data.csv data.db")
	case j.Parallel < 0 || j.Parallel > MaxLanes || j.Loaders < 0 || j.Loaders > MaxLanes:
		return connectors.Usagef("--parallel and --loaders take a number from 1 to %d", MaxLanes)
	case j.Method != "" && !slices.Contains(methods, j.Method):
		slices.Sort(methods)
		return connectors.Usagef("--method takes one of %s, not %q", strings.Join(slices.Compact(methods), ", "), j.Method)
	case j.Limit != nil && *j.Limit < 0 || j.MaxRejects < 0:
		return connectors.Usagef("--limit and --max-rejects take a number from 0 up")
	case j.retryFor() < 0 || j.stall() < 0:
		return connectors.Usagef("--retry-for and --stall-timeout take a time such as 90s or 5m, or 0 for none")
	case !slices.Contains([]string{"", "count", verifyChecksum}, j.Verify):
		return connectors.Usagef("--verify takes count or checksum, not %q", j.Verify)
	case j.Query != "" && len(j.Tables)+len(j.Exclude)+len(j.Where) > 0:
		return connectors.Usagef("--query says by itself what to read; leave out --tables, --exclude and --where")
	case j.TargetWhere != "" && j.Mode != connectors.Replace:
		return connectors.Usagef("--target-where bounds what --mode replace deletes; add that, or leave it out")
	case j.Where != "" && j.TargetWhere == "" && j.Mode == connectors.Replace:
		return connectors.Usagef("--mode replace with --where would also delete the rows that were not read; " +
			"give the condition again in --target-where, or --target-where true to delete them all")
	}
	for _, skip := range j.Skip {
		if skips[skip] == nil {
			return connectors.Usagef("--skip takes %s; not %q", Skips(), skip)
		}
	}
	_, casts := parseCasts(j.Cast)
	_, fixes := parseFixes(j.Fix)
	_, names := newNamer(j, "")
	return cmp.Or(checkMode(j.Mode), casts, fixes, names, j.Compress.Check())
}

func (j *Job) selection(survey bool) connectors.Selection {
	return connectors.Selection{
		Tables: j.Tables, Exclude: j.Exclude, Query: j.Query, Columns: j.Columns, Where: j.Where, Limit: j.Limit, VisibleRows: j.VisibleRows,
		Into: j.Into, Cast: j.Cast, Fix: j.Fix, MaxRejects: j.MaxRejects, Survey: survey, Readers: j.Parallel,
		Stall: j.stall(), Linger: j.retryFor(),
	}
}

func checkMode(mode connectors.Mode) error {
	if !slices.Contains([]connectors.Mode{"", connectors.Create, connectors.Replace, connectors.Append, connectors.Upsert}, mode) {
		return connectors.Usagef("--mode takes create, replace, append or upsert, not %q", mode)
	}
	return nil
}
