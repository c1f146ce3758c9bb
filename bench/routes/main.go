// Command routes is the benchmark behind BENCHMARKS.md. It starts its own
// servers, runs Penstock beside its peers, checks that they leave the same rows,
// and rewrites that file's tables. scripts/bench installs what it needs.
package main

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// section is one table of BENCHMARKS.md.
type section struct {
	name string
	run  func(*lab) (markdown string)
}

var sections = []section{
	{"routes", (*lab).routesSection}, {"shapes", (*lab).shapesSection}, {"bytes", (*lab).bytesSection},
	{"link", (*lab).linkSection}, {"verify", (*lab).verifySection}, {"growth", (*lab).growthSection}, {"memory", (*lab).memorySection},
}

type settings struct {
	rows, runs     int
	packaged       bool
	routes, tables *regexp.Regexp
	csv            string
	write          bool
}

func main() {
	log.SetFlags(0)
	var s settings
	pflag.IntVar(&s.rows, "rows", 2_000_000, "rows of lineitem; other shapes are sized to match")
	pflag.IntVar(&s.runs, "runs", 3, "runs of each contender, of which the median counts")
	pflag.BoolVar(&s.packaged, "packaged", true, "run pg_dump, pgcopydb and pgloader too")
	pflag.StringVar(&s.csv, "csv", "", "a real table to add to the shapes, such as nycflights13's flights.csv.gz")
	pflag.BoolVar(&s.write, "write", false, "rewrite the tables of BENCHMARKS.md, and its chart")
	routes := pflag.String("routes", "", "only the routes that match this expression")
	tables := pflag.String("shapes", "", "only the shapes that match this expression")
	pflag.Parse()
	s.routes, s.tables = regexp.MustCompile(*routes), regexp.MustCompile(*tables)

	chosen := slices.DeleteFunc(slices.Clone(sections), func(s section) bool {
		return pflag.NArg() > 0 && !slices.Contains(pflag.Args(), s.name)
	})
	if len(chosen) < max(pflag.NArg(), 1) {
		log.Fatal("the sections are routes, shapes, bytes, link, verify, growth and memory")
	}
	l := newLab(s)
	defer l.close()
	for _, section := range chosen {
		markdown := section.run(l)
		if fmt.Printf("\n## %s\n\n%s", section.name, markdown); s.write {
			rewrite(section.name, markdown)
		}
	}
}

// rewrite replaces what stands between a section's two marks in BENCHMARKS.md.
func rewrite(name, markdown string) {
	const path, end = "BENCHMARKS.md", "<!-- end -->"
	start := "<!-- " + name + " -->\n"
	before, rest, found := bytes.Cut(must(os.ReadFile(path)), []byte(start))
	_, after, ended := bytes.Cut(rest, []byte(end))
	if !found || !ended {
		panic(path + " lacks the marks of " + name)
	}
	check(os.WriteFile(path, slices.Concat(before, []byte(start+markdown+end), after), 0o644))
}

// markdownTable collects rows, the first of which is the header.
type markdownTable struct{ strings.Builder }

func (t *markdownTable) row(cells ...string) {
	header := t.Len() == 0
	if t.WriteString("| " + strings.Join(cells, " | ") + " |\n"); header {
		t.WriteString(strings.Repeat("|---", len(cells)) + "|\n")
	}
}

// Any failure spoils the whole run. A panic lets the servers be stopped.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
