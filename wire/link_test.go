package wire

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/penstock/penstock/flowctl"
)

func onBothTransports(t *testing.T, test func(t *testing.T, near, far *Link)) {
	for name, pair := range map[string]func(testing.TB) (*Link, *Link){"socket": socketPair, "pipe": pipePair} {
		t.Run(name, func(t *testing.T) {
			near, far := pair(t)
			test(t, near, far)
		})
	}
}

func sendAll(ctx context.Context, s *Stream, messages ...[]byte) error {
	for _, message := range messages {
		if err := s.Send(ctx, message); err != nil {
			return err
		}
	}
	return s.CloseSend()
}

func wantEnd(t *testing.T, s *Stream, kind error) {
	t.Helper()
	_, err := s.Recv(t.Context())
	wantError(t, err, kind, "")
}

func wantReset(t *testing.T, err error, reason string) {
	t.Helper()
	if reset, ok := errors.AsType[*ResetError](err); !ok || !strings.Contains(reset.Reason, reason) {
		t.Fatalf("got %v, want a reset for %q", err, reason)
	}
}

func TestMessagesArriveWholeOnManyStreamsBothWays(t *testing.T) {
	onBothTransports(t, func(t *testing.T, near, far *Link) {
		random := rand.New(rand.NewPCG(1, 2))
		var senders errgroup.Group
		want := map[*Stream][][]byte{}
		for i := range 8 {
			a, b := streamPair(t, near, far, Class(i%2))
			near, far = far, near
			if b.Class() != Class(i%2) {
				t.Fatalf("stream %d has class %d", i, b.Class())
			}
			for _, ends := range [][2]*Stream{{a, b}, {b, a}} {
				var messages [][]byte
				for _, size := range []int{0, 1, maxPayload, maxPayload + 1, 0, 2 * maxPayload} {
					messages = append(messages, pattern(byte(i), size), pattern(byte(i), random.IntN(1<<random.IntN(21))))
				}
				ends[1].SetWindow(random.Int64N(1 << random.IntN(23)))
				want[ends[1]] = messages
				senders.Go(func() error { return sendAll(t.Context(), ends[0], messages...) })
			}
		}
		for s, messages := range want {
			for _, message := range messages {
				wantMessage(t, s, message)
			}
			wantEnd(t, s, io.EOF)
		}
		must(t, senders.Wait())
		for _, link := range []*Link{near, far} {
			link.mu.Lock()
			if len(link.streams)+link.ours.unfinished+link.theirs.unfinished != 0 {
				t.Error("finished streams are still held")
			}
			link.mu.Unlock()
		}
	})
}

func TestHugeMessageBetweenSmallOnes(t *testing.T) {
	near, far := socketPair(t)
	out, in := streamPair(t, near, far, Data)
	in.SetWindow(128 << 10)
	messages := [][]byte{[]byte("before"), pattern(1, 100_000_000), []byte("after")}
	sent := inBackground(func() error { return sendAll(t.Context(), out, messages...) })
	for _, message := range messages {
		wantMessage(t, in, message)
	}
	must(t, <-sent)
}

func TestOverlongCommandIsRefusedByItsSender(t *testing.T) {
	near, far := pipePair(t)
	out, in := streamPair(t, near, far, Commands)
	if out.Send(t.Context(), make([]byte, Commands.MaxMessage()+1)) == nil {
		t.Fatal("sent a message over the limit")
	}
	must(t, out.Send(t.Context(), nil))
	wantMessage(t, in, nil)
}

func TestCloseDeliversWhatWasSent(t *testing.T) {
	onBothTransports(t, func(t *testing.T, near, far *Link) {
		ended, endedIn := streamPair(t, near, far, Data)
		open, openIn := streamPair(t, near, far, Data)
		endedIn.SetWindow(16 << 20)
		big := pattern(1, 8<<20)
		must(t, sendAll(t.Context(), ended, big))
		must(t, open.Send(t.Context(), []byte("last")))
		must(t, open.Send(t.Context(), []byte("never read, and freed by Close")))
		must(t, near.Close())
		<-far.Done()
		wantError(t, far.Err(), ErrClosed, "by the peer")
		wantMessage(t, endedIn, big)
		wantEnd(t, endedIn, io.EOF)
		wantMessage(t, openIn, []byte("last"))
		must(t, far.Close())
		wantEnd(t, openIn, ErrClosed)
		wantError(t, open.Send(t.Context(), nil), ErrClosed, "")
		_, err := near.Open(Data)
		wantError(t, err, ErrClosed, "")
		_, err = far.Accept(t.Context())
		wantError(t, err, ErrClosed, "")
		sent, _ := near.Traffic()
		if _, received := far.Traffic(); sent != received || sent < int64(len(big)) {
			t.Fatalf("%d bytes sent and %d received", sent, received)
		}
	})
}

