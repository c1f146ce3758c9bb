package flowctl

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

// fits tries to acquire n bytes, waiting a second of virtual time.
func fits(t *testing.T, b *Budget, n int64) bool {
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	err := b.Acquire(ctx, n)
	if err != nil && !errors.Is(err, context.DeadlineExceeded) {
		t.Fatal(err)
	}
	return err == nil
}

func TestBudgetWaitsForRelease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(100)
		if !fits(t, b, 60) || fits(t, b, 41) || !fits(t, b, 40) {
			t.Fatal("the budget is not 100")
		}
		time.AfterFunc(time.Millisecond, func() { b.Release(60) })
		if !fits(t, b, 60) {
			t.Fatal("a release did not reach the waiter")
		}
	})
}

func TestOversizeRequestPassesAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(100)
		if !fits(t, b, 1) || fits(t, b, 1000) {
			t.Fatal("it passed beside another")
		}
		b.Release(1)
		if !fits(t, b, 1000) || fits(t, b, 1) {
			t.Fatal("it did not take the whole budget")
		}
		b.Release(1000)
		if !fits(t, b, 100) {
			t.Fatal("it did not give the whole budget back")
		}
	})
}

func TestFreeIsWhatNobodyHolds(t *testing.T) {
	b := NewBudget(900)
	if err := b.Acquire(t.Context(), 300); err != nil || b.Free() != 600 {
		t.Fatalf("got %d and %v", b.Free(), err)
	}
}
