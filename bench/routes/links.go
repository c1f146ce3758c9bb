package main

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"time"

	"github.com/penstock/penstock/bench/relay"
	"github.com/penstock/penstock/engine"
)

var (
	slowLink = relay.Link{BitsPerSecond: 50e6, RoundTrip: 40 * time.Millisecond}
	longLink = relay.Link{BitsPerSecond: 1e9, RoundTrip: 100 * time.Millisecond}
)

func (m measured) report() (report engine.Report) {
	check(json.Unmarshal([]byte(m.output), &report))
	return report
}

func (l *lab) bytesSection() string {
	megabytes := func(bytes float64) string { return fmt.Sprintf("%.1f MB", bytes/1e6) }
	musts := map[string]float64{"lineitem": 1.7, "flights": 1.5, "blobs": 1}
	var table markdownTable
	table.row("Table", "`COPY` text", "Text under `zstd -3`", "Penstock, `best`", "Ratio", "Must")
	for _, s := range append([]shape{l.lineitem(l.rows)}, l.otherShapes()...) {
		if !l.tables.MatchString(s.name) {
			continue
		}
		l.setUp(s, false)
		text := psql + "$PG_SRC -c 'COPY t TO STDOUT' | "
		plain, zstd := number(l.shell(text+"wc -c")), number(l.shell(text+"zstd -3 | wc -c"))
		ours := float64(l.measure("penstock copy $PG_SRC penstock://$NODE/null --compress best --json").report().LinkBytes)
		must, special := musts[s.name]
		if !special {
			must = 1.35 // within 10% of the 1.5 that flights must reach
		}
		table.row(s.name, megabytes(plain), megabytes(zstd), megabytes(ours), ratio(zstd/ours, must), fmt.Sprintf("%gx", must))
	}
	return table.String()
}

func (l *lab) linkSection() string {
	output, _ := finish(exec.Command("go", "test", "./wire", "-run", "^$", "-bench", "Loopback/1024KiB", "-count", "5"))
	rate := func(name string) float64 {
		var rates []float64
		for _, match := range regexp.MustCompile(name+`\S*\s.*?([\d.]+) MB/s`).FindAllStringSubmatch(output, -1) {
			rates = append(rates, number(match[1]))
		}
		slices.Sort(rates)
		return rates[len(rates)/2]
	}
	ours, tls := rate("KiB/wire"), rate("KiB/tls")
	long := l.measure("penstock copy 'gen:lineitem?rows=4e7' penstock://$LONG_NODE/null --compress none --json")
	share := float64(long.report().LinkBytes) * 8 / long.seconds / float64(longLink.BitsPerSecond)

	var table markdownTable
	table.row("Link", "Penstock", "Compared with", "Result", "Must", "Goal")
	table.row("Encrypted, on loopback", fmt.Sprintf("%.2f GB/s", ours/1000), fmt.Sprintf("%.2f GB/s, one `crypto/tls` stream", tls/1000),
		ratio(ours/tls, 1.5), "1.5x", "2x")
	table.row("1 Gbit/s and 100 ms, `--compress none`", fmt.Sprintf("%.2f GB in %.1f s", float64(long.report().LinkBytes)/1e9, long.seconds),
		"the link's rate", fmt.Sprintf("%.1f%%", 100*share), "90%", "97%")
	return table.String()
}
