package main

import (
	"fmt"
	"io"
	"math"
	"os"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"github.com/penstock/penstock/engine"
)

const (
	// Lines in a log come this often.
	lineInterval = 5 * time.Second
	// A rate is taken over about this long.
	rateSeconds = 5.0
)

// progress shows each table that a target is loading: as a bar on a terminal,
// and otherwise as a line now and then.
type progress struct {
	onTerminal bool
	bars       *mpb.Progress
	meters     map[[2]int]*meter // by target and table
	footer     atomic.Pointer[string]
	footerBar  *mpb.Bar
	lastLines  time.Time
	lastReport float64 // its Seconds
	retries    int
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" }

func newProgress(rowsOnStdout bool) *progress {
	return &progress{
		onTerminal: isTerminal(os.Stderr) && !(rowsOnStdout && isTerminal(os.Stdout)),
		meters:     map[[2]int]*meter{}, lastLines: time.Now(),
	}
}

func (p *progress) show(r engine.Report) {
	printLines := !p.onTerminal && time.Since(p.lastLines) >= lineInterval
	if printLines {
		p.lastLines = time.Now()
	}
	for ; p.retries < len(r.Retries); p.retries++ {
		var to io.Writer = os.Stderr
		if p.bars != nil {
			to = p.bars // which prints above them
		}
		fmt.Fprintln(to, "Trying again after:", printable(r.Retries[p.retries]))
	}
	for t, target := range r.Targets {
		for n, table := range target.Tables {
			key := [2]int{t, n}
			m := p.meters[key]
			if target.Error != "" || table.Stage != engine.Loading && table.Stage != engine.Finishing {
				p.drop(key)
				continue
			} else if m == nil {
				m = &meter{label: printable(table.Table + " -> " + target.Target), samples: []sample{{seconds: p.lastReport}}}
				p.meters[key] = m
			}
			if m.update(table, r.Seconds); p.onTerminal {
				p.draw(m, table)
			} else if printLines {
				fmt.Fprintf(os.Stderr, "%s: %s\n", m.label, *m.text.Load())
			}
		}
	}
	if p.lastReport = r.Seconds; r.Seconds >= 1 && len(p.meters) > 0 {
		line := "Waiting most for " + bottleneck(r)
		if p.footer.Store(&line); printLines {
			fmt.Fprintln(os.Stderr, line)
		}
	}
}

func (p *progress) draw(m *meter, table engine.TableReport) {
	if p.bars == nil {
		p.bars = mpb.New(mpb.WithOutput(os.Stderr), mpb.WithWidth(20))
		p.footer.Store(new(string))
		p.footerBar = p.bars.New(0, mpb.NopStyle(), mpb.BarPriority(math.MaxInt),
			mpb.PrependDecorators(decor.Any(func(decor.Statistics) string { return *p.footer.Load() })))
	}
	if m.bar == nil {
		m.bar = p.bars.AddBar(0,
			mpb.PrependDecorators(decor.Name(shortened(m.label), decor.WCSyncSpaceR)),
			mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return *m.text.Load() })))
	}
	if table.Expected > 0 {
		m.bar.SetTotal(table.Expected, false)
		m.bar.SetCurrent(table.Loaded)
	}
}

// shortened keeps both ends of a label, and leaves the figures their room.
func shortened(label string) string {
	const figures = 58
	width, _, _ := term.GetSize(int(os.Stderr.Fd()))
	letters, room := []rune(label), max(width-figures, 22)
	if len(letters) <= room {
		return label
	}
	return string(letters[:room/2]) + "…" + string(letters[len(letters)-(room-1)/2:])
}

func (p *progress) drop(key [2]int) {
	if m := p.meters[key]; m != nil && m.bar != nil {
		m.bar.Abort(true)
	}
	delete(p.meters, key)
}

// clear leaves the terminal to the report.
func (p *progress) clear() {
	for key := range p.meters {
		p.drop(key)
	}
	if p.bars != nil {
		p.footerBar.Abort(true)
		p.bars.Wait()
	}
}

// meter follows one table of one target.
type meter struct {
	label   string
	samples []sample
	text    atomic.Pointer[string]
	bar     *mpb.Bar
}

type sample struct {
	seconds float64
	rows    int64
}

func (m *meter) update(table engine.TableReport, seconds float64) {
	m.samples = append(m.samples, sample{seconds, table.Loaded})
	for len(m.samples) > 2 && seconds-m.samples[1].seconds > rateSeconds {
		m.samples = m.samples[1:]
	}
	rate := max(float64(table.Loaded-m.samples[0].rows), 0) / max(seconds-m.samples[0].seconds, 0.001)
	text := counted(table.Loaded, "row")
	switch {
	case table.Stage == engine.Finishing:
		text += ", building keys"
	case table.Expected > 0 && rate > 0:
		left := time.Duration(float64(max(table.Expected-table.Loaded, 0))/rate+1) * time.Second
		text = fmt.Sprintf("%s of %s, %s, %v left", humanize.Comma(table.Loaded), humanize.Comma(table.Expected), rowRate(rate), left)
	default:
		text += ", " + rowRate(rate)
	}
	m.text.Store(&text)
}
