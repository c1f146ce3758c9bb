package wire

import (
	"context"
	"errors"
	"io"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock/penstock/flowctl"
)

// FuzzSession plays a peer that holds the key. Each five bytes of the script
// are a frame, and one thing that the link's user does.
func FuzzSession(f *testing.F) {
	f.Add([]byte{1, 1, 1, 0, 1, 4, 1, 9, 4, 0, 4, 1, 5, 5, 2, 5, 1, 0, 0, 3, 8, 0, 0, 0, 0})
	f.Add([]byte{1, 1, 1, 0, 1, 2, 1, 148, 0, 5, 4, 1, 148, 200, 4, 6, 1, 0, 3, 0})
	f.Fuzz(func(t *testing.T, script []byte) {
		synctest.Test(t, func(t *testing.T) {
			peer, link := bareOnPipe(t)
			go io.Copy(io.Discard, peer)
			s, err := link.Open(Data)
			must(t, err)
			for ; len(script) >= 5 && link.Err() == nil; script = script[5:] {
				value := uint64(script[2])
				if value >= 128 {
					value = 1 << (value % 64)
				}
				peer.send(t, frame{kind(script[0] % 10), uint32(script[1] % 8), value, make([]byte, script[3])})
				synctest.Wait()
				s = act(t, link, s, script[4])
			}
			peer.Close()
			<-link.Done()
			if err := link.Err(); !errors.Is(err, ErrLost) && !errors.Is(err, ErrProtocol) && !errors.Is(err, ErrClosed) {
				t.Fatalf("the link ended with %v", err)
			}
		})
	})
}

// act does one thing with s, and returns the stream to use next.
func act(t *testing.T, link *Link, s *Stream, action byte) *Stream {
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	switch action % 7 {
	case 1:
		if next, err := link.Accept(ctx); err == nil {
			return next
		}
	case 2:
		if message, err := s.Recv(ctx); err == nil {
			flowctl.Put(message)
		}
	case 3:
		s.CloseSend()
	case 4:
		s.Reset("")
	case 5:
		s.SetWindow(int64(action) << 18)
	case 6:
		s.Send(ctx, make([]byte, int(action)<<9))
	}
	return s
}

// FuzzSplit feeds the frame decoder raw bytes, in two reads.
func FuzzSplit(f *testing.F) {
	all, _ := goldenBytes(f)
	f.Add(all, uint16(40))
	f.Fuzz(func(t *testing.T, input []byte, at uint16) {
		var s splitter
		var seen []byte
		cut := min(int(at), len(input))
		for _, piece := range [][]byte{input[:cut], input[cut:]} {
			err := s.split(piece, func(sealed []byte) error {
				if size, err := frameSize(sealed); err != nil || size != len(sealed) || size != len(parseFrame(sealed).payload)+overhead {
					t.Fatalf("passed a bad frame of %d bytes", len(sealed))
				}
				seen = append(seen, sealed...)
				return nil
			})
			if err != nil {
				wantError(t, err, ErrProtocol, "malformed")
				return
			}
		}
		if !slices.Equal(append(seen, s.partial...), input) {
			t.Fatal("the frames do not add up to the input")
		}
	})
}
