package mysql

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/internal/testdb"
)

// A sample is a type, a value in SQL, and that value as a batch has it.
type sample struct{ declared, sql, text string }

var samples = []sample{
	{"tinyint(1)", "-128", "-128"}, {"tinyint unsigned", "255", "255"}, {"smallint", "-32768", "-32768"},
	{"mediumint", "-8388608", "-8388608"}, {"mediumint unsigned", "16777215", "16777215"}, {"int(5) zerofill", "42", "42"},
	{"bigint", "-9223372036854775808", "-9223372036854775808"}, {"bigint unsigned", "18446744073709551615", "18446744073709551615"},
	{"bit(1)", "1", "1"}, {"bit(64)", "0xFFFFFFFFFFFF5C0A", "18446744073709509642"}, {"year", "0", "0"}, {"year", "2155", "2155"},
	{"float", "16777215", "16777215"}, {"float", "3.4028234e38", "3.4028235e+38"}, {"float", "1e-45", "1e-45"}, {"float(7,2)", "1.14", "1.14"},
	{"double", "0.30000000000000004", "0.30000000000000004"}, {"double", "5e-324", "5e-324"}, {"double(9,3)", "-2.5", "-2.5"},
	{"double", "-1.7976931348623157e308", "-1.7976931348623157e+308"},
	{"decimal(18,18)", "-0.999999999999999999", "-0.999999999999999999"}, {"decimal(30,2) zerofill", "1.5", "1.50"},
	{"decimal(65,30)", "-" + strings.Repeat("9", 35) + ".5", "-" + strings.Repeat("9", 35) + ".5" + strings.Repeat("0", 29)},
	{"date", "'0001-01-01'", "0001-01-01"}, {"date", "'0000-00-00'", "0000-00-00"}, {"date", "'2018-06-00'", "2018-06-00"},
	{"datetime(6)", "'9999-12-31 23:59:59.999999'", "9999-12-31 23:59:59.999999"}, {"datetime(1)", "'2018-00-00 01:02:03.5'", "2018-00-00 01:02:03.5"},
	{"timestamp(3) NULL", "'2038-01-19 03:14:07.999'", "2038-01-19T03:14:07.999Z"}, {"timestamp NULL", "0", "0000-00-00 00:00:00"},
	{"time", "'-838:59:59'", "-838:59:59"}, {"time(3)", "'-00:00:01.250'", "-00:00:01.25"}, {"time", "0", "00:00:00"},
	{"char(4)", "' é'", " é"}, {"varchar(9)", `'\\N\t\n\r\0\\ '`, "\\N\t\n\r\x00\\ "}, {"text", "''", ""}, {"tinytext", "'🦦'", "🦦"},
	{"varchar(9) charset latin1", "'€œé'", "€œé"}, {"varchar(9) charset gbk", "'水闸'", "水闸"}, {"text charset utf16", "'🦦'", "🦦"},
	{"binary(3)", "0x5C0A", `\x5c0a00`}, {"blob", "0xE909F00AFF5C", `\xe909f00aff5c`},
	{"enum('2','1','0')", "'1'", "1"}, {`enum('a,b','it''s \\ (x)')`, "2", `it's \ (x)`}, {"set('x','y','z')", "'z,x'", "x,z"}, {"set('x')", "''", ""},
	{"json", `'{"é": [9007199254740993, null]}'`, `{"é": [9007199254740993, null]}`},
	{"point", "POINT(1, 2)", `\x000000000101000000000000000000f03f0000000000000040`},
	{"geometrycollection", "NULL", "NULL"},
}

var mariadbSamples = []sample{
	{"uuid", "'0f1e2d3c-4b5a-1978-8796-a5b4c3d2e1f0'", "0f1e2d3c-4b5a-1978-8796-a5b4c3d2e1f0"},
	{"inet6", "'2001:db8::1:2:34'", "2001:db8::1:2:34"}, {"inet4", "'10.0.0.1'", "10.0.0.1"},
	{"varchar(9) COMPRESSED", "'a'", "a"},
}

func TestEveryTypeStaysItself(t *testing.T) {
	from := testdb.MariaDB(t)
	setGlobal(t, from, "time_zone", "'+05:30'")
	setGlobal(t, from, "sql_mode", "'ANSI,NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH,TRADITIONAL'")
	all := samples
	if isMariaDB(from) {
		all = append(all, mariadbSamples...)
	}
	var columns, values, nulls []string
	for i, s := range all {
		columns, values = append(columns, fmt.Sprintf("c%d %s", i, s.declared)), append(values, s.sql)
		nulls = append(nulls, "NULL")
	}
	c := session(t, from)
	if err := c.exec(t.Context(), "CREATE TABLE t ("+strings.Join(columns, ", ")+")", "INSERT INTO t VALUES ("+strings.Join(values, ", ")+")",
		"INSERT INTO t VALUES ()", "CREATE VIEW v AS SELECT * FROM t"); err != nil {
		t.Fatal(err)
	}
	check := func(what string, d *data) {
		rows := d.texts()
		for i, s := range all {
			if rows[0][i] != s.text {
				t.Errorf("%s: %s is %q, want %q", what, s.declared, rows[0][i], s.text)
			}
		}
		wantEqual(t, rows[1], nulls)
	}
	original := read(t, from, "t", "v")
	check("table", original[0])
	check("view", original[1])
	for _, method := range methodsOf(t, from) {
		to := testdb.MariaDB(t)
		mustLoad(t, to, how{method: method}, original[0])
		copied := read(t, to, "t")[0]
		check(method, copied)
		for i, col := range copied.Columns {
			wantEqual(t, col, original[0].Columns[i])
		}
	}
}

