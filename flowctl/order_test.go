package flowctl

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// sequence is the numbers below length, each step of which takes a random time.
type sequence struct {
	seed         uint64
	length       int
	failures     map[string]error // by step, such as "work 7"
	taken, given int
	dropped      atomic.Int64
}

type numberWorker struct {
	*sequence
	item int
}

func (w *numberWorker) step(name string) error {
	random := rand.New(rand.NewPCG(w.seed, uint64(w.item)<<8|uint64(name[0])))
	time.Sleep(time.Duration(random.IntN(1 << random.IntN(12))))
	return w.failures[fmt.Sprint(name, " ", w.item)]
}

func (w *numberWorker) Take(context.Context) error {
	w.item = w.taken
	w.taken++
	if w.item == w.length {
		return io.EOF
	}
	return w.step("take")
}

func (w *numberWorker) Work() error { return w.step("work") }

func (w *numberWorker) Give(context.Context) error {
	if w.item != w.given {
		return fmt.Errorf("%d came when %d was due", w.item, w.given)
	}
	err := w.step("give")
	if err == nil {
		w.given++
	}
	return err
}

func (w *numberWorker) Drop() { w.dropped.Add(1) }

func (s *sequence) run(ctx context.Context, t *testing.T, count int) error {
	workers := make([]Worker, count)
	for i := range workers {
		workers[i] = &numberWorker{sequence: s}
	}
	err := InOrder(ctx, workers)
	if s.dropped.Load() != int64(count) {
		t.Fatalf("%d of %d workers were dropped", s.dropped.Load(), count)
	}
	return err
}

func TestInOrder(t *testing.T) {
	first, later := errors.New("first"), errors.New("later")
	for _, c := range []struct {
		length, given int
		failures      map[string]error
		want          error
	}{
		{0, 0, nil, nil},
		{50, 50, nil, nil},
		{50, 7, map[string]error{"take 7": first}, first},
		{50, 7, map[string]error{"work 7": first, "work 8": later, "take 9": later}, first},
		{50, 7, map[string]error{"give 7": first, "take 8": later}, first},
		{50, 49, map[string]error{"work 49": first}, first},
		{50, 7, map[string]error{"work 7": io.EOF}, io.ErrUnexpectedEOF},
		{50, 7, map[string]error{"give 7": io.EOF}, io.ErrUnexpectedEOF},
	} {
		for seed := range uint64(20) {
			synctest.Test(t, func(t *testing.T) {
				s := &sequence{seed: seed, length: c.length, failures: c.failures}
				if err := s.run(t.Context(), t, int(seed%5+1)); err != c.want || s.given != c.given {
					t.Fatalf("seed %d: got %v after %d items, want %v after %d", seed, err, s.given, c.want, c.given)
				}
			})
		}
	}
}

func TestInOrderEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Microsecond)
		defer cancel()
		if err := (&sequence{length: 1 << 30}).run(ctx, t, 3); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatal(err)
		}
	})
}
