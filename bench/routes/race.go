package main

import (
	"fmt"
	"log"
	"os"
	"slices"
	"strings"

	"github.com/penstock/penstock/bench/chart"
)

const (
	// Each run starts with empty targets, and nothing left to write to disk.
	emptyTargets = psql + `$PG_DST -c 'DROP TABLE IF EXISTS t' -c CHECKPOINT; maria dst -e 'DROP TABLE IF EXISTS t'; rm -f t.db; sync
`
	// A contender that takes longer than this runs only once.
	longRun = 12
)

// race runs a route's contenders in turn, and returns the median run of each,
// Penstock's first.
func (l *lab) race(t *table, r route, packaged bool) ([]contender, []measured) {
	ours := contender{name: "Penstock", script: "penstock copy " + r.penstock}
	if strings.HasPrefix(r.penstock, "t.csv") {
		ours.prepare = emptyTable
	}
	contenders := slices.DeleteFunc(append([]contender{ours}, r.peers...), func(c contender) bool { return c.packaged && !packaged })
	runs := make([][]measured, len(contenders))
	for round := range l.runs {
		for i, c := range contenders {
			if round > 0 && c.packaged && runs[i][0].seconds > longRun {
				continue
			}
			l.shell(emptyTargets + c.prepare)
			run := l.measure(c.script)
			runs[i] = append(runs[i], run)
			log.Printf("%s, %s, %s: %.2f s, CPU %.2f of %.2f s", t.name, r.name, c.name, run.seconds, run.ownCPU, run.allCPU)
			for _, target := range r.targets {
				// A pipe is not exact for every type, so on other shapes only Penstock is held to that.
				if round == 0 && (i == 0 || t.name == "lineitem") && l.digest(t, target) != t.digest {
					panic(c.name + " left other rows in " + target)
				}
			}
		}
	}
	medians := make([]measured, len(runs))
	for i := range runs {
		medians[i] = median(runs[i])
	}
	return contenders, medians
}

func (l *lab) chosenRoutes(t *table) []route {
	return slices.DeleteFunc(t.routes(), func(r route) bool { return !l.routes.MatchString(r.name) })
}

// ratio is how many times as fast Penstock was, in bold if that misses a target.
func ratio(value, target float64) string {
	if value < target {
		return fmt.Sprintf("**%.2fx**", value)
	}
	return fmt.Sprintf("%.2fx", value)
}

func (l *lab) routesSection() string {
	t := l.setUp(l.lineitem(l.rows), true)
	var summary, details markdownTable
	var bars []chart.Bar
	summary.row("Route", "Penstock", "Best peer", "Ratio", "Must", "Goal", "Servers' limit")
	details.row("Route", "Contender", "Seconds", "Its CPU", "Servers' CPU", "Peak MiB")
	for _, r := range l.chosenRoutes(t) {
		contenders, results := l.race(t, r, l.packaged)
		ours, peer := results[0], results[1]
		summary.row(r.name, fmt.Sprintf("%.2f s", ours.seconds), fmt.Sprintf("%.2f s, %s", peer.seconds, contenders[1].name),
			ratio(peer.seconds/ours.seconds, r.must), fmt.Sprintf("%gx", r.must), fmt.Sprintf("%gx", r.goal), ratio(peer.seconds/ours.floor(), 0))
		for i, m := range results {
			name, label := r.name, r.name+": "+contenders[i].name
			if i > 0 {
				name, label = "", strings.ReplaceAll(contenders[i].name, "`", "")
			}
			details.row(name, contenders[i].name, fmt.Sprintf("%.2f", m.seconds), fmt.Sprintf("%.2f", m.ownCPU),
				fmt.Sprintf("%.2f", m.allCPU-m.ownCPU), fmt.Sprintf("%.0f", m.peakMiB))
			rate := float64(l.rows) / m.seconds
			bars = append(bars, chart.Bar{Label: label, Value: rate, Text: fmt.Sprintf("%.0fk", rate/1000), Highlight: i == 0})
		}
	}
	if l.write {
		check(os.WriteFile("docs/benchmarks.svg", chart.SVG("Rows a second, with key and statistics (longer is better)", bars), 0o644))
	}
	return summary.String() + "\n" + details.String()
}

func (l *lab) shapesSection() string {
	var rows [][]string
	header := []string{"Route", "90% of must"}
	for _, s := range l.otherShapes() {
		if !l.tables.MatchString(s.name) {
			continue
		}
		t := l.setUp(s, true)
		header = append(header, s.name)
		for i, r := range l.chosenRoutes(t) {
			if i == len(rows) {
				rows = append(rows, []string{r.name, ratio(0.9*r.must, 0)})
			}
			_, results := l.race(t, r, false)
			rows[i] = append(rows[i], ratio(results[1].seconds/results[0].seconds, 0.9*r.must))
		}
	}
	var table markdownTable
	for _, row := range append([][]string{header}, rows...) {
		table.row(row...)
	}
	return table.String()
}
