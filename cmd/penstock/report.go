package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"

	"github.com/penstock/penstock/engine"
)

type reportWriter struct {
	to     io.Writer
	asJSON bool
}

// print writes a final report, and its errors to standard error. It returns the
// exit status.
func (w reportWriter) print(r engine.Report) int {
	if w.asJSON {
		writeJSON(w.to, r)
	} else if r.DryRun {
		writePlan(w.to, r)
	} else if r.OK || r.Exit == engine.ExitPartial {
		writeReport(w.to, r)
	}
	if r.OK || w.asJSON && w.to == os.Stderr {
		return r.Exit
	}
	failures := []string{r.Error}
	for _, target := range r.Targets {
		if failure := "target " + target.Target + ": " + target.Error; target.Failed() && !slices.Contains(failures, failure) {
			failures = append(failures, failure)
		}
	}
	for _, failure := range failures {
		fmt.Fprintln(os.Stderr, "penstock:", printable(failure))
	}
	if r.Exit == engine.ExitFailed && !r.DryRun && slices.ContainsFunc(r.Targets, func(t engine.TargetReport) bool { return len(t.Tables) > 0 }) {
		for _, target := range r.Targets {
			writeNotes(os.Stderr, target.Notes)
		}
	}
	return r.Exit
}

func writeJSON(to io.Writer, report any) {
	encoder := json.NewEncoder(to)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(report); err != nil {
		fmt.Fprintln(os.Stderr, "penstock: cannot write the report:", err)
	}
}

func writeReport(to io.Writer, r engine.Report) {
	var rows int64 // of the target that took most
	published := 0
	for _, target := range r.Targets {
		if !target.OK && !target.Partly {
			fmt.Fprintf(to, "%s: NOT published\n", printable(target.Target))
			writeNotes(to, target.Notes)
			continue
		}
		published++
		var loaded int64
		fmt.Fprintf(to, "%s: %s\n", printable(target.Target), map[bool]string{false: "published", true: "published in part"}[target.Partly])
		columns := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
		for _, table := range target.Tables {
			outcome := counted(table.Loaded, "row")
			if table.Rejected > 0 {
				outcome += ", " + humanize.Comma(table.Rejected) + " rejected"
			}
			if table.Fixed > 0 {
				outcome += ", " + counted(table.Fixed, "value") + " fixed"
			}
			switch {
			case table.Error != "":
				outcome = "NOT published: " + printable(table.Error)
			case table.Earlier:
				outcome, loaded = outcome+", already published by an earlier run", loaded-table.Loaded
			case table.Kept > 0:
				outcome += ", of which an earlier try had loaded " + humanize.Comma(table.Kept)
			}
			fmt.Fprintf(columns, "  %s\t%s\n", tableName(table), outcome)
			loaded += table.Loaded
		}
		columns.Flush()
		rows = max(rows, loaded)
		writeNotes(to, target.Notes)
	}
	for _, note := range r.Notes {
		fmt.Fprintln(to, "Note:", printable(note))
	}
	if !r.Joined.IsZero() {
		fmt.Fprintf(to, "Note: this is the copy that the same command started on the node at %s; no second one was made\n", r.Joined.Local().Format(time.DateTime))
	}
	for _, fault := range r.Retries {
		fmt.Fprintln(to, "Tried again after:", printable(fault))
	}
	targets := counted(int64(len(r.Targets)), "target")
	if published < len(r.Targets) {
		targets = fmt.Sprintf("%d of %s", published, targets)
	}
	fmt.Fprintf(to, "Copied %s to %s in %.2f s", counted(rows, "row"), targets, r.Seconds)
	if r.LinkBytes > 0 {
		fmt.Fprintf(to, ", with %s over links", humanize.Bytes(uint64(r.LinkBytes)))
	}
	if r.Seconds >= 1 { // less is too short to judge
		fmt.Fprintf(to, " (%s).\nThe bottleneck was %s", rowRate(float64(rows)/r.Seconds), bottleneck(r))
	}
	fmt.Fprintln(to, ".")
}

func tableName(table engine.TableReport) string {
	if table.Into != "" {
		return printable(table.Table + " -> " + table.Into)
	}
	return printable(table.Table)
}

func bottleneck(r engine.Report) string { return printable(r.Bottleneck + ": " + r.Advice) }

func writeNotes(to io.Writer, notes []string) {
	for _, note := range notes {
		fmt.Fprintln(to, "  Note:", printable(note))
	}
}

func counted(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(n) + " " + noun
}

func rowRate(perSecond float64) string { return humanize.Comma(int64(perSecond)) + " rows/s" }

// printable keeps a name or a server's message from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}
