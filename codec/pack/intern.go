package pack

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
)

// maxEntries is the most distinct values of a dictionary, vocabulary or key.
const maxEntries = 1 << 15

// Ids do not depend on the hashes, so those can be secret, and nobody can pick
// values that collide.
var (
	bytesSeed = maphash.MakeSeed()
	wordSeeds = [2]uint64{rand.Uint64(), rand.Uint64() | 1}
)

// interner numbers distinct values in the order in which they first appear.
type interner struct {
	// slots holds id + 1, by open addressing.
	slots []uint16
	// entries holds the word or the span of each id.
	entries []int64
	// prints holds the fingerprint of each span.
	prints []uint64
}

// reset prepares for that many entries, and one more.
func (t *interner) reset(most int) {
	clear(resize(&t.slots, 2<<bits.Len(uint(most))))
	t.entries, t.prints = resize(&t.entries, most+1)[:0], t.prints[:0]
}

func hashWord(word uint64) int {
	high, low := bits.Mul64(word^wordSeeds[0], wordSeeds[1])
	return int((high ^ low) * 0x9e3779b97f4a7c15 >> 40)
}

func (t *interner) internWord(word int64) uint16 {
	for at := hashWord(uint64(word)); ; at++ {
		slot := &t.slots[at&(len(t.slots)-1)]
		if *slot == 0 {
			t.entries = append(t.entries, word)
			*slot = uint16(len(t.entries))
		}
		if t.entries[*slot-1] == word {
			return *slot - 1
		}
	}
}

// internBytes knows a string of under 8 bytes by its fingerprint alone, which
// holds its bytes and its length.
func (t *interner) internBytes(heap []byte, span int64) uint16 {
	value := spanBytes(heap, span)
	var fingerprint uint64
	if len(value) >= 8 {
		fingerprint = maphash.Bytes(bytesSeed, value) | 1<<63
	} else {
		var padded [8]byte
		whole := value[:min(cap(value), 8)]
		if len(whole) < 8 {
			copy(padded[:], value)
			whole = padded[:]
		}
		end := uint64(1) << (8 * len(value) % 64)
		fingerprint = binary.LittleEndian.Uint64(whole)&(end-1) | end
	}
	for at := hashWord(fingerprint); ; at++ {
		slot := &t.slots[at&(len(t.slots)-1)]
		if *slot == 0 {
			t.entries, t.prints = append(t.entries, span), append(t.prints, fingerprint)
			*slot = uint16(len(t.entries))
			return *slot - 1
		}
		if id := *slot - 1; t.prints[id] == fingerprint && (len(value) < 8 || string(spanBytes(heap, t.entries[id])) == string(value)) {
			return id
		}
	}
}

// internWords gives each value's id, unless that takes over most entries.
func (t *interner) internWords(ids []uint16, values []int64, most int) bool {
	for i, v := range values {
		if ids[i] = t.internWord(v); len(t.entries) > most {
			return false
		}
	}
	return true
}

// internSpans is internWords for strings.
func (t *interner) internSpans(ids []uint16, spans []int64, heap []byte, most int) bool {
	for i, span := range spans {
		if ids[i] = t.internBytes(heap, span); len(t.entries) > most {
			return false
		}
	}
	return true
}
