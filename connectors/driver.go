package connectors

import (
	"context"
	"io"
	"slices"
	"strings"
	"time"
)

// Driver opens the endpoints of one system. Either function may be nil.
type Driver struct {
	// Schemes are the values of Endpoint.Scheme that it serves.
	Schemes []string
	// System is set for a database with SQL: one that takes Request.Query and
	// Where, a schema beyond columns and a key, and Load.Upsert and TargetWhere.
	System string
	// Methods names the target's load paths, the default first.
	Methods []string
	Cost    Cost
	// SortsKeys says that a key is built after the load, by a sort.
	SortsKeys  bool
	OpenSource func(ctx context.Context, at Endpoint, options Options) (Source, error)
	OpenTarget func(ctx context.Context, at Endpoint, options Options) (Target, error)
}

// Cost is the CPU time that a system takes over a row, roughly, where loading one
// into PostgreSQL is 1.
type Cost struct{ Read, Load float64 }

// Options is what a copy grants to one source or target.
type Options struct {
	// Memory is the bytes that its own buffers may take, batches aside.
	Memory int64
	// Lanes is the most connections or goroutines that should work at once.
	Lanes int
	// Method is one of the driver's Methods, or empty for the best that works.
	Method string
	// DryRun says that a target will only be inspected, prepared and closed, and
	// that none of this may change anything.
	DryRun bool
	// Patience is how long publishing may wait for locks.
	Patience time.Duration
	// Tag, if set, is that of the target's sessions. Any that have it already belong
	// to an earlier try, and are ended.
	Tag uint32
	// Stdin and Stdout are the pipes, or nil where there are none.
	Stdin  io.Reader
	Stdout io.Writer
}

// LanesWithin returns how many lanes of that size fit Memory, from 1 to Lanes.
func (o Options) LanesWithin(laneBytes int64) int {
	return max(min(o.Lanes, int(o.Memory/laneBytes)), 1)
}

// Drivers is the systems that a program knows.
type Drivers []Driver

// For returns the driver of an endpoint.
func (ds Drivers) For(at Endpoint) (Driver, error) {
	var known []string
	for _, d := range ds {
		if slices.Contains(d.Schemes, at.Scheme) {
			return d, nil
		}
		known = append(known, d.Schemes...)
	}
	return Driver{}, Usagef("%q is not a kind of endpoint; use a file's path, or one of %s:, %s:",
		at.Scheme+":", strings.Join(known, ":, "), NodeScheme)
}
