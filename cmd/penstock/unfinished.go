package main

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/dustin/go-humanize"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/connectors/all"
	"github.com/penstock/penstock/engine"
)

const unfinishedHelp = `List what copies that did not end have left in a target: hidden rows, and receipts of published tables.
Running such a copy again finishes it, and leaves nothing.

Usage:
  penstock unfinished TARGET [--clear]
`

func unfinishedCommand(ctx context.Context, args []string) int {
	f := newFlags("unfinished", unfinishedHelp)
	remove := f.Bool("clear", false, "remove what no running copy uses; a rerun then starts from nothing, and appends again where it had published")
	resources := f.resources()
	asJSON := f.Bool("json", false, "print the list as one line of JSON")
	if err := f.parse(args); err != nil {
		return fail(err)
	} else if f.NArg() != 1 {
		return fail(connectors.Usagef("unfinished takes one target, as in: penstock unfinished postgres://app@db2/shop"))
	}
	keys, err := resources.apply()
	if err != nil {
		return fail(err)
	}
	e := engine.Engine{Drivers: all.Drivers, Keys: keys}
	found, err := e.Unfinished(ctx, f.Arg(0), *remove)
	if err != nil {
		return fail(err)
	} else if *asJSON {
		writeJSON(os.Stdout, append([]connectors.Unfinished{}, found...))
		return engine.ExitDone
	} else if found == nil {
		fmt.Println("Nothing is unfinished.")
	}
	for _, u := range found {
		what := fmt.Sprintf("%s to go on from, in %s (%s)", counted(u.Rows, "row"), u.Name, humanize.Bytes(uint64(u.Bytes)))
		if u.Rows == 0 {
			what = fmt.Sprintf("work that a rerun starts anew, in %s (%s)", u.Name, humanize.Bytes(uint64(u.Bytes)))
		}
		if u.Receipt {
			what = "a receipt for " + counted(u.Rows, "published row")
		}
		if u.InUse {
			what += "; a copy is running"
		} else if *remove {
			what += "; removed"
		}
		fmt.Printf("%s: %s\n", printable(cmp.Or(u.Table, "a table")), printable(what))
	}
	return engine.ExitDone
}
