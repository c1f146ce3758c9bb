package engine_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/engine"
	"github.com/penstock/penstock/internal/testcopy"
)

func shop(t *testing.T) (*testcopy.Rig, *testcopy.Memory) {
	var tables []*testcopy.Table
	for _, name := range []string{"orders", "order_lines", "Users", "users", "a.b", "_penstock_left_over", "sales/orders", "sales/tax"} {
		table := testcopy.Numbered(name, 0, 1)
		if schema, bare, found := strings.Cut(name, "/"); found {
			table.Name.Schema, table.Name.Name = schema, bare
		}
		tables = append(tables, table)
	}
	r := testcopy.New(t)
	r.Add("shop", tables...)
	return r, r.Add("to")
}

func TestChoosingAndNamingTables(t *testing.T) {
	for _, c := range []struct{ tables, exclude, into, want string }{
		{"", "", "", "Users a.b order_lines orders users"},
		{"order*", "", "", "order_lines orders"},
		{"users ORDERS main.orders", "", "", "orders users"},
		{"sales.*", "", "", "sales.orders sales.tax"},
		{"*.orders", "", "{schema}_{table}", "main_orders sales_orders"},
		{"", "*s", "", "a.b"},
		{"a.b sales.t?x", "", "old_{schema}.{table}", "old_main.a.b old_sales.tax"},
		{"orders", "", "facts", "facts"},
	} {
		r, to := shop(t)
		r.Must(engine.Job{
			Source: "mem://shop", Targets: []string{"mem://to"}, Tables: strings.Fields(c.tables), Exclude: strings.Fields(c.exclude), Into: c.into,
		})
		if got := to.Names(); !slices.Equal(got, strings.Fields(c.want)) {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestAWrongJobIsRefusedWithTheWayOut(t *testing.T) {
	for _, c := range []struct {
		job  engine.Job
		exit int
		says string
	}{
		{engine.Job{Tables: []string{"orders", "ordres"}}, engine.ExitFailed, `"ordres"; choose from Users, a.b, order_lines`},
		{engine.Job{Exclude: []string{"secrets"}}, engine.ExitFailed, `--exclude "secrets"`},
		{engine.Job{Exclude: []string{"*"}}, engine.ExitFailed, "leaves no table"},
		{engine.Job{Into: "one"}, engine.ExitUsage, "{table}"},
		{engine.Job{Tables: []string{"orders"}, Into: "x."}, engine.ExitFailed, "--into"},
		{engine.Job{Mode: "merge"}, engine.ExitUsage, "create, replace"},
		{engine.Job{Method: "magic"}, engine.ExitUsage, "binary"},
		{engine.Job{Compress: "zip"}, engine.ExitUsage, "auto, none"},
		{engine.Job{Parallel: -1}, engine.ExitUsage, "--parallel"},
		{engine.Job{Cast: []string{"orders.id"}}, engine.ExitUsage, "table.column=TYPE"},
		{engine.Job{Cast: []string{"orders.id=money"}}, engine.ExitUsage, "is not a type"},
		{engine.Job{Cast: []string{"orders.di=text"}}, engine.ExitUsage, "matches no column"},
		{engine.Job{Fix: []string{"zero-dates"}}, engine.ExitUsage, "zero-date=null"},
		{engine.Job{Skip: []string{"triggers"}}, engine.ExitUsage, "foreign-keys"},
		{engine.Job{Names: "camel"}, engine.ExitUsage, "snake"},
		{engine.Job{Names: "lower"}, engine.ExitUsage, "--rename 'users=NAME'"},
		{engine.Job{Rename: []string{"orders.di=x"}}, engine.ExitUsage, "matches no table and no column"},
		{engine.Job{Rename: []string{"orders.id=label"}}, engine.ExitUsage, "would both be named"},
		{engine.Job{Columns: []string{"lable"}}, engine.ExitFailed, "choose from id, label"},
		{engine.Job{Where: "id = 1"}, engine.ExitUsage, "needs a database"},
		{engine.Job{Query: "SELECT 1", Tables: []string{"orders"}}, engine.ExitUsage, "leave out --tables"},
		{engine.Job{Where: "id = 1", Mode: "replace"}, engine.ExitUsage, "--target-where"},
		{engine.Job{TargetWhere: "id = 1"}, engine.ExitUsage, "--mode replace"},
		{engine.Job{Limit: new(int64(-1))}, engine.ExitUsage, "--limit"},
		{engine.Job{Targets: []string{"mem://to"}}, engine.ExitUsage, "twice"},
		{engine.Job{Targets: []string{"gen:narrow"}}, engine.ExitUsage, "only be a source"},
		{engine.Job{Targets: []string{"postgre://host/db"}}, engine.ExitUsage, "postgres:"},
		{engine.Job{Targets: []string{"penstock://127.0.0.1:1"}}, engine.ExitUsage, "HOST:PORT/NAME"},
	} {
		r, to := shop(t)
		c.job.Source, c.job.Targets = "mem://shop", append(c.job.Targets, "mem://to")
		if r.Refused(c.job, c.exit, c.says); len(to.Names()) > 0 {
			t.Errorf("%+v published %v", c.job, to.Names())
		}
	}
}

func TestACastOfAColumnBeatsOneOfItsType(t *testing.T) {
	r := testcopy.New(t)
	r.Add("from", testcopy.NewTable("t", []string{"id bigint", "flag bigint"}, []string{"7", "1"}))
	to := r.Add("to")
	r.Must(engine.Job{Source: "mem://from", Targets: []string{"mem://to"}, Cast: []string{"t.id=text", "bigint=boolean"}})
	if testcopy.Equal(t, to.Table("t").Rows, [][]string{{"7", "true"}}); to.Table("t").Columns[0].Type.Kind != codec.Text {
		t.Errorf("id is %v", to.Table("t").Columns[0].Type)
	}
	r.Refused(engine.Job{Source: "mem://from", Targets: []string{"mem://to"}, Into: "u", Cast: []string{"bigint=boolean"}},
		engine.ExitFailed, "table t, column id (boolean), the row with id = 7: the value 7 is out of range", "--cast 't.id=TYPE'")
}

func TestExistingColumnsMatchByName(t *testing.T) {
	r := testcopy.New(t)
	r.Add("from", testcopy.NewTable("t", []string{"ID bigint", "label text"}, []string{"1", "x"}))
	job := testcopy.Job("mem://from", "mem://to")

	to := r.Add("to", testcopy.NewTable("t", []string{"label text", "spare date", "id text"}))
	r.Must(job)
	if names := to.Table("t").ColumnNames(strings.Clone); !slices.Equal(names, []string{"id", "label"}) {
		t.Errorf("loaded the columns %v", names)
	}
	r.Add("to", testcopy.NewTable("t", []string{"id bigint", "title text"}))
	r.Refused(job, engine.ExitFailed, `"label"`, "id, title")
	r.Add("to", testcopy.NewTable("t", []string{"id bigint", "label text", "needed date"})).Table("t").Columns[2].NotNull = true
	r.Refused(job, engine.ExitFailed, `"needed" needs a value`)
}

func TestARowWithoutAKeyIsNamedByItsNumber(t *testing.T) {
	table := testcopy.Numbered("t", 0, 2500)
	table.PrimaryKey, table.Rows[2345][1] = nil, testcopy.Null
	r := testcopy.New(t)
	r.Add("from", table)
	r.Add("to", testcopy.Numbered("t", 0, 0)).Table("t").Columns[1].NotNull = true
	r.Refused(engine.Job{Source: "mem://from", Targets: []string{"mem://to"}, Parallel: 1}, engine.ExitFailed, "column label", "row 2346: the value NULL")
}
