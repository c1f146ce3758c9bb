package csv

import (
	"errors"
	"strings"
	"testing"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/flowctl"
)

func TestReadsFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "id|name / 1|ash / 2|elm"
	for name, c := range map[string]struct{ options, text, want string }{
		"no last line end":     {"", "id,name\n1,ash\n2,elm", clean},
		"CRLF and LF":          {"", "id,name\r\n1,\"ash\"\r\n2,elm\n", clean},
		"CR":                   {"", "id,name\r1,\"ash\"\r2,elm\r", clean},
		"CR CR LF":             {"", "id,name\r\r\n1,ash\r\r\n2,elm\r\r\n", clean},
		"blank lines":          {"", "\n \nid,name\n\n1,ash\n  \n2,elm\n\n\n", clean},
		"semicolons":           {"", "id;name\n1;ash\n2;elm\n", clean},
		"tabs":                 {"", "id\tname\n1\tash\n2\telm\n", clean},
		"bars":                 {"", "\"id\"|\"name\"\n1|ash\n2|elm\n", clean},
		"named delimiter":      {"delimiter=^", "id^name\n1^ash\n2^elm\n", clean},
		"sep line":             {"", "sep=:\r\nid:name\r\n1:ash\r\n2:elm\r\n", clean},
		"padded":               {"", "id, name\n1, \"ash\"\n2, elm\n", clean},
		"padded unless quoted": {"", "id, name\n1,\"ash\"\n2, elm\n", clean},
		"spaces in header":     {"", "id ,name \n1,ash\n2,elm\n", clean},
		"ending delimiter":     {"", "id,name,\n1,ash,\n2,elm,\n", clean},
		"title":                {"skip=2", "Trees, \"north\n\nid;name\n1;ash\n2;elm\n", clean},
		"UTF-8 mark":           {"encoding=gbk", "\ufeff\"id\",name\n1,ash\n2,elm\n", clean},
		"other quote":          {"quote='", "id,name\n1,'ash'\n2,elm\n", clean},
		"UTF-16 mark":          {"", "\xfe\xff\x00a\x00\n\x01\x41\xff\xfd", "a / Ł\ufffd"},
		"GBK holding a bar":    {"encoding=gbk", "a|b\n\x83\x7c|2\n", "a|b / 億|2"},
		"spaces are data":      {"", "a,b\n1, x \n", "a|b / 1| x "},
		"breaks in quotes":     {"", "a,b\r\n\"1\r\n2,\",\"\"\"\n\"\"\"\r\n", "a|b / 1\r\n2,|\"\n\""},
		"quote in a field":     {"", "a,b\n6\" nail,x\"\n7,y\n", "a|b / 6\" nail|x\" / 7|y"},
		"no quoting":           {"quote=none", "a,b\n\"x,y\"\n", "a|b / \"x|y\""},
		"NULL or empty":        {"", "a,b\n,\"\"\nNULL,\\N\n,\n", "a|b / <null>| / NULL|\\N / <null>|<null>"},
		"null mark":            {"null=NA", "a,b,c\nNA,\"NA\",\n", "a|b|c / <null>|NA|<null>"},
		"mark, no quoting":     {"null=NA&quote=none", "a,b\nNA,\n", "a|b / <null>|"},
		"one column":           {"", "a\nx\n\n \ny;z\n", "a / x / <null> /   / y;z"},
		"no header":            {"header=false", "\n1;12,50\n2;0,75\n", "column1|column2 / 1|12.50 / 2|0.75"},
		"only NULLs":           {"header=false", "\n\n", "column1 / <null> / <null>"},
		"only a header":        {"", "a,b", "a|b"},
		"unnamed index":        {"", ",a\n0,x\n", "column1|a / 0|x"},
		"date format":          {"date-format=%d/%m/%Y", "a,b\n5/8/2031,31/12/2030 23:59\n", "a|b / 2031-08-05|2030-12-31 23:59:00"},
		"format with clock":    {"date-format=%b %d %Y %I:%M %p", "a\nMar 4 2020 1:05 PM\n", "a / 2020-03-04 13:05:00"},
		"decimal comma":        {"decimal=comma", "a,b\n\"1,234\",1.5\n", "a|b / 1.234|1.5"},
		"delimiters above":     {"", ";;\r\nid;name\r\n1;ash\r\n2;elm\r\n", clean},
		"blank rows skipped":   {"blank-rows=skip", "id,name\n,\n1,ash\n,,,\n2,elm\n,\n", clean},
		"blank rows kept":      {"blank-rows=keep", "a, b\r\n, \r\n", "a|b / <null>|<null>"},
		"quoted NULL":          {`null=""`, "a,b\n\"\",\"1\"\n", "a|b / <null>|1"},
		"no title after all":   {"skip=0", "a,,b\nx,y,z\n1,2,3\n", "a|column2|b / x|y|z / 1|2|3"},
		"thousands commas":     {"thousands=comma", "a,b,c\n\"-1,234.50\",\"1,500,000\",\"1,23\"\n2.5,7,\"1,000\"\n", "a|b|c / -1234.50|1500000|1,23 / 2.5|7|1,000"},
		"thousands points":     {"thousands=point", "a;b\n1.234,50;12.000\n0,75;7\n", "a|b / 1234.50|12000 / 0.75|7"},
		"thousands spaces":     {"thousands=space", "a;b\n1\u00a0234,5;12 000\n", "a|b / 1234.5|12000"},
		"true points":          {"", "a;b\n12.000;0.5\n", "a|b / 12.000|0.5"},
		"no thousands":         {"thousands=none", "a;b\n12.000;0,5\n", "a|b / 12.000|0.5"},
		"maybe thousands":      {"", "a;b\n1,234;\"1,5\"\n", "a|b / 1,234|1,5"},
	} {
		t.Run(name, func(t *testing.T) {
			if got, err := (reading{format: formatOf(t, c.options)}).read(c.text); err != nil || got.String() != c.want {
				t.Errorf("got %q, %v; want %q", got, err, c.want)
			}
		})
	}
}

