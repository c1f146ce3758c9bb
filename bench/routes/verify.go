package main

import (
	"encoding/json"
	"fmt"

	"github.com/penstock/penstock/engine"
)

// Both sides share the cores here, so verifying is held against reading both at once, too.
func (l *lab) verifySection() string {
	l.setUp(l.lineitem(l.rows), false)
	l.shell(emptyTargets + "penstock copy $PG_SRC $MY_DST")
	copied := l.measure("penstock copy $PG_SRC penstock://$NODE/pg --compress best --json").report().LinkBytes
	var verdict engine.Verdict
	check(json.Unmarshal([]byte(l.shell("penstock verify $PG_SRC penstock://$NODE/pg --json")), &verdict))
	seconds := func(script string) float64 {
		runs := make([]measured, l.runs)
		for i := range runs {
			runs[i] = l.measure(script)
		}
		return median(runs).seconds
	}
	const readPostgres, readMaria = "penstock copy $PG_SRC null:", "penstock copy $MY_DST null:"
	verifying, slower := seconds("penstock verify $PG_SRC $MY_DST"), max(seconds(readPostgres), seconds(readMaria))
	both := seconds(readPostgres + " & " + readMaria + "; wait $!")
	var table markdownTable
	table.row("`verify`, PostgreSQL against MariaDB", "Reading the slower side", "Reading both at once", "Link bytes, against a copy's")
	table.row(fmt.Sprintf("%.2f s", verifying), fmt.Sprintf("%.2f s: %.2fx", slower, verifying/slower), fmt.Sprintf("%.2f s: %.2fx", both, verifying/both),
		fmt.Sprintf("%.2f%%", 100*float64(verdict.LinkBytes)/float64(copied)))
	return table.String()
}