func TestDomainsRefuseWhatTheServerWouldChange(t *testing.T) {
	db := testdb.MariaDB(t)
	cases := []struct{ declared, fits, misfit string }{
		{"mediumint", "8388607", "8388608"}, {"bit(3)", "7", "8"}, {"year", "1901", "69"}, {"int unsigned", "0", "-1"},
		{"decimal(5,2) unsigned", "999.99", "-0.01"}, {"decimal(30,2) unsigned", "1", "-1"}, {"decimal(5,2)", "1.5", "1.505"},
		{"float(5,2)", "1.25", "1.125"}, {"double(5,2)", "999.5", "1000"}, {"double", "1e308", "NaN"}, {"double(5,2)", "0", "-0"},
		{"date", "2018-06-00", "2018-02-30"}, {"date", "0001-01-01", "0000-00-00 01:00:00"}, {"datetime(2)", "2020-01-01 00:00:00.01", "2020-01-01 00:00:00.001"},
		{"timestamp NULL", "1970-01-01 00:00:01", "1970-01-01 00:00:00"}, {"time", "838:59:59", "839:00:00"},
		{"char(3)", " a", "a "}, {"varchar(2)", "🦦🦦", "ab "}, {"tinytext", strings.Repeat("é", 127), strings.Repeat("é", 128)},
		{"varchar(9) charset utf8mb3", "水", "🦦"}, {"varchar(9) charset latin1", "€\u0081", "\u0080"}, {"char(9) charset koi8r", "ж", "é"},
		{"binary(2)", "ab", "a"}, {"enum('a','b')", "b", "B"}, {"enum('a','b')", "a", "1"}, {"set('a','b')", "a,b", "b,a"}, {"set('a','b')", "", "a,a"},
		{"json", `{"a": 1}`, `{a}`},
	}
	for i, c := range cases {
		name := fmt.Sprint("t", i)
		db.Exec("CREATE TABLE " + name + " (v " + c.declared + ")")
		fits, misfit := textData(t, name, "v", []string{c.fits}), textData(t, name, "v", []string{c.misfit})
		if strings.HasPrefix(c.declared, "date") { // as a source marks a date that is no day
			fits.batches[0].Columns[0].Marks[0], fits.batches[0].Columns[0].HasOdd = codec.Odd, true
			misfit.batches[0].Columns[0].Marks[0], misfit.batches[0].Columns[0].HasOdd = codec.Odd, true
		}
		if err := load(t, db, how{}, fits); err != nil {
			t.Errorf("%s refused %q: %v", c.declared, c.fits, err)
		}
		if _, ok := errors.AsType[*codec.ValueError](load(t, db, how{}, misfit)); !ok {
			t.Errorf("the domain of %s let %q through", c.declared, c.misfit)
		}
	}
}

func TestBinaryJSONKeepsItsMeaning(t *testing.T) {
	for text, want := range map[string]error{
		`{"a":{"a":1,"b":"\":"},"b":[{"a":-1.50e3},{"a":18446744073709551615}]}`: nil,
		`{"a":1,"b":{},"a":2}`:    repeatsKey,
		`[18446744073709551617]`:  roundsNumber,
		`0.123456789012345678901`: roundsNumber,
	} {
		wantEqual(t, checkBinaryJSON([]byte(text)), want)
	}
}

func TestNewTablesGetNaturalTypes(t *testing.T) {
	db := testdb.MariaDB(t)
	db.Exec("ALTER DATABASE CHARACTER SET latin1")
	d := &data{Table: connectors.Table{Name: connectors.TableName{Name: "t"}}}
	for i, name := range []string{"smallint", "real", "decimal", "decimal(70,2)", "varchar(5)", "text", "bytes", "timestamptz(3)", "uuid"} {
		hostile := connectors.Native{System: system, Type: "text, injected int"}
		d.Columns = append(d.Columns, connectors.Column{Name: fmt.Sprint("c", i), Type: must(codec.ParseType(name)), Native: hostile})
	}
	mustLoad(t, db, how{}, d)
	wantRows(t, db, "SELECT GROUP_CONCAT(DATA_TYPE ORDER BY ORDINAL_POSITION), GROUP_CONCAT(DISTINCT CHARACTER_SET_NAME) "+
		"FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = DATABASE()",
		"smallint,float,decimal,varchar,varchar,longtext,longblob,datetime,char|utf8mb4")
}

func TestTextKeysStayDistinct(t *testing.T) {
	db := testdb.MariaDB(t)
	d := textData(t, "t", "a b", []string{"weir", ""}, []string{"Weir", ""}, []string{"wéir", ""}, []string{"weir ", ""},
		[]string{strings.Repeat("🦦", 384), strings.Repeat("🦦", 384)})
	d.PrimaryKey = []int{0, 1}
	mustLoad(t, db, how{}, d)
	wantRows(t, db, "SELECT COUNT(*) FROM t", "5")
}

func TestWideTablesFit(t *testing.T) {
	db := testdb.MariaDB(t)
	for _, shape := range []struct{ columns, length int }{{30, 4000}, {150, 50}, {190, 255}} {
		var names, values []string
		for i := range shape.columns {
			names, values = append(names, fmt.Sprint("c", i)), append(values, strings.Repeat("🦦", shape.length))
		}
		d := textData(t, fmt.Sprint("t", shape.length), strings.Join(names, " "), values)
		for i := range d.Columns {
			d.Columns[i].Type.Length = shape.length
		}
		mustLoad(t, db, how{}, d)
		wantEqual(t, db.Query("SELECT * FROM "+d.Name.Name), [][]string{values})
	}
}
