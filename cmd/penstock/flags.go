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
	if r.keyFile != "" {
		return remote.ReadKeys(r.keyFile)
	}
	text := os.Getenv("PENSTOCK_KEY")
	if text == "" {
		return nil, nil
	}
	keys, err := wire.ParseKeys(text)
	if err != nil {
		return nil, connectors.Usagef("PENSTOCK_KEY: %w", err)
	}
	return keys, nil
}