func TestReset(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := pipePair(t)
		a, b := streamPair(t, near, far, Data)
		before := flowctl.Outstanding()
		must(t, a.Send(t.Context(), []byte("unread")))
		must(t, b.Send(t.Context(), []byte("unread")))
		blocked := inBackground(func() error { return a.Send(t.Context(), make([]byte, 1<<20)) })
		synctest.Wait()
		b.Reset("disk full" + strings.Repeat("é", maxReason))
		wantReset(t, <-blocked, "disk full")
		for _, s := range []*Stream{a, b} {
			_, err := s.Recv(t.Context())
			wantReset(t, err, "disk full")
			wantReset(t, s.CloseSend(), "disk full")
		}
		if flowctl.Outstanding() != before {
			t.Fatal("the unread messages were not freed")
		}
		must(t, near.Err())
	})
}

func TestResetAfterCloseSendLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := pipePair(t)
		a, b := streamPair(t, near, far, Commands)
		must(t, sendAll(t.Context(), a, []byte("reply")))
		a.Reset("done")
		synctest.Wait()
		wantMessage(t, b, []byte("reply"))
		wantEnd(t, b, io.EOF)
		wantReset(t, b.Send(t.Context(), nil), "done")
	})
}

func TestResetsRacingWithTrafficLeaveTheLinkSound(t *testing.T) {
	onBothTransports(t, func(t *testing.T, near, far *Link) {
		message := pattern(1, 300<<10)
		for i := range 200 {
			out, in := streamPair(t, near, far, Data)
			in.SetWindow(2 << 20)
			ctx, cancel := context.WithCancel(t.Context())
			sent := inBackground(func() (err error) {
				for err == nil {
					err = out.Send(ctx, message)
				}
				message[0]++ // The race detector sees if the link still reads it.
				return err
			})
			got, err := in.Recv(ctx)
			must(t, err)
			flowctl.Put(got)
			[]func(){cancel, func() { in.Reset("") }, func() { out.Reset("") }}[i%3]()
			<-sent
			cancel()
			out.Reset("")
		}
		out, in := streamPair(t, near, far, Data)
		must(t, out.Send(t.Context(), []byte("sound")))
		wantMessage(t, in, []byte("sound"))
	})
}

func TestStreamLimitIsOnUnfinishedStreams(t *testing.T) {
	near, far := pipePair(t)
	var last *Stream
	for range MaxStreams {
		last, _ = streamPair(t, near, far, Data)
	}
	if _, err := near.Open(Data); err == nil {
		t.Fatal("opened a stream over the limit")
	}
	last.Reset("")
	streamPair(t, near, far, Data)
}

func TestClosedLinksLeaveNoGoroutines(t *testing.T) {
	t.Run("link", func(t *testing.T) { socketPair(t) })
	stacks := make([]byte, 1<<20)
	var left string
	for range 1000 { // A goroutine takes a moment to go after its last act.
		left = string(stacks[:runtime.Stack(stacks, true)])
		if !strings.Contains(left, "wire.(*Li") && !strings.Contains(left, "gnet/v2.") {
			return
		}
		time.Sleep(5 * time.Millisecond)
	}
	t.Fatal(left)
}

func TestAllocationsPerFrame(t *testing.T) {
	near, far := socketPair(t)
	out, in := streamPair(t, near, far, Data)
	in.SetWindow(16 << 20)
	const frames = 16
	message := pattern(1, frames*maxPayload)
	got := testing.AllocsPerRun(100, func() {
		must(t, out.Send(t.Context(), message))
		wantMessage(t, in, message)
	})
	// Noise allocates a 12-byte nonce for each frame, at each end.
	if got > 2*frames+4 {
		t.Fatalf("%v allocations for %d frames", got, frames)
	}
}
