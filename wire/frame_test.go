package wire

import (
	"bytes"
	"encoding/hex"
	"slices"
	"strings"
	"testing"

	"github.com/flynn/noise"
)

// golden is one frame of each type in sequence, under a key of 32 sevens. The
// bytes were computed from docs/wire.md with OpenSSL's AES-GCM.
var golden = []struct {
	frame frame
	hex   string
}{
	{frame{kindOpen, 1, 1, nil}, "01010000010000000100000000000000 8dfc349190aa5b30bf5a0c943bb8691f"},
	{frame{kindReady, 1, 100000, nil}, "0102000001000000a086010000000000 6cdbd88b5d41ea986242ecfd6545b60b"},
	{frame{kindSend, 1, 1048576, nil}, "01030000010000000000100000000000 c6827cb75ccd0cf8bed04421a40c66ac"},
	{frame{kindData, 1, 5, []byte("hello")}, "01040500010000000500000000000000 e0960654f4d194111cba644e0a05f8f7b3ade66d9f"},
	{frame{kindEnd, 1, 0, nil}, "01050000010000000000000000000000 46126112b4e5e92f20e5f695ce0b3f11"},
	{frame{kindReset, 1, 0, []byte("no")}, "01060200010000000000000000000000 cacd8e5caeb56f008535a833f3530fc1b00a"},
	{frame{kindPing, 0, 0, nil}, "01070000000000000000000000000000 d94f8990362c440ba60e11b59b5433f0"},
	{frame{kindClose, 0, 0, nil}, "01080000000000000000000000000000 6f5ee55bedea183536af18df1033abe7"},
}

const goldenPingAfterRekey = "01070000000000000000000000000000 04cd021e977ce6422399b8667b179b4a"

func goldenCipher() cipher {
	return cipher{noise.UnsafeNewCipherState(suite, [32]byte(bytes.Repeat([]byte{7}, 32)), 0)}
}

func unhex(t testing.TB, text string) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	must(t, err)
	return b
}

// goldenBytes also returns the offset at which each frame ends.
func goldenBytes(t testing.TB) (all []byte, ends []int) {
	for _, g := range golden {
		all = append(all, unhex(t, g.hex)...)
		ends = append(ends, len(all))
	}
	return all, ends
}

// decodeGolden counts the frames that pieces yield, each of which must be the golden one.
func decodeGolden(t *testing.T, pieces ...[]byte) (count int, err error) {
	var s splitter
	c := goldenCipher()
	for _, piece := range pieces {
		err := s.split(slices.Clone(piece), func(sealed []byte) error {
			got, want := parseFrame(sealed), golden[count].frame
			if err := c.unseal(got.payload, sealed); err != nil {
				return err
			}
			if got.kind != want.kind || got.stream != want.stream || got.value != want.value || !bytes.Equal(got.payload, want.payload) {
				t.Fatalf("got frame %v, want %v", got, want)
			}
			count++
			return nil
		})
		if err != nil {
			return count, err
		}
	}
	return count, nil
}

func TestGoldenFrames(t *testing.T) {
	c := goldenCipher()
	for _, g := range golden {
		got, err := c.seal(nil, g.frame)
		must(t, err)
		if !bytes.Equal(got, unhex(t, g.hex)) {
			t.Errorf("%v is %x, want %s", g.frame.kind, got, g.hex)
		}
	}
}

func TestEveryPrefixYieldsOnlyItsWholeFrames(t *testing.T) {
	all, ends := goldenBytes(t)
	for cut := range len(all) + 1 {
		want, _ := slices.BinarySearch(ends, cut+1)
		if got, err := decodeGolden(t, all[:cut]); got != want || err != nil {
			t.Fatalf("%d bytes gave %d frames and %v, want %d", cut, got, err, want)
		}
		if got, err := decodeGolden(t, all[:cut], all[cut:]); got != len(golden) || err != nil {
			t.Fatalf("two reads cut at %d gave %d frames and %v", cut, got, err)
		}
		if got, err := decodeGolden(t, slices.Collect(slices.Chunk(all, cut+1))...); got != len(golden) || err != nil {
			t.Fatalf("reads of %d bytes gave %d frames and %v", cut+1, got, err)
		}
	}
}

func TestEveryFlippedBitIsCaught(t *testing.T) {
	all, ends := goldenBytes(t)
	for bit := range 8 * len(all) {
		altered := slices.Clone(all)
		altered[bit/8] ^= 1 << (bit % 8)
		// More bytes follow, since a flipped length may ask for them.
		got, err := decodeGolden(t, altered, make([]byte, maxFrame))
		wantError(t, err, ErrProtocol, "")
		if want, _ := slices.BinarySearch(ends, bit/8+1); got != want {
			t.Fatalf("bit %d: %d frames passed, want %d", bit, got, want)
		}
	}
}

func TestRekey(t *testing.T) {
	out, in := goldenCipher(), goldenCipher()
	var sealed []byte
	var err error
	for range rekeyEvery + 1 {
		sealed, err = out.seal(sealed[:0], frame{kind: kindPing})
		must(t, err)
		must(t, in.unseal(nil, sealed))
	}
	if !bytes.Equal(sealed, unhex(t, goldenPingAfterRekey)) {
		t.Fatalf("the first frame under the second key is %x", sealed)
	}
}
