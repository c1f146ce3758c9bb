package main

import (
	"fmt"

	"github.com/dustin/go-humanize"
)

func (l *lab) growthSection() string {
	var table markdownTable
	table.row("Copy of lineitem", "Rows", "Cores", "Seconds", "Rows a second", "Peak MiB")
	add := func(name string, rows, cores int, args string) {
		script := fmt.Sprintf("taskset -c 0-%d penstock copy %s", cores-1, args)
		var runs []measured
		for len(runs) < l.runs && (len(runs) == 0 || runs[0].seconds < longRun) {
			l.shell(emptyTargets)
			runs = append(runs, l.measure(script))
		}
		m := median(runs)
		table.row(name, humanize.Comma(int64(rows)), fmt.Sprint(cores), fmt.Sprintf("%.2f", m.seconds),
			fmt.Sprintf("%.2fM", float64(rows)/m.seconds/1e6), fmt.Sprintf("%.0f", m.peakMiB))
	}
	cores := int(number(l.shell("nproc")))
	for _, rows := range []int{l.rows / 10, l.rows, l.rows * 10} {
		l.setUp(l.lineitem(rows), false)
		add("PostgreSQL to PostgreSQL", rows, cores, "$PG_SRC $PG_DST")
	}
	l.shell(emptyTargets + psql + "$PG_SRC -c 'DROP TABLE t'")
	generated := "'" + l.lineitem(l.rows*10).source + "' "
	for n := 1; n <= cores; n *= 2 {
		add("`gen:` to `null:`", l.rows*10, n, generated+"null:")
	}
	for n := 1; n <= cores; n *= 2 {
		address, node := l.node("--expose", "null=null:")
		l.shell(fmt.Sprintf("taskset -a -p -c 0-%d %d", n-1, node.Pid))
		add("`gen:` across a loopback link", l.rows*10, n, generated+"penstock://"+address+"/null --compress fast")
	}
	return table.String()
}

// The target is PostgreSQL with one loader, which is several times slower than gen:.
func (l *lab) memorySection() string {
	var table markdownTable
	table.row("Copy through a node", "`--memory`", "Sender's peak", "Node's peak", "Limit")
	add := func(name, source string, memoryMiB, limitMiB int) {
		memory := fmt.Sprintf("%dMiB", memoryMiB)
		address, node := l.node("--expose", "pg=env:PG_DST", "--memory", memory)
		l.shell(emptyTargets)
		sender := l.measure("penstock copy " + source + " penstock://" + address + "/pg --into t --loaders 1 --memory " + memory)
		table.row(name, memory, fmt.Sprintf("%.0f MiB", sender.peakMiB), fmt.Sprintf("%.0f MiB", peakMiB(node)), fmt.Sprintf("%d MiB", limitMiB))
	}
	for _, rows := range []int{l.rows / 2, l.rows * 15} {
		add(humanize.Comma(int64(rows))+" rows of lineitem", "'"+l.lineitem(rows).source+"'", 64, 128)
	}
	l.shell(psql + `$PG_SRC -c 'DROP TABLE IF EXISTS t' -c "CREATE TABLE t AS
		SELECT g AS id, CASE WHEN g > 1000000 THEN repeat(md5(g::text), 32768) END AS v FROM generate_series(1, 1002000) g"`)
	add("A million narrow rows, then 2,000 of 1 MiB", "$PG_SRC", 64, 128)
	l.shell(psql + `$PG_SRC -c 'DROP TABLE IF EXISTS t' -c 'CREATE TABLE t (id int, v bytea)' -c 'ALTER TABLE t ALTER v SET STORAGE EXTERNAL' -c "
		WITH huge AS MATERIALIZED (SELECT string_agg(sha512(g::text::bytea), '') AS v FROM generate_series(1, 1562500) g)
		INSERT INTO t SELECT g, CASE WHEN g BETWEEN 501 AND 505 THEN v ELSE 'small' END FROM generate_series(1, 1000) g, huge"`)
	add("Five values of 100 MB between small rows", "$PG_SRC", 32, 32+64+3*100_000_000>>20)
	return table.String()
}