func TestErrorsNameLineAndCause(t *testing.T) {
	many := "a,b\n" + strings.Repeat("1,\"x\"\"\ny\"\n", 50_000)
	for name, c := range map[string]struct{ options, text, line, cause string }{
		"long row":          {"", "a,b\n1,2\n1,2,3\n", "line 3", "this one has 3"},
		"short row":         {"", many + "1\n", "line 100002", "this one has 1"},
		"unclosed quote":    {"", many + "2,\"saw\n3,x\n", "line 100002", "never closes"},
		"text after quote":  {"skip=1", "\na,b\n1,\"x\n2,\"y\"\n", "line 3", "closing quote"},
		"not UTF-8":         {"", many + "2,cr\xe8me\n", "line 100002", "encoding="},
		"not GBK":           {"encoding=gbk", "a\nx\n\x83\x20\n", "line 3", "not valid gbk"},
		"half a pair":       {"", "\xff\xfea\x00\n\x00\x00\xd8a\x00", "line 2", "not valid utf-16le"},
		"unmarked UTF-16":   {"", "a\x00,\x00b\x00\n\x00", "line 1", "utf-16le"},
		"repeated name":     {"", "a,b,b\n", "line 1", `two columns "b"`},
		"title":             {"", "Stock list\na;b\n1;2\n", "line 1", "skip=1,"},
		"title of a word":   {"", "Stock\na;b\n1;2\n", "line 1", "skip=1,"},
		"title with commas": {"", "Stock, north\n\na;b;c\n1;2;3\n", "line 1", "skip=2,"},
		"comments":          {"", "# Made today\n# By hand\na,b\n1,2\n3,4\n", "line 1", "skip=2,"},
		"padded title":      {"", "Stock,,\n,,\na,b,c\n", "line 1", "skip=2,"},
		"two headers":       {"", "Item,,Price,\na,b,c,d\n1,x,2,3\n", "line 1", "skip=1,"},
		"empty":             {"", "", "t.csv", "is empty"},
	} {
		t.Run(name, func(t *testing.T) {
			before := flowctl.Outstanding()
			for _, sample := range []int64{0, 1} {
				_, err := reading{format: formatOf(t, c.options), sample: sample, batchBytes: 10_000}.read(c.text)
				wantError(t, err, "t.csv", c.line, c.cause)
			}
			if leaked := flowctl.Outstanding() - before; leaked != 0 {
				t.Errorf("%d buffers leaked", leaked)
			}
		})
	}
}

func TestPointThatMayMarkThousandsIsRefused(t *testing.T) {
	for text, options := range map[string]string{
		"a;b\n12.000;x\n7;y\n": "", "a;b\n12.000;1.234,50\n": "delimiter=;", "a\n7\n1.500.000\n12.000\n": "decimal=comma",
	} {
		_, err := reading{format: formatOf(t, options)}.read(text)
		wantError(t, err, "t.a holds 12.000", "thousands=point", "thousands=none")
	}
}

func TestBadOptionsAreUsageErrors(t *testing.T) {
	for _, options := range []string{"delimiter=ab", "delimiter=\"", "quote=", "header=maybe", "skip=-1", "encoding=klingon",
		"null=a,b", "date-format=%m/%Y", "date-format=dd/mm/yyyy", "decimal=x", "thousands=x", "thousands=comma&decimal=comma", "blank-rows=no"} {
		if _, err := NewFormat(',', connectors.ParsePath("t.csv?"+options).Options); !errors.Is(err, connectors.ErrUsage) {
			t.Errorf("%s: got %v", options, err)
		}
	}
}

