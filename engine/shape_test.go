package engine_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/engine"
	"github.com/penstock/penstock/internal/testcopy"
)

const null = testcopy.Null

func TestColumnsAndLimit(t *testing.T) {
	for _, limit := range []int64{0, 1, 1000, 2345, 9000} {
		r := testcopy.New(t)
		from := testcopy.Numbered("t", 0, 5000)
		r.Add("from", from, testcopy.Numbered("u", 0, 5000))
		to := r.Add("to")
		report := r.Must(engine.Job{Source: r.Node("from=mem://from") + "from", Targets: []string{"mem://to"}, Columns: []string{"t.LABEL"}, Limit: &limit})
		var want [][]string
		for _, row := range from.Rows[:min(limit, 5000)] {
			want = append(want, row[1:])
		}
		testcopy.Equal(t, to.Table("t").Sorted(), (&testcopy.Table{Rows: want}).Sorted())
		if u := to.Table("u"); len(u.Columns) != 2 || len(u.Rows) != len(want) || to.Table("t").PrimaryKey != nil || len(report.Notes) != 1 {
			t.Errorf("limit %d: u has %d rows of %v, and the notes are %q", limit, len(u.Rows), u.Columns, report.Notes)
		}
	}
}

func TestNames(t *testing.T) {
	r := testcopy.New(t)
	table := testcopy.NewTable("OrderLines", []string{"lineID bigint", "HTTPStatus text", "userIDs text", "Größe text", "% text", "zip text", "_x2Y text"})
	table.Columns[3].Name = "Größe (m²)"
	r.Add("from", table)
	to := r.Add("to")
	r.Must(engine.Job{Source: "mem://from", Targets: []string{"mem://to"}, Names: "snake", Into: "Old{table}", Rename: []string{"OrderLines.ZIP=PostCode"}})
	want := []string{"line_id", "http_status", "user_ids", "größe_m²", "%", "PostCode", "_x2_y"}
	if got := to.Table("Oldorder_lines").ColumnNames(strings.Clone); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestFixesAreCountedAndSpareOtherValues(t *testing.T) {
	r := testcopy.New(t)
	table := testcopy.NewTable("t", []string{"id bigint", "day text", "note text", "raw bytes"},
		[]string{"1", "0000-00-00 00:00:00", "a\x00b\x00", `\x00e9`},
		[]string{"2", "0001-01-01", "caf\xe9", null},
		[]string{"3", "2018-06-00", "cafÃ© â‚¬ Ã\u008d", `\x`},
		[]string{"4", null, "café €", `\xc3`})
	table.Columns[1].NotNull = true
	r.Add("from", table)
	to := r.Add("to")
	job := engine.Job{Source: "mem://from", Targets: []string{"mem://to"}, Cast: []string{"day=date"}}
	job.Fix = []string{"nul=strip", "invalid-utf8=replace", "latin1=utf8", "zero-date=null"}
	r.Refused(job, engine.ExitFailed, "column day", "id = 3", "--fix invalid-date=null")
	job.Fix = append(job.Fix, "invalid-date=null")
	if fixed := r.Must(job).Targets[0].Tables[0].Fixed; fixed != 5 {
		t.Errorf("fixed %d values", fixed)
	}
	testcopy.Equal(t, to.Table("t").Rows, [][]string{
		{"1", null, "ab", `\x00e9`}, {"2", "0001-01-01", "caf\ufffd", null}, {"3", null, "café € Í", `\x`}, {"4", null, "café €", `\xc3`},
	})
}

func TestACastHoldsForExistingColumnsToo(t *testing.T) {
	r := testcopy.New(t)
	r.Add("from", testcopy.NewTable("t", []string{"id bigint", "flag bigint"}, []string{"1", "1"}))
	to := r.Add("to", testcopy.NewTable("t", []string{"id bigint", "flag text"}))
	r.Must(engine.Job{Source: "mem://from", Targets: []string{"mem://to"}, Cast: []string{"flag=boolean"}})
	testcopy.Equal(t, to.Table("t").Rows, [][]string{{"1", "true"}})
}

func TestFilesGoIntoOneNamedTable(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{"jan.csv": "id,n\n1,5\n", "feb.csv": "N,ID\n6,2\n"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	r := testcopy.New(t)
	to := r.Add("to")
	r.Must(engine.Job{Source: dir + "/*.csv", Targets: []string{"mem://to"}, Into: "sales", Columns: []string{"id", "n"}, PrimaryKey: []string{"id"}})
	if testcopy.Equal(t, to.Table("sales").Sorted(), [][]string{{"1", "5"}, {"2", "6"}}); !slices.Equal(to.Table("sales").PrimaryKey, []int{0}) {
		t.Errorf("the key is %v", to.Table("sales").PrimaryKey)
	}
}

func TestADryRunNamesRisksAndChangesNothing(t *testing.T) {
	r := testcopy.New(t)
	r.Add("from", testcopy.NewTable("t", []string{"id bigint", "price decimal(9,4)", "label text", "n smallint"}, []string{"1", "1", "a", "1"}))
	existing := testcopy.NewTable("t", []string{"id integer", "price decimal(9,2)", "label date", "n bigint"})
	existing.Columns[1].NotNull = true
	to := r.Add("to", existing)
	report := r.Must(engine.Job{Source: "mem://from", Targets: []string{r.Node("to=mem://to") + "to"}, DryRun: true})
	var got [][]string
	for _, risk := range report.Targets[0].Plan.Risks {
		got = append(got, append([]string{risk.Column}, risk.Refuses...))
	}
	testcopy.Equal(t, got, [][]string{{"id", "large numbers"}, {"price", "NULL", "long fractions"}, {"label", "any value that is not a date of the form 2006-01-02"}})
	if to.Table("t") != existing || report.Targets[0].Plan.Actions[0] != "fill the empty table" {
		t.Errorf("the table changed, or the plan is %+v", report.Targets[0].Plan)
	}
}

func TestTheChosenKeyLeavesTheFormerUnique(t *testing.T) {
	r := testcopy.New(t)
	r.Add("from", testcopy.Numbered("t", 0, 3))
	db := filepath.Join(t.TempDir(), "t.db")
	report := r.Must(engine.Job{Source: "mem://from", Targets: []string{db}, Mode: connectors.Upsert, PrimaryKey: []string{"label"}, DryRun: true})
	if ddl := strings.Join(report.Targets[0].Plan.Statements, ";"); !strings.Contains(ddl, `PRIMARY KEY ("label")`) || !strings.Contains(ddl, "UNIQUE") {
		t.Errorf("the DDL is %s", ddl)
	}
}
