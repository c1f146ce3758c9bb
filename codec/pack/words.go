package pack

import (
	"bytes"
	"slices"

	"github.com/penstock/penstock/codec"
)

// Free text is cut after each space, and each word is coded by its rank in a
// vocabulary. A word that does not end in a space ends its string. The text is
// coded in passages, each with a vocabulary of its own.
const (
	maxPassageWords = codec.MaxRows
	maxWordBytes    = 4096
)

// wordCounts has an element for each word of a vocabulary.
type wordCounts struct {
	// order holds counts, and then the words' ids by falling count.
	order []uint64
	ranks []uint16
}

// tryWords writes strings by their words, if that beats zstd on their start.
func (p *Packer) tryWords(spans []int64, heap []byte) bool {
	total := totalLength(spans)
	if total < 4<<10 || total > hugeBytes/2 {
		return false
	}
	j := joiner{heap: heap, spans: spans}
	probe := j.fill(resize(&p.text, min(total/4, 64<<10)))
	if spaces := bytes.Count(probe, []byte{' '}); spaces < len(probe)/16 {
		return false
	}
	start := len(p.out)
	p.out = p.zstdEncoder().EncodeAll(probe, p.out)
	// zstd does better on all of the text than on its start.
	toBeat := 0.9 * float64(len(p.out)-start) / float64(len(probe))
	p.out = append(p.out[:start], byWords)

	words := p.take(min(total+len(spans), maxPassageWords))
	defer p.giveBack()
	for cut := (wordCutter{heap: heap, spans: spans}); len(cut.spans) > 0; {
		n, ok := cut.passage(words, &p.interner)
		if ok {
			p.writePassage(words[:n], heap)
		}
		if !ok || float64(len(p.out)-start) > toBeat*float64(cut.bytes)+float64(cut.ended)/2 {
			p.out = p.out[:start]
			return false
		}
	}
	return true
}

// wordCutter walks over the words of strings.
type wordCutter struct {
	heap  []byte
	spans []int64
	// skip is how much of the first span is done.
	skip int
	// bytes and ended count the text and the strings that are done.
	bytes, ended int
}

// passage puts the ids of the next words in words. It fails on a long word.
func (c *wordCutter) passage(words []int64, vocabulary *interner) (n int, ok bool) {
	vocabulary.reset(min(len(words), maxEntries))
	vocabularyBytes := 0
	for ; n < len(words) && len(c.spans) > 0 && len(vocabulary.entries) < maxEntries && vocabularyBytes <= pieceBytes-maxWordBytes; n++ {
		start, length := int(c.spans[0]>>32)+c.skip, spanLength(c.spans[0])-c.skip
		if space := bytes.IndexByte(c.heap[start:start+length], ' '); space >= 0 {
			length = space + 1
			c.skip += length
		} else {
			c.spans, c.skip, c.ended = c.spans[1:], 0, c.ended+1
		}
		if length > maxWordBytes {
			return 0, false
		}
		known := len(vocabulary.entries)
		id := vocabulary.internBytes(c.heap, codec.Span(start, length))
		if int(id) == known {
			vocabularyBytes += length
		}
		words[n], c.bytes = int64(id), c.bytes+length
	}
	return n, true
}

func (p *Packer) writePassage(words []int64, heap []byte) {
	entries := p.interner.entries
	order, ranks := resize(&p.words.order, len(entries)), resize(&p.words.ranks, len(entries))
	for id := range order {
		order[id] = maxPassageWords<<16 | uint64(id)
	}
	for _, id := range words {
		order[id] -= 1 << 16
	}
	slices.Sort(order)
	vocabulary := p.take(len(entries))
	defer p.giveBack()
	for rank, key := range order {
		vocabulary[rank], ranks[uint16(key)] = entries[uint16(key)], uint16(rank)
	}
	for i, id := range words {
		words[i] = int64(ranks[id])
	}
	p.writeCount(len(words))
	p.writeCount(len(vocabulary))
	p.writeJoined(vocabulary, heap)
	p.writeBinnedAround(words, 0, 0, int64(len(vocabulary)-1))
}

func (u *Unpacker) readWords(spans []int64) {
	for start := len(u.heap); len(spans) > 0 && u.err == nil; {
		spans, start = u.readPassage(spans, start)
	}
}

// readPassage goes on with a string that began at start. It returns the spans
// that are still to be filled, and where the first of them begins.
func (u *Unpacker) readPassage(spans []int64, start int) ([]int64, int) {
	words := u.take(u.readCount("words in a passage", maxPassageWords))
	defer u.giveBack()
	vocabulary := u.take(u.readCount("words in a vocabulary", min(len(words), maxEntries)))
	defer u.giveBack()
	size := u.readLengths(vocabulary, 0, pieceBytes)
	text := resize(&u.text, size+shortMove)
	u.readBytes(text[:size])
	if u.readNumbers(words, anyNumbers); u.err != nil {
		return nil, 0
	}
	at := len(u.heap)
	heap := u.heap[:at+u.room]
	for _, rank := range words {
		if uint64(rank) >= uint64(len(vocabulary)) || len(spans) == 0 || spanLength(vocabulary[rank]) > len(heap)-at {
			u.failf("a word is not in its vocabulary, or has no place in the batch")
			return nil, 0
		}
		word := vocabulary[rank]
		moveSpan(heap, at, text, word)
		at += spanLength(word)
		if spanLength(word) == 0 || text[int(word>>32)+spanLength(word)-1] != ' ' {
			spans[0] = codec.Span(start, at-start)
			spans, start = spans[1:], at
		}
	}
	// Otherwise a few bytes of input could ask for any amount of work.
	if len(words) == 0 || at-len(u.heap) < size {
		u.failf("a passage is empty, or shorter than its vocabulary")
	}
	u.spend(int64(at - len(u.heap)))
	u.heap = heap[:at]
	return spans, start
}
