package conformance

import (
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/engine"
	"github.com/penstock/penstock/internal/testcopy"
)

// edges has, for each type, values that every system must hold unchanged.
var edges = []struct {
	typeName string
	values   []string
}{
	{"boolean", []string{"true", "false"}},
	{"smallint", []string{"-32768", "0", "32767"}},
	{"integer", []string{"-2147483648", "2147483647"}},
	{"bigint", []string{"-9223372036854775808", "9007199254740993", "9223372036854775807"}},
	{"real", []string{"16777215", "0.5", "-1024.25"}},
	{"double", []string{"0.30000000000000004", "1.7976931348623157e+308", "-2.2250738585072014e-308"}},
	{"decimal(12,2)", []string{"0.00", "-0.01", "9999999999.99", "10000.10"}},
	{"decimal(18,5)", []string{"-9999999999999.99999", "0.00001"}},
	{"decimal(50,20)", []string{"314159265358979323846264338327.95028841971693993751", "-0.00000000000000000001"}},
	{"text", []string{"", " padded ", "NULL", `\N`, "00501", "a,b;c|d\t\"e\"\r\n\\", "🦦 水闸 é", "=1+1", "'); DROP TABLE t; --"}},
	{"varchar(3)", []string{"", "🦦🦦🦦", "a  "}},
	{"bytes", []string{`\x`, `\x00`, `\x5c4e0a0d09ff1a2722`}},
	{"date", []string{"1000-01-01", "1969-12-31", "2024-02-29", "9999-12-31"}},
	{"time", []string{"00:00:00", "23:59:59.999999"}},
	{"timestamp", []string{"1000-01-01 00:00:00", "1969-12-31 23:59:59.999999", "2023-03-26 02:30:00"}},
	{"timestamptz", []string{"1931-05-06T05:08:09.000001Z", "2141-01-01T00:59:59.999999Z"}},
	{"uuid", []string{"0f1e2d3c-4b5a-4978-8796-a5b4c3d2e1f0", "00000000-0000-0000-0000-000000000000"}},
	{"json", []string{`{"n": 9007199254740993}`, `null`, `["a", 1.5]`}},
}

func TestEveryTypeReadsBackUnchanged(t *testing.T) {
	columns, rows := []string{"id integer"}, make([][]string, 10)
	for i := range rows {
		rows[i] = []string{strconv.Itoa(i)}
	}
	for n, edge := range edges {
		columns = append(columns, "c"+strconv.Itoa(n)+" "+edge.typeName)
		for i := range rows {
			if rows[i] = append(rows[i], testcopy.Null); i < len(edge.values) {
				rows[i][n+1] = edge.values[i]
			}
		}
	}
	table := testcopy.NewTable("edges", columns, rows...)
	eachSubject(t, func(t *testing.T, s subject) {
		s.load(connectors.Create, table)
		s.holds(table)
		s.load(connectors.Replace, table) // now into columns that exist
		s.holds(table)
	})
}

func TestAwkwardNamesStayNames(t *testing.T) {
	table := testcopy.NewTable("Order's; x", []string{"select bigint", "a\"b`c text", "%s.Ünï text"}, []string{"1", "x", "y"})
	eachSubject(t, func(t *testing.T, s subject) {
		s.load(connectors.Create, table)
		s.holds(table)
	})
}

func TestAHugeValuePassesBetweenSmallOnes(t *testing.T) {
	table := testcopy.Numbered("huge", 1, 3)
	table.Rows[1][1] = strings.Repeat("0123456789\"\\\n,é", 20<<20/16)
	eachSubject(t, func(t *testing.T, s subject) {
		s.Memory = engine.LeastMemory
		s.load(connectors.Create, table)
		s.holds(table)
	})
}

func TestAValueThatDoesNotFitIsRefusedByName(t *testing.T) {
	old := testcopy.NewTable("t", []string{"id bigint", "toll bigint"}, []string{"1", "125"})
	wider := testcopy.NewTable("t", []string{"id bigint", "toll text"}, []string{"2", "250"}, []string{"3", "umpteen"})
	eachTyped(t, func(t *testing.T, s subject) {
		s.load(connectors.Create, old)
		job, _ := s.loadJob(connectors.Replace, wider)
		s.Refused(job, engine.ExitFailed, "table t", "toll", "id = 3", "umpteen")
		s.holds(old)
	})
}

func TestThePrimaryKeyIsMadeAndReadBack(t *testing.T) {
	table := testcopy.NewTable("t", []string{"a bigint", "b varchar(9)"}, []string{"1", "x"}, []string{"1", "X"}, []string{"1", "x "})
	table.PrimaryKey = []int{1, 0}
	eachTyped(t, func(t *testing.T, s subject) {
		s.load(connectors.Create, table)
		back := s.Add("back")
		s.Must(s.readJob("t", "mem://back"))
		if key := back.Table("t").PrimaryKey; !slices.Equal(key, table.PrimaryKey) {
			t.Errorf("the key reads back as %v", key)
		}
		job, _ := s.loadJob(connectors.Append, table)
		s.Refused(job, engine.ExitFailed, "table t")
		s.holds(table)
	})
}

func eachTyped(t *testing.T, test func(t *testing.T, s subject)) {
	each(t, slices.DeleteFunc(slices.Clone(systems), func(s system) bool { return !s.typed }), test)
}

// Sender and node are both in this process, so the count covers the whole way.
func TestNoAllocationPerRowAcrossALink(t *testing.T) {
	const few, many = 30_000, 230_000
	for _, system := range systems {
		t.Run(system.name, func(t *testing.T) {
			s := subject{Rig: testcopy.New(t), store: system.open(t)}
			s.url = s.Node("it="+s.url) + "it"
			allocations := func(job engine.Job) float64 {
				var before, after runtime.MemStats
				job.Parallel = 2 // each connection allocates as it opens
				runtime.ReadMemStats(&before)
				s.Must(job)
				runtime.ReadMemStats(&after)
				return float64(after.Mallocs - before.Mallocs)
			}
			measure := func(name string, rows int) (load, read float64) {
				load = allocations(engine.Job{Source: "gen:lineitem?rows=" + strconv.Itoa(rows), Targets: []string{s.url + s.path}, Into: name})
				return load, allocations(s.readJob(name, "null:"))
			}
			measure("warm", few)
			fewLoad, fewRead := measure("few", few)
			manyLoad, manyRead := measure("many", many)
			load, read := (manyLoad-fewLoad)/(many-few), (manyRead-fewRead)/(many-few)
			if t.Logf("allocations a row: %.4f to load, %.4f to read", load, read); max(load, read) >= 0.01 {
				t.Fail()
			}
		})
	}
}
