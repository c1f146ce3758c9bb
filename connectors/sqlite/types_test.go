package sqlite

import (
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/ncruces/go-sqlite3"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

func typeNamed(t testing.TB, name string) codec.Type {
	if name == "uint64" {
		return codec.Type{Kind: codec.Int, Bits: 64, Unsigned: true}
	}
	kind, err := codec.ParseType(name)
	must(t, err)
	return kind
}

const quoted = "SELECT group_concat(quote(v), ',') FROM t"

func TestNewColumnsReadBackTheSame(t *testing.T) {
	for _, c := range []struct{ kind, values, declared, stored string }{
		{"boolean", "true,false,NULL", "BOOLEAN", "1,0,NULL"},
		{"smallint", "-32768", "SMALLINT", "-32768"},
		{"integer", "2147483647", "INT", "2147483647"},
		{"bigint", "-9223372036854775808", "INTEGER", "-9223372036854775808"},
		{"uint64", "7,18446744073709551615", "UNSIGNED BLOB", "7,'18446744073709551615'"},
		{"real", "0.5", "FLOAT(24)", "0.5"},
		{"double", "3,NaN,-Infinity", "REAL", "3.0,'NaN',-9.0e+999"},
		{"decimal(15,2)", "9999999999999.25,-0.07,4.00,~NaN", "DECIMAL(15,2)", "9999999999999.25,-0.07,4,'NaN'"},
		{"decimal(18,0)", "999999999999999999", "DECIMAL(18,0)", "999999999999999999"},
		{"decimal(18,2)", "9999999999999999.99,1.50", "DECIMAL TEXT(18,2)", "'9999999999999999.99','1.50'"},
		{"decimal", "1.500,123456789012345678901,~-Infinity", "DECIMAL TEXT", "'1.500','123456789012345678901','-Infinity'"},
		{"text", "00501,1e5,", "TEXT", "'00501','1e5',''"},
		{"varchar(2)", "éé", "VARCHAR(2)", "'éé'"},
		{"bytes", `\x,\x3100`, "BLOB", "X'',X'3100'"},
		{"date", "2024-02-29,-0044-03-15,~infinity,~0000-00-00", "DATE", "'2024-02-29','-0044-03-15','infinity','0000-00-00'"},
		{"time(3)", "-838:59:59.5", "TIME(3)", "'-838:59:59.5'"},
		{"timestamp", "1969-12-31 23:59:59.999999", "DATETIME", "'1969-12-31 23:59:59.999999'"},
		{"timestamptz(0)", "2001-02-03T04:05:06Z", "TIMESTAMPTZ(0)", "'2001-02-03 04:05:06+00:00'"},
		{"uuid", "1234567e-1234-1234-1234-123456789012", "UUID", "'1234567e-1234-1234-1234-123456789012'"},
		{"json", "1.10,null", "JSON TEXT", "'1.10','null'"},
	} {
		t.Run(c.kind, func(t *testing.T) {
			path, sent := newPath(t), oneColumn(t, typeNamed(t, c.kind), strings.Split(c.values, ",")...)
			must(t, load(t, path, connectors.Create, sent))
			equal(t, query(t, path, "SELECT type FROM pragma_table_info('t')"), c.declared)
			equal(t, query(t, path, quoted), c.stored)
			back := read(t, path, "t")
			equal(t, back.Columns[0].Type, sent.Columns[0].Type)
			equal(t, back.String(), sent.String())
		})
	}
}

func TestExistingColumnsKeepOrRefuse(t *testing.T) {
	for _, c := range []struct {
		table, kind, value, stored string
		refusal                    error
	}{
		{"(v INTEGER)", "text", "12", "12", nil},
		{"(v INTEGER)", "text", "00501", "", becomesNumber},
		{"(v INTEGER)", "text", "many", "", wrongClass},
		{"(v INTEGER)", "double", "2", "2", nil},
		{"(v INTEGER)", "double", "2.5", "", wrongClass},
		{"(v INTEGER)", "uint64", "9223372036854775808", "", codec.WouldRound},
		{"(v INTEGER PRIMARY KEY)", "bigint", "NULL", "", codec.NullRefused},
		{"(v STRING)", "text", "1e5", "", becomesNumber},
		{"(v STRING)", "text", "1.10", "", becomesNumber},
		{"(v STRING)", "text", "1e", "'1e'", nil},
		{"(v NUMERIC)", "decimal(30,10)", "1.25", "1.25", nil},
		{"(v NUMERIC)", "decimal(30,10)", "1234567890.0123456789", "", codec.WouldRound},
		{"(v NUMERIC)", "decimal", "0.10000000000000001", "", codec.WouldRound},
		{"(v REAL)", "bigint", "9007199254740993", "", codec.WouldRound},
		{"(v REAL)", "double", "-0", "", losesSign},
		{"(v TEXT)", "double", "0.30000000000000004", "'0.30000000000000004'", nil},
		{"(v TEXT)", "decimal(4,2)", "1.50", "'1.50'", nil},
		{"(v TEXT)", "boolean", "true", "'true'", nil},
		{"(v TEXT)", "date", "~2020/1/2", "'2020/1/2'", nil},
		{"(v DATE)", "date", "~2020/1/2", "'2020-01-02'", nil},
		{"(v)", "text", "5", "'5'", nil},
		{"(v)", "bigint", "5", "5", nil},
		{"(v ANY) STRICT", "text", "007", "'007'", nil},
		{"(v REAL) STRICT", "bigint", "5", "5.0", nil},
		{"(v REAL) STRICT", "double", "NaN", "", wrongClass},
		{"(v BLOB) STRICT", "text", "a", "", wrongClass},
		{"(v TEXT) STRICT", "bytes", `\x61`, "", wrongClass},
	} {
		t.Run(c.table+c.value, func(t *testing.T) {
			path := newFile(t, "CREATE TABLE t "+c.table)
			err := load(t, path, connectors.Append, oneColumn(t, typeNamed(t, c.kind), c.value))
			if _, placed := errors.AsType[*codec.ValueError](err); !errors.Is(err, c.refusal) || err != nil && !placed {
				t.Errorf("got error %v, want %v", err, c.refusal)
			}
			equal(t, query(t, path, quoted), c.stored)
		})
	}
}

func TestUTF16(t *testing.T) {
	path := newFile(t, "PRAGMA encoding = 'UTF-16le'; CREATE TABLE t (v TEXT)")
	fails(t, load(t, path, connectors.Append, oneColumn(t, textType, "\uffff")), "UTF-16")
	must(t, load(t, path, connectors.Append, oneColumn(t, textType, "é🦦")))
	equal(t, read(t, path, "t").String(), "é🦦")
}

// sameInSQLite fails unless table t has the same types, values and storage classes in both files.
func sameInSQLite(t *testing.T, from, to string) {
	t.Helper()
	for _, sql := range []string{
		"SELECT name, type FROM pragma_table_xinfo('t')",
		"SELECT typeof(v), quote(v), hex(v) FROM t ORDER BY 1, 2, 3",
	} {
		equal(t, query(t, to, sql), query(t, from, sql))
	}
}

func TestLooseColumns(t *testing.T) {
	for _, c := range []struct{ declared, values, kind, read string }{
		{"INT", "(7000000000123)", "int64", "7000000000123"},
		{"INTEGER", "(12), ('umpteen')", "text", "~12,umpteen"},
		{"INTEGER", "(1), (2.5)", "float64", "~1,2.5"},
		{"INTEGER", "(9007199254740993), (2.5)", "text", "~9007199254740993,~2.5"},
		{"NUMERIC(10,2)", "(0.99), (3)", "decimal(10,2)", "0.99,3.00"},
		{"NUMERIC(10,2)", "(0.1 + 0.2), (1e20)", "decimal", "0.30000000000000004,100000000000000000000"},
		{"NUMERIC(18,2)", "(1234567890123456), (12345678901234.56)", "decimal(18,2)", "1234567890123456.00,12345678901234.56"},
		{"NUMERIC(30,4)", "(8.75), (9223372036854775807)", "decimal(30,4)", "8.7500,9223372036854775807.0000"},
		{"NUMERIC", "(1e300), (-9e999)", "float64", "1e+300,-Infinity"},
		{"VARCHAR(4)", "('longer than four')", "text", "longer than four"},
		{"TEXT", "(CAST(x'e900' AS TEXT))", "text", "\xe9\x00"},
		{"TEXT", `(x'35'), ('\x35')`, "text", `~\x35,\x35`},
		{"BLOB", "('a')", "text", "a"},
		{"BOOLEAN", "(1), ('f'), ('true')", "boolean", "true,~f,~true"},
		{"BOOLEAN", "(2)", "int64", "2"},
		{"DATE", "('2020-01-02'), ('2020/1/2 00:00')", "date", "2020-01-02,~2020/1/2 00:00"},
		{"DATE", "('2020-01-02T03:04')", "timestamp", "~2020-01-02T03:04"},
		{"DATE", "('2021-02-30')", "text", "2021-02-30"},
		{"DATETIME", "('2020-01-02 03:04:05+02:00')", "timestamptz", "~2020-01-02 03:04:05+02:00"},
		{"DATETIME(0)", "('2020-01-02 03:04:05.250')", "timestamp", "~2020-01-02 03:04:05.250"},
		{"DATETIME", "(1700000000)", "int64", "1700000000"},
		{"JSON", "('[1]'), ('5')", "text", "[1],~5"},
		{"UUID", "('0F1E2D3C4B5A49788796A5B4C3D2E1F0')", "uuid", "~0F1E2D3C4B5A49788796A5B4C3D2E1F0"},
		{"", "(NULL)", "text", "NULL"},
		{"", "(x'')", "bytes", `\x`},
		{"", "(5), (5.0), (-0.0)", "float64", "~5,5,-0"},
		{"", "(5), (5.0), ('5'), (x'35'), (9e999), ('Inf'), (x''), (1e22)", "text", `~5,~5.0,5,~\x35,~Inf,Inf,~\x,~1e+22`},
		{`"INT PRIMARY KEY"`, "(1), (1)", "int64", "1,1"},
		{`"a""); DROP TABLE t; --"`, "(1)", "int64", "1"},
	} {
		t.Run(c.declared+c.values, func(t *testing.T) {
			from, to := newFile(t, "CREATE TABLE t (v "+c.declared+"); INSERT INTO t VALUES "+c.values), newPath(t)
			table := read(t, from, "t")
			equal(t, table.Columns[0].Type.String(), c.kind)
			equal(t, strings.ReplaceAll(table.String(), "\n", ","), c.read)
			must(t, load(t, to, connectors.Create, table))
			sameInSQLite(t, from, to)
			must(t, load(t, to, connectors.Replace, table))
			sameInSQLite(t, from, to)
		})
	}
}

// FuzzValues has SQLite itself store values under each affinity. Whatever it
// then holds, every reading that takes it must give back unchanged.
func FuzzValues(f *testing.F) {
	for _, text := range []string{"", "1e5", " 12 ", "1.50", "12\x00a", ".5", "1e", "-", "0x10", "NaN", "Inf", "t", `\x00`, "infinity",
		"18446744073709551615", "2020-01-02", "2020-01-02 03:04:05+00:00", "24:00", "12345678901234567890123456789012"} {
		f.Add(text, int64(len(text))<<50+1, float64(len(text))/10)
	}
	declarations := []string{"", "TEXT", "INT", "REAL", "FLOAT(24)", "NUMERIC", "DECIMAL(15,3)", "DECIMAL(18,1)", "DECIMAL TEXT",
		"DECIMAL TEXT(17,2)", "UNSIGNED BLOB", "BOOL", "DATE", "TIME", "TIMESTAMPTZ(2)", "UUID", "JSON"}
	db := connect(f, newPath(f))
	must(f, db.Exec("BEGIN"))
	ways := map[string][]reading{}
	for _, declared := range declarations {
		must(f, db.Exec("CREATE TABLE "+quote(declared)+" (v "+declared+")"))
		ways[declared] = readings(declared)
	}
	f.Fuzz(func(t *testing.T, text string, n int64, x float64) {
		if math.IsNaN(x) {
			x = 0
		}
		for _, declared := range declarations {
			must(t, db.Exec("DELETE FROM "+quote(declared)))
			insert, _, err := db.Prepare("INSERT INTO " + quote(declared) + " VALUES (?1), (?2), (?3), (CAST(?1 AS BLOB))")
			must(t, err)
			must(t, errors.Join(insert.BindText(1, text), insert.BindInt64(2, n), insert.BindFloat(3, x), insert.Exec(), insert.Close()))
			must(t, db.each("SELECT v FROM "+quote(declared)+" LIMIT 1", func(row *sqlite3.Stmt) {
				if row.ColumnType(0) != sqlite3.TEXT && !looksNumeric([]byte(text)) {
					t.Errorf("%s makes a number of %q", declared, text)
				}
			}))
			must(t, db.scan(selection{[]string{"v"}, " FROM " + quote(declared)}, noLimit, func(row []value) error {
				for _, r := range ways[declared] {
					checkReading(t, declared, r, row[0])
				}
				return nil
			}))
		}
	})
}

func checkReading(t *testing.T, declared string, r reading, v value) {
	c, ok := r.decode(v, new([]byte))
	if !ok {
		return
	}
	column := codec.Column{Type: r.Type, Words: []int64{c.word}, Marks: []codec.Mark{c.mark}, Heap: c.bytes()}
	if c.onHeap {
		column.Words[0] = codec.Span(0, len(c.bytes()))
	}
	from := connectors.Column{Type: r.Type, Native: connectors.Native{System: system, Type: declared}}
	s := newStorage(from, columnDefinition{declared: declared}, false, false)
	back := s.encode(&column, 0, new([]byte))
	if err := s.check(back); err != nil || back.class != v.class || back.word != v.word || string(back.bytes()) != string(v.bytes()) {
		t.Errorf("%s read as %s: %+v came back as %+v, with error %v", declared, r.Type, v, back, err)
	}
}

// FuzzDeclaredType checks that a type from another node stays a type.
func FuzzDeclaredType(f *testing.F) {
	for _, declared := range []string{"", "NVARCHAR(160)", "int not null", "x, y", "a\"b", "DECIMAL(2,9)", "AS(1)", "INT\nUNIQUE"} {
		f.Add(declared)
	}
	db := connect(f, newPath(f))
	f.Fuzz(func(t *testing.T, declared string) {
		must(t, db.Exec("BEGIN"))
		defer db.Exec("ROLLBACK")
		if db.Exec("CREATE TABLE t (v "+typeSQL(declared)+")") != nil {
			return
		}
		d, err := db.define("t")
		must(t, err)
		objects, err := db.number("SELECT count(*) FROM sqlite_schema")
		must(t, err)
		c := d.columns[0]
		if objects != 1 || len(d.columns) != 1 || c != (columnDefinition{name: "v", declared: c.declared}) || !readings(declared)[0].Valid() {
			t.Errorf("%q made %+v", declared, d)
		}
	})
}
