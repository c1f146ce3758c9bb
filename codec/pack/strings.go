package pack

import (
	"slices"

	"github.com/penstock/penstock/codec"
)

// How a sequence of strings is encoded.
const (
	joined = iota
	byWords
)

func spanLength(span int64) int { return int(uint32(span)) }

func spanBytes(heap []byte, span int64) []byte {
	start := int(span >> 32)
	return heap[start : start+spanLength(span)]
}

func totalLength(spans []int64) (total int) {
	for _, span := range spans {
		total += spanLength(span)
	}
	return total
}

// shortMove is the length up to which a fixed move is faster than a copy.
const shortMove = 32

// moveSpan copies a span of from to to[at:], and may overwrite what follows it.
func moveSpan(to []byte, at int, from []byte, span int64) {
	if start := int(span >> 32); spanLength(span) <= shortMove && start+shortMove <= len(from) && at+shortMove <= len(to) {
		*(*[shortMove]byte)(to[at:]) = [shortMove]byte(from[start:])
	} else {
		copy(to[at:], from[start:start+spanLength(span)])
	}
}

// joiner reads spans of a heap as if they lay end to end.
type joiner struct {
	heap  []byte
	spans []int64
	// rest is the unread end of a span that was cut.
	rest []byte
}

// fill fills piece, for which there must be enough left.
func (j *joiner) fill(piece []byte) []byte {
	at, heap, spans := copy(piece, j.rest), j.heap, j.spans
	j.rest = j.rest[at:]
	for ; at < len(piece); spans = spans[1:] {
		moveSpan(piece, at, heap, spans[0])
		if at += spanLength(spans[0]); at > len(piece) {
			j.rest = spanBytes(heap, spans[0])[spanLength(spans[0])-(at-len(piece)):]
		}
	}
	j.spans = spans
	return piece
}

func (p *Packer) writeStrings(spans []int64, heap []byte) {
	if len(spans) > 0 && (p.level != Best || !p.tryWords(spans, heap)) {
		p.writeByte(joined)
		p.writeJoined(spans, heap)
	}
}

func (p *Packer) writeJoined(spans []int64, heap []byte) {
	lengths, total := p.take(len(spans)), 0
	for i, span := range spans {
		lengths[i] = int64(spanLength(span))
		total += spanLength(span)
	}
	p.writeNumbers(lengths)
	p.giveBack()
	for j := (joiner{heap: heap, spans: spans}); total > 0; total -= pieceBytes {
		if size := min(total, pieceBytes); p.level == None {
			p.out = slices.Grow(append(p.out, stored), size)
			p.out = p.out[:len(p.out)+len(j.fill(p.out[len(p.out):][:size]))]
		} else {
			p.writePiece(j.fill(resize(&p.text, size)), holdsText)
		}
	}
}

// readStrings adds strings to the heap, and gives their spans.
func (u *Unpacker) readStrings(spans []int64) {
	switch encoding := u.readByte(); encoding {
	case joined:
		start := len(u.heap)
		if total := u.readLengths(spans, start, u.room); u.spend(int64(total)) {
			u.heap = u.heap[:start+total]
			u.readBytes(u.heap[start:])
		}
	case byWords:
		u.readWords(spans)
	default:
		u.failf("%d is not an encoding of strings", encoding)
	}
}

// readLengths gives the spans of strings that lie end to end from start.
func (u *Unpacker) readLengths(spans []int64, start, most int) (total int) {
	u.readNumbers(spans, anyNumbers)
	for i, length := range spans {
		if uint64(length) > uint64(most-total) {
			u.failf("its strings take more than the %d bytes that are left for them", most)
			return 0
		}
		spans[i] = codec.Span(start+total, int(length))
		total += int(length)
	}
	return total
}
