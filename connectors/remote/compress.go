package remote

import (
	"sync/atomic"
	"time"

	"github.com/penstock/penstock/codec/pack"
	"github.com/penstock/penstock/connectors"
)

// Compress is a value of --compress. Empty is auto.
type Compress string

var fixedLevels = map[Compress]pack.Level{"none": pack.None, "fast": pack.Fast, "best": pack.Best}

// Check refuses an unknown value.
func (c Compress) Check() error {
	if _, fixed := fixedLevels[c]; !fixed && c != "auto" && c != "" {
		return connectors.Usagef("--compress takes auto, none, fast or best, not %q", c)
	}
	return nil
}

const (
	// A level is judged over this long, at least.
	judgeAfter = 100 * time.Millisecond
	// The link must keep up for this long before less packing is tried.
	firstPatience = 400 * time.Millisecond
)

// levels packs harder while the link is the limit, and less while it is not.
// It starts at the best level, since a slow link hides behind socket buffers at
// first, and packing too hard costs far less than packing too little.
type levels struct {
	level atomic.Uint32
	fixed bool

	judged     time.Time
	waited     time.Duration // for the link, up to judged
	quietSince time.Time
	patience   time.Duration
}

func newLevels(c Compress, now time.Time) *levels {
	level, fixed := fixedLevels[c]
	if !fixed {
		level = pack.Best
	}
	l := &levels{fixed: fixed, judged: now, quietSince: now, patience: firstPatience}
	l.level.Store(uint32(level))
	return l
}

func (l *levels) current() pack.Level { return pack.Level(l.level.Load()) }

// observe takes the whole time spent waiting for the link so far.
func (l *levels) observe(now time.Time, waited time.Duration) {
	elapsed := now.Sub(l.judged)
	if l.fixed || elapsed < judgeAfter {
		return
	}
	linkIsLimit := waited-l.waited > elapsed/3
	l.judged, l.waited = now, waited
	switch level := l.current(); {
	case linkIsLimit && level < pack.Best:
		// Each try that fails makes the next one rarer.
		l.quietSince, l.patience = now, 4*l.patience
		l.level.Store(uint32(level + 1))
	case linkIsLimit:
		l.quietSince = now
	case level > pack.None && now.Sub(l.quietSince) >= l.patience:
		l.quietSince = now
		l.level.Store(uint32(level - 1))
	}
}
