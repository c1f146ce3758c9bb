package main

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/connectors/all"
	"github.com/penstock/penstock/engine"
)

const copyHelp = `Read a source once, and load it into one or more targets. Each target gets all the tables or none.

Usage:
  penstock copy SOURCE TARGET [TARGET...] [flags]

Endpoints:
  postgres://user:password@host:5432/db     PostgreSQL, with libpq's options, variables and .pgpass
  mysql://user:password@host:3306/db        MySQL or MariaDB
  shop.db, sqlite:PATH                      SQLite
  orders.csv, 'in/*.tsv.gz', 'out/{table}.csv.zst', 'a.csv?delimiter=;&null=NA'
  -, stdin:csv, stdout:tsv                  pipes
  penstock://host:7420/NAME                 what a node exposes; NAME/sub/file.csv in a folder
  'gen:lineitem?rows=N', null:              made-up rows; a target that only counts
  env:VAR                                   the URL in VAR, which keeps passwords out of ps

Examples:
  penstock copy flights.csv.gz postgres://app@localhost/air
  penstock copy postgres://app@db1/shop mysql://app@db2/shop shop.db -t 'order*,customers' --mode replace
  penstock copy mysql://app@db2/shop postgres://app@db1/shop --names snake --fix zero-date=null --dry-run
  penstock copy 'in/*.csv' shop.db --into orders --mode upsert --max-rejects 100 --rejects bad.jsonl
  penstock copy env:SHOP_URL penstock://dc2:7420/pg penstock://dc2:7420/maria --key-file link.key
  penstock copy penstock://dc1:7420/shop penstock://dc2:7420/pg --on dc1:7420 --key-file link.key

Exit status: 0 done, 1 failed, 2 wrong usage, 3 some targets or tables published and others not.
After a failure or a crash, the same command finishes the copy.
`

func copyCommand(ctx context.Context, args []string) int {
	var job engine.Job
	f := newFlags("copy", copyHelp)
	f.choosing(&job)
	limit := f.Int64("limit", 0, "read at most `N` rows of each table; 0 copies only the schema")
	f.StringSliceVar(&job.Skip, "skip", nil, "`PARTS` to leave out of new tables: "+engine.Skips())
	f.StringVar((*string)(&job.Mode), "mode", "create", "`MODE` for a table that holds rows: create refuses it; replace; append; upsert")
	f.StringSliceVar(&job.PrimaryKey, "primary-key", nil, "`COLUMNS` that upsert matches on, and the key of a new table")
	f.StringVar(&job.TargetWhere, "target-where", "", "replace only the target's rows that meet this `SQL` condition")
	f.BoolVar(&job.AllowEmpty, "allow-empty", false, "let an empty source table replace one that holds rows")
	f.Int64Var(&job.MaxRejects, "max-rejects", 0, "set aside up to `N` bad rows for each target, in place of stopping")
	rejects := f.String("rejects", "", "the `FILE` for those rows, as lines of JSON (default: standard error)")
	f.StringVar(&job.Verify, "verify", "count", "the `CHECK` before publishing: count, or checksum to read the rows back")
	f.Var(&job.Expect, "expect", "publish only if the source has these in all, as in rows=1000,bytes=52000")
	job.RetryFor = &engine.Duration{}
	f.DurationVar(&job.RetryFor.Duration, "retry-for", engine.DefaultRetryFor, "the `TIME` for which a cut connection or a lock is tried again")
	f.stallTimeout(&job)
	f.StringVar(&job.RunID, "run-id", "", "a `TEXT` that names this run: a table that was published under it is not loaded again")
	f.BoolVar(&job.Restart, "restart", false, "discard what an unfinished run of this command has left, in place of going on from it")
	f.BoolVar(&job.KeepGoing, "keep-going", false, "publish the tables that succeed, even if others fail")
	f.BoolVar(&job.DryRun, "dry-run", false, "show the plan, the DDL, values that might be refused and missing grants; change nothing")
	f.IntVar(&job.Parallel, "parallel", 0, "`N` readers, and loaders for each target (default: as many as help, up to 8)")
	f.IntVar(&job.Loaders, "loaders", 0, "`N` loaders for each target")
	f.StringVar(&job.Method, "method", "", "the load `PATH`: "+methods()+" (default: the fastest that works)")
	f.StringVar((*string)(&job.Compress), "compress", "auto", "`LEVEL` on links: none, fast, best, or auto to follow whichever of link and CPU is the limit")
	resources := f.resources()
	on := f.String("on", "", "run the copy on the node at `HOST:PORT`, so that rows go from node to node")
	asJSON := f.Bool("json", false, "print the report as one line of JSON, also on failure")

	err := f.parse(args)
	if errors.Is(err, pflag.ErrHelp) {
		return engine.ExitDone
	}
	// Parsing stops at a wrong flag, which may come before --json.
	out := reportWriter{to: os.Stdout, asJSON: *asJSON || err != nil && slices.Contains(args, "--json")}
	if f.NArg() > 0 {
		job.Source, job.Targets = f.Arg(0), f.Args()[1:]
	}
	if slices.ContainsFunc(job.Targets, isPipe) {
		out.to = os.Stderr
	}
	e := engine.Engine{Drivers: all.Drivers, Memory: int64(resources.memory), Stdin: os.Stdin, Stdout: os.Stdout}
	if err == nil {
		e.Keys, err = resources.apply()
	}
	if err == nil {
		e.Rejects, err = openRejects(*rejects, &job)
	}
	if err != nil {
		return out.print(engine.Failed(err))
	}
	if job.Rate = int64(resources.rate); f.Changed("limit") {
		job.Limit = limit
	}
	progress := newProgress(out.to == os.Stderr)
	var report engine.Report
	if *on != "" {
		report = e.CopyOn(ctx, *on, job, progress.show)
	} else {
		report = e.Copy(ctx, job, progress.show)
	}
	progress.clear()
	return out.print(report)
}

func isPipe(endpoint string) bool {
	at, err := connectors.ParseEndpoint(endpoint)
	return err == nil && at.IsPipe()
}

// methods lists the load paths of the systems that have a choice.
func methods() string {
	var lists []string
	for _, d := range all.Drivers {
		if len(d.Methods) > 1 {
			lists = append(lists, strings.Join(d.Methods, ", ")+" for "+d.Schemes[0])
		}
	}
	return strings.Join(lists, "; ")
}
