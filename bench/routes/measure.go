package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
)

// measured is one run of a script.
type measured struct {
	seconds float64
	// ownCPU is that of the script's processes, and allCPU of the whole machine.
	ownCPU, allCPU float64
	// peakMiB is the resident memory of the script's largest process.
	peakMiB float64
	output  string
}

func (l *lab) measure(script string) measured {
	// A process's peak counts that of its parent when it forked, so GNU time,
	// which is small, starts the script.
	command, peakFile := l.command(script), filepath.Join(l.dir, "peak")
	command.Path, command.Args = "/usr/bin/time", append([]string{"time", "-f", "%M", "-o", peakFile}, command.Args...)
	start, busy := time.Now(), busySeconds()
	output, state := finish(command)
	return measured{
		seconds: time.Since(start).Seconds(), allCPU: busySeconds() - busy, ownCPU: (state.UserTime() + state.SystemTime()).Seconds(),
		peakMiB: number(string(must(os.ReadFile(peakFile)))) / 1024, output: output,
	}
}

// busySeconds is the CPU time that the machine has used since it started.
func busySeconds() (seconds float64) {
	const ticksPerSecond = 100
	fields := strings.Fields(string(must(os.ReadFile("/proc/stat"))))
	for _, column := range []int{1, 2, 3, 6, 7} { // user, nice, system and interrupts
		seconds += number(fields[column]) / ticksPerSecond
	}
	return seconds
}

func peakMiB(process *os.Process) float64 {
	status := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", process.Pid)))
	return number(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1])) / 1024
}

// floor is how long the run would take if only the servers used the cores, and
// kept them all busy.
func (m measured) floor() float64 { return (m.allCPU - m.ownCPU) / float64(runtime.NumCPU()) }

func median(runs []measured) measured {
	return slices.SortedFunc(slices.Values(runs), func(a, b measured) int { return cmp.Compare(a.seconds, b.seconds) })[len(runs)/2]
}

func number(text string) float64 { return must(strconv.ParseFloat(strings.TrimSpace(text), 64)) }
