package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"runtime/debug"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/connectors/remote"
	"github.com/penstock/penstock/engine"
	"github.com/penstock/penstock/wire"
)

// flags is the flags of one command.
type flags struct{ *pflag.FlagSet }

func newFlags(command, help string) flags {
	f := flags{pflag.NewFlagSet(command, pflag.ContinueOnError)}
	f.SortFlags = false
	f.Usage = func() {
		if fmt.Print(help); f.HasFlags() {
			fmt.Print("\nFlags:\n", f.FlagUsagesWrapped(110))
		}
	}
	return f
}

func (f flags) parse(args []string) error {
	usage := f.Usage
	f.Usage = func() {} // which pflag would print after any error
	err := f.Parse(args)
	if errors.Is(err, pflag.ErrHelp) {
		usage()
	} else if err != nil {
		return connectors.Usagef("%w; see penstock %s --help", err, f.Name())
	}
	return err
}

func (f flags) parseNoArguments(args []string) error {
	err := f.parse(args)
	if err == nil && f.NArg() > 0 {
		return connectors.Usagef("%s takes no arguments besides its flags; see penstock %[1]s --help", f.Name())
	}
	return err
}

// size is a flag such as 64MiB or 50MB.
type size int64

func (s *size) Set(text string) error {
	n, err := humanize.ParseBytes(strings.TrimSuffix(text, "/s"))
	if err != nil || n > math.MaxInt64/4 {
		return errors.New("write a number of bytes, such as 256MiB or 50MB")
	}
	*s = size(n)
	return nil
}

func (s *size) String() string {
	if *s == 0 {
		return "0"
	}
	return strings.ReplaceAll(humanize.IBytes(uint64(*s)), " ", "")
}

func (*size) Type() string { return "SIZE" }

// resources is the flags that every command which moves rows has.
type resources struct {
	memory, rate size
	keyFile      string
	// grants are those of the keys that apply returned.
	grants []wire.Grant
}

func (f flags) resources() *resources {
	r := &resources{memory: engine.DefaultMemory}
	f.Var(&r.memory, "memory", "the budget for buffers; the process takes up to 64MiB more")
	f.Var(&r.rate, "rate", "the most bytes a second to send over links, such as 50MB")
	f.StringVar(&r.keyFile, "key-file", "", "the `FILE` with the link key; or put the key in PENSTOCK_KEY")
	return r
}

// apply holds the process to its memory, and returns the keys, if any were given.
func (r *resources) apply() ([]wire.Key, error) {
	if r.memory < engine.LeastMemory {
		return nil, connectors.Usagef("--memory must be 16MiB or more; give it a unit, as in 256MiB")
	}
	if 0 < r.rate && r.rate < 10_000 {
		return nil, connectors.Usagef("--rate must be 10kB or more; give it a unit, as in 50MB")
	}
	// The rest of the 64 MiB allowance is for the program's own code.
	debug.SetMemoryLimit(int64(r.memory) + 32<<20)
	var err error
	if text := os.Getenv("PENSTOCK_KEY"); r.keyFile != "" {
		r.grants, err = remote.ReadGrants(r.keyFile)
	} else if text == "" {
		return nil, nil
	} else if r.grants, err = wire.ParseGrants(text); err != nil {
		err = connectors.Usagef("PENSTOCK_KEY: %w", err)
	}
	return wire.KeysOf(r.grants), err
}

// choosing adds the flags that say which rows a source gives, and under what names.
func (f flags) choosing(job *engine.Job) {
	f.StringSliceVarP(&job.Tables, "tables", "t", nil, "`NAMES` or globs such as 'sales.*' (default: every table of the default schema)")
	f.StringSliceVar(&job.Exclude, "exclude", nil, "`NAMES` or globs of tables to leave out")
	f.StringVar(&job.Query, "query", "", "read the result of one `SELECT` in place of tables; --into names it")
	f.StringSliceVar(&job.Columns, "columns", nil, "`NAMES` of the columns to read; TABLE.COLUMN is for one table")
	f.StringVar(&job.Where, "where", "", "read only the rows that meet this `SQL` condition")
	f.BoolVar(&job.VisibleRows, "visible-rows", false, "copy what row-level security shows of a table, in place of refusing it")
	f.StringVar(&job.Into, "into", "", "the target table's `NAME`, or a template such as 'old_{schema}.{table}'")
	f.StringVar(&job.Names, "names", "keep", "the `STYLE` of names in the targets: keep, lower or snake")
	f.StringArrayVar(&job.Rename, "rename", nil, "`FROM=NAME` renames a table or a column, as in 'orders.zip=postcode'")
	f.StringArrayVar(&job.Cast, "cast", nil, "`FROM=TYPE` gives a column or a type another type, as in 'orders.zip=text' or 'tinyint(1)=boolean'")
	f.StringSliceVar(&job.Fix, "fix", nil, "`FIXES` that change values, and are counted: "+engine.Fixes())
}

func (f flags) stallTimeout(job *engine.Job) {
	job.StallTimeout = &engine.Duration{}
	f.DurationVar(&job.StallTimeout.Duration, "stall-timeout", engine.DefaultStallTimeout, "the `TIME` after which a source or target that makes no progress has failed")
}
