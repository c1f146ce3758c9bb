package gen

import "strings"

// A sentence is a walk over these parts of speech.
const (
	subjectAdverb = iota
	subjectAdjective
	subject
	auxiliary
	verb
	manner
	preposition
	article
	objectAdjective
	object
	stop
	parts
)

const (
	nouns = "shipments invoices parcels receipts manifests pallets turbines ledgers herons tallies estimates barrels " +
		"couriers sluices lanterns conduits vouchers walnuts otters meridians bearings gaskets satchels quotas " +
		"pelicans almanacs ferries brackets kettles orchards spindles beacons canals tariffs trellises badgers " +
		"cisterns rivets harbours sonnets wagons"
	verbs = "drift gather linger settle rattle circle tumble mingle wander arrive stall shift balance unravel glide " +
		"simmer hover dwindle return scatter murmur lean rest climb swerve assemble ripple wait yield flicker " +
		"converge idle rumble spill travel vanish wobble bloom echo pause"
	adjectives = "routine overdue partial urgent seasonal plain spare steady sealed brisk modest narrow hollow eager " +
		"weary sturdy patient crooked gentle frugal distant nimble solemn tidy ample"
	adverbs = "patiently briskly steadily gently warily promptly loosely seldom evenly boldly faintly cheerfully " +
		"rarely neatly idly gravely hastily softly openly stubbornly calmly dimly keenly often vaguely wildly meekly soon"
	prepositions = "beside beyond across among behind toward under within around against along near past through " +
		"above below before after between inside outside over upon without despite during from into"
	auxiliaries = "may might must shall should will would can could do cannot"
)

// grammar gives each part its words, the common ones first, and the parts that
// may follow it, repeated by their odds.
var grammar = [parts]struct {
	words string
	then  []uint8
}{
	subjectAdverb:    {adverbs, []uint8{subjectAdjective}},
	subjectAdjective: {adjectives, []uint8{subject, subject, subject, subject, subject, subject, subject, subjectAdjective}},
	subject:          {nouns, []uint8{verb, verb, verb, verb, verb, verb, verb, auxiliary}},
	auxiliary:        {auxiliaries, []uint8{verb}},
	verb:             {verbs, []uint8{manner, manner, manner, manner, preposition, preposition, preposition, stop}},
	manner:           {adverbs, []uint8{preposition, stop}},
	preposition:      {prepositions, []uint8{article}},
	article:          {"the", []uint8{objectAdjective, objectAdjective, objectAdjective, object}},
	objectAdjective:  {adjectives, []uint8{object, object, object, object, object, object, object, objectAdjective}},
	object:           {nouns, []uint8{stop}},
	stop:             {". ; : ? !", []uint8{subjectAdverb, subjectAdverb, subjectAdverb, subjectAdverb, subjectAdjective, subjectAdjective, subjectAdjective, subject}},
}

// proseSlack is how far appendProse may write past the end of its result.
const proseSlack = 32

// word is padded, so that copying it takes one move whatever its length.
type word struct {
	text   [15]byte
	length uint8
}

// The grammar as tables that random bits index.
var (
	partWords [parts][256]word
	partAfter [parts][8]uint8
)

func init() {
	for part, rule := range grammar {
		words := strings.Fields(rule.words)
		for i := range partWords[part] {
			// As in real text, a few words make up most of it.
			text := words[i*i*i*len(words)>>24]
			if part != stop {
				text = " " + text
			}
			w := &partWords[part][i]
			w.length = uint8(copy(w.text[:], text))
		}
		for i := range partAfter[part] {
			partAfter[part][i] = rule.then[i%len(rule.then)]
		}
	}
}

// appendProse appends length bytes cut from anywhere in an endless text, so
// that they may start and end within a word. dst has room, and proseSlack more.
func appendProse(dst []byte, r *random, length int) []byte {
	at, end := len(dst), len(dst)+length
	room := dst[:end+proseSlack]
	d := r.draw()
	part := uint8(d.between(0, parts-1))
	first := &partWords[part][d.between(0, 255)]
	at += copy(room[at:], first.text[d.between(0, int64(first.length)-1):first.length])
	for at < end {
		bits := r.next()
		for i := 0; i < 5 && at < end; i, bits = i+1, bits>>11 {
			part = partAfter[part][bits&7]
			w := &partWords[part][uint8(bits>>3)]
			*(*[15]byte)(room[at:]) = w.text
			at += int(w.length)
		}
	}
	return room[:end]
}