func TestGuessedTypesKeepEverySpelling(t *testing.T) {
	const id = "0e5f1a2b-0000-4000-8000-00000000abcd"
	for values, want := range map[string]string{
		"0|-7|123456789012":                              "int64",
		"9223372036854775807|-9223372036854775808":       "int64",
		"7|9223372036854775808":                          "decimal(38,0)",
		"1.50|-0.25":                                     "decimal(15,2)",
		"1.50|2.5|3":                                     "decimal(15,2)",
		"12345678901234.50":                              "decimal(18,2)",
		"0.5|12345678901234567890.25":                    "decimal",
		"8.05546|10.357019999999999":                     "float64",
		"1.5|1e-07|2.5E3|NaN|-Infinity|-0":               "float64",
		"true|FALSE":                                     "boolean",
		"2024-02-29|2024/03/01":                          "date",
		"08:30:00|23:59:59.250":                          "time",
		"2024-01-02 03:04:05|2024-01-02T03:04":           "timestamp",
		"2024-01-02T03:04:05Z|2024-01-02 03:04:05+05:30": "timestamptz",
		id:          "uuid",
		`\x00ff|\x`: "bytes",

		"1|00501": "text", "1|+49": "text", "2E5": "text", "1| 2": "text", "1.|2": "text", "1e+400": "text", "t|f": "text",
		"1e+3|9007199254740993": "text", "2023-02-29": "text", "0000-00-00": "text", "05/08/2031": "text", "24:00:00": "text",
		"2024-01-02|2024-01-02 03:04:05": "text", "2024-01-02 03:04:05|2024-01-02 03:04:05Z": "text",
		"2024-01-02 03:04:05.1234567": "text", strings.ToUpper(id): "text", strings.Repeat("9", 39): "text",
	} {
		got, err := reading{format: formatOf(t, "")}.read("a\n" + strings.ReplaceAll(values, "|", "\n"))
		if err != nil || got.String() != "a / "+strings.ReplaceAll(values, "|", " / ") || got.columns[0].Type.String() != want {
			t.Errorf("%s: got %v as %v, %v; want %s", values, got, got.columns, err, want)
		}
	}
}

func TestNotesNameTheOption(t *testing.T) {
	got, err := reading{format: formatOf(t, "")}.read("a;b;c;d;e;f;\n1;05/08/2031;1,234;1,5;1;1;x\nNA;;;;$1,234.50;Total;\n;;;;;;\n")
	if err != nil {
		t.Fatal(err)
	}
	wantError(t, errors.New(strings.Join(got.notes, "\n")), "null=NA", "date-format=%d/%m/%Y or ?date-format=%m/%d/%Y", "decimal=comma", "decimal=point",
		"thousands=comma", "without spaces", "row of totals", "rows of NULLs", "becomes column7")
}

func TestLateValueThatDoesNotFit(t *testing.T) {
	for _, c := range [][2]string{{"1", "2.5"}, {"1", "007"}, {"1", "n/a"}, {"1", `""`}, {"1", "-0"}, {"1", "-"},
		{"1.5", "1.25"}, {"1.5", "123456789012345.5"}, {"2024-01-31", "2024-02-31"}} {
		text := "a,b\n" + strings.Repeat("x,"+c[0]+"\n", 100_000) + "x," + c[1] + "\n"
		_, err := reading{format: formatOf(t, ""), sample: 1}.read(text)
		if wantError(t, err, "line 100002", "--cast t.b=text"); !errors.Is(err, connectors.ErrGuessedWrong) {
			t.Errorf("%q: %v is not of its class", c, err)
		}
	}
}

func TestHugeValuePassesBetweenSmallRows(t *testing.T) {
	huge := strings.Repeat("long \"line\",\n", 400_000)
	got, err := reading{format: formatOf(t, "")}.read("a,b\n1,x\n2,\"" + strings.ReplaceAll(huge, `"`, `""`) + "\"\n3,y\n")
	if err != nil || got.String() != "a|b / 1|x / 2|"+huge+" / 3|y" {
		t.Fatalf("got %d rows, %v", len(got.rows), err)
	}
}

func TestNoAllocationPerRow(t *testing.T) {
	const rows = 50_000
	row := "17;1,25;1,5e-07;TRUE;2024-01-02;03.04.2024;2024-01-02T03:04:05+01:00;0e5f1a2b-0000-4000-8000-00000000abcd;\"é\"\"\";\n"
	text, r := []byte(strings.Repeat(row, rows)), reading{format: formatOf(t, "header=false&date-format=%d.%m.%Y")}
	allocations := testing.AllocsPerRun(1, func() {
		if _, err := r.each(text, func(b *codec.Batch) error { b.Release(); return nil }); err != nil {
			t.Fatal(err)
		}
	})
	if allocations > rows/100 {
		t.Errorf("%v allocations for %d rows", allocations, rows)
	}
}
