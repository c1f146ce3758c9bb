package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"github.com/penstock/penstock/connectors/all"
	"github.com/penstock/penstock/engine"
)

const verifyHelp = `Compare the tables of a source with those of targets, by value, and name the rows that differ. Nothing is changed.

Usage:
  penstock verify SOURCE TARGET [TARGET...] [flags]

Examples:
  penstock verify postgres://app@db1/shop mysql://app@db2/shop -t 'order*'
  penstock verify flights.csv.gz penstock://dc2:7420/pg --key-file link.key

Give it the flags that chose, named and changed the rows in the copy.
Exit status: 0 equal, 1 failed, 2 wrong usage, 4 some table differs.
`

func verifyCommand(ctx context.Context, args []string) int {
	var job engine.Job
	f := newFlags("verify", verifyHelp)
	f.choosing(&job)
	f.StringSliceVar(&job.PrimaryKey, "primary-key", nil, "`COLUMNS` that rows are matched on (default: the source's key, or else the target's)")
	f.StringVar(&job.TargetWhere, "target-where", "", "compare only the targets' rows that meet this `SQL` condition")
	f.IntVar(&job.Parallel, "parallel", 0, "`N` readers on each side (default: as many as help, up to 8)")
	f.stallTimeout(&job)
	resources := f.resources()
	asJSON := f.Bool("json", false, "print the verdict as one line of JSON")
	if err := f.parse(args); err != nil {
		return fail(err)
	}
	keys, err := resources.apply()
	if err != nil {
		return fail(err)
	} else if f.NArg() > 0 {
		job.Source, job.Targets = f.Arg(0), f.Args()[1:]
	}
	e := engine.Engine{Drivers: all.Drivers, Memory: int64(resources.memory), Keys: keys, Stdin: os.Stdin}
	verdict := e.Verify(ctx, job)
	if *asJSON {
		writeJSON(os.Stdout, verdict)
	} else {
		writeVerdict(os.Stdout, verdict)
	}
	if verdict.Error != "" {
		fmt.Fprintln(os.Stderr, "penstock:", printable(verdict.Error))
	}
	return verdict.Exit
}

func writeVerdict(to io.Writer, verdict engine.Verdict) {
	for _, target := range verdict.Targets {
		if target.Error != "" {
			fmt.Fprintf(to, "%s: NOT compared: %s\n", printable(target.Target), printable(target.Error))
			continue
		}
		fmt.Fprintf(to, "%s: %s\n", printable(target.Target), map[bool]string{true: "equal", false: "DIFFERS"}[target.OK])
		columns := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
		for _, table := range target.Tables {
			fmt.Fprintf(columns, "  %s\t%s\n", printable(table.Table), tableVerdict(table))
			for _, d := range table.Differences {
				kind := map[string]string{"missing": "only in the source", "extra": "only in the target", "changed": "differs in " + strings.Join(d.Columns, ", ")}[d.Kind]
				fmt.Fprintf(columns, "  \t  %s: %s\n", printable(d.Key), printable(kind))
			}
		}
		columns.Flush()
	}
}

func tableVerdict(table engine.TableVerdict) string {
	if table.Equal {
		return counted(table.SourceRows, "row") + ", equal"
	}
	var findings []string
	if table.Lacks != "" {
		findings = append(findings, "the target lacks "+printable(table.Lacks))
	}
	if table.Differing > 0 || table.More {
		findings = append(findings, fmt.Sprintf("%s in the source and %s in the target, with %s%s", counted(table.SourceRows, "row"),
			humanize.Comma(table.TargetRows), map[bool]string{true: "at least "}[table.More], counted(max(table.Differing, 1), "difference")))
	}
	return strings.Join(findings, "; ")
}
