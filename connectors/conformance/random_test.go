package conformance

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/penstock/penstock/internal/testcopy"
)

var (
	seeds     = flag.Uint64("seeds", 4, "how many seeds TestRandomTablesArriveEqualOrAreRefused tries")
	firstSeed = flag.Uint64("first-seed", 0, "the first of those seeds")
)

type generator struct{ *rand.Rand }

func pick[T any](g generator, from ...T) T { return from[g.IntN(len(from))] }

func (g generator) repeat(count int, alphabet ...string) (text string) {
	for range count {
		text += pick(g, alphabet...)
	}
	return text
}

// digits are often all nines, or nearly all zeros.
func (g generator) digits(count int) string {
	return g.repeat(count, strings.Split(pick(g, "0123456789", "9", "00001"), "")...)
}

// sized returns a type of a random size, with random values that fill it.
func (g generator) sized(system string) builtin {
	var b builtin
	var value func() string
	places := g.IntN(7)
	fraction := func() string { return strings.TrimSuffix("."+g.digits(places), ".") }
	switch g.IntN(5) {
	case 0:
		precision := 1 + g.IntN(pick(g, 20, 65))
		if system == "sqlite" {
			precision = 1 + g.IntN(15)
		}
		places = g.IntN(min(precision, 30) + 1)
		b = builtin{declared: fmt.Sprintf("decimal(%d,%d)", precision, places), class: number}
		value = func() string { return pick(g, "0", "-0") + g.digits(precision-places) + fraction() }
	case 1:
		length := 1 + g.IntN(40)
		b = builtin{declared: fmt.Sprintf("varchar(%d)", length), class: text}
		value = func() string {
			return "'" + g.repeat(pick(g, length, g.IntN(length)), "a", "N", "0", " ", "''", `"`, `\`, ",", "\t", "\n", "\r", "\x1a", "é", "\ufeff", "🦦") + "'"
		}
	case 2:
		b = builtin{declared: fmt.Sprintf("time(%d)", places), class: clock}
		value = func() string { return fmt.Sprintf("'%02d:%02d:59%s'", g.IntN(24), g.IntN(60), fraction()) }
	case 3:
		b = builtin{declared: fmt.Sprintf("datetime(%d)", places), class: moment}
		if system == "postgres" {
			b.declared = fmt.Sprintf("%s(%d)", pick(g, "timestamp", "timestamptz"), places)
		}
		value = func() string {
			return fmt.Sprintf("'%04d-%02d-%02d 23:59:%02d%s'", 1+g.IntN(9999), 1+g.IntN(12), 1+g.IntN(28), g.IntN(60), fraction())
		}
	default:
		b = builtin{declared: "double precision", class: float}
		value = func() string { return fmt.Sprintf("%.16e", g.NormFloat64()*pick(g, 1, 1e-300, 1e-7, 1e15, 1e300)) }
	}
	for range 20 {
		b.values = append(b.values, value())
	}
	return b
}

func (g generator) sample(name string, from client) sample {
	s := sample{name: name, rows: pick(g, 0, 1, 9, 40, 40), key: pick(g, "", "id")}
	for i := range 1 + g.IntN(9) {
		b := pick(g, pick(g, from.builtins()...), g.sized(from.name))
		c := sampleColumn{name: fmt.Sprint(pick(g, "c", "Select", "a b", "é\"`'", "%s."), i), builtin: b, notNull: g.IntN(3) == 0}
		choices := slices.Clone(b.values)
		if !c.notNull {
			choices = append(choices, "NULL")
		}
		if g.IntN(3) == 0 {
			choices = append(choices, slices.Sorted(maps.Keys(b.hard))...)
		}
		c.values = nil
		for range s.rows {
			c.values = append(c.values, pick(g, choices...))
		}
		if c.notNull && len(b.values) == 20 && g.IntN(2) == 0 {
			s.key = quote(c.name) + ", id"
		}
		s.columns = append(s.columns, c)
	}
	return s
}

// plainText matches the types that promise to keep any text as it is spelled, or else refuse it.
var plainText = regexp.MustCompile(`(?i)^(varchar|(tiny|medium|long)?text( |$)|enum|set)`)

// reshaped returns an empty table with other types of the same classes, which are often too narrow.
func (g generator) reshaped(s sample, to client) sample {
	columns := slices.Clone(s.columns)
	for i, c := range columns {
		for {
			b := pick(g, pick(g, to.builtins()...), g.sized(to.name))
			if b.class == c.class && (b.class != text || plainText.MatchString(b.declared)) {
				columns[i].builtin = b
				break
			}
		}
	}
	return sample{name: s.name, columns: columns}
}

func TestRandomTablesArriveEqualOrAreRefused(t *testing.T) {
	rig, sources, direct, behindNode := testcopy.New(t), clients(t), clients(t), clients(t)
	var exposed []string
	for i, c := range sources {
		exposed = append(exposed, "from-"+c.name+"="+c.url, "to-"+c.name+"="+behindNode[i].url)
	}
	node := rig.Node(exposed...)
	var copies, arrived int
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		g := generator{rand.New(rand.NewPCG(seed, 0))}
		// try reports whether the tables arrived.
		try := func(from, to client, source, target string, samples ...sample) bool {
			report := rig.Copy(t.Context(), copyOf(source, target, samples...), nil)
			if !report.OK && !(strings.Contains(report.Error, "column") && strings.Contains(report.Error, "the value")) {
				t.Errorf("seed %d, from %s to %s, failed without naming a value: %s", seed, from.name, to.name, report.Error)
			}
			for _, s := range samples {
				if report.OK {
					for _, difference := range differences(s, from, to) {
						t.Errorf("seed %d, from %s to %s, %s", seed, from.name, to.name, difference)
					}
				}
			}
			return report.OK
		}
		for _, from := range sources {
			samples := []sample{g.sample(fmt.Sprint(from.name, seed, "a"), from), g.sample(fmt.Sprint(from.name, seed, " B"), from)}
			single := g.sample(fmt.Sprint(from.name, seed, "c"), from)
			single.columns, single.key = single.columns[:1], ""
			for _, s := range append(samples, single) {
				from.create(s)
			}
			for i, to := range direct {
				ok := try(from, to, from.url, to.url, samples...)
				ends := pick(g, [2]string{from.url, node + "to-" + to.name}, [2]string{node + "from-" + from.name, behindNode[i].url})
				if try(from, behindNode[i], ends[0], ends[1], samples...) != ok {
					t.Errorf("seed %d, from %s to %s, ends otherwise through a node", seed, from.name, to.name)
				}
				if copies++; ok {
					arrived++
				}
				existing := g.reshaped(single, to)
				to.create(existing)
				if !try(from, to, from.url, to.url, single) && len(to.read(existing)) > 0 {
					t.Errorf("seed %d, from %s to %s, was refused but left rows", seed, from.name, to.name)
				}
			}
		}
	}
	if t.Logf("%d of %d copies into new tables arrived", arrived, copies); 4*arrived < 3*copies {
		t.Error("too many were refused")
	}
}
