package remote

import (
	"testing"
	"time"

	"github.com/penstock/penstock/codec/pack"
)

// timeAtEachLevel plays a minute on a link that is the limit below that level.
func timeAtEachLevel(compress Compress, enough pack.Level) (spent [pack.Best + 1]time.Duration) {
	const step = 20 * time.Millisecond
	now, waited := time.Unix(0, 0), time.Duration(0)
	l := newLevels(compress, now)
	for range time.Minute / step {
		if spent[l.current()] += step; l.current() < enough {
			waited += step * 3 / 4
		}
		now = now.Add(step)
		l.observe(now, waited)
	}
	return spent
}

func TestAutoSettlesOnTheLeastPackingThatTheLinkAllows(t *testing.T) {
	for enough := range pack.Best + 2 {
		if spent := timeAtEachLevel("auto", enough); spent[min(enough, pack.Best)] < 58*time.Second {
			t.Errorf("where level %d is enough, the time at each level was %v", enough, spent)
		}
	}
}

func TestAChosenLevelStays(t *testing.T) {
	if spent := timeAtEachLevel("fast", pack.Best); spent[pack.Fast] != time.Minute {
		t.Errorf("the time at each level was %v", spent)
	}
}
