package engine

import "time"

// stopwatch adds up the time for which something was so.
type stopwatch struct {
	total time.Duration
	since time.Time // zero while it is not
}

func (s *stopwatch) set(running bool) {
	if running && s.since.IsZero() {
		s.since = time.Now()
	} else if !running {
		s.total, s.since = s.read(), time.Time{}
	}
}

func (s *stopwatch) read() time.Duration {
	if s.since.IsZero() {
		return s.total
	}
	return s.total + time.Since(s.since)
}
