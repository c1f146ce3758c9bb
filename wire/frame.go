package wire

import (
	"encoding/binary"
	"slices"

	"github.com/flynn/noise"
)

const (
	version = 1

	headerSize = 16
	tagSize    = 16
	overhead   = headerSize + tagSize
	maxFrame   = 64 << 10
	maxPayload = maxFrame - overhead

	// rekeyEvery frames is at most 4 GiB under one AES-GCM key.
	rekeyEvery = 1 << 16
)

type kind uint8

const (
	kindOpen  kind = iota + 1 // value: the class
	kindReady                 // value: the size of the message that waits for credit
	kindSend                  // value: the new credit limit
	kindData                  // value: the bytes left of the message, this payload included
	kindEnd
	kindReset // payload: the reason
	kindPing
	kindClose // payload: the violation, if that is why
)

var kindNames = [...]string{"", "OPEN", "READY", "SEND", "DATA", "END", "RESET", "PING", "CLOSE"}

func (k kind) String() string { return kindNames[k] }

// frame is the unit on the wire. Its header is authenticated but not hidden,
// so that a receiver can decrypt the payload straight into its message.
type frame struct {
	kind    kind
	stream  uint32
	value   uint64
	payload []byte
}

// frameSize checks a header, and returns the size of its whole frame.
func frameSize(header []byte) (int, error) {
	k, length := kind(header[1]), int(binary.LittleEndian.Uint16(header[2:]))
	longest := 0
	switch k {
	case kindData:
		longest = maxPayload
	case kindReset, kindClose:
		longest = maxReason
	}
	switch {
	case header[0] != version:
		return 0, violation("malformed frame of version %d", header[0])
	case k < kindOpen || k > kindClose:
		return 0, violation("malformed frame of type %d", header[1])
	case length > longest:
		return 0, violation("malformed %v frame with %d bytes of payload", k, length)
	}
	return overhead + length, nil
}

// parseFrame reads a whole frame whose header frameSize has passed. The payload
// is still ciphertext, and nothing is to be trusted until unseal succeeds.
func parseFrame(sealed []byte) frame {
	return frame{
		kind:    kind(sealed[1]),
		stream:  binary.LittleEndian.Uint32(sealed[4:]),
		value:   binary.LittleEndian.Uint64(sealed[8:]),
		payload: sealed[headerSize : len(sealed)-tagSize],
	}
}

// cipher protects the frames of one direction, which must come in wire order.
type cipher struct{ state *noise.CipherState }

// seal appends f to out.
func (c cipher) seal(out []byte, f frame) ([]byte, error) {
	out = slices.Grow(out, overhead+len(f.payload))
	out = append(out, version, byte(f.kind))
	out = binary.LittleEndian.AppendUint16(out, uint16(len(f.payload)))
	out = binary.LittleEndian.AppendUint32(out, f.stream)
	out = binary.LittleEndian.AppendUint64(out, f.value)
	out, err := c.state.Encrypt(out, out[len(out)-headerSize:], f.payload)
	c.rekeyIfDue()
	return out, err
}

// unseal authenticates a frame and decrypts its payload to the start of into,
// which has room for it and may be the payload itself.
func (c cipher) unseal(into, sealed []byte) error {
	if _, err := c.state.Decrypt(into[:0], sealed[:headerSize], sealed[headerSize:]); err != nil {
		return violation("a frame was altered on the way")
	}
	c.rekeyIfDue()
	return nil
}

func (c cipher) rekeyIfDue() {
	if c.state.Nonce()%rekeyEvery == 0 {
		c.state.Rekey()
	}
}

// splitter cuts a byte stream into frames. It copies only a frame that
// straddles two reads.
type splitter struct{ partial []byte }

// split calls handle with each frame that input completes. The frame is lent
// for the call, and may be overwritten by it.
func (s *splitter) split(input []byte, handle func(sealed []byte) error) error {
	for len(input) > 0 {
		size, err := bytesNeeded(input, s.partial)
		if err != nil {
			return err
		}
		n := min(size-len(s.partial), len(input))
		sealed := input[:n]
		input = input[n:]
		if n < size || size == headerSize {
			s.partial = append(s.partial, sealed...)
			if len(s.partial) < size || size == headerSize {
				continue
			}
			sealed, s.partial = s.partial, s.partial[:0]
		}
		if err := handle(sealed); err != nil {
			return err
		}
	}
	return nil
}

// bytesNeeded is the size of the next frame, or of a header until one is whole.
func bytesNeeded(input, partial []byte) (int, error) {
	if len(partial) > 0 {
		input = partial
	}
	if len(input) < headerSize {
		return headerSize, nil
	}
	return frameSize(input)
}
