package engine

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/penstock/penstock/connectors"
)

// watchdog gives up on a source or a target that makes no progress.
type watchdog struct{ fed atomic.Bool }

func (w *watchdog) feed() { w.fed.Store(true) }

// guard runs work, and stops it once it has not fed the watchdog for limit,
// unless that is 0. Time in which it is idle does not count, and working is asked last.
func (w *watchdog) guard(ctx context.Context, limit time.Duration, idle func() bool, working func(context.Context) bool, work func(context.Context) error) error {
	if limit <= 0 {
		return work(ctx)
	}
	stalled := connectors.Transient(fmt.Errorf("it made no progress for %v; if it is only slow, raise --stall-timeout", limit))
	ctx, stop := context.WithCancelCause(ctx)
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		// Counted in ticks, so that a process that was itself suspended blames nobody.
		const ticks = 8
		ticker := time.NewTicker(max(limit/ticks, time.Millisecond))
		defer ticker.Stop()
		for hungry := 0; ; {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			if hungry++; w.fed.Swap(false) || idle() {
				hungry = 0
			} else if hungry >= ticks {
				asking, cancel := context.WithTimeout(ctx, min(max(limit, time.Second), time.Minute))
				if hungry = 0; !working(asking) && !w.fed.Load() {
					stop(stalled)
				}
				cancel()
			}
		}
	}()
	err := work(ctx)
	stop(nil)
	if <-watched; err != nil && context.Cause(ctx) == stalled {
		return stalled
	}
	return err
}

func notAsked(context.Context) bool { return false }
