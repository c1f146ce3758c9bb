package wire

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock/penstock/flowctl"
)

// flood sends messages of size bytes until the stream fails, and counts them.
func flood(s *Stream, size int) *atomic.Int64 {
	var count atomic.Int64
	go func() {
		for message := make([]byte, size); s.Send(context.Background(), message) == nil; {
			count.Add(1)
		}
	}()
	return &count
}

func drain(s *Stream) {
	for {
		message, err := s.Recv(context.Background())
		if err != nil {
			return
		}
		flowctl.Put(message)
	}
}

func TestStalledReceiverStopsOnlyItsSender(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size, fit = 128 << 10, 8
		near, far := pipePair(t)
		out, in := streamPair(t, near, far, Data)
		in.SetWindow(fit * size)
		sent := flood(out, size)
		time.Sleep(time.Hour)
		if sent.Load() != fit {
			t.Fatalf("%d messages went into a window of %d", sent.Load(), fit)
		}
		if forCredit, forLink := out.Waited(); forCredit != time.Hour || forLink != 0 {
			t.Fatalf("waited %v for credit and %v for the link", forCredit, forLink)
		}
		for _, class := range []Class{Commands, Data} {
			a, b := streamPair(t, near, far, class)
			go a.Send(t.Context(), pattern(1, 4<<20))
			wantMessage(t, b, pattern(1, 4<<20))
		}
		wantMessage(t, in, make([]byte, size))
		synctest.Wait()
		if sent.Load() != fit+1 {
			t.Fatalf("taking one message let %d through", sent.Load()-fit)
		}
	})
}

func TestEmptyMessagesCostCredit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := pipePair(t)
		out, _ := streamPair(t, near, far, Commands)
		sent := flood(out, 0)
		synctest.Wait()
		if sent.Load() != 256 {
			t.Fatalf("%d empty messages went on the initial credit", sent.Load())
		}
	})
}

func TestOversizeMessagesPassSinglyToAWaitingReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := pipePair(t)
		out, in := streamPair(t, near, far, Data)
		before := flowctl.Outstanding()
		sent := flood(out, 1<<20)
		for taken := range int64(3) {
			synctest.Wait()
			if sent.Load() != taken || flowctl.Outstanding() != before {
				t.Fatalf("%d sent and %d held after %d were asked for", sent.Load(), flowctl.Outstanding()-before, taken)
			}
			wantMessage(t, in, make([]byte, 1<<20))
		}
	})
}

func TestCancelledSend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := pacedPair(t, flowctl.NewRate(10_000))
		out, in := streamPair(t, near, far, Data)
		sendForASecond := func() {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			wantError(t, out.Send(ctx, make([]byte, 1<<20)), context.DeadlineExceeded, "")
		}
		sendForASecond() // waits for credit, so is withdrawn
		must(t, out.Send(t.Context(), []byte("next")))
		wantMessage(t, in, []byte("next"))

		in.SetWindow(2 << 20)
		sendForASecond() // is under way, so resets the stream
		_, err := in.Recv(t.Context())
		wantReset(t, err, "middle of a message")
	})
}

func TestRatePacesDataButNotCommandsOrHeartbeats(t *testing.T) {
	for _, rate := range []int64{100, 10_000, 1_000_000} {
		t.Run(fmt.Sprint(rate), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				near, far := pacedPair(t, flowctl.NewRate(rate))
				out, in := streamPair(t, near, far, Data)
				ask, asked := streamPair(t, near, far, Commands)
				in.SetWindow(64 << 20)
				go drain(in)
				flood(out, 1<<20)
				time.Sleep(100 * time.Second)
				must(t, far.Err())
				if sent, _ := near.Traffic(); sent < 95*rate || sent > 101*rate {
					t.Fatalf("%d bytes in 100 s", sent)
				}
				if forCredit, forLink := out.Waited(); forLink < 10*forCredit {
					t.Fatalf("waited %v for credit and %v for the link", forCredit, forLink)
				}
				start := time.Now()
				must(t, ask.Send(t.Context(), []byte("status")))
				wantMessage(t, asked, []byte("status"))
				twoBatches := 2 * max(3*batchTime, smallestBatch*time.Second/time.Duration(rate))
				if took := time.Since(start); took > twoBatches {
					t.Fatalf("a command took %v", took)
				}
			})
		})
	}
}

func TestCreditAheadFillsALongLink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const gigabit = 125_000_000
		near, far := delayedPair(t, 50*time.Millisecond, flowctl.NewRate(gigabit))
		out, in := streamPair(t, near, far, Data)
		in.SetWindow(16 << 20)
		go drain(in)
		flood(out, 512<<10)
		time.Sleep(300 * time.Millisecond)
		_, before := far.Traffic()
		time.Sleep(time.Second)
		if _, after := far.Traffic(); after-before < gigabit*97/100 {
			t.Fatalf("%d bytes in a second", after-before)
		}
	})
}
