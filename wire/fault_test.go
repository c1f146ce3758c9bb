package wire

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func openFrame(stream uint32, class Class) frame {
	return frame{kind: kindOpen, stream: stream, value: uint64(class)}
}

func dataFrame(left uint64, length int) frame {
	return frame{kindData, 1, left, make([]byte, length)}
}

func TestViolationsEndTheLinkAndTellThePeer(t *testing.T) {
	open, end := openFrame(1, Data), frame{kind: kindEnd, stream: 1}
	var opens, resets []frame
	for i := range uint32(maxBacklog + 1) {
		opens = append(opens, openFrame(2*i+1, Data))
		resets = append(resets, opens[i], frame{kind: kindReset, stream: 2*i + 1})
	}
	for _, c := range []struct {
		want   string
		frames []frame
	}{
		{"DATA without credit", []frame{open, dataFrame(1<<30, 1)}},
		{"DATA without credit", []frame{open, {kind: kindReady, stream: 1, value: 1 << 30}, dataFrame(1<<30, 1)}},
		{"DATA without credit", append([]frame{open}, slices.Repeat([]frame{dataFrame(0, 0)}, 257)...)},
		{"over the limit", []frame{open, dataFrame(1<<63, 1)}},
		{"over the limit", []frame{openFrame(1, Commands), {kind: kindReady, stream: 1, value: 64<<20 + 1}}},
		{"does not fit", []frame{open, dataFrame(1, 2)}},
		{"does not fit", []frame{open, dataFrame(1, 0)}},
		{"does not fit", []frame{open, dataFrame(10, 2), dataFrame(10, 2)}},
		{"middle of a message", []frame{open, dataFrame(10, 2), end}},
		{"after its END", []frame{open, end, dataFrame(1, 1)}},
		{"after its END", []frame{open, end, end}},
		{"never opened", []frame{dataFrame(1, 1)}},
		{"never opened", []frame{{kind: kindSend, stream: 2}}},
		{"never opened", []frame{{kind: kindEnd}}},
		{"takes credit back", []frame{open, {kind: kindSend, stream: 1, value: 1}}},
		{"takes credit back", []frame{open, {kind: kindSend, stream: 1, value: 1 << 63}}},
		{"when 3 is next", []frame{open, open}},
		{"unknown class", []frame{openFrame(1, 2)}},
		{"too many streams: over 1024", opens[:MaxStreams+1]},
		{"too many streams: over 4096", resets},
		{"malformed frame of type 9", []frame{{kind: 9}}},
		{"malformed PING", []frame{{kind: kindPing, payload: []byte{1}}}},
		{"malformed DATA", []frame{open, dataFrame(maxPayload+1, maxPayload+1)}},
	} {
		t.Run(c.want, func(t *testing.T) {
			peer, link := bareOnSocket(t)
			peer.send(t, c.frames...)
			<-link.Done()
			wantError(t, link.Err(), ErrProtocol, c.want)
			if reason := peer.closeReason(t); !strings.Contains(reason, c.want) {
				t.Fatalf("the peer was told %q", reason)
			}
		})
	}
}

func TestAlteredDataIsNeverDelivered(t *testing.T) {
	peer, link := bareOnSocket(t)
	sealed := peer.sealed(t, openFrame(1, Data), dataFrame(100, 100))
	sealed[len(sealed)-50] ^= 1
	_, err := peer.Write(sealed)
	must(t, err)
	s, err := link.Accept(t.Context())
	must(t, err)
	_, err = s.Recv(t.Context())
	wantError(t, err, ErrProtocol, "altered")
}

func TestPeersAccusationIsReported(t *testing.T) {
	peer, link := bareOnSocket(t)
	peer.send(t, frame{kind: kindClose, payload: []byte("bad\nframe")})
	<-link.Done()
	wantError(t, link.Err(), ErrProtocol, `reports "bad\nframe"`)
}

func TestCutAtAnyByteIsNeverEOF(t *testing.T) {
	frames := []frame{dataFrame(6, 3), dataFrame(3, 3), {kind: kindEnd, stream: 1}}
	for cut := range 3*overhead + 6 {
		t.Run("", func(t *testing.T) {
			peer, link := bareOnSocket(t)
			peer.send(t, openFrame(1, Data))
			s, err := link.Accept(t.Context())
			must(t, err)
			_, err = peer.Write(peer.sealed(t, frames...)[:cut])
			must(t, err)
			peer.Close()
			if cut >= 2*overhead+6 {
				wantMessage(t, s, make([]byte, 6))
			}
			if _, err = s.Recv(t.Context()); !errors.Is(err, ErrLost) || errors.Is(err, io.EOF) {
				t.Fatalf("a cut after %d bytes gave %v", cut, err)
			}
		})
	}
}

func wantLostInAboutThirtySeconds(t *testing.T, link *Link, why string) {
	start := time.Now()
	<-link.Done()
	wantError(t, link.Err(), ErrLost, why)
	if took := time.Since(start); took < 30*time.Second || took > 35*time.Second {
		t.Fatalf("noticed after %v", took)
	}
}

func TestSilentPeerIsNoticed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		peer, link := bareOnPipe(t)
		go io.Copy(io.Discard, peer)
		wantLostInAboutThirtySeconds(t, link, "nothing heard")
	})
}

func TestPeerThatNeverReadsIsCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		peer, link := bareOnPipe(t)
		pings := peer.sealed(t, slices.Repeat([]frame{{kind: kindPing}}, 100)...)
		go func() {
			for ping := range slices.Chunk(pings, overhead) {
				if _, err := peer.Write(ping); err != nil {
					return
				}
				select {
				case <-time.After(time.Second):
				case <-link.Done():
				}
			}
		}()
		s, err := link.Open(Data)
		must(t, err)
		flood(s, 1000)
		wantLostInAboutThirtySeconds(t, link, "stopped reading")
	})
}

func TestCloseDoesNotWaitForAFrozenPeer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, link := bareOnPipe(t)
		start := time.Now()
		wantError(t, link.Close(), ErrLost, "did not confirm")
		if took := time.Since(start); took != closeWait {
			t.Fatalf("Close took %v", took)
		}
	})
}
