package flowctl

import (
	"context"

	"golang.org/x/time/rate"
)

// Rate paces bytes, for any number of senders together. A nil Rate is no limit.
type Rate struct{ limiter *rate.Limiter }

// NewRate returns a limit of bytesPerSecond, or nil if that is not positive.
func NewRate(bytesPerSecond int64) *Rate {
	if bytesPerSecond <= 0 {
		return nil
	}
	// A twentieth of a second's burst absorbs timer jitter.
	return &Rate{rate.NewLimiter(rate.Limit(bytesPerSecond), int(max(bytesPerSecond/20, 1)))}
}

// Wait returns once n more bytes are within the limit.
func (r *Rate) Wait(ctx context.Context, n int) error {
	for r != nil && n > 0 {
		step := min(n, r.limiter.Burst())
		if err := r.limiter.WaitN(ctx, step); err != nil {
			return err
		}
		n -= step
	}
	return nil
}
