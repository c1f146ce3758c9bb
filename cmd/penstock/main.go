// Command penstock copies tables in bulk between databases, files and nodes.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"slices"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/engine"
	"github.com/penstock/penstock/wire"
)

const mainHelp = `Penstock copies tables in bulk: it reads a source once, and loads it into several targets at once.

Usage:
  penstock copy SOURCE TARGET [TARGET...]   copy tables
  penstock verify SOURCE TARGET...          compare tables by value, and name the rows that differ
  penstock unfinished TARGET                list or clear what failed copies have left
  penstock node --expose NAME=URL ...       serve databases and folders over an encrypted link
  penstock bench load|read|link ENDPOINT    time a target, a source or a link
  penstock keygen                           print a new link key
  penstock version                          print the version

Try it, with no server:
  penstock copy 'gen:lineitem?rows=1000000' demo.db demo.csv.zst

"penstock COMMAND --help" shows a command's flags and examples.
`

const keygenHelp = `Print a new link key. A node and its callers must have the same one.

Usage:
  (umask 077; penstock keygen > link.key)
`

// command runs with the arguments that follow its name, and returns the exit status.
type command func(ctx context.Context, args []string) int

var commands = map[string]command{
	"copy":       copyCommand,
	"verify":     verifyCommand,
	"unfinished": unfinishedCommand,
	"node":       nodeCommand,
	"bench":      benchCommand,
	"keygen":     printCommand("keygen", keygenHelp, func() string { return wire.NewKey().Text() }),
	"version":    printCommand("version", "Print the version.\n", version),
}

func main() {
	// A closed pipe must fail its target, not kill the process before it clears up.
	signal.Ignore(syscall.SIGPIPE)
	stoppers := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		stoppers = append(stoppers, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), stoppers...)
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the process at once
	os.Exit(profiled(os.Getenv("PENSTOCK_CPU_PROFILE"), func() int { return dispatch(ctx, os.Args[1:]) }))
}

// profiled runs a command, and writes its CPU profile if there is a path.
func profiled(path string, run func() int) int {
	if path == "" {
		return run()
	}
	file, err := os.Create(path)
	if err == nil {
		err = pprof.StartCPUProfile(file)
	}
	if err != nil {
		return fail(err)
	}
	defer file.Close()
	defer pprof.StopCPUProfile()
	return run()
}

func dispatch(ctx context.Context, args []string) int {
	if len(args) == 0 {
		fmt.Fprint(os.Stderr, mainHelp)
		return engine.ExitUsage
	}
	if slices.Contains([]string{"help", "--help", "-h"}, args[0]) {
		if len(args) == 1 {
			fmt.Print(mainHelp)
			return engine.ExitDone
		}
		args = []string{args[1], "--help"}
	} else if args[0] == "--version" {
		args = []string{"version"}
	}
	run, known := commands[args[0]]
	if !known { // and it is not repeated, since it may be a URL with a password
		return fail(connectors.Usagef("the first argument must be a command: copy, verify, unfinished, node, bench, keygen or version; see penstock --help"))
	}
	return run(ctx, args[1:])
}

// fail prints an error and returns its exit status. A request for help is none.
func fail(err error) int {
	if errors.Is(err, pflag.ErrHelp) {
		return engine.ExitDone
	}
	report := engine.Failed(err)
	fmt.Fprintln(os.Stderr, "penstock:", printable(report.Error))
	return report.Exit
}

func printCommand(name, help string, line func() string) command {
	return func(_ context.Context, args []string) int {
		if err := newFlags(name, help).parseNoArguments(args); err != nil {
			return fail(err)
		}
		if _, err := fmt.Println(line()); err != nil {
			return fail(err)
		}
		return engine.ExitDone
	}
}

func version() string {
	info, _ := debug.ReadBuildInfo()
	return fmt.Sprintf("penstock %s (%s, %s/%s)", info.Main.Version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
