package flowctl

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestRateIsSharedBySenders(t *testing.T) {
	for _, perSecond := range []int{10, 1000, 50_000_000} {
		synctest.Test(t, func(t *testing.T) {
			rate, start := NewRate(int64(perSecond)), time.Now()
			var senders sync.WaitGroup
			for range 4 {
				senders.Go(func() {
					if err := rate.Wait(t.Context(), 5*perSecond); err != nil {
						t.Error(err)
					}
				})
			}
			senders.Wait()
			if took := time.Since(start); (took - 20*time.Second).Abs() > 110*time.Millisecond {
				t.Fatalf("20 seconds' worth at %d took %v", perSecond, took)
			}
		})
	}
}

func TestNoRateNeverWaits(t *testing.T) {
	if rate := NewRate(0); rate != nil || rate.Wait(t.Context(), 1<<30) != nil {
		t.Fatal("a rate of 0 is a limit")
	}
}

func TestRateWaitEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		if err := NewRate(100).Wait(ctx, 1000); !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
	})
}
