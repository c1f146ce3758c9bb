package engine

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/connectors/remote"
)

// CopyOn is Copy, run by the node at that address, so that rows go from node to
// node. All the job's endpoints must be behind nodes.
func (e *Engine) CopyOn(ctx context.Context, address string, job Job, watch func(Report)) Report {
	if err := job.check(e.Drivers); err != nil {
		return Failed(err)
	}
	runner := remote.Node{Address: remote.WithPort(address)}
	endpoints := slices.Concat([]string{job.Source}, job.Targets)
	for i, text := range endpoints {
		at, err := e.resolve(text, i > 0)
		if err != nil {
			return Failed(err)
		} else if at.Scheme != connectors.NodeScheme {
			return Failed(connectors.Usagef("with --on, every endpoint must be behind a node, and %s is not; "+
				"give it to a node with --expose NAME=URL, and name it as penstock://HOST:PORT/NAME", at))
		}
		node, _, err := remote.Locate(at)
		if err != nil {
			return Failed(err)
		} else if node.KeyFile != "" {
			return Failed(connectors.Usagef("with --on, the node dials with its own key, so %s cannot take key-file=; use --key-file", at))
		}
		endpoints[i] = at.URL.String()
	}
	job.Source, job.Targets = endpoints[0], endpoints[1:]
	text, err := json.Marshal(job)
	if err != nil {
		return Failed(err)
	}
	var report Report
	var malformed error
	keep := func(r remote.Reject) error {
		if e.Rejects == nil {
			return nil
		} else if r.Row == nil {
			return e.Rejects.Reset()
		}
		return e.Rejects.Add(*r.Row)
	}
	var final bool
	var patience patience
	client, caller := e.Client(&Job{StallTimeout: job.StallTimeout}), rand.Text()
	for heard := int64(0); ; time.Sleep(firstPause * 5) { // the copy goes on while its caller is cut off
		before := heard
		final, err = client.Run(ctx, runner, remote.Run{Self: runner.Address, Job: text, Caller: caller, Again: heard > 0}, keep, WatchInterval(0), func(text json.RawMessage) {
			report, heard = Report{}, heard+1
			if malformed = json.Unmarshal(text, &report); malformed == nil && watch != nil {
				watch(report)
			}
		})
		if patience.reached = heard > 0; patience.reached && heard == before && errors.Is(err, connectors.ErrTransient) {
			err = fmt.Errorf("the node was lost in the middle of the copy; once it is back, the same command finishes it: %w", err)
		}
		if ctx.Err() != nil || !errors.Is(err, connectors.ErrTransient) || !patience.allows(heard, job.retryFor()) {
			break
		}
	}
	switch {
	case !final:
		return Failed(err)
	case malformed != nil:
		return Failed(fmt.Errorf("the node's report is malformed: %w", malformed))
	case err != nil && !report.OK:
		report.Error = err.Error()
	}
	return report
}
