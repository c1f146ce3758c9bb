package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/penstock/penstock/bench"
	"github.com/penstock/penstock/bench/chart"
	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/connectors/all"
	"github.com/penstock/penstock/engine"
)

const benchHelp = `Time a target, a source or a link, with the very code that copy uses, and name the fastest flags.

Usage:
  penstock bench load TARGET [flags]    every load path, at several numbers of loaders; leaves nothing behind
  penstock bench read SOURCE [flags]    several numbers of readers
  penstock bench link HOST:PORT [flags] the round trip to a node, and each compression

Examples:
  penstock bench load postgres://app@db2/shop --like orders --loaders 1,2,4,8
  penstock bench read mysql://app@db1/shop -t orders
  penstock bench link dc2:7420 --key-file link.key --svg link.svg
`

const shapeHelp = "the `SHAPE` of the made-up rows: lineitem, narrow, wide, text or blobs"

// benchmark declares its flags, and returns what runs it once they are parsed.
type benchmark func(f flags) benchRun

type benchRun func(ctx context.Context, b *bench.Bench, endpoint string) (bench.Result, error)

var benchmarks = map[string]benchmark{
	"load": func(f flags) benchRun {
		var load bench.Load
		f.StringVar(&load.Like, "like", "", "repeat the first rows of this `TABLE` of the target, which is only read")
		f.StringVar(&load.Shape, "shape", "lineitem", shapeHelp)
		f.Int64Var(&load.Rows, "rows", 0, "`N` rows for each run (default: about 64 MB)")
		f.StringSliceVar(&load.Methods, "method", nil, "the load `PATHS` to try (default: all)")
		f.IntSliceVar(&load.Loaders, "loaders", []int{1, 2, 4}, "the `NUMBERS` of loaders to try")
		return func(ctx context.Context, b *bench.Bench, target string) (bench.Result, error) {
			if load.Target = target; load.Rows < 0 || slices.Min(load.Loaders) < 1 {
				return bench.Result{}, connectors.Usagef("--rows and --loaders take numbers from 1 up")
			}
			return b.Load(ctx, load)
		}
	},
	"read": func(f flags) benchRun {
		var read bench.Read
		f.StringSliceVarP(&read.Tables, "tables", "t", nil, "`NAMES` or globs (default: every table of the default schema)")
		f.IntSliceVar(&read.Parallel, "parallel", []int{1, 2, 4}, "the `NUMBERS` of readers to try")
		f.DurationVar(&read.For, "for", 5*time.Second, "stop a run after this `TIME`")
		return func(ctx context.Context, b *bench.Bench, source string) (bench.Result, error) {
			if read.Source = source; read.For <= 0 || slices.Min(read.Parallel) < 1 {
				return bench.Result{}, connectors.Usagef("--for and --parallel must be above 0")
			}
			return b.Read(ctx, read)
		}
	},
	"link": func(f flags) benchRun {
		var link bench.Link
		f.StringVar(&link.Shape, "shape", "lineitem", shapeHelp)
		f.DurationVar(&link.For, "for", 2*time.Second, "make each run last about this `TIME`")
		return func(ctx context.Context, b *bench.Bench, node string) (bench.Result, error) {
			if link.Node = node; link.For <= 0 {
				return bench.Result{}, connectors.Usagef("--for must be above 0")
			}
			return b.Link(ctx, link)
		}
	},
}

func benchCommand(ctx context.Context, args []string) int {
	err := runBench(ctx, args)
	if err == nil {
		return engine.ExitDone
	} else if slices.Contains(args, "--json") && !errors.Is(err, pflag.ErrHelp) {
		return reportWriter{to: os.Stdout, asJSON: true}.print(engine.Failed(err))
	}
	return fail(err)
}

func runBench(ctx context.Context, args []string) error {
	if len(args) == 0 || benchmarks[args[0]] == nil {
		if err := newFlags("bench", benchHelp).parse(args); errors.Is(err, pflag.ErrHelp) {
			return err
		}
		return connectors.Usagef("bench takes load, read or link; see penstock bench --help")
	}
	f := newFlags("bench "+args[0], benchHelp)
	run := benchmarks[args[0]](f)
	b := bench.Bench{Engine: engine.Engine{Drivers: all.Drivers}}
	f.IntVar(&b.Runs, "runs", 3, "time each setting `N` times")
	resources := f.resources()
	svg := f.String("svg", "", "also draw the result in this `FILE`")
	asJSON := f.Bool("json", false, "print the result as one line of JSON")
	err := f.parse(args[1:])
	if err != nil {
		return err
	} else if f.NArg() != 1 || b.Runs < 1 {
		return connectors.Usagef("%s takes one endpoint, and one run or more; see penstock %[1]s --help", f.Name())
	}
	if b.Engine.Keys, err = resources.apply(); err != nil {
		return err
	}
	b.Engine.Memory, b.Rate = int64(resources.memory), int64(resources.rate)
	const clearLine = "\r\x1b[K"
	if isTerminal(os.Stderr) {
		b.Starting = func(flags string, run int) {
			fmt.Fprintf(os.Stderr, "%sRun %d of %d: %s", clearLine, run, b.Runs, flags)
		}
	}
	result, err := run(ctx, &b, f.Arg(0))
	if b.Starting != nil {
		fmt.Fprint(os.Stderr, clearLine)
	}
	if err != nil {
		return err
	}
	if *asJSON {
		writeJSON(os.Stdout, result)
	} else {
		writeResult(os.Stdout, result)
	}
	if *svg != "" {
		return os.WriteFile(*svg, drawResult(result), 0o666)
	}
	return nil
}

func writeResult(to io.Writer, r bench.Result) {
	fmt.Fprintln(to, printable(r.Title))
	if r.RoundTripMS > 0 {
		fmt.Fprintf(to, "Round trip: %.2f ms\n", r.RoundTripMS)
	}
	var fastest float64
	overLink := false
	for _, e := range r.Entries {
		fastest, overLink = max(fastest, e.RowsPerSecond), overLink || e.LinkBytesPerSecond > 0
	}
	columns, notes := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0), r.Notes
	row := func(flags, rows, megabytes, onLink, spread, bar string) {
		cells := []string{"  " + flags, fmt.Sprintf("%11s", rows), fmt.Sprintf("%7s", megabytes), fmt.Sprintf("%9s", onLink), fmt.Sprintf("%6s", spread), bar}
		if !overLink {
			cells = slices.Delete(cells, 3, 4)
		}
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	fmt.Fprintln(to)
	row("", "rows/s", "MB/s", "link MB/s", "spread", "")
	for _, e := range r.Entries {
		if e.Error != "" {
			notes = append(notes, e.Flags+" does not work: "+e.Error)
			continue
		}
		row(e.Flags, humanize.Comma(int64(e.RowsPerSecond)), fmt.Sprintf("%.1f", e.BytesPerSecond/1e6), fmt.Sprintf("%.1f", e.LinkBytesPerSecond/1e6),
			fmt.Sprintf("%.0f%%", 100*e.Spread), chart.Text(e.RowsPerSecond, fastest, 24))
	}
	columns.Flush()
	writeNotes(to, notes)
	fmt.Fprintln(to, "\nFastest:", r.Best)
}

func drawResult(r bench.Result) []byte {
	var bars []chart.Bar
	for _, e := range r.Entries {
		if e.Error == "" {
			bars = append(bars, chart.Bar{Label: e.Flags, Value: e.RowsPerSecond, Text: rowRate(e.RowsPerSecond), Highlight: e.Flags == r.Best})
		}
	}
	return chart.SVG(printable(r.Title), bars)
}
